"""Each unit's new curve against the one that it runs on today, in OD, mL or RPM."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from ..calibrations.devices import Device
from ..calibrations.organisms import folded
from ..calibrations.record import CurveData, Pair, Poly
from ..model import Z_90, Array, FittedCurve
from .curve import Curve
from .drafts import Draft
from .metric import MEAN_ABSOLUTE, common_factor, size_of

PUMP_DOSE_ML = 1.0  # a pump's new curve is proportional, so any dose tells the same
# As shares of a typical unit's range. The ends of a curve are not typical of it.
REFERENCE_SHARES = (0.3, 0.8)
INTERVAL_SHARES = (0.1, 0.5, 0.9)
GROWTH_SHARES = (0.05, 0.4)  # three doublings, which end before a culture slows down
PLACES = np.linspace(0, 1, 40) ** 2  # to compare at, as shares of the usable range: closer at its low end
LOWEST_COMPARED = 0.03  # of a sensor's range. Nearer to the blank, a trifle is a huge percentage
EVIDENCE_PER_TERM = 6.0  # a chi-square that chance gives one extra term about once in seventy
WIDER = 1.2  # times today's range: enough to be worth a new curve
LEAST_HARM = 0.02  # a smaller miss is lost in pipetting or weighing


class Interval(Struct, frozen=True):
    """90% for the truth, where the new curve says `at`."""

    at: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


class Comparison(Struct, frozen=True):
    """Along the usable range: what a sensor reads, or what a pump or a stirrer gives, today and after."""

    today: Array
    new: Array  # which is also the best estimate of the truth, or what was asked for
    percent: Array  # NaN where today's value is next to nothing
    beyond_doubt: Array  # today's error that the new curve's interval cannot explain, as a fraction
    expected: Pair  # the mean errors of today's curve and of the new one, if that interval is right
    stops_at: float | None  # the top of today's range, if the new curve goes well beyond it


class UnitChange(Struct, frozen=True, kw_only=True):
    """A sensor that read `nominal` will read `actual`. A pump asked for `nominal` gives `actual` today."""

    source: str | None
    earlier: tuple[str, ...]
    organism: str | None
    carried_from: str | None  # with no points: the calibration for another organism that its curve rests on
    switches_from: str | None  # the organism of the curve in use, if that is another. "" if it names none
    compared_with: str | None
    curve: CurveData | None
    scale: float
    own_scale: float | None
    shrunk: float
    nominal: float
    actual: float | None  # None without a curve today, or if that signal is outside the new curve's range
    change_percent: float | None
    largest_change_percent: float | None
    largest_change_at: float | None
    growth_rate_change_percent: float | None
    intervals: tuple[Interval, ...]
    detection_floor: float | None
    usable_top: float | None
    suspects: tuple[dict[str, Any], ...]
    points_dropped: tuple[Pair, ...]
    points_withheld: tuple[Pair, ...]
    points_added: tuple[Pair, ...]
    assumed: dict[str, Any]
    draft: Draft
    today: Curve | None
    sweep: Comparison | None

    not_in_json: ClassVar[tuple[str, ...]] = ("draft", "today", "sweep")

    @property
    def unit(self) -> str:
        return self.draft.unit

    @property
    def interval(self) -> Interval:
        return next(each for each in self.intervals if each.at == self.nominal)

    @property
    def usable_range(self) -> Pair | None:
        """Of a sensor. None where the interval is too wide everywhere."""
        floor, top = self.detection_floor, self.usable_top
        return None if floor is None or top is None or top <= floor else (floor, top)


class Landmarks(Struct, frozen=True):
    """The values at which all units of a pool are compared, in the quantity that is read or delivered."""

    reference: float
    levels: tuple[float, ...]
    growth: Pair | None  # the densities between which a growth rate is taken


def landmarks_of(drafts: Sequence[Draft], words: Device) -> Landmarks:
    if words.form == "proportional" or not drafts:
        return Landmarks(PUMP_DOSE_ML, (), None)
    ends = [sorted((each.fit.curve.x if words.reads_x else each.fit.curve.y)[[0, -1]]) for each in drafts]
    low, high = (float(median(end)) for end in zip(*ends, strict=True))

    def at(share: float, digits: int) -> float:
        return float(f"{low + share * (high - low):.{digits}g}")

    return Landmarks(
        _roundest(*(at(share, 17) for share in REFERENCE_SHARES)),
        tuple(at(share, 2) for share in INTERVAL_SHARES),
        (at(GROWTH_SHARES[0], 1), at(GROWTH_SHARES[1], 1)) if words.depends_on_organism else None,
    )


def change_of(draft: Draft, today: Curve | None, marks: Landmarks, words: Device) -> UnitChange:
    source, fitted, nominal, actual = draft.member.source, draft.fit.curve, marks.reference, None
    switches_from = None
    if today and _is_switch(draft, today):
        switches_from, today = today.calibration.organism, None
    if words.reads_x:  # the host reads nothing outside a calibration's range
        for low, high in (each.range for each in (today, draft.curve) if each and each.calibration.x):
            nominal = min(max(nominal, low), high)
    if today and words.reads_x:
        reading = draft.curve.read(today.signal(nominal))
        actual = float(reading.value) if reading.in_range else None
    elif today:
        actual = _finite(fitted.y_at(today.read(nominal).value))
    before, after = (nominal, actual) if words.reads_x else (actual, nominal)
    sweep = _sweep(draft, today, words) if today else None
    largest = int(np.nanargmax(np.abs(sweep.percent))) if sweep else 0
    return UnitChange(
        source=source.name if source.x else None,
        earlier=tuple(each.name for each in draft.member.earlier),
        organism=source.organism or None,
        carried_from=draft.member.carried_from.name if draft.member.carried_from else None,
        switches_from=switches_from,
        compared_with=today.calibration.name if today else None,
        curve=draft.curve.calibration.curve,
        scale=draft.fit.scale,
        own_scale=draft.fit.own_scale,
        shrunk=draft.fit.shrunk,
        nominal=nominal,
        actual=actual,
        change_percent=100 * (after / before - 1) if before and after is not None else None,
        largest_change_percent=float(sweep.percent[largest]) if sweep else None,
        largest_change_at=float(sweep.new[largest]) if sweep else None,
        growth_rate_change_percent=_growth_change(draft.curve, today, marks.growth),
        intervals=tuple(
            Interval(at, *map(float, _interval(fitted, np.array(at), words)))
            for at in sorted({nominal, *marks.levels})
        ),
        detection_floor=fitted.detection_floor if words.reads_x else None,
        usable_top=fitted.usable_top if words.reads_x else None,
        suspects=tuple(_without(asdict(each), "unit", "readings") for each in draft.suspects),
        points_dropped=draft.dropped,
        points_withheld=draft.withheld,
        points_added=draft.added,
        assumed={key: source.settings.get(key) for key in source.assumed},
        draft=draft,
        today=today,
        sweep=sweep,
    )


def is_worse(draft: Draft, today: Curve, words: Device, *, has_lost: bool = False) -> bool:
    """Whether today's curve follows a shape in the unit's own points that the new one misses.

    It must do so by far more than its extra terms would by chance, or just by more if the new curve
    `has_lost` on held-out points. The scale is left out of it, since that is moved on purpose.
    """
    data, are_rereads = today.calibration.curve, words.form == "blanked"
    terms = np.count_nonzero(data.coefficients) if isinstance(data, Poly) else len(getattr(data, "knots", ()))
    # Several doses of one length that all look like slips are likelier to be that very shape.
    slips = [(x, y) for x, y in draft.dropped if any(x in suspect.x for suspect in draft.suspects)]
    repeats = Counter(x for x, _ in slips)
    points = [*draft.kept, *((x, y) for x, y in slips if repeats[x] > 1 and not are_rereads)]
    x, y = np.array(points).reshape(-1, 2).T
    if words.reads_x:  # a reading that is clamped at an end says nothing of the shape
        low, high = draft.curve.range
        inside = draft.curve.read(y).in_range | (x > low) & (x < high)
        x, y = x[inside], y[inside]
    spare = (np.unique(x).size if are_rereads else x.size) - terms
    if terms < 2 or spare < 1 or _is_switch(draft, today):
        return False
    weights = np.ones(x.size)
    if words.reads_x:  # where the signal is flat, any curve misses by chance
        weights = size_of(x) / np.ptp(draft.fit.curve.reading_interval(draft.fit.curve.y_at(x)), axis=0)
    old, new = (_shape_misses(curve, x, y, weights, words) for curve in (today, draft.curve))
    chance = min((1 if has_lost else EVIDENCE_PER_TERM) * (terms - 1) / spare, 50)
    is_real = np.sum((weights * new) ** 2) > np.sum((weights * old) ** 2) * math.exp(chance)
    return bool(is_real and (np.abs(new) - np.abs(old)).max() > LEAST_HARM)


def _is_switch(draft: Draft, today: Curve) -> bool:
    """A curve for another organism is neither better nor worse than the new one."""
    return folded(today.calibration.organism) != folded(draft.member.source.organism)


def misses(curve: Curve, x: Array, y: Array, words: Device) -> tuple[Array, Array, Array]:
    """At some points: the truth, what the curve reads or promises, and its error as a fraction."""
    truth, said = (x, curve.read(y).value) if words.reads_x else (y, curve.signal(x))
    return truth, said, np.nan_to_num((said - truth) / size_of(truth))


def _shape_misses(curve: Curve, x: Array, y: Array, weights: Array, words: Device) -> Array:
    truth, _, errors = misses(curve, x, y, words)
    shares = truth / size_of(truth)
    return errors - shares * common_factor(weights * errors, weights * shares)


def _sweep(draft: Draft, today: Curve, words: Device) -> Comparison | None:
    """None where today's curve gives no answer anywhere."""
    fitted, (low, high) = draft.fit.curve, draft.curve.range
    if words.reads_x and fitted.detection_floor < (top := fitted.usable_top or high):
        low, high = min(max(fitted.detection_floor, low + LOWEST_COMPARED * (high - low)), top), top
    x = low + (high - low) * PLACES
    signal = draft.curve.signal(x)
    read_today = today.read(signal).value
    new, old = (x, read_today) if words.reads_x else (signal, fitted.y_at(read_today))
    # Past its own range a curve has no reading, though the host shows the nearer end.
    is_cut_off = (read_today == np.clip(x, *today.range)) & (read_today != x)
    known = np.isfinite(old) & (new != 0) & ~is_cut_off
    new, old = new[known], old[known]
    if not known.any():
        return None
    is_compared = np.abs(old) >= min(np.abs(new).min() / 2, np.abs(old).max())
    lowest, highest = _interval(fitted, new, words)
    percent = 100 * (new - old) / np.where(is_compared, np.maximum(np.abs(old), np.abs(new) / 1000), np.nan)
    size, doubt = size_of(new), MEAN_ABSOLUTE * (highest - lowest) / (2 * Z_90)
    before, after = (float(np.mean(each / size)) for each in (np.hypot(old - new, doubt), doubt))
    beyond_doubt = np.maximum(np.maximum(lowest - old, old - highest), 0) / size
    stops_at = today.range[1] if is_cut_off[-1] and high > WIDER * today.range[1] else None
    return Comparison(old, new, percent, beyond_doubt, (before, after), stops_at)


def _growth_change(new: Curve, today: Curve | None, between: Pair | None) -> float | None:
    """A growth rate is the rise in the logarithm of the reading, over the time that it takes."""
    if today is None or between is None or between[0] <= 0:
        return None
    reading = today.read(new.signal(between))
    first, last = reading.value.tolist()
    if not (0 < first < last and reading.in_range.all()):
        return None
    return 100 * (math.log(between[1] / between[0]) / math.log(last / first) - 1)


def _interval(curve: FittedCurve, at: Array, words: Device) -> tuple[Array, Array]:
    return curve.x_interval(at) if words.reads_x else curve.y_interval(curve.x_at(at))


def _finite(value: Array) -> float | None:
    return float(value) if np.isfinite(value) else None


def _without(fields: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


def _roundest(low: float, high: float) -> float:
    """The number between the two, other than zero, that is quickest to take in."""
    if low <= 1 <= high:
        return 1.0
    decade = 10.0 ** math.floor(math.log10(max(abs(low), abs(high))))
    steps = (decade / divisor for divisor in (1, 2, 10, 100))
    rounded = (float(f"{math.floor(high / step) * step:.6g}") for step in steps)
    return next((value for value in rounded if value and value >= low), high)
