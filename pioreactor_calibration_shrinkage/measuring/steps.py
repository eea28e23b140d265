"""What to do next at the bench, from a session and the review of its readings."""

from collections.abc import Iterator

from msgspec import Struct

from ..calibrations.devices import OD
from ..checks.vials import standard_text
from ..words import percent
from .review import Review
from .rounds import Move, Pairing, Placement, moves, one_round_of
from .session import RoundKind, Session
from .starting import full_range_units

LEAST_GAIN = 0.1  # of a unit's error: a smaller one is not worth a trip to the bench


class Step(Struct, frozen=True, kw_only=True):
    kind: RoundKind
    placed: Placement  # where the vials must be
    moves: tuple[Move, ...]  # that get them there
    units: tuple[str, ...]  # to read
    reasons: tuple[str, ...] = ()  # sentences, for a round that the plan does not have
    number: int = 0  # in the plan, from 1


class Shortfall(Struct, frozen=True, kw_only=True):
    """A unit whose expected error is above the target."""

    unit: str
    error: float  # in percent, at its worst angle
    best_standard: float | None  # None if no other vial would help much


def next_step(session: Session, review: Review) -> Step | None:
    """None once there is nothing left to read."""
    return _again(session, review) or _planned(session) or _owed(session, review) or _offered(session, review)


def shortfalls(session: Session, review: Review) -> list[Shortfall]:
    """Worst first."""
    found, readings = {}, session.readings
    advice = [each for fit in review.fits if fit.units for each in fit.next_vials().units.items()]
    for unit, own in sorted(advice, key=lambda each: each[1].error_percent[0], reverse=True):
        if (
            unit in session.units
            and unit not in found
            and (error := own.error_percent[0]) > session.setup.target
        ):
            unread = [od for od in session.setup.standards if (unit, od) not in readings]
            is_worthwhile = unread and own.gain > LEAST_GAIN * error
            best = min(unread, key=lambda od: abs(od - own.standards[0])) if is_worthwhile else None
            found[unit] = Shortfall(unit=unit, error=error, best_standard=best)
    return list(found.values())


def _again(session: Session, review: Review) -> Step | None:
    """The vials stay. A doubt has the whole round read again, since a swap spoils two readings."""
    if not session.rounds or (last := session.rounds[-1]).skipped:
        return None
    failed = {unit: why for unit, why in last.failed.items() if unit in session.units}
    doubts = [why for unit, vial in last.placed.items() if (why := review.doubts.get((unit, vial.od)))]
    units = tuple(unit for unit in (last.placed if doubts else failed) if unit in session.units)
    reasons = (*failed.values(), *doubts)
    return Step(kind="again", placed=last.placed, moves=(), units=units, reasons=reasons) if reasons else None


def _planned(session: Session) -> Step | None:
    units, tried = set(session.units), set(_tried(session))
    for number, whole in enumerate(session.plan, start=1):
        if placed := {u: vial for u, vial in whole.items() if u in units and (u, vial.od) not in tried}:
            return _step(session, "planned", placed, {}, number)
    return None


def _owed(session: Session, review: Review) -> Step | None:
    """Readings that only later ones put in doubt, and those that a lost unit left undone."""
    wanted = [(unit, vial.od) for placement in session.plan for unit, vial in placement.items()]
    wanted += [(unit, od) for unit in full_range_units(session) for od in session.setup.standards]
    settled = {*session.readings, *(each for done in session.rounds for each in done.skipped.items())}
    reasons = review.doubts | {
        (unit, od): f"{unit} has yet to read {standard_text(od, OD)}."
        for unit, od in wanted
        if unit in session.units and (unit, od) not in settled
    }
    return _step(session, "owed", one_round_of(reasons, session.setup.sets), reasons)


def _offered(session: Session, review: Review) -> Step | None:
    if any(done.kind == "offered" and done.skipped for done in session.rounds):
        return None
    reasons, readings = {}, session.readings
    for unit in (left.unit for fit in review.fits for left in fit.left_alone if left.fault):
        read = [od for od in session.setup.standards if (unit, od) in readings]
        if unit in session.units and 0 < len(read) < len(session.setup.standards):
            od = max(session.setup.standards, key=lambda od: min(abs(od - each) for each in read))
            reasons[unit, od] = f"{unit} is too unlike the others to get a curve from so few readings."
    for each in shortfalls(session, review):
        if (best := each.best_standard) is not None:
            error, vial = percent(each.error / 100), standard_text(best, OD)
            reasons[each.unit, best] = f"{each.unit} may be off by {error}, and {vial} would help it most."
    return _step(session, "offered", one_round_of(reasons, session.setup.sets), reasons)


def _step(
    session: Session, kind: RoundKind, placed: Placement, reasons: dict[Pairing, str], number: int = 0
) -> Step | None:
    if not placed:
        return None
    said = tuple(why for unit, vial in placed.items() if (why := reasons.get((unit, vial.od))))
    route = tuple(moves(session.placed, placed))
    return Step(kind=kind, placed=placed, moves=route, units=tuple(placed), reasons=said, number=number)


def _tried(session: Session) -> Iterator[Pairing]:
    for done in session.rounds:
        yield from ((unit, done.placed[unit].od) for unit in (*done.signals, *done.failed))
