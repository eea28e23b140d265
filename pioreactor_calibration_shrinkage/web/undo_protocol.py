"""The protocol that reverses a run, whether it was made in the browser or in a terminal."""

from pioreactor.calibrations.registry import CalibrationProtocol
from pioreactor.calibrations.session_flow import SessionContext, fields, steps
from pioreactor.calibrations.structured_session import CalibrationSession, CalibrationStep

from ..errors import ShrinkageError
from .child import ask
from .consent import ConsentStep, StopsOnAbort
from .messages import Account, ListRuns, PreviewUndo, Task, Ticket, Undo
from .steps import AFTER_THE_HOSTS_OWN, DEVICES, Step, ended_session, keep, kept, new_session, registry


class ChooseRun(Step):
    step_id = "choose"

    def show(self, context: SessionContext) -> CalibrationStep:
        labels = list(context.data["runs"])
        body = "The next step shows what would happen. Whatever you have edited or activated since stays."
        field = fields.choice("run", labels, "Run", context.data.get("label", labels[0]))
        return steps.form("Which run?", body, [field])

    def take(self, context: SessionContext) -> str:
        context.data["label"] = context.inputs.choice("run", context.data["runs"])
        keep(context, ask(PreviewUndo(_chosen_run(context)), Account))
        return ConfirmUndo.step_id


class ConfirmUndo(ConsentStep):
    previous = ChooseRun.step_id
    button = "Undo"
    answers = ("Undo this run",)

    def describe(self, context: SessionContext) -> tuple[str, str]:
        preview = kept(context, Account)
        return preview.title, "\n".join([context.data["label"], "", *preview.paragraphs])

    def task(self, context: SessionContext, answer: str, ticket: Ticket) -> Task:
        return Undo(_chosen_run(context), kept(context, Account), ticket)


class UndoProtocol(StopsOnAbort, CalibrationProtocol[str]):
    protocol_name = "shrinkage_undo"
    target_device = DEVICES
    priority = AFTER_THE_HOSTS_OWN + 1
    title = "Undo a pooling run"
    description = "Remove the calibrations that a run saved, and activate again what was active before."
    requirements = ("An earlier run that saved {device} calibrations",)
    step_registry = registry(ChooseRun, ConfirmUndo)

    @classmethod
    def start_session(cls, target_device: str) -> CalibrationSession:
        try:
            if runs := ask(ListRuns(target_device), dict[str, str]):
                return new_session(cls.protocol_name, target_device, ChooseRun.step_id, runs=runs)
            title, why = "There is nothing to undo", f"No run has {target_device} calibrations in place."
        except ShrinkageError as error:
            title, why = "The runs could not be listed", str(error)
        return ended_session(cls.protocol_name, target_device, Account(title=title, paragraphs=(why,)))


def _chosen_run(context: SessionContext) -> str:
    return str(context.data["runs"][context.data["label"]])
