"""An experiment's OD readings and blanks, from the leader's database, which is only read."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from msgspec import json

from ..calibrations.record import in_utc
from ..errors import ShrinkageError
from ..words import listed, quoted
from .experiments import HOURS, RAW, READINGS, TIME, UNIT, VALUE, Batch, Blanks, Experiment

BATCH_ROWS = 16_384
_BLANK_LOGGED, _START_LOGGED = "Using per-experiment OD blank correction:", "OD setup:"


@contextmanager
def from_database(path: Path, name: str) -> Iterator[Experiment]:
    address = f"{path.absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=15)) as database:
            yield _from_tables(database, name)
    except sqlite3.Error as error:
        raise ShrinkageError(
            f"The leader's database {path} cannot be read ({error}). Export the experiment, and "
            "use that file."
        ) from None


def _from_tables(database: sqlite3.Connection, name: str) -> Experiment:
    def names_in(table: str) -> list[str]:
        return [each for (each,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]

    def windows(table: str) -> range:
        query = f"SELECT min(rowid), max(rowid) FROM {table} WHERE experiment = ?"
        first, last = database.execute(query, [name]).fetchone()
        return range(0) if first is None else range(first, last + 1, BATCH_ROWS)

    def batches(table: str, starts: range, columns: dict[str, str]) -> Iterator[Batch]:
        """Each is a short query of its own, since one long one would hold up a running experiment."""
        finite = columns | {VALUE: f"iif(abs({VALUE}) < 1e300, {VALUE}, NULL)"}
        arrays = ", ".join(f"json_group_array({each})" for each in finite.values())  # twice as quick as rows
        query = (
            f"SELECT {arrays} FROM {table} NOT INDEXED "
            "WHERE rowid >= :start AND rowid < :stop AND experiment = :name"
        )
        for start in starts:
            given = {"name": name, "start": start, "stop": min(start + BATCH_ROWS, starts.stop)}
            [cells] = database.execute(query, given).fetchall()
            if cells[0] != "[]":
                yield Batch(dict(zip(columns, map(json.decode, cells), strict=True)), 1)

    # The readings' end is fixed first, so that each calibrated one has its raw signal, even while more come.
    if not (readings := windows(READINGS)):
        known = database.execute(f"SELECT experiment FROM {READINGS} GROUP BY 1 ORDER BY max(rowid) DESC")
        raise ShrinkageError(
            f"There is no file {quoted(name)}, and no experiment of that name has OD readings. "
            f"These have: {listed([quoted(each) for (each,) in known], 20) or 'none'}."
        )
    raw = windows(RAW) if names_in(RAW) else None
    raw_columns = {each: each for each in ("experiment", UNIT, TIME, VALUE, "channel")}
    columns = {each: f'"{each}"' for each in names_in(READINGS)}  # each with its SQL
    columns["timestamp_localtime"] = "strftime('%Y-%m-%d %H:%M:%f', timestamp, 'localtime')"
    created_at = None
    if "created_at" in names_in("experiments"):
        query = "SELECT 0 + strftime('%s', min(created_at)) FROM experiments WHERE experiment = ?"
        (created_at,) = database.execute(query, [name]).fetchone()
    return Experiment(
        name=name,
        header=list(columns) if created_at is None else [*columns, HOURS],  # as in an export
        readings=batches(READINGS, readings, columns),
        raw=None if raw is None else batches(RAW, raw, raw_columns),
        work=len(readings) + len(raw or ()),
        blanks=_blanks(database, name) if names_in("logs") else None,
        created_at=created_at,
    )


def _blanks(database: sqlite3.Connection, name: str) -> Blanks:
    """As OD reading starts, it logs the blank that it will subtract, if there is one, and then its setup."""
    blanks: Blanks = defaultdict(list)
    last_line: dict[str, str] = {}
    lines = database.execute(
        f"SELECT {UNIT}, {TIME}, message FROM logs WHERE experiment = ? AND task = 'od_reading' "
        f"AND (message LIKE ? OR message LIKE ?) ORDER BY {TIME}, rowid",
        [name, f"{_BLANK_LOGGED}%", f"{_START_LOGGED}%"],
    )
    for unit, time, message in lines.fetchall():
        if message.startswith(_BLANK_LOGGED) or not last_line.get(unit, "").startswith(_BLANK_LOGGED):
            volts = {channel: float(each) for channel, each in re.findall(r"'(\d)': ([\d.e+-]+)", message)}
            blanks[unit].append((in_utc(datetime.fromisoformat(time)).timestamp(), volts))
        last_line[unit] = message
    return dict(blanks)
