"""The command line's job, run for the browser. It imports numpy on use, once that is known to be there."""

from http import HTTPStatus

import msgspec
from msgspec.structs import replace

from ..calibrations.choosing import devices_found
from ..calibrations.holdings import Holdings
from ..cli import values
from ..cli.inputs import Inputs
from ..cli.job import Job
from ..cli.loading import devices_for, fetch
from ..cli.reproduce import percent_text
from ..cli.trust import OPERATOR_ERRORS
from ..display.blocks import sentences
from ..display.html import render_page
from ..display.html_page import Link, Page
from ..display.left_alone import remarks
from ..errors import ShrinkageError
from ..saving.activation import outlook
from ..sources.cluster import ClusterStore
from .address import query_for
from .messages import Choices, Document, Offer, Preview, Survey
from .offers import candidates, check_picks


def document(choices: Choices) -> Document:
    """The report on one device: by default the first that there is."""
    try:
        inputs = _inputs(choices)
    except ShrinkageError as error:
        return Document(HTTPStatus.BAD_REQUEST, render_page(Page(notices=(f"Check the address. {error}",))))
    job = _job(inputs)
    found = devices_found(job.inventory)
    try:
        devices = devices_for(inputs, job.inventory)
        job = replace(job, devices=devices if inputs.device else devices[:1])
        page = _report(job)
    except ShrinkageError as error:
        page = Page(notices=(str(error), *remarks(job.inventory)))
    links = (Link(device, query_for(Choices(device=device)), device in job.devices) for device in found)
    return Document(HTTPStatus.OK, render_page(replace(page, links=tuple(links))))


def survey(device: str) -> Survey:
    inventory = _job(Inputs(device=device)).inventory
    holdings = Holdings(inventory.calibrations, device)
    units = [candidates(holdings, unit) for unit in inventory.units if holdings.candidates(unit)]
    if len(units) < 2:
        shortage = (
            f"Pooling takes {device} calibrations on two units, and {len(units)} had one. Calibrate more."
        )
        raise ShrinkageError(" ".join([shortage, *remarks(inventory)]))
    errors = {label: percent_text(error) for label, error in OPERATOR_ERRORS.items()}
    bare = [
        f"{unit} has no {device} calibration." for unit in inventory.units if not holdings.candidates(unit)
    ]
    return Survey(units=tuple(units), operator_errors=errors, remarks=(*remarks(inventory), *bare))


def preview(choices: Choices, picks: dict[str, Offer]) -> Preview:
    use = tuple((unit, offer.name) for unit, offer in picks.items())
    job = _job(replace(_inputs(choices), units=tuple(picks), use=use, exclude=()))
    check_picks(picks, job.inventory, choices.device)
    proposal = replace(job, devices=devices_for(job.inputs, job.inventory)).propose()

    from .widgets import chart_widget, table_widget

    return Preview(
        plan=msgspec.to_builtins(proposal.plan),
        verdicts=tuple(f"{section.heading}: {section.verdict}" for section in proposal.sections),
        warnings=(
            *remarks(job.inventory, proposal.analysis.left_alone, proposal.notes),
            *(text for section in proposal.sections for text in sentences(section, "warning")),
        ),
        activation=tuple(outlook(proposal.plan.changes).sentences),
        notes=tuple(text for section in proposal.sections for text in sentences(section, "plain")),
        chart=chart_widget(proposal.analysis, job.inventory),
        table=table_widget(proposal.sections),
    )


def _inputs(choices: Choices) -> Inputs:
    return Inputs(
        device=choices.device or None,
        operator_error=values.operator_error(choices.operator_error or values.AUTO),
        use=tuple(map(values.pair, choices.use)),
        exclude=tuple(unit for text in choices.exclude for unit in values.names(text)),
    )


def _job(inputs: Inputs) -> Job:
    """Its devices are yet to be chosen."""
    source = ClusterStore()
    return Job(source=source, inventory=fetch(source, inputs), inputs=inputs, devices=())


def _report(job: Job) -> Page:
    from ..cli.reporting import proposal_page

    return proposal_page(job.propose())
