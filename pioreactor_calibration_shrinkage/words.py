"""Numbers, lists and other people's text, as they are put into a message."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal

MOST_NAMED = 8  # a longer list is not read
PLAIN_MAGNITUDES = (1e-5, 1e7)  # beyond these, an exponent is easier than counting zeros
NO_VALUE = "-"
TYPED_DIGITS = 6  # a standard is shown as it was typed, so that it can be typed again
_MAX_QUOTED_LENGTH = 60
TO_TYPE = re.compile(r" \(`([^`]*)`\)")  # how a message gives an option or a command


def printable(text: str) -> str:
    """Spell out control codes, line breaks and invisible or direction-changing characters as escapes."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def for_browser(message: str) -> str:
    """Without its options and commands, which are of no use where there is nowhere to type them."""
    return TO_TYPE.sub("", message)


def quoted(value: object) -> str:
    """A value from a file, short and safe enough for a message."""
    text = str(value)
    return f"'{printable(text[:_MAX_QUOTED_LENGTH])}{'...' if len(text) > _MAX_QUOTED_LENGTH else ''}'"


def spreadsheet_text(text: str) -> str:
    """For a cell of a CSV file, which a spreadsheet would otherwise run if it starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def number(value: float | None, digits: int = 3) -> str:
    """To `digits` significant figures, without trailing zeros."""
    if value is None or not math.isfinite(value):
        return NO_VALUE
    rounded = f"{value + 0.0:.{digits}g}"
    return f"{Decimal(rounded):f}" if PLAIN_MAGNITUDES[0] <= abs(value) < PLAIN_MAGNITUDES[1] else rounded


def percent(fraction: float | None, *, signed: bool = False) -> str:
    """0.034 is "3.4%", and 0.34 is "34%"."""
    if fraction is None or not math.isfinite(fraction):
        return NO_VALUE
    return f"{100 * fraction:{'+' if signed else ''}z.{1 if abs(fraction) < 0.0995 else 0}f}%"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = MOST_NAMED) -> str:
    """Such as "a, b and c", or "a, b and 14 more"."""
    shown = [*names] if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def to_match(value: float | None, reference: float) -> str:
    """With the decimals that give `reference` three figures, so that a column lines up."""
    if value is None or not PLAIN_MAGNITUDES[0] <= abs(reference) < PLAIN_MAGNITUDES[1]:
        return number(value)
    return f"{value:z.{max(2 - math.floor(math.log10(abs(reference))), 0)}f}"


def squashed(text: str) -> str:
    """Equal for labels that differ only in case and spaces, or in which µ was typed."""
    return "".join(text.casefold().split())
