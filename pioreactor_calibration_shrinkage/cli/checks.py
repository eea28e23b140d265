"""The commands that only read: `validate`, `sensitivity`, `drift` and `vials`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click

from ..calibrations.record import Inventory
from ..options import parse_number
from . import console
from .arguments import Inputs, as_type, input_options, refuse_if

if TYPE_CHECKING:
    from ..checks.subject import Progress
    from ..fit import Fit
    from ..results import Result


@click.command()
@input_options
@click.option(
    "--folds",
    metavar="K",
    type=click.IntRange(min=2),
    help="Leave the reactors out in K groups. Default: one by one, unless there are more than a dozen.",
)
def validate(inputs: Inputs, folds: int | None) -> None:
    """How wrong will these curves be, and on a new reactor?"""
    _check(inputs, lambda fit, progress: fit.validate(folds, progress=progress))


@click.command()
@input_options
def sensitivity(inputs: Inputs) -> None:
    """Does the answer depend on a setting?"""
    _check(inputs, lambda fit, progress: fit.sensitivity(progress=progress))


@click.command()
@input_options
def vials(inputs: Inputs) -> None:
    """Which standards should I measure next?"""
    _check(inputs, lambda fit, progress: fit.next_vials(progress=progress))


@click.command()
@input_options
@click.option(
    "--beta",
    metavar="B",
    type=as_type(lambda text: parse_number(text, "a number of 0 or more", low=0)),
    help="What a change point costs, in noise variances. Higher finds fewer. Default: 2 ln n + 3.",
)
def drift(inputs: Inputs, beta: float | None) -> None:
    """What changed, and when?

    It follows all of each unit's like calibrations, for OD too, unless you give --no-history.
    """
    from .inventory import load

    options = inputs.options
    refuse_if(
        options.keep or options.drop or options.correct,
        "drift reads calibrations as they were recorded. Leave out --keep, --drop and --correct.",
    )
    inventory = load(inputs)

    from ..checks.drift import drift
    from ..pooling.scope import options_by_device

    _show(
        [drift(inventory, each, beta) for each in options_by_device(inventory, options).values()],
        (),
        inventory,
        inputs,
    )


def _check(inputs: Inputs, ask: Callable[["Fit", "Progress"], "Result"]) -> None:
    from .inventory import load

    inventory = load(inputs)  # first, so that numpy loads while the workers answer

    from ..analysis import pool_devices

    fits = pool_devices(inventory, inputs.options, for_checks=not inputs.report)
    console.tell(*(note for fit in fits for note in fit.notes))
    with console.progress("Checking") as progress:
        results = [ask(fit, progress) if fit.subjects else fit for fit in fits]
    _show(results, fits, inventory, inputs)


def _show(results: Sequence["Result"], fits: Sequence["Fit"], inventory: Inventory, inputs: Inputs) -> None:
    from ..results import document, require_pools
    from .inventory import program

    require_pools(results)
    if inputs.report:
        from ..display.report import check_report, command_line

        context = click.get_current_context()
        own = [
            f"--{name}={value}"
            for name in ("folds", "beta")
            if (value := context.params.get(name)) is not None
        ]
        command = command_line([*program(inputs, str(context.command.name)), *own], inputs.options)
        console.save_report(check_report(results, fits, inventory, command), inputs.report)
    if inputs.as_json:
        console.print_json(document(results, inventory))
    else:
        console.show(results, details=inputs.details)
    raise click.exceptions.Exit(console.exit_status((), some_unreachable=bool(inventory.unreachable)))


COMMANDS = (validate, sensitivity, drift, vials)
