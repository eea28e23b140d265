"""The preview's three lines of evidence: held-out error, whether λ_A matters, and any drift."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..analysis.evidence import Glance, Subject, glance
from ..analysis.results import Options, PoolResult
from ..stats.checks.lambda_path import LambdaPath
from ..stats.checks.scores import Contest, Score
from ..words import listed, percent
from .blocks import Text
from .late_steps import repeat_advice
from .quantities import axes_of

NOT_CHECKED = "These calibrations are too unusual for the quick checks of error, settings and drift."
MOST_NAMED = 4  # on one line


def subject_of(result: PoolResult, options: Options) -> Subject:
    return Subject(result, options.settings, axes_of(result.pool).reads_x)


def evidence_lines(pool_result: PoolResult, options: Options) -> tuple[tuple[Text, ...], dict[str, Any]]:
    """The lines, and the same as data under `held_out`, `sensitivity` and `drift`."""
    subject = subject_of(pool_result, options)
    try:
        with np.errstate(all="ignore"):
            found = glance(subject)
    except (ValueError, ArithmeticError):  # numpy's own are among these. The curves stand without the checks
        return (Text(NOT_CHECKED, "warning"),), dict.fromkeys(("held_out", "sensitivity", "drift"))
    verdicts = {
        subject.name(unit): each.verdict
        for unit, each in zip(pool_result.fit.whole.units.tolist(), found.drift.units, strict=True)
    }
    lines = (
        _held_out_line(found),
        _pull_line(found.path, subject),
        Text(_drift_sentence(verdicts, bool(found.drift.shared))),
        *_unconfirmed(found, subject),
    )
    return lines, {
        "held_out": {"standards": contest_data(found.standards), "history": contest_data(found.history)},
        "sensitivity": lambda_data(found.path, found.tolerance),
        "drift": verdicts,
    }


def _held_out_line(found: Glance) -> Text:
    standards, history = found.standards, found.history
    if history and history_decides(standards, history):
        return _contest_line("Error in predicting each unit's last calibration", history, "the one before")
    if standards:
        return _contest_line("Error on held-out standards", standards, "each unit's own fit")
    return Text("Held-out error: unknown, since no unit has a standard to spare.")


def history_decides(standards: Contest | None, history: Contest | None) -> bool:
    """Held-out standards are blind to what history does, so it speaks where they show no difference."""
    if history is None or standards is None:
        return history is not None
    return standards.outcome == "no gain" and history.outcome != "no gain"


def _contest_line(topic: str, result: Contest, rival: str) -> Text:
    figures = f"{percent(result.own.mean)} with {rival}, {percent(result.pooled.mean)} pooled"
    ending = {"gain": "", "no gain": ": no gain beyond chance", "loss": ": pooling does worse"}[
        result.outcome
    ]
    return Text(f"{topic}: {figures}{ending}.", "warning" if result.outcome == "loss" else "plain")


def _pull_line(path: LambdaPath, subject: Subject) -> Text:
    moved = percent(max(path.at_stake.share, 0.001))
    if path.on_plateau:
        return Text(f"The pull towards the cluster (λ_A) does not matter: at most {moved} on any unit.")
    effect = (
        f"The pull towards the cluster (λ_A) matters: it moves {subject.name(path.at_stake.unit)} by {moved}."
    )
    if subject.settings.lambda_a is None and not subject.settings.operator_error:
        return Text(effect)
    return Text(
        f"{effect} That is right only if whole calibrations can be as far off as you said.", "warning"
    )


def _unconfirmed(found: Glance, subject: Subject) -> Iterator[Text]:
    whole = subject.result.fit.whole
    histories = zip(whole.units.tolist(), found.drift.units, whole.series.counts.tolist(), strict=True)
    return repeat_advice((subject.name(unit), drift, count) for unit, drift, count in histories)


def _drift_sentence(verdicts: dict[str, Any], is_shared: bool) -> str:
    parts = ["all units changed at one date"] if is_shared else []
    for verdict, wording in (("stepped", "a step on"), ("wearing", "wear on")):
        if names := [name for name, each in verdicts.items() if each == verdict]:
            parts.append(f"{wording} {listed(names, MOST_NAMED)}")
    if parts:
        return f"Drift: {'; '.join(parts)}. `drift` says when."
    if "steady" in verdicts.values():
        return "Drift: none found."
    return "Drift: too few calibrations in this fit to tell. `drift` looks at all of them."


def in_percent(fraction: float | None) -> float | None:
    return None if fraction is None else 100 * fraction


def score_data(score: Score | None) -> dict[str, float | None] | None:
    if score is None:
        return None
    return {"percent": 100 * score.mean, "standard_error": in_percent(score.standard_error)}


def contest_data(result: Contest | None) -> dict[str, Any] | None:
    if result is None:
        return None
    scores = {"own": result.own, "pooled": result.pooled, "gain": result.gain}
    return {name: score_data(score) for name, score in scores.items()} | {"outcome": result.outcome}


def lambda_data(path: LambdaPath, tolerance: float) -> dict[str, Any]:
    return {
        "chosen": path.chosen,
        "plateau": [0.0, path.plateau_end],
        "on_plateau": path.on_plateau,
        "moves_percent": 100 * path.at_stake.share,
        "tolerance_percent": 100 * tolerance,
    }
