"""A unit's configuration: the facts that bear on its calibrations, and the settings that suit it."""

from collections.abc import Mapping
from typing import Any

from ..errors import ShrinkageError
from ..words import printable, quoted
from .devices import OTHER, device_named
from .record import Inventory, UnitSetup
from .settings import host_value

Configuration = dict[str, dict[str, str | None]]

NO_REFERENCE = "no REF photodiode"
WIRING = "[od_config.photodiode_channel]"

# The host describes each model's photodiodes apart, so each is a kind of its own. These two differ only
# in how hot they may get.
_SAME_OPTICS = {"pioreactor_20ml v1.0", "pioreactor_20ml v1.1"}


class UnsuitableSetup(ShrinkageError):
    """No calibration of the device can suit the unit until its configuration changes."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem} {remedy}")
        self.problem, self.remedy = problem, remedy


def model_text(name: str | None, version: str | None) -> str:
    """Equal for units whose OD curves may be pooled."""
    text = printable(f"{name} v{version}") if name else "no reactor model set"
    return "pioreactor_20ml v1.0 or v1.1" if text in _SAME_OPTICS else text


def setup_from(
    unit: str, configuration: Configuration, calibrated_channels: Mapping[str, str], *, is_fused: bool
) -> UnitSetup:
    def section(name: str) -> dict[str, str]:
        return {key: value for key, value in configuration.get(name, {}).items() if value}

    photodiodes, reading = section("od_config.photodiode_channel"), section("od_reading.config")
    # As in the host's OD job: any value but "unity" means classic, and neither applies without a REF.
    normalization = "unity" if reading.get("ref_normalization") == "unity" else "classic"
    return UnitSetup(
        unit=unit,
        angles={channel: angle for channel, angle in photodiodes.items() if angle != "REF"},
        ir_led_intensity=reading.get("ir_led_intensity"),
        signal_scale=f"ref_normalization {normalization}" if "REF" in photodiodes.values() else NO_REFERENCE,
        pwm_hz=section("stirring.config").get("pwm_hz"),
        pwm_roles=tuple(section("PWM").values()),
        calibrated_channels=dict(calibrated_channels),
        has_fused_estimator=is_fused,
    )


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
