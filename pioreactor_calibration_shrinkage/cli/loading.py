"""From the user's inputs to what the analysis takes. The heavy imports happen while the workers answer."""

from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from datetime import UTC, datetime
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec import Struct

from ..calibrations.choosing import NO_PICKS, devices_found, resolve_devices, select
from ..calibrations.pools import LeftAlone, Selection
from ..calibrations.record import Inventory
from ..errors import ShrinkageError
from ..libraries import require_libraries
from ..sources.interface import Source
from ..sources.threads import in_background
from . import console
from .inputs import Inputs

if TYPE_CHECKING:
    from ..analysis.drift import DriftAnalysis
    from ..analysis.results import Options

_HEAVY_MODULES = ("..analysis.analyse", "..display.preview", "..display.terminal")


class Loaded(Struct, frozen=True, kw_only=True):
    inventory: Inventory
    selection: Selection
    options: "Options"

    @property
    def exit_status(self) -> int:
        """For a command that only reads."""
        return console.exit_status((), some_unreachable=bool(self.inventory.unreachable))


def load(inputs: Inputs) -> Loaded:
    """For a command that asks nothing: no --device means all. Problems and notes go to stderr."""
    source = open_source(inputs)
    inventory = fetch(source, inputs)
    selection = selection_for(inputs, inventory, devices_for(inputs, inventory))
    console.tell(*selection.notes)
    require_pools(selection.pools, selection.left_alone)
    return Loaded(inventory=inventory, selection=selection, options=options_for(inputs))


def open_source(inputs: Inputs) -> Source:
    if inputs.paths:
        from ..sources.files import FileStore

        return FileStore(inputs.paths, device=inputs.device, settings=dict(inputs.settings))
    from ..sources.cluster import ClusterStore

    return ClusterStore()


def fetch(source: Source, inputs: Inputs) -> Inventory:
    """Says who could not be reached, and what was passed over."""
    require_libraries()
    importing = in_background(lambda: [import_module(name, __package__) for name in _HEAVY_MODULES])
    try:
        with console.progress("Reading calibrations") as progress:
            inventory = source.fetch(inputs.units, inputs.exclude, progress)
    finally:
        wait([importing])  # Python must not exit in the middle of loading an extension
    console.tell(*inventory.unreachable.values(), *inventory.notes)
    return inventory


def devices_for(inputs: Inputs, inventory: Inventory) -> tuple[str, ...]:
    if inputs.device is not None:
        return resolve_devices(inventory, inputs.device)
    if not (found := devices_found(inventory)):
        raise ShrinkageError("No calibration was found. Calibrate at least two units first.")
    return found


def selection_for(
    inputs: Inputs,
    inventory: Inventory,
    devices: Sequence[str],
    picks: Mapping[tuple[str, str], str | None] = NO_PICKS,
) -> Selection:
    """`picks` maps (unit, device) to the name of a calibration, or to None to skip it."""
    return select(
        inventory,
        devices,
        use=dict(inputs.use),
        picks={key: name for key, name in picks.items() if name},
        skip=[key for key, name in picks.items() if name is None],
        history=inputs.history,
        include_uncalibrated=inputs.include_uncalibrated,
    )


def options_for(inputs: Inputs) -> "Options":
    from ..analysis.readings import Point
    from ..analysis.results import Options
    from ..stats.problem import Settings

    return Options(
        settings=Settings(
            model=inputs.model,
            degree=inputs.degree,
            lambda_a=inputs.lambda_a,
            operator_error=inputs.operator_error,
        ),
        keep=tuple(Point(*point) for point in inputs.keep),
        drop=tuple(Point(*point) for point in inputs.drop),
    )


def drift_for(
    inputs: Inputs, inventory: Inventory, devices: Sequence[str], beta: float | None = None
) -> "DriftAnalysis":
    from ..analysis.drift import analyse_drift
    from ..analysis.histories import select_histories

    history = inputs.history is not False
    selection = select_histories(inventory, devices, use=dict(inputs.use), history=history)
    return analyse_drift(selection, options_for(inputs), datetime.now(UTC), beta)


def require_pools(pools: Sequence[object], left_alone: Sequence[LeftAlone]) -> None:
    """Takes a Selection's or an Analysis's. Raises, with each unit's reason, if there is no pool."""
    from ..display.left_alone import describe_left_alone

    if not pools:
        raise ShrinkageError("\n".join(["There is nothing to pool.", *describe_left_alone(left_alone)]))
