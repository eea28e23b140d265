"""Which rows of a table make one calibration."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from itertools import pairwise

from msgspec.structs import replace

from ..calibrations.names import calibration_name, nearest_name
from ..errors import ShrinkageError
from ..words import quoted
from .measurements import Measurement

DEFAULT_NAME = "measured"
PAUSE_HOURS = 12  # a longer pause starts a new calibration; midnight alone does not

Sitting = list[Measurement]  # the rows of one calibration


def named_sittings(rows: Sequence[Measurement], *, is_pump: bool) -> tuple[dict[str, Sitting], list[str]]:
    """One unit's calibrations of one device, by run and then in the file's order, and notes on them."""
    labelled = defaultdict(list)
    organisms = dict.fromkeys(row.organism for row in rows if row.x) or {rows[0].organism: None}
    for row in rows:
        if row.organism in organisms:
            labelled[row.name, row.run, row.organism].append(row)
        else:  # a blank that has no organism, or is marked as medium, serves each of them
            for organism in organisms:
                labelled[row.name, row.run, organism].append(replace(row, organism=organism))
    for what, part in (("name or run", slice(2)), ("organism", slice(2, 3))):
        bare = [own[0].row for label, own in labelled.items() if not any(label[part])]
        if 0 < len(bare) < len(labelled):
            raise ShrinkageError(f"row {bare[0]} has no {what}, unlike others. Fill it in.")
    named: dict[str, Sitting] = {}
    for name, run, organism in sorted(labelled, key=lambda label: _natural_order(label[1])):
        stem = f"{name or DEFAULT_NAME}-run-{run}" if run else name or DEFAULT_NAME
        stem += f"-{calibration_name(organism)}" if organism and (len(organisms) > 1 or not name) else ""
        sittings = _by_date(labelled[name, run, organism])
        for sitting in sittings:
            suffix = f"-{start_of(sitting):%Y-%m-%d-%H%M}".removesuffix("-0000") if len(sittings) > 1 else ""
            own_name = nearest_name(stem + suffix)
            if named.setdefault(own_name, sitting) is not sitting:
                raise ShrinkageError(f"row {sitting[0].row}: {quoted(own_name)} is taken. Rename it.")
    _refuse_fragments(list(named.values()), is_pump=is_pump)
    if len(named) > len(labelled):
        return named, [
            f"a unit's rows that are more than {PAUSE_HOURS} hours apart are separate calibrations."
        ]
    if len(named) > 1 and not any(row.moment for row in rows):
        return named, ["with no dates, a unit's highest run, or else its last name, counts as newest."]
    return named, []


def _refuse_fragments(sittings: Sequence[Sitting], *, is_pump: bool) -> None:
    """A column that labels each vial or dose would cut one calibration into many, of one point each.

    One dose does calibrate a pump, so single doses on mostly different days are a history.
    """
    if is_pump:
        days = {row.moment and row.moment.date() for sitting in sittings for row in sitting}
        are_fragments = all(len(sitting) == 1 for sitting in sittings) and len(days) <= len(sittings) / 2
    else:
        are_fragments = all(len({row.x for row in sitting}) == 1 for sitting in sittings)
    if are_fragments and len(sittings) > 1:
        first, second = sittings[0][0], sittings[1][0]
        keys = (key for key in ("name", "run", "organism") if getattr(first, key) != getattr(second, key))
        column = next(keys, "date")
        raise ShrinkageError(
            f"rows {first.row} and {second.row} differ in {column}, which would cut {first.unit}'s rows into "
            f"{len(sittings)} calibrations of one point each. Give the rows of a calibration one {column}, "
            "or remove that column."
        )


def _natural_order(text: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def start_of(sitting: Sitting) -> datetime | None:
    return min((row.moment for row in sitting if row.moment), default=None)


def _by_date(rows: Sitting) -> list[Sitting]:
    """Rows without a date are accepted only where they can belong to just one calibration."""
    moments = sorted({row.moment for row in rows if row.moment})
    breaks = [later for earlier, later in pairwise(moments) if not _follows_on(earlier, later)]
    if not breaks:
        return [rows]
    sittings: list[Sitting] = [[] for _ in range(len(breaks) + 1)]
    for row in rows:
        if row.moment is None:
            raise ShrinkageError(f"row {row.row} has no date, and {row.unit} has several. Fill it in.")
        sittings[bisect_right(breaks, row.moment)].append(row)
    return sittings


def _follows_on(previous: datetime, moment: datetime) -> bool:
    """A date with no time reads as midnight, and stands for its whole day."""
    is_same_day = previous.time() == time() and previous.date() == moment.date()
    return is_same_day or moment - previous <= timedelta(hours=PAUSE_HOURS)
