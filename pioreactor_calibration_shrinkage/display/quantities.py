"""Numbers and lists in the user's terms."""

import math
from collections.abc import Sequence
from decimal import Decimal

from msgspec import Struct

from ..calibrations.devices import rules_for
from ..calibrations.names import printable
from ..calibrations.pools import Pool

MOST_NAMED = 8  # a longer list is not read
PLAIN_MAGNITUDES = (1e-5, 1e7)  # beyond these, an exponent is easier than counting zeros
NO_VALUE = "-"


class Axis(Struct, frozen=True):
    """Call it for a value with its unit: "OD 0.85", "0.96 mL"."""

    label: str  # for a chart or a column
    prefix: str = ""
    suffix: str = ""

    def __call__(self, value: float, digits: int = 3) -> str:
        return f"{self.prefix}{number(value, digits)}{self.suffix}"

    def between(self, low: float, high: float) -> str:
        return f"{self.prefix}{number(low)} to {number(high)}{self.suffix}"


class Axes(Struct, frozen=True):
    x: Axis
    y: Axis
    reads_x: bool  # a sensor turns y into x. A pump or a stirrer is asked for y, and is driven at x

    @property
    def used(self) -> Axis:
        """The quantity that the user cares about: OD, mL or RPM."""
        return self.x if self.reads_x else self.y


_OD = Axes(Axis("OD", prefix="OD "), Axis("Signal (V)", suffix=" V"), reads_x=True)
_PUMP = Axes(Axis("Duration (s)", suffix=" s"), Axis("Volume (mL)", suffix=" mL"), reads_x=False)
_STIRRING = Axes(Axis("Duty cycle (%)", suffix="% duty"), Axis("RPM", suffix=" RPM"), reads_x=False)
_OF_FAMILY = {"od": _OD, "pump": _PUMP, "stirring": _STIRRING}


def axes_of(pool: Pool) -> Axes:
    """Another plugin's device goes by its own labels, and counts as a sensor unless it has a pump's type."""
    source = pool.members[0].source
    family = "pump" if source.kind == "simple_peristaltic_pump" else rules_for(pool.device).family
    x, y = printable(source.x_label) or "x", printable(source.y_label) or "y"
    return _OF_FAMILY.get(family) or Axes(Axis(x, prefix=f"{x} "), Axis(y, prefix=f"{y} "), reads_x=True)


def pool_title(pool: Pool) -> str:
    """Such as "od90", or "od90 (LED 70%)" where the device has several pools."""
    return printable(f"{pool.device} ({pool.description})" if pool.description else pool.device)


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
