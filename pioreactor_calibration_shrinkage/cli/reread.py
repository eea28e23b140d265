"""The command `reread`."""

import sys
from contextlib import AbstractContextManager, suppress
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from ..calibrations.devices import OD, device_named
from ..errors import ShrinkageError
from ..options import EVERY_UNIT
from ..words import quoted
from . import console
from .arguments import Inputs, input_options, refuse_if
from .signals import stop_like_ctrl_c

if TYPE_CHECKING:
    from ..rereading.experiments import Experiment


@click.command(short_help="Read an experiment again with the new OD curves.")
@click.argument("source", metavar="EXPERIMENT|FILE", required=False)
@click.option("--to", metavar="FILE.csv", required=True, type=click.Path(path_type=Path), help="The result.")
@click.option(
    "--was",
    metavar="raw|NAME",
    multiple=True,
    help="What the values are, if the export lacks raw_od_readings: raw signals, or ODs by the calibration "
    "of this name. UNIT=NAME says it for one unit.",
)
@input_options
@click.pass_context
def reread(
    context: click.Context, /, inputs: Inputs, source: str | None, to: Path, was: tuple[str, ...]
) -> None:
    """Read an experiment again with the new OD curves, and write it as a CSV file.

    Give the experiment's name, on the leader, or its export: a zip or a CSV file. No Pioreactor is changed.
    """
    if source is None:  # --from takes every path that follows it
        refuse_if(len(inputs.paths) < 2, "Name the experiment, or the file that it was exported to.")
        source, inputs = str(inputs.paths[-1]), replace(inputs, paths=inputs.paths[:-1])
    options = replace(inputs.options, device=inputs.options.device or OD.family)
    refuse_if(device_named(options.device) is not OD, "reread is for OD. Give an angle (`--device od90`).")
    given = {unit or EVERY_UNIT: name for unit, _, name in (each.rpartition("=") for each in was)}
    refuse_if(len(given) < len(was), "--was says two things of one unit. Give each as UNIT=NAME.")
    stop_like_ctrl_c()  # so that no half of a file is left

    from ..analysis import pool_devices
    from ..display.rereading import reread_section
    from ..display.terminal import render
    from ..rereading.output import check_target
    from ..rereading.reread import reread
    from ..results import plain, require_pools
    from .inventory import load

    check_target(to, [Path(source), *inputs.paths, *filter(None, [inputs.report])])
    with _experiment(source) as experiment:
        inventory = load(inputs)
        require_pools(fits := pool_devices(inventory, options))
        if strangers := given.keys() - {EVERY_UNIT, *inventory.units}:
            raise ShrinkageError(f"There is no unit {quoted(min(strangers))}. Check its name (`--was`).")
        console.tell(*(note for fit in fits for note in fit.notes))
        if was and experiment.raw is not None:
            console.tell("The raw signals are there, so `--was` is not needed, and is not used.")
        with click.progressbar(
            length=experiment.work, file=sys.stderr if sys.stderr.isatty() else StringIO()
        ) as bar:
            result = reread(experiment, fits, to, given, bar.update)
    section = reread_section(result)
    if inputs.as_json:
        console.print_json(plain(result) | {"unreachable": inventory.unreachable})
    else:
        click.echo(render([section], details=inputs.details))
    if inputs.report:
        from ..display.html import Page

        origin = f"With the curves pooled from {inventory.origin}."
        console.save_report(Page(title="Read again", origin=origin, parts=(section,)), inputs.report)
    is_partial = inventory.unreachable or not any(each.rows_read for each in result.series)
    context.exit(console.PARTLY_DONE if is_partial else console.DONE)


def _experiment(source: str) -> AbstractContextManager["Experiment"]:
    """A file comes before an experiment of the same name. A folder does only if it is an unpacked export."""
    from ..rereading.database import from_database
    from ..rereading.experiments import RAW, READINGS, from_export
    from ..sources.host import Host

    path = Path(source)
    with suppress(OSError):  # a name may be too long for a file's
        if path.is_file() or (path / READINGS).is_dir() or (path / RAW).is_dir():
            return from_export(path)
    try:
        return from_database(Host().database, source)
    except ShrinkageError:
        raise ShrinkageError(
            f"There is no exported file {quoted(source)}. Only the leader can read an experiment by its name."
        ) from None
