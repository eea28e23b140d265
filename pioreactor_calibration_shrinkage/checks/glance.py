"""The evidence that is cheap enough for every run: held-out error, whether λ_A matters, and any drift."""

from typing import ClassVar

from msgspec import Struct

from ..pooling.fitted_pool import FittedPool
from ..results import Contest, Finding
from ..stats.checks.held_out import trials_for
from ..stats.checks.lambda_path import lambda_path
from ..stats.checks.scores import contest
from .drift import drift_of
from .sensitivity import Pull, pull_findings, pull_of
from .subject import MOST_UNITS_AT_A_GLANCE, ON_STANDARDS, Subject, contest_of, deciding


class HeldOut(Struct, frozen=True):
    standards: Contest | None  # None where no unit has one to spare
    history: Contest | None  # None without repeats

    @property
    def deciding(self) -> Contest | None:
        return deciding(self.standards, self.history)


class Glance(Struct, frozen=True):
    held_out: HeldOut
    sensitivity: Pull
    drift: dict[str, str]  # unit -> verdict
    findings: tuple[Finding, ...]

    not_in_json: ClassVar[tuple[str, ...]] = ("findings",)


def glance(fitted: FittedPool) -> Glance:
    subject = Subject(fitted)
    trials, standards = trials_for(subject.data, MOST_UNITS_AT_A_GLANCE), None
    if trials.x.size:
        found = contest(trials.unit, subject.own_misses(trials), subject.pooled_misses(trials))
        standards = contest_of(found, ON_STANDARDS)
    pull = pull_of(lambda_path(fitted.model, subject.probes, subject.use), subject)
    drift = drift_of(fitted, is_glance=True)
    return Glance(
        HeldOut(standards, subject.history_contest()),
        pull,
        {unit: each.verdict for unit, each in drift.units.items()},
        (*pull_findings(pull, fitted), *drift.todo),
    )
