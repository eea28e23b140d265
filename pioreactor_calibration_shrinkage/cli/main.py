"""The command, under all three of its names. It imports on use, so that --help and `undo` stay quick."""

import atexit
import gc
import os
from contextlib import nullcontext
from functools import partial
from typing import Any

import click
from msgspec.structs import replace

from .. import __version__
from .arguments import (
    Group,
    Inputs,
    Saving,
    activate_option,
    dry_run_option,
    input_options,
    label_option,
    out_option,
    refuse_if,
    yes_option,
)
from .checks import COMMANDS
from .measure import measure
from .reread import reread
from .undo import history, undo


@click.group(cls=Group, invoke_without_command=True, commands=[measure, reread, undo, history, *COMMANDS])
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
    atexit.register(gc.freeze)  # or Python searches all that is loaded for garbage as it exits, slowly
    if context.invoked_subcommand is not None:
        return
    saving = Saving(**given)
    refuse_if(
        saving.activate and (saving.out or inputs.paths),
        "--activate is for the cluster, and files cannot be active. Leave it out, or --from and --out.",
    )
    refuse_if(
        inputs.paths and saving.yes and not saving.out and not saving.dry_run,
        "What is read with --from is never sent to a cluster. Add --out DIR, or --dry-run.",
    )
    from ..saving.bookmark import preparing_run

    is_local = saving.dry_run or saving.out or inputs.paths
    with nullcontext() if is_local else preparing_run(asks=saving.asks):  # before the slow imports
        status = _run(inputs, saving)
    context.exit(status)


@shrinkage.command(short_help="Try it on a simulated cluster.")
@partial(input_options, with_files=False)
@yes_option
@dry_run_option
@label_option
@out_option
@click.pass_context
def demo(context: click.Context, /, inputs: Inputs, **given: Any) -> None:
    """Run the wizard on a simulated cluster. It needs no Pioreactor, and writes nothing without --out."""
    context.exit(_run(replace(inputs, is_demo=True), Saving(**given)))


def _run(inputs: Inputs, saving: Saving) -> int:
    from .inventory import load

    if inputs.paths and saving.asks:
        from .columns import load_asking

        inventory, inputs = load_asking(inputs)
    else:
        inventory = load(inputs)  # first, so that numpy loads while the workers answer

    from .run import run

    return run(inventory, inputs, saving)
