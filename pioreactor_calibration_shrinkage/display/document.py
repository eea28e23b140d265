"""Sections as the one JSON document that --json prints."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from .blocks import Section, sentences


def document(sections: Sequence[Section], **extra: Any) -> dict[str, Any]:
    """Plain data under `devices` -> device, beside `extra`. A number that is not finite becomes None."""
    pools: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for section in sections:
        words = {
            "heading": section.heading,
            "verdict": section.verdict,
            "warnings": sentences(section, "warning"),
        }
        pools[section.device].append(words | section.data)
    whole = {**extra, "devices": {device: _merged(each) for device, each in pools.items()}}
    return msgspec.json.decode(msgspec.json.encode(whole, enc_hook=lambda array: array.tolist()))


def _merged(pools: list[dict[str, Any]]) -> dict[str, Any]:
    """A script that expects one pool per device still finds every unit and every warning."""
    largest = max(pools, key=lambda pool: len(pool.get("units", ())))
    units = {unit: entry for pool in pools for unit, entry in pool.get("units", {}).items()}
    warnings = list(dict.fromkeys(warning for pool in pools for warning in pool["warnings"]))
    return {**largest, "warnings": warnings, "units": dict(sorted(units.items())), "pools": pools}
