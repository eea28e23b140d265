"""The protocol that pools: choose, preview, save. The plan that is previewed is the one that is sent."""

from msgspec.structs import replace
from pioreactor.calibrations.registry import CalibrationProtocol
from pioreactor.calibrations.session_flow import SessionContext, SessionStep, fields, steps
from pioreactor.calibrations.structured_session import CalibrationSession, CalibrationStep

from ..calibrations.devices import (
    device_named,
)
from ..words import counted
from .address import BrowserOrigin, page_address
from .messages import Account, Candidates, Choices, MakePreview, MakeSurvey, Preview, Save, Survey
from .steps import (
    AFTER_THE_HOSTS_OWN,
    DEVICES,
    finish,
    goes_back,
    keep,
    kept,
    new_session,
    paragraphs,
    perform,
    registry,
    with_back,
)
from .undo_protocol import UndoProtocol

SKIP = "Skip this unit"
TRUST = "trust"

_origin = BrowserOrigin()


class Introduction(SessionStep):
    step_id = "introduction"

    def render(self, context: SessionContext) -> CalibrationStep:
        texts = (
            f"This reads the {context.session.target_device} calibrations of every Pioreactor, and gives "
            "each one a new curve that also draws on what the others measured.",
            "You see what would change before anything is saved. Nothing is overwritten, and a run can be "
            "undone.",
        )
        return steps.info("Read the cluster's calibrations", paragraphs(texts))

    def advance(self, context: SessionContext) -> str:
        keep(context, perform(MakeSurvey(context.session.target_device), Survey))
        return Choose.step_id


class Choose(SessionStep):
    step_id = "choose"

    def render(self, context: SessionContext) -> CalibrationStep:
        survey, answers = kept(context, Survey), context.data.get("answers", {})
        levels = list(survey.operator_errors)
        form = [fields.choice(TRUST, levels, "Who calibrated?", answers.get(TRUST, levels[0]))]
        for each in survey.units:
            default = answers.get(_field(each), each.default or SKIP)
            form.append(fields.choice(_field(each), [*each.names, SKIP], each.unit, default))
        explanation = (
            "A slip such as a mismeasured stock puts one unit's whole calibration off. The likelier that is, "
            "the more each unit is pulled towards the others."
        )
        return steps.form("Choose trust and calibrations", paragraphs([explanation, *survey.remarks]), form)

    def advance(self, context: SessionContext) -> str:
        form = self.render(context).fields
        answers = {
            each.name: context.inputs.choice(each.name, each.options or (), each.default) for each in form
        }
        choices = _choices(context.session.target_device, kept(context, Survey), answers)
        keep(context, perform(MakePreview(choices), Preview))
        keep(context, choices)
        context.data["answers"] = answers
        return Look.step_id


class Look(SessionStep):
    """The host squeezes a chart that shares its step with a table or a long text."""

    step_id = "look"

    def render(self, context: SessionContext) -> CalibrationStep:
        preview = kept(context, Preview)
        address = page_address(context.data["origin"], kept(context, Choices))
        texts = [*preview.verdicts, f"For the full report, open this in a new tab:\n{address}"]
        step = steps.info("What would change", paragraphs(texts))
        return with_back(step, chart=preview.chart, dialog={"height": "auto"})

    def advance(self, context: SessionContext) -> str:
        return Choose.step_id if goes_back(context) else Review.step_id


class Review(SessionStep):
    step_id = "review"

    def render(self, context: SessionContext) -> CalibrationStep:
        preview = kept(context, Preview)
        step = steps.info("Unit by unit", "\n".join(preview.notes))
        return with_back(step, table=preview.table, dialog={"max_width": "lg"})

    def advance(self, context: SessionContext) -> str:
        return Look.step_id if goes_back(context) else Confirm.step_id


class Confirm(SessionStep):
    """Apart from the table, which would push the warnings and the question out of sight."""

    step_id = "confirm"

    def render(self, context: SessionContext) -> CalibrationStep:
        preview, when = kept(context, Preview), device_named(context.session.target_device).takes_effect
        effect = f"A saved calibration is not in use until it is activated. Then it takes effect {when}."
        step = steps.form(
            f"Save {counted(len(preview.plan['changes']), 'new calibration')}?",
            paragraphs([*preview.warnings, effect]),
            [fields.bool("activate", "Activate them too?", default=False)],
        )
        return with_back(step, primary_action_label="Save")

    def advance(self, context: SessionContext) -> str | None:
        if goes_back(context):
            return Review.step_id
        # With no default, a late second click on the step before cannot count as consent.
        account = perform(Save(kept(context, Preview).plan, context.inputs.bool("activate")), Account)
        hint = f'In the browser, a run is reversed by the protocol "{UndoProtocol.title}".'
        finish(context, "Saved", replace(account, paragraphs=(*account.paragraphs, hint)))
        return None


class PoolProtocol(CalibrationProtocol[str]):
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


def _choices(device: str, survey: Survey, answers: dict[str, str]) -> Choices:
    """Defaults are left unsaid, which keeps the page's address short."""
    changed = [(each, label) for each in survey.units if (label := answers[_field(each)]) != each.default]
    return Choices(
        device=device,
        operator_error=survey.operator_errors[answers[TRUST]],
        use=tuple(f"{each.unit}={each.names[label]}" for each, label in changed if label != SKIP),
        exclude=tuple(each.unit for each, label in changed if label == SKIP),
    )
