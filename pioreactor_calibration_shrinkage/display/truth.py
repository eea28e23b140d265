"""How far the old and the new curves are from the truth, which only a simulation knows."""

from collections.abc import Mapping
from statistics import fmean

import numpy as np
from msgspec import Struct

from ..analysis.host_curves import evaluate
from ..analysis.results import Analysis, PoolResult
from ..calibrations.record import Calibration
from ..sources.simulated import Truth
from ..stats.arrays import Array
from ..words import percent
from .quantities import axes_of

SCORED_POINTS = 30


class Errors(Struct, frozen=True):
    """Mean relative errors in OD, mL or RPM, over the range of each unit's own standards."""

    own_fit: float
    pooled: float


def true_errors(analysis: Analysis, truths: Mapping[tuple[str, str], Truth]) -> dict[str, Errors]:
    return {result.pool.device: _errors(result, truths) for result in analysis.pools}


def describe_errors(errors: Mapping[str, Errors]) -> list[str]:
    return [
        "This cluster is simulated, so its true curves are known. The mean error:",
        *(
            f"  {device}: {percent(each.own_fit)} with each unit's own fit, {percent(each.pooled)} with "
            f"the new curves"
            for device, each in errors.items()
        ),
    ]


def _errors(result: PoolResult, truths: Mapping[tuple[str, str], Truth]) -> Errors:
    reads_x, pairs = axes_of(result.pool).reads_x, []
    for unit in result.units:
        source, truth = unit.member.source, truths[unit.unit, result.pool.device]
        standards = [x for x in source.x if x > 0]
        x = np.linspace(min(standards), max(standards), SCORED_POINTS)
        pairs.append([_error(calibration, truth, x, reads_x) for calibration in (source, unit.draft)])
    return Errors(*map(fmean, zip(*pairs, strict=True)))


def _error(calibration: Calibration, truth: Truth, x: Array, reads_x: bool) -> float:
    assert calibration.curve is not None
    y = evaluate(calibration.curve, x)
    ratio = np.interp(y, truth.y, truth.x) / x if reads_x else np.interp(x, truth.x, truth.y) / y
    return float(np.abs(ratio - 1).mean())
