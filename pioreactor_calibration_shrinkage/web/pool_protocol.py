"""The protocol that pools: choose, preview, save. The plan that is previewed is the one that is sent."""

from functools import reduce

from flask import request, request_started
from msgspec.structs import replace
from pioreactor.calibrations.registry import CalibrationProtocol
from pioreactor.calibrations.session_flow import SessionContext, fields, steps
from pioreactor.calibrations.structured_session import CalibrationSession, CalibrationStep

from ..calibrations.choosing import with_correction
from ..calibrations.devices import device_named
from ..errors import ShrinkageError
from ..options import EVERY_UNIT, TRUST_EXPLAINED, TRUST_LEVELS, Correction, Options, parse_number
from ..words import counted, listed
from .address import ROUTE, View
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

SKIP, BORROW, ALL_UNITS = "Skip this unit", "Give it the others' curve", "All units"
TRUST = "trust"
TO_CURVES, TO_TABLE, TO_LAST_STEP = "See the new curves", "See each unit", "Decide whether to save"
TO_CORRECTION, UNCORRECT = "Put a mistyped value right", "Take back my corrections"
WORST_FINDINGS = 3


class Introduction(Step):
    step_id = "introduction"

    def show(self, context: SessionContext) -> CalibrationStep:
        device, title = context.session.target_device, "Read the cluster's calibrations"
        texts = [
            f"This reads the {device} calibrations of every Pioreactor, and gives each one a new curve "
            "that also draws on what the others measured.",
            "You see what would change before anything is saved. Nothing is overwritten, and a run can be "
            "undone.",
        ]
        if not device_named(device).depends_on_organism:
            return steps.info(title, paragraphs(texts))
        texts.append(
            "For the organism that each unit runs on now, leave this empty. Or name another, such as yeast."
        )
        return steps.form(
            title, paragraphs(texts), [fields.str("organism", "Organism", context.data.get("organism", ""))]
        )

    def take(self, context: SessionContext) -> str:
        organism = context.data["organism"] = context.inputs.str("organism", required=False)
        options = Options.parse(device=context.session.target_device, organism=organism or None)
        keep(context, ask(MakeSurvey(options), Survey))
        keep(context, options)
        context.data["answers"] = {}
        return Choose.step_id


class Choose(Step):
    step_id = "choose"

    def show(self, context: SessionContext) -> CalibrationStep:
        survey, options, answers = kept(context, Survey), kept(context, Options), context.data["answers"]
        levels, texts = list(TRUST_LEVELS), [TRUST_EXPLAINED, *survey.remarks]
        form = [fields.choice(TRUST, levels, "Who calibrated?", answers.get(TRUST, levels[0]))]
        for each in survey.units:
            labels = [*each.offers, *([] if each.default else [BORROW]), SKIP]
            form.append(
                fields.choice(
                    _field(each), labels, each.unit, answers.get(_field(each), each.default or SKIP)
                )
            )
        if bare := [each.unit for each in survey.units if not each.default]:
            texts.append(
                f"No {options.organism or options.device} calibration was found to use for {listed(bare)}."
            )
        if survey.organisms[1:] or (survey.organisms and bare):
            texts.append(f"There are calibrations for {listed(survey.organisms)}. Go back to name one.")
        return with_back(steps.form("Choose trust and calibrations", paragraphs(texts), form))

    def take(self, context: SessionContext) -> str:
        if goes_back(context):
            return Introduction.step_id
        form, before = self.show(context).fields, context.data["answers"]
        answers = context.data["answers"] = {
            each.name: context.inputs.choice(each.name, each.options or (), each.default) for each in form
        }
        labels = [(each, answers[_field(each)]) for each in kept(context, Survey).units]
        if sum(label in each.offers for each, label in labels) < 2:
            raise ShrinkageError("Pooling takes two units or more. Pick a calibration for at least two.")
        # A correction belongs to the calibration that it was made on.
        changed = {each.unit for each, label in labels if label != before.get(_field(each))}
        changed |= {EVERY_UNIT} if changed else set()
        options = kept(context, Options)
        options = replace(
            Options.parse(operator_error=TRUST_LEVELS[answers[TRUST]]),
            device=options.device,
            organism=options.organism,
            use=tuple(
                (e.unit, e.offers[label].name)
                for e, label in labels
                if label in e.offers and label != e.default
            ),
            exclude=tuple(each.unit for each, label in labels if label == SKIP),
            include_uncalibrated=BORROW in answers.values(),
            correct=tuple(each for each in options.correct if each.unit not in changed),
        )
        keep(context, options)  # also if the preview fails, since the answers are kept
        return _look_at(context, options)


class Look(Step):
    """Kept short, since the host leaves the dialog scrolled as the form before it was."""

    step_id = "look"

    def show(self, context: SessionContext) -> CalibrationStep:
        preview, options = kept(context, Preview), kept(context, Options)
        texts = [*preview.verdicts, *preview.warnings[:WORST_FINDINGS], *preview.notes]
        if more := len(preview.warnings[WORST_FINDINGS:]):
            texts.append(f"The last step lists {counted(more, 'more finding')}.")
        if alone := [line.partition(":")[0] for line in preview.left_alone]:
            texts.append(f"No new curve for {listed(alone)}. The last step says why.")
        texts.append('To put a mistyped value right, pick that under "Next".')
        ways = [TO_CURVES, TO_LAST_STEP, *preview.corrections, TO_CORRECTION]
        question = next_field([*ways, UNCORRECT] if options.correct else ways)
        return with_back(
            steps.form("What would change", paragraphs(texts), [question]), dialog={"height": "auto"}
        )

    def take(self, context: SessionContext) -> str:
        if goes_back(context):
            return Choose.step_id
        way, options = context.inputs.str("next"), kept(context, Options)
        if corrections := kept(context, Preview).corrections.get(way):
            return _look_at(context, reduce(with_correction, corrections, options))
        if way == UNCORRECT:
            return _look_at(context, replace(options, correct=()))
        return {TO_LAST_STEP: Confirm, TO_CORRECTION: Correct}.get(way, Curves).step_id


class Correct(Step):
    step_id = "correct"

    def show(self, context: SessionContext) -> CalibrationStep:
        units = [
            each.unit
            for each in kept(context, Survey).units
            if context.data["answers"][_field(each)] in each.offers
        ]
        form = [
            fields.choice("unit", [*units, ALL_UNITS], "Unit", units[0]),
            fields.str("typed", "Was typed as"),
            fields.str("true", "Should be"),
        ]
        body = (
            "The new curve uses the right value, and records that. The calibration that you made "
            "stays as it is."
        )
        return with_back(steps.form(TO_CORRECTION, body, form))

    def take(self, context: SessionContext) -> str:
        if goes_back(context):
            return Look.step_id
        unit = context.inputs.str("unit")
        values = (
            parse_number(context.inputs.str(name, required=False), "two numbers, such as 4 and 0.4")
            for name in ("typed", "true")
        )
        correction = Correction(EVERY_UNIT if unit == ALL_UNITS else unit, *values)
        return _look_at(context, with_correction(kept(context, Options), correction))


class Curves(Step):
    """The host squeezes a chart that shares its step with a table or a long text."""

    step_id = "curves"

    def show(self, context: SessionContext) -> CalibrationStep:
        view = View().adding(context.session.target_device, kept(context, Options).texts())
        body = (
            f"For the full report, open this in a new tab:\n{context.data['origin']}/api{ROUTE}{view.query()}"
        )
        step = steps.form("The new curves", body, [next_field([TO_TABLE])])
        return with_back(step, chart=kept(context, Preview).chart, dialog={"height": "auto"})

    def take(self, context: SessionContext) -> str:
        return Look.step_id if goes_back(context) else Review.step_id


class Review(Step):
    step_id = "review"

    def show(self, context: SessionContext) -> CalibrationStep:
        preview = kept(context, Preview)
        step = steps.form("Unit by unit", "\n".join(preview.left_alone), [next_field([TO_LAST_STEP])])
        return with_back(step, table=preview.table)

    def take(self, context: SessionContext) -> str:
        return Curves.step_id if goes_back(context) else Confirm.step_id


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
    origin = ""  # the leader's address, as the browser last gave it
    step_registry = registry(Introduction, Choose, Look, Correct, Curves, Review, Confirm)

    @classmethod
    def start_session(cls, target_device: str) -> CalibrationSession:
        return new_session(cls.protocol_name, target_device, Introduction.step_id, origin=cls.origin)


def _field(candidates: Candidates) -> str:
    return f"unit {candidates.unit}"


def _look_at(context: SessionContext, options: Options) -> str:
    survey, answers = kept(context, Survey), context.data["answers"]
    picks = {
        each.unit: each.offers.get(answers[_field(each)])
        for each in survey.units
        if options.includes(each.unit)
    }
    preview = ask(MakePreview(options, picks), Preview)
    skipped = (
        f"{each.unit}: {'you skipped it' if each.default else 'it has no calibration to use'}."
        for each in survey.units
        if each.unit not in picks
    )
    warnings = tuple(dict.fromkeys((*preview.warnings, *survey.remarks)))
    keep(context, replace(preview, warnings=warnings, left_alone=(*preview.left_alone, *skipped)))
    keep(context, options)
    return Look.step_id


@request_started.connect
def _note_origin(sender: object, **extra: object) -> None:
    """The leader passes the start of a protocol on to itself, by an address that may be localhost.

    Only the request before that one shows how the browser reached it: by name, by number or by a tunnel.
    """
    if request.endpoint == "api.start_calibration_session":
        PoolProtocol.origin = request.origin or ""
