"""Which vial goes into which unit, round by round, and the moves that get it there.

The vials travel in trains of three: a high, a middle and a low standard. Each train has a circular route,
and every vial moves one unit along it in each round. All routes start with the few units that see every
standard, and then part, so that each other unit sees one train.
"""

from collections.abc import Iterable, Sequence
from math import ceil

from msgspec import Struct

TRAIN = 3  # two vials fix a unit's blank and scale, and the third shows a slip


class Vial(Struct, frozen=True):
    od: float
    set: int = 1


class Move(Struct, frozen=True):
    """None stands for the rack."""

    vial: Vial
    source: str | None
    target: str | None


Placement = dict[str, Vial]  # by unit
Pairing = tuple[str, float]  # a unit and a standard


def plan_rounds(
    full_range: Sequence[str], others: Sequence[str], standards: Sequence[float], sets: int
) -> list[Placement]:
    """`standards` rise. It uses as few trains as it can without adding a round, since the first span most."""
    most_trains = sets * (len(standards) // TRAIN)
    fewest_rounds = len(standards) if full_range else TRAIN
    length = max(fewest_rounds, len(full_range) + ceil(len(others) / most_trains))
    count = ceil(len(others) / (length - len(full_range))) if others else 0
    trains = [
        [Vial(od, number) for od in train]
        for train in _trains(standards, ceil(count / sets))
        for number in range(1, sets + 1)
    ][:count]
    lanes = {
        vial: others[ceil(index * len(others) / count) : ceil((index + 1) * len(others) / count)]
        for index, train in enumerate(trains)
        for vial in train
    }
    # The first set files through the full-range units. A train's vials stay side by side.
    first_set = [vial for vial in lanes if vial.set == 1]
    first_set += [Vial(od) for od in reversed(standards) if Vial(od) not in lanes]
    delays = {vial: place for train in trains for place, vial in enumerate(train)}
    delays |= {vial: place for place, vial in enumerate(first_set) if full_range}

    rounds: list[Placement] = [{} for _ in range(length)]
    for vial, delay in delays.items():
        route = [*(full_range if vial.set == 1 else ()), *lanes.get(vial, ())]
        for stop, unit in enumerate(route):
            rounds[(delay + stop) % length][unit] = vial
    return [dict(sorted(placement.items())) for placement in rounds]


def _trains(standards: Sequence[float], count: int) -> list[tuple[float, float, float]]:
    middle = standards[count : len(standards) - count]
    return [
        (standards[-1 - rank], middle[int((count - rank - 0.5) * len(middle) / count)], standards[rank])
        for rank in range(count)
    ]


def one_round_of(wanted: Iterable[Pairing], sets: int) -> Placement:
    """As many of these as can be read at once, the earlier ones first."""
    placement: Placement = {}
    for unit, od in wanted:
        in_use = sum(vial.od == od for vial in placement.values())
        if unit not in placement and in_use < sets:
            placement[unit] = Vial(od, in_use + 1)
    return dict(sorted(placement.items()))


def moves(before: Placement, after: Placement) -> list[Move]:
    """In an order in which each unit is empty by the time that its vial comes."""
    sources, targets = ({vial: unit for unit, vial in each.items()} for each in (before, after))
    waiting = [Move(vial, sources.get(vial), targets.get(vial)) for vial in sources | targets]
    waiting = [move for move in waiting if move.source != move.target]
    ordered = []
    while waiting:
        occupied = {move.source for move in waiting if move.source}
        if free := next((move for move in reversed(waiting) if move.target not in occupied), None):
            waiting.remove(free)
            ordered.append(free)
        else:  # they go round in a circle, so one must wait in the rack
            last = waiting.pop()
            ordered.append(Move(last.vial, last.source, None))
            waiting.append(Move(last.vial, None, last.target))
    return ordered
