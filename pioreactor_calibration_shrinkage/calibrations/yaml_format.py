"""The host's calibration files: read from every release since 25.1.21, written for today's."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from itertools import pairwise
from typing import Any

import msgspec
from msgspec.structs import replace

from ..errors import ShrinkageError
from ..words import printable, quoted
from . import yaml_text
from .devices import OD, device_of_type
from .limits import MAX_POINTS, check_limit
from .names import calibration_name, require_name
from .record import Calibration, CurveData, Poly, in_utc
from .settings import as_number, host_settings

PROVENANCE_KEY = "shrinkage"

_TEXT_KEYS = ("calibration_type", "calibration_name", "calibrated_on_pioreactor_unit", "x", "y")
_RECORD_KEYS = {*_TEXT_KEYS, "created_at", "curve_data_", "curve_type", "recorded_data", PROVENANCE_KEY}
_OLD_OD_LABELS = {"od600s": "OD600", "od600": "OD600", "voltages": "Voltage", "voltage": "Voltage"}


def decode(raw: bytes, *, unit: str | None, device: str | None) -> Calibration:
    """A `unit` or `device` of None is taken from the file. An error completes "FILE was not read: ..."."""
    return from_document(parse(raw), unit=unit, device=device)


def parse(raw: bytes) -> object:
    return yaml_text.load(raw, _TEXT_KEYS)


def from_document(document: object, *, unit: str | None, device: str | None) -> Calibration:
    """As `decode`, for YAML or JSON that is already parsed."""
    if not isinstance(document, dict) or "calibration_type" not in document:
        raise ShrinkageError("it has no calibration_type, so it is not a Pioreactor calibration.")
    kind = _text(document, "calibration_type")
    if kind.endswith("_estimator"):
        raise ShrinkageError("it is an estimator, and estimators are not handled.")
    known = device_of_type(kind)
    settings = host_settings(kind, {key: document[key] for key in document if key not in _RECORD_KEYS})
    calibrated_on = _text(document, "calibrated_on_pioreactor_unit", unit)
    name, name_notes = _name(document)
    x, y, point_notes = _points(document.get("recorded_data"))
    curve, curve_notes = _curve(document.get("curve_data_"), document.get("curve_type", "poly"))
    provenance = document.get(PROVENANCE_KEY)
    calibration = Calibration(
        unit=require_name(calibrated_on if unit is None else unit, "unit"),
        device=require_name(_device(device, kind, settings), "device"),
        name=name,
        kind=kind,
        created_at=_created_at(document.get("created_at")),
        calibrated_on=calibrated_on,
        x_label=_text(document, "x", known.x_labels.get(kind, "x")),
        y_label=_text(document, "y", known.y_label),
        x=x,
        y=y,
        curve=curve,
        settings=settings,
        provenance=provenance if isinstance(provenance, dict) else None,
    )
    if known is OD:
        calibration = _with_todays_od_axes(calibration)
    subject = f"{calibration.unit}'s {calibration.device} calibration {name}"
    notes = name_notes + point_notes + curve_notes
    return replace(calibration, notes=tuple(f"{subject} {note}" for note in notes))


def encode(calibration: Calibration) -> str:
    """The text of a file that today's host loads. A missing curve is written as an empty one."""
    document = {
        "calibration_type": calibration.kind,
        "calibration_name": calibration.name,
        "calibrated_on_pioreactor_unit": calibration.calibrated_on,
        "created_at": _created_at(calibration.created_at),
        "curve_data_": _plain(calibration.curve or Poly(())),
        "x": calibration.x_label,
        "y": calibration.y_label,
        "recorded_data": _plain({"x": calibration.x, "y": calibration.y}),
    }
    settings = host_settings(calibration.kind, calibration.settings)
    document |= {key: value for key, value in settings.items() if key not in _RECORD_KEYS}
    if calibration.provenance is not None:
        document[PROVENANCE_KEY] = _plain(calibration.provenance)
    return yaml_text.dump(document)


def _plain(value: object) -> Any:
    """The hook is for numpy's scalars, which a fit leaves behind and YAML cannot write."""
    return msgspec.to_builtins(value, builtin_types=(datetime, date), enc_hook=lambda item: item.tolist())


def _text(document: Mapping[str, Any], key: str, default: str | None = None) -> str:
    value = document.get(key)
    if isinstance(value, str) and value.strip():
        return printable(value.strip())
    if default is None:
        raise ShrinkageError(f"its {key} is missing or is not text. Add it.")
    return default


def _name(document: Mapping[str, Any]) -> tuple[str, list[str]]:
    """Older hosts accepted any name. Its shrunk successor needs one that today's host accepts."""
    written = _text(document, "calibration_name")
    name = calibration_name(written)
    return name, [] if name == written else [f"is named {quoted(written)} in its file."]


def _device(device: str | None, kind: str, settings: Mapping[str, Any]) -> str:
    known = device_of_type(kind)
    if device == "od" or (device is None and known is OD):
        return f"od{settings.get('angle', '')}"
    if device is None and len(known.names) != 1:
        raise ShrinkageError("it does not say which device it is for. Name that (`--device`).")
    return known.names[0] if device is None else device


def _created_at(value: object) -> datetime:
    try:
        return in_utc(value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip()))
    except (ValueError, OverflowError):
        raise ShrinkageError(f"created_at is {quoted(value)}. Write it as 2026-03-02 14:30:00Z.") from None


def _points(recorded: object) -> tuple[tuple[float, ...], tuple[float, ...], list[str]]:
    if not isinstance(recorded, dict):
        raise ShrinkageError("its recorded_data is missing. Add the lists x and y.")
    x, y = _axis(recorded, "x"), _axis(recorded, "y")
    if len(x) != len(y):
        raise ShrinkageError(f"recorded_data has {len(x)} x values but {len(y)} y values. Pair them up.")
    kept = [point for point in zip(x, y, strict=True) if all(map(math.isfinite, point))]
    lost = len(x) - len(kept)
    notes = [f"has NaN, infinity or no value in {lost} of its {len(x)} points, which are left out."]
    return tuple(point[0] for point in kept), tuple(point[1] for point in kept), notes if lost else []


def _axis(recorded: Mapping[str, Any], axis: str) -> list[float]:
    values = recorded.get(axis)
    if not isinstance(values, list | tuple):
        raise ShrinkageError(f"recorded_data has no list {axis}. Add it.")
    check_limit(len(values), MAX_POINTS, "points in one calibration")
    numbers = []
    for place, value in enumerate(values, start=1):
        number = math.nan if value is None else as_number(value)  # JSON spells NaN as null
        if number is None:
            raise ShrinkageError(f"{axis} value {place} is {quoted(value)}. Write it as a number like 0.25.")
        numbers.append(number)
    return numbers


def _curve(data: object, old_type: object) -> tuple[CurveData | None, list[str]]:
    """The points are what is fitted, so a curve that is empty or broken costs only the comparison."""
    fields = data if isinstance(data, dict) else {"type": old_type, "coefficients": data}
    if not fields.get("coefficients"):
        return None, []
    with suppress(msgspec.ValidationError):
        curve = msgspec.convert(fields | {"type": str(fields.get("type")).lower()}, CurveData, strict=False)
        if _is_usable(curve):
            return curve, []
    return None, ["has a curve that cannot be read, so only its points are used."]


def _is_usable(curve: CurveData) -> bool:
    if isinstance(curve, Poly):
        return all(map(math.isfinite, curve.coefficients))
    return (
        len(curve.knots) - 1 == len(curve.coefficients) > 0
        and all(left < right for left, right in pairwise(curve.knots))
        and all(math.isfinite(number) for row in (curve.knots, *curve.coefficients) for number in row)
    )


def _with_todays_od_axes(calibration: Calibration) -> Calibration:
    """Until 25.2.11 the signal was x. Such a file's curve runs the other way, and is of no use."""
    x_label = _OLD_OD_LABELS.get(calibration.x_label.casefold(), calibration.x_label)
    y_label = _OLD_OD_LABELS.get(calibration.y_label.casefold(), calibration.y_label)
    if x_label == "Voltage" != y_label:
        return replace(
            calibration, x_label=y_label, y_label=x_label, x=calibration.y, y=calibration.x, curve=None
        )
    return replace(calibration, x_label=x_label, y_label=y_label)
