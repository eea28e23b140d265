"""An experiment's OD readings, a batch at a time, and how they are taken from the host's export."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..errors import ShrinkageError
from ..tables.sheets import SEPARATORS
from ..words import quoted

BATCH_BYTES = 1_600_000  # larger batches save calls of numpy, and cost memory
READINGS, RAW = "od_readings", "raw_od_readings"  # the host's tables
UNIT, TIME, VALUE = "pioreactor_unit", "timestamp", "od_reading"
HOURS = "hours_since_experiment_created"

_KNOWN = (UNIT, TIME, VALUE, "experiment", "angle", "channel")
_ROW_END = "\x1e"
_HEADER_WITHIN = 50  # lines, which leaves room for a title

Columns = dict[str, Sequence[Any]]
Blanks = dict[str, list[tuple[float, dict[str, float]]]]  # unit -> from each time on, channel -> volts
File = Path | zipfile.Path


class Batch(Struct, frozen=True):
    columns: Columns
    work: int  # its share of `Experiment.work`
    first_row: int = 1
    separator: str = ","


class Experiment(Struct, frozen=True, kw_only=True):
    name: str
    header: list[str]
    readings: Iterator[Batch]
    raw: Iterator[Batch] | None  # None if nothing says which readings were calibrated
    work: int  # for a progress bar
    blanks: Blanks | None = None  # only the leader's log has them
    created_at: int | None = None  # seconds since 1970, where the column `HOURS` is still to be worked out


@contextmanager
def from_export(path: Path) -> Iterator[Experiment]:
    """A zip, the folder that it unpacks to, or one CSV file."""
    if path.is_dir():
        yield _export(path.name, sorted(path.rglob("*")))
    elif path.suffix.lower() == ".zip":
        with _reading(path):
            archive = zipfile.ZipFile(path)
        with archive:
            yield _export(path.name, [zipfile.Path(archive, name) for name in archive.namelist()])
    else:
        yield _from_files(path.name, [path], [] if _table_of(path) == RAW else None)


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise ShrinkageError(f'{quoted(file.name)} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, csv.Error, OSError) as error:
        raise ShrinkageError(
            f"{quoted(file.name)} cannot be read: {quoted(error)}. Export it again."
        ) from None


def _table_of(file: File) -> str:
    """The host starts a file's name with its table's, and keeps a folder even for a table without rows."""
    name = Path(str(file)).parent.name if file.name == "schema.json" else file.name
    return re.split(r"[-. ]", name.lower())[0]


def _export(name: str, files: Sequence[File]) -> Experiment:
    readings, raw = (
        [each for each in files if _table_of(each) == table and each.name.lower().endswith(".csv")]
        for table in (READINGS, RAW)
    )
    if not readings and not raw:
        raise ShrinkageError(f"{quoted(name)} has no OD readings. Export {READINGS} and {RAW} together.")
    if not readings:
        return _from_files(name, raw, [])
    return _from_files(name, readings, raw if RAW in map(_table_of, files) else None)


def _from_files(name: str, readings: Sequence[File], raw: Sequence[File] | None) -> Experiment:
    header: dict[str, None] = {}
    for file in readings:
        with _reading(file), io.TextIOWrapper(file.open("rb"), "utf-8-sig") as text:
            header |= dict.fromkeys(_header(text, file.name)[0])
    return Experiment(
        name=name,
        header=list(header),
        readings=_csv_batches(readings),
        raw=None if raw is None else _csv_batches(raw),
        work=sum(
            each.stat().st_size if isinstance(each, Path) else each.root.getinfo(each.at).file_size
            for each in (*readings, *(raw or ()))
        ),
    )


def _header(text: io.TextIOWrapper, name: str) -> tuple[list[str], str, int]:
    """The columns' names, the separator, and the number of the row."""
    for number in range(1, _HEADER_WITHIN):
        line = text.readline(100_000)
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip() for cell in cells]
            names = [each.lower() if each.lower() in _KNOWN else each for each in names]
            if {UNIT, TIME, VALUE} <= set(names) and {"angle", "channel"} & set(names):
                if twice := [each for each in names if each and names.count(each) > 1]:
                    raise ShrinkageError(f"{quoted(name)} has two columns {quoted(twice[0])}. Remove one.")
                return [each or f"column_{at}" for at, each in enumerate(names, start=1)], separator, number
    raise ShrinkageError(
        f"{quoted(name)} is not an export of OD readings. It needs the columns {UNIT}, {TIME}, {VALUE}, "
        "and angle or channel."
    )


def _csv_batches(files: Sequence[File]) -> Iterator[Batch]:
    for file in files:
        with _reading(file), io.TextIOWrapper(file.open("rb"), "utf-8-sig") as text:
            header, separator, number = _header(text, file.name)
            position = 0
            while block := text.read(BATCH_BYTES) + text.readline():
                first, count = number + 1, block.count("\n") + (block[-1] != "\n")
                if not (columns := _plain_columns(block, count, separator, header)):
                    lines = chain(io.StringIO(block), text)  # a quoted cell may run on past the block
                    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
                    columns = list(zip(*_tidied(islice(rows, count), len(header), first), strict=True))
                number += count
                if columns:
                    work, position = text.buffer.tell() - position, text.buffer.tell()
                    yield Batch(dict(zip(header, columns, strict=True)), work, first, separator)


def _plain_columns(block: str, count: int, separator: str, header: list[str]) -> list[Sequence[str]]:
    """Whole rows, as the host writes them, are split all at once for half the cost. Empty for any others."""
    line, step = block.replace("\n", f"{separator}{_ROW_END}{separator}"), len(header) + 1
    try:
        reader = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
        cells = next(reader) if '"' in line else line.split(separator)
    except csv.Error:
        return []
    if cells.pop() or cells[step - 1 :: step] != [_ROW_END] * count:
        return []
    columns: list[Sequence[str]] = [cells[at::step] for at in range(len(header))]
    units = set(columns[header.index(UNIT)])
    return columns if all(each == each.strip() and each not in ("", UNIT) for each in units) else []


def _tidied(rows: Iterator[list[str]], width: int, first: int) -> Iterator[list[str]]:
    """Of one width, without empty rows, and without the headers that joining files leaves between them."""
    for number, row in enumerate(rows, start=first):
        if any(row[width:]):
            raise ShrinkageError(f"Row {number} has more cells than the header. Export the readings again.")
        if any(row) and UNIT not in row:
            yield (row + [""] * width)[:width]
