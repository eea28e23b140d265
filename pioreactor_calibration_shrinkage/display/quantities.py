"""A pool in the user's terms."""

from ..calibrations.devices import Device, device_of
from ..calibrations.pools import Pool
from ..words import printable


def axes_of(pool: Pool) -> Device:
    return device_of(pool.members[0].source)


def pool_title(pool: Pool) -> str:
    """Such as "od90", or "od90 (LED 70%)" where the device has several pools."""
    return printable(f"{pool.device} ({pool.description})" if pool.description else pool.device)
