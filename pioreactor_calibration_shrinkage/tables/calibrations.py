"""Sheets of measurements, as calibrations. This is the one path for CSV, workbooks and tables in memory."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from statistics import median_low
from typing import Any

from ..calibrations.devices import INSTRUMENT, OD, OD_HEADERS, OTHER, PUMP, Device
from ..calibrations.likeness import is_same_supply, voltage
from ..calibrations.limits import MAX_FILES, MAX_POINTS, check_limit
from ..calibrations.names import require_name
from ..calibrations.record import UNDATED, Calibration
from ..errors import ShrinkageError, UnknownColumns, UnknownDevice
from ..words import listed, quoted
from .finding import Block, find_blocks
from .headers import split
from .long_form import long_form
from .measurements import Measurement, read_measurements
from .roles import Request, table_device
from .sheets import Sheet
from .sittings import Sitting, named_sittings, start_of
from .values import Column


def read_sheets(sheets: Sequence[Sheet], request: Request) -> tuple[list[Calibration], list[str]]:
    """The calibrations, and sentences about how they were read."""
    found: dict[tuple[str, str, str], tuple[Calibration, str]] = {}
    tables = _tables(sheets, request)
    used = {sheet.name for sheet, _ in tables}
    others = listed([quoted(sheet.name) for sheet in sheets if sheet.rows and sheet.name not in used])
    notes = [f"no table of units was found on {others}, so nothing there is used."] if others else []
    for sheet, blocks in tables:
        where = f"on the sheet {quoted(sheet.name)}, " if len(sheets) > 1 else ""
        for block in blocks:
            own_name = block.title if len(blocks) > 1 else sheet.name
            try:
                calibrations, said = _read_block(block, sheet.separator, own_name, request)
            except ShrinkageError as error:
                raise error.after(where) from None
            notes += [where + note for note in said]
            place = f"the sheet {quoted(sheet.name)}" if len(tables) > 1 else f"row {block.rows[0].number}"
            remedy = "choose one (`--sheet NAME`)" if len(tables) > 1 else "keep one table"
            for each in calibrations:
                first, first_place = found.setdefault((each.unit, each.device, each.name), (each, place))
                if first != each:
                    raise ShrinkageError(
                        f"{first_place} and {place} both calibrate {each.unit}. "
                        f"A column called name would tell them apart. Otherwise, {remedy}."
                    )
            check_limit(len(found), MAX_FILES, "calibrations in one file")
    return [each for each, _ in found.values()], list(dict.fromkeys(notes))


def _tables(sheets: Sequence[Sheet], request: Request) -> list[tuple[Sheet, list[Block]]]:
    """A sheet that names no unit is one unit's, unless another sheet does name them."""
    tables, failures = [], []
    for sheet in (each for each in sheets if each.rows):
        try:
            tables.append((sheet, find_blocks(sheet, request)))
        except UnknownColumns as error:
            failures.append((sheet, error))
    named = [(sheet, blocks) for sheet, blocks in tables if blocks[0].layout.names_units or len(blocks) > 1]
    # One lone table without a unit is no reason to pass over a sheet whose headers could be asked about.
    if named or len(tables) > 1 or (tables and not any(error.headers for _, error in failures)):
        return named or tables
    if not failures:
        raise ShrinkageError("it is empty. Add the measurements.")
    sheet, likeliest = max(failures, key=lambda failure: (bool(failure[1].headers), len(failure[0].rows)))
    where = f"on the sheet {quoted(sheet.name)} (--sheet names another), "
    raise likeliest.after(where if len(sheets) > 1 else "")


def _read_block(
    block: Block, separator: str, own_name: str, request: Request
) -> tuple[list[Calibration], list[str]]:
    kind = block.layout.device
    table, notes = long_form(block, separator, own_name)
    measurements, respelled = read_measurements(table, separator, is_instrument=kind is INSTRUMENT)
    if not block.layout.names_units:
        notes.append(f"no column is the unit, so all rows are read as those of {measurements[0].unit}.")
    by_holder = defaultdict(list)
    for each in measurements:
        by_holder[each.unit, _device(each, kind, request)].append(each)
    calibrations = []
    for (_, device), rows in sorted(by_holder.items()):
        named, said = named_sittings(rows, is_pump=table_device(device) is PUMP)
        notes += said
        for place, (name, sitting) in enumerate(named.items()):
            calibrations.append(_calibration(sitting, device, name, place, table, request.settings))
    if kind is PUMP and request.kind is not PUMP and "device" not in table:
        notes.append("it does not say which pump, so it is read as media_pump. --device names another.")
    return calibrations, notes + respelled


def _device(row: Measurement, kind: Device | None, request: Request) -> str:
    usual = kind and kind is not request.kind and ("od" if kind is OD else kind.names[0])
    device = row.device or usual or request.device
    if not device:
        raise UnknownDevice(
            "its headers do not say what was measured. Name it: od90, media_pump, stirring, "
            "or a word of your own for another instrument (`--device NAME`)."
        )
    if kind and table_device(device) is not kind:
        remedy = f"Pass --device {device}, or give" if table_device(device) is INSTRUMENT else "Give"
        raise ShrinkageError(
            f"row {row.row}: these columns are not a {device}'s. {remedy} it a file of its own."
        )
    if table_device(device) is not OD:
        return device
    given = request.settings.get("angle")
    angle = row.settings.get("angle") or device.removeprefix("od") or given
    if given and "angle" not in row.settings and given != angle:
        raise ShrinkageError(f"--set angle={given} contradicts the device {device}. Drop one.")
    return f"od{angle or ''}"


def _calibration(
    sitting: Sitting,
    device: str,
    name: str,
    place: int,
    table: Mapping[str, Column],
    given: Mapping[str, Any],
) -> Calibration:
    check_limit(len(sitting), MAX_POINTS, "points in one calibration")
    kind = table_device(require_name(device, "device"))
    x_label, y_label = kind.x_labels[kind.calibration_type], kind.y_label
    known = {**given, **_stated_settings(sitting, list(kind.defaults))}
    if kind is INSTRUMENT:
        x_label, y_label = table["x"].title, table["y"].title
    elif kind is OD:
        x_label = _od_label(table["x"].title)
        known |= {"angle": device.removeprefix("od")} if device != "od" else {}
    settings = {key: known.get(key, default) for key, default in kind.defaults.items()}
    return Calibration(
        unit=sitting[0].unit,
        device=f"od{settings['angle']}" if kind is OD else device,
        name=name,
        kind="od" if kind is OD and x_label != "OD600" else kind.calibration_type,
        created_at=(start_of(sitting) or UNDATED) + timedelta(microseconds=place),  # orders one day's runs
        calibrated_on=sitting[0].unit,
        x_label=x_label,
        y_label=y_label,
        x=tuple(row.x for row in sitting),
        y=tuple(row.y for row in sitting),
        curve=None,
        organism=sitting[0].organism,
        settings=settings,
        assumed=tuple(key for key in settings if key not in known),
    )


def _od_label(title: str) -> str:
    """OD600 for a bare x, as in the host's protocols. Another quantity keeps the user's words."""
    stem, measure = split(title)
    if not measure and re.fullmatch(f"{OTHER.x_header.pattern}|spectrophotometer", stem):
        return "OD600"
    optical_density = re.fullmatch(f"[a-z]*?{OD_HEADERS}", stem + re.sub(r"\W", "", measure))
    return f"OD{optical_density[1] or ''}" if optical_density else title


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
