"""The command, under all three of its names."""

import click

from . import console
from .undo import history, undo


@click.group(cls=console.Group, invoke_without_command=True, commands=[undo, history])
@click.pass_context
def shrinkage(context: click.Context) -> None:
    """Improve each Pioreactor's calibration with what the whole cluster measured."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
