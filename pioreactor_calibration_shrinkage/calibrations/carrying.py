"""Finding the pool for a unit that was calibrated on other organisms only, and the units that know both."""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from ..errors import ShrinkageError
from ..options import Options
from .holdings import Holdings
from .likeness import are_alike
from .organisms import folded, is_for
from .pools import Member, Pool
from .record import Calibration
from .uncalibrated import UNCALIBRATED_NAME, join_by_calibration

CARRIED_NAME = "carried"
ENOUGH_REFERENCES = 4  # among old organisms with this many, the one that the unit runs on is taken


def join_for_organism(
    unit: str, organism: str, holdings: Holdings, pools: Sequence[Sequence[Member]], options: Options
) -> tuple[int, Member]:
    """The index of the pool, and the unit's part in it. The error completes "It is left alone: ..."."""
    own = list(holdings.by_organism(unit).values()) or list(holdings.candidates(unit))
    why = f"it was calibrated on {own[0].organism}, not {organism}"
    if not own[0].organism:
        why = f"no calibration of its own is named after {organism}"
    suitable = [index for index, pool in enumerate(pools) if is_for(pool[0].source, organism)]
    if not suitable:
        raise ShrinkageError(
            f"{why}. Calibrate two units on {organism}, and put that in the calibration's name."
        )
    if not options.include_uncalibrated:
        raise ShrinkageError(
            f"{why}. Calibrate it, or carry the others' curve over (`--include-uncalibrated`)."
        )

    offers, failure = [], ""
    for old in own:
        try:
            at, source = join_by_calibration(
                replace(old, organism=""), [pools[each][0].source for each in suitable]
            )
        except ShrinkageError as error:
            failure = str(error)
        else:
            known = _references(old, pools[suitable[at]], holdings) if holdings.is_own_data(old) else 0
            offers.append((known, suitable[at], old, source))
    if not offers:
        raise ShrinkageError(f"{why}, and {failure}")
    known, index, old, source = max(offers, key=lambda offer: offer[0])
    if not known and not old.organism and holdings.is_own_data(old):  # it may well be better than the average
        raise ShrinkageError(f"{why}. If one was made on it, pick that (`--use UNIT=NAME`).")
    name = f"{folded(source.organism)}-{CARRIED_NAME if known else UNCALIBRATED_NAME}"
    return index, Member(source=replace(source, name=name, curve=None), carried_from=old if known else None)


def pools_to_carry_from(
    members: Sequence[Member], holdings: Holdings, units: Sequence[str]
) -> tuple[Pool, ...]:
    """A pool for each organism that a member's curve is carried over from, with every unit that knows it."""
    carried = {each.unit: each.carried_from for each in members if each.carried_from}

    def sources(example: Calibration) -> Iterator[Calibration | None]:
        for unit in units:
            own = carried.get(unit)
            yield own if own and own.organism == example.organism else _like(example, unit, holdings)

    return tuple(
        Pool(
            device=example.device,
            description=organism,
            members=tuple(Member(source=each) for each in sources(example) if each),
        )
        for organism, example in {each.organism: each for each in carried.values()}.items()
    )


def _references(old: Calibration, pool: Sequence[Member], holdings: Holdings) -> int:
    """How many of the pool's units were calibrated like `old` too, as far as that matters."""
    found = filter(None, (_like(old, each.unit, holdings) for each in pool if each.source.x))
    return len(list(islice(found, ENOUGH_REFERENCES)))


def _like(example: Calibration, unit: str, holdings: Holdings) -> Calibration | None:
    """Of calibrations that name no organism, the nearest in time is likeliest to be for the same one."""
    own: Sequence[Calibration | None] = [holdings.by_organism(unit).get(example.organism)]
    if not example.organism:
        own = sorted(holdings.candidates(unit), key=lambda each: abs(each.created_at - example.created_at))
    return next(
        (each for each in own if each and holdings.is_own_data(each) and are_alike(each, example)), None
    )
