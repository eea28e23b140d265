"""The wizard's first steps: which device, and which calibration of each unit."""

from functools import partial

from msgspec.structs import replace

from ..calibrations.devices import (
    OD,
)
from ..calibrations.holdings import Holdings
from ..calibrations.record import Calibration
from ..display.blocks import Table
from ..words import counted
from . import console
from .job import Job
from .questions import display, menu, numbers

MOST_ROWS = 30  # beyond it, each unit's other calibrations are listed only on request
ALL = "all"


def pick_devices(job: Job) -> Job:
    """From among the job's."""
    if len(job.devices) == 1:
        return job
    choices: dict[str, tuple[str, ...]] = {}
    for device in job.devices:
        units = {each.unit for each in job.inventory.calibrations if each.device == device}
        choices[f"{device} ({counted(len(units), 'unit')})"] = (device,)
    if len(angles := tuple(device for device in job.devices if device in OD.names)) > 1:
        choices["every OD angle"] = angles
    choices["all of these"] = job.devices
    return replace(job, devices=list(choices.values())[menu("Which device?", list(choices))])


def pick_calibrations(job: Job) -> Job:
    for device in job.devices:
        job = _pick_for(device, job)
    return job


def _pick_for(device: str, job: Job) -> Job:
    holdings = Holdings(job.inventory.calibrations, device)
    rows = [each for unit in job.inventory.units for each in holdings.candidates(unit)]
    is_short = len(rows) > MOST_ROWS
    while rows:
        chosen = {unit: _chosen(job, holdings, unit, device) for unit in job.inventory.units}
        display(_table(rows, chosen, holdings, is_short))
        answer = console.ask(
            "Press Enter to go on with those marked *. Or type numbers: an unmarked one to use it instead, "
            "a marked one to skip that unit:",
            partial(_positions, count=len(rows)),
        )
        if answer == []:
            break
        is_short = is_short and answer is not None
        for row in (rows[position] for position in answer or ()):
            job = _picked(job, row, None if chosen[row.unit] is row else row.name)
    console.tell("")
    return job


def _positions(answer: str, count: int) -> list[int] | None:
    """None asks for the whole list."""
    return None if answer.lower() == ALL else numbers(answer, count)


def _chosen(job: Job, holdings: Holdings, unit: str, device: str) -> Calibration | None:
    if (unit, device) in job.picks:
        return holdings.named(unit, job.picks[unit, device])
    return holdings.named(unit, dict(job.inputs.use).get(unit)) or holdings.default(unit)


def _picked(job: Job, row: Calibration, name: str | None) -> Job:
    """Points that were kept or dropped go with the calibration that they were in."""
    keep, drop = (
        tuple(point for point in points if point[0] != row.unit or point[1] not in _standards(job, row))
        for points in (job.inputs.keep, job.inputs.drop)
    )
    return replace(job, picks=job.picks | {(row.unit, row.device): name}).with_inputs(keep=keep, drop=drop)


def _standards(job: Job, row: Calibration) -> set[float]:
    own = (each for each in job.inventory.calibrations if (each.unit, each.device) == (row.unit, row.device))
    return {x for each in own for x in each.x}


def _table(
    rows: list[Calibration], chosen: dict[str, Calibration | None], holdings: Holdings, is_short: bool
) -> Table:
    cells = tuple(
        (
            str(number),
            "*" if chosen[row.unit] is row else "",
            row.unit,
            row.name,
            f"{row.created_at:%Y-%m-%d}",
            str(len(row.x)),
            "yes" if row.active else "shrunk" if holdings.in_use(row.unit) is row else "",
        )
        for number, row in enumerate(rows, start=1)
        if not is_short or row is (chosen[row.unit] or holdings.candidates(row.unit)[0])
    )
    hidden = len(rows) - len(cells)
    caption = f"Type {ALL} to list {counted(hidden, 'other calibration')} too." if hidden else ""
    columns = ("No.", "Use", "Unit", f"{rows[0].device} calibration", "Date", "Points", "Active")
    return Table(columns, cells, caption)
