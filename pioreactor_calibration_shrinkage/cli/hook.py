"""Attach the command to `pio calibrations`.

That group loads plugins only after click has looked the subcommand up, so an entry point comes too late.
The .pth file at the wheel's root calls `install` as Python starts, if "calibrations" is on the command line.
"""

import atexit
import contextlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

HOST_MODULE = "pioreactor.cli.calibrations"
# With any of these, `--yes` is not for the main command, or that writes to no worker.
NOT_A_RUN = {"undo", "demo", "measure", "--dry-run", "--out", "--from", "--help"}


class AttachingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        with contextlib.suppress(Exception):  # no fault of ours may break the host's own commands
            from .stand_in import StandIn

            module.calibration.add_command(StandIn())


class Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != HOST_MODULE:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = AttachingLoader(spec.loader.name, spec.loader.path)
        return spec


def install() -> None:
    # Python reads a virtual environment's .pth files twice.
    if not os.environ.get("SKIP_PLUGINS") and Finder not in sys.meta_path:
        sys.meta_path.insert(0, Finder)
        with contextlib.suppress(Exception):
            _bookmark_early()


def _bookmark_early() -> None:
    """`pio` is slow to load. If a run is cut off meanwhile, `undo` must not take the run before it."""
    words = {word.partition("=")[0] for word in sys.orig_argv}
    if "shrinkage" in words and words & {"--yes", "-y"} and not words & NOT_A_RUN:
        from ..saving.bookmark import mark_new_run

        withdraw = mark_new_run()
        # Once the command has loaded, it keeps a bookmark of its own.
        atexit.register(lambda: f"{__package__}.main" in sys.modules and withdraw())
