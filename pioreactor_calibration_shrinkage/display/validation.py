"""`validate`: how wrong will these curves be, and on a new reactor?"""

from collections.abc import Iterator

from ..checks.validation import Scores, Validation
from ..words import NO_VALUE, counted, listed, number
from .blocks import Block, Chart, Section, Text, Trace, in_percent, score_text, section_for, table_of

METHODS = {
    "pooled": "Pooled",
    "own": "Own fit",
    "copy": "Copy of another",
    "one_for_all": "One curve for all",
}
CLEARLY_OPTIMISTIC = 1.2  # times too low


def validation_section(found: Validation) -> Section:
    return section_for(found, _new_reactor(found), [*_with_data(found), *_levels(found)])


def _new_reactor(found: Validation) -> Iterator[Block]:
    errors, measured, point = found.leave_one_reactor_out, found.against_readings, found.words.point
    if not errors:
        return
    counts = tuple(map(float, errors))
    traces = [Trace(name="new unit", style="line", x=counts, y=tuple(errors.values()))]
    rows = [(f"New unit, {counted(n, point)}", errors[n], measured.leave_one_reactor_out[n]) for n in errors]
    if found.random_rows is not None and measured.random_rows:
        traces.append(
            Trace(name="random rows", style="dashed", x=counts, y=(found.random_rows,) * len(counts))
        )
        rows.append(("Random rows (naive)", found.random_rows, measured.random_rows))
    x_label = f"{point.capitalize()}s measured on it"
    yield Chart(title="A new unit's error", x_label=x_label, y_label="Error (%)", traces=tuple(traces))
    yield table_of(
        (
            {
                "Held out": label,
                "Error of the curve": in_percent(error),
                "Against the readings": score_text(score),
            }
            for label, error, score in rows
        ),
        "The last column includes the readings' own noise. The middle one is an estimate without it.",
    )


def _with_data(found: Validation) -> Iterator[Block]:
    def cells(title: str, label: str, scores: Scores) -> dict[str, str]:
        return {title: label} | {
            name: score_text(getattr(scores, method)) for method, name in METHODS.items()
        }

    how = "one at a time" if found.folds == found.reactors else f"in {found.folds} groups"
    yield Text(
        f"The units were left out {how}. Errors are in {found.words.used.label}; ± is one standard error."
    )
    if found.optimism is not None and found.optimism > CLEARLY_OPTIMISTIC:
        yield Text(
            f"For a new unit with no data, random rows are {number(found.optimism, 2)} times too optimistic."
        )
    if held_out := found.held_out:
        used, title = found.words.used, f"Held-out {found.words.point}s"
        parts = [(used.between(p.low, p.high) if p.high > p.low else used(p.low), p) for p in held_out.parts]
        yield table_of(
            [cells(title, "All", held_out), *(cells(title, label, scores) for label, scores in parts)],
            "Every column includes the held-out reading's own noise, so the true errors are "
            "smaller and differ "
            "more. Slips are left out for every method, and a standard leaves all units at once.",
        )
        yield table_of(cells("Unit", unit, scores) for unit, scores in found.units.items())
        yield Text(f"Own fit less pooled: {score_text(held_out.gain)}.")
    if history := found.history:
        yield Text(
            f"Each unit's last calibration is predicted to {score_text(history.own)} by the one "
            "before, and to "
            f"{score_text(history.pooled)} by its pooled history."
        )


def _levels(found: Validation) -> Iterator[Block]:
    """Why random rows flatter."""
    if shares := found.variance_percent:
        parts = [
            f"{in_percent(share)} between {level.replace('reactor', 'unit')}s"
            for level, share in shares.items()
            if share is not None
        ]
        yield Text(f"The variance about the average curve lies {listed(parts)}.")
    if lags := sorted({lag for each in found.autocorrelation.values() for lag in each}):
        yield table_of(
            (
                {"Correlation": name.replace("_", " ")}
                | {f"Lag {lag}": f"{each[lag]:z.2f}" if lag in each else NO_VALUE for lag in lags}
                for name, each in found.autocorrelation.items()
                if each
            ),
            "Near 1, a reading gives its neighbours away, which is why whole units are held out.",
        )
