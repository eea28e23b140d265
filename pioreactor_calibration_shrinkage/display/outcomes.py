"""What a run or an undo did, and the list of runs, in words and as JSON-ready data."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..calibrations.devices import device_named
from ..saving.outcomes import Outcome
from ..saving.runs import Run
from ..words import printable

_TALLY_WORDS = {
    "not_activated": "saved but not activated",
    "absent": "already gone",
    "awaited": "not arrived",
}


def describe_saving(run: str, outcomes: Sequence[Outcome]) -> list[str]:
    """Paragraphs: each worker, the tally, and what to do next."""
    paragraphs = [*_messages(outcomes), f"Run {run}: {_tally([each.status for each in outcomes])}."]
    for device in sorted({each.device for each in outcomes if each.status == "activated"}):
        paragraphs.append(describe_activation(device))
    if any(each.status == "saved" for each in outcomes):
        paragraphs.append("They are not in use until you activate them on the Calibrations page.")
    if not all(each.changed_nothing for each in outcomes):
        paragraphs.append(f"To reverse this: `pio calibrations shrinkage undo {run}`")
    return paragraphs


def describe_activation(device: str) -> str:
    return f"An activated {device} calibration takes effect {device_named(device).takes_effect}."


def announce_undo(run: Run) -> str:
    return f"Undoing run {run.run} of {_moment(run)}:"


def describe_undo(run: Run, outcomes: Sequence[Outcome], *, dry_run: bool) -> list[str]:
    if not run.files:
        return [
            f"That run saved nothing, so there is nothing to undo. It began at {_moment(run)}.",
            "`history` lists the runs before it, and a further `undo` goes back to them.",
        ]
    if dry_run:
        return [announce_undo(run), *_messages(outcomes)]
    return [*_messages(outcomes), f"Undo of run {run.run}: {_tally([each.status for each in outcomes])}."]


def describe_history(runs: Sequence[Run]) -> list[str]:
    """Lines, newest run first."""
    if not runs:
        return ["No runs yet."]
    lines = [f"{'Run':<13}{'When':<22}{'State':<15}Label"]
    for run in reversed(runs):
        label = "" if run.label == run.run else run.label
        lines.append(printable(f"{run.run:<13}{_moment(run):<22}{_state(run):<15}{label}").rstrip())
        for device in sorted({file.device for file in run.files}):
            states = [file.state for file in run.files if file.device == device]
            lines.append(printable(f"  {device}: {_tally(states)}"))
    return lines


def outcomes_by_device(outcomes: Sequence[Outcome]) -> dict[str, list[dict[str, str]]]:
    devices: dict[str, list[dict[str, str]]] = {}
    for each in outcomes:
        entry = {"unit": each.unit, "name": each.name, "status": each.status, "message": each.message}
        devices.setdefault(each.device, []).append(entry)
    return devices


def undo_document(run: Run, outcomes: Sequence[Outcome], *, dry_run: bool) -> dict[str, Any]:
    devices = {device: {"outcomes": entries} for device, entries in outcomes_by_device(outcomes).items()}
    return {"run": run.run or None, "dry_run": dry_run, "devices": devices}


def history_document(runs: Sequence[Run]) -> dict[str, Any]:
    return {"runs": [_run_document(run) for run in reversed(runs)]}


def _run_document(run: Run) -> dict[str, Any]:
    devices: dict[str, dict[str, list[dict[str, str | None]]]] = {}
    for file in run.files:
        entry = {"unit": file.unit, "name": file.name, "state": file.state, "previous": file.previous}
        devices.setdefault(file.device, {"files": []})["files"].append(entry)
    return {
        "run": run.run,
        "label": run.label,
        "started_at": run.started_at.isoformat(),
        "version": run.version,
        "state": _state(run),
        "devices": devices,
    }


def _messages(outcomes: Sequence[Outcome]) -> list[str]:
    """Failures come last, where the eye lands."""
    return [each.message for each in sorted(outcomes, key=lambda each: each.is_failure)]


def _tally(statuses: Sequence[str]) -> str:
    counts = Counter(statuses).most_common()
    return ", ".join(f"{count} {_TALLY_WORDS.get(status, status)}" for status, count in counts) or "no files"


def _moment(run: Run) -> str:
    return f"{run.started_at:%Y-%m-%d %H:%M} UTC"


def _state(run: Run) -> str:
    states = {file.state for file in run.files} - {"refused"}
    if not states:
        return "nothing saved"
    if run.is_undone and "kept" not in states:
        return "undone"
    return "partly undone" if states & {"removed", "kept", "awaited"} else "in place"
