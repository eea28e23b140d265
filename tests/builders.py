"""Small calibrations for tests. Any field can be overridden, and `day` sets the date."""

import zlib
from datetime import UTC, datetime, timedelta

from pioreactor_calibration_shrinkage.calibrations.record import Calibration, Inventory, Poly

START = datetime(2026, 3, 2, tzinfo=UTC)


def _build(unit, name, day, defaults, overrides):
    """Each unit and name gets its own slope, so that none looks like a copy."""
    slope = 0.8 + zlib.crc32(f"{unit}/{name}".encode()) / 2**32 * 0.4
    fields = {
        "unit": unit,
        "name": name,
        "created_at": START + timedelta(days=day),
        "calibrated_on": unit,
        "y": tuple(slope * x for x in overrides.get("x", defaults["x"])),
        "curve": Poly((slope, 0.0)),
    }
    settings = defaults["settings"] | overrides.get("settings", {})
    return Calibration(**fields | defaults | overrides | {"settings": settings})


def od(unit="unit01", name="cal", day=0, **overrides):
    defaults = {
        "device": "od90",
        "kind": "od600",
        "x_label": "OD600",
        "y_label": "Voltage",
        "x": (2.0, 1.0, 0.5, 0.25, 0.0),
        "settings": {"ir_led_intensity": 80.0, "angle": "90", "pd_channel": "2"},
    }
    return _build(unit, name, day, defaults, overrides)


def pump(unit="unit01", name="cal", day=0, **overrides):
    defaults = {
        "device": "media_pump",
        "kind": "simple_peristaltic_pump",
        "x_label": "Duration",
        "y_label": "Volume",
        "x": (0.8, 0.95, 1.1),
        "settings": {"hz": 250.0, "dc": 100.0, "voltage": 12.0},
    }
    return _build(unit, name, day, defaults, overrides)


def inventory(*calibrations, also=()):
    """`also` names units that hold nothing."""
    units = tuple(sorted({calibration.unit for calibration in calibrations}.union(also)))
    return Inventory(units=units, calibrations=calibrations)
