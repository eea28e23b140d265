"""The preview's chart and table, in the form that the host's protocol dialog draws."""

from collections.abc import Sequence
from typing import Any

import msgspec

from ..analysis.results import Analysis, UnitResult
from ..calibrations.record import Inventory
from ..display.blocks import Section, Table
from ..display.comparison import compare
from ..display.preview_chart import telling_units
from ..display.quantities import axes_of
from ..words import NO_VALUE, counted

HOST_COLOURS = 6  # after these, the host's chart repeats them


def chart_widget(analysis: Analysis, inventory: Inventory) -> dict[str, Any]:
    """The very points and curves that would be saved."""
    comparisons = [each for result in analysis.pools for each in compare(result, inventory)]
    shown = comparisons if len(comparisons) <= HOST_COLOURS else telling_units(comparisons)
    axes = axes_of(analysis.pools[0].pool)
    among = "" if shown is comparisons else f"{len(shown)} of "
    return {
        "title": f"The new curves of {among}{counted(len(comparisons), 'unit')}",
        "x_label": axes.x.label,
        "y_label": axes.y.label,
        "series": [_series(each.result) for each in shown],
    }


def table_widget(sections: Sequence[Section]) -> dict[str, Any]:
    tables = [each for section in sections for each in section.blocks if isinstance(each, Table)]
    rows = [dict(zip(table.columns, row, strict=True)) for table in tables for row in table.rows]
    columns = list(dict.fromkeys(column for table in tables for column in table.columns))
    return {
        "title": " ".join(dict.fromkeys(table.caption for table in tables)),
        "columns": columns,
        "rows": [[row.get(column, NO_VALUE) for column in columns] for row in rows],
    }


def _series(result: UnitResult) -> dict[str, Any]:
    draft = result.draft
    points = [{"x": x, "y": y} for x, y in zip(draft.x, draft.y, strict=True)]
    return {
        "id": result.unit,
        "label": result.unit,
        "points": points,
        "curve": msgspec.to_builtins(draft.curve),
    }
