"""Each unit's new curve against the one that it uses today, in OD, mL or RPM."""

import math
from statistics import median

import numpy as np
from msgspec import Struct

from ..analysis.host_curves import evaluate
from ..analysis.results import PoolResult, UnitResult
from ..calibrations.record import Calibration, Inventory
from ..stats.fitting.curve import FittedCurve
from .quantities import axes_of

PUMP_DOSE_ML = 1.0  # a pump's curve is proportional, so any dose tells the same
# As shares of a typical unit's range. The ends of a curve are not typical of it.
REFERENCE_SHARES = (0.3, 0.8)
INTERVAL_SHARES = (0.1, 0.5, 0.9)
SEARCH_POINTS = 600


class Interval(Struct, frozen=True):
    """90% for the truth, where the new curve says `at`."""

    at: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


class Comparison(Struct, frozen=True, kw_only=True):
    """A sensor that read `nominal` will read `actual`. A pump asked for `nominal` gives `actual` today."""

    result: UnitResult
    today: Calibration | None  # None where the unit has no curve
    nominal: float
    actual: float | None
    change: float | None  # in what is read or delivered, as a fraction
    interval: Interval  # at `nominal`
    across_range: tuple[Interval, ...]

    @property
    def usable_range(self) -> tuple[float, float] | None:
        """Of a sensor. None where the interval is too wide everywhere."""
        floor, top = self.result.fit.curve.detection_floor, self.result.fit.curve.usable_top
        return None if top is None or top <= floor else (floor, top)


def compare(result: PoolResult, inventory: Inventory) -> tuple[Comparison, ...]:
    active = {
        each.unit: each
        for each in inventory.calibrations
        if each.active and each.device == result.pool.device
    }
    reads_x = axes_of(result.pool).reads_x
    ends = [sorted((unit.fit.curve.x if reads_x else unit.fit.curve.y)[[0, -1]]) for unit in result.units]
    low, high = (float(median(end)) for end in zip(*ends, strict=True))
    if result.gathered.readings.form == "proportional":
        reference, levels = PUMP_DOSE_ML, [PUMP_DOSE_ML]
    else:
        reference = _roundest(*(low + share * (high - low) for share in REFERENCE_SHARES))
        levels = [float(f"{low + share * (high - low):.2g}") for share in INTERVAL_SHARES]
    return tuple(
        _compare(unit, active.get(unit.unit, unit.member.source), reference, levels, reads_x)
        for unit in result.units
    )


def _compare(
    unit: UnitResult, today: Calibration, nominal: float, levels: list[float], reads_x: bool
) -> Comparison:
    curve, actual = unit.fit.curve, None
    if reads_x:
        # The host reads nothing outside a calibration's range.
        for known in filter(len, (today.x if today.curve else (), curve.x)):
            nominal = float(np.clip(nominal, min(known), max(known)))
    if today.curve and reads_x:
        signal = evaluate(today.curve, np.array(nominal))
        actual = float(np.clip(curve.x_at(signal), curve.x[0], curve.x[-1]))
    elif (setting := _setting_for(nominal, today, curve)) is not None:
        actual = float(curve.y_at(np.array(setting)))
    before, after = (nominal, actual) if reads_x else (actual, nominal)
    return Comparison(
        result=unit,
        today=today if today.curve else None,
        nominal=nominal,
        actual=actual,
        change=after / before - 1 if before and after is not None else None,
        interval=_interval(curve, nominal, reads_x),
        across_range=tuple(_interval(curve, level, reads_x) for level in levels),
    )


def _setting_for(wanted: float, today: Calibration, curve: FittedCurve) -> float | None:
    """Where today's curve gives `wanted`. If it does so twice, the place nearer to the new curve's."""
    if today.curve is None:
        return None
    new = float(curve.x_at(np.array(wanted)))
    x = new + (abs(new) + np.ptp(curve.x)) * np.linspace(-1, 1, SEARCH_POINTS)
    miss = evaluate(today.curve, x) - wanted
    left = np.flatnonzero(np.diff(miss > 0))
    roots = x[left] - miss[left] * np.diff(x)[left] / np.diff(miss)[left]
    return float(roots[np.argmin(np.abs(roots - new))]) if roots.size else None


def _interval(curve: FittedCurve, at: float, reads_x: bool) -> Interval:
    low, high = curve.x_interval(np.array(at)) if reads_x else curve.y_interval(curve.x_at(np.array(at)))
    return Interval(at, float(low), float(high))


def _roundest(low: float, high: float) -> float:
    """The number between the two, other than zero, that is quickest to take in."""
    if low <= 1 <= high:
        return 1.0
    decade = 10.0 ** math.floor(math.log10(max(abs(low), abs(high))))
    steps = (decade / divisor for divisor in (1, 2, 10, 100))
    rounded = (float(f"{math.floor(high / step) * step:.6g}") for step in steps)
    return next((value for value in rounded if value and value >= low), high)
