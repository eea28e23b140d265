"""From the host's descriptions of a unit to the facts that bear on its calibrations."""

from collections.abc import Mapping

from ..calibrations.record import UnitSetup
from ..words import printable

Configuration = dict[str, dict[str, str | None]]

NO_REFERENCE = "no REF photodiode"

# The host describes each model's photodiodes apart, so each is a kind of its own. These two differ only
# in how hot they may get.
_SAME_OPTICS = {"pioreactor_20ml v1.0", "pioreactor_20ml v1.1"}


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
