"""Which standards to measure next, and on which unit."""

from msgspec import Struct

from ..stats.checks.vials import Advice, advise_members, advise_newcomer
from .evidence import Subject


class Vials(Struct, frozen=True):
    newcomer: Advice
    units: dict[str, Advice]  # the one that gains most from another vial comes first
    measured: dict[str, int]  # how many readings each has


def vials(subject: Subject) -> Vials:
    given = subject.result.fit, subject.data, subject.use
    newcomer, members = advise_newcomer(*given), advise_members(*given)
    advice = {unit: members.get(unit, newcomer) for unit in sorted(subject.result.fit.units)}
    sizes = dict(zip(subject.data.units.tolist(), subject.data.table.sizes.tolist(), strict=True))
    return Vials(
        newcomer,
        {subject.name(unit): advice[unit] for unit in sorted(advice, key=lambda unit: -advice[unit].gain)},
        {subject.name(unit): sizes.get(unit, 0) for unit in advice},
    )
