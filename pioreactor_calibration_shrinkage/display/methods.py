"""A methods paragraph for a paper. Every sentence follows from what the fit did."""

from collections.abc import Iterator

from .. import __version__
from ..checks.validation import Validation
from ..fit import Fit, Subgroup
from ..model import BLANK_ALLOWANCE
from ..words import counted, listed, number
from .blocks import in_percent

REASONS = {
    "past_turn": "past the signal's turning point",
    "standard": "as a standard that was off on every unit",
}


def methods(pool: Fit, validation: Validation) -> str:
    sentences = [_data(pool), _model(pool)]
    if pool.subgroups:
        sentences.append(f"The units fell into {len(pool.subgroups)} subgroups, which were pooled apart.")
    sentences += [_shrinkage(group, pool) for group in pool.subgroups or [pool]]
    return " ".join([*sentences, *_exceptions(pool), *_errors(validation)])


def _data(pool: Fit) -> str:
    measured = [each for each in pool.units.values() if each.source]
    amount = counted(sum(len(each.draft.member.source.x) for each in measured), "reading")
    if earlier := sum(len(each.earlier) for each in measured):
        amount += f", and {counted(earlier, 'earlier calibration')}"
    return (
        f"The {pool.heading} calibrations of {counted(len(measured), 'unit')} ({amount}) were "
        "fitted jointly with "
        f"pioreactor-calibration-shrinkage {__version__}, as {pool.words.y.label} against "
        f"{pool.words.x.label}."
    )


def _model(pool: Fit) -> str:
    degrees = sorted({group.degree for group in pool.subgroups or [pool] if group.degree})
    solver = "by penalised alternating least squares"
    if pool.words.form == "proportional":
        return f"Each unit's curve was a line through the origin with a scale of its own, fitted {solver}."
    shape = f"polynomial of degree {' or '.join(map(str, degrees))}" if degrees else "smooth curve"
    terms = (
        "" if pool.options.model == "scale" else ", plus an offset and a smooth departure shrunk towards zero"
    )
    return (
        f"Each unit's curve was modelled as a shared {shape} times the unit's own scale{terms}, fitted "
        f"{solver} and required to be monotone."
    )


def _shrinkage(group: Subgroup | Fit, pool: Fit) -> str:
    subject = (
        f"In the subgroup of {counted(len(group.units), 'unit')}, scales" if pool.subgroups else "Scales"
    )
    error = f"an error of {in_percent(group.operator_error_percent)} common to each whole calibration"
    if pool.options.lambda_a == 0:
        return f"{subject} were not shrunk (λ_A = 0)."
    if pool.options.lambda_a is not None:
        basis = "which was set by the user"
    elif pool.options.operator_error is not None:
        basis = f"which follows from the data and from assuming {error}"
    elif group.operator_error_percent:
        basis = f"which follows from the data and from {error}, estimated from repeats"
    else:
        basis = "estimated from the data, assuming no error common to a whole calibration"
    return (
        f"{subject} were shrunk towards their mean with the penalty λ_A = "
        f"{number(group.lambda_a, 2)}, {basis}."
    )


def _exceptions(pool: Fit) -> Iterator[str]:
    drafts, reasons = [each.draft for each in pool.units.values()], set()
    for draft in drafts:
        kinds = {x: suspect.kind for suspect in draft.suspects for x in suspect.x}
        reasons |= {
            REASONS.get(kinds[x], "as outliers") if x in kinds else "by the user" for x, _ in draft.dropped
        }
    if dropped := sum(len(each.dropped) for each in drafts):
        why = " or ".join(sorted(reasons))
        yield f"Of the readings, {dropped:,} {'was' if dropped == 1 else 'were'} left out ({why})."
    if corrections := sum(len(each.member.corrections) for each in drafts):
        yield f"The user corrected {counted(corrections, 'mistyped value')}."
    if borrowers := sum(each.source is None for each in pool.units.values()):
        yield f"The shared curve was given to {counted(borrowers, 'further unit')} without data."
    if unfit := len(pool.fitted[0].pool.members) - len(drafts):
        yield f"No curve was accepted for {counted(unfit, 'further unit')}."
    if not pool.converged:
        yield "The fit did not converge."


def _errors(found: Validation) -> Iterator[str]:
    """Only what was measured against readings, since that is what a paper can defend."""
    point = found.words.point
    if held_out := found.held_out:
        yield (
            f"With one {point} held out at a time, the mean error was {in_percent(held_out.pooled.percent)}, "
            f"against {in_percent(held_out.own.percent)} for each unit's own fit."
        )
    if scores := found.against_readings.leave_one_reactor_out:
        errors = [f"{in_percent(score.percent)} with {count}" for count, score in scores.items()]
        yield (
            f"In {found.folds}-fold cross-validation over whole reactors, the mean error on a new "
            f"reactor's other readings was {listed(errors)} of its own {point}s."
        )
    if held_out or scores:
        yield f"Errors are absolute, and relative to the value plus {BLANK_ALLOWANCE:.0%} of the range."
