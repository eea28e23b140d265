"""The command, under all three of its names."""

import click

from .arguments import Group
from .inputs import Inputs, input_options
from .undo import history, undo


@click.group(cls=Group, invoke_without_command=True, commands=[undo, history])
@input_options
@click.pass_context
def shrinkage(context: click.Context, inputs: Inputs) -> None:
    """Improve each Pioreactor's calibration with what the whole cluster measured."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
