"""From everything that a store holds to the pools that are fitted."""

import shlex
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..errors import ShrinkageError
from ..options import EVERY_UNIT, Correction, Options
from ..words import listed, quoted
from .carrying import join_for_organism, pools_to_carry_from
from .devices import OD, device_named
from .holdings import Holdings
from .likeness import describe, like_groups, setting_text
from .organisms import is_for, usual_name
from .pools import LeftAlone, Member, Pool, Selection
from .record import Calibration, Inventory
from .uncalibrated import join_by_calibration, join_by_settings


class Choice(Struct, frozen=True):
    """What a user can pick from for one unit."""

    unit: str
    candidates: tuple[Calibration, ...]  # newest first
    chosen: Calibration | None
    in_use: Calibration | None  # the active one, or the one that it was shrunk from


def devices_found(inventory: Inventory) -> tuple[str, ...]:
    """The OD angles in rising order, then the rest by name."""
    found = {calibration.device for calibration in inventory.calibrations}
    return (*(device for device in OD.names if device in found), *sorted(found.difference(OD.names)))


def resolve_devices(inventory: Inventory, requested: str) -> tuple[str, ...]:
    if requested == "od_fused":
        raise ShrinkageError(
            "od_fused is an estimator, and estimators are not handled. Choose an OD angle (`--device od`)."
        )
    found = devices_found(inventory)
    wanted = OD.names if requested == "od" else (requested,)
    if devices := tuple(device for device in found if device in wanted):
        return devices
    remedy = f"Choose from: {', '.join(found)}." if found else "Calibrate at least two units first."
    raise ShrinkageError(f"No unit has a calibration for {quoted(requested)}. {remedy}")


def choices(inventory: Inventory, options: Options) -> list[Choice]:
    """For the units that have a calibration of the options' device and organism."""
    held = Holdings(inventory.calibrations, options)
    return [
        Choice(unit, candidates, held.chosen(unit) if options.includes(unit) else None, held.in_use(unit))
        for unit in inventory.units
        if (candidates := held.candidates(unit, options.organism and held.wanted(unit)))
    ]


def with_choice(options: Options, unit: str, name: str | None) -> Options:
    """A `name` of None skips the unit. What was said of its points went with its earlier calibration."""
    return replace(
        options,
        units=tuple(each for each in options.units if name or each != unit) or options.units,
        exclude=(*(each for each in options.exclude if each != unit), *([] if name else [unit])),
        use=(*(each for each in options.use if each[0] != unit), *([(unit, name)] if name else [])),
        keep=tuple(each for each in options.keep if each.unit != unit),
        drop=tuple(each for each in options.drop if each.unit != unit),
        correct=tuple(each for each in options.correct if each.unit != unit),
    )


def with_correction(options: Options, correction: Correction) -> Options:
    """It takes the place of whatever was said of that value before."""

    def is_other(unit: str, value: float) -> bool:
        return value != correction.typed or correction.unit not in (unit, EVERY_UNIT)

    return replace(
        options,
        keep=tuple(each for each in options.keep if is_other(each.unit, each.x)),
        drop=tuple(each for each in options.drop if is_other(each.unit, each.x)),
        correct=(*(each for each in options.correct if is_other(each.unit, each.typed)), correction),
    )


def select(inventory: Inventory, options: Options) -> Selection:
    """Put each unit in one pool of the options' device, or among those left alone."""
    sorter = _Sorter(inventory, options)
    for unit in sorted(inventory.units):
        sorter.add(unit)
    return sorter.finish()


def select_histories(inventory: Inventory, options: Options) -> Selection:
    """For `drift`: a pool may hold a single unit, and a member's source is its newest like calibration.

    A unit is in one pool for each of its organisms.
    """
    device, left_alone = str(options.device), []
    members: dict[tuple[str, str], Member] = {}
    held = Holdings(inventory.calibrations, options, for_drift=True)
    for unit in filter(options.includes, sorted(inventory.units)):
        wanted = options.organism and held.wanted(unit)
        own = [each for each in held.by_organism(unit).values() if not wanted or is_for(each, wanted)]
        if options.history is False:
            members |= {(unit, each.organism): Member(source=each) for each in own[:1]}
        else:
            members |= {(unit, each.organism): _whole_history(held, each) for each in own}
        if not own:
            lacking = f"for {wanted}" if wanted else "with points of its own"
            left_alone.append(LeftAlone(unit, device, f"it has no calibration {lacking}.", needs_work=False))
    groups = like_groups(member.source for member in members.values())
    pools = (
        Pool(
            device=device,
            description=text if len(groups) > 1 else "",
            members=tuple(members[each.unit, each.organism] for each in group),
        )
        for group, text in zip(groups, describe(groups), strict=True)
    )
    return Selection(pools=tuple(pools), left_alone=tuple(left_alone))


def _whole_history(held: Holdings, chosen: Calibration) -> Member:
    """Up to the newest calibration that has `chosen` in its history."""
    for later in filter(held.is_own_data, held.candidates(chosen.unit)):
        if held.when(later) > held.when(chosen) and chosen in (earlier := held.earlier(later)):
            return Member(source=later, earlier=earlier)
    return Member(source=chosen, earlier=held.earlier(chosen))


class _Sorter:
    """Collects one device's units, then deals them into pools."""

    def __init__(self, inventory: Inventory, options: Options) -> None:
        self._inventory, self._options, self._device = inventory, options, str(options.device)
        self._units = list(filter(options.includes, sorted(inventory.units)))
        self._holdings = Holdings(inventory.calibrations, options)
        self._measured: list[Calibration] = []
        self._without_data: dict[str, Calibration | None] = {}
        self._without_organism: dict[str, str] = {}  # unit -> the one that it has no calibration for
        self._left_alone: list[LeftAlone] = []
        self._notes: list[str] = []

    def _leave(self, unit: str, reason: str) -> None:
        self._left_alone.append(LeftAlone(unit=unit, device=self._device, reason=reason))

    def add(self, unit: str) -> None:
        chosen, wanted = self._holdings.chosen(unit), self._holdings.wanted(unit)
        if not self._options.includes(unit):
            self._left_alone.append(LeftAlone(unit, self._device, "it was skipped.", needs_work=False))
        elif chosen is None and wanted and not self._holdings.is_stuck(unit):
            self._without_organism[unit] = usual_name(wanted)
        elif chosen is None and self._holdings.candidates(unit):
            self._leave(unit, f"{self._why_no_data(unit, None)}. Pick another (`--use {unit}=NAME`).")
        elif chosen and (angle := _wrong_angle(chosen)):
            self._leave(unit, f"{chosen.name} was made at {angle}°. Move it to the device od{angle}.")
        elif chosen and self._holdings.is_own_data(chosen):
            self._measured.append(chosen)
            self._note_surprises(chosen)
        else:
            self._without_data[unit] = chosen

    def finish(self) -> Selection:
        history = self._options.history
        history = device_named(self._device).uses_history if history is None else history
        groups = like_groups(self._measured)
        descriptions = describe(groups)
        pooled = [group for group in groups if len(group) > 1]  # these come first
        for group, description in zip(groups[len(pooled) :], descriptions[len(pooled) :], strict=True):
            self._leave(group[0].unit, _no_peers(group[0], description, groups))
        members = [
            [Member(source=each, earlier=self._holdings.earlier(each) if history else ()) for each in group]
            for group in pooled
        ]
        self._add_uncalibrated(members)
        self._note_presumed()
        pools = tuple(
            Pool(
                device=self._device,
                description=description if len(pooled) > 1 else "",
                members=tuple(sorted(group, key=lambda member: member.unit)),
                other_organisms=pools_to_carry_from(group, self._holdings, self._units),
            )
            for group, description in zip(members, descriptions, strict=False)
        )
        left_alone = tuple(sorted(self._left_alone, key=lambda left: left.unit))
        return Selection(pools=pools, left_alone=left_alone, notes=tuple(self._notes))

    def _add_uncalibrated(self, members: list[list[Member]]) -> None:
        examples = [group[0].source for group in members]
        for unit, held in self._without_data.items():
            why = self._why_no_data(unit, held)
            if not examples:
                self._leave(unit, f"{why}, and there is no pool to take a curve from.")
            elif not self._options.include_uncalibrated:
                self._leave(
                    unit, f"{why}. Calibrate it, or give it the cluster's curve (`--include-uncalibrated`)."
                )
            else:
                try:
                    index, source = (
                        join_by_calibration(held, examples)
                        if held
                        else join_by_settings(unit, self._inventory, examples)
                    )
                except ShrinkageError as error:
                    self._leave(unit, f"{why}, and cannot take the cluster's curve: {error}")
                else:
                    members[index].append(Member(source=source))
        for unit, organism in self._without_organism.items():
            try:
                index, member = join_for_organism(unit, organism, self._holdings, members, self._options)
            except ShrinkageError as error:
                is_asked = self._options.organism is not None
                self._left_alone.append(LeftAlone(unit, self._device, str(error), needs_work=is_asked))
            else:
                members[index].append(member)

    def _note_presumed(self) -> None:
        if presumed := [each for each in self._measured if (each.unit, each.name) in self._holdings.presumed]:
            self._notes.append(
                "The calibration's name gives no organism on "
                f"{listed([each.unit for each in presumed])}. It is "
                f"taken to be {presumed[0].organism}, like the others. If it is not, skip the "
                "unit (`--exclude`)."
            )

    def _why_no_data(self, unit: str, held: Calibration | None) -> str:
        if held and (maker := self._holdings.copied_from(held)):
            return f"{held.name} is a copy of {maker}'s calibration, so it has no data of its own"
        if held:
            return f"{held.name} has no recorded points"
        if orphan := self._holdings.orphan(unit):
            return f"the calibration that its active {orphan.name} was made from is gone"
        return f"it has no measured {self._device} calibration"

    def _note_surprises(self, chosen: Calibration) -> None:
        unit, in_use = chosen.unit, self._holdings.in_use(chosen.unit)
        if in_use and (maker := self._holdings.copied_from(in_use)):
            self._notes.append(f"{unit} runs on a copy from {maker}, so its own {chosen.name} is used.")
        if chosen.calibrated_on != unit:
            self._notes.append(
                f"{unit}'s {chosen.name} was made on {chosen.calibrated_on}. "
                f"No other unit here holds those points, so they count as {unit}'s."
            )


def _wrong_angle(calibration: Calibration) -> str | None:
    """The host files a calibration under any device without looking at its angle."""
    angle = setting_text(calibration.settings, "angle")
    return angle if calibration.device in OD.names and calibration.device != f"od{angle}" else None


def _no_peers(alone: Calibration, description: str, groups: Sequence[Sequence[Calibration]]) -> str:
    others = [group[0].organism for group in groups if group[0].organism != alone.organism]
    if others and not alone.organism:
        return (
            f"the name {alone.name} does not say whether it is for {others[0]}, as others are. "
            f"If it is, say so (`--organism {shlex.quote(others[0])} --use "
            f"{shlex.quote(f'{alone.unit}={alone.name}')}`)."
        )
    if description:
        return f"no other unit was calibrated like it ({description}). Calibrate another that way."
    return f"no other unit has {alone.device} data to pool with. Calibrate a second unit."
