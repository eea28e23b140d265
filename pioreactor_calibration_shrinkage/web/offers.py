"""The calibrations that the form offers, and the check that those picked from it are still the same."""

from collections.abc import Mapping

from ..calibrations.holdings import Holdings
from ..calibrations.record import Calibration, Inventory
from ..errors import ShrinkageError
from ..saving.journal import digest
from ..words import counted
from .messages import Candidates, Offer


def candidates(holdings: Holdings, unit: str) -> Candidates:
    offers, default = (
        {_label(each): _offer(each) for each in holdings.candidates(unit)},
        holdings.default(unit),
    )
    return Candidates(unit=unit, offers=offers, default=_label(default) if default else None)


def check_picks(picks: Mapping[str, Offer], inventory: Inventory, device: str) -> None:
    holdings = Holdings(inventory.calibrations, device)
    for unit, offer in picks.items():
        if unit in inventory.unreachable:
            raise ShrinkageError(f"{inventory.unreachable[unit]} Then try again, or skip {unit}.")
        if offer not in map(_offer, holdings.candidates(unit)):
            raise ShrinkageError(
                f"{unit}'s {offer.name} has been changed or deleted since it was listed. "
                "Pick another, or abort and run the protocol again."
            )


def _offer(calibration: Calibration) -> Offer:
    measured = (calibration.created_at, calibration.x, calibration.y, calibration.settings)
    return Offer(calibration.name, digest(repr(measured).encode()))


def _label(calibration: Calibration) -> str:
    return f"{calibration.name} ({calibration.created_at:%Y-%m-%d}, {counted(len(calibration.x), 'point')})"
