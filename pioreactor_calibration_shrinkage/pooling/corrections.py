"""Putting mistyped values right before the fit. The calibration on the worker stays as it is."""

from collections.abc import Sequence
from math import isclose

import numpy as np
from msgspec.structs import replace

from ..calibrations.devices import device_of
from ..calibrations.record import Calibration
from ..options import EVERY_UNIT, Correction

PROVENANCE_KEY = "corrections"


def applies_to(correction: Correction, source: Calibration) -> bool:
    """What is typed is a sensor's standard. For a pump or a stirrer it may also be the result."""
    typed_values = source.x if device_of(source).reads_x else source.x + source.y
    return correction.unit in (source.unit, EVERY_UNIT) and _holds(typed_values, correction.typed)


def corrections_for(
    source: Calibration, active: Calibration | None, asked: Sequence[Correction]
) -> list[Correction]:
    """Those that went into the unit's active curve still hold, or the next run would bring the slip back."""
    provenance = (active.provenance if active else None) or {}
    earlier = provenance.get(PROVENANCE_KEY, ()) if provenance.get("source") == source.name else ()
    candidates = [
        *(Correction(source.unit, each["typed"], each["true"]) for each in earlier),
        *sorted(asked, key=lambda each: each.unit != EVERY_UNIT),
    ]
    latest = {each.typed: replace(each, unit=source.unit) for each in candidates if applies_to(each, source)}
    return [each for each in latest.values() if each.true != each.typed]


def corrected(source: Calibration, corrections: Sequence[Correction]) -> Calibration:
    """All are made at once, so that two of them can swap two vials back."""
    x, y = list(source.x), list(source.y)
    for each in corrections:
        is_x = _holds(source.x, each.typed) and not _is_result(source, each)
        places = [at for at, value in enumerate(source.x if is_x else source.y) if isclose(value, each.typed)]
        if len(places) > 1 and device_of(source).reads_x:
            places = _mistyped_among(places, source, each)
        for place in places:
            (x if is_x else y)[place] = each.true
    return replace(source, x=tuple(x), y=tuple(y))


def _holds(values: Sequence[float], typed: float) -> bool:
    return any(isclose(value, typed) for value in values)


def _is_result(source: Calibration, correction: Correction) -> bool:
    """A mistyped volume may equal a duration. It is the volume if the change brings it nearer the others."""
    if device_of(source).reads_x:
        return False
    usual = np.median([y / x for x, y in source.points if x] or [0])
    typed, true = correction.typed, correction.true
    return any(isclose(y, typed) and abs(true - usual * x) < abs(y - usual * x) for x, y in source.points)


def _mistyped_among(places: list[int], source: Calibration, correction: Correction) -> list[int]:
    """A slip may give one vial the label of another. Their signals then tell the two apart."""
    x, y = np.array(source.x), np.array(source.y)
    others = [at for at in np.argsort(x) if at not in places]
    if not others:
        return places
    at_typed, at_true = np.interp([correction.typed, correction.true], x[others], y[others])
    are_two_vials = np.ptp(y[places]) > abs(at_true - at_typed) / 2
    nearer_true = [at for at in places if abs(y[at] - at_true) < abs(y[at] - at_typed)]
    return nearer_true if are_two_vials and nearer_true else places
