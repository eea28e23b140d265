"""Calibrations as the host writes them, without importing it."""

import statistics
from datetime import UTC, datetime

OD = {"calibration_type": "od600", "x": "OD600", "y": "Voltage", "ir_led_intensity": 70.0, "pd_channel": "2"}
STIRRING = {"calibration_type": "simple_stirring", "x": "DC %", "y": "RPM", "pwm_hz": 200.0, "voltage": 5.0}
PUMP = {"calibration_type": "simple_peristaltic_pump", "x": "Duration", "y": "Volume"}
PUMP |= {"hz": 250.0, "dc": 95.0, "voltage": 5.0}


def document(device, name, x, y, **fields):
    """The points with a straight line through them. `fields` add or replace top-level keys."""
    x, y = [float(value) for value in x], [float(value) for value in y]
    line = list(statistics.linear_regression(x, y)) if len(set(x)) > 1 else [0.0, y[0]]
    if device.startswith("od"):
        settings = OD | {"angle": device.removeprefix("od")}
    else:
        settings = STIRRING if device == "stirring" else PUMP
    return {
        **settings,
        "calibration_name": name,
        "created_at": datetime.now(UTC),
        "curve_data_": {"type": "poly", "coefficients": line},
        "recorded_data": {"x": x, "y": y},
        **fields,
    }
