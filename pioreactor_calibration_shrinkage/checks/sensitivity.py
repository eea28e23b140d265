"""Whether the curves come from the data, or from a setting or a single unit."""

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import asdict

from ..pooling.fitted_pool import FittedPool
from ..results import Finding, Result, Score, worst_first
from ..stats.checks import lambda_path as paths
from ..stats.checks import scores
from ..stats.checks.alternatives import degree_path, influences
from ..stats.checks.held_out import pooled_misses, trials_for
from ..words import percent
from .subject import MOST_UNITS_AT_A_GLANCE, Subject, score_of

MOST_NEGLIGIBLE = 0.03  # however uncertain the curves are, a larger change matters


class Move(Struct, frozen=True, kw_only=True):
    """How far some other curves are from the chosen ones."""

    most_moved: str
    change_percent: float  # of that unit, averaged over its range like an error
    largest_change: float  # anywhere on any unit, in the quantity that is read or delivered


class AtLambda(Move, frozen=True, kw_only=True):
    lambda_a: float
    held_out: Score | None


class AtDegree(Move, frozen=True, kw_only=True):
    degree: int
    units_lost: int  # that get no curve at this degree
    held_out: Score | None


class Pull(Struct, frozen=True, kw_only=True):
    """What λ_A does. On the plateau, no unit is further than the tolerance from its unshrunk curve."""

    chosen: float
    plateau: tuple[float, float]
    on_plateau: bool
    moves_percent: float
    tolerance_percent: float
    most_moved: str


class PullSweep(Pull, frozen=True, kw_only=True):
    sweep: tuple[AtLambda, ...]


class DegreeSweep(Struct, frozen=True, kw_only=True):
    chosen: int | None
    plateau: tuple[int, int] | None  # the longest run in which one more degree changes nothing that matters
    on_plateau: bool
    sweep: tuple[AtDegree, ...]


class UnitSensitivity(Struct, frozen=True):
    path_percent: tuple[float, ...]  # its change along the sweep of λ_A
    without_it: Move | None  # the others' change. None if that was not tried


class Sensitivity(Result, frozen=True, kw_only=True):
    units: dict[str, UnitSensitivity] = {}
    lambda_a: PullSweep
    degree: DegreeSweep | None  # None for a pump, whose curve is always a line
    most_influential: str | None
    chosen_held_out: Score | None

    not_in_json: ClassVar[tuple[str, ...]] = ("chosen_held_out",)


def sensitivity(fitted: FittedPool) -> Sensitivity:
    subject, model, readings = Subject(fitted), fitted.model, fitted.gathered.readings
    probes, use, trials = subject.probes, subject.use, trials_for(subject.data, MOST_UNITS_AT_A_GLANCE)
    path = paths.lambda_path(model, probes, use)
    misses = [subject.pooled_misses(trials), *pooled_misses(model, trials, use, path.lambdas)]
    chosen, *swept = (
        score_of(scores.score_by_unit(trials.unit, each)) if each.size else None for each in misses
    )

    def moved(move: paths.Move) -> dict[str, Any]:
        name = fitted.name(move.unit)
        return {"most_moved": name, "change_percent": 100 * move.share, "largest_change": move.largest}

    steps = zip(path.lambdas.tolist(), path.moves, swept, strict=True)
    pull = PullSweep(
        **asdict(pull_of(path, subject)),
        sweep=tuple(AtLambda(lambda_a=value, held_out=score, **moved(move)) for value, move, score in steps),
    )
    degrees = None
    if readings.form != "proportional":
        found = degree_path(readings, fitted.settings, probes, trials, use)
        sweep = tuple(
            AtDegree(
                degree=step.degree,
                units_lost=step.units_lost,
                held_out=score_of(step.held_out) if step.held_out else None,
                **moved(step.move),
            )
            for step in found.steps
        )
        degrees = DegreeSweep(
            chosen=model.whole.degree, plateau=found.plateau, on_plateau=found.on_plateau, sweep=sweep
        )
    without = {
        fitted.name(unit): Move(**moved(move))
        for unit, move in influences(readings, fitted.settings, model, probes, use).items()
    }
    todo = worst_first([*pull_findings(pull, fitted), *_findings(degrees, without, pull, fitted)])
    return Sensitivity(
        device=fitted.pool.device,
        words=fitted.words,
        heading=f"{fitted.pool.title}: does the answer depend on a setting?",
        verdict=_verdict(pull, todo),
        todo=todo,
        units={
            (name := fitted.name(unit)): UnitSensitivity(tuple((100 * changes).tolist()), without.get(name))
            for unit, changes in zip(probes.units.tolist(), path.changes.T, strict=True)
        },
        lambda_a=pull,
        degree=degrees,
        most_influential=next(iter(without), None),
        chosen_held_out=chosen,
    )


def pull_of(path: paths.LambdaPath, subject: Subject) -> Pull:
    return Pull(
        chosen=path.chosen,
        plateau=(0.0, path.plateau_end),
        on_plateau=path.on_plateau and path.at_stake.share <= MOST_NEGLIGIBLE,
        moves_percent=100 * path.at_stake.share,
        tolerance_percent=100 * min(subject.probes.tolerance, MOST_NEGLIGIBLE),
        most_moved=subject.fitted.name(path.at_stake.unit),
    )


def pull_findings(pull: Pull, fitted: FittedPool) -> Iterator[Finding]:
    if not pull.on_plateau and (fitted.settings.lambda_a is not None or fitted.settings.operator_error):
        yield Finding(
            None,
            "check",
            f"The pull towards the cluster moves {pull.most_moved} by {percent(pull.moves_percent / 100)}.",
            "Make sure that whole calibrations can be as far off as you said.",
        )


def _findings(
    degrees: DegreeSweep | None, without: dict[str, Move], pull: Pull, fitted: FittedPool
) -> Iterator[Finding]:
    if degrees and fitted.settings.degree and not degrees.on_plateau:
        problem = f"The curves depend on the degree that you set, {fitted.settings.degree}."
        yield Finding(None, "check", problem, "Leave the degree to the data.")
    for unit, move in list(without.items())[:1]:
        if move.change_percent > pull.tolerance_percent:
            problem = (
                f"Without {unit}, {move.most_moved}'s curve moves by {percent(move.change_percent / 100)}."
            )
            yield Finding(
                unit, "check", problem, "Look at the points of both, or calibrate another unit fully."
            )


def _verdict(pull: Pull, todo: tuple[Finding, ...]) -> str:
    moved = percent(max(pull.moves_percent / 100, 0.001))
    if not pull.on_plateau:
        return f"Yes: how hard the units are pulled together moves {pull.most_moved} by {moved}."
    text = f"The result barely depends on how hard the units are pulled together: none moves by over {moved}."
    return f"{text} It does depend on what follows." if todo else text
