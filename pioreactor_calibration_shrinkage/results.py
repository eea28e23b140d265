"""What every result has in common: a verdict, a to-do list, and a form as JSON."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal, Self, TypeVar, get_args

from msgspec import Struct, to_builtins
from msgspec.structs import asdict, replace

from .calibrations.devices import Device
from .calibrations.pools import LeftAlone
from .calibrations.record import Inventory
from .errors import ShrinkageError
from .words import percent

# "urgent": readings or doses are wrong today. "check": it needs a look. "note": it is good to know.
Severity = Literal["urgent", "check", "note"]
Advice = Literal["save", "no_gain", "fix_first"]

LIKELY_GAIN = 0.85  # of the own fits' error: worth having, even where few standards cannot prove it


class Finding(Struct, frozen=True):
    """One thing to do. Both texts are whole sentences, and the problem names the unit."""

    unit: str | None  # None for the whole cluster, or for several units at once
    severity: Severity
    problem: str
    remedy: str
    size: float = 0.0  # as a fraction: the larger comes first among those of one severity
    doubt: str = ""  # if it makes all the new curves doubtful: completes "Fix this first: ..."

    not_in_json: ClassVar[tuple[str, ...]] = ("size", "doubt")

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}".strip()


class Score(Struct, frozen=True):
    """A mean absolute error, in which each reactor counts once."""

    percent: float
    standard_error: float | None  # between reactors. None from a single one


class Contest(Struct, frozen=True):
    """Each unit's own calibration against the pooled curve, on readings that neither had seen."""

    own: Score
    pooled: Score
    gain: Score
    outcome: Literal["gain", "no gain", "loss"]
    topic: str  # what was predicted
    favours_own: bool = (
        False  # the points share an error of their calibration, which the pooled curve corrects
    )

    not_in_json: ClassVar[tuple[str, ...]] = ("topic",)

    @property
    def is_likely_gain(self) -> bool:
        return self.outcome == "gain" or self.pooled.percent < LIKELY_GAIN * self.own.percent

    @property
    def figures(self) -> str:
        pooled, own = (percent(each.percent / 100) for each in (self.pooled, self.own))
        if pooled == own:  # rounding would hide the difference that the verdict speaks of
            pooled, own = (f"{each.percent:.3g}%" for each in (self.pooled, self.own))
        caveat = ", which has the advantage of sharing their calibration's error" * self.favours_own
        return f"{pooled} error {self.topic}, against {own} unpooled{caveat}"


class Result(Struct, frozen=True, kw_only=True):
    """An answer about one device. Its fields are the keys under `devices.<device>` in the JSON."""

    heading: str
    verdict: str
    todo: tuple[Finding, ...] = ()  # worst first
    units: dict[str, Any] = {}
    pools: tuple[Self, ...] = ()  # the same for each set of like calibrations. A pool has none of its own
    device: str
    words: Device
    left_alone: tuple[LeftAlone, ...] = ()

    not_in_json: ClassVar[tuple[str, ...]] = ("device", "words", "left_alone")

    @property
    def warnings(self) -> list[str]:
        return [str(each) for each in self.todo if each.severity != "note"]

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `--json` prints it."""
        return plain(self)

    def __repr__(self) -> str:
        return "\n".join([f"{self.heading}: {self.verdict}", *(f"- {each}" for each in self.warnings)])

    def _repr_html_(self) -> str:
        """How a notebook shows it. This is the one place where the library calls on the display."""
        from .display.notebook import notebook_html

        return notebook_html(self)


AnyResult = TypeVar("AnyResult", bound=Result)


def worst_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    order = get_args(Severity)
    return tuple(sorted(dict.fromkeys(findings), key=lambda each: (order.index(each.severity), -each.size)))


def combined(
    pools: Sequence[AnyResult], left_alone: Sequence[LeftAlone], findings: Iterable[Finding]
) -> AnyResult:
    """The largest pool's result, with the units and findings of all pools and of those left alone."""
    return replace(
        max(pools, key=lambda pool: len(pool.units)),
        units=dict(sorted({unit: each for pool in pools for unit, each in pool.units.items()}.items())),
        todo=worst_first([*findings, *(each for pool in pools for each in pool.todo)]),
        left_alone=tuple(left_alone),
        pools=tuple(pools),
    )


def require_pools(results: Sequence[Result]) -> None:
    """Raises, with each unit's reason, unless some device has a pool."""
    if not any(each.pools for each in results):
        reasons = (f"{each.device}: {finding}" for each in results for finding in each.todo)
        raise ShrinkageError("\n".join(["There is nothing to pool.", *reasons]))


def document(results: Sequence[Result], inventory: Inventory) -> dict[str, Any]:
    """What `--json` prints. A device is missing if nothing of it could be pooled."""
    return plain(
        {
            "unreachable": inventory.unreachable,
            "parked": inventory.parked,
            "left_alone": [left for each in results for left in each.left_alone],
            "devices": {each.device: each for each in results if each.pools},
        }
    )


def plain(value: Any) -> Any:
    """As JSON holds it. A number that is not finite is None, and a struct loses its `not_in_json` fields."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Struct) and not value.__struct_config__.tag:
        hidden = {name for parent in type(value).__mro__ for name in vars(parent).get("not_in_json", ())}
        fields = {name: each for name, each in asdict(value).items() if name not in hidden}
        return plain(fields | {"warnings": value.warnings} if isinstance(value, Result) else fields)
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    if hasattr(value, "tolist"):  # numpy's arrays and numbers
        return plain(value.tolist())
    return plain(to_builtins(value)) if isinstance(value, Struct) else to_builtins(value)
