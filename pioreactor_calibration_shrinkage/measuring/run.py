"""A session under way. It neither prints nor asks, and each change is kept before it returns."""

from datetime import UTC, datetime

from msgspec.structs import replace

from ..calibrations.devices import OD
from ..calibrations.record import Calibration
from ..errors import ShrinkageError
from ..fit import Fit
from ..results import Finding, worst_first
from ..sources.threads import for_each
from ..words import listed, percent
from .bench import Bench
from .own_readings import with_own_curve
from .review import fits_of, review
from .rounds import TRAIN
from .session import Round, Session
from .steps import Step, next_step, shortfalls


class Run:
    """Do each `step`, with `read` or `skip`, until there is none. Then `finish`."""

    def __init__(self, bench: Bench, session: Session) -> None:
        self._bench, self.session = bench, session
        self.step = self._look()

    def read(self, step: Step) -> list[str]:
        """Once the vials are in place. Returns sentences on whatever it has newly found."""
        answers = self._bench.read(self.session, {unit: step.placed[unit].od for unit in step.units})
        failed = {unit: why for unit, why in answers.items() if isinstance(why, str)}
        signals = {unit: each for unit, each in answers.items() if not isinstance(each, str)}
        done = Round(kind=step.kind, at=datetime.now(UTC), placed=step.placed, signals=signals, failed=failed)
        return self._add(done, lost=[unit for unit in failed if step.kind == "again"])

    def skip(self, step: Step) -> list[str]:
        """Any step but a planned one. A doubtful reading stays, for the fit to keep or leave out."""
        if step.kind == "planned":
            raise ShrinkageError("A round of the plan cannot be skipped.")
        skipped = {unit: step.placed[unit].od for unit in step.units}
        done = Round(kind=step.kind, at=datetime.now(UTC), placed=self.session.placed, skipped=skipped)
        return self._add(done, lost=list(step.units) if step.kind == "again" else [])

    def finish(self) -> list[Fit]:
        """Put each unit's own readings on it, and fit them against what the cluster holds now."""
        session = self.session
        enough = [each for each in session.calibrations if len(each.x) >= TRAIN]
        results = list(zip(enough, for_each(enough, self._save), strict=True))
        saved = [each for _, each in results if isinstance(each, Calibration)]
        absent = {
            unit: why for unit, why in session.dropped.items() if all(each.unit != unit for each in saved)
        }
        absent |= {old.unit: why for old, why in results if isinstance(why, str)}
        if not saved:
            raise ShrinkageError("\n".join(["No unit has enough readings for a curve.", *absent.values()]))
        self._keep(replace(session, is_complete=len(saved) == len(session.sensors)))

        inventory = self._bench.fetch({each.unit for each in (*saved, *session.peers)})
        new = {(each.unit, each.device, each.name) for each in saved}
        others = (each for each in inventory.calibrations if (each.unit, each.device, each.name) not in new)
        inventory = replace(
            inventory, calibrations=(*others, *saved), unreachable=absent | inventory.unreachable
        )
        findings = [*session.findings, *self._review.changing_vials.values(), *self._above_target()]
        fits = fits_of(inventory, saved, session)
        first, *rest = fits
        return [replace(first, todo=worst_first([*first.todo, *findings])), *rest]

    def _add(self, done: Round, lost: list[str]) -> list[str]:
        """A unit among `lost` is dropped if it failed the round before this one too."""
        before, known = self.session, self._review.changing_vials
        failed = before.rounds[-1].failed if before.rounds else {}
        dropped = {unit: done.failed.get(unit, failed[unit]) for unit in lost if unit in failed}
        self._keep(replace(before, rounds=(*before.rounds, done), dropped=before.dropped | dropped))
        self.step = self._look()
        return [
            *(f"{why} The rounds go on without {unit}." for unit, why in dropped.items()),
            *map(str, self.session.findings[len(before.findings) :]),
            *(str(each) for vial, each in self._review.changing_vials.items() if vial not in known),
        ]

    def _look(self) -> Step | None:
        """Refit. What this finds is kept with the next round, since it would be found again."""
        self._review = review(self.session)
        while dead := self._review.dead:
            gone = {(each.unit, each.device) for each in dead}
            sensors = tuple(each for each in self.session.sensors if (each.unit, each.device) not in gone)
            findings = (*self.session.findings, *map(_dead_sensor, dead))
            self.session = replace(self.session, sensors=sensors, findings=findings)
            self._review = review(self.session)
        return next_step(self.session, self._review)

    def _above_target(self) -> list[Finding]:
        if not (short := shortfalls(self.session, self._review)):
            return []
        problem = (
            f"The expected error is above the target of {percent(self.session.setup.target / 100)} on "
            f"{listed([each.unit for each in short])}: at worst {percent(short[0].error / 100)}."
        )
        more = any(each.best_standard is not None for each in short)
        remedy = "More readings would help." if more else "These vials cannot do much better."
        return [
            Finding(short[0].unit if len(short) == 1 else None, "check" if more else "note", problem, remedy)
        ]

    def _save(self, measured: Calibration) -> Calibration | str:
        if (own := with_own_curve(measured)) is None:
            return str(_dead_sensor(measured))
        try:
            return replace(measured, name=self._bench.save(own))
        except ShrinkageError as error:
            return f"{measured.unit}'s readings are kept on the leader only. {error}"

    def _keep(self, session: Session) -> None:
        self._bench.keep(session)
        self.session = session


def _dead_sensor(sensor: Calibration) -> Finding:
    problem = (
        f"{sensor.unit}'s {sensor.settings['angle']}° sensor looks dead, since it reads every vial alike."
    )
    return Finding(
        sensor.unit, "urgent", problem, f"It is left out. {OD.repair}, then measure that unit again."
    )
