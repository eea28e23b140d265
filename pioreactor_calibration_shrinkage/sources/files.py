"""Calibrations from folders, zips, YAML files and tables, in place of a cluster."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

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

_CSV_SUFFIXES = (".csv", ".tsv", ".txt")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_LOOSE_SUFFIXES = (".zip", ".csv", ".xlsx")  # what is read in a folder without YAML files
_IN_MEMORY = Path("The table")

_Found = list[tuple[Path, Calibration]]


class FileStore:
    """`device` and `settings` stand in for what a table or a lone YAML file does not say.

    Among `paths` may be a DataFrame or a dict of columns. A path that the user names must be readable,
    while a bad file inside a folder or zip is only noted.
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
        self._given = [Path(each) if isinstance(each, str | os.PathLike) else each for each in paths]
        self._paths = [each for each in self._given if isinstance(each, Path)]
        self._request = Request(device, check_columns(columns), sheet, check_given(settings))
        self._found: dict[tuple[str, str, str], tuple[Calibration, Path]] = {}
        self._units: set[str] = set()
        self._taken: set[tuple[str, str, str]] = set()  # by files that may not be readable
        self._notes: list[str] = []

    def fetch(self, units: Collection[str] = (), exclude: Collection[str] = ()) -> Inventory:
        for each in self._given:
            self._add_source(each)
        if not self._found:
            where = ", ".join(printable(str(path)) for path in self._paths)
            advice = self._notes[:3] or ["Give the UI's zip, a folder of YAML files, a CSV or a workbook."]
            raise ShrinkageError(" ".join([f"No calibration was found in {where}.", *advice]))
        if unknown := sorted({*units, *exclude} - self._units):
            names = ", ".join(sorted(self._units))
            raise ShrinkageError(f"The files have no unit {quoted(unknown[0])}. They have: {names}.")
        kept = set(units or self._units).difference(exclude)
        held = tuple(self._found[key][0] for key in sorted(self._found) if key[0] in kept)
        return Inventory(
            units=tuple(sorted(kept)),
            calibrations=held,
            notes=(*dict.fromkeys(self._notes), *(note for each in held for note in each.notes)),
            taken=frozenset({*self._taken, *self._found}),
            given_settings=self._request.settings,
        )

    def _add_source(self, source: object) -> None:
        path = source if isinstance(source, Path) else _IN_MEMORY
        with _reading(path):
            found = self._read(path) if path is source else self._read_sheets(path, [memory_sheet(source)])
        for origin, each in found:
            first, first_origin = self._found.setdefault((each.unit, each.device, each.name), (each, origin))
            if first is not each and yaml_format.encode(first) != yaml_format.encode(each):
                raise ShrinkageError(
                    f"{printable(str(first_origin))} and {printable(str(origin))} hold different "
                    f"{each.device} calibrations of {each.unit} that are both named {each.name}. "
                    "Leave one out, or name them apart."
                )
            self._add_unit(each.unit)
        if path is source and path.is_dir():
            # An earlier run's --out may lie in the folder, and must not hide the files that it came from.
            self._add_loose_files(path, has_yaml=not all(is_shrunk(each) for _, each in found))

    def _add_loose_files(self, folder: Path, *, has_yaml: bool) -> None:
        """Beside YAML calibrations, a zip is likely their packed copy and a CSV something else."""
        for child in sorted(folder.iterdir()):
            if child.suffix.lower() in _LOOSE_SUFFIXES and child.is_file() and not is_litter(child.name):
                if not has_yaml:
                    self._add_source(child)
                elif os.path.realpath(child) not in map(os.path.realpath, self._paths):
                    cause = "its folder has YAML calibrations. To add it, give it a --from of its own."
                    self._notes.append(_not_read(child, cause))

    def _add_unit(self, unit: str) -> None:
        self._units.add(unit)
        check_limit(len(self._units), MAX_UNITS, "units")

    def _read(self, path: Path) -> _Found:
        path.stat()  # so that a mistyped path is called missing, whatever its suffix
        suffix = path.suffix.lower()
        if path.is_dir():
            return self._read_folder(path)
        if suffix == ".zip":
            files = read_zip(path)
            return self._read_tree(path, sorted(files), files.__getitem__)
        if suffix in YAML_SUFFIXES:
            return [(path, self._decode(read_file(path, MAX_YAML_BYTES), (), path.resolve().parent.name))]
        if suffix in _CSV_SUFFIXES and path.name.startswith(SHRUNK_PREFIX):
            self._notes.append(_not_read(path, "its name marks it as curves from an earlier run."))
            return []
        if suffix in _CSV_SUFFIXES:
            return self._read_sheets(path, [csv_sheet(read_file(path, MAX_BYTES), path.stem)])
        if suffix in _WORKBOOK_SUFFIXES:
            return self._read_sheets(path, _workbook(path, self._request.sheet))
        raise ShrinkageError(
            "it is not a folder, .zip, .yaml, .csv or .xlsx. Save a spreadsheet as .xlsx or as CSV UTF-8."
        )

    def _read_sheets(self, path: Path, sheets: list[Sheet]) -> _Found:
        found, notes = read_sheets(sheets, self._request)
        self._notes += [f"{printable(path.name)}: {note}" for note in notes]
        return [(path, calibration) for calibration in found]

    def _read_folder(self, root: Path) -> _Found:
        files, folders = list_folder(root)
        for folder in folders:  # a unit with an empty device folder is an uncalibrated unit
            unit = unit_of(folder.parts[:-1], root.name) if folder.name in HOST_DEVICES else None
            if unit and is_valid_name(unit):
                self._add_unit(unit)
        return self._read_tree(root, files, lambda file: read_file(root / file, MAX_YAML_BYTES))

    def _read_tree(
        self, root: Path, files: list[PurePosixPath], content: Callable[[PurePosixPath], bytes]
    ) -> _Found:
        origin = root.resolve().name
        holders = {file: unit_of(file.parts[:-2], origin) for file in files}
        check_limit(len(set(holders.values())), MAX_UNITS, "units")
        found = []
        for file, unit in holders.items():
            if unit and all(map(is_valid_name, (unit, file.parent.name, file.stem))):
                self._taken.add((unit, file.parent.name, file.stem))
                if file.parent.name in HOST_DEVICES:
                    self._units.add(unit)
            try:
                with _reading(Path(f"{origin}/{file}")):
                    calibration = self._decode(content(file), file.parts[:-1], origin)
            except ShrinkageError as error:
                self._notes.append(str(error))
            else:
                self._add_unit(calibration.unit)  # now, so that too many are refused before the rest is read
                found.append((root / file, calibration))
        return found

    def _decode(self, raw: bytes, folders: tuple[str, ...], origin: str) -> Calibration:
        document = yaml_format.parse(raw)
        unit, device = place(document, folders, origin, self._request.device)
        return yaml_format.from_document(document, unit=unit, device=device)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ShrinkageError as error:
        raise error.after(_not_read(path, "")) from None
    except OSError as error:
        cause = f"{error.strerror}. Check the path and its permissions."
        raise ShrinkageError(_not_read(Path(error.filename or path), cause)) from None


def _workbook(path: Path, sheet: str | None) -> list[Sheet]:
    if missing := missing_libraries(FOR_WORKBOOKS):
        raise ShrinkageError(
            f"save it as CSV UTF-8, or add the library for workbooks. {instructions(missing)}"
        )
    from ..tables.workbooks import workbook_sheets

    return workbook_sheets(read_file(path, MAX_BYTES), sheet)


def _not_read(path: Path, cause: object) -> str:
    return f"{printable(str(path))} was not read: {cause}"
