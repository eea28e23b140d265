"""Why the fit leaves a unit alone, in the user's terms."""

from ..calibrations.devices import Device
from ..model import Fault

# Each completes "unit07 is left alone: ...". The last sentence is the remedy.
_REASONS: dict[Fault, str] = {
    "blank_only": "its calibration has no usable point above zero. Calibrate it with at least one {point}.",
    "negative": "its volumes are below zero, as when a waste pump is weighed by what the vial lost. "
    "Calibrate again, and enter them without the minus sign.",
    "stuck": "its readings hardly change, so it looks stuck. {repair}, and recalibrate.",
    "weak": "it responds far less than the others, and its signal is lost in its noise, so it looks "
    "broken. {repair}, and recalibrate.",
    "reversed": "its readings run the opposite way to the others'. {unless}, and recalibrate.",
    "oversized": "its readings are many times the others'. Check that they were entered in {y}.",
    "clipped": "its readings stop changing at the top of the range while the others' go on, so it looks "
    "saturated there. {repair}, and recalibrate.",
    "erratic": "its readings are too erratic to follow any curve. {unless}, and recalibrate.",
    "unconfirmed": "it is far from every other unit, and has too few points to show whether that is real "
    "or a slip. Recalibrate it with more {point}s.",
    "not_monotone": "its readings go both up and down, which no curve can follow. {unless}, and recalibrate.",
}
BROKEN = ("stuck", "weak", "reversed", "erratic", "not_monotone", "negative")
MAGNITUDE = "its numbers are too large or too small to work with. Enter them in other units."
BETTER_TODAY = (
    "the curve that it has follows its own points better than the new one would{why}. Keep that curve."
)
LAG = ", since it need not pass through zero, as for a pump that is slow to start"


def reason_for(fault: Fault, words: Device) -> str:
    unless = f"Unless a value was mistyped or swapped, {words.repair[0].lower()}{words.repair[1:]}"
    return _REASONS[fault].format(point=words.point, repair=words.repair, unless=unless, y=words.y.short)
