"""The protocol that measures: describe the vials, move them round by round, and save.

Each round is a process of its own, and the session is the same one on disk that the terminal uses.
"""

from pioreactor.calibrations.registry import CalibrationProtocol
from pioreactor.calibrations.session_flow import SessionContext, fields, steps
from pioreactor.calibrations.structured_session import CalibrationSession, CalibrationStep

from ..errors import ShrinkageError
from ..measuring.session import ANGLES, Setup, parse_standards
from ..options import Options, parse_number
from .child import ask
from .consent import SaveStep, StopsOnAbort
from .messages import BenchScreen, FindSession, Preview, ResumeMeasuring, StartMeasuring, TakeRound, Task
from .steps import AFTER_THE_HOSTS_OWN, Step, keep, kept, new_session, next_field, paragraphs, registry

START, RESUME = "Start a new session", "Go on with that session"
READ, SKIP = "They are in place", "Skip this"


class Introduction(Step):
    step_id = "introduction"

    def show(self, context: SessionContext) -> CalibrationStep:
        texts = (
            "This tells you which vial goes into which Pioreactor, reads them all at once, and checks for "
            "slips after each round. An XR's angles are read together.",
            "A Pioreactor that is stirring or reading OD is left alone. You can close this page between "
            "rounds, and go on later.",
            "At the end each Pioreactor keeps its own readings, inactive, and you decide on the new curves.",
        )
        return steps.info("Calibrate every OD sensor", paragraphs(texts))

    def take(self, context: SessionContext) -> str:
        context.data["last"] = ask(FindSession(), str)
        return (Resume if context.data["last"] else Describe).step_id


class Resume(Step):
    step_id = "resume"

    def show(self, context: SessionContext) -> CalibrationStep:
        question = fields.choice("next", [RESUME, START], "What now?")
        return steps.form("Go on, or start afresh?", context.data["last"], [question])

    def take(self, context: SessionContext) -> str:
        if _picked(context, "What now?") == START:
            return Describe.step_id
        return _go_to(context, ResumeMeasuring())


class Describe(Step):
    step_id = "describe"
    labels = (
        ("standards", "OD of each vial"),
        ("organism", "Organism"),
        ("sets", "Sets of vials, if several"),
        ("rpm", "RPM, if not the usual"),
        ("units", "Pioreactors, if not all"),
    )

    def show(self, context: SessionContext) -> CalibrationStep:
        answers = context.data.get("answers", {})
        form = [fields.str(name, label=label, default=answers.get(name, "")) for name, label in self.labels]
        return steps.form(
            "Describe the vials", "Only the ODs are needed, such as 0, 0.1, 0.4, 0.8, 1.6.", form
        )

    def take(self, context: SessionContext) -> str:
        given = context.data["answers"] = {
            name: context.inputs.str(name, required=False) for name, _ in self.labels
        }
        sets = given["sets"] or "1"
        chosen = Options.parse(units=given["units"] or None, organism=given["organism"] or None)
        setup = Setup(
            standards=parse_standards(given["standards"]),
            organism=chosen.organism,
            sets=int(sets) if sets.isdecimal() else 0,
            rpm=parse_number(given["rpm"]) if given["rpm"] else None,
            units=chosen.units,
        )
        return _go_to(context, StartMeasuring(setup))


class Move(Step):
    """Its list starts empty, so that a second tap on the button cannot pass for the next move."""

    step_id = "move"

    def show(self, context: SessionContext) -> CalibrationStep:
        screen = kept(context, BenchScreen)
        question = fields.choice("next", [READ, SKIP] if screen.can_skip else [READ], "The vials")
        step = steps.form(screen.title, paragraphs(screen.paragraphs), [question])
        step.metadata = {"primary_action_label": "Go on"}
        return step

    def take(self, context: SessionContext) -> str:
        screen = kept(context, BenchScreen)
        return _go_to(context, TakeRound(screen.turn, is_skipped=_picked(context, "The vials") == SKIP))


class Look(Step):
    step_id = "look"

    def show(self, context: SessionContext) -> CalibrationStep:
        screen, preview = kept(context, BenchScreen), kept(context, Preview)
        step = steps.form(screen.title, paragraphs(screen.paragraphs), [next_field(["Decide on saving"])])
        step.metadata = {"chart": preview.chart, "dialog": {"height": "auto"}}
        return step

    def take(self, context: SessionContext) -> str:
        return Confirm.step_id


class Confirm(SaveStep):
    previous = Look.step_id


class MeasureProtocol(StopsOnAbort, CalibrationProtocol[str]):
    protocol_name = "shrinkage_measure"
    target_device = list(ANGLES)
    priority = AFTER_THE_HOSTS_OWN
    title = "Calibrate every OD sensor at once"
    description = "Move one set of standards round the cluster, with about half the readings."
    requirements = ("Three or more OD standards, one of them a blank, in vials with stir bars",)
    step_registry = registry(Introduction, Resume, Describe, Move, Look, Confirm)

    @classmethod
    def start_session(cls, target_device: str) -> CalibrationSession:
        return new_session(cls.protocol_name, target_device, Introduction.step_id)


def _picked(context: SessionContext, label: str) -> str:
    if not (answer := context.inputs.str("next", required=False)):
        raise ShrinkageError(f'Go back, and pick from the list "{label}" first.')
    return answer


def _go_to(context: SessionContext, task: Task) -> str:
    screen = ask(task, BenchScreen)
    keep(context, screen)
    if screen.preview is None:
        return Move.step_id
    keep(context, screen.preview)
    return Look.step_id
