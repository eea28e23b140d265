"""Whether the curves come from the data, or from a setting or a single unit."""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace

from ..model import HIGHEST_PLAIN_DEGREE, Array, PoolFit
from ..pooling.fitted_pool import FittedPool
from ..pooling.metric import MEAN_ABSOLUTE
from ..results import Finding, Result, Score, worst_first
from ..words import percent
from .held_out import folds_of_standards, pooled_score
from .subject import MOST_LEFT_OUT_SINGLY, Progress, Steps, Subject, evenly, probes_on

LAMBDAS = (1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0, 100.0)  # from no pull to speak of to one scale for all
NEGLIGIBLE = (1.0, 3.0)  # percent. A smaller change never matters, and a larger one always does
MOST_SAMPLED = 24  # units, for a typical figure
SUSPECTS = 3  # units that are left out in a cluster too big to try them all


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


class Probes(Struct, frozen=True, dict=True):
    """Points on the chosen curves, against which other curves are judged."""

    subject: Subject

    @cached_property
    def points(self) -> tuple[Array, Array]:
        """Each is (units, probes)."""
        curves = [self.subject.model.units[unit].curve for unit in self.subject.own]
        return np.array([probes_on(each.x) for each in curves]), np.array(
            [probes_on(each.y) for each in curves]
        )

    @cached_property
    def tolerance(self) -> float:
        """In percent. A smaller change is lost in the curves' own uncertainty."""
        curves = (
            self.subject.model.units[unit].curve for unit in evenly(list(self.subject.own), MOST_SAMPLED)
        )
        doubts = [self.subject.errors_from(each, probes_on(each.x), each.sd) for each in curves]
        return float(np.clip(100 * MEAN_ABSOLUTE * np.median(doubts), *NEGLIGIBLE))

    def changes(self, fit: PoolFit | None, but: int | None = None) -> Array:
        """Signed, in percent. NaN for a unit that has no curve in `fit`."""
        (x, y), changes = self.points, np.full(self.points[0].shape, np.nan)
        for row, unit in enumerate(self.subject.own):
            if fit and unit in fit.units and unit != but:
                curve = fit.units[unit].curve
                changes[row] = 100 * self.subject.metric.misses(curve.x, curve.y, x[row], y[row])
        return changes

    def move(self, changes: Array) -> Move | None:
        if np.isnan(means := np.abs(changes).mean(axis=1)).all():
            return None
        most = int(np.nanargmax(means))
        return Move(
            most_moved=self.subject.fitted.name(list(self.subject.own)[most]),
            change_percent=float(means[most]),
            largest_change=float(np.nanmax(np.abs(changes) * self.subject.metric.size(*self.points))) / 100,
        )

    def is_slight(self, changes: Array) -> bool:
        return (move := self.move(changes)) is not None and move.change_percent <= self.tolerance


def sensitivity(subject: Subject, progress: Progress | None = None) -> Sensitivity:
    fitted, probes, tried = subject.fitted, Probes(subject), _worth_leaving_out(subject)
    highest = max(HIGHEST_PLAIN_DEGREE, (fitted.settings.degree or 0) + 1)
    degrees = range(1, 1 if fitted.words.form == "proportional" else highest + 1)
    steps = Steps(progress, len(LAMBDAS) + len(degrees) + len(tried))
    folds = folds_of_standards(subject, evenly(list(subject.own), MOST_SAMPLED))

    def held_out(**settings: Any) -> Score | None:
        """On the middle fold alone, since each fold costs a refit at every setting."""
        fold = folds[len(folds) // 2] if folds else None
        return pooled_score(subject.refit(fold.keep, **settings), fold, subject) if fold else None

    path = {value: probes.changes(subject.refit(lambda_a=value)) for value in steps(LAMBDAS)}
    pull, unshrunk = pull_of(probes), probes.changes(subject.refit(lambda_a=0.0))
    end = (0.0, *LAMBDAS)[
        [*(probes.is_slight(each - unshrunk) for each in path.values()), False].index(False)
    ]
    pull = PullSweep(
        **asdict(replace(pull, plateau=(0.0, max(end, pull.plateau[1])))),
        sweep=tuple(
            AtLambda(lambda_a=value, held_out=held_out(lambda_a=value), **asdict(move))
            for value, changes in path.items()
            if (move := probes.move(changes))
        ),
    )
    by_degree = {degree: probes.changes(subject.refit(degree=degree)) for degree in steps(degrees)}
    sweep = tuple(
        AtDegree(
            degree=degree,
            units_lost=int(np.isnan(changes[:, 0]).sum()),
            held_out=held_out(degree=degree),
            **asdict(move),
        )
        for degree, changes in by_degree.items()
        if (move := probes.move(changes))
    )
    degree = _degree_sweep(probes, by_degree, sweep) if degrees else None
    moves = [
        (fitted.name(unit), move)
        for unit in steps(tried)
        if (move := probes.move(probes.changes(subject.without([unit]), but=unit)))
    ]
    without = dict(sorted(moves, key=lambda item: -item[1].change_percent))
    todo = worst_first([*pull_findings(pull, fitted), *_findings(degree, without, fitted)])
    paths = np.array([path[step.lambda_a] for step in pull.sweep]).reshape(-1, *unshrunk.shape).mean(axis=2)
    return Sensitivity(
        device=fitted.pool.device,
        words=fitted.words,
        heading=f"{fitted.pool.title}: does the answer depend on a setting?",
        verdict=_verdict(pull, todo),
        todo=todo,
        units={
            name: UnitSensitivity(tuple(changes), without.get(name))
            for name, changes in zip(map(fitted.name, subject.own), paths.T.tolist(), strict=True)
        },
        lambda_a=pull,
        degree=degree,
        most_influential=next(iter(without), None),
        chosen_held_out=held_out(),
    )


def pull_of(probes: Probes, *, is_glance: bool = False) -> Pull:
    """Its plateau stops at the chosen λ_A. A glance needs no refit where the scales hardly moved."""
    subject, chosen = probes.subject, probes.subject.model.whole.lambda_a
    fits = [subject.model.units[unit] for unit in subject.own]
    rough = np.array(
        [[100 * (1 - 1 / each.scale) * each.shrunk / max(1 - each.shrunk, 1e-9)] for each in fits]
    )
    is_plain = is_glance and not subject.fitted.is_pull_stated and np.abs(rough).max() < NEGLIGIBLE[0] / 2
    move = None if is_plain else probes.move(probes.changes(subject.refit(lambda_a=0.0)))
    move = move or probes.move(np.nan_to_num(rough))
    assert move is not None
    on_plateau = move.change_percent <= probes.tolerance
    return Pull(
        chosen=chosen,
        plateau=(0.0, chosen if on_plateau else 0.0),
        on_plateau=on_plateau,
        moves_percent=move.change_percent,
        tolerance_percent=probes.tolerance,
        most_moved=move.most_moved,
    )


def _degree_sweep(probes: Probes, changes: dict[int, Array], sweep: tuple[AtDegree, ...]) -> DegreeSweep:
    flat = groupby(pairwise(changes), lambda pair: probes.is_slight(changes[pair[1]] - changes[pair[0]]))
    run = max(reversed([list(run) for is_flat, run in flat if is_flat]), key=len, default=[])
    return DegreeSweep(
        chosen=probes.subject.model.whole.degree,
        plateau=(run[0][0], run[-1][1]) if run else None,
        on_plateau=any(probes.is_slight(changes[degree]) for pair in run for degree in pair),
        sweep=sweep,
    )


def _worth_leaving_out(subject: Subject) -> list[int]:
    """In a big cluster, those that tell most of the shape, and among equals the oddest shapes."""

    def oddity(unit: int) -> float:
        return float(np.std(subject.misses(subject.model.whole.average, subject.own[unit])))

    units = sorted(subject.own, key=lambda unit: (-subject.shape_told[unit], -oddity(unit)))
    return units if len(units) <= MOST_LEFT_OUT_SINGLY else units[:SUSPECTS]


def pull_findings(pull: Pull, fitted: FittedPool) -> Iterator[Finding]:
    if not pull.on_plateau and fitted.is_pull_stated:
        yield Finding(
            None,
            "check",
            f"The pull towards the average moves {pull.most_moved} by {percent(pull.moves_percent / 100)}.",
            "Make sure that whole calibrations can be as far off as you said.",
        )


def _findings(degrees: DegreeSweep | None, without: dict[str, Move], fitted: FittedPool) -> Iterator[Finding]:
    if degrees and fitted.settings.degree and not degrees.on_plateau:
        problem = f"The curves depend on the degree that you set, {fitted.settings.degree}."
        yield Finding(None, "check", problem, "Leave the degree to the data.")
    for unit, move in list(without.items())[:1]:
        if move.change_percent > NEGLIGIBLE[1]:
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
    return f"{text} It does depend on {todo[0].unit or 'the degree'}." if todo else text
