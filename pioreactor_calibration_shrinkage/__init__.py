"""Pool the calibrations of a Pioreactor cluster. The host imports this in every job, so it stays light."""

__version__ = "2.0.0"


def __dir__() -> list[str]:
    # The host turns each attribute whose name starts with `click_` into a `pio run` command.
    return [*globals(), "click_shrinkage"]


def __getattr__(name: str) -> object:
    if name != "click_shrinkage":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .cli.stand_in import StandIn

    return StandIn()
