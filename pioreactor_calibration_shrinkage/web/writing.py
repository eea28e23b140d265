"""Saving and undoing for the browser, and the account that it gives of them."""

from collections.abc import Sequence

from ..display.outcomes import describe_activation
from ..errors import ShrinkageError
from ..saving.apply import apply
from ..saving.journal import Journal
from ..saving.outcomes import Outcome
from ..saving.plan import Plan
from ..saving.runs import NOT_EXPECTED, Run, replay
from ..saving.undo import preview, undo
from ..sources.cluster import ClusterStore
from ..words import counted, listed, printable
from .messages import Account, Ticket
from .sending import Watch


def save(plan: Plan, activate: bool, ticket: Ticket) -> Account:
    watch = Watch(ticket)
    store, journal = ClusterStore(), Journal.on_leader()
    outcomes = apply(plan, store, journal, activate=activate, should_stop=watch.should_stop)
    activated = [each for each in outcomes if each.status == "activated"]
    unsure = sum(each.status == "unconfirmed" for each in outcomes)
    saved = sum(not each.changed_nothing for each in outcomes) - unsure
    tally = f"{saved} of {len(outcomes)} saved, {len(activated)} activated"
    advice = [describe_activation(device) for device in sorted({each.device for each in activated})]
    if any(each.status == "saved" for each in outcomes):
        advice.append("They are not in use until you activate them on the Calibrations page.")
    if saved or unsure:
        advice.append(f'This is run {plan.run}. The protocol "Undo a pooling run" reverses it.')
    return _account(f"{tally}, {unsure} unconfirmed" if unsure else tally, outcomes, watch, advice)


def runs_to_undo(device: str) -> dict[str, str]:
    """Label -> run, newest first, of those that may have something to undo."""
    return {
        _label(run): run.run
        for run in reversed(replay(Journal.on_leader().entries()))
        if any(file.device == device for file in run.files)
        and any(file.state not in NOT_EXPECTED for file in run.files)
    }


def preview_undo(run: str) -> Account:
    outcomes = preview(run, ClusterStore(), Journal.on_leader())
    return Account(title="Undo this run?", paragraphs=_messages(outcomes))


def undo_as_shown(run: str, shown: Account, ticket: Ticket) -> Account:
    if preview_undo(run) != shown:
        raise ShrinkageError("The Pioreactors have changed since you were shown this. Choose the run again.")
    watch = Watch(ticket)
    outcomes = undo(run, ClusterStore(), Journal.on_leader(), should_stop=watch.should_stop)
    removed = sum(each.status == "removed" for each in outcomes)
    return _account(f"{removed} of {len(outcomes)} removed", outcomes, watch)


def _label(run: Run) -> str:
    """What tells runs apart comes first, since a phone cuts the line short."""
    files = [file for file in run.files if file.state not in NOT_EXPECTED]
    activated = sum(file.was_activated for file in files)
    parts = (
        "" if run.label == run.run else run.label,
        listed(sorted({file.device for file in run.files})),
        f"{activated} activated" if activated else "not activated",
        f"{run.started_at:%Y-%m-%d %H:%M} UTC",
        counted(len(files), "calibration"),
        f"run {run.run}",
    )
    return printable(", ".join(filter(None, parts)))


def _account(tally: str, outcomes: Sequence[Outcome], watch: Watch, advice: Sequence[str] = ()) -> Account:
    if any(each.is_failure for each in outcomes):
        opening = "Stopped" if watch.has_stopped else "Not all went well"
    else:
        opening = "Finished"
    return Account(title=f"{opening}: {tally}", paragraphs=(*_messages(outcomes), *advice))


def _messages(outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    """Failures come first, since a dialog opens at its top."""
    return tuple(each.message for each in sorted(outcomes, key=lambda each: not each.is_failure))
