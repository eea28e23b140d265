"""The preview's findings as data, for --json."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import asdict

from ..analysis.results import PoolResult
from ..stats.fitting.group import Group
from .comparison import Comparison
from .quantities import axes_of


def pool_data(
    result: PoolResult, comparisons: Sequence[Comparison], new_names: Mapping[str, str]
) -> dict[str, Any]:
    axes = axes_of(result.pool)
    return {
        "quantity": axes.used.label,
        **_fit_data(result.fit.whole),
        "converged": all(group.converged for group in result.fit.groups),
        "subgroups": [
            {"units": [unit.unit for unit in result.units if unit.kind == index], **_fit_data(kind)}
            for index, kind in enumerate(result.fit.kinds)
        ],
        "units": {
            each.result.unit: _unit_data(each, new_names[each.result.unit], axes.reads_x)
            for each in comparisons
        },
    }


def _fit_data(group: Group) -> dict[str, Any]:
    return {
        "converged": group.converged,
        "degree": group.degree,
        "lambda_a": group.shrinkage.lambda_a,
        "operator_error_percent": 100 * group.operator_error,
    }


def _unit_data(comparison: Comparison, name: str, reads_x: bool) -> dict[str, Any]:
    result = comparison.result
    source, fit = result.member.source, result.fit
    return {
        "name": name,
        "source": source.name if source.x else None,
        "earlier": [each.name for each in result.member.earlier],
        "compared_with": comparison.today.name if comparison.today else None,
        "curve": result.draft.curve,
        "scale": fit.scale,
        "own_scale": fit.own_scale,
        "shrunk": fit.shrunk,
        "nominal": comparison.nominal,
        "actual": comparison.actual,
        "change_percent": None if comparison.change is None else 100 * comparison.change,
        "intervals": sorted({comparison.interval, *comparison.across_range}, key=lambda each: each.at),
        "detection_floor": fit.curve.detection_floor if reads_x else None,
        "usable_top": fit.curve.usable_top if reads_x else None,
        "suspects": [
            {key: value for key, value in asdict(suspect).items() if key not in ("unit", "readings")}
            for suspect in result.suspects
        ],
        "points_dropped": result.dropped,
        "points_withheld": result.withheld,
        "points_added": result.added,
        "assumed": {key: source.settings.get(key) for key in source.assumed},
    }
