"""Gather what a report needs from a run: the evidence, the origin, and the command that repeats it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from ..analysis.drift import DriftAnalysis
from ..analysis.readings import Point
from ..analysis.results import Analysis
from ..calibrations.record import Inventory
from ..display.blocks import Section
from ..display.html import render_page
from ..display.html_page import Page
from ..display.left_alone import remarks
from ..display.report import drift_report, full_report, sections_report, validation_report, with_commands
from ..sources.simulated import SimulatedStore
from ..words import counted, listed
from . import console
from .inputs import Inputs
from .job import Job, Proposal
from .loading import drift_for
from .report_file import write_report
from .reproduce import PROGRAM_ANYWHERE, PROGRAM_ON_LEADER, command_line, inputs_for
from .values import NamedPoint


def proposal_page(proposal: Proposal) -> Page:
    job, analysis = proposal.job, proposal.analysis
    is_simulated = isinstance(job.source, SimulatedStore)
    program = (*PROGRAM_ANYWHERE, "demo") if is_simulated else _program(job.inputs)
    pinned = [result.pool for result in analysis.pools] if program == PROGRAM_ON_LEADER else []
    devices = dict.fromkeys(result.pool.device for result in analysis.pools)
    commands = [
        command_line(program, _with_own_points(inputs_for(job, device, pinned), analysis), "--dry-run")
        for device in devices
    ]
    page = full_report(analysis, proposal.sections, job.inventory, _drift(job, list(devices)))
    return replace(
        with_commands(page, commands),
        origin=f"{_origin(job.inputs, job.inventory, is_simulated)} It shows what saving would change.",
        notices=remarks(job.inventory, analysis.left_alone, proposal.notes),
    )


def evidence_page(
    sections: Sequence[Section],
    analysis: Analysis | DriftAnalysis,
    inventory: Inventory,
    inputs: Inputs,
    command: Sequence[str],
) -> Page:
    """`command` is the subcommand's name, and then its own options."""
    line = command_line((*_program(inputs), command[0]), inputs, *command[1:])
    if isinstance(analysis, DriftAnalysis):
        page = drift_report(sections, analysis)
    else:
        page = (
            validation_report(sections, analysis) if command[0] == "validate" else sections_report(sections)
        )
    origin, notices = _origin(inputs, inventory), remarks(inventory, analysis.left_alone)
    return replace(with_commands(page, [line]), origin=origin, notices=notices)


def save_page(page: Page, path: Path) -> None:
    write_report(path, render_page(page))
    console.tell(f"Wrote the report {path}.")


def _program(inputs: Inputs) -> tuple[str, ...]:
    return PROGRAM_ANYWHERE if inputs.paths else PROGRAM_ON_LEADER


def _origin(inputs: Inputs, inventory: Inventory, is_simulated: bool = False) -> str:
    units = counted(len(inventory.units), "Pioreactor")
    if inputs.paths:
        source = f"{units} in {listed([path.name or str(path) for path in inputs.paths], most=3)}"
    else:
        source = f"{'a simulated' if is_simulated else 'the'} cluster of {units}"
    return f"Report of {datetime.now(UTC):%Y-%m-%d %H:%M} UTC, on {source}."


def _drift(job: Job, devices: Sequence[str]) -> DriftAnalysis:
    analyses = []
    for inputs in (inputs_for(job, device) for device in devices):
        units = tuple(unit for unit in job.inventory.units if unit not in inputs.exclude)
        analyses.append(drift_for(inputs, replace(job.inventory, units=units), [str(inputs.device)]))
    return DriftAnalysis(tuple(pool for each in analyses for pool in each.pools), ())


def _with_own_points(inputs: Inputs, analysis: Analysis) -> Inputs:
    """A command for one device refuses a point of another's."""
    pools = [result.pool for result in analysis.pools if result.pool.device == inputs.device]
    sources = [member.source for pool in pools for member in pool.members]

    def is_own(named: NamedPoint) -> bool:
        point = Point(*named)
        return any(
            point.matches(each.unit, *pair) for each in sources for pair in zip(each.x, each.y, strict=True)
        )

    return replace(inputs, keep=tuple(filter(is_own, inputs.keep)), drop=tuple(filter(is_own, inputs.drop)))
