"""A CSV of measurements, as calibrations that the host could load."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from statistics import mean, median_low
from typing import Any

from ..calibrations.devices import (
    OD,
    PUMP,
    device_named,
)
from ..calibrations.likeness import is_same_supply, voltage
from ..calibrations.limits import MAX_FILES, MAX_POINTS, check_limit
from ..calibrations.record import Calibration
from ..errors import ShrinkageError
from ..words import quoted
from .columns import Layout, od_label
from .grid import read_table
from .measurements import Measurement, read_measurements
from .sittings import PAUSE_HOURS, Sitting, is_split_by_date, named_sittings, refuse_fragments, start_of

UNDATED = datetime(2000, 1, 1, tzinfo=UTC)  # fixed, so that one file always gives one result

_DEFAULT_DEVICE = {"od": "od", "pump": "media_pump", "stirring": "stirring"}


def decode_csv(
    raw: bytes, *, device: str | None, settings: Mapping[str, Any]
) -> tuple[list[Calibration], list[str]]:
    """The calibrations, and sentences about how they were read. `settings` has passed `check_given`."""
    table = read_table(raw)
    measurements, notes = read_measurements(table)
    by_holder = defaultdict(list)
    for each in measurements:
        by_holder[each.unit, _device(each, table.layout.family, device, settings)].append(each)
    calibrations: list[Calibration] = []
    for (_, own_device), rows in sorted(by_holder.items()):
        named = named_sittings(rows)
        refuse_fragments(list(named.values()), is_pump=_family(own_device) == "pump")
        notes += _order_notes(list(named.values()))
        for place, (name, sitting) in enumerate(named.items()):
            calibrations.append(_calibration(sitting, own_device, name, place, table.layout, settings))
            check_limit(len(calibrations), MAX_FILES, "calibrations in one CSV file")
    if table.layout.family == "pump" and _family(device) != "pump" and "device" not in table.layout.columns:
        notes.append("it does not say which pump, so it is read as media_pump. --device names another.")
    if any(_is_averaged(each.device, table.layout) for each in calibrations):
        notes.append("the replicates of each standard are averaged, as the host does.")
    return calibrations, list(dict.fromkeys(notes))


def _order_notes(sittings: Sequence[Sitting]) -> list[str]:
    if is_split_by_date(sittings):
        return [f"a unit's rows that are more than {PAUSE_HOURS} hours apart are separate calibrations."]
    if len(sittings) > 1 and not any(row.moment for sitting in sittings for row in sitting):
        return ["with no dates, a unit's highest run, or else its last name, counts as newest."]
    return []


def _family(device: str | None) -> str | None:
    return device if device in (None, "od") else device_named(str(device)).family


def _device(row: Measurement, family: str | None, requested: str | None, given: Mapping[str, Any]) -> str:
    """What the table says comes first, so that --device can never relabel volumes as signals."""
    if family and _family(requested) != family:
        requested = _DEFAULT_DEVICE[family]
    device = row.device or requested
    if device is None:
        raise ShrinkageError("its columns x and y do not say what was measured. Name that with --device.")
    if _family(device) == "other":
        raise ShrinkageError(
            f"a CSV can stand for {', '.join((*OD.names, *PUMP.names))} or stirring, "
            f"but not for {quoted(device)}. Correct that, or use its YAML files."
        )
    if family and _family(device) != family:
        raise ShrinkageError(f"row {row.row}: these columns are not a {device}'s. Give it a file of its own.")
    if _family(device) != "od":
        return device
    angle = row.settings.get("angle") or device.removeprefix("od") or given.get("angle")
    if "angle" not in row.settings and given.get("angle", angle) != angle:
        raise ShrinkageError(f"--set angle={given['angle']} contradicts the device {device}. Drop one.")
    return f"od{angle or ''}"


def _calibration(
    sitting: Sitting, device: str, name: str, place: int, layout: Layout, given: Mapping[str, Any]
) -> Calibration:
    family = str(_family(device))
    host_type = device_named(device)
    usual_label = host_type.x_labels[host_type.calibration_type]
    x_label = od_label(layout.columns["x"]) if family == "od" else usual_label
    known = {**given, **_stated_settings(sitting, list(host_type.defaults))}
    if family == "od" and device != "od":
        known["angle"] = device.removeprefix("od")
    settings = {key: known.get(key, default) for key, default in host_type.defaults.items()}
    x, y = _points(sitting, _is_averaged(device, layout))
    return Calibration(
        unit=sitting[0].unit,
        device=f"od{settings['angle']}" if family == "od" else device,
        name=name,
        kind=host_type.calibration_type if x_label == usual_label else "od",
        created_at=(start_of(sitting) or UNDATED) + timedelta(microseconds=place),  # orders one day's runs
        calibrated_on=sitting[0].unit,
        x_label=x_label,
        y_label=host_type.y_label,
        x=x,
        y=y,
        curve=None,
        settings=settings,
        assumed=tuple(key for key in settings if key not in known),
    )


def _stated_settings(sitting: Sitting, keys: Sequence[str]) -> dict[str, Any]:
    stated = {}
    for key in keys:
        if rows := [row for row in sitting if key in row.settings]:
            if odd := next((row for row in rows if not _agree(key, row, rows[0])), None):
                raise ShrinkageError(
                    f"row {odd.row} has another {key} than row {rows[0].row}. "
                    "Correct it, or tell the two calibrations apart in a column called name."
                )
            stated[key] = median_low(row.settings[key] for row in rows)
    return stated


def _agree(key: str, first: Measurement, second: Measurement) -> bool:
    if key == "voltage":
        return is_same_supply(voltage(first.settings), voltage(second.settings))
    return bool(first.settings[key] == second.settings[key])


def _is_averaged(device: str, layout: Layout) -> bool:
    """Reads of one vial share its pipetting error, so they are one point. Repeated doses are not."""
    return _family(device) == "od" and "replicate" in layout.columns


def _points(sitting: Sitting, averaged: bool) -> tuple[tuple[float, ...], tuple[float, ...]]:
    points = [(row.x, row.y) for row in sitting]
    if averaged:
        reads = defaultdict(list)
        for x, y in points:
            reads[x].append(y)
        points = [(x, mean(values)) for x, values in reads.items()]
    check_limit(len(points), MAX_POINTS, "points in one calibration")
    return tuple(x for x, _ in points), tuple(y for _, y in points)
