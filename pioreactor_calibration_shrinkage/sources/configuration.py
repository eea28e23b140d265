"""What a unit's config.ini says about the settings that a calibration must carry."""

from collections.abc import Mapping
from typing import Any

from ..calibrations.devices import (
    device_named,
)
from ..calibrations.settings import host_value
from ..errors import ShrinkageError

Configuration = Mapping[str, Mapping[str, str | None]]


def settings_from(configuration: Configuration, unit: str, device: str) -> dict[str, Any]:
    """Only what the configuration knows.

    It never holds the supply voltage, which is measured, or a pump's `hz` and `dc`, which are chosen while
    calibrating. Those keys are absent from the result.
    """
    match device_named(device).family:
        case "od":
            return _od_settings(configuration, unit, device.removeprefix("od"))
        case "stirring":
            return {"pwm_hz": _setting(configuration, unit, "stirring.config", "pwm_hz")}
        case "pump":
            if (role := device.removesuffix("_pump")) not in configuration.get("PWM", {}).values():
                raise ShrinkageError(
                    f"{unit} has no {role} pump under [PWM] in its configuration. Add it there."
                )
            return {}
        case _:
            raise ShrinkageError(f"{unit}'s configuration does not describe {device}. Calibrate it once.")


def _od_settings(configuration: Configuration, unit: str, angle: str) -> dict[str, Any]:
    section = "od_config.photodiode_channel"
    channels = [channel for channel, value in configuration.get(section, {}).items() if value == angle]
    if not channels:
        raise ShrinkageError(f"{unit} has no photodiode at {angle}° under [{section}] in its configuration.")
    if len(channels) > 1:
        raise ShrinkageError(f"{unit} has two photodiodes at {angle}°. Calibrate the one that you use, once.")
    if configuration.get("od_reading.config", {}).get("ir_led_intensity") == "auto":
        raise ShrinkageError(
            f"{unit}'s ir_led_intensity is auto, and an OD calibration holds at one intensity only. "
            "Set a number under [od_reading.config] in its configuration."
        )
    return {
        "angle": angle,
        "pd_channel": host_value("pd_channel", channels[0]),
        "ir_led_intensity": _setting(configuration, unit, "od_reading.config", "ir_led_intensity"),
    }


def _setting(configuration: Configuration, unit: str, section: str, key: str) -> str | float:
    value = configuration.get(section, {}).get(key)
    if value is None:
        raise ShrinkageError(f"{unit} has no {key} under [{section}] in its configuration. Add it there.")
    try:
        return host_value(key, value)
    except ShrinkageError as error:
        raise ShrinkageError(f"in {unit}'s configuration, {error}") from None
