"""Why random rows flatter: the share of variance at each level, and how readings go together."""

from collections.abc import Iterator
from typing import Any

from ..stats.checks.levels import Levels, Variances
from ..words import NO_VALUE, listed, percent
from .blocks import Block, Table, Text
from .evidence import in_percent


def levels_blocks(levels: Levels) -> Iterator[Block]:
    if shares := _shares(levels.variances):
        reactors = "reactors" if shares["calibration"] is not None else "reactors or their one calibration"
        names = {"reactor": reactors, "calibration": "calibrations", "reading": "readings"}
        parts = [
            f"{percent(share)} between {names[name]}" for name, share in shares.items() if share is not None
        ]
        yield Text(f"The variance about the cluster's curve lies {listed(parts)}.")
    runs = {"Along a calibration": levels.along_readings, "Across calibrations": levels.across_calibrations}
    if lags := sorted({lag for each in runs.values() for lag in each}):
        rows = (
            (name, *(f"{each[lag]:z.2f}" if lag in each else NO_VALUE for lag in lags))
            for name, each in runs.items()
            if each
        )
        yield Table(
            ("Correlation", *(f"Lag {lag}" for lag in lags)),
            tuple(rows),
            "Near 1, a reading gives its neighbours away, which is why whole reactors are held out.",
        )


def levels_data(levels: Levels) -> dict[str, Any]:
    return {
        "variance_percent": {name: in_percent(share) for name, share in _shares(levels.variances).items()}
        or None,
        "autocorrelation": {
            "along_readings": {str(lag): value for lag, value in levels.along_readings.items()},
            "across_calibrations": {str(lag): value for lag, value in levels.across_calibrations.items()},
        },
    }


def _shares(variances: Variances | None) -> dict[str, float | None]:
    if variances is None:
        return {}
    levels = {
        "reactor": variances.reactor,
        "calibration": variances.calibration,
        "reading": variances.reading,
    }
    total = sum(filter(None, levels.values()))
    return {name: value and value / total for name, value in levels.items()}
