"""Calibrations from folders, zips, YAML files and tables, in place of a cluster."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from ..calibrations import yaml_format
from ..calibrations.archives import YAML_SUFFIXES, is_litter, read_zip
from ..calibrations.holdings import is_shrunk
from ..calibrations.limits import MAX_BYTES, MAX_UNITS, MAX_YAML_BYTES, check_limit
from ..calibrations.names import is_valid_name
from ..calibrations.record import SHRUNK_PREFIX, Calibration, Inventory
from ..calibrations.settings import check_given
from ..errors import ShrinkageError
from ..libraries import FOR_WORKBOOKS, instructions, missing_libraries
from ..tables.calibrations import read_sheets
from ..tables.roles import Columns, Request, check_columns
from ..tables.sheets import Sheet, csv_sheet, memory_sheet
from ..words import printable, quoted
from .folders import HOST_DEVICES, list_folder, place, read_file, unit_of

CSV_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_IN_MEMORY = Path("The table")


class FileStore:
    """`device` and `settings` stand in for what a table or a lone YAML file does not say.

    Among `paths` may be a DataFrame or a dict of columns.
    """

    def __init__(
        self,
        paths: Iterable[object],
        *,
        device: str | None,
        settings: Mapping[str, str],
        columns: Columns = (),
        sheet: str | None = None,
    ) -> None:
        given = [Path(each) if isinstance(each, str | os.PathLike) else each for each in paths]
        self._paths = [each for each in given if isinstance(each, Path)]
        self._tables = [each for each in given if not isinstance(each, Path)]
        self._request = Request(device, check_columns(columns), sheet)
        self._settings = check_given(settings)

    def fetch(self, units: Collection[str] = (), exclude: Collection[str] = ()) -> Inventory:
        found = self._found
        if unknown := sorted({*units, *exclude} - found.units):
            names = ", ".join(sorted(found.units))
            raise ShrinkageError(f"The files have no unit {quoted(unknown[0])}. They have: {names}.")
        kept = set(units or found.units).difference(exclude)
        held = tuple(found.calibrations[key] for key in sorted(found.calibrations) if key[0] in kept)
        return Inventory(
            units=tuple(sorted(kept)),
            calibrations=held,
            notes=(*dict.fromkeys(found.notes), *(note for each in held for note in each.notes)),
            taken=frozenset(found.taken),
            given_settings=self._settings,
        )

    @cached_property
    def _found(self) -> "_Collector":
        found = _Collector(self._paths, self._request, self._settings)
        for table in self._tables:
            found.add_table(table)
        for path in self._paths:
            found.add_path(path)
        if not found.calibrations:
            where = ", ".join(printable(str(path)) for path in self._paths)
            advice = found.notes[:3] or ["Give the UI's zip, a folder of YAML files, a CSV or a workbook."]
            raise ShrinkageError(" ".join([f"No calibration was found in {where}.", *advice]))
        return found


class _Collector:
    """A path that the user names must be readable. A bad file inside a folder or zip is only noted."""

    def __init__(self, named: Iterable[Path], request: Request, settings: Mapping[str, Any]) -> None:
        self._named = {os.path.realpath(path) for path in named}
        self._request = request
        self._settings = settings
        self._origins: dict[tuple[str, str, str], Path] = {}
        self.calibrations: dict[tuple[str, str, str], Calibration] = {}
        self.units: set[str] = set()
        self.taken: set[tuple[str, str, str]] = set()
        self.notes: list[str] = []

    def add_table(self, table: object) -> None:
        try:
            found = self._read_sheets(_IN_MEMORY, [memory_sheet(table)])
        except ShrinkageError as error:
            raise error.after(_not_read(_IN_MEMORY, "")) from None
        for origin, calibration in found:
            self._add(origin, calibration)

    def add_path(self, path: Path) -> None:
        try:
            found = self._read(path)
        except ShrinkageError as error:
            raise error.after(_not_read(path, "")) from None
        except OSError as error:
            cause = f"{error.strerror}. Check the path and its permissions."
            raise ShrinkageError(_not_read(Path(error.filename or path), cause)) from None
        for origin, calibration in found:
            self._add(origin, calibration)
        if path.is_dir():
            # An earlier run's --out may lie in the folder, and must not hide the files that it came from.
            self._add_loose_files(path, has_yaml=not all(is_shrunk(each) for _, each in found))

    def _add_loose_files(self, folder: Path, *, has_yaml: bool) -> None:
        """Beside YAML calibrations, a zip is likely their packed copy and a CSV something else."""
        for child in sorted(folder.iterdir()):
            if (
                child.suffix.lower() not in (".zip", ".csv", ".xlsx")
                or not child.is_file()
                or is_litter(child.name)
            ):
                continue
            if not has_yaml:
                self.add_path(child)
            elif os.path.realpath(child) not in self._named:
                cause = "its folder has YAML calibrations. To add it, give it a --from of its own."
                self.notes.append(_not_read(child, cause))

    def _read(self, path: Path) -> list[tuple[Path, Calibration]]:
        path.stat()  # so that a mistyped path is called missing, whatever its suffix
        suffix = path.suffix.lower()
        if path.is_dir():
            return self._read_folder(path)
        if suffix == ".zip":
            files = read_zip(path)
            return self._read_tree(path, sorted(files), files.__getitem__)
        if suffix in YAML_SUFFIXES:
            return [(path, self._decode(read_file(path, MAX_YAML_BYTES), (), path.resolve().parent.name))]
        if suffix in CSV_SUFFIXES and path.name.startswith(SHRUNK_PREFIX):
            self.notes.append(_not_read(path, "its name marks it as curves from an earlier run."))
            return []
        if suffix in CSV_SUFFIXES:
            return self._read_sheets(path, [csv_sheet(read_file(path, MAX_BYTES), path.stem)])
        if suffix in WORKBOOK_SUFFIXES:
            return self._read_sheets(path, _workbook(path, self._request.sheet))
        raise ShrinkageError(
            "it is not a folder, .zip, .yaml, .csv or .xlsx. Save a spreadsheet as .xlsx or as CSV UTF-8."
        )

    def _read_sheets(self, path: Path, sheets: list[Sheet]) -> list[tuple[Path, Calibration]]:
        found, notes = read_sheets(sheets, self._request, self._settings)
        self.notes += [f"{printable(path.name)}: {note}" for note in notes]
        return [(path, calibration) for calibration in found]

    def _read_folder(self, root: Path) -> list[tuple[Path, Calibration]]:
        files, folders = list_folder(root)
        for folder in folders:  # a unit with an empty device folder is an uncalibrated unit
            unit = unit_of(folder.parts[:-1], root.name) if folder.name in HOST_DEVICES else None
            if unit and is_valid_name(unit):
                self._add_unit(unit)
        return self._read_tree(root, files, lambda file: read_file(root / file, MAX_YAML_BYTES))

    def _read_tree(
        self, root: Path, files: list[PurePosixPath], content: Callable[[PurePosixPath], bytes]
    ) -> list[tuple[Path, Calibration]]:
        origin = root.resolve().name
        holders = {file: unit_of(file.parts[:-2], origin) for file in files}
        check_limit(len(set(holders.values())), MAX_UNITS, "units")
        found = []
        for file, unit in holders.items():
            if unit and all(map(is_valid_name, (unit, file.parent.name, file.stem))):
                self.taken.add((unit, file.parent.name, file.stem))
                if file.parent.name in HOST_DEVICES:
                    self.units.add(unit)
            try:
                calibration = self._decode(content(file), file.parts[:-1], origin)
            except ShrinkageError as error:
                self.notes.append(_not_read(Path(f"{origin}/{file}"), error))
            else:
                self._add_unit(calibration.unit)  # now, so that too many are refused before the rest is read
                found.append((root / file, calibration))
        return found

    def _decode(self, raw: bytes, folders: tuple[str, ...], origin: str) -> Calibration:
        document = yaml_format.parse(raw)
        unit, device = place(document, folders, origin, self._request.device)
        return yaml_format.from_document(document, unit=unit, device=device)

    def _add(self, origin: Path, calibration: Calibration) -> None:
        key = (calibration.unit, calibration.device, calibration.name)
        first_origin = self._origins.setdefault(key, origin)
        first = self.calibrations.setdefault(key, calibration)
        if first is not calibration and yaml_format.encode(first) != yaml_format.encode(calibration):
            raise ShrinkageError(
                f"{printable(str(first_origin))} and {printable(str(origin))} hold different {key[1]} "
                f"calibrations of {key[0]} that are both named {key[2]}. Leave one out, or name them apart."
            )
        self.taken.add(key)
        self._add_unit(calibration.unit)

    def _add_unit(self, unit: str) -> None:
        self.units.add(unit)
        check_limit(len(self.units), MAX_UNITS, "units")


def _workbook(path: Path, sheet: str | None) -> list[Sheet]:
    if missing := missing_libraries(FOR_WORKBOOKS):
        raise ShrinkageError(
            f"save it as CSV UTF-8, or add the library for workbooks. {instructions(missing)}"
        )
    from ..tables.workbooks import workbook_sheets

    return workbook_sheets(read_file(path, MAX_BYTES), sheet)


def _not_read(path: Path, cause: object) -> str:
    return f"{printable(str(path))} was not read: {cause}"
