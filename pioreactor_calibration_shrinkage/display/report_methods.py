"""A methods paragraph for a paper. Every sentence follows from what the fit did."""

from collections.abc import Iterator
from typing import Any

from .. import __version__
from ..analysis.results import PoolResult
from ..stats.fitting.group import Group
from ..stats.fitting.model import BLANK_ALLOWANCE
from ..stats.problem import Settings
from ..words import counted, listed, number, percent
from .blocks import Section
from .quantities import axes_of, pool_title

REASONS = {
    "past_turn": "past the signal's turning point",
    "standard": "as a standard that was off on every unit",
}


def methods(result: PoolResult, settings: Settings, validation: Section | None) -> str:
    """`validation` is the section of `validate` on this pool, if that could be made."""
    sentences = [_data(result), _model(result, settings)]
    if kinds := result.fit.kinds:
        sentences.append(f"The units fell into {len(kinds)} subgroups, which were pooled apart.")
    sentences += [_shrinkage(group, settings, is_subgroup=bool(kinds)) for group in result.fit.groups]
    sentences += _exceptions(result)
    sentences += _errors(validation.data) if validation else ()
    return " ".join(sentences)


def _errors(data: dict[str, Any]) -> Iterator[str]:
    """Only what was measured against readings, since that is what a paper can defend."""

    def mean(score: dict[str, float]) -> str:
        return percent(score["percent"] / 100)

    if held_out := data["held_out"]:
        yield (
            f"With one standard held out at a time, the mean error was {mean(held_out['pooled'])}, against "
            f"{mean(held_out['own'])} for each unit's own fit."
        )
    if scores := data["against_readings"]["leave_one_reactor_out"]:
        errors = [f"{mean(score)} with {count}" for count, score in scores.items()]
        yield (
            f"In {data['folds']}-fold cross-validation over whole reactors, the mean error on a new "
            f"reactor's other readings was {listed(errors)} of its own standards."
        )
    if held_out or scores:
        yield f"Errors are absolute, and relative to the value plus {BLANK_ALLOWANCE:.0%} of the range."


def _data(result: PoolResult) -> str:
    axes, measured = axes_of(result.pool), [unit.member for unit in result.units if unit.member.source.x]
    earlier = sum(len(member.earlier) for member in measured)
    amount = counted(sum(len(member.source.x) for member in measured), "reading")
    if earlier:
        amount += f", and {counted(earlier, 'earlier calibration')}"
    return (
        f"The {pool_title(result.pool)} calibrations of {counted(len(measured), 'Pioreactor')} ({amount}) "
        f"were fitted jointly with pioreactor-calibration-shrinkage {__version__}, as {axes.y.label} against "
        f"{axes.x.label}."
    )


def _model(result: PoolResult, settings: Settings) -> str:
    degrees = sorted({group.degree for group in result.fit.groups if group.degree})
    solver = "by penalised alternating least squares"
    if result.gathered.readings.form == "proportional":
        return f"Each unit's curve was a line through the origin with a scale of its own, fitted {solver}."
    shape = f"polynomial of degree {' or '.join(map(str, degrees))}" if degrees else "smooth curve"
    terms = "" if settings.model == "scale" else ", plus an offset and a smooth departure shrunk towards zero"
    return (
        f"Each unit's curve was modelled as a shared {shape} times the unit's own scale{terms}, fitted "
        f"{solver} and required to be monotone."
    )


def _shrinkage(group: Group, settings: Settings, *, is_subgroup: bool) -> str:
    subject = f"In the subgroup of {counted(group.units.size, 'unit')}, scales" if is_subgroup else "Scales"
    if settings.lambda_a == 0:
        return f"{subject} were not shrunk (λ_A = 0)."
    penalty = f"λ_A = {number(group.shrinkage.lambda_a, 2)}"
    return f"{subject} were shrunk towards their mean with the penalty {penalty}, {_basis(group, settings)}."


def _basis(group: Group, settings: Settings) -> str:
    if settings.lambda_a is not None:
        return "which was set by the user"
    error = f"an error of {percent(group.operator_error)} common to each whole calibration"
    if settings.operator_error is not None:
        return f"which follows from the data and from assuming {error}"
    if group.operator_error:
        return f"which follows from the data and from {error}, estimated from repeats"
    return "estimated from the data, assuming no error common to a whole calibration"


def _exceptions(result: PoolResult) -> Iterator[str]:
    if dropped := sum(len(unit.dropped) for unit in result.units):
        yield f"Of the readings, {dropped:,} {'was' if dropped == 1 else 'were'} left out ({_why(result)})."
    if borrowers := sum(not unit.member.source.x for unit in result.units):
        yield f"The shared curve was given to {counted(borrowers, 'further unit')} without data."
    if unfit := len(result.pool.members) - len(result.units):
        yield f"No curve was accepted for {counted(unfit, 'further unit')}."
    if not all(group.converged for group in result.fit.groups):
        yield "The fit did not converge."


def _why(result: PoolResult) -> str:
    reasons = set()
    for unit in result.units:
        kinds = {x: suspect.kind for suspect in unit.suspects if suspect.dropped for x in suspect.x}
        for x, _ in unit.dropped:
            if x not in kinds:
                reasons.add("by the user")
            else:
                reasons.add(REASONS.get(kinds[x], "as outliers"))
    return " or ".join(sorted(reasons))
