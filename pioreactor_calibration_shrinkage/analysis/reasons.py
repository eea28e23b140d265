"""Why a unit is left alone. Each completes "unit07 is left alone: ..."."""

from ..stats.problem import Fault

FAULTS: dict[Fault, str] = {
    "blank_only": "its calibration has no usable point above zero. Calibrate it with at least one standard.",
    "stuck": "its readings hardly change, so it looks stuck. Check its wiring and recalibrate.",
    "weak": "it responds far less than the others, so it looks broken. Check it and recalibrate.",
    "reversed": "its readings run the opposite way to the others', so it looks broken or miswired. "
    "Check it and recalibrate.",
    "oversized": "its readings are many times the others'. Check the units they were entered in.",
    "clipped": "its readings stop changing at the top of the range while the others' go on, so it looks "
    "stuck or saturated there. Check it and recalibrate.",
    "erratic": "its readings are too erratic to follow any curve, so it looks broken. "
    "Check it and recalibrate.",
    "unconfirmed": "it is far from every other unit, and has too few standards to show whether that "
    "is real or a slip. Recalibrate it with more standards.",
    "not_monotone": "its readings go both up and down, and a curve that runs one way would fit them badly. "
    "Check the sensor and the blank, and recalibrate.",
}
MAGNITUDE = "its numbers are too large or too small for a Pioreactor to work with. Enter them in other units."
NUMERICAL = "these calibrations are too unlike each other to fit. Leave out the odd ones with --exclude."
