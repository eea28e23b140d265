"""From what the user typed, as an option or as an answer, to checked values."""

import math
from collections.abc import Callable
from typing import Any

import click

from ..calibrations.settings import as_number
from ..errors import ShrinkageError
from ..words import quoted

AUTO = "auto"
HIGHEST_DEGREE = 8  # beyond it a polynomial follows the noise of any real set of standards

NamedPoint = tuple[str, float, float | None]  # unit, x, and y where only one reading is meant


def degree(text: str) -> int | None:
    if text.lower() == AUTO:
        return None
    if text not in map(str, range(1, HIGHEST_DEGREE + 1)):
        raise ShrinkageError(f"{quoted(text)} is not a degree. Give 1 to {HIGHEST_DEGREE}, or auto.")
    return int(text)


def lambda_a(text: str) -> float | None:
    if text.lower() == AUTO:
        return None
    if (value := _finite(text)) is None or value < 0:
        raise ShrinkageError(f"{quoted(text)} cannot be used. Give a number of 0 or more, or auto.")
    return value


def operator_error(text: str) -> float | None:
    """From a percentage to a fraction."""
    if text.lower() == AUTO:
        return None
    if (value := _finite(text.removesuffix("%"))) is None or not 0 <= value <= 100:
        raise ShrinkageError(f"{quoted(text)} cannot be used. Give a percentage from 0 to 100, or auto.")
    return value / 100


def names(text: str) -> tuple[str, ...]:
    if not (found := tuple(filter(None, map(str.strip, text.split(","))))):
        raise ShrinkageError("It names no unit. Write it as unit01,unit02.")
    return found


def pair(text: str) -> tuple[str, str]:
    key, _, value = map(str.strip, text.partition("="))
    if not key or not value:
        raise ShrinkageError(f"{quoted(text)} needs an equals sign, with something on each side.")
    return key, value


def point(text: str) -> NamedPoint:
    unit, _, place = map(str.strip, text.partition("="))
    x_text, colon, y_text = place.partition(":")
    x, y = _finite(x_text), _finite(y_text)
    if not unit or x is None or (colon and y is None):
        raise ShrinkageError(f"{quoted(text)} is not a point. Write it as unit04=0.5, or unit04=0.5:0.132.")
    return unit, x, y


def _finite(text: str) -> float | None:
    value = as_number(text)
    return value if value is not None and math.isfinite(value) else None


def as_type(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """For a click option, where a bad value is wrong usage."""

    def convert(text: str) -> Any:
        try:
            return parse(text)
        except ShrinkageError as error:
            raise ValueError(str(error)) from None

    return convert


def refuse_if(is_wrong: object, message: str) -> None:
    if is_wrong:
        raise click.UsageError(message, click.get_current_context(silent=True))
