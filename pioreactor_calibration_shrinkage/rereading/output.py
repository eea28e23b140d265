"""The CSV file that `reread` writes: whole or not at all, and safe to open in a spreadsheet."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from ..errors import ShrinkageError
from ..model.problem import Array
from ..whole_files import replacing
from ..words import printable, spreadsheet_text

ADDED = ("od", "od_low", "od_high", "in_range")
_NEGATIVE = re.compile(r"-[\d.,]+(e[-+]?\d+)?", re.I)
_NEEDS_QUOTES = ',"\r\n'


def check_target(path: Path, inputs: Sequence[Path]) -> None:
    """Only an earlier result is ever replaced."""
    shown = printable(str(path))
    with _writing(path):
        if os.path.realpath(path) in map(os.path.realpath, inputs):
            raise ShrinkageError(f"{shown} is already used in this command. Choose another name (`--to`).")
        if path.exists() and not (path.is_file() and _is_earlier_result(path)):
            raise ShrinkageError(
                f"{shown} exists and is not an earlier result. Choose another name (`--to`)."
            )


def _is_earlier_result(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.readline(100_000)
    return not header or header.endswith(f",{','.join(ADDED)}\n".encode())


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ShrinkageError(
            f"{printable(str(path))} cannot be written ({error.strerror}). Choose another place (`--to`)."
        ) from None


@contextmanager
def new_file(path: Path) -> Iterator[IO[str]]:
    with _writing(path), replacing(path) as scratch:
        with scratch.open("x", encoding="utf-8", newline="") as file:
            yield file
        check_target(path, ())  # again, since minutes may have passed


def csv_text(columns: Sequence[Any]) -> str:
    """Column by column, which takes a third of the time of `csv.writer`."""
    return "\n".join(map(",".join, zip(*map(_cells, columns), strict=True))) + "\n"


def _cells(column: Sequence[Any] | Array) -> Sequence[str]:
    if isinstance(column, np.ndarray):
        return _numbers(column.tolist())
    try:
        whole = "".join(column)
        # A space or a minus at the start of a cell sorts before any point, digit or letter.
        if min(column) >= "." and not any(mark in whole for mark in f"{_NEEDS_QUOTES}=+@"):
            return column
    except TypeError:  # a database's column may hold anything
        if set(map(type, column)) <= {int, float, type(None)}:
            return _numbers(column)
    return list(map({cell: _cell(cell) for cell in set(column)}.__getitem__, column))


def _numbers(column: Sequence[Any]) -> list[str]:
    """Many times quicker than `str` on each."""
    return msgspec.json.encode(column).decode()[1:-1].replace("null", "").split(",")


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    text = text if _NEGATIVE.fullmatch(text) else spreadsheet_text(text)
    return '"' + text.replace('"', '""') + '"' if any(mark in text for mark in _NEEDS_QUOTES) else text
