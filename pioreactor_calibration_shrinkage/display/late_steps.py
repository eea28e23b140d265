"""A step at a unit's last calibration, which the preview and `drift` both warn of."""

from collections.abc import Iterable, Iterator

from ..stats.changes.drift import UnitDrift
from ..words import listed, percent
from .blocks import Text


def repeat_advice(histories: Iterable[tuple[str, UnitDrift, int]]) -> Iterator[Text]:
    """Takes each unit with its number of calibrations. A step at the last one may be a slip."""
    steps = [
        f"{unit} ({percent(change.percent / 100, signed=True)})"
        for unit, drift, count in histories
        for change in drift.changes
        if change.index == count - 1 and not change.shared
    ]
    if steps:
        yield Text(
            f"The last calibration is far from the earlier ones on {listed(steps)}. Unless you changed "
            "something there, it may be a slip: calibrate again before you rely on it.",
            "warning",
        )
