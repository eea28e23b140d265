"""Zips, read into memory within the limits. Nothing is ever unpacked to disk."""

import io
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from ..errors import ShrinkageError
from ..words import printable, quoted
from .limits import MAX_BYTES, MAX_FILES, check_limit

YAML_SUFFIXES = (".yaml", ".yml")

_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile unpacks the others without a bound
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def is_litter(name: str) -> bool:
    """Whether a file or folder is one that macOS or an editor leaves behind."""
    return name == "__MACOSX" or name.startswith(("._", "~$", ".#", ".git", ".Trash", ".ipynb_checkpoints"))


def read_zip(
    raw_or_path: bytes | Path, suffixes: tuple[str, ...] = YAML_SUFFIXES
) -> dict[PurePosixPath, bytes]:
    """The files that end in one of `suffixes`. Their paths are as the zip gives them, so trust none."""
    source = io.BytesIO(raw_or_path) if isinstance(raw_or_path, bytes) else raw_or_path
    try:
        with zipfile.ZipFile(source) as archive:
            entries = archive.infolist()
            check_limit(len(entries), MAX_FILES, "files in one zip")
            wanted = [entry for entry in entries if _is_wanted(entry, suffixes)]
            check_limit(sum(entry.file_size for entry in wanted), MAX_BYTES, "bytes in one zip, unpacked")
            return _unpack(archive, wanted)
    except _ZIP_ERRORS as error:
        raise ShrinkageError(
            f"it is not a readable zip ({printable(str(error))[:120]}). Download or pack it again."
        ) from None


def _path(entry: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(entry.filename.replace("\\", "/"))  # as some Windows tools write them


def _is_wanted(entry: zipfile.ZipInfo, suffixes: tuple[str, ...]) -> bool:
    return entry.filename.lower().endswith(suffixes) and not any(map(is_litter, _path(entry).parts))


def _unpack(archive: zipfile.ZipFile, entries: list[zipfile.ZipInfo]) -> dict[PurePosixPath, bytes]:
    files: dict[PurePosixPath, bytes] = {}
    for entry in entries:
        if entry.flag_bits & 1 or entry.compress_type not in _BOUNDED_METHODS:
            raise ShrinkageError("it has a password or unusual compression. Unpack it, and use the folder.")
        with archive.open(entry) as file:
            content = file.read(entry.file_size + 1)  # a bare read() trusts the data over the stated size
        if files.setdefault(_path(entry), content) != content:
            raise ShrinkageError(f"it holds two different files named {quoted(entry.filename)}. Remove one.")
    return files
