"""The range that is fitted, and the scales on which the signal rises by about 1 over an x range of 1."""

from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .problem import Array, Form, Mask, Settings, Unfittable
from .table import ReadingTable

TURNED_SHARE = 0.75  # of the calibrations that go further
LEAST_FALL = 0.02  # of the rise, for a turn
SPIKE = 1.6  # a signal that steepens this much into its peak is a dense standard, since a turn flattens first
WIDEST_GAP = 0.6  # of the range: a standard further past the peak says nothing of where that is
FAR = 3.0  # times the other calibrations' reach
OUT_OF_ORDER = 0.25  # of a calibration's rise
LEAST_LOG_RATIO = 1.1  # a signal that changes less is the same in logs
WIDE_RATIO = 3.0  # from here on, logs change the shape so much that the readings must choose
SPACINGS = np.array([0.01, 1, 3, 10, 30, 100, 300, 1000])
CROWDED = 100.0  # the spacing from which a rising signal is tried in logs too
LIFT = 0.003  # of its rise. Blanks differ by an offset, so the logarithm must be straight there
GRID_STEPS = 64


class Frame(Struct, frozen=True, kw_only=True, dict=True):
    form: Form
    x_unit: float
    y_unit: float  # negative for a signal that falls
    low: float  # this and the next two are in `x_unit`s
    top: float  # where the curves end
    high: float  # where the readings end: one past the turn tells where the peak is
    blank: float = 0.0  # the usual scaled signal at `low`
    spacing: float = 0.01  # the strength of the logarithm that spaces the standards most evenly
    log_from: float | None = None  # where the logarithm of the signal is fitted: the signal at `low`
    lift: float = 0.0  # added before taking the logarithm, for readings near 0 or below

    def scaled(self, table: ReadingTable) -> ReadingTable:
        """Cells outside the frame are left out."""
        x = table.x / self.x_unit
        used = table.used & (x >= self.low) & ((x <= self.high) | (self.form == "proportional"))
        y = (
            table.y
            if self.log_from is None
            else np.log(np.maximum((table.y + self.lift) / self.log_from, 1e-9))
        )
        return ReadingTable(
            np.where(used, x, self.low), used * y / self.y_unit, table.count * used, table.trusted
        )

    def signal(self, scaled: Array) -> tuple[Array, Array]:
        """Back in the user's units, with the size of the derivative."""
        if self.log_from is None:
            return scaled * self.y_unit, np.full_like(scaled, abs(self.y_unit))
        y = self.log_from * np.exp(scaled * self.y_unit)
        return y - self.lift, y * abs(self.y_unit)

    def without_logs(self) -> "Frame":
        if self.log_from is None:
            return self
        rise = self.log_from * float(np.expm1(self.y_unit))
        return replace(self, y_unit=rise, blank=(self.log_from - self.lift) / rise, log_from=None)

    @property
    def is_wide_log(self) -> bool:
        """Then a unit's scale is the level of its logarithm, and not the size of its rise."""
        return self.log_from is not None and abs(self.y_unit) > np.log(WIDE_RATIO)

    @property
    def relative(self) -> float:
        """What a relative change in the rise is worth at the bright end of the range."""
        return 1.0 if self.log_from is None else float(-np.expm1(-abs(self.y_unit)) / abs(self.y_unit))

    def position(self, x: Array) -> Array:
        return (x - self.low) / (self.high - self.low)

    def rank(self, x: Array) -> Array:
        """From 0 to 1, in steps that are about even from standard to standard."""
        return _spaced(self.position(x).clip(0), self.spacing)

    @cached_property
    def grid(self) -> Array:
        """Where curves are worked out: close together both in x and in rank."""
        fine = self.low + (self.top - self.low) * np.linspace(0, 1, 400) ** 3
        steps = self.rank(fine) + self.position(fine)
        return np.interp(np.linspace(0, steps[-1], GRID_STEPS + 1), steps, fine)


def frames_for(table: ReadingTable, form: Form, settings: Settings) -> list[Frame]:
    """The plain frame, one in logs, or both for the readings to choose from."""
    x = table.x[table.used]
    if form == "proportional":
        dosed = table.used & (table.x > 0)
        x_unit, rate = float(x.max()), float(np.median(table.y[dosed] / table.x[dosed]))
        if rate <= 0:
            raise Unfittable("most doses delivered nothing. Check the pumps and recalibrate")
        return [Frame(form=form, x_unit=x_unit, y_unit=x_unit * rate, low=0, top=1, high=1)]

    table = table.rows(table.spread(table.x) > 0)
    if not table.x.size:
        raise Unfittable("no calibration has two different standards. Calibrate one unit fully first")
    sign, low = direction(table), float(x.min())
    top, high = _turn(replace(table, y=sign * table.y), float(x.max()))
    high = high if high - top <= WIDEST_GAP * (top - low) else top
    table = table.without(table.x > top)
    rises = table.spread(table.y)
    if not rises.any():
        raise Unfittable("the signal is the same for every standard. Check the sensors and recalibrate")
    y_unit = sign * float(np.median(rises[rises > 0]))
    span, standards = high - low, np.unique(x[x <= high])
    gaps = np.diff(_spaced((standards - low) / span, SPACINGS[:, None]))
    frame = Frame(
        form=form,
        x_unit=span,
        y_unit=y_unit,
        blank=float(np.median(table.y[table.used & (table.x == table.x[table.used].min())])) / y_unit,
        low=low / span,
        top=top / span,
        high=high / span,
        spacing=float(SPACINGS[np.argmin((gaps**2).sum(axis=1))]),
    )
    return [frame] if settings.is_plain else _with_logs(frame, table)


def _with_logs(frame: Frame, table: ReadingTable) -> list[Frame]:
    """Logs suit a signal that falls, as absorbed light does, and one that rises over log-spaced standards."""
    first, last = frame.y_unit * frame.blank, frame.y_unit * (frame.blank + 1)
    if frame.y_unit < 0:
        last = float(np.median(np.min(table.y, axis=1, where=table.used, initial=np.inf)))
    dimmest, brightest = sorted((first, last))
    lift = max(0.3 * abs(dimmest) - 1.5 * float(table.y[table.used].min()), 0) + LIFT * max(frame.y_unit, 0)
    ratio = brightest / (dimmest + lift) if dimmest + lift > 0 else 0
    if ratio < LEAST_LOG_RATIO or (frame.y_unit > 0 and (frame.spacing < CROWDED or ratio < WIDE_RATIO)):
        return [frame]
    y_unit = float(np.log((last + lift) / (first + lift)))
    logs = replace(frame, y_unit=y_unit, blank=0.0, log_from=first + lift, lift=lift)
    return [frame, logs] if logs.is_wide_log else [logs]


def _spaced(position: Array, strength: Array | float) -> Array:
    return np.log1p(strength * position) / np.log1p(strength)


def direction(table: ReadingTable) -> float:
    """+1 if most rows rise from their first reading, -1 if they fall. Longer rows have more say."""
    first = np.take_along_axis(table.y, table.used.argmax(axis=1)[:, None], axis=1)
    trend = ((table.y - first) * table.used).sum(axis=1)
    return float(np.sign(np.sign(trend) @ table.sizes) or np.sign(trend.sum()) or 1)


def _turn(rising: ReadingTable, largest: float) -> tuple[float, float]:
    """The standard at the cluster's peak, and the next one if more than a lone reading vouches for it."""
    rising = rising.rows(rising.sizes > 2)
    x = np.where(rising.used, rising.x, -np.inf)
    peaks = lasts = x.max(axis=1)
    y = np.where(rising.used, rising.y, -np.inf)
    fall = y.max(axis=1) - y[np.arange(lasts.size), x.argmax(axis=1)]
    falling = np.flatnonzero(fall > LEAST_FALL * rising.spread(rising.y))
    peaks = lasts.copy()
    peaks[falling] = [_peak(x[row, rising.used[row]], y[row, rising.used[row]]) for row in falling]
    for peak in np.unique(peaks[(peaks < lasts) & (peaks > rising.x[rising.used].min(initial=np.inf))]):
        reaching = lasts > peak
        if np.mean(peaks[reaching] <= peak) >= TURNED_SHARE:
            following = np.where(x > peak, x, np.inf).min(axis=1)[reaching]
            vouched = (x > peak).sum() > 1 and 2 * following.size >= peaks.size
            return float(peak), float(np.quantile(following, 0.5, method="lower") if vouched else peak)
    return largest, largest


def _peak(x: Array, y: Array) -> float:
    """Where one calibration turns over. A reading that merely stands out of a rising run is passed over."""
    at = int(np.argmax(y))
    if 0 < at < x.size - 1 and y[at + 1 :].max() > y[at - 1]:
        chords = np.diff(y[: at + 1]) / np.diff(x[: at + 1]).clip(1e-12)
        rises_again = y[-1] - y[at + 1] > LEAST_FALL * np.ptp(y)
        if rises_again or (at > 1 and chords[-1] > SPIKE * chords[-3:-1].max()):
            return _peak(np.delete(x, at), np.delete(y, at))
    return float(x[at])


def mistyped(table: ReadingTable) -> Mask:
    """Labels that no other calibration has, and that cannot be right.

    They must go before the fit: nothing else would hold the shared curve there, or they would set its range.
    """
    full = table.sizes > 2
    if full.sum() < 2:
        return np.zeros_like(table.used)
    rising = replace(table, y=direction(table.rows(full)) * table.y)
    labels, readers = np.unique(table.x[table.used], return_counts=True)
    is_shared = np.isin(table.x, labels[readers > 1]) & table.used
    falls = np.diff(rising.y) < -OUT_OF_ORDER * table.spread(table.y)[:, None]
    early = np.pad(falls & is_shared[:, 1:], ((0, 0), (0, 1))) & ~is_shared & full[:, None]
    return (early | _far_out(rising, full)) & ~table.trusted


def _far_out(table: ReadingTable, full: Mask) -> Mask:
    """Lone cells beyond the other calibrations' range, whose signal would be in order at a tenth of x."""
    reach = np.quantile(np.max(table.x, axis=1, where=table.used, initial=0)[full], 0.5, method="lower")
    far = table.used & (table.x > (FAR if reach > 0 else np.inf) * reach)
    beyond = table.used & (table.x > 1.05 * reach)
    x, y = (np.sum(values * beyond, axis=1, keepdims=True) for values in (table.x, table.y))
    order = y - table.y
    in_order = ((x / 10 - table.x) * order > 0).all(axis=1, where=table.used & ~beyond)
    backwards = (order < 0).any(axis=1, where=table.used & ~beyond)
    lone = (beyond.sum(axis=1) == 1) & in_order & (x[:, 0] < 12 * reach)
    if 2 * (lone & full).sum() > full.sum():
        return np.zeros_like(far)
    return (far | beyond & backwards[:, None]) & lone[:, None]
