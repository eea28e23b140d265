"""A measuring session in words, for the terminal and the Protocols page alike."""

from ..calibrations.devices import OD
from ..checks.vials import standard_text
from ..measuring.rounds import Move, Vial
from ..measuring.session import Session
from ..measuring.steps import Step
from ..words import counted, listed, number
from .blocks import Table

RACK, STAYS = "rack", "stays"
MANY_ROUNDS = 15  # half an hour or so
_TITLES = {"again": "Read again", "owed": "One more round", "offered": "An optional round"}
_INSTRUCTIONS = {
    "again": "Check that each unit holds the vial below, pushed right down, clean and free of bubbles.",
    "offered": "To take these readings, move the vials in this order.",
}
SKIPPING = {
    "again": "go on without reading again",
    "owed": "go on without these",
    "offered": "finish without more readings",
}


def introduction(session: Session) -> list[str]:
    """What the session will take, or how far it has come, and which units it goes without."""
    units, standards = counted(len(session.units), "Pioreactor"), len(session.setup.standards)
    if session.rounds:
        done = counted(len(session.readings), "reading")
        return [
            f"Going on with the session of {started(session)}, which has {done}.",
            *session.dropped.values(),
        ]
    readings = sum(map(len, session.plan))
    texts = [
        f"{units} and {standards} standards: {readings} readings in {len(session.plan)} rounds, "
        f"stirring at {number(session.rpm, 4)} RPM."
    ]
    if lenders := sorted({each.unit for each in session.peers}):
        texts.append(
            f"The calibrations of {listed(lenders, 4)} help to shape the curve, and are not "
            "changed. They must be for the organism in your vials."
        )
    if len(session.plan) > max(MANY_ROUNDS, standards):
        texts.append("A second set of vials would halve the rounds (`--sets`).")
    return [*texts, *(f"Left out: {why}" for why in session.dropped.values())]


def started(session: Session) -> str:
    return f"{session.started:%Y-%m-%d %H:%M} UTC"


def plan_lines(session: Session) -> list[str]:
    return [
        f"Round {place}: " + ", ".join(f"{unit}={number(vial.od, 4)}" for unit, vial in placed.items())
        for place, placed in enumerate(session.plan, start=1)
    ]


def step_title(step: Step, session: Session) -> str:
    return _TITLES.get(step.kind, f"Round {step.number} of {len(session.plan)}")


def step_texts(step: Step) -> list[str]:
    return [*step.reasons, _INSTRUCTIONS.get(step.kind, "Move the vials in this order.")]


def moves_table(step: Step, session: Session) -> Table:
    """Every vial that must be in a unit has a row, whether it moves or not."""
    moved = {move.vial for move in step.moves}
    staying = [Move(vial, unit, unit) for unit, vial in step.placed.items() if vial not in moved]
    rows = (
        (
            _vial_text(each.vial, session),
            STAYS if each in staying else each.source or RACK,
            each.target or RACK,
        )
        for each in (*step.moves, *staying)
    )
    return Table(("Vial", "From", "To"), tuple(rows))


def closing(session: Session) -> str:
    readings = sum(len(done.signals) for done in session.rounds)
    rounds = sum(bool(done.signals) for done in session.rounds)
    return f"That was {counted(readings, 'reading')} in {counted(rounds, 'round')}. Take the vials out."


def _vial_text(vial: Vial, session: Session) -> str:
    name = standard_text(vial.od, OD).removeprefix("the ")
    return f"{name}, set {vial.set}" if session.setup.sets > 1 else name
