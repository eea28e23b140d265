"""What the headers of a table of measurements mean."""

import re
import unicodedata
from collections.abc import Sequence

from msgspec import Struct

from ..errors import ShrinkageError
from ..words import printable, quoted

# Measure -> the factor that brings it to the host's. A column may name its measure, and so may a cell.
Measures = dict[str, float]
_VOLTS = {"v": 1.0, "volt": 1.0, "volts": 1.0, "mv": 1e-3}
_SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "min": 60.0, "minutes": 60.0}
_MILLILITRES = {"ml": 1.0, "ul": 1e-3, "μl": 1e-3, "l": 1e3}
_PERCENT = {"%": 1.0, "percent": 1.0}
_HERTZ = {"hz": 1.0, "khz": 1e3}


class _Role(Struct, frozen=True):
    pattern: str  # for a header in lower case, less its spaces, punctuation and anything in brackets
    measures: Measures = {}


_X, _Y = _Role("x|xvalues?"), _Role("y|yvalues?")
_OD = r"(?:od|opticaldensity)(\d{3})?(?:nm)?"
_AXES = {
    "stirring": (_Role("dc|duty|dutycycle", _PERCENT), _Role("rpm|measuredrpm|speed", {"rpm": 1.0})),
    "pump": (_Role("durations?|seconds|time|runtime", _SECONDS), _Role("volumes?|vol|ml", _MILLILITRES)),
    "od": (_Role(f"{_OD}s?|concentration|density"), _Role("voltages?|volts?|v|signal|reading", _VOLTS)),
}
_LABELS = {
    "unit": _Role("(?:pioreactor)?units?(?:name|id)?|(?:pio|bio)?reactor(?:name|id)?|worker|hostname"),
    "name": _Role("name|calibration|calibrationname"),
    "run": _Role("run(?:id|no|number)?"),
    "replicate": _Role("(?:replicate|rep)(?:id|no|number)?"),
    "date": _Role("date|datetime|timestamp|createdat|created|calibrationdate|measuredon"),
    "device": _Role("device|pump(?:name|type)?"),
}
_SETTINGS = {
    "angle": _Role("(?:pd|photodiode)?angle", {"°": 1.0, "deg": 1.0, "degrees": 1.0}),
    "ir_led_intensity": _Role("(?:ir)?led(?:intensity)?|irintensity", _PERCENT),
    "pd_channel": _Role("(?:pd|photodiode)?channel"),
    "hz": _Role("hz|freq(?:uency)?", _HERTZ),
    "pwm_hz": _Role("pwm(?:hz|freq(?:uency)?)", _HERTZ),
    "dc": _Role("dc|duty|dutycycle", _PERCENT),
    "voltage": _Role("voltage|supply|supplyvoltage", _VOLTS),
}


class Column(Struct, frozen=True):
    index: int
    title: str
    measures: Measures
    factor: float  # for a cell that names no measure


class Layout(Struct, frozen=True):
    family: str | None  # None where the headers are only x and y
    columns: dict[str, Column]  # by role: unit, x and y always; the other labels and settings if present
    unused: tuple[str, ...]  # the titles of the rest


def is_header(cells: Sequence[str]) -> bool:
    return bool(_matching(_LABELS["unit"], cells)) and _axes(cells) is not None


def read_layout(cells: Sequence[str]) -> Layout:
    """For a row that `is_header`."""
    axes = _axes(cells)
    assert axes is not None
    family, x_role, y_role = axes
    columns: dict[str, Column] = {}
    for name, role in {"x": x_role, "y": y_role, **_LABELS, **_SETTINGS}.items():
        used = {column.index for column in columns.values()}
        found = [index for index in _matching(role, cells) if index not in used]
        # Beside a Duration, a Time is the time of day.
        found = [index for index in found if _letters(cells[index]) != "time"] or found
        if len(found) > 1:
            titles = " and ".join(quoted(cells[index]) for index in found[:2])
            raise ShrinkageError(f"the columns {titles} could both be the {name}. Rename or remove one.")
        if found:
            columns[name] = _column(found[0], cells[found[0]], role)
    used = {column.index for column in columns.values()}
    return Layout(family, columns, tuple(cell for at, cell in enumerate(cells) if cell and at not in used))


def od_label(column: Column) -> str:
    """OD600 for a bare x, as in the host's protocols. Another quantity keeps the user's words."""
    if re.fullmatch(_X.pattern, _split(column.title)[0]):
        return "OD600"
    optical_density = re.fullmatch(f"{_OD}s?", _letters(column.title))
    return f"OD{optical_density[1] or ''}" if optical_density else column.title


def _axes(cells: Sequence[str]) -> tuple[str | None, _Role, _Role] | None:
    """Stirring and pumps come before OD, since their tables may have a Voltage column for the supply."""
    pairs: list[tuple[str | None, _Role, _Role]] = [(None, _X, _Y)]
    pairs += [(family, x, y) for family, (x, y) in _AXES.items()]
    pairs += [(family, *half) for family, (x, y) in _AXES.items() for half in ((x, _Y), (_X, y))]
    return next((pair for pair in pairs if _matching(pair[1], cells) and _matching(pair[2], cells)), None)


def _matching(role: _Role, cells: Sequence[str]) -> list[int]:
    return [index for index, cell in enumerate(cells) if _measure_in(cell, role) is not None]


def _measure_in(title: str, role: _Role) -> str | None:
    """None if the title is not the role's; else the measure in "Volume (mL)" or "volume_ml", or ""."""
    stem, bracketed = _split(title)
    for suffix in ("", *role.measures):
        if stem.endswith(suffix) and re.fullmatch(role.pattern, stem.removesuffix(suffix)):
            return bracketed or suffix
    return None


def _column(index: int, title: str, role: _Role) -> Column:
    measure = _measure_in(title, role)
    if measure and role.measures and measure not in role.measures:
        raise ShrinkageError(f"{quoted(title)} is in an unknown measure. Use {', '.join(role.measures)}.")
    return Column(index, printable(title), role.measures, role.measures.get(measure or "", 1.0))


def _split(title: str) -> tuple[str, str]:
    stem, *rest = re.split(r"[(\[]", unicodedata.normalize("NFKC", title[:100]).casefold(), maxsplit=1)
    return _letters(stem), "".join(rest).strip(")] ")


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
