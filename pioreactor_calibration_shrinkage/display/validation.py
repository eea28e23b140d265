"""`validate`: how wrong will these curves be, and on a new reactor?"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from ..analysis.results import Analysis
from ..analysis.validation import Scores, Standards, Validation, validate
from ..calibrations.devices import (
    Device,
)
from ..stats.checks.reactor_out import HeldOutError
from ..stats.checks.scores import Contest, Score
from ..words import NO_VALUE, counted, number, percent
from .blocks import Block, Chart, Section, Table, Text, Trace
from .evidence import contest_data, history_decides, in_percent, score_data, subject_of
from .levels import levels_blocks, levels_data
from .long_tables import MOST_ROWS, unit_table
from .quantities import axes_of, pool_title
from .vials import CLASS_VIALS

METHODS = {
    "pooled": "Pooled",
    "own": "Own fit",
    "copy": "Copy of another",
    "one_for_all": "One curve for all",
}
CLEARLY_OPTIMISTIC = 1.2  # times too low
CLEARLY_WORSE = 1.1  # times the error with one standard fewer


def validation_sections(analysis: Analysis, folds: int | None = None) -> tuple[Section, ...]:
    sections = []
    for result in analysis.pools:
        found, axes = validate(subject_of(result, analysis.options), folds), axes_of(result.pool)
        blocks = (
            *_new_reactor(found, axes),
            *_with_data(found.standards, axes),
            *_history(found.history, result.fit.whole.operator_error),
            *levels_blocks(found.levels),
        )
        heading = f"{pool_title(result.pool)}: how wrong will the curves be?"
        sections.append(
            Section(
                device=result.pool.device,
                heading=heading,
                verdict=_verdict(found),
                blocks=blocks,
                data=_data(found),
            )
        )
    return tuple(sections)


def _verdict(found: Validation) -> str:
    parts = [_gain(found)]
    if errors := found.reactor_out:
        vials = max((count for count in errors if count <= CLASS_VIALS), default=min(errors))
        figures = [
            f"{percent(errors[n].curve)} with {counted(n, 'standard') if n else 'no standards'}"
            for n in dict.fromkeys((min(errors), vials))
        ]
        parts.append(f"a new reactor would be off by about {' and '.join(figures)}")
    return f"{'; '.join(parts)}."


def _gain(found: Validation) -> str:
    result, topic = found.standards.contest if found.standards else None, "on held-out standards"
    if history_decides(result, found.history):
        result, topic = found.history, "in predicting a unit's next calibration"
    if not result:
        return "No unit has a standard to spare, so the curves cannot be checked"
    own, pooled = percent(result.own.mean), percent(result.pooled.mean)
    if result.outcome == "no gain":
        return f"Pooling shows no clear gain {topic} ({own} alone, {pooled} pooled)"
    return (
        f"Pooling {'cuts' if result.outcome == 'gain' else 'raises'} the error {topic} from {own} to {pooled}"
    )


def _new_reactor(found: Validation, axes: Device) -> Iterator[Block]:
    if not found.reactor_out:
        yield Text(
            "No reactor has a reading left to predict. Calibrate two units with three or more standards."
        )
        return
    rows = [
        _row(f"New reactor, {counted(count, 'standard')}", each) for count, each in found.reactor_out.items()
    ]
    rows += [_row("Random rows (naive)", found.random_rows)] if found.random_rows else []
    how = (
        "Each reactor was" if found.folds == found.reactors else f"In {found.folds} groups, the reactors were"
    )
    yield Table(
        ("Held out", "Error of the curve", "Against the readings"),
        tuple(rows),
        f"{how} left out of a whole refit, and given back the standards that `vials` would pick. The last "
        "column includes the readings' own noise, and the middle one is an estimate without it. "
        f"Errors are percentages of {axes.used.label}; ± is one standard error.",
    )
    yield from _caveats(found)
    yield _chart(found)


def _caveats(found: Validation) -> Iterator[Text]:
    if (ratio := _optimism(found)) is not None:
        if ratio > CLEARLY_OPTIMISTIC:
            yield Text(
                f"For a new reactor with no standards, random rows are {number(ratio, 2)} times too "
                "optimistic."
            )
        else:
            yield Text("Random rows are not optimistic here: a new reactor does about as well.")
    errors = [each.curve for each in found.reactor_out.values()]
    if any(more > CLEARLY_WORSE * fewer for fewer, more in pairwise(errors)):
        yield Text(
            "One more standard did worse here. The standards given back are taken as they read, and a slip "
            "among so few cannot be caught. Measure one more on a new reactor, as a check.",
            "warning",
        )
    if found.reactors <= 2:
        yield Text(
            "With two reactors, each is predicted from the other alone, and how reactors differ is an "
            "assumption. Calibrate a third for a figure to rely on.",
            "warning",
        )


def _optimism(found: Validation) -> float | None:
    naive = found.random_rows
    return (
        found.reactor_out[0].curve / naive.curve if naive and naive.curve and 0 in found.reactor_out else None
    )


def _row(label: str, error: HeldOutError) -> tuple[str, ...]:
    return label, percent(error.curve), _with_error(error.measured)


def _with_error(score: Score | None) -> str:
    if score is None:
        return NO_VALUE
    return percent(score.mean) + (
        "" if score.standard_error is None else f" ±{100 * score.standard_error:.1f}"
    )


def _chart(found: Validation) -> Chart:
    counts = tuple(map(float, found.reactor_out))
    errors = tuple(100 * each.curve for each in found.reactor_out.values())
    traces = [Trace(name="new reactor", style="line", x=counts, y=errors)]
    if naive := found.random_rows:
        traces.append(
            Trace(name="random rows", style="dashed", x=counts, y=(100 * naive.curve,) * len(counts))
        )
    return Chart(
        title="A new reactor's error",
        x_label="Standards measured on it",
        y_label="Error (%)",
        traces=tuple(traces),
    )


def _with_data(standards: Standards | None, axes: Device) -> Iterator[Block]:
    if standards is None:
        return

    def row(label: str, scores: Scores) -> tuple[str, ...]:
        return label, *(_with_error(scores.get(method)) for method in METHODS)

    parts = [
        row(
            axes.used.between(part.low, part.high) if part.high > part.low else axes.used(part.low),
            part.scores,
        )
        for part in standards.parts
    ]
    yield Table(
        ("Held-out standards", *METHODS.values()),
        (row("All", standards.overall), *parts),
        "One standard of one unit at a time. Every column includes that standard's own noise, so the "
        "true errors are smaller and differ more. Slips are left out for every method.",
    )
    units = list(standards.units.items())
    if len(units) > MOST_ROWS:
        units.sort(key=lambda item: -item[1]["pooled"].mean)
    yield unit_table(("Unit", *METHODS.values()), [row(unit, scores) for unit, scores in units])
    gain = standards.contest.gain
    wording = {"gain": "a clear gain", "no gain": "no clear gain", "loss": "a loss"}[
        standards.contest.outcome
    ]
    yield Text(
        f"Own fit less pooled: {_with_error(gain)}, which is {wording}.",
        "warning" if standards.contest.outcome == "loss" else "plain",
    )


def _history(history: Contest | None, operator_error: float) -> Iterator[Text]:
    if history:
        yield Text(
            f"Each unit's last calibration is predicted to {_with_error(history.own)} by the one "
            f"before, and to {_with_error(history.pooled)} by its pooled history."
        )
    if operator_error:
        yield Text(
            "A held-out standard shares the error of its whole calibration (about "
            f"{percent(operator_error)}), so the standards cannot show what correcting for that gains."
        )


def _data(found: Validation) -> dict[str, Any]:
    naive, standards = found.random_rows, found.standards
    return {
        "leave_one_reactor_out": {str(count): 100 * each.curve for count, each in found.reactor_out.items()},
        "random_rows": in_percent(naive.curve if naive else None),
        "optimism": _optimism(found),
        "folds": found.folds,
        "against_readings": {
            "leave_one_reactor_out": {
                str(n): score_data(each.measured) for n, each in found.reactor_out.items()
            },
            "random_rows": score_data(naive.measured if naive else None),
        },
        "held_out": standards
        and _scores_data(standards.overall)
        | {
            "gain": score_data(standards.contest.gain),
            "outcome": standards.contest.outcome,
            "parts": [
                {"low": part.low, "high": part.high} | _scores_data(part.scores) for part in standards.parts
            ],
        },
        "history": contest_data(found.history),
        **levels_data(found.levels),
        "units": {unit: _scores_data(scores) for unit, scores in standards.units.items()}
        if standards
        else {},
    }


def _scores_data(scores: Scores) -> dict[str, Any]:
    return {method: score_data(scores.get(method)) for method in METHODS}
