"""A unit's calibrations over time, and change points. It knows nothing of the curves."""

from .drift import TOLERANCE, BetaScan, ChangePoint, Drift, Segment, UnitDrift, Wear, due_units, find_drift
from .levels import Histories, follow
from .screening import SharedChange
from .segments import LinearRange, linear_range
from .series import Series

__all__ = [
    "TOLERANCE",
    "BetaScan",
    "ChangePoint",
    "Drift",
    "Histories",
    "LinearRange",
    "Segment",
    "Series",
    "SharedChange",
    "UnitDrift",
    "Wear",
    "due_units",
    "find_drift",
    "follow",
    "linear_range",
]
