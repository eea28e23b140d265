"""How far the old and the new curves are from the truth, which only a simulation knows."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from ..calibrations.devices import Device
from ..model import Array
from ..pooling.curve import Curve
from ..pooling.drafts import Draft
from ..sources.simulated import SimulatedStore, Truth

SCORED_POINTS = 30


class TrueErrors(Struct, frozen=True):
    """Mean errors in percent of the OD, mL or RPM, over the range of each unit's own standards."""

    own_fit: float
    pooled: float


def true_errors(drafts: Iterable[Draft], words: Device) -> TrueErrors:
    pairs, truths = [], SimulatedStore().truths
    for draft in drafts:
        source = draft.member.source
        standards, truth = [x for x in source.x if x > 0], truths[source.unit, source.device]
        x = np.linspace(min(standards), max(standards), SCORED_POINTS)
        pairs.append([_error(curve, truth, x, words) for curve in (Curve(source), draft.curve)])
    return TrueErrors(*np.mean(pairs, axis=0).tolist())


def _error(curve: Curve, truth: Truth, x: Array, words: Device) -> float:
    y = curve.signal(x)
    ratio = np.interp(y, truth.y, truth.x) / x if words.reads_x else np.interp(x, truth.x, truth.y) / y
    return 100 * float(np.abs(ratio - 1).mean())
