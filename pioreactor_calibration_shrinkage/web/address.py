"""The page's address. Its parameters are the command's options, and some may be for one device only."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Self
from urllib.parse import urlencode

from msgspec import Struct
from msgspec.structs import replace

from ..errors import OptionError
from ..options import EVERY_UNIT, Correction, Options
from ..words import TO_TYPE, TYPED_DIGITS, listed, number, quoted

Pairs = Sequence[tuple[str, str]]  # (parameter, value)

ROUTE = "/shrinkage"  # the host puts /api before it
MISTYPED = "mistyped"  # the form's four fields for a correction: device, unit, typed and true
PARAMETERS = [name.replace("_", "-") for name in Options.__struct_fields__ if name != "unit_operator_errors"]
# As "od90.correct", these leave the other devices alone: a pump's 1 s is not the standard OD 1.
OF_ONE_DEVICE = ("use", "keep", "drop", "correct", "include-uncalibrated")
TO_FILL_IN = "=NAME"  # in a message's option


class View(Struct, frozen=True):
    """What an address asks for. Without a device, that is the to-do list for all."""

    options: Options = Options()
    own: tuple[tuple[str, str, str], ...] = ()  # (device, option, value)

    @classmethod
    def parse(cls, pairs: Pairs) -> Self:
        """An empty value, as from a field left blank, says nothing."""
        common, own = [], []
        for parameter, value in [*(each for each in pairs if each[0] != MISTYPED), *_mistyped(pairs)]:
            device, _, name = parameter.rpartition(".")
            if (name := name.replace("_", "-")) not in (OF_ONE_DEVICE if device else PARAMETERS):
                raise OptionError(f"There is no parameter {quoted(parameter)}. Use {', '.join(PARAMETERS)}.")
            if value and device:
                own += [(device, *each) for each in options_from([(name, value)]).texts()]
            elif value:
                common.append((name, value))
        return cls(options_from(common), tuple(dict.fromkeys(own)))

    def query(self) -> str:
        own = [(f"{device}.{name}", value) for device, name, value in self.own]
        return f"?{urlencode([*self.options.texts(), *own], safe=',:')}"

    def of_device(self, device: str | None) -> Self:
        return replace(self, options=replace(self.options, device=device))

    def adding(self, device: str, pairs: Pairs) -> Self:
        """With more options, for that device alone where they can be."""
        common = [each for each in pairs if each[0] not in OF_ONE_DEVICE]
        kept = [
            each for each in self.options.texts() if each[0] != "organism" or "organism" not in dict(common)
        ]
        own = ((device, *each) for each in pairs if each[0] in OF_ONE_DEVICE)
        return type(self)(options_from([*kept, *common]), tuple(dict.fromkeys((*self.own, *own))))


def options_from(pairs: Iterable[tuple[str, str]]) -> Options:
    given = defaultdict(list)
    for name, value in dict.fromkeys(pairs):
        given[name.replace("-", "_")].append(value)
    return Options.parse(**given)


def suggested(message: str) -> Options | None:
    """The options that a message suggests, if they can be used as they stand."""
    if not (found := TO_TYPE.search(message)) or TO_FILL_IN in found[1]:
        return None
    try:
        words = shlex.split(found[1].replace("--include-uncalibrated", "--include-uncalibrated yes"))
        return options_from(zip((name.removeprefix("--") for name in words[::2]), words[1::2], strict=True))
    except (OptionError, ValueError):
        return None


def correction_text(corrections: Sequence[Correction]) -> str:
    """Such as "4 to 0.4 on unit04". They are all of one unit."""
    values = [
        f"{number(each.typed, TYPED_DIGITS)} to {number(each.true, TYPED_DIGITS)}" for each in corrections
    ]
    return f"{listed(values)} on {'all units' if corrections[0].unit == EVERY_UNIT else corrections[0].unit}"


def _mistyped(pairs: Pairs) -> Pairs:
    match [value for name, value in pairs if name == MISTYPED]:
        case [] | [_, _, "", ""]:
            return []
        case [device, unit, typed, true] if typed and true:
            return [(f"{device}.correct", f"{unit}={typed}:{true}")]
    raise OptionError("A correction needs both the value as it was typed, and what it should be.")
