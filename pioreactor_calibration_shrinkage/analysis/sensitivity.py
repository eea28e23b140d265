"""Whether the curves come from the data, or from a setting or a single unit."""

from msgspec import Struct

from ..stats.checks.alternatives import DegreePath, degree_path, influences
from ..stats.checks.held_out import pooled_misses, trials_for
from ..stats.checks.lambda_path import LambdaPath, Move, lambda_path
from ..stats.checks.scores import Score, score_by_unit
from .evidence import MOST_UNITS_AT_A_GLANCE, Subject


class Sensitivity(Struct, frozen=True, kw_only=True):
    tolerance: float
    path: LambdaPath
    held_out: tuple[Score | None, ...]  # at each λ_A. None where no unit has a standard to spare
    chosen_held_out: Score | None
    degrees: DegreePath | None  # None for a pump, whose curve is always a line
    influences: dict[int, Move]  # how far the others move without each unit; the largest first


def sensitivity(subject: Subject) -> Sensitivity:
    fit, probes, use = subject.result.fit, subject.probes, subject.use
    path, trials = lambda_path(fit, probes, use), trials_for(subject.data, MOST_UNITS_AT_A_GLANCE)
    misses = [subject.pooled_misses(trials), *pooled_misses(fit, trials, use, path.lambdas)]
    chosen, *swept = (score_by_unit(trials.unit, each) if each.size else None for each in misses)
    is_line = subject.readings.form == "proportional"
    return Sensitivity(
        tolerance=probes.tolerance,
        path=path,
        held_out=tuple(swept),
        chosen_held_out=chosen,
        degrees=None if is_line else degree_path(subject.readings, subject.settings, probes, trials, use),
        influences=influences(subject.readings, subject.settings, fit, probes, use),
    )
