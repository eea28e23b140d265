"""What the words at the head of a column mean. Those for x and y are with each device."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from ..calibrations.devices import DEVICES, PERCENT, VOLTS, Header
from .sheets import Row, is_numeric

_ID = "(?:name|id|no|nr|num|number)?"
_HERTZ = {"hz": 1.0, "khz": 1e3}
LABELS = {
    "unit": Header(f"(?:(?:pioreactor)?units?|(?:pio|bio)?reactor){_ID}|worker|hostname"),
    "name": Header("name|calibration|calibrationname"),
    "run": Header(f"run{_ID}"),
    "replicate": Header(f"(?:replicate|rep|repeat|trial){_ID}"),
    "date": Header("date|datetime|timestamp|createdat|created|calibrationdate|measuredon"),
    "device": Header("device|pump(?:name|type)?"),
    "organism": Header("organism|species|strain"),
}
SETTINGS = {
    "angle": Header("(?:pd|photodiode)?angle", {"°": 1.0, "deg": 1.0, "degrees": 1.0}),
    "ir_led_intensity": Header("(?:ir)?led(?:intensity)?|irintensity", PERCENT),
    "pd_channel": Header("(?:pd|photodiode)?channel"),
    "hz": Header("hz|freq(?:uency)?", _HERTZ),
    "pwm_hz": Header("pwm(?:hz|freq(?:uency)?)", _HERTZ),
    "dc": Header("dc|duty|dutycycle", PERCENT),
    "voltage": Header("voltage|supply|supplyvoltage", VOLTS),
}
# In other tables these label the standards, so the values below them have to show which it is.
MAYBE_UNIT = Header(
    f"(?:vial|sleeve|sensor|probe|instrument|device|reader|plate|position|group|team|student|chibio){_ID}"
)

_SUMMARY = r"(?:grand |sub)?totals?|sum|mean|average|avg|median|s\.?d|sem|std?\.? ?dev|cv|slope|intercept"
_ASIDE = re.compile(
    rf"(?<![a-z])(?:{_SUMMARY}|temp|temperature|time|notes?|comments?|dilution|corrected)(?![a-z])", re.I
)
_REPLICATE = re.compile(
    r"(.*?)[\s_-]*(?<![a-z])((?:rep(?:licate|eat)?|read(?:ing)?|trial|measurement)(?:[\s_.#-]*\d+|[\s_-][a-z])"
    r"(?: ?[(\[].*)?)",
    re.I,
)
# pandas heads a second pio01 as pio01.1. The standard OD 0.1 is no second OD 0.
_PANDAS_COPY = re.compile(r"(?!(?:.*[\s_=:]|od)?\d+\.\d$)(.+)\.[1-9]", re.I)
_MEASURES = {measure for each in DEVICES for measure in (*each.x_header.measures, *each.y_header.measures)}


class Heading(Struct, frozen=True):
    title: str
    group: str = ""  # what a replicate is of: the heading that spans it, or the "pio01" of "pio01 rep 2"

    @property
    def text(self) -> str:
        return f"{self.group} {self.title}".strip()


def headings(upper: Row | None, row: Row, measures: Row | None) -> list[Heading]:
    """`row`, completed by the row above where that is part of the header, and by a row of measures."""
    if upper is None or sum(map(bool, upper.cells)) < 2:
        upper = Row(0, ())
    counts = Counter(row.cells)
    found, spanning = [], ""
    for index in range(max(len(row.cells), len(upper.cells))):
        title, spanning = row.at(index) or upper.at(index), upper.at(index) or spanning
        if (copy := _PANDAS_COPY.fullmatch(title[:200])) and copy[1] in counts:
            title = copy[1]
        if measures and (measure := measures.at(index).strip("()[]-")):
            title = f"{title} ({measure})"
        if row.at(index) and counts[row.at(index)] > 1 and spanning:
            found.append(Heading(title, spanning))
        elif replicate := _REPLICATE.fullmatch(title[:200]):
            found.append(Heading(replicate[2], replicate[1]))
        else:
            found.append(Heading(title))
    return found


def is_subheader(row: Row, lower: Row) -> bool:
    """Whether `lower` divides the headings of `row`, as replicates do below each unit."""
    start = next(at for at, cell in enumerate(row.cells) if cell)
    spans = (row.at(at) in ("", row.at(at - 1)) for at, cell in enumerate(lower.cells) if at > start and cell)
    numbers = [cell for cell in lower.cells if is_numeric(cell)]
    is_aligned = not row.at(0) or lower.at(0) in ("", row.at(0))
    return is_aligned and any(spans) and (not numbers or is_numbering(numbers))


def is_measures(row: Row) -> bool:
    """Whether it is a row such as "-, s, µL" below the header."""
    has_measure = any(split(f"({cell.strip('([')}")[1] in _MEASURES for cell in row.cells)
    return has_measure and not any(map(is_numeric, row.cells))


def is_numbering(marks: Iterable[str]) -> bool:
    """Whether they only count: 1, 2, 3 or 0, 1, 2 or A, B, C, in any order and with repeats."""
    distinct = {mark.lower() for mark in marks}
    if not all(re.fullmatch(r"[0-9]{1,6}|[a-z]", mark) for mark in distinct):
        return False
    places = sorted({int(mark) if mark.isdigit() else ord(mark) - ord("a") for mark in distinct})
    return len(places) > 1 and places[0] <= 1 and all(b - a == 1 for a, b in pairwise(places))


def is_summary(cell: str) -> bool:
    return re.fullmatch(f"(?:{_SUMMARY})[.:]?", cell, re.I) is not None


def is_aside(heading: Heading) -> bool:
    """Whether it heads something that stands beside the readings, such as their mean."""
    return _ASIDE.search(heading.text) is not None


def is_replicate(title: str) -> bool:
    return _REPLICATE.fullmatch(title[:200]) is not None


def matching(header: Header, heads: Sequence[Heading], among: Iterable[int]) -> list[int]:
    return [index for index in among if measure_in(heads[index].title, header) is not None]


def measure_in(title: str, header: Header) -> str | None:
    """None if the title is not of this kind; else the measure in "Volume (mL)" or "volume_ml", or ""."""
    stem, bracketed = split(title)
    for suffix in ("", *header.measures):
        if stem.endswith(suffix) and re.fullmatch(header.pattern, stem.removesuffix(suffix)):
            return bracketed or suffix
    return None


@lru_cache(maxsize=4096)
def split(title: str) -> tuple[str, str]:
    """The letters and digits before any bracket, and what is in the bracket."""
    stem, *rest = re.split(r"[(\[]", unicodedata.normalize("NFKC", title[:100]).casefold(), maxsplit=1)
    return re.sub(r"[\W_]", "", stem), "".join(rest).strip(")] ")
