"""The values that the host allows for the settings of a calibration."""

import math
from collections.abc import Mapping
from typing import Any

from ..errors import ShrinkageError
from ..words import quoted
from .devices import UNKNOWN_VOLTAGE, device_of_type

# The choices are the host's own. It puts no upper limit on a number, so these are what hardware can do.
_CHOICES = {"angle": ("45", "90", "135", "180"), "pd_channel": ("1", "2", "3", "4")}
_RANGES = {
    "ir_led_intensity": (0.0, 100.0),
    "dc": (0.0, 100.0),
    "hz": (0.0, 1e6),
    "pwm_hz": (0.0, 1e6),
    "voltage": (UNKNOWN_VOLTAGE, 100.0),
}
SETTING_KEYS = (*_CHOICES, *_RANGES)


def as_number(value: object) -> float | None:
    """Text is accepted because YAML reads 1e-05, which has no point, as text."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        return float(value)
    except ValueError:
        return None
    except OverflowError:
        return math.inf


def host_value(key: str, value: object) -> str | float:
    """One of SETTING_KEYS, checked, and in the type that the host requires."""
    number = as_number(value)
    if key in _CHOICES:
        if number is not None and f"{number:g}" in _CHOICES[key]:
            return f"{number:g}"
        raise ShrinkageError(f"{key} is {quoted(value)}. Make it one of {', '.join(_CHOICES[key])}.")
    low, high = _RANGES[key]
    if number is not None and low <= number <= high:
        return number
    raise ShrinkageError(f"{key} is {quoted(value)}. Make it a number from {low:.0f} to {high:,.0f}.")


def host_settings(kind: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Check what the host requires of `kind`. Unknown keys, and other plugins' types, pass unchanged."""
    required = device_of_type(kind).defaults
    if missing := [key for key in required if key not in settings]:
        raise ShrinkageError(f"it lacks {', '.join(missing)}, which the host requires. Add what is missing.")
    return {key: host_value(key, value) if key in required else value for key, value in settings.items()}


def check_given(settings: Mapping[str, str]) -> dict[str, Any]:
    """The user's `--set KEY=VALUE` pairs, in the host's types."""
    checked = {}
    for written, value in settings.items():
        key = written.strip().lower().replace("-", "_")
        if key not in SETTING_KEYS:
            raise ShrinkageError(f"--set does not know {quoted(written)}. Use {', '.join(SETTING_KEYS)}.")
        try:
            checked[key] = host_value(key, value)
        except ShrinkageError as error:
            raise ShrinkageError(f"--set {error}") from None
    return checked
