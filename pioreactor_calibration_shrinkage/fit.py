"""`Fit`: one device's new curves, the advice on them, and the questions that can be asked next."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from .calibrations.devices import INSTRUMENT
from .calibrations.record import Inventory
from .checks.drift import drift
from .checks.glance import Glance
from .checks.sensitivity import Sensitivity, sensitivity
from .checks.subject import Progress, Subject
from .checks.validation import Validation, validate
from .checks.vials import Vials, next_vials
from .errors import OptionError
from .options import Options, parse_number
from .pooling.changes import UnitChange
from .pooling.curve import Curve
from .pooling.curve_table import curve_table
from .pooling.fitted_pool import FittedPool
from .results import Advice, AnyResult, Finding, Result, combined, require_pools
from .saving.plan import Plan, make_plan


class Subgroup(Struct, frozen=True, kw_only=True):
    """Units that share a curve, and how that was fitted."""

    units: tuple[str, ...]
    converged: bool
    degree: int | None  # None where the data chose the shape
    lambda_a: float
    operator_error_percent: float


class Fit(Result, frozen=True, kw_only=True):
    """What `pool` gives. The statistics are the largest pool's, and None if no pool could be fitted."""

    advice: Advice
    units: dict[str, UnitChange] = {}  # those that get a new curve
    quantity: str
    converged: bool | None = None
    degree: int | None = None
    lambda_a: float | None = None
    operator_error_percent: float | None = None
    subgroups: tuple[Subgroup, ...] = ()  # empty unless the units fall into two kinds
    evidence: Glance | None = None
    notes: tuple[str, ...] = ()  # about choices that the user might not expect
    inventory: Inventory
    options: Options
    subjects: tuple[Subject, ...] = ()
    left_alone_todo: tuple[Finding, ...] = ()

    not_in_json: ClassVar[tuple[str, ...]] = ("notes", "inventory", "options", "subjects", "left_alone_todo")

    @property
    def curves(self) -> dict[str, Curve]:
        """Each unit's new curve. A unit that is left alone has none."""
        return {unit: each.draft.curve for unit, each in self.units.items()}

    @property
    def fitted(self) -> list[FittedPool]:
        return [each.fitted for each in self.subjects]

    def validate(self, folds: int | None = None, *, progress: Progress | None = None) -> Validation:
        """How wrong will these curves be, and on a new reactor? `folds` leaves reactors out in groups."""
        if folds is not None and not (isinstance(folds, int) and folds >= 2):
            raise OptionError("folds must be a whole number of 2 or more.")
        return self._ask(lambda subject: validate(subject, folds, progress))

    def sensitivity(self, *, progress: Progress | None = None) -> Sensitivity:
        """Does the answer depend on a setting, or on a single unit?"""
        return self._ask(lambda subject: sensitivity(subject, progress))

    def next_vials(self, *, progress: Progress | None = None) -> Vials:
        """Which standards should be measured next?"""
        return self._ask(lambda subject: next_vials(subject, progress))

    def drift(self, beta: float | None = None) -> Result:
        """What changed on each unit, and when? A higher `beta` finds fewer changes."""
        if beta is not None:
            beta = parse_number(str(beta), "beta as a number of 0 or more", low=0)
        return drift(self.inventory, self.options, beta)

    def plan(self, label: str | None = None) -> Plan:
        """The new calibrations, named and ready to write or save."""
        return plan_for([self], label)

    def _ask(self, check: Callable[[Subject], AnyResult]) -> AnyResult:
        if not self.subjects:
            require_pools([self])
        return combined([check(each) for each in self.subjects], self.left_alone, self.left_alone_todo)


class Checked(Struct, frozen=True):
    """A fit with every check that a full report shows."""

    fit: Fit
    validation: Validation
    sensitivity: Sensitivity
    drift: Result

    @classmethod
    def of(cls, fit: Fit, progress: Progress | None = None) -> "Checked":
        return cls(fit, fit.validate(progress=progress), fit.sensitivity(progress=progress), fit.drift())


def plan_for(fits: Sequence[Fit], label: str | None = None, folder: Path | None = None) -> Plan:
    """One plan for several devices. Its names are new on the units, and in `folder` too."""
    drafts = [curve.calibration for fit in fits for curve in fit.curves.values()]
    instruments = [fit for fit in fits if fit.words.family == INSTRUMENT.family]
    tables = {fit.device: curve_table(fit.curves.values()) for fit in instruments}
    return make_plan(drafts, fits[0].inventory, label=label, folder=folder, tables=tables)
