"""What the options apply to: which devices, which calibrations, and which of their points."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..calibrations.choosing import devices_found, resolve_devices, select
from ..calibrations.holdings import Holdings
from ..calibrations.pools import Member, Pool, Selection
from ..calibrations.record import SHRUNK_PREFIX, Calibration, Inventory
from ..errors import ShrinkageError
from ..options import EVERY_UNIT, Correction, Options, Point
from ..words import listed, printable, quoted
from .corrections import applies_to, corrected, corrections_for


def options_by_device(inventory: Inventory, options: Options) -> dict[str, Options]:
    """Each device gets the names and points that are its own. One that belongs to none is an error."""
    requested = options.device or inventory.device
    devices = resolve_devices(inventory, requested) if requested else devices_found(inventory)
    if not devices:
        raise ShrinkageError("No calibration was found. Calibrate at least two units first.")
    _check_names(inventory, options, devices)
    names = {(each.device, each.unit, each.name) for each in inventory.calibrations}
    narrowed = {
        device: replace(
            options, device=device, use=tuple(each for each in options.use if (device, *each) in names)
        )
        for device in devices
    }
    if not (options.keep or options.drop or options.correct):
        return narrowed
    members = {device: _members(choose(inventory, own)) for device, own in narrowed.items()}
    _check_points(options, [member for own in members.values() for member in own])
    return {device: _with_points_of(own, members[device]) for device, own in narrowed.items()}


def choose(inventory: Inventory, options: Options) -> Selection:
    """The pools of one device, with the mistyped values put right."""
    selection, active = select(inventory, options), active_calibrations(inventory, options)

    def member_put_right(member: Member, given: Sequence[Correction]) -> Member:
        corrections = tuple(corrections_for(member.source, active.get(member.unit), given))
        return replace(member, source=corrected(member.source, corrections), corrections=corrections)

    def put_right(pool: Pool, given: Sequence[Correction]) -> Pool:
        """Another organism's calibrations get only the corrections that were saved earlier."""
        members = tuple(member_put_right(each, given) for each in pool.members)
        others = tuple(put_right(each, ()) for each in pool.other_organisms)
        return replace(pool, members=members, other_organisms=others)

    return replace(selection, pools=tuple(put_right(pool, options.correct) for pool in selection.pools))


def active_calibrations(inventory: Inventory, options: Options) -> dict[str, Calibration]:
    return {
        each.unit: each for each in inventory.calibrations if each.active and each.device == options.device
    }


def calibrations_in_use(inventory: Inventory, options: Options) -> dict[str, Calibration]:
    """What each unit runs on. Files do not say which is active, so there it is the one that is chosen."""
    holdings = Holdings(inventory.calibrations, options)
    if any(each.active for each in inventory.calibrations):
        return {unit: each for unit in inventory.units if (each := holdings.active(unit))}
    usual = (
        Holdings(inventory.calibrations, replace(options, organism=None)) if options.organism else holdings
    )
    return {unit: each for unit in inventory.units if (each := holdings.chosen(unit) or usual.chosen(unit))}


def _members(selection: Selection) -> list[Member]:
    return [member for pool in selection.pools for member in pool.members]


def _check_names(inventory: Inventory, options: Options, devices: Sequence[str]) -> None:
    known = {*inventory.units, *inventory.unreachable, *inventory.excluded}
    if unknown := sorted(
        {*options.units, *options.exclude, *dict(options.use), *dict(options.unit_operator_errors)} - known
    ):
        raise ShrinkageError(
            f"There is no unit {quoted(unknown[0])}. Choose from {listed(inventory.units, 20)}."
        )
    for unit, name in options.use:
        if name.startswith(SHRUNK_PREFIX):
            raise ShrinkageError(f"{quoted(name)} is already shrunk. Use the one that it was made from.")
        own = [each for each in inventory.calibrations if each.unit == unit]
        names = [
            each.name for device in devices for each in Holdings(own, Options(device=device)).candidates(unit)
        ]
        if name not in names and unit not in inventory.unreachable:
            raise ShrinkageError(
                f"{unit} has no {' or '.join(devices)} calibration named {quoted(name)}. "
                f"It has: {', '.join(names) or 'none'}."
            )


def _check_points(options: Options, members: Sequence[Member]) -> None:
    own = _with_points_of(options, members)
    lost = [(each.unit, each.x) for each in (*options.keep, *options.drop) if each not in own.keep + own.drop]
    lost += [(each.unit, each.typed) for each in options.correct if each not in own.correct]
    for unit, x in lost:
        standards = sorted({x for each in members if unit in (each.unit, EVERY_UNIT) for x in each.source.x})
        if not standards:
            raise ShrinkageError(f"{printable(unit)} is not being fitted, so it has no points to change.")
        raise ShrinkageError(
            f"{'The cluster' if unit == EVERY_UNIT else unit} has no such point at {x:.10g}. "
            f"It has points at {', '.join(f'{each:.10g}' for each in standards[:20])}."
        )


def _with_points_of(options: Options, members: Sequence[Member]) -> Options:
    def is_there(point: Point) -> bool:
        return any(
            point.matches(m.unit, *pair) for m in members if m.unit == point.unit for pair in m.source.points
        )

    made = {(unit, each.typed) for m in members for each in m.corrections for unit in (m.unit, EVERY_UNIT)}
    return replace(
        options,
        keep=tuple(filter(is_there, options.keep)),
        drop=tuple(filter(is_there, options.drop)),
        correct=tuple(
            each
            for each in options.correct
            if (each.unit, each.typed) in made or any(applies_to(each, member.source) for member in members)
        ),
    )
