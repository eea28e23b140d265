"""The protocol that reverses a run, whether it was made in the browser or in a terminal."""

from pioreactor.calibrations.registry import CalibrationProtocol
from pioreactor.calibrations.session_flow import SessionContext, SessionStep, fields, steps
from pioreactor.calibrations.structured_session import CalibrationSession, CalibrationStep

from .messages import Account, ListRuns, Undo
from .steps import (
    AFTER_THE_HOSTS_OWN,
    DEVICES,
    finish,
    goes_back,
    keep,
    kept,
    new_session,
    perform,
    registry,
    with_back,
)


class ChooseRun(SessionStep):
    step_id = "choose"

    def render(self, context: SessionContext) -> CalibrationStep:
        labels = list(context.data["runs"])
        body = "The next step shows what would happen. Whatever you have edited or activated since stays."
        return steps.form("Which run?", body, [fields.choice("run", labels, "Run", labels[0])])

    def advance(self, context: SessionContext) -> str:
        runs = context.data["runs"]
        context.data["run"] = runs[context.inputs.choice("run", runs)]
        keep(context, perform(Undo(context.data["run"], dry_run=True), Account))
        return ConfirmUndo.step_id


class ConfirmUndo(SessionStep):
    step_id = "confirm"

    def render(self, context: SessionContext) -> CalibrationStep:
        step = steps.action("Undo this run?", "\n".join(kept(context, Account).paragraphs))
        return with_back(step, primary_action_label="Undo")

    def advance(self, context: SessionContext) -> str | None:
        if goes_back(context):
            return ChooseRun.step_id
        if context.inputs.bool("confirm"):  # which only this step's own button sends
            finish(context, "Undo finished", perform(Undo(context.data["run"], dry_run=False), Account))
        return None


class UndoProtocol(CalibrationProtocol[str]):
    protocol_name = "shrinkage_undo"
    target_device = DEVICES
    priority = AFTER_THE_HOSTS_OWN + 1
    title = "Undo a pooling run"
    description = "Remove the calibrations that a run saved, and activate again what was active before."
    requirements = ("An earlier run that saved {device} calibrations",)
    step_registry = registry(ChooseRun, ConfirmUndo)

    @classmethod
    def start_session(cls, target_device: str) -> CalibrationSession:
        if not (runs := perform(ListRuns(target_device), dict[str, str])):
            raise ValueError(f"There is nothing to undo: no run has {target_device} calibrations in place.")
        return new_session(cls.protocol_name, target_device, ChooseRun.step_id, runs=runs)
