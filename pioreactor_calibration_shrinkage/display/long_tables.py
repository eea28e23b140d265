"""Tables with a row per unit, in a cluster that may have thousands."""

from collections.abc import Sequence

from .blocks import Table

MOST_ROWS = 32


def unit_table(columns: Sequence[str], rows: Sequence[Sequence[str]], caption: str = "") -> Table:
    """Put the rows that matter most first."""
    if len(rows) > MOST_ROWS:
        caption = f"{caption} Only {MOST_ROWS} of {len(rows):,} rows are shown; --json has all.".strip()
    return Table(tuple(columns), tuple(map(tuple, rows[:MOST_ROWS])), caption)
