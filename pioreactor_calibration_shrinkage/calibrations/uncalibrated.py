"""Finding the pool for a unit that has no points of its own."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ..errors import ShrinkageError
from .configured import own_settings
from .devices import OD, OTHER, device_of_type
from .likeness import EXACT_SETTINGS, describe_settings, is_same_supply, quantity, setting_text, voltage
from .record import Calibration, Inventory
from .settings import host_settings

UNCALIBRATED_NAME = "uncalibrated"

# The device fixes the angle, and the new calibration itself drives the pump at its hz and dc.
# No configuration knows the supply voltage, but only pooling reads it.
_MAY_COME_FROM_POOL = ("angle", "hz", "dc", "voltage")


def join_by_calibration(held: Calibration, examples: Sequence[Calibration]) -> tuple[int, Calibration]:
    """For a unit with a copy, or with a curve but no points. `examples` has one member of each pool."""
    for index, example in enumerate(examples):
        is_like = quantity(held) == quantity(example) and held.organism in ("", example.organism)
        if is_like and _agrees(held.settings, held.optics, example):
            measured_elsewhere = held.calibrated_on != held.unit and "voltage" in held.settings
            assumed = tuple(dict.fromkeys(held.assumed + (("voltage",) if measured_elsewhere else ())))
            return index, replace(
                held, x=(), y=(), calibrated_on=held.unit, assumed=assumed, organism=example.organism
            )
    raise _no_match(held.settings, held.optics)


def join_by_settings(
    unit: str, inventory: Inventory, examples: Sequence[Calibration]
) -> tuple[int, Calibration]:
    """The index of the pool, and a stand-in for the unit's calibration. `examples` is largest pool first."""
    name, setup = examples[0].device, inventory.setups.get(unit)
    own = own_settings(inventory, unit, name)
    optics = setup.optics if setup and name in OD.names else ()
    index = _only_match(own, optics, examples)
    example = examples[index]
    if (device := device_of_type(example.kind)) is OTHER:
        raise ShrinkageError(f"the settings that type {example.kind} needs are not known. Calibrate it once.")
    lacking = [key for key in device.defaults if key not in own]
    if unknown := [key for key in lacking if key not in _MAY_COME_FROM_POOL]:
        raise ShrinkageError(f"its configuration gives no {', '.join(unknown)}. Set that in its config.ini.")
    return index, Calibration(
        unit=unit,
        device=example.device,
        name=UNCALIBRATED_NAME,
        kind=example.kind,
        created_at=example.created_at,
        calibrated_on=unit,
        x_label=example.x_label,
        y_label=example.y_label,
        x=(),
        y=(),
        curve=None,
        organism=example.organism,
        settings=host_settings(example.kind, {**own, **{key: example.settings[key] for key in lacking}}),
        assumed=tuple(lacking),
        optics=optics,
    )


def _only_match(own: Mapping[str, Any], optics: tuple[str, ...], examples: Sequence[Calibration]) -> int:
    """Pools that differ only in how they drive the pump all suit the unit, so the largest is taken."""
    matches = [index for index, example in enumerate(examples) if _agrees(own, optics, example)]
    if not matches:
        raise _no_match(own, optics)
    best = examples[matches[0]]
    for other in (examples[index] for index in matches):
        if other.organism != best.organism:
            raise ShrinkageError(
                "the other units are on several organisms. Say which it is for (`--organism`)."
            )
        same_supply = is_same_supply(voltage(other.settings), voltage(best.settings))
        if quantity(other) != quantity(best) or not same_supply:
            raise ShrinkageError(
                "it could belong to several pools, which differ in supply voltage or in what they measure. "
                "Keep to the units of one pool (`--units`)."
            )
    return matches[0]


def _agrees(own: Mapping[str, Any], optics: tuple[str, ...], example: Calibration) -> bool:
    known = [key for key in EXACT_SETTINGS if key in own]
    return (
        optics == example.optics
        and all(setting_text(own, key) == setting_text(example.settings, key) for key in known)
        and (voltage(own) is None or is_same_supply(voltage(own), voltage(example.settings)))
    )


def _no_match(own: Mapping[str, Any], optics: tuple[str, ...]) -> ShrinkageError:
    settings = describe_settings(own, optics) or "its type and axes"
    return ShrinkageError(f"no pool was calibrated at its settings ({settings}). Calibrate it once.")
