"""Reading the calibrations that the command line names, and the command that would read them again."""

from ..calibrations.record import Inventory
from ..libraries import require_libraries
from ..loading import PROGRAM_ON_LEADER, fetch_while_importing, read, simulate
from . import console
from .arguments import Inputs


def load(inputs: Inputs) -> Inventory:
    """Says who could not be reached, and what was passed over."""
    require_libraries()
    device, units, exclude = inputs.options.device, inputs.options.units, inputs.options.exclude
    if inputs.is_demo:
        inventory = simulate(inputs.options)
        console.tell(f"This is {inventory.origin}, calibrated with a few slips.", "")
    elif inputs.paths:
        inventory = read(
            *inputs.paths,
            device=device,
            units=units,
            exclude=exclude,
            settings=dict(inputs.settings),
            columns=inputs.columns,
            sheet=inputs.sheet,
        )
    else:
        with console.progress("Reading calibrations") as progress:
            inventory = fetch_while_importing(inputs.options, progress, ".display.terminal", ".saving.apply")
    console.tell(*inventory.unreachable.values(), *inventory.notes)
    return inventory


def program(inputs: Inputs, *subcommand: str) -> list[str]:
    """The start of a command line that reads the same calibrations."""
    if inputs.is_demo:
        return ["pio-shrinkage", "demo"]
    files = [
        *(f"--from={path}" for path in inputs.paths),
        *(f"--set={'='.join(each)}" for each in inputs.settings),
        *(f"--column={'='.join(each)}" for each in inputs.columns),
        *([f"--sheet={inputs.sheet}"] if inputs.sheet else []),
    ]
    return [*(["pio-shrinkage"] if files else PROGRAM_ON_LEADER), *subcommand, *files]
