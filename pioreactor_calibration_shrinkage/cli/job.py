"""The main job's state, and the proposal that it leads to. Each answer in the wizard makes a new Job."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import Struct
from msgspec.structs import replace

from ..calibrations.pools import Selection
from ..calibrations.record import Inventory
from ..display.blocks import Section, Text
from ..display.left_alone import left_alone_warnings
from ..saving.activation import outlook
from ..saving.output import taken_in
from ..saving.plan import Plan, make_plan
from ..sources.interface import Source
from ..words import listed
from .inputs import Inputs
from .loading import options_for, require_pools, selection_for

if TYPE_CHECKING:
    from ..analysis.results import Analysis


class Proposal(Struct, frozen=True, kw_only=True):
    job: "Job"  # with the wizard's answers
    analysis: "Analysis"
    plan: Plan
    sections: tuple[Section, ...]
    notes: tuple[str, ...]


class Job(Struct, frozen=True, kw_only=True):
    source: Source
    inventory: Inventory
    inputs: Inputs
    devices: tuple[str, ...]
    label: str | None = None
    out: Path | None = None
    picks: dict[tuple[str, str], str | None] = {}  # (unit, device) -> a calibration's name, or None to skip

    def with_inputs(self, **changes: object) -> "Job":
        return replace(self, inputs=replace(self.inputs, **changes))

    def select(self) -> Selection:
        selection = selection_for(self.inputs, self.inventory, self.devices, self.picks)
        require_pools(selection.pools, selection.left_alone)
        return selection

    def propose(self) -> Proposal:
        from ..analysis.analyse import analyse
        from ..display.preview import preview

        selection = self.select()
        analysis = analyse(selection, options_for(self.inputs))
        require_pools(analysis.pools, analysis.left_alone)
        taken = self.inventory.taken | (taken_in(self.out) if self.out else frozenset())
        plan = make_plan(analysis.drafts, replace(self.inventory, taken=taken), label=self.label)
        sections = preview(analysis, self.inventory, plan)
        return Proposal(job=self, analysis=analysis, plan=plan, sections=sections, notes=selection.notes)

    def show(self, proposal: Proposal) -> None:
        """On stderr where stdout is kept for the JSON."""
        from ..display.terminal import render, render_blocks

        warnings = left_alone_warnings(proposal.analysis.left_alone)
        if silent := list(self.inventory.unreachable):  # why was said at the start, which has scrolled away
            warnings.append(Text(f"Not read, so not included: {listed(silent)}.", "warning"))
        if not self.out:
            warnings += [Text(each, "warning") for each in outlook(proposal.plan.changes).sentences]
        remarks = render_blocks([*map(Text, proposal.notes), *warnings])
        for text in filter(None, (render(proposal.sections), remarks)):
            click.echo(f"{text}\n", err=self.inputs.as_json)
