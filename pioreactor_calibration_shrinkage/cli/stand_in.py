"""What `pio` holds in place of the command, so that its other commands and jobs load none of our code."""

from typing import Any

import click

SUMMARY = "pool the cluster's calibrations"


class StandIn(click.Command):
    """Has a name and a summary for listings, and hands over to the real command once it is called."""

    def __init__(self) -> None:
        super().__init__("shrinkage", short_help=SUMMARY)

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        try:
            from .main import shrinkage
        except ImportError as error:
            raise click.ClickException(
                f"pioreactor-calibration-shrinkage could not be loaded: {error}. Install it again."
            ) from error
        return shrinkage.make_context(info_name, args, parent, **extra)
