"""The main command from start to end: read, propose, save and report."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..display.document import document
from ..display.outcomes import describe_activation, describe_saving, outcomes_by_device
from ..errors import ShrinkageError
from ..saving.activation import outlook
from ..saving.apply import apply
from ..saving.journal import Journal
from ..saving.outcomes import Outcome
from ..saving.output import write_texts
from ..saving.plan import Plan
from ..sources.cluster import ClusterStore
from ..sources.interface import Source
from ..words import counted, printable
from . import console, signals
from .inputs import Inputs
from .job import Job, Proposal
from .loading import devices_for, fetch, open_source
from .saving import Saving


class Ending(Struct, frozen=True, kw_only=True):
    paragraphs: Sequence[str]
    outcomes: Sequence[Outcome] = ()
    is_declined: bool = False


DECLINED = Ending(paragraphs=["Not confirmed, so nothing was changed."], is_declined=True)


def run(inputs: Inputs, saving: Saving) -> int:
    """The exit status."""
    source = open_source(inputs)
    job = start(source, inputs, saving)
    cluster = source if isinstance(source, ClusterStore) and not saving.out else None
    proposal, is_confirmed = settle(job, saving, "on the workers" if cluster else "as files")
    plan = proposal.plan
    if not is_confirmed:
        ending = DECLINED
    elif saving.dry_run:
        ending = Ending(paragraphs=[_dry_run(plan)])
    elif cluster:
        activate = wants_activation(plan, saving)
        outcomes = apply(plan, cluster, Journal.on_leader(), activate=activate, should_stop=signals.hold())
        ending = Ending(paragraphs=describe_saving(plan.run, outcomes), outcomes=outcomes)
    else:
        ending = write_files(plan, saving.out or console.ask("In which folder?", _folder))
    return report(job, proposal, ending, dry_run=saving.dry_run)


def start(source: Source, inputs: Inputs, saving: Saving) -> Job:
    inventory = fetch(source, inputs)
    devices = devices_for(inputs, inventory)
    return Job(
        source=source, inventory=inventory, inputs=inputs, devices=devices, label=saving.label, out=saving.out
    )


def settle(job: Job, saving: Saving, where: str) -> tuple[Proposal, bool]:
    """The proposal that was previewed, and whether to go on with it."""
    proposal, is_confirmed = _preview(job, saving, where)
    if job.inputs.report:  # before any saving, so that a failure here changes nothing
        from .reporting import proposal_page, save_page

        save_page(proposal_page(proposal), job.inputs.report)
    return proposal, is_confirmed


def _preview(job: Job, saving: Saving, where: str) -> tuple[Proposal, bool]:
    if saving.asks:
        from .wizard import run_wizard

        return run_wizard(job, where)
    proposal = job.propose()
    if not job.inputs.as_json:
        job.show(proposal)
    return proposal, True


def wants_activation(plan: Plan, saving: Saving) -> bool:
    if saving.activate or not saving.asks:
        return saving.activate
    for device in dict.fromkeys(change.device for change in plan.changes):
        console.tell(describe_activation(device))
    return console.confirm("Activate the new calibrations too?")


def write_files(plan: Plan, folder: Path) -> Ending:
    paths = write_texts({(each.unit, each.device, each.name): each.text for each in plan.changes}, folder)
    outcomes = [
        Outcome(unit=each.unit, device=each.device, name=each.name, status="saved", message=f"Wrote {path}.")
        for each, path in zip(plan.changes, paths, strict=True)
    ]
    layout = printable(str(folder / "<unit>" / "<device>" / f"shrunk-{plan.label}-*.yaml"))
    sentence = f"Wrote {counted(len(paths), 'calibration')}, and changed no Pioreactor:"
    return Ending(paragraphs=[sentence, f"  {layout}"], outcomes=outcomes)


def report(job: Job, proposal: Proposal, ending: Ending, **extra: Any) -> int:
    """Print how the run ended, and return its exit status. `extra` goes into the JSON."""
    if job.inputs.as_json:
        console.tell(*ending.paragraphs)
        console.print_json(_document(job, proposal, ending) | extra)
    else:
        console.say(*ending.paragraphs)
    if ending.is_declined:
        return console.NOTHING_DONE
    return console.exit_status(ending.outcomes, some_unreachable=bool(job.inventory.unreachable))


def _document(job: Job, proposal: Proposal, ending: Ending) -> dict[str, Any]:
    whole = document(
        proposal.sections,
        run=proposal.plan.run,
        label=proposal.plan.label,
        unreachable=job.inventory.unreachable,
        left_alone=proposal.analysis.left_alone,
        notes=[*job.inventory.notes, *proposal.notes],
        parked=job.inventory.parked,
        activation=outlook(proposal.plan.changes),
    )
    outcomes = outcomes_by_device(ending.outcomes)
    for device, entry in whole["devices"].items():
        entry["outcomes"] = outcomes.get(device, [])
    return whole


def _dry_run(plan: Plan) -> str:
    return f"Dry run: nothing was changed. It would save {counted(len(plan.changes), 'new calibration')}."


def _folder(answer: str) -> Path:
    if not answer:
        raise ShrinkageError("Type a folder's name, such as shrunk. It is made if it is not there.")
    return Path(os.path.expanduser(answer))  # noqa: PTH111 - Path's own raises for an unknown user
