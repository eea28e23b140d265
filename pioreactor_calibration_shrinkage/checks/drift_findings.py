"""What `drift` found on each unit, and what that means at the bench."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from msgspec import Struct

from ..calibrations.dates import FIRST_PIOREACTOR, is_misdated
from ..calibrations.devices import Device
from ..calibrations.holdings import is_shrunk
from ..calibrations.record import Calibration, Inventory
from ..history import TOLERANCE, LinearRange
from ..options import Options
from ..pooling.left_alone import FAR_OFF
from ..results import Finding
from ..words import counted, listed, percent

VERDICTS = ("stepped", "wearing", "steady", "too few")  # the most telling first
MOST_NAMED = 4  # in a sentence


class SharedChange(Struct, frozen=True, kw_only=True):
    after: str | None  # it happened between these two dates. None where the calibrations have none
    by: str | None
    percent: float


class Change(SharedChange, frozen=True, kw_only=True):
    calibration: str  # the first after it
    survives: tuple[float, float]  # the range of β
    shared: bool  # the cluster changed then, and this is how much more or less the unit did
    unconfirmed: bool  # one side has a single calibration, which may just be a bad one


class Timeline(Struct, frozen=True):
    """A unit's scale at each calibration, in percent from where it began."""

    days: tuple[float, ...] | None  # since 1970. None unless all are dated, and far enough apart
    percents: tuple[float, ...]
    segments: tuple[tuple[tuple[int, int], tuple[float, ...]], ...]  # the places and percents of its ends


class UnitDrift(Struct, frozen=True, kw_only=True):
    verdict: str
    organism: str | None  # that `calibrations` were made on
    calibrations: tuple[str, ...]  # oldest first
    changes: tuple[Change, ...]
    doubtful: tuple[Change, ...]
    botched: tuple[str, ...]
    wear_percent_per_month: float | None  # where it is real, and the dates can tell
    due: bool | None
    linear_range: LinearRange | None  # None for a pump
    fault: str | None  # why the fit would leave it alone
    last_calibrated: str | None
    timeline: Timeline
    latest: Calibration
    in_use: str | None  # the one that it runs on, where that is known
    perhaps_latest: tuple[str, ...]  # put last only in case they are, since their dates are impossible

    not_in_json: ClassVar[tuple[str, ...]] = ("timeline", "latest", "in_use", "perhaps_latest")


def drift_findings(
    units: Mapping[str, UnitDrift], shared: Sequence[SharedChange], device: str, words: Device
) -> Iterator[Finding]:
    noun = device.replace("_", " ") if words.noun in device else words.noun
    for unit, each in units.items():
        own = [change for change in each.changes if not change.shared or abs(change.percent) > 100 * FAR_OFF]
        for place, change in enumerate(own):  # a step that later ones have undone is no longer news
            if abs(change.percent) > 2 * sum(abs(later.percent) for later in own[place + 1 :]):
                yield _step(unit, each, change, noun, words)
        if each.fault:
            problem, _, remedy = each.fault.rpartition(". ")
            yield Finding(unit, "urgent", f"{unit} cannot be pooled: {problem}.", remedy)
    if due := [unit for unit, each in units.items() if each.due]:
        problem = f"{listed(due)} may have drifted by {TOLERANCE:.0%} or more since the last calibration."
        yield Finding(due[0] if len(due) == 1 else None, "check", problem, "Recalibrate.")
    if wearing := {unit: rate for unit, each in units.items() if (rate := each.wear_percent_per_month)}:
        fastest = percent(max(map(abs, wearing.values())) / 100)
        problem = f"Slow wear on {listed(list(wearing), MOST_NAMED)}: up to {fastest} a month."
        yield Finding(min(wearing) if len(wearing) == 1 else None, "note", problem, "Recalibrate regularly.")
    for each_change in shared:
        yield _shared(each_change, words)


def date_findings(inventory: Inventory, options: Options) -> Iterator[Finding]:
    """Of all the device's calibrations, since a wrong date can keep the newest from being chosen."""
    found: dict[str, list[Calibration]] = defaultdict(list)
    for each in inventory.calibrations:
        is_input = each.device == options.device and options.includes(each.unit) and not is_shrunk(each)
        if is_input and is_misdated(each):
            found["far in the past" if each.created_at < FIRST_PIOREACTOR else "in the future"].append(each)
    for when, calibrations in found.items():
        names = sorted(f"{each.unit}'s {each.name}" for each in calibrations)
        yield Finding(
            calibrations[0].unit if len({each.unit for each in calibrations}) == 1 else None,
            "check",
            f"The date of {listed(names, MOST_NAMED)} is impossible: it lies {when}. So which calibration is "
            "the newest is a guess.",
            "Set the unit's clock, and correct the date in the file or calibrate again.",
        )


def drift_verdict(
    units: Mapping[str, UnitDrift], shared: Sequence[SharedChange], todo: Sequence[Finding]
) -> str:
    pressing = [each for each in todo if each.severity != "note"]
    named = [str(each.unit) for each in pressing if each.unit in units]
    if needy := list(dict.fromkeys([*named, *(unit for unit, each in units.items() if each.due)])):
        verb = "needs" if len(needy) == 1 else "need"
        return f"{len(needy)} of {counted(len(units), 'unit')} {verb} a look: {listed(needy, MOST_NAMED)}."
    if shared:
        return "The units changed together, and no single one needs a look."
    if wearing := [unit for unit, each in units.items() if each.verdict == "wearing"]:
        return f"No unit is due yet, but there is slow wear on {listed(wearing, MOST_NAMED)}."
    if steady := sum(each.verdict == "steady" for each in units.values()):
        others = f" The calibrations of {len(units) - steady} more are too few to tell." * (
            steady < len(units)
        )
        return (
            f"{'No' if pressing else 'Nothing to do: no'} change was found on "
            f"{counted(steady, 'unit')}.{others}"
        )
    return "There are too few calibrations to tell what changed: that takes three on a unit."


def _step(unit: str, found: UnitDrift, change: Change, noun: str, words: Device) -> Finding:
    size = abs(change.percent) / 100
    gave = words.gave.format(f"{percent(size)} {'less' if change.percent < 0 else 'more'}")
    problem = f"{unit}'s {noun} has {gave} since {change.by or change.calibration}"
    if change.shared:
        problem += ", beyond the change that all units show"
    if change.calibration in found.perhaps_latest:
        problem += ", if that is its newest calibration"
    before = found.calibrations[: found.calibrations.index(change.calibration)]
    remedy = f"{words.repair}, unless you know why."
    if change.calibration == found.calibrations[-1]:
        remedy = f"{words.repair}, and calibrate again: the last calibration may be a slip."
    elif found.in_use in before and change.calibration not in found.perhaps_latest:
        problem += f", and still runs on {found.in_use} from before"
        remedy = f"{words.repair}, and activate a newer calibration."
        return Finding(unit, "urgent" if size > FAR_OFF else "check", f"{problem}.", remedy, size)
    return Finding(unit, "check", f"{problem}.", remedy, size)


def _shared(change: SharedChange, words: Device) -> Finding:
    when = f"between {change.after} and {change.by}" if change.after and change.by else "at once"
    problem = f"Nearly all units changed by {percent(change.percent / 100, signed=True)} {when}."
    if words.depends_on_organism:
        problem += " That is the standards or the organism, not the units."
        return Finding(None, "check", problem, "If the organism changed, put it in the calibrations' names.")
    return Finding(None, "check", problem, "Look for a common cause, such as a new power supply or method.")
