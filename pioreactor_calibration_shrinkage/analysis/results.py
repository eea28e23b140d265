"""What an analysis found. Views word these; nothing here is printed."""

from msgspec import Struct

from ..calibrations.pools import LeftAlone, Member, Pool
from ..calibrations.record import Calibration
from ..stats.fitting.fit import PoolFit
from ..stats.fitting.group import UnitFit
from ..stats.fitting.suspects import Suspect
from ..stats.problem import Settings
from .readings import Gathered, Point
from .recorded import Pair


class Options(Struct, frozen=True, kw_only=True):
    settings: Settings = Settings()
    keep: tuple[Point, ...] = ()  # never to be dropped as blunders
    drop: tuple[Point, ...] = ()


class UnitResult(Struct, frozen=True, kw_only=True):
    member: Member
    fit: UnitFit
    kind: int | None  # which of `PoolFit.kinds`; None if the pool is whole, or the unit could be either
    draft: Calibration  # complete but for its name, date and run
    suspects: tuple[Suspect, ...]
    dropped: tuple[Pair, ...]  # by the fit or by the user
    withheld: tuple[Pair, ...]  # fitted, but not written: the host would clamp to them
    added: tuple[Pair, ...]  # end points on the curve, written for the host's range and clamps

    @property
    def unit(self) -> str:
        return self.member.unit


class PoolResult(Struct, frozen=True, kw_only=True):
    pool: Pool  # `fit` numbers the units as its members
    gathered: Gathered
    fit: PoolFit
    units: tuple[UnitResult, ...]  # those that get a new calibration


class Analysis(Struct, frozen=True, kw_only=True):
    options: Options
    pools: tuple[PoolResult, ...]
    left_alone: tuple[LeftAlone, ...]

    @property
    def drafts(self) -> tuple[Calibration, ...]:
        return tuple(unit.draft for pool in self.pools for unit in pool.units)
