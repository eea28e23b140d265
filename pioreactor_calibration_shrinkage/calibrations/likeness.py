"""Which calibrations measure the same thing under the same conditions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..words import printable, squashed
from .devices import OTHER, device_of_type
from .organisms import folded
from .record import Calibration
from .settings import as_number

# The settings that change the curve and must match exactly, and how to word them.
EXACT_SETTINGS = {
    "angle": "{}°",
    "ir_led_intensity": "LED {}%",
    "hz": "{} Hz",
    "dc": "duty cycle {}%",
    "pwm_hz": "PWM {} Hz",
}
# Supplies of one rating differ by a few percent, and the host reads them to 0.1 V. Ratings differ by 20%.
VOLTAGE_SPREAD = 0.08
LEAST_VOLTAGE_SPREAD = 0.5


def quantity(calibration: Calibration) -> tuple[str, str, str]:
    """What is measured against what.

    The types `od` and `od600` differ only in their default x label, and every OD600 calibration was an
    `od` before 25.5.1. So the labels decide between them: OD600 is not pooled with OD or with g/L.
    """
    device = device_of_type(calibration.kind)
    kind = calibration.kind if device is OTHER else device.family
    return kind, squashed(calibration.x_label), squashed(calibration.y_label)


def setting_text(settings: Mapping[str, Any], key: str) -> str | None:
    """One spelling for 80, 80.0 and "80"."""
    if settings.get(key) is None:
        return None
    number = as_number(settings[key])
    return printable(str(settings[key])) if number is None else repr(number).removesuffix(".0")


def voltage(settings: Mapping[str, Any]) -> float | None:
    number = as_number(settings.get("voltage"))
    return number if number is not None and 0 <= number < float("inf") else None


def is_same_supply(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return first is second
    return abs(first - second) <= max(LEAST_VOLTAGE_SPREAD, VOLTAGE_SPREAD * max(first, second))


def are_alike(first: Calibration, second: Calibration) -> bool:
    return _exact_key(first) == _exact_key(second) and is_same_supply(
        voltage(first.settings), voltage(second.settings)
    )


def like_groups(calibrations: Iterable[Calibration]) -> list[list[Calibration]]:
    """Groups in which every two are alike: the largest first, whatever the order of the input."""
    exact = defaultdict(list)
    for calibration in calibrations:
        exact[_exact_key(calibration)].append(calibration)
    groups = [
        sorted(group, key=lambda calibration: calibration.unit)
        for same in exact.values()
        for group in _split_by_supply(same)
    ]
    return sorted(groups, key=lambda group: (-len(group), group[0].unit))


def describe(groups: Sequence[Sequence[Calibration]]) -> list[str]:
    """For each group, the traits in which the groups differ."""
    traits = [_traits(group) for group in groups]
    differing = [index for index, column in enumerate(zip(*traits, strict=True)) if len(set(column)) > 1]
    return [", ".join(filter(None, (own[index] for index in differing))) for own in traits]


def describe_settings(settings: Mapping[str, Any], optics: Sequence[str]) -> str:
    supply = "" if (volts := voltage(settings)) is None else f"{volts:g} V"
    return ", ".join(filter(None, [*_setting_traits(settings), supply, *optics]))


def _exact_key(calibration: Calibration) -> tuple[object, ...]:
    settings = calibration.settings
    exact = (setting_text(settings, key) for key in EXACT_SETTINGS)
    measured = (calibration.device, quantity(calibration), folded(calibration.organism))
    return (*measured, calibration.optics, voltage(settings) is None, *exact)


def _split_by_supply(calibrations: list[Calibration]) -> list[list[Calibration]]:
    """Cut at the widest gap until each part is narrow, so that near neighbours cannot chain 5 V to 12 V."""
    at_level = defaultdict(list)
    for calibration in calibrations:
        at_level[round(voltage(calibration.settings) or 0.0, 1)].append(calibration)
    pending, groups = [sorted(at_level)], []
    while pending:
        levels = pending.pop()
        if is_same_supply(levels[0], levels[-1]):
            groups.append([calibration for level in levels for calibration in at_level[level]])
        else:
            cut = max(range(1, len(levels)), key=lambda index: levels[index] - levels[index - 1])
            pending += [levels[:cut], levels[cut:]]
    return groups


def _setting_traits(settings: Mapping[str, Any]) -> list[str]:
    texts = {key: setting_text(settings, key) for key in EXACT_SETTINGS}
    return ["" if text is None else EXACT_SETTINGS[key].format(text) for key, text in texts.items()]


def _traits(group: Sequence[Calibration]) -> list[str]:
    first = group[0]
    supplies = sorted(value for member in group if (value := voltage(member.settings)) is not None)
    return [
        first.organism or "no organism named",
        f"type {quantity(first)[0]}",
        f"{first.y_label} against {first.x_label}",
        *_setting_traits(first.settings),
        f"{supplies[len(supplies) // 2]:g} V" if supplies else "unknown supply voltage",
        *first.optics,
    ]
