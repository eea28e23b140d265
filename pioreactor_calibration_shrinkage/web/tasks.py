"""The short-lived process: one task on stdin, one reply on stdout. Undo still needs no numpy here."""

import contextlib
import os
import sys

import msgspec

from ..errors import ShrinkageError
from ..libraries import require_libraries
from ..loading import fetch
from ..saving.plan import Plan
from . import proposals, writing
from .messages import ListRuns, MakePage, MakePreview, MakeSurvey, PreviewUndo, Reply, Save, Task, Undo

NICENESS = 10  # the leader may be running experiments


def perform(task: Task) -> object:
    match task:
        case MakePage(view):
            inventory = fetch(units=view.options.units, exclude=view.options.exclude)
            from .document import document  # only now is numpy known to be there

            return document(view, inventory)
        case MakeSurvey(options):
            return proposals.survey(options)
        case MakePreview(options, picks):
            return proposals.preview(options, picks)
        case Save(plan, activate, ticket):
            return writing.save(msgspec.convert(plan, Plan), activate, ticket)
        case ListRuns(device):
            return writing.runs_to_undo(device)
        case PreviewUndo(run):
            return writing.preview_undo(run)
        case Undo(run, shown, ticket):
            return writing.undo_as_shown(run, shown, ticket)
        case _:
            require_libraries()
            from . import measuring

            return measuring.perform(task)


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
