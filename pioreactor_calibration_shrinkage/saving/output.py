"""Writing calibrations to a folder in the host's layout."""

from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

from ..calibrations.names import require_name
from ..errors import ShrinkageError
from ..words import printable


def taken_in(directory: Path | str) -> frozenset[tuple[str, str, str]]:
    """The (unit, device, name) of everything already there, so that a plan can pick fresh names."""
    return frozenset(
        (folder.parent.name, folder.name, path.stem)
        for folder in Path(directory).glob("*/*/")
        for path in folder.glob("*.yaml")
    )


def write_texts(
    files: Mapping[tuple[str, str, str], str], directory: Path | str, tables: Mapping[str, str] = {}
) -> list[Path]:
    """Write every `<unit>/<device>/<name>.yaml` and table's `<name>.csv`, or none. Nothing is replaced."""
    root = Path(directory)
    texts = [(_target(root, *key), text) for key, text in files.items()]
    texts += [(root / f"{require_name(name, 'table')}.csv", text) for name, text in tables.items()]
    written: list[Path] = []
    try:
        for path, text in texts:
            _write_new(root, path, text)
            written.append(path)
    except BaseException:  # Ctrl-C too
        for path in written:
            path.unlink(missing_ok=True)
        raise
    return written


def _target(root: Path, unit: str, device: str, name: str) -> Path:
    folder = root / require_name(unit, "unit") / require_name(device, "device")
    return folder / f"{require_name(name, 'calibration')}.yaml"


def _write_new(root: Path, path: Path, text: str) -> None:
    try:
        if not path.parent.resolve().is_relative_to(root.resolve()):
            raise _refusal(path, "a link leads out of the output folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        _publish(path, text)
    except FileExistsError as error:
        raise _refusal(path, f"{printable(str(error.filename))} is already there") from None
    except OSError as error:
        raise _refusal(path, str(error.strerror)) from None
    except RuntimeError:  # how resolve() reports it before Python 3.13
        raise _refusal(path, "its links form a loop") from None


def _publish(path: Path, text: str) -> None:
    """Claim the name, then move the whole text in. A hard link would do both, but not on a USB stick."""
    draft = path.with_name(f".{uuid4().hex}.part")
    try:
        draft.write_bytes(text.encode())
        path.touch(exist_ok=False)
        try:
            draft.replace(path)
        except BaseException:
            path.unlink()
            raise
    finally:
        draft.unlink(missing_ok=True)


def _refusal(path: Path, cause: str) -> ShrinkageError:
    return ShrinkageError(
        f"Cannot write {printable(str(path))}: {cause}. No file was written. Choose another --out."
    )
