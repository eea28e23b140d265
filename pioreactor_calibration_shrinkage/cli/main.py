"""The command, under all three of its names."""

import click


@click.group(invoke_without_command=True)
@click.pass_context
def shrinkage(context: click.Context) -> None:
    """Improve each Pioreactor's calibration with what the whole cluster measured."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())
