"""From everything that a store holds to the pools that are fitted."""

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType

from ..errors import ShrinkageError
from ..words import quoted
from .devices import (
    OD,
    device_named,
)
from .holdings import Holdings, is_shrunk, newest_first
from .likeness import describe, like_groups, setting_text
from .pools import LeftAlone, Member, Pool, Selection
from .record import SHRUNK_PREFIX, Calibration, Inventory
from .uncalibrated import join_by_calibration, join_by_settings

NO_PICKS: Mapping[tuple[str, str], str] = MappingProxyType({})


def devices_found(inventory: Inventory) -> tuple[str, ...]:
    """The OD angles in rising order, then the rest by name."""
    found = {calibration.device for calibration in inventory.calibrations}
    return (*(device for device in OD.names if device in found), *sorted(found.difference(OD.names)))


def resolve_devices(inventory: Inventory, requested: str) -> tuple[str, ...]:
    if requested == "od_fused":
        raise ShrinkageError("od_fused is an estimator, and estimators are not handled. Try --device od.")
    found = devices_found(inventory)
    wanted = OD.names if requested == "od" else (requested,)
    if devices := tuple(device for device in found if device in wanted):
        return devices
    remedy = f"Choose from: {', '.join(found)}." if found else "Calibrate at least two units first."
    raise ShrinkageError(f"No unit has a calibration for {quoted(requested)}. {remedy}")


def candidates(inventory: Inventory, unit: str, device: str) -> tuple[Calibration, ...]:
    """What may stand for the unit, newest first."""
    held = (each for each in inventory.calibrations if each.unit == unit and each.device == device)
    return tuple(newest_first(each for each in held if not is_shrunk(each)))


def select(
    inventory: Inventory,
    devices: Sequence[str],
    *,
    use: Mapping[str, str],
    picks: Mapping[tuple[str, str], str] = NO_PICKS,
    skip: Collection[tuple[str, str]] = (),
    history: bool | None = None,
    include_uncalibrated: bool = False,
) -> Selection:
    """Put each unit, for each device, in one pool or among those left alone.

    `use` maps a unit to a calibration's name, for each device that has one of that name. `picks` does so
    for one (unit, device), and comes first. `skip` holds (unit, device).
    """
    holdings = {device: Holdings(inventory.calibrations, device) for device in devices}
    _check_use(use, inventory, holdings)
    skipped = set(skip)
    parts = []
    for device, held in holdings.items():
        sorter = _Sorter(device, held, inventory, include_uncalibrated)
        for unit in sorted(inventory.units):
            if (unit, device) in skipped:
                sorter.leave(unit, "it was skipped.")
            else:
                name = picks.get((unit, device), use.get(unit))
                sorter.add(unit, held.named(unit, name) or held.default(unit))
        parts.append(sorter.finish(device_named(device).uses_history if history is None else history))
    return Selection(
        pools=tuple(pool for part in parts for pool in part.pools),
        left_alone=tuple(left for part in parts for left in part.left_alone),
        notes=tuple(note for part in parts for note in part.notes),
    )


def _check_use(use: Mapping[str, str], inventory: Inventory, holdings: Mapping[str, Holdings]) -> None:
    known = {*inventory.units, *inventory.unreachable}
    for unit, name in use.items():
        if unit not in known:
            raise ShrinkageError(f"--use names {quoted(unit)}, which is not among the units. Check the name.")
        if name.startswith(SHRUNK_PREFIX):
            raise ShrinkageError(f"{quoted(name)} is already shrunk. Give --use the one it was made from.")
        names = [each.name for held in holdings.values() for each in held.candidates(unit)]
        if name not in names and unit not in inventory.unreachable:
            raise ShrinkageError(
                f"{unit} has no {' or '.join(holdings)} calibration named {quoted(name)}. "
                f"It has: {', '.join(names) or 'none'}."
            )


class _Sorter:
    """Collects one device's units, then deals them into pools."""

    def __init__(
        self, device: str, holdings: Holdings, inventory: Inventory, include_uncalibrated: bool
    ) -> None:
        self._device = device
        self._holdings = holdings
        self._inventory = inventory
        self._include_uncalibrated = include_uncalibrated
        self._measured: list[Calibration] = []
        self._without_data: dict[str, Calibration | None] = {}
        self._left_alone: list[LeftAlone] = []
        self._notes: list[str] = []

    def leave(self, unit: str, reason: str) -> None:
        self._left_alone.append(LeftAlone(unit=unit, device=self._device, reason=reason))

    def add(self, unit: str, chosen: Calibration | None) -> None:
        if chosen is None and self._holdings.candidates(unit):
            self.leave(unit, f"{self._why_no_data(unit, None)}. Pick another with --use {unit}=NAME.")
        elif chosen and (angle := _wrong_angle(chosen)):
            self.leave(unit, f"{chosen.name} was made at {angle}°. Move it to the device od{angle}.")
        elif chosen and self._holdings.is_own_data(chosen):
            self._measured.append(chosen)
            self._note_surprises(chosen)
        else:
            self._without_data[unit] = chosen

    def finish(self, history: bool) -> Selection:
        groups = like_groups(self._measured)
        descriptions = describe(groups)
        pooled = [group for group in groups if len(group) > 1]  # these come first
        for group, description in zip(groups[len(pooled) :], descriptions[len(pooled) :], strict=True):
            self.leave(group[0].unit, _no_peers(self._device, description))
        members = [
            [Member(source=each, earlier=self._holdings.earlier(each) if history else ()) for each in group]
            for group in pooled
        ]
        self._add_uncalibrated(members)
        pools = tuple(
            Pool(
                device=self._device,
                description=description if len(pooled) > 1 else "",
                members=tuple(sorted(group, key=lambda member: member.unit)),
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
                self.leave(unit, f"{why}, and there is no pool to take a curve from.")
            elif not self._include_uncalibrated:
                self.leave(unit, f"{why}. --include-uncalibrated gives it the cluster's curve.")
            else:
                try:
                    index, source = (
                        join_by_calibration(held, examples)
                        if held
                        else join_by_settings(unit, self._inventory, examples)
                    )
                except ShrinkageError as error:
                    self.leave(unit, f"{why}, and cannot take the cluster's curve: {error}")
                else:
                    members[index].append(Member(source=source))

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


def _no_peers(device: str, description: str) -> str:
    if description:
        return f"no other unit was calibrated like it ({description}). Calibrate another that way."
    return f"no other unit has {device} data to pool with. Calibrate a second unit."
