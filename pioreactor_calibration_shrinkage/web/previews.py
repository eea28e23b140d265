"""Fits as a protocol's dialog shows them, with the plan that saving would send."""

from collections.abc import Sequence
from typing import Any

import msgspec

from ..display.blocks import Text
from ..display.curves import most_changed_first, telling_units
from ..display.preview import changes_table, preview_section
from ..fit import Fit, plan_for
from ..pooling.changes import UnitChange
from ..results import require_pools, worst_first
from ..saving.activation import outlook
from ..words import counted
from .address import correction_text, suggested
from .messages import Preview

HOST_COLOURS = 6  # after these, the host's chart repeats them


def preview_of(fits: Sequence[Fit]) -> Preview:
    """The chart and the table are those of the first device that has new curves."""
    require_pools(fits)
    plan, inventory = plan_for(fits), fits[0].inventory
    shown = next((fit for fit in fits if fit.units), fits[0])
    todo = worst_first(each for fit in fits for each in fit.todo)
    in_the_list = {each for fit in fits for each in fit.left_alone_todo if each.severity != "urgent"}
    suggestions = (options.correct for each in todo if (options := suggested(each.remedy)))
    texts = [each.text for fit in fits for each in preview_section(fit).blocks if isinstance(each, Text)]
    return Preview(
        plan=msgspec.to_builtins(plan),
        verdicts=tuple(f"{fit.heading}: {fit.verdict}" if fits[1:] else fit.verdict for fit in fits),
        warnings=(
            *(str(each) for each in todo if each not in in_the_list),
            *inventory.unreachable.values(),
            *inventory.notes,
        ),
        left_alone=tuple(f"{each.unit}: {each.reason}" for fit in fits for each in fit.left_alone),
        corrections={f"Correct {correction_text(each)}": each for each in suggestions if each},
        activation=tuple(outlook(plan.changes).sentences),
        notes=tuple(texts),
        chart=_chart(shown) if shown.units else None,
        table=_table(shown) if shown.units else None,
    )


def _table(fit: Fit) -> dict[str, Any]:
    """The host gives a table 70% of the dialog. On a phone that holds three columns."""
    table = changes_table(most_changed_first(list(fit.units.values())), fit.words)
    return {"title": table.caption, "columns": table.columns[:3], "rows": [row[:3] for row in table.rows]}


def _chart(fit: Fit) -> dict[str, Any]:
    """The very points and curves that would be saved, in the form that the host's frontend draws."""
    shown = telling_units(list(fit.units.values()), HOST_COLOURS)
    among = "" if len(shown) == len(fit.units) else f"{len(shown)} of "
    return {
        "title": f"The new curves of {among}{counted(len(fit.units), 'unit')}",
        "x_label": fit.words.x.label,
        "y_label": fit.words.y.label,
        "series": list(map(_series, shown)),
    }


def _series(change: UnitChange) -> dict[str, Any]:
    points = [{"x": x, "y": y} for x, y in change.draft.curve.calibration.points]
    return {
        "id": change.unit,
        "label": change.unit,
        "points": points,
        "curve": msgspec.to_builtins(change.curve),
    }
