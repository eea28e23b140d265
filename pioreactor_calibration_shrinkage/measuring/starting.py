"""The checks on each unit before it is read, and a new session with its plan."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from ..calibrations.choosing import select
from ..calibrations.configured import NO_REFERENCE, WIRING, UnsuitableSetup, configured_settings
from ..calibrations.devices import OD
from ..calibrations.likeness import are_alike, like_groups
from ..calibrations.names import calibration_name
from ..calibrations.organisms import usual_name
from ..calibrations.record import Calibration, Inventory, UnitSetup
from ..calibrations.settings import as_number
from ..errors import ShrinkageError
from ..options import Options
from ..sources.cluster import choose_units
from .bench import Bench
from .rounds import TRAIN, plan_rounds
from .session import ANGLES, Session, Setup

RPM_KEY = "stirring_rpm"
FULL_RANGE = 2  # units of each kind that see every standard: with one, its quirks would pass for the curve
MOST_PEERS = 20  # more would add time, and nothing to the shape


def new_session(bench: Bench, setup: Setup) -> Session:
    """It changes nothing. A unit that is not ready is in `dropped`."""
    started, inventory = datetime.now(UTC), bench.fetch(exclude=setup.exclude)
    known = sorted({*inventory.units, *inventory.unreachable, *inventory.parked})
    wanted = choose_units(known, setup.units, ())
    dropped = {unit: why for unit, why in inventory.unreachable.items() if unit in wanted}
    for unit in set(setup.units) & set(inventory.parked):
        dropped[unit] = f"{unit} is inactive. Make it active on the Inventory page."
    name = calibration_name("-".join(filter(None, ["measured", setup.organism, f"{started:%Y-%m-%d-%H%M}"])))
    sensors, unready = _checked(bench, inventory, [unit for unit in inventory.units if unit in wanted], setup)
    dropped |= unready
    peers = _peers(inventory, sensors, wanted, setup)
    if not sensors or len({each.unit for each in (*sensors, *peers)}) < 2:
        shortage = (
            "Measuring takes two Pioreactors that are ready, or one beside two that are calibrated "
            "like it: at its LED level, and for the organism that you name (`--organism`)."
        )
        raise ShrinkageError("\n".join([shortage, *dropped.values()]))
    recorded = next(filter(None, (as_number(each.settings.get(RPM_KEY)) for each in peers)), None)
    rpm = setup.rpm or recorded or bench.usual_rpm(sorted({each.unit for each in sensors}))
    session = Session(
        started=started,
        setup=setup,
        rpm=rpm,
        sensors=tuple(replace(each, name=name, settings=each.settings | {RPM_KEY: rpm}) for each in sensors),
        peers=peers,
        dropped=dropped,
    )
    full = full_range_units(session)
    others = [unit for unit in session.units if unit not in full]
    return replace(session, plan=tuple(plan_rounds(full, others, setup.standards, setup.sets)))


def resumed(bench: Bench, session: Session) -> Session:
    """Every unit is checked again, so one that was lost gets another chance."""
    units = sorted({each.unit for each in session.sensors})
    inventory = bench.fetch()
    sensors, dropped = _checked(
        bench, inventory, [unit for unit in units if unit in inventory.units], session.setup
    )
    for old in session.sensors:
        if not any(new.unit == old.unit and are_alike(new, old) for new in sensors):
            changed = f"{old.unit} is no longer set up as it was in the first round. Measure it afresh."
            dropped.setdefault(old.unit, inventory.unreachable.get(old.unit, changed))
    never_began = {unit: why for unit, why in session.dropped.items() if unit not in units}
    return replace(session, dropped=never_began | dropped)


def full_range_units(session: Session) -> list[str]:
    """Those that must see every standard. If one is lost, the unit with the most readings takes over."""
    sensors = [each for each in session.sensors if each.unit not in session.dropped]
    read, angles = [unit for unit, _ in session.readings], [each.unit for each in sensors]
    planned = [unit for placement in session.plan for unit in placement]
    chosen: set[str] = set()
    for group in like_groups(sensors):
        lent = sum(are_alike(peer, group[0]) and _is_full(peer, session.setup) for peer in session.peers)
        ranked = sorted(
            (each.unit for each in group),
            key=lambda unit: (
                -planned.count(unit),
                -angles.count(unit),
                unit not in chosen,
                -read.count(unit),
            ),
        )
        chosen.update(ranked[: max(FULL_RANGE - lent, 0)])
    return sorted(chosen)


def _checked(
    bench: Bench, inventory: Inventory, units: Sequence[str], setup: Setup
) -> tuple[list[Calibration], dict[str, str]]:
    sensors, unready = [], bench.in_use(units)
    for unit in (unit for unit in units if unit not in unready):
        try:
            sensors += _sensors(inventory.setups[unit], setup)
        except UnsuitableSetup as error:
            unready[unit] = str(error)
    return sensors, unready


def _sensors(unit: UnitSetup, setup: Setup) -> list[Calibration]:
    if unit.signal_scale == NO_REFERENCE:
        problem = f"{unit.unit} has no REF photodiode, which the Pioreactor needs to read a standard."
        raise UnsuitableSetup(problem, f"Add it under {WIRING} in its configuration, and restart it.")
    if unit.ir_led_intensity == "auto":
        problem = f"{unit.unit}'s ir_led_intensity is auto, and a calibration holds at one intensity only."
        raise UnsuitableSetup(
            problem, "Set the number that the others have in its configuration, and restart it."
        )
    wired = [device for device in ANGLES if device.removeprefix("od") in unit.angles.values()]
    return [
        Calibration(
            unit=unit.unit,
            device=device,
            name="",
            kind=OD.calibration_type,
            created_at=datetime.now(UTC),
            calibrated_on=unit.unit,
            x_label=OD.x_labels[OD.calibration_type],
            y_label=OD.y_label,
            x=(),
            y=(),
            curve=None,
            organism=usual_name(setup.organism or ""),
            settings=configured_settings(unit, device),
            optics=unit.optics,
        )
        for device in ((wired or ["od90"]) if setup.device == "od" else [setup.device])
    ]


def _peers(
    inventory: Inventory, sensors: Sequence[Calibration], wanted: Sequence[str], setup: Setup
) -> tuple[Calibration, ...]:
    """The like calibrations of the other units, the fullest first.

    If none is named after the organism, those that name no organism are taken to be for it.
    """

    def chosen(device: str, organism: str | None) -> list[Calibration]:
        pools = select(inventory, Options(device=device, exclude=tuple(wanted), organism=organism)).pools
        return [member.source for pool in pools for member in pool.members]

    peers = []
    for example, *_ in like_groups(sensors):
        held = chosen(example.device, setup.organism) or chosen(example.device, None)
        named = (replace(each, organism=each.organism or example.organism) for each in held)
        alike = [each for each in named if are_alike(each, example)]
        peers += sorted(alike, key=lambda each: not _is_full(each, setup))[:MOST_PEERS]
    return tuple(replace(each, active=False) for each in peers)


def _is_full(peer: Calibration, setup: Setup) -> bool:
    return len(set(peer.x)) > TRAIN and max(peer.x) >= setup.standards[-1]
