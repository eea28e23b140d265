"""The settings that a calibration must carry to suit a unit as it is configured."""

from typing import Any

from ..errors import ShrinkageError
from ..words import quoted
from .devices import OTHER, device_named
from .record import Inventory, UnitSetup
from .settings import host_value

WIRING = "[od_config.photodiode_channel]"


class UnsuitableSetup(ShrinkageError):
    """No calibration of the device can suit the unit until its configuration changes."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem} {remedy}")
        self.problem, self.remedy = problem, remedy


def own_settings(inventory: Inventory, unit: str, device: str) -> dict[str, Any]:
    """For a unit with no calibration: from its configuration or, in files, from what the user has set."""
    known = device_named(device)
    if known is OTHER:
        raise ShrinkageError(f"the settings that its {device} needs are not known. Calibrate it once.")
    if setup := inventory.setups.get(unit):
        return configured_settings(setup, device)
    if missing := [key for key in known.configured if key not in inventory.given_settings]:
        options = " ".join(f"--set {key}=VALUE" for key in missing)
        raise ShrinkageError(f"the files do not hold its configuration. Give its settings (`{options}`).")
    return {key: value for key, value in inventory.given_settings.items() if key in known.defaults}


def configured_settings(setup: UnitSetup, device: str) -> dict[str, Any]:
    """Not the supply voltage, which is measured, or a pump's `hz` and `dc`, which a calibration sets."""
    match device_named(device).family:
        case "od":
            return _od_settings(setup, device.removeprefix("od"))
        case "stirring":
            return {"pwm_hz": _checked(setup, "pwm_hz", setup.pwm_hz, "[stirring.config]")}
        case "pump" if (role := device.removesuffix("_pump")) not in setup.pwm_roles:
            raise UnsuitableSetup(
                f"{setup.unit} has no {role} pump under [PWM] in its configuration.", "Add it there."
            )
    return {}


def _od_settings(setup: UnitSetup, angle: str) -> dict[str, Any]:
    unit, channels = setup.unit, [channel for channel, each in setup.angles.items() if each == angle]
    if len(channels) != 1:
        raise UnsuitableSetup(
            f"{unit} has {'several photodiodes' if channels else 'no photodiode'} at {angle}°.",
            f"Check {WIRING} in its configuration against how it is wired.",
        )
    if setup.ir_led_intensity == "auto":
        raise UnsuitableSetup(
            f"{unit}'s ir_led_intensity is auto, and an OD calibration holds at one intensity only.",
            "Set it to the calibration's number under [od_reading.config] in its configuration.",
        )
    return {
        "angle": angle,
        "pd_channel": _checked(setup, "pd_channel", channels[0], WIRING),
        "ir_led_intensity": _checked(
            setup, "ir_led_intensity", setup.ir_led_intensity, "[od_reading.config]"
        ),
    }


def _checked(setup: UnitSetup, key: str, value: str | None, section: str) -> str | float:
    try:
        return host_value(key, value)
    except ShrinkageError:
        found = f"no {key}" if value is None else f"an impossible {key}, {quoted(value)},"
        raise UnsuitableSetup(
            f"{setup.unit} has {found} under {section} in its configuration.", "Set it there."
        ) from None
