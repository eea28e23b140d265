"""The command, under all three of its names. It imports on use, so that --help and `undo` stay quick."""

import os
from contextlib import nullcontext
from typing import Any

import click

from .. import __version__
from .arguments import Group
from .demo import demo
from .evidence import COMMANDS
from .inputs import Inputs, input_options
from .saving import Saving, activate_option, dry_run_option, label_option, out_option, yes_option
from .undo import history, undo
from .values import refuse_if


@click.group(cls=Group, invoke_without_command=True, commands=[demo, undo, history, *COMMANDS])
@input_options
@yes_option
@dry_run_option
@activate_option
@label_option
@out_option
@click.version_option(__version__, message="%(version)s")
@click.pass_context
def shrinkage(context: click.Context, /, inputs: Inputs, **given: Any) -> None:
    """Improve each Pioreactor's calibration with what the whole cluster measured.

    With no command, it asks which calibrations to use, shows what would change, and saves new ones if you
    agree. It overwrites nothing, and `undo` reverses it.
    """
    # The matrices are small, so more threads only cost time, and a leader may be running experiments.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if context.invoked_subcommand is None:
        from ..saving.bookmark import preparing_run

        saving = _checked(Saving(**given), inputs)
        is_local = saving.dry_run or saving.out or inputs.paths
        with nullcontext() if is_local else preparing_run(asks=saving.asks):  # before the slow imports
            from .run import run

            status = run(inputs, saving)
        context.exit(status)


def _checked(saving: Saving, inputs: Inputs) -> Saving:
    refuse_if(
        saving.activate and (saving.out or inputs.paths),
        "--activate is for the cluster, and files cannot be active. Leave it out, or --from and --out.",
    )
    refuse_if(
        inputs.paths and saving.yes and not saving.out and not saving.dry_run,
        "What is read with --from is never sent to a cluster. Add --out DIR, or --dry-run.",
    )
    return saving
