"""The commands that only read: `validate`, `sensitivity`, `drift` and `vials`."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ..calibrations.record import Inventory
from . import console
from .inputs import Inputs, input_options
from .values import refuse_if

if TYPE_CHECKING:
    from ..analysis.drift import DriftAnalysis
    from ..analysis.results import Analysis
    from ..display.blocks import Section


@click.command()
@input_options
@click.option(
    "--folds",
    metavar="K",
    type=click.IntRange(min=2),
    help="Leave the reactors out in K groups. Default: one by one, unless there are more than a few dozen.",
)
def validate(inputs: Inputs, folds: int | None) -> None:
    """How wrong will these curves be, and on a new reactor?"""
    analysis, inventory = _fit(inputs)

    from ..display.validation import validation_sections

    _show(validation_sections(analysis, folds), analysis, inventory, inputs)


@click.command()
@input_options
def sensitivity(inputs: Inputs) -> None:
    """Does the answer depend on a setting?"""
    analysis, inventory = _fit(inputs)

    from ..display.sensitivity import sensitivity_sections

    _show(sensitivity_sections(analysis), analysis, inventory, inputs)


@click.command()
@input_options
def vials(inputs: Inputs) -> None:
    """Which standards should I measure next?"""
    analysis, inventory = _fit(inputs)

    from ..display.vials import vials_sections

    _show(vials_sections(analysis), analysis, inventory, inputs)


@click.command()
@input_options
@click.option(
    "--beta",
    metavar="B",
    type=float,
    help="What a change point costs, in noise variances. Higher finds fewer. Default: 2 ln n + 3.",
)
def drift(inputs: Inputs, beta: float | None) -> None:
    """What changed, and when?

    It follows all of each unit's like calibrations, for OD too, unless you give --no-history.
    """
    from .loading import devices_for, drift_for, fetch, open_source, selection_for

    refuse_if(beta is not None and not 0 <= beta < math.inf, "--beta must be a number of 0 or more.")
    refuse_if(
        inputs.keep or inputs.drop,
        "drift reads calibrations as they were recorded. Leave out --keep and --drop.",
    )
    source = open_source(inputs)
    inventory = fetch(source, inputs)
    devices = devices_for(inputs, inventory)
    if inputs.use:
        selection_for(inputs, inventory, devices)  # it refuses a name that is not there

    from ..display.drift import drift_sections

    analysis = drift_for(inputs, inventory, devices, beta)
    _show(drift_sections(analysis), analysis, inventory, inputs)


def _fit(inputs: Inputs) -> tuple["Analysis", Inventory]:
    """Import a view only after this, so that numpy loads while the workers answer."""
    from .loading import load

    loaded = load(inputs)

    from ..analysis.analyse import analyse

    return analyse(loaded.selection, loaded.options), loaded.inventory


def _show(
    sections: Sequence["Section"], analysis: "Analysis | DriftAnalysis", inventory: Inventory, inputs: Inputs
) -> None:
    from ..display.left_alone import left_alone_warnings
    from ..display.terminal import render_blocks
    from .loading import require_pools

    left_alone = analysis.left_alone
    require_pools(sections, left_alone)
    if inputs.report:
        from .reporting import evidence_page, save_page

        save_page(evidence_page(sections, analysis, inventory, inputs, _this_command()), inputs.report)
    console.show(sections, as_json=inputs.as_json, unreachable=inventory.unreachable, left_alone=left_alone)
    if left_alone and not inputs.as_json:
        click.echo(f"\n{render_blocks(left_alone_warnings(left_alone))}")
    raise click.exceptions.Exit(console.exit_status((), some_unreachable=bool(inventory.unreachable)))


def _this_command() -> list[str]:
    """Its name, and the options that only it has."""
    context = click.get_current_context()
    own = {name: value for name, value in context.params.items() if name not in Inputs.__struct_fields__}
    options = [f"--{name}={value}" for name, value in own.items() if value is not None]
    return [str(context.command.name), *options]


COMMANDS = (validate, sensitivity, drift, vials)
