"""One pass over an experiment: each reading's raw signal, its OD by the new curve, and what that changes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct

from ..calibrations.likeness import setting_text
from ..calibrations.record import Calibration
from ..errors import ShrinkageError
from ..fit import Fit
from ..model.problem import Array
from ..options import EVERY_UNIT
from ..pooling.curve import Curve
from ..results import Finding, Severity, worst_first
from ..words import counted, listed, quoted
from .experiments import HOURS, RAW, VALUE, Experiment
from .growth import fastest_rate, thinned
from .output import ADDED, csv_text, new_file
from .signals import RawSignals, Sensor, sensors_in, signals_under, subtracted, times_and_values

_WIDEST = 0.5  # an interval's width over its OD. Past this, the curve's error near the blank sets the slope
_OFTEN = 0.05
_MOST_PIECES = 64


class Photodiode(Struct, frozen=True, kw_only=True):
    """What became of one photodiode's readings. Rates are per hour."""

    experiment: str
    unit: str
    device: str | None  # None without a curve
    channel: str
    rows: int
    rows_read: int  # that got an OD
    rows_out_of_range: int  # or whose signal is not known
    growth_rate_before: float | None
    growth_rate_after: float | None
    growth_rate_change_percent: float | None
    course: Array  # rows of: the hour, the recorded value, the OD, its low and high, and 1 if in range

    not_in_json: ClassVar[tuple[str, ...]] = ("course",)


class Reread(Struct, frozen=True, kw_only=True):
    source: str
    to: str
    todo: tuple[Finding, ...]
    series: tuple[Photodiode, ...]


class _Tally:
    """One photodiode's curve, and its readings so far."""

    def __init__(self, curve: Curve | None, old: Calibration | None = None) -> None:
        self.curve, self.old = curve, old
        self.rows = self.read = self.outside = self.unknown = self.dark = 0
        self.pieces: list[Array] = [np.empty((0, 6))]

    def add(self, times: Array, values: Array, signals: Array) -> Array:
        """A row for each reading, with the columns `ADDED`."""
        self.rows += values.size
        if self.curve is None:
            return np.full((values.size, len(ADDED)), np.nan)
        reading, is_known = self.curve.read(signals), ~np.isnan(signals)
        found = np.column_stack([reading.value, reading.low, reading.high, reading.in_range])
        found[~is_known] = np.nan
        found[~is_known & ~np.isnan(values), -1] = 0
        self.read += int(is_known.sum())
        self.unknown += int((~is_known & ~np.isnan(values)).sum())
        self.outside += int((found[:, -1] == 0).sum())
        self.dark += int((signals < self.curve.signal(self.curve.range).min() / 2).sum())
        rows = np.column_stack([times / 3600, values, found])
        self.pieces.append(thinned(rows[np.isfinite(rows).all(axis=1)]))
        if len(self.pieces) > _MOST_PIECES:
            self.pieces = [thinned(np.concatenate(self.pieces))]
        return found

    def series(self, sensor: Sensor) -> Photodiode:
        course = thinned(np.concatenate(self.pieces))
        hours, recorded, od, low, high, in_range = course.T
        is_sure = (in_range == 1) & (high - low < _WIDEST * od)
        before, after = (fastest_rate(hours[is_sure], each[is_sure]) for each in (recorded, od))
        return Photodiode(
            experiment=sensor.experiment,
            unit=sensor.unit,
            device=self.curve.calibration.device if self.curve else None,
            channel=sensor.channel,
            rows=self.rows,
            rows_read=self.read,
            rows_out_of_range=self.outside,
            growth_rate_before=before,
            growth_rate_after=after,
            growth_rate_change_percent=100 * (after / before - 1) if before and after else None,
            course=course,
        )


def reread(
    experiment: Experiment,
    fits: Sequence[Fit],
    to: Path,
    was: Mapping[str, str],
    advance: Callable[[int], Any],
) -> Reread:
    """`was` gives, for a unit or for `*`, "raw" or the calibration that made the values."""
    if experiment.raw is None and not was:
        raise ShrinkageError(
            f"{quoted(experiment.name)} does not say whether its values are raw signals or calibrated ODs. "
            f"Export {RAW} with them, or say what they were (`--was raw` or `--was CALIBRATION`)."
        )
    was = was if experiment.raw is None else {EVERY_UNIT: "raw"}
    usable = [each for each in fits[0].inventory.calibrations if each.curve and each.device.startswith("od")]
    names = sorted({each.name for each in usable})
    if unknown := set(was.values()) - {"raw", *names}:
        raise ShrinkageError(
            f"No unit has an OD curve named {quoted(min(unknown))}. Choose from "
            f"{listed(['raw', *names], 20)}."
        )
    tallies: dict[Sensor, _Tally] = {}
    header = [name for name in experiment.header if name not in ADDED]
    with new_file(to) as file, TemporaryFile(dir=to.parent) as scratch:  # a leader's /tmp is in memory
        raw = RawSignals(scratch)
        for batch in experiment.raw or ():
            raw.add(batch)
            advance(batch.work)
        file.write(csv_text([[name] for name in (*header, *ADDED)]))
        for batch in experiment.readings:
            times, values = times_and_values(batch)
            found = np.empty((values.size, len(ADDED)))
            for sensor, rows in sensors_in(batch):
                if (tally := tallies.get(sensor)) is None:
                    tally = tallies[sensor] = _tally_for(sensor, fits, was, usable)
                when, signals = times[rows], values[rows]
                if tally.old:
                    signals = signals_under(tally.old, signals)
                elif experiment.raw is not None:
                    blank = subtracted(experiment.blanks or {}, sensor, when)
                    signals = raw.behind(sensor, when, signals + blank)
                found[rows] = tally.add(when, values[rows], signals)
            cells: dict[str, Any] = batch.columns | {VALUE: values}
            if experiment.created_at is not None:  # here, since SQLite takes several times as long
                cells[HOURS] = ((np.floor(times) - experiment.created_at) / 3600).round(12)
            flags = np.where(np.isnan(found[:, -1]), np.array(None), found[:, -1] == 1)
            kept = [cells.get(name, [""] * values.size) for name in header]
            file.write(csv_text([*kept, *found[:, :-1].round(6).T, flags]))
            advance(batch.work)
        if not tallies:
            raise ShrinkageError(f"{quoted(experiment.name)} has no readings. Export the experiment again.")
    todo = worst_first(_findings(tallies, fits, experiment, raw.unmatched))
    series = tuple(tallies.pop(sensor).series(sensor) for sensor in sorted(tallies))
    return Reread(source=experiment.name, to=str(to), todo=todo, series=series)


def _curve_for(sensor: Sensor, fits: Sequence[Fit]) -> Curve | None:
    """By angle and channel. A channel that a table only assumed counts where the rows have no angle."""
    matches = []
    for curve in (each for fit in fits if (each := fit.curves.get(sensor.unit))):
        record = curve.calibration
        is_wired = sensor.channel in ("", setting_text(record.settings, "pd_channel"))
        is_angled = record.device == f"od{sensor.angle}" and (is_wired or "pd_channel" in record.assumed)
        if is_angled if sensor.angle else is_wired:
            matches.append(curve)
    return matches[0] if len(matches) == 1 else None


def _tally_for(
    sensor: Sensor, fits: Sequence[Fit], was: Mapping[str, str], calibrations: Sequence[Calibration]
) -> _Tally:
    curve, name = _curve_for(sensor, fits), was.get(sensor.unit, was.get(EVERY_UNIT))
    if curve is None or name == "raw":
        return _Tally(curve)
    wanted = (sensor.unit, curve.calibration.device, name)
    old = next((each for each in calibrations if (each.unit, each.device, each.name) == wanted), None)
    return _Tally(curve if old else None, old)


def _findings(
    tallies: Mapping[Sensor, _Tally], fits: Sequence[Fit], experiment: Experiment, unmatched: int
) -> Iterator[Finding]:
    """One for all the units that share a problem."""
    units: dict[tuple[Severity, str, str], dict[str, None]] = defaultdict(dict)
    for sensor, tally in sorted(tallies.items()):
        for shared in _problems(sensor, tally, fits, experiment):
            units[shared][sensor.unit] = None
    for (severity, text, remedy), own in units.items():
        problem = text.replace("{}", listed([each or "rows without a unit" for each in own], 4), 1)
        yield Finding(next(iter(own)) if len(own) == 1 else None, severity, problem, remedy)
    for fit in fits:
        if fit.advice == "fix_first" and fit.curves:
            yield Finding(None, "urgent", f"{fit.device}: {fit.verdict}", "See the preview (`--dry-run`).")
    if unmatched > _OFTEN * sum(each.rows for each in tallies.values()):
        problem = f"{counted(unmatched, 'raw signal')} had no OD reading, and so no row."
        yield Finding(None, "check", problem, "That happens when the LED level is not the calibration's.")


def _problems(
    sensor: Sensor, tally: _Tally, fits: Sequence[Fit], experiment: Experiment
) -> Iterator[tuple[Severity, str, str]]:
    if tally.curve is None:
        where = f"{sensor.angle}°" if sensor.angle else f"channel {sensor.channel}"
        if _curve_for(sensor, fits):
            problem = "The calibration that made the values of {} is not known, so they have no OD."
            yield "check", problem, "Name its calibration, or raw (`--was UNIT=NAME`)."
        else:
            remedy = "The preview says why, unless its calibration is for another channel (`--dry-run`)."
            yield "check", f"There is no new curve at {where} for {{}}, so those rows have no OD.", remedy
        return
    if tally.dark > _OFTEN * tally.read:
        problem = "Signals of {} are far below those of plain medium, so the ODs may all be too low."
        yield "urgent", problem, "Check for an OD blank in that experiment, or a dimmer LED."
    if tally.outside - tally.unknown > _OFTEN * tally.rows:
        problem = "Many readings of {} are outside the calibrated range, and have the OD of its nearer end."
        yield "check", problem, "Leave out the rows where in_range is false."
    if tally.unknown:
        cause = "were at or past an end of the old curve" if tally.old else "lack their raw signal"
        yield "note", f"Some readings of {{}} {cause}, so they have no OD.", ""
    if any(volts for _, volts in (experiment.blanks or {}).get(sensor.unit, ())):
        yield "note", "The OD blank that was subtracted on {} has been added back.", ""
    record, setup = tally.curve.calibration, fits[0].inventory.setups.get(sensor.unit)
    level = setting_text(record.settings, "ir_led_intensity")
    now = setting_text({"level": setup.ir_led_intensity}, "level") if setup else level
    held = "the calibrations' LED level" if "ir_led_intensity" in record.assumed else f"LED {level}%"
    unsaid = "their LED level" + " or an OD blank" * (experiment.blanks is None)
    remedy = f"Readings do not record {unsaid}, and today's settings cannot tell: check your notes."
    if now != level:
        yield "check", f"The new ODs hold only at {held}, but it is now {now} on {{}}.", remedy
    else:
        yield "note", f"The new ODs of {{}} hold only for the same organism, at {held}.", remedy
