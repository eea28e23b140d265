"""The evidence that is cheap enough for every run: held-out error, whether λ_A matters, and any drift."""

from typing import ClassVar

import numpy as np
from msgspec import Struct

from ..results import Contest, Finding
from .drift import drift_of
from .held_out import (
    Misses,
    deciding,
    folds_of_standards,
    held_out_misses,
    history_contest,
    means_by,
    standards_contest,
)
from .sensitivity import Probes, Pull, pull_findings, pull_of
from .subject import Subject, evenly
from .vials import unsettled

CLEAR_LOSS = 1.5  # times the own fit's error
MOST_UNITS = 48  # an even sample of these gives nearly the same mean error as thousands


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
    losers: frozenset[str]  # units whose own fit does far better on held-out points

    not_in_json: ClassVar[tuple[str, ...]] = ("findings", "losers")


def glance(subject: Subject) -> Glance:
    fitted, pull = subject.fitted, pull_of(Probes(subject), is_glance=True)
    misses = held_out_misses(subject, folds_of_standards(subject, evenly(list(subject.own), MOST_UNITS)))
    standards = standards_contest(subject, misses) if misses else None
    drift = drift_of(fitted)
    losers = _losers(misses) if misses and standards and standards.outcome == "loss" else []
    return Glance(
        HeldOut(standards, history_contest(subject)),
        pull,
        {unit: each.verdict for unit, each in drift.units.items()},
        (
            *pull_findings(pull, fitted),
            *(() if fitted.standards_disagree else unsettled(subject)),
            *drift.todo,
        ),
        frozenset(map(fitted.name, losers)),
    )


def _losers(misses: Misses) -> list[int]:
    own, shape = (means_by(misses.unit, np.abs(misses.by[way])) for way in ("own", "shape"))
    return list(np.unique(misses.unit)[shape > CLEAR_LOSS * own])
