"""A quick look at the raw signals after each round, for slips and for vials that change.

The pooled fit needs a few readings of each unit, and doubts one only on strong evidence, since it then
leaves it out. Here a false alarm costs one more reading, and the first round must be checked too. So the log
of the signal is taken as a Gaussian process with fixed, generous spreads, and each reading is compared with
what all the others predict for it.
"""

import numpy as np
from msgspec import Struct

from ..model import BLANK_ALLOWANCE, Array, Indices, Mask

DOUBT_MARGIN = 0.9  # in standard deviations
TREND_SD = 4.0
LEAST_TREND = 0.04  # of the signal, over the session
DARK_SHARE = 0.03  # of a bright signal: added before the log, so that a blank's noise stays small

# Standard deviations of the log signal. Real units differ by 10 to 15% in scale, and more at the blank.
CURVE_SD, VIAL_SD, BLANK_SD = 0.3, 0.04, 0.3
UNIT_SCALE_SD, UNIT_BLANK_SD, UNIT_SHAPE_SD = 0.13, 0.15, 0.04
NOISE_SD = 0.025
FEWEST_FOR_SPREAD = 20  # readings, before they can show how much this cluster varies


class Signals(Struct, frozen=True, kw_only=True):
    """The readings of like sensors."""

    unit: Indices
    od: Array
    signal: Array
    round: Array  # NaN for those of an earlier calibration
    is_confirmed: Mask  # read twice alike, so that it is how the unit really is


class Screening:
    def __init__(self, signals: Signals) -> None:
        self._signals = signals
        bright = np.quantile(np.abs(signals.signal), 0.9)
        self._logs = np.log(signals.signal.clip(0) + DARK_SHARE * bright + 1e-12)
        self._logs -= self._logs.mean()
        self._precision = np.linalg.inv(_covariance(signals))
        self._spread = 1.0
        if signals.od.size >= FEWEST_FOR_SPREAD:
            self._spread = max(1.0, float(np.median(np.abs(self._scores()))) / 0.675)
        self.doubted: dict[int, bool] = {}  # the position of a reading -> whether it is too high
        limit = (
            np.sqrt(2 * np.log(signals.od.size)) + DOUBT_MARGIN
        )  # the root is the largest that chance gives
        while (sizes := np.abs(scores := self._scores()) * ~signals.is_confirmed).max() > limit:
            worst = int(sizes.argmax())
            self.doubted[worst] = bool(scores[worst] > 0)
            column = self._precision[worst].copy()
            self._precision -= np.outer(column, column) / column[worst]  # as if it had not been read

    def trend(self, which: Mask) -> float:
        """By what share the signal of these readings has clearly changed over their rounds; else 0."""
        rounds = self._signals.round
        which = which & np.isfinite(rounds)
        if not which.any() or not (span := np.ptp(rounds[which])):
            return 0.0
        time = np.where(which, (rounds - rounds[which].mean()) / span, 0)
        information = max(float(time @ self._precision @ time), 1e-12)
        change = float(time @ self._precision @ self._logs) / information
        # Against the scatter that is really there, so that units of odd shapes do not pass for a trend.
        scatter = self._spread * float(self._scores(change * time).std())
        scatter = scatter if rounds.size >= FEWEST_FOR_SPREAD else max(scatter, 1.0)
        is_clear = abs(change) > max(TREND_SD * scatter / information**0.5, LEAST_TREND)
        return float(np.expm1(change)) if is_clear else 0.0

    def _scores(self, explained: Array | float = 0.0) -> Array:
        """How many standard deviations each reading lies from what the others predict."""
        misses = self._precision @ (self._logs - explained)
        return misses / np.sqrt(self._precision.diagonal().clip(1e-6)) / self._spread


def _covariance(signals: Signals) -> Array:
    share = signals.od / (signals.od.max() or 1)
    place, near_blank = np.log(share + BLANK_ALLOWANCE), np.exp(-share / BLANK_ALLOWANCE)
    gap = place[:, None] - place
    smooth, blank = np.exp(-(gap**2) / 4), np.outer(near_blank, near_blank)
    any_power_law = 100 + np.outer(place, place)
    shared = any_power_law + CURVE_SD**2 * smooth + VIAL_SD**2 * (gap == 0) + BLANK_SD**2 * blank
    own = UNIT_SCALE_SD**2 + UNIT_BLANK_SD**2 * blank + UNIT_SHAPE_SD**2 * smooth
    covariance: Array = (
        shared + (signals.unit[:, None] == signals.unit) * own + NOISE_SD**2 * np.eye(share.size)
    )
    return covariance
