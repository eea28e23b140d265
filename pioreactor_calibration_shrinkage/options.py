"""What the user may choose, in one shape for Python, the command line and the browser."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from .errors import OptionError
from .words import printable, quoted

AUTO = "auto"
EVERY_UNIT = "*"
HIGHEST_DEGREE = 8  # beyond it a polynomial follows the noise of any real set of standards
LONGEST_ORGANISM = 80  # characters

# Real units differ too, so an error that is assumed and is not there biases every reading.
TRUST_LEVELS = {
    "Not sure: assume no such error, unless repeated calibrations show one": None,
    "A careful expert: 0%": 0.0,
    "Routine lab work: about 3%": 3.0,
    "A class, where each group made its own standards: about 10%": 10.0,
}
TRUST_EXPLAINED = (
    "A slip such as a mismeasured stock puts one unit's whole calibration off. The likelier that is, "
    "the more each unit is pulled towards the others."
)


class Point(Struct, frozen=True):
    """Points of a unit's chosen calibration, as a user names them: all at `x`, or just those at `y`."""

    unit: str
    x: float
    y: float | None = None

    def matches(self, unit: str, x: float, y: float) -> bool:
        return unit == self.unit and math.isclose(x, self.x) and (self.y is None or math.isclose(y, self.y))

    def __str__(self) -> str:
        return f"{self.unit}={_text(self.x)}" + ("" if self.y is None else f":{_text(self.y)}")


class Correction(Struct, frozen=True):
    """A value that was mistyped in a unit's chosen calibration, and what it should have been."""

    unit: str  # or EVERY_UNIT
    typed: float
    true: float

    def __str__(self) -> str:
        return f"{self.unit}={_text(self.typed)}:{_text(self.true)}"


class Options(Struct, frozen=True, kw_only=True):
    """Each field is the command's option of that name. None leaves the choice to the data or the device."""

    device: str | None = None
    units: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    use: tuple[tuple[str, str], ...] = ()  # (unit, the name of its calibration)
    organism: str | None = None
    model: Literal["auto", "scale"] = "auto"
    degree: int | None = None
    lambda_a: float | None = None
    operator_error: float | None = None  # in percent
    unit_operator_errors: tuple[tuple[str, float], ...] = ()  # given as that option's UNIT=PCT
    history: bool | None = None
    include_uncalibrated: bool = False
    keep: tuple[Point, ...] = ()
    drop: tuple[Point, ...] = ()
    correct: tuple[Correction, ...] = ()

    @classmethod
    def parse(cls, **given: Any) -> "Options":
        """Check options that were typed, as in keep="pio1=0.5", or given as values: keep={"pio1": 0.5}."""
        fields: dict[str, Any] = {}
        for name, value in given.items():
            if name not in _SINGLE | _REPEATABLE:
                raise OptionError(
                    f"There is no option {quoted(name)}. Use {', '.join(sorted(_SINGLE | _REPEATABLE))}."
                )
            try:
                texts = _texts(value)
                if name == "operator_error":
                    texts, fields["unit_operator_errors"] = _by_unit(texts)
                if texts:
                    fields[name] = _parse_field(name, texts)
            except OptionError as error:
                raise OptionError(f"{name.replace('_', '-')}: {error}") from None
        options = cls(**fields)
        _refuse_contradictions(options)
        return options

    def texts(self) -> list[tuple[str, str]]:
        """What differs from the defaults, as (option, value) the way it would be typed. `parse` reads it."""
        defaults = asdict(Options())
        pairs = []
        for name, value in asdict(self).items():
            if value != defaults[name]:
                texts = [",".join(value)] if name in ("units", "exclude") else _texts(value)
                option = "operator_error" if name == "unit_operator_errors" else name
                pairs += [(option.replace("_", "-"), text) for text in texts]
        return pairs

    @property
    def states_operator_error(self) -> bool:
        return self.operator_error is not None or bool(self.unit_operator_errors)

    def includes(self, unit: str) -> bool:
        return unit not in self.exclude and (not self.units or unit in self.units)


def parse_pair(text: str) -> tuple[str, str]:
    key, _, value = map(str.strip, text.partition("="))
    if not key or not value:
        raise OptionError(f"{quoted(text)} needs an equals sign, with something on each side.")
    return key, value


def parse_number(
    text: str, wanted: str = "a number", low: float = -math.inf, high: float = math.inf
) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not (math.isfinite(value) and low <= value <= high):
        raise OptionError(f"{quoted(text)} cannot be used. Give {wanted}.")
    return value


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple | list) and value:
        return f"{value[0]}={':'.join(map(_text, value[1:]))}"
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def _texts(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [_text((key, *(each if isinstance(each, tuple) else [each]))) for key, each in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(map(_text, value))
    return [] if value is None else [_text(value)]


def _parse_field(name: str, texts: list[str]) -> Any:
    if name in _REPEATABLE:
        return tuple(dict.fromkeys(value for text in texts for value in _REPEATABLE[name](text)))
    if len(texts) > 1:
        raise OptionError("it is given more than once. Give one value.")
    return _SINGLE[name](texts[0])


def _by_unit(texts: list[str]) -> tuple[list[str], tuple[tuple[str, float], ...]]:
    """Those of the operator's errors that are for every unit, and those that name one."""
    pairs = [parse_pair(text) if "=" in text else (EVERY_UNIT, text) for text in dict.fromkeys(texts)]
    own = tuple(
        (unit, parse_number(text.removesuffix("%"), "a percentage from 0 to 100, as in unit01=2", 0, 100))
        for unit, text in pairs
        if unit != EVERY_UNIT
    )
    if len(own) > len(dict(own)):
        raise OptionError("one unit is given two values. Give one.")
    return [text for unit, text in pairs if unit == EVERY_UNIT], own


def _units(text: str) -> list[str]:
    if not (names := list(filter(None, map(str.strip, text.split(","))))):
        raise OptionError("it names no unit. Write it as unit01,unit02.")
    return names


def _organism(text: str) -> str:
    name = " ".join(text.split())
    if not (name.isprintable() and any(map(str.isalnum, name)) and len(name) <= LONGEST_ORGANISM):
        raise OptionError(f"{quoted(text)} cannot be used. Give a short name, such as yeast or E. coli.")
    return name


def _point(text: str) -> Point:
    unit, place = parse_pair(text)
    return Point(
        unit, *(parse_number(each, "unit04=0.5, or unit04=0.5:0.132") for each in place.split(":", 1))
    )


def _correction(text: str) -> Correction:
    unit, values = parse_pair(text)
    wanted = "the unit, what was typed and what is true, as in unit04=4:0.4"
    return Correction(unit, *(parse_number(each, wanted) for each in values.partition(":")[::2]))


def _one_of(choices: Mapping[str, object]) -> Callable[[str], Any]:
    def parse(text: str) -> object:
        if text.lower() not in choices:
            raise OptionError(f"{quoted(text)} cannot be used. Give one of {', '.join(choices)}.")
        return choices[text.lower()]

    return parse


def _number_or_auto(wanted: str, high: float) -> Callable[[str], float | None]:
    return lambda text: (
        None if text.lower() == AUTO else parse_number(text.removesuffix("%"), f"{wanted}, or auto", 0, high)
    )


_REPEATABLE: dict[str, Callable[[str], Iterable[Any]]] = {
    "units": _units,
    "exclude": _units,
    "use": lambda text: [parse_pair(text)],
    "keep": lambda text: [_point(text)],
    "drop": lambda text: [_point(text)],
    "correct": lambda text: [_correction(text)],
}
_SINGLE: dict[str, Callable[[str], Any]] = {
    "device": str,
    "organism": _organism,
    "model": _one_of({AUTO: AUTO, "scale": "scale"}),
    "degree": _one_of({str(degree): degree for degree in range(1, HIGHEST_DEGREE + 1)} | {AUTO: None}),
    "lambda_a": _number_or_auto("a number of 0 or more", math.inf),
    "operator_error": _number_or_auto("a percentage from 0 to 100", 100),
    "history": _one_of({"yes": True, "no": False}),
    "include_uncalibrated": _one_of({"yes": True, "no": False}),
}


def _refuse_contradictions(options: Options) -> None:
    if options.lambda_a is not None and options.states_operator_error:
        raise OptionError("lambda-a and operator-error are two ways to set one thing. Give one of them.")
    named = [each.unit for each in (*options.keep, *options.drop)] + [each.unit for each in options.correct]
    for unit in (*options.units, *dict(options.use), *named):
        if unit != EVERY_UNIT and not options.includes(unit):
            raise OptionError(f"{printable(unit)} is both asked for and left out. Choose one.")
    if len(options.use) > len(dict(options.use)):
        raise OptionError("One unit is given two calibrations to use. Give one.")
    if len(options.correct) > len({(each.unit, each.typed) for each in options.correct}):
        raise OptionError("One value is corrected in two ways. Give one.")
    for point in options.keep:
        if point in options.drop or Point(point.unit, point.x) in options.drop:
            raise OptionError(
                f"{printable(point.unit)}'s point at {point.x:g} is both kept and dropped. Choose one."
            )
