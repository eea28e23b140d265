"""`sensitivity`: is it the data, or a setting?"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..analysis.evidence import Subject
from ..analysis.results import Analysis
from ..analysis.sensitivity import Sensitivity, sensitivity
from ..calibrations.devices import (
    Axis,
)
from ..stats.checks.alternatives import DegreePath
from ..stats.checks.lambda_path import Move
from ..stats.checks.scores import Score
from ..words import number, percent
from .blocks import Block, Chart, Section, Span, Table, Text, Trace
from .evidence import lambda_data, score_data, subject_of
from .quantities import axes_of, pool_title

MOST_NAMED_PATHS = 3  # the units that move most. The rest share a name


def sensitivity_sections(analysis: Analysis) -> tuple[Section, ...]:
    return tuple(_section(subject_of(result, analysis.options)) for result in analysis.pools)


def _section(subject: Subject) -> Section:
    found, pool = sensitivity(subject), subject.result.pool
    used = axes_of(pool).used
    return Section(
        device=pool.device,
        heading=f"{pool_title(pool)}: does the answer depend on a setting?",
        verdict=_verdict(found, subject),
        blocks=(
            _lambda_table(found, used),
            _chart(found, subject),
            *_degree_blocks(found.degrees, subject.settings.degree, used),
            _influence(found, subject, used),
        ),
        data=_data(found, subject),
    )


def _verdict(found: Sensitivity, subject: Subject) -> str:
    path, degrees = found.path, found.degrees
    chosen, moved = f"λ_A ({number(path.chosen, 2)})", percent(path.at_stake.share)
    if path.on_plateau:
        first = f"The curves do not depend on {chosen}, which lies on the plateau"
    else:
        first = f"The curves depend on {chosen}, which lies off the plateau and moves "
        first += f"{subject.name(path.at_stake.unit)} by {moved}"
    if degrees is None or not degrees.steps:
        return f"{first}."
    if degrees.plateau is None:
        return f"{first}; no two neighbouring degrees agree, so leave the degree on auto."
    agreement = "agree with them" if degrees.on_plateau else "agree with each other but not with them"
    return f"{first}; degrees {degrees.plateau[0]} to {degrees.plateau[1]} {agreement}."


def _columns(setting: str, used: Axis) -> tuple[str, ...]:
    return setting, "Held-out error", "Most moved unit", f"Largest change in {used.label}", "Plateau"


def _row(setting: str, held_out: Score | None, move: Move, on_plateau: bool) -> tuple[str, ...]:
    error = percent(held_out.mean if held_out else None)
    return setting, error, percent(move.share), number(move.largest, 2), "yes" if on_plateau else ""


def _lambda_table(found: Sensitivity, used: Axis) -> Table:
    path = found.path
    rows = [
        (value, _row(number(value, 2), held_out, move, value <= path.plateau_end))
        for value, held_out, move in zip(path.lambdas.tolist(), found.held_out, path.moves, strict=True)
    ][::2]
    chosen = _row(f"{number(path.chosen, 2)} (chosen)", found.chosen_held_out, Move(0, 0, 0), path.on_plateau)
    return Table(
        _columns("λ_A", used),
        tuple(row for _, row in sorted([*rows, (path.chosen, chosen)])),
        "Changes are from the chosen curves. On the plateau no unit is more than "
        f"{percent(found.tolerance)} from its unshrunk curve, which is too little to matter. Held-out "
        "standards share any error of their whole calibration, so they favour a small λ_A.",
    )


def _chart(found: Sensitivity, subject: Subject) -> Chart:
    path = found.path
    named = np.argsort(-np.ptp(path.changes, axis=0))[:MOST_NAMED_PATHS]
    traces = (
        Trace(
            name=subject.name(unit) if column in named else "other units",
            style="line" if column in named else "dashed",
            x=tuple(path.lambdas.tolist()),
            y=tuple((100 * path.changes[:, column]).tolist()),
            unit=subject.name(unit),
        )
        for column, unit in enumerate(subject.probes.units.tolist())
    )
    lowest, highest = path.lambdas[[0, -1]].tolist()
    spans = [Span("plateau", lowest, min(path.plateau_end, highest))] if path.plateau_end >= lowest else []
    spans += [Span("chosen", path.chosen, path.chosen)] if lowest <= path.chosen <= highest else []
    return Chart(
        title="How each unit moves with λ_A",
        x_label="λ_A",
        y_label="Change (%)",
        traces=tuple(traces),
        spans=tuple(spans),
        x_scale="log",
    )


def _degree_blocks(degrees: DegreePath | None, chosen: int | None, used: Axis) -> Iterator[Block]:
    if degrees is None:
        yield Text("A pump's curve is a line through the origin, so there is no degree to choose.")
        return
    if not degrees.steps:
        yield Text("No polynomial of a fixed degree could be fitted.")
        return
    low, high = degrees.plateau or (0, 0)
    rows = (
        _row(
            f"{step.degree}{' (chosen)' * (step.degree == chosen)}",
            step.held_out,
            step.move,
            low <= step.degree <= high,
        )
        for step in degrees.steps
    )
    caption = "Each is a refit with --degree." + (
        "" if chosen else " The chosen curves leave their form to the data."
    )
    yield Table(_columns("Degree", used), tuple(rows), caption)
    if losing := [f"{step.units_lost} at degree {step.degree}" for step in degrees.steps if step.units_lost]:
        yield Text(f"Units that get no curve, and are not counted: {', '.join(losing)}.")


def _influence(found: Sensitivity, subject: Subject, used: Axis) -> Text:
    if not found.influences:
        return Text("Without any one unit, the rest cannot be fitted.", "warning")
    unit, move = next(iter(found.influences.items()))
    tried = len(found.influences)
    among = "" if tried == subject.probes.units.size else f" Only {tried} of the units were tried."
    matters = move.share > found.tolerance
    return Text(
        f"Removing {subject.name(unit)} moves the others most: {subject.name(move.unit)} by "
        f"{percent(move.share)}, and no reading by more than {used(move.largest, 2)}. "
        f"{'Look at the points of both.' if matters else 'That is too little to matter.'}{among}",
        "warning" if matters else "plain",
    )


def _data(found: Sensitivity, subject: Subject) -> dict[str, Any]:
    def point(move: Move, held_out: Score | None) -> dict[str, Any]:
        return {"held_out": score_data(held_out), **_move_data(move, subject)}

    path, degrees = found.path, found.degrees
    sweep = zip(path.lambdas.tolist(), path.moves, found.held_out, strict=True)
    return {
        "lambda_a": lambda_data(path, found.tolerance)
        | {"sweep": [{"lambda_a": value, **point(move, held_out)} for value, move, held_out in sweep]},
        "degree": degrees
        and {
            "chosen": subject.result.fit.whole.degree,
            "plateau": degrees.plateau,
            "on_plateau": degrees.on_plateau,
            "sweep": [
                {"degree": step.degree, "units_lost": step.units_lost, **point(step.move, step.held_out)}
                for step in degrees.steps
            ],
        },
        "most_influential": next(map(subject.name, found.influences), None),
        "units": {
            subject.name(unit): {
                "path_percent": 100 * path.changes[:, column],
                "without_it": _move_data(found.influences[unit], subject)
                if unit in found.influences
                else None,
            }
            for column, unit in enumerate(subject.probes.units.tolist())
        },
    }


def _move_data(move: Move, subject: Subject) -> dict[str, Any]:
    return {
        "most_moved": subject.name(move.unit),
        "change_percent": 100 * move.share,
        "largest_change": move.largest,
    }
