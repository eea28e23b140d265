"""Getting calibrations: from files or a table, from the cluster, or from a simulated one."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import wait
from importlib import import_module
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from .calibrations.record import Inventory
from .libraries import require_libraries
from .options import Options
from .sources.threads import Progress, in_background
from .words import counted, listed

PROGRAM_ON_LEADER = ("pio", "calibrations", "shrinkage")


def read(
    *sources: Any,
    device: str | None = None,
    units: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    settings: Mapping[str, Any] | None = None,
    columns: Mapping[str, Any] | Iterable[str | tuple[str, str]] = (),
    sheet: str | None = None,
) -> Inventory:
    """Read folders, zips, YAML files or tables. `settings` gives what a table does not say.

    `columns` says which column is which, as in {"unit": "Bench", "x": "Truth", "y": ["Read A", "Read B"]}.
    """
    from .sources.files import FileStore

    store = FileStore(sources, device=device, settings=settings or {}, columns=columns, sheet=sheet)
    names = [
        Path(each).name or str(each) if isinstance(each, str | os.PathLike) else "a table" for each in sources
    ]
    options = Options.parse(device=device, units=units, exclude=exclude)
    return _described(
        store.fetch(options.units, options.exclude), options, f"{{}} in {listed(names, most=3)}"
    )


def fetch(
    device: str | None = None,
    *,
    units: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    progress: Progress | None = None,
) -> Inventory:
    """Read the cluster's calibrations, on its leader. A worker that does not answer is in `unreachable`."""
    return fetch_while_importing(Options.parse(device=device, units=units, exclude=exclude), progress)


def fetch_while_importing(options: Options, progress: Progress | None, *modules: str) -> Inventory:
    """The wait for the workers is spent on loading numpy and the fit, and then these of our modules."""
    from .sources.cluster import ClusterStore

    store = ClusterStore()
    require_libraries()
    importing = in_background(lambda: [import_module(name, __package__) for name in (".analysis", *modules)])
    try:
        inventory = store.fetch(options.units, options.exclude, progress)
    finally:
        wait([importing])  # Python must not exit in the middle of loading an extension
    return _described(inventory, options, "the cluster of {}")


def simulate(options: Options) -> Inventory:
    """The demo's cluster."""
    from .sources.simulated import SimulatedStore

    inventory = SimulatedStore().fetch(options.units, options.exclude)
    return _described(inventory, options, "a simulated cluster of {}")


def _described(inventory: Inventory, options: Options, origin: str) -> Inventory:
    """With what was asked for, and where it came from. The number of units goes into `origin` at {}."""
    origin = origin.replace("{}", counted(len(inventory.units), "unit"), 1)
    return replace(inventory, device=options.device, excluded=options.exclude, origin=origin)
