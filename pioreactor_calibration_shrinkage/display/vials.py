"""`vials`: which standards should I measure next?"""

from ..checks.vials import Vials, standard_text
from ..words import NO_VALUE, number
from .blocks import Chart, Section, Trace, in_percent, section_for, table_of


def vials_section(found: Vials) -> Section:
    words, newcomer = found.words, found.new_unit
    shown = {"a new unit": newcomer, found.gains_most: found.units[found.gains_most]}
    traces = (
        Trace(
            name=name, style="line", x=tuple(map(float, range(len(each.error_percent)))), y=each.error_percent
        )
        for name, each in shown.items()
    )
    chart = Chart(
        title="What each one gains",
        x_label=f"Further {words.point}s",
        y_label="Error (%)",
        traces=tuple(traces),
    )
    steps = zip(
        ["nothing", *(standard_text(x, words) for x in newcomer.standards)],
        newcomer.error_percent,
        strict=True,
    )
    order = table_of(
        ({"A new unit measures": step, "Error to expect": in_percent(error)} for step, error in steps),
        "In this order. Stop when the error is small enough. A slip among so few would add to it.",
    )
    rows = (
        {
            "Unit": unit,
            "Has": str(each.measured),
            "Error now": in_percent(each.error_percent[0]),
            f"Next: {words.x.label}": ", ".join(number(x, 4) for x in each.standards) or NO_VALUE,
            "Error after each": ", ".join(map(in_percent, each.error_percent[1:])) or NO_VALUE,
        }
        for unit, each in sorted(found.units.items(), key=lambda item: -item[1].gain)
    )
    return section_for(
        found, [chart, order], [table_of(rows, "The units that gain most from one more come first.")]
    )
