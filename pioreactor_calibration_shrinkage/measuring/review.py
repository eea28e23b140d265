"""What the readings so far show: doubtful readings, dead sensors, changing vials, and each unit's error."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from math import isclose
from statistics import median_high

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..analysis import pool_device
from ..calibrations.devices import OD
from ..calibrations.likeness import like_groups
from ..calibrations.record import Calibration, Inventory
from ..checks.vials import standard_text
from ..fit import Fit
from ..options import Options
from ..results import Finding
from ..words import percent
from .rounds import TRAIN, Pairing
from .screening import Screening, Signals
from .session import Session

AGREEMENT = 0.06  # two readings this close show that the first was no slip
DARK_NOISE = 0.003  # of the brightest signal: what two dark readings may differ by
MOST_TRIES = 3
SLIPS = ("swap", "stray", "decimal", "bright_blank", "dropout")  # the others are no fault of one reading
DEAD_SHARE = 0.03  # of the rise of the usual unit. A dim sensor may have a sixth of that
SETTLING = "settling", "Swirl each vial before it goes in, and check its stir bar."
GROWING = "growing", "Make the standards from cells that cannot grow, and start again."


class Review(Struct, frozen=True, kw_only=True):
    fits: list[Fit]
    doubts: dict[Pairing, str]  # the readings to take again, each with a sentence that says why
    dead: list[Calibration]  # sensors
    changing_vials: dict[str, Finding]  # by vial, in words


def review(session: Session) -> Review:
    measured, readings, confirmed = session.calibrations, session.readings, _confirmed(session)
    held = (*measured, *session.peers)
    fits = fits_of(
        Inventory(units=tuple(sorted({each.unit for each in held})), calibrations=held), measured, session
    )
    doubts: dict[tuple[str, float, str], bool] = {}
    changing: dict[str, Finding] = {}
    for group in like_groups(held):
        points = [(each, od, signal) for each in group for od, signal in each.points]
        tries = [readings.get((each.unit, od), []) for each, od, _ in points]
        signals = Signals(
            unit=np.array([group.index(each) for each in group for _ in each.x]),
            od=np.array([od for _, od, _ in points]),
            signal=np.array([signal for _, _, signal in points]),
            round=np.array([own[-1].round if own else np.nan for own in tries]),
            is_confirmed=np.array([(each.unit, od, each.device) in confirmed for each, od, _ in points]),
        )
        screening = Screening(signals)
        for position, is_high in screening.doubted.items():
            doubts[points[position][0].unit, points[position][1], group[0].device] = is_high
        changing |= _changing_vials(screening, signals, session)
    for fit in fits:
        for unit, change in fit.units.items():
            for suspect in (each for each in change.draft.suspects if each.kind in SLIPS):
                for od in suspect.x:
                    is_high = (od == suspect.x[0]) == (suspect.y > suspect.fits_y)
                    doubts.setdefault((unit, od, fit.device), is_high)

    skipped = {pairing for done in session.rounds for pairing in done.skipped.items()}
    open_doubts = {
        (unit, od): f"{unit} read {standard_text(od, OD)} too {'high' if is_high else 'low'}."
        for (unit, od, device), is_high in doubts.items()
        if unit in session.units
        and (unit, od) not in skipped
        and len(readings[unit, od]) < MOST_TRIES
        and (unit, od, device) not in confirmed
    }
    in_doubt = {unit for unit, _ in open_doubts}
    dead = [each for group in like_groups(held) for each in _dead(group, in_doubt) if each in measured]
    return Review(fits=fits, doubts=open_doubts, dead=dead, changing_vials=changing)


def fits_of(inventory: Inventory, measured: Sequence[Calibration], session: Session) -> list[Fit]:
    """A fit for each angle. The inventory holds `measured`, and its other units only lend their points."""
    lenders = tuple(unit for unit in inventory.units if all(each.unit != unit for each in measured))
    inventory, fits = replace(inventory, lenders=lenders), []
    for device in sorted({each.device for each in measured}, key=OD.names.index):
        use = {each.unit: each.name for each in (*measured, *session.peers) if each.device == device}
        fits.append(
            pool_device(
                inventory,
                Options(
                    device=device, units=tuple(use), use=tuple(use.items()), organism=session.setup.organism
                ),
            )
        )
    return fits


def _dead(group: Sequence[Calibration], in_doubt: Collection[str]) -> Iterator[Calibration]:
    """Two high standards read alike where the signal saturates, so two are enough only if both are dark."""
    rises = [max(each.y) - min(each.y) for each in group if len(each.y) > 1]
    least = DEAD_SHARE * median_high(rises or [0])
    for each in group:
        is_dark = len(each.y) > 1 and max(each.y) <= least and each.unit not in in_doubt
        if is_dark or (len(each.y) >= TRAIN and max(each.y) - min(each.y) <= least):
            yield each


def _confirmed(session: Session) -> set[tuple[str, float, str]]:
    """The unit, standard and device of each reading that repeated the one before it."""
    brightest = max((abs(y) for each in session.calibrations for y in each.y), default=0)
    return {
        (unit, od, device)
        for (unit, od), tries in session.readings.items()
        for before, last in pairwise(tries[-2:])
        for device, signal in last.signals.items()
        if isclose(signal, before.signals[device], rel_tol=AGREEMENT, abs_tol=DARK_NOISE * brightest)
    }


def _changing_vials(screening: Screening, signals: Signals, session: Session) -> dict[str, Finding]:
    vials = {f"The vial of {standard_text(od, OD)}": signals.od == od for od in session.setup.standards if od}
    changes = {"Every vial": screening.trend(signals.od > 0)}
    if not any(changes.values()):
        changes = {subject: screening.trend(which) for subject, which in vials.items()}
    findings = {}
    for subject, change in filter(lambda each: each[1], changes.items()):
        doing, remedy = GROWING if change > 0 else SETTLING
        problem = f"{subject} seems to be {doing}: its signal has changed by {percent(change, signed=True)}."
        findings[subject] = Finding(None, "check", problem, remedy)
    return findings
