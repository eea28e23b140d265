"""The main job, run for the browser. It imports numpy on use, once that is known to be there."""

from collections.abc import Mapping
from http import HTTPStatus

from msgspec.structs import replace

from ..calibrations.choosing import Choice, choices, devices_found
from ..calibrations.dates import date_label
from ..calibrations.record import Calibration, Inventory
from ..display.html import Link, Page, render_page
from ..errors import ShrinkageError
from ..loading import PROGRAM_ON_LEADER, fetch
from ..options import Options
from ..saving.journal import digest
from ..words import counted
from .address import query_for
from .messages import Candidates, Document, Offer, Preview, Survey


def document(options: Options) -> Document:
    """The report on one device: by default the first that there is."""
    inventory = fetch(units=options.units, exclude=options.exclude)

    from ..analysis import pool_devices
    from ..display.report import full_report
    from ..fit import Checked

    found, shown = devices_found(inventory), []
    try:
        fits = pool_devices(inventory, replace(options, device=options.device or next(iter(found), None)))
        shown = [fit.device for fit in fits]
        page = full_report(fits, [Checked.of(fit) for fit in fits if fit.units], PROGRAM_ON_LEADER)
    except ShrinkageError as error:
        page = Page(notices=(str(error), *_remarks(inventory)))
    links = (Link(device, query_for(Options(device=device)), device in shown) for device in found)
    return Document(HTTPStatus.OK, render_page(replace(page, links=tuple(links))))


def survey(device: str) -> Survey:
    inventory = fetch(device)
    units = choices(inventory, Options(device=device))
    if len(units) < 2:
        shortage = f"{f'Only {units[0].unit}' if units else 'No Pioreactor'} has a {device} calibration."
        raise ShrinkageError(
            " ".join([shortage, "Calibrate at least two, then run this again.", *_remarks(inventory)])
        )
    bare = sorted(set(inventory.units) - {each.unit for each in units})
    return Survey(
        units=tuple(map(_candidates, units)),
        remarks=(*_remarks(inventory), *(f"{unit} has no {device} calibration." for unit in bare)),
    )


def preview(options: Options, picks: Mapping[str, Offer]) -> Preview:
    """Of exactly the calibrations that were picked from the survey."""
    use = tuple((unit, offer.name) for unit, offer in picks.items())
    options = replace(options, units=tuple(picks), use=use, exclude=())
    inventory = fetch(options.device, units=options.units)
    _check_picks(picks, inventory, options)

    from ..analysis import pool_devices
    from .previews import preview_of

    return preview_of(pool_devices(inventory, options))


def _remarks(inventory: Inventory) -> tuple[str, ...]:
    return *inventory.unreachable.values(), *inventory.notes


def _candidates(choice: Choice) -> Candidates:
    offers = {_label(each): _offer(each) for each in choice.candidates}
    return Candidates(
        unit=choice.unit, offers=offers, default=_label(choice.chosen) if choice.chosen else None
    )


def _check_picks(picks: Mapping[str, Offer], inventory: Inventory, options: Options) -> None:
    held = {each.unit: each.candidates for each in choices(inventory, options)}
    for unit, offer in picks.items():
        if unit in inventory.unreachable:
            raise ShrinkageError(f"{inventory.unreachable[unit]} Then try again, or skip {unit}.")
        if offer not in map(_offer, held.get(unit, ())):
            raise ShrinkageError(
                f"{unit}'s {offer.name} has been changed or deleted since it was listed. "
                "Pick another, or abort and run the protocol again."
            )


def _offer(calibration: Calibration) -> Offer:
    measured = (calibration.created_at, calibration.x, calibration.y, calibration.settings)
    return Offer(calibration.name, digest(repr(measured).encode()))


def _label(calibration: Calibration) -> str:
    return f"{calibration.name} ({date_label(calibration)}, {counted(len(calibration.x), 'point')})"
