"""The findings of `drift` as data, for --json."""

import math
from datetime import UTC, datetime
from typing import Any

from ..analysis.drift import PoolDrift, UnitHistory
from ..analysis.readings import SECONDS_PER_DAY
from ..stats.changes.drift import Change
from ..tables.calibrations import UNDATED


def date_of(day: float) -> str | None:
    """None for a calibration from a CSV without dates."""
    date = datetime.fromtimestamp(round(day * SECONDS_PER_DAY), UTC).date()
    return None if date == UNDATED.date() else date.isoformat()


def drift_data(found: PoolDrift) -> dict[str, Any]:
    return {
        "beta": found.drift.beta,
        "sweep": found.drift.sweep,
        "calibration_error_percent": 100 * found.drift.operator_error,
        "shared_changes": [
            {
                "after": date_of(each.after_day),
                "by": date_of(each.by_day),
                "percent": 100 * math.expm1(each.size),
            }
            for each in found.drift.shared
        ],
        "units": {each.unit: _unit_data(each) for each in found.units},
    }


def _unit_data(each: UnitHistory) -> dict[str, Any]:
    drift = each.drift
    return {
        "verdict": drift.verdict,
        "calibrations": [calibration.name for calibration in each.calibrations],
        "changes": [_change_data(each, change) for change in drift.changes],
        "doubtful": [_change_data(each, change) for change in drift.doubtful],
        "botched": [each.calibrations[index].name for index in drift.botched],
        "wear_percent_per_month": each.wear_percent_per_month,
        "due": each.outlook.due if each.outlook else None,
        "linear_range": each.linear,
        "fault": each.fault,
    }


def _change_data(each: UnitHistory, change: Change) -> dict[str, Any]:
    return {
        "calibration": each.calibrations[change.index].name,
        "after": date_of(change.after_day),
        "by": date_of(change.by_day),
        "percent": change.percent,
        "survives": change.survives,
        "shared": change.shared,
        "unconfirmed": change.unconfirmed,
    }
