"""`sensitivity`: is it the data, or a setting?"""

from collections.abc import Iterator

from ..checks.sensitivity import AtDegree, AtLambda, Sensitivity
from ..words import NO_VALUE, number
from .blocks import (
    OTHER_UNITS,
    Block,
    Chart,
    Section,
    Span,
    Table,
    Text,
    Trace,
    in_percent,
    section_for,
    table_of,
)

MOST_NAMED_PATHS = 3  # the units that move most. The rest share a name


def sensitivity_section(found: Sensitivity) -> Section:
    return section_for(found, [_chart(found), _summary(found)], _sweeps(found))


def _summary(found: Sensitivity) -> Table:
    pull, degrees = found.lambda_a, found.degree
    rows = [("No pull towards the average", pull.most_moved, pull.moves_percent)]
    if degrees and degrees.sweep:
        nearest = min(degrees.sweep, key=lambda step: step.change_percent)
        rows.append(
            (
                f"The nearest plain polynomial (degree {nearest.degree})",
                nearest.most_moved,
                nearest.change_percent,
            )
        )
    if (unit := found.most_influential) and (move := found.units[unit].without_it):
        rows.append((f"No {unit}, which counts most", move.most_moved, move.change_percent))
    return table_of({"With": what, "Moves most": unit, "By": in_percent(size)} for what, unit, size in rows)


def _chart(found: Sensitivity) -> Chart:
    pull, paths = found.lambda_a, {unit: each.path_percent for unit, each in found.units.items()}
    lambdas = tuple(step.lambda_a for step in pull.sweep)
    named = sorted(paths, key=lambda unit: min(paths[unit]) - max(paths[unit]))[:MOST_NAMED_PATHS]
    traces = (
        Trace(name=unit, style="line", x=lambdas, y=path, unit=unit)
        if unit in named
        else Trace(name=OTHER_UNITS, style="dashed", x=lambdas, y=path, unit=unit)
        for unit, path in paths.items()
    )
    lowest, highest = lambdas[0], lambdas[-1]
    spans = (
        [Span("makes no difference", lowest, min(pull.plateau[1], highest))]
        if pull.plateau[1] >= lowest
        else []
    )
    spans += [Span("chosen", pull.chosen, pull.chosen)] if lowest <= pull.chosen <= highest else []
    return Chart(
        title="How each unit moves with the pull",
        x_label="Pull towards the average",
        y_label="Change (%)",
        traces=tuple(traces),
        spans=tuple(spans),
        x_scale="log",
    )


def _sweeps(found: Sensitivity) -> Iterator[Block]:
    def cells(step: AtLambda | AtDegree, is_on_plateau: bool) -> dict[str, str]:
        return {
            "Held-out error": in_percent(step.held_out.percent if step.held_out else None),
            "Most moved unit": in_percent(step.change_percent),
            f"Largest change in {found.words.used.label}": number(step.largest_change, 2),
            "Plateau": "yes" if is_on_plateau else "",
        }

    pull, degrees, error = found.lambda_a, found.degree, found.chosen_held_out
    yield table_of(
        ({"λ_A": number(s.lambda_a, 2)} | cells(s, s.lambda_a <= pull.plateau[1]) for s in pull.sweep),
        f"Changes are from the chosen curves, which have λ_A {number(pull.chosen, 2)} and a "
        "held-out error of "
        f"{in_percent(error.percent if error else None)}. On the plateau no unit is more than "
        f"{in_percent(pull.tolerance_percent)} from its unshrunk curve. Held-out points share any error of "
        "their whole calibration, so they favour a small λ_A. Only some are held out here: "
        "the check of errors uses all (`validate`).",
    )
    if degrees is None:
        yield Text("A pump's curve is a line through the origin, so there is no degree to choose.")
    elif degrees.sweep:
        low, high = degrees.plateau or (0, 0)
        rows = (
            {"Degree": f"{s.degree}{' (chosen)' * (s.degree == degrees.chosen)}"}
            | cells(s, low <= s.degree <= high)
            | {"Units lost": str(s.units_lost or NO_VALUE)}
            for s in degrees.sweep
        )
        yield table_of(rows, "Each is a refit with a plain polynomial of that degree.")
    if 0 < (tried := sum(each.without_it is not None for each in found.units.values())) < len(found.units):
        yield Text(f"Only {tried} of the units were left out in turn.")
