"""A methods paragraph for a paper. Every sentence follows from what the fit did."""

from collections.abc import Iterator

from .. import __version__
from ..checks.validation import Validation
from ..fit import Fit, Subgroup
from ..model import BLANK_ALLOWANCE
from ..words import counted, listed, number
from .blocks import in_percent

WARPS = {"log": "logarithmic", "shoulder": "shoulder-shaped"}
REASONS = {
    "past_turn": "past the signal's turning point",
    "standard": "as a standard that was off on every unit",
}


def methods(pool: Fit, validation: Validation) -> str:
    sentences = [_data(pool), *_model(pool)]
    if pool.subgroups:
        sentences.append(f"The units fell into {len(pool.subgroups)} subgroups, which were pooled apart.")
    sentences += [_shrinkage(group, pool) for group in pool.subgroups or [pool]]
    if own := [f"{in_percent(value)} for {unit}" for unit, value in pool.options.unit_operator_errors]:
        sentences.append(f"That error was instead taken to be {listed(own)}.")
    if any(each.earlier for each in pool.units.values()):
        sentences.append(
            "Each unit's present scale was estimated from all its calibrations, allowing for wear and steps."
        )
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


def _model(pool: Fit) -> Iterator[str]:
    groups, solver = pool.fitted[0].model.groups, "by penalised alternating least squares"
    if pool.words.form == "proportional":
        yield f"Each unit's curve was a line through the origin with a scale of its own, fitted {solver}."
        return
    degrees = sorted({group.degree for group in groups if group.degree})
    shape = f"of degree {' or '.join(map(str, degrees))}" if degrees else "with a penalty on its higher terms"
    if warps := sorted({WARPS.get(group.warp, group.warp) for group in groups if group.warp != "none"}):
        shape += f", in a {' or '.join(warps)} transform of {pool.words.x.label}"
    what, link = ("log signal", "plus") if groups[0].log_y else ("curve", "times")
    terms = ", with an offset and smooth departures shrunk towards zero" * (pool.options.model != "scale")
    yield (
        f"Each unit's {what} was modelled as a shared polynomial ({shape}) {link} the unit's own "
        f"{'log ' * groups[0].log_y}scale{terms}. It was fitted {solver}, with variances "
        "estimated from the data, "
        "and written as a monotone curve."
    )
    if any(group.standards for group in groups):
        error = in_percent(100 * max(group.vial_error for group in groups))
        yield (
            f"A standard that several units read had an error common to them all (estimated SD {error}), "
            "which the curves do not follow."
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
    if carried := sum(each.carried_from is not None for each in pool.units.values()):
        yield (
            f"The curve was carried over to {counted(carried, 'further unit')} through each one's "
            "pooled curve for "
            "another organism, by the densities of the two that gave equal signals on the units "
            "that had measured both."
        )
    if borrowers := sum(not (each.source or each.carried_from) for each in pool.units.values()):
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
            f"With each {point} held out from all units at once, and the curves refitted as they would be "
            f"written, the mean error was {in_percent(held_out.pooled.percent)}, against "
            f"{in_percent(held_out.own.percent)} for each unit's own fit."
        )
        if found.favours_own:
            yield "Held-out points share any error of their calibration, which favours a unit's own fit."
    if scores := found.against_readings.leave_one_reactor_out:
        errors = [f"{in_percent(score.percent)} with {count}" for count, score in scores.items()]
        yield (
            f"In {found.folds}-fold cross-validation over whole units, the mean error on a new "
            f"unit's other readings was {listed(errors)} of its own {point}s."
        )
    if held_out or scores:
        yield f"Errors are absolute, and relative to the value plus {BLANK_ALLOWANCE:.0%} of the range."
