"""The protocol that pools: choose, preview, save. The plan that is previewed is the one that is sent."""

from msgspec.structs import replace
from pioreactor.calibrations.registry import CalibrationProtocol
from pioreactor.calibrations.session_flow import SessionContext, fields, steps
from pioreactor.calibrations.structured_session import CalibrationSession, CalibrationStep

from ..errors import ShrinkageError
from ..options import TRUST_EXPLAINED, TRUST_LEVELS, Options
from ..words import listed
from .address import BrowserOrigin, page_address
from .child import ask
from .consent import SaveStep, StopsOnAbort
from .messages import Candidates, MakePreview, MakeSurvey, Preview, Survey
from .steps import (
    AFTER_THE_HOSTS_OWN,
    DEVICES,
    Step,
    goes_back,
    keep,
    kept,
    new_session,
    next_field,
    paragraphs,
    registry,
    with_back,
)

SKIP = "Skip this unit"
TRUST = "trust"
TO_TABLE, TO_LAST_STEP = "See each unit", "Decide whether to save"

_origin = BrowserOrigin()


class Introduction(Step):
    step_id = "introduction"

    def show(self, context: SessionContext) -> CalibrationStep:
        texts = (
            f"This reads the {context.session.target_device} calibrations of every Pioreactor, and gives "
            "each one a new curve that also draws on what the others measured.",
            "You see what would change before anything is saved. Nothing is overwritten, and a run can be "
            "undone.",
        )
        return steps.info("Read the cluster's calibrations", paragraphs(texts))

    def take(self, context: SessionContext) -> str:
        keep(context, ask(MakeSurvey(context.session.target_device), Survey))
        return Choose.step_id


class Choose(Step):
    step_id = "choose"

    def show(self, context: SessionContext) -> CalibrationStep:
        survey, answers = kept(context, Survey), context.data.get("answers", {})
        levels = list(TRUST_LEVELS)
        form = [fields.choice(TRUST, levels, "Who calibrated?", answers.get(TRUST, levels[0]))]
        for each in survey.units:
            default = answers.get(_field(each), each.default or SKIP)
            form.append(fields.choice(_field(each), [*each.offers, SKIP], each.unit, default))
        return steps.form(
            "Choose trust and calibrations", paragraphs([TRUST_EXPLAINED, *survey.remarks]), form
        )

    def take(self, context: SessionContext) -> str:
        form = self.show(context).fields
        answers = {
            each.name: context.inputs.choice(each.name, each.options or (), each.default) for each in form
        }
        context.data["answers"] = answers
        survey = kept(context, Survey)
        labels = [(each, answers[_field(each)]) for each in survey.units]
        picks = {each.unit: each.offers[label] for each, label in labels if label != SKIP}
        if len(picks) < 2:
            raise ShrinkageError("Pooling takes two units or more. Pick a calibration for at least two.")
        options = _options(context.session.target_device, survey, answers)
        preview = ask(MakePreview(options, picks), Preview)
        skipped = [each.unit for each, label in labels if label == SKIP]
        absent = (*survey.remarks, *([f"Skipped: {listed(skipped)}."] if skipped else []))
        keep(context, replace(preview, warnings=tuple(dict.fromkeys((*absent, *preview.warnings)))))
        keep(context, options)
        return Look.step_id


class Look(Step):
    """The host squeezes a chart that shares its step with a table or a long text."""

    step_id = "look"

    def show(self, context: SessionContext) -> CalibrationStep:
        preview = kept(context, Preview)
        address = page_address(context.data["origin"], kept(context, Options))
        texts = [*preview.verdicts, f"For the full report, open this in a new tab:\n{address}"]
        step = steps.form("What would change", paragraphs(texts), [next_field([TO_TABLE, TO_LAST_STEP])])
        return with_back(step, chart=preview.chart, dialog={"height": "auto"})

    def take(self, context: SessionContext) -> str:
        if goes_back(context):
            return Choose.step_id
        return Confirm.step_id if context.inputs.str("next") == TO_LAST_STEP else Review.step_id


class Review(Step):
    step_id = "review"

    def show(self, context: SessionContext) -> CalibrationStep:
        preview = kept(context, Preview)
        step = steps.form("Unit by unit", "\n".join(preview.notes), [next_field([TO_LAST_STEP])])
        return with_back(step, table=preview.table, dialog={"max_width": "lg"})

    def take(self, context: SessionContext) -> str:
        return Look.step_id if goes_back(context) else Confirm.step_id


class Confirm(SaveStep):
    """Apart from the table, which would push the warnings and the question out of sight."""

    previous = Review.step_id


class PoolProtocol(StopsOnAbort, CalibrationProtocol[str]):
    protocol_name = "shrinkage"
    target_device = DEVICES
    priority = AFTER_THE_HOSTS_OWN
    title = "Pool the cluster's calibrations"
    description = "Improve each Pioreactor's {device} calibration with what the whole cluster measured."
    requirements = ("Two or more Pioreactors, each with its own {device} calibration",)
    step_registry = registry(Introduction, Choose, Look, Review, Confirm)

    @classmethod
    def start_session(cls, target_device: str) -> CalibrationSession:
        return new_session(cls.protocol_name, target_device, Introduction.step_id, origin=_origin.last)


def _field(candidates: Candidates) -> str:
    return f"unit {candidates.unit}"


def _options(device: str, survey: Survey, answers: dict[str, str]) -> Options:
    """For the page's address, which stays short since defaults are left unsaid."""
    changed = [(each, label) for each in survey.units if (label := answers[_field(each)]) != each.default]
    return Options(
        device=device,
        operator_error=TRUST_LEVELS[answers[TRUST]],
        use=tuple((each.unit, each.offers[label].name) for each, label in changed if label != SKIP),
        exclude=tuple(each.unit for each, label in changed if label == SKIP),
    )
