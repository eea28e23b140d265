"""What the protocol offers, and what comes of the picks. It imports numpy only on use."""

from collections.abc import Mapping

from msgspec.structs import replace

from ..calibrations.choosing import choices
from ..calibrations.dates import date_label
from ..calibrations.record import Calibration, Inventory
from ..errors import ShrinkageError
from ..libraries import require_libraries
from ..loading import fetch
from ..options import Options
from ..saving.journal import digest
from ..sources.cluster import ClusterStore
from ..words import counted
from .messages import Candidates, Offer, Preview, Survey


def survey(options: Options) -> Survey:
    """With an organism, a calibration whose name says none is offered too: picking it says what it is for."""
    require_libraries()
    device, inventory = options.device, ClusterStore().fetch()  # `fetch` would load numpy, for nothing
    every = choices(inventory, Options(device=device))
    if len(every) < 2:
        shortage = f"{f'Only {every[0].unit}' if every else 'No Pioreactor'} has a {device} calibration."
        raise ShrinkageError(
            " ".join([shortage, "Calibrate at least two, then run this again.", *_remarks(inventory)])
        )
    unnamed = {each.unit: [c for c in each.candidates if not c.organism] for each in every}
    found = {each.unit: each for each in choices(inventory, options)}
    units = []
    for unit in inventory.units:
        named, chosen = (found[unit].candidates, found[unit].chosen) if unit in found else ((), None)
        offers = {_label(each): _offer(each) for each in (*named, *unnamed.get(unit, ()))}
        units.append(Candidates(unit=unit, offers=offers, default=_label(chosen) if chosen else None))
    return Survey(
        units=tuple(units),
        remarks=_remarks(inventory),
        organisms=tuple(sorted({c.organism for each in every for c in each.candidates} - {""})),
    )


def preview(options: Options, picks: Mapping[str, Offer | None]) -> Preview:
    """Of exactly the calibrations that were picked from the survey."""
    offers = {unit: offer for unit, offer in picks.items() if offer}
    use = tuple((unit, offer.name) for unit, offer in offers.items())
    options = replace(options, units=tuple(picks), use=use, exclude=())
    inventory = fetch(options.device, units=options.units)
    _check_picks(offers, inventory, options)
    for each in choices(inventory, options):
        if each.chosen and each.unit not in offers:
            raise ShrinkageError(f"{each.unit} has a calibration now. Abort, and run the protocol again.")

    from ..analysis import pool_devices
    from .previews import preview_of

    return preview_of(pool_devices(inventory, options))


def _remarks(inventory: Inventory) -> tuple[str, ...]:
    return *inventory.unreachable.values(), *inventory.notes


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
