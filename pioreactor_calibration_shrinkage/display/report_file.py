"""The file that --report names. Only an earlier report is ever replaced."""

import os
from pathlib import Path

from ..errors import ShrinkageError
from ..whole_files import replacing
from ..words import printable


def report_path(text: str) -> Path:
    """Refuses, as the command line is read, whatever `write_report` would."""
    path = Path(text)
    if text in ("", "-") or text.endswith(("/", os.sep)):
        raise ShrinkageError("It must name a file, such as report.html.")
    try:
        _check(path)
    except OSError as error:
        raise _failure(path, error) from None
    return path


def write_report(path: Path, html: bytes) -> None:
    """All of it or nothing, so that a full disk costs no earlier report."""
    try:
        _check(path)  # again, since the wizard may have been open for hours
        with replacing(path) as scratch:
            scratch.write_bytes(html)
    except OSError as error:
        raise _failure(path, error) from None


def _check(path: Path) -> None:
    shown, folder = printable(str(path)), Path(os.path.realpath(path)).parent
    if path.exists() and not (path.is_file() and _is_replaceable(path)):
        raise ShrinkageError(f"{shown} exists and is not an earlier report. Give --report another name.")
    if not folder.is_dir():
        raise ShrinkageError(f"There is no folder for {shown}. Make it first, or give --report another path.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise ShrinkageError(f"You may not write in the folder of {shown}. Give --report another path.")


def _is_replaceable(path: Path) -> bool:
    from .html import SIGNATURE

    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) in (SIGNATURE, b"")  # an empty file holds nothing to lose


def _failure(path: Path, error: OSError) -> ShrinkageError:
    return ShrinkageError(
        f"The report {printable(str(path))} cannot be written ({error.strerror}), so nothing was saved. "
        "Give --report another path."
    )
