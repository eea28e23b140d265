"""Pool the calibrations of a Pioreactor cluster. The host imports this in every job, so it stays light."""

import sys

TYPE_CHECKING = False  # importing typing for it would cost more than all the rest
if TYPE_CHECKING:
    from .analysis import pool
    from .calibrations.record import Calibration, Inventory
    from .errors import OptionError, ShrinkageError
    from .fit import Fit
    from .loading import fetch, read
    from .options import Options
    from .pooling.curve import Curve, Reading
    from .results import Finding
    from .saving.plan import Plan

__version__ = "3.1.0"
__all__ = [
    "Calibration",
    "Curve",
    "Finding",
    "Fit",
    "Inventory",
    "OptionError",
    "Options",
    "Plan",
    "Reading",
    "ShrinkageError",
    "fetch",
    "pool",
    "read",
]

# Where the public names are. Each is loaded on first use.
_MODULES = {
    "analysis": ("pool",),
    "calibrations.record": ("Calibration", "Inventory"),
    "errors": ("OptionError", "ShrinkageError"),
    "fit": ("Fit",),
    "loading": ("fetch", "read"),
    "options": ("Options",),
    "pooling.curve": ("Curve", "Reading"),
    "results": ("Finding",),
    "saving.plan": ("Plan",),
}

# The host's web server and its task queue load these, and no job does.
_WEB_MODULES = ("pioreactor.web.app", "pioreactor.web.tasks")


def __dir__() -> list[str]:
    # The host turns each attribute whose name starts with `click_` into a `pio run` command.
    return [*globals(), *__all__, "click_shrinkage"]


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name == "click_shrinkage":
        return import_module(".cli.stand_in", __name__).StandIn()
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _join_web() -> None:
    try:
        from .web.registration import register

        register()
    except Exception as error:  # no fault of ours may stop the host
        print(f"{__name__} could not add its page and protocols: {error!r}", file=sys.stderr)


class _WebWatcher:
    """Finds no module. It sees a process become a web server after it has loaded this plugin."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in _WEB_MODULES:
            _join_web()


if any(name in sys.modules for name in _WEB_MODULES):
    _join_web()
else:
    sys.meta_path.insert(0, _WebWatcher)
