"""What can be seen before any fit: which way the signal runs, where it turns over, and its units."""

import numpy as np
from msgspec import Struct

from ..arrays import Array, Mask
from ..problem import Form, Unfittable
from ..table import Table

TURNED_SHARE = 0.75  # of the calibrations that reach past a standard must peak by then, for all to stop there
WIDEST_GAP = 1.1  # of the range: a standard further past the peak says little of it, and strains the curve
FAR = 2.5  # times the usual top standard: a point out there may be a misplaced decimal


class Frame(Struct, frozen=True, kw_only=True):
    """Dividing by the two units gives a curve that rises by about 1, and whose top standard is about 1."""

    x_unit: float
    y_unit: float  # negative for a falling curve
    low: float  # this and the next two are scaled
    top: float  # the last standard that is of use
    high: float  # the last one in the fit: one past the turn tells where the peak is
    turned: bool = False

    def scaled(self, table: Table) -> Table:
        """Cells outside the frame are left out."""
        x = table.x / self.x_unit
        inside = (x >= self.low) & (x <= self.high)
        return Table(np.where(table.used, x, self.low), table.y / self.y_unit, table.count * inside)


def frame_for(table: Table, form: Form) -> Frame:
    x = table.x[table.used]
    if form == "proportional":
        dosed = table.used & (table.x > 0)
        x_unit, rate = float(np.median(table.x[dosed])), float(np.median(table.y[dosed] / table.x[dosed]))
        if rate <= 0:
            raise Unfittable("most doses delivered nothing. Check the pumps and recalibrate")
        return Frame(x_unit=x_unit, y_unit=x_unit * rate, low=0, top=np.inf, high=np.inf)

    telling = table.rows(table.spread(table.x) > 0)
    if not telling.x.size:
        raise Unfittable("no calibration has two different standards. Calibrate one unit fully first")
    sign = direction(telling)
    top, following = _turn(Table(telling.x, sign * telling.y, telling.count), float(x.max()))
    high = following if following - top <= WIDEST_GAP * (top - x.min()) else top
    rises = telling.without(telling.x > top).spread(telling.y)
    if not rises.any():
        raise Unfittable("the signal is the same for every standard. Check the sensors and recalibrate")
    x_unit = max(abs(top), abs(float(x.min())))
    return Frame(
        x_unit=x_unit,
        y_unit=sign * float(np.median(rises[rises > 0])),
        low=float(x.min()) / x_unit,
        top=top / x_unit,
        high=high / x_unit,
        turned=following > top,
    )


def direction(table: Table) -> float:
    """+1 if most rows stray furthest above their first reading, -1 if below. Longer rows have more say."""
    rows = np.arange(table.x.shape[0])
    excursion = (table.y - table.y[rows, table.used.argmax(axis=1), None]) * table.used
    furthest = excursion[rows, np.abs(excursion).argmax(axis=1)]
    return float(np.sign(np.sign(furthest) @ table.sizes) or np.sign(furthest.sum()) or 1)


def _turn(rising: Table, largest: float) -> tuple[float, float]:
    """The standard at the cluster's peak, and the next one if more than a lone reading vouches for it."""
    rising = rising.rows(rising.sizes > 2)
    x = np.where(rising.used, rising.x, -np.inf)
    peaks = x[np.arange(x.shape[0]), np.where(rising.used, rising.y, -np.inf).argmax(axis=1)]
    lasts = x.max(axis=1)
    for peak in np.unique(peaks[(peaks < lasts) & (peaks > rising.x[rising.used].min(initial=np.inf))]):
        reaching = lasts > peak
        if np.mean(peaks[reaching] <= peak) >= TURNED_SHARE:
            following = np.where(x > peak, x, np.inf).min(axis=1)[reaching]
            vouched = (x > peak).sum() > 1 and 2 * following.size >= peaks.size
            return float(peak), float(np.quantile(following, 0.5, method="lower") if vouched else peak)
    return largest, largest


def far_slips(table: Table) -> Mask:
    """Cells far beyond the other calibrations' range, whose signal would be in order at a tenth of x."""
    slips = np.zeros_like(table.used)
    full = table.sizes > 2
    if full.sum() < 2:
        return slips
    reach = np.quantile(np.max(table.x, axis=1, where=table.used, initial=0)[full], 0.5, method="lower")
    far = table.used & (table.x > FAR * reach)
    signal: Array = direction(table.rows(full)) * table.y
    for row, column in np.argwhere(far & (table.x < 12 * reach) & (far.sum(axis=1, keepdims=True) == 1)):
        others = table.used[row] & ~far[row]
        order = (table.x[row, column] / 10 - table.x[row]) * (signal[row, column] - signal[row])
        slips[row, column] = (order[others] > 0).all()
    return slips
