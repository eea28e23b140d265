"""Reading files and folders within the limits."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ..calibrations.limits import MAX_BYTES, MAX_FILES, check_limit
from ..errors import ShrinkageError
from .archives import YAML_SUFFIXES, is_litter


def read_file(path: Path, limit: int) -> bytes:
    """At most one byte more than `limit`, which is enough for the format's reader to refuse it."""
    try:
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise ShrinkageError(f"{error.strerror}. Check the path and its permissions.") from None


def list_folder(root: Path) -> tuple[list[PurePosixPath], list[PurePosixPath]]:
    """The YAML files and the folders below `root`, relative to it."""
    files, folders, entries, size = [], [], 0, 0
    for folder, names in _walk(root):
        relative = PurePosixPath(folder.relative_to(root).as_posix())
        folders.append(relative)
        entries += 1 + len(names)
        check_limit(entries, MAX_FILES, "files in one folder")
        for name in names:
            if name.lower().endswith(YAML_SUFFIXES) and (folder / name).is_file():
                files.append(relative / name)
                size += (folder / name).stat().st_size
        check_limit(size, MAX_BYTES, "bytes of YAML in one folder")
    return files, folders


def _walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Follows links, since people gather units' folders that way, but visits each folder once."""
    seen = set()
    for folder, children, names in os.walk(root, onerror=_raise, followlinks=True):
        real = Path(folder).resolve()
        if real in seen:
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(name for name in children if not is_litter(name))
        yield Path(folder), sorted(name for name in names if not is_litter(name))


def _raise(error: OSError) -> None:
    raise error
