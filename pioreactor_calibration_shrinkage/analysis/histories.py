"""The calibrations that `drift` looks at: all of a unit's like ones, with or without peers."""

from collections.abc import Mapping, Sequence

from ..calibrations.holdings import Holdings
from ..calibrations.likeness import describe, like_groups
from ..calibrations.pools import LeftAlone, Member, Pool, Selection
from ..calibrations.record import Calibration, Inventory

NO_DATA = "it has no calibration with points of its own."


def select_histories(
    inventory: Inventory, devices: Sequence[str], *, use: Mapping[str, str], history: bool = True
) -> Selection:
    """Unlike the fit's pools, these may hold a single unit. A member's source is its newest calibration."""
    pools, left_alone = [], []
    for device in devices:
        held, members = Holdings(inventory.calibrations, device), {}
        for unit in sorted(inventory.units):
            options = (held.named(unit, use.get(unit)), held.default(unit), *held.candidates(unit))
            if chosen := next((each for each in options if each and held.is_own_data(each)), None):
                members[unit] = _whole_history(held, chosen) if history else Member(source=chosen)
            else:
                left_alone.append(LeftAlone(unit=unit, device=device, reason=NO_DATA))
        groups = like_groups(member.source for member in members.values())
        pools += [
            Pool(
                device=device,
                description=description if len(groups) > 1 else "",
                members=tuple(members[unit] for unit in sorted(each.unit for each in group)),
            )
            for group, description in zip(groups, describe(groups), strict=True)
        ]
    return Selection(pools=tuple(pools), left_alone=tuple(left_alone))


def _whole_history(held: Holdings, chosen: Calibration) -> Member:
    """Up to the newest calibration that has `chosen` in its history."""
    for later in filter(held.is_own_data, held.candidates(chosen.unit)):
        if later.created_at > chosen.created_at and chosen in (earlier := held.earlier(later)):
            return Member(source=later, earlier=earlier)
    return Member(source=chosen, earlier=held.earlier(chosen))
