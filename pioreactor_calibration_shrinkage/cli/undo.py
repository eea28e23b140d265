"""The `undo` and `history` commands. They import on use, so that --help stays quick."""

from collections.abc import Sequence

import click

from ..errors import ShrinkageError
from . import console, signals
from .console import json_option


@click.command(short_help="Reverse a run.")
@click.argument("name", metavar="[RUN]", required=False)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@json_option
@click.pass_context
def undo(context: click.Context, name: str | None, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Reverse RUN, by default the last one that has not been undone.

    Removes the calibrations that it saved, and activates again what was active before. Whatever you have
    edited or activated since stays as it is.
    """
    from ..display.outcomes import announce_undo, describe_undo, undo_document
    from ..saving import undo as undoing
    from ..saving.journal import Journal
    from ..saving.outcomes import Outcome
    from ..sources.cluster import ClusterStore

    def report(outcomes: Sequence[Outcome]) -> None:
        if as_json:
            console.print_json(undo_document(run, outcomes, dry_run=dry_run))
        else:
            console.say(*describe_undo(run, outcomes, dry_run=dry_run))

    journal, store = Journal.on_leader(), ClusterStore()
    run = undoing.choose_run(name, store, journal)
    if dry_run:
        outcomes = undoing.preview(run.run, store, journal)
        report(outcomes)
        context.exit(console.exit_status(outcomes))
    if run.files and yes:
        (console.tell if as_json else console.say)(announce_undo(run))
    elif run.files:
        console.tell(*describe_undo(run, undoing.preview(run.run, store, journal), dry_run=True))
        if not console.confirm("Go ahead?"):
            raise ShrinkageError("Not confirmed, so nothing was changed.")
    outcomes = undoing.undo(run.run, store, journal, should_stop=signals.hold(), report=report)
    context.exit(console.exit_status(outcomes))


@click.command(short_help="List the runs.")
@json_option
def history(as_json: bool) -> None:
    """List the runs that were sent to the workers, newest first."""
    from ..display.outcomes import describe_history, history_document
    from ..saving.journal import Journal
    from ..saving.runs import replay

    runs = replay(Journal.on_leader().entries())
    if as_json:
        console.print_json(history_document(runs))
    else:
        console.say(*describe_history(runs))
