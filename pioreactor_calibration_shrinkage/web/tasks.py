"""The short-lived process: one task on stdin, one reply on stdout. Undo still needs no numpy here."""

import contextlib
import os
import sys
from collections.abc import Sequence

import msgspec

from ..display.outcomes import describe_run, describe_saving, describe_undo
from ..errors import ShrinkageError
from ..saving.apply import apply
from ..saving.journal import Journal
from ..saving.outcomes import Outcome
from ..saving.plan import Plan
from ..saving.runs import replay
from ..saving.undo import choose_run, undo
from ..sources.cluster import ClusterStore
from . import proposals
from .messages import Account, ListRuns, MakePage, MakePreview, MakeSurvey, Reply, Save, Task, Undo

NICENESS = 10  # the leader may be running experiments


def perform(task: Task) -> object:
    match task:
        case MakePage(choices):
            return proposals.document(choices)
        case MakeSurvey(device):
            return proposals.survey(device)
        case MakePreview(choices):
            return proposals.preview(choices)
        case Save(plan, activate):
            return _save(msgspec.convert(plan, Plan), activate)
        case ListRuns(device):
            return _runs(device)
        case Undo(run, dry_run):
            return _undo(run, dry_run)


def _save(plan: Plan, activate: bool) -> Account:
    outcomes = apply(plan, ClusterStore(), Journal.on_leader(), activate=activate)
    routine = {each.message for each in outcomes if not each.is_failure}  # these would bury a failure
    return _account([text for text in describe_saving(plan.run, outcomes) if text not in routine], outcomes)


def _runs(device: str) -> dict[str, str]:
    """Label -> run, newest first, of those that may have something to undo."""
    return {
        describe_run(run): run.run
        for run in reversed(replay(Journal.on_leader().entries()))
        if any(file.device == device for file in run.files)
        and any(file.state not in ("removed", "refused") for file in run.files)
    }


def _undo(name: str, dry_run: bool) -> Account:
    journal, store = Journal.on_leader(), ClusterStore()
    run = choose_run(name, store, journal)
    outcomes = undo(run.run, store, journal, dry_run=dry_run)
    return _account(describe_undo(run, outcomes, dry_run=dry_run), outcomes)


def _account(paragraphs: Sequence[str], outcomes: Sequence[Outcome]) -> Account:
    return Account(paragraphs=tuple(paragraphs), has_failures=any(each.is_failure for each in outcomes))


def main() -> None:
    os.nice(NICENESS)
    task = msgspec.json.decode(sys.stdin.buffer.read(), type=Task)
    with contextlib.redirect_stdout(sys.stderr):  # whatever the host prints must not garble the reply
        try:
            reply = Reply(perform(task))
        except ShrinkageError as error:
            reply = Reply(refusal=str(error))
    sys.stdout.buffer.write(msgspec.json.encode(reply))


if __name__ == "__main__":
    main()
