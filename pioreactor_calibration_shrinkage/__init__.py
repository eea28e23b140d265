"""Pool the calibrations of a Pioreactor cluster. The host imports this in every job, so it stays light."""

import sys

__version__ = "2.0.0"

# The host's web server and its task queue load these, and no job does.
_WEB_MODULES = ("pioreactor.web.app", "pioreactor.web.tasks")


def __dir__() -> list[str]:
    # The host turns each attribute whose name starts with `click_` into a `pio run` command.
    return [*globals(), "click_shrinkage"]


def __getattr__(name: str) -> object:
    if name != "click_shrinkage":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .cli.stand_in import StandIn

    return StandIn()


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
