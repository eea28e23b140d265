"""Each unit's new calibration: its curve, the points that are written with it, and its provenance."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..calibrations.organisms import ORGANISM_KEY
from ..calibrations.pools import Member
from ..calibrations.record import Pair
from ..model import FittedCurve, Form, Suspect, UnitFit
from .corrections import PROVENANCE_KEY
from .curve import Curve
from .fitted_pool import FittedPool
from .host_curves import for_host

MOST_PEERS_NAMED = 50  # or each file would grow with the cluster


class Draft(Struct, frozen=True, kw_only=True):
    member: Member
    fit: UnitFit
    curve: Curve  # its calibration is complete but for its name, date and run
    subgroup: int | None  # None if the pool is whole, or the unit could be in either
    suspects: tuple[Suspect, ...]
    dropped: tuple[Pair, ...]  # by the fit or by the user
    withheld: tuple[Pair, ...]  # fitted, but not written: the host would clamp to them
    added: tuple[Pair, ...]  # end points on the curve, written for the host's range and clamps

    @property
    def unit(self) -> str:
        return self.member.unit

    @property
    def kept(self) -> list[Pair]:
        return [point for point in self.member.source.points if point not in self.dropped]


def drafts_of(fitted: FittedPool) -> Iterator[Draft]:
    """A unit is missing if the model gave it no curve, or one that the host could not invert."""
    gathered, model = fitted.gathered, fitted.model
    suspects, offered = defaultdict(list), defaultdict(set)
    for suspect in model.suspects:
        suspects[suspect.unit].append(suspect)
    for row, position in zip(gathered.readings.calibration.tolist(), gathered.positions, strict=True):
        offered[row].add(position)
    last_row = {unit: row for row, unit in enumerate(gathered.readings.unit.tolist())}
    for unit in sorted(model.units):
        slips = {gathered.positions[at] for each in suspects[unit] for at in each.readings}
        if draft := _draft(fitted, unit, offered[last_row[unit]] - slips, suspects[unit]):
            yield draft


def _draft(fitted: FittedPool, unit: int, kept: set[int], suspects: list[Suspect]) -> Draft | None:
    member, fit, form = fitted.pool.members[unit], fitted.model.units[unit], fitted.words.form
    group = fitted.model.group_of(unit)
    written = for_host(fit.curve, form, None if member.carried_from else group.exact_degree)
    if written is None:
        return None
    points = [point for position, point in enumerate(member.source.points) if position in kept]
    dropped = tuple(point for position, point in enumerate(member.source.points) if position not in kept)
    recorded, added = _recorded_points(points, fit.curve, form)
    withheld = tuple(point for point in points if point not in recorded)
    provenance = _origin(fitted, unit) | {
        "scale": round(fit.scale, 6),
        "points_dropped": [list(point) for point in (*dropped, *withheld)],
        "points_added": [list(point) for point in added],
    }
    if member.source.organism:
        provenance[ORGANISM_KEY] = member.source.organism
    if old := member.carried_from:
        references = list(fitted.references[unit][:MOST_PEERS_NAMED])
        provenance["carried"] = {
            "from": old.name,
            ORGANISM_KEY: old.organism or None,
            "references": references,
        }
    if member.corrections:
        provenance[PROVENANCE_KEY] = [{"typed": each.typed, "true": each.true} for each in member.corrections]
    x, y = zip(*recorded, *added, strict=True)
    calibration = replace(
        member.source, calibrated_on=member.unit, x=x, y=y, curve=written, provenance=provenance, active=False
    )
    return Draft(
        member=member,
        fit=fit,
        curve=Curve(calibration, fit.curve),
        subgroup=fitted.model.kind_of.get(unit),
        suspects=tuple(suspects),
        dropped=dropped,
        withheld=withheld,
        added=tuple(added),
    )


def _origin(fitted: FittedPool, unit: int) -> dict[str, Any]:
    member, group = fitted.pool.members[unit], fitted.model.group_of(unit)
    peers = (fitted.pool.members[peer].source for peer in group.units[:MOST_PEERS_NAMED])
    return {
        "source": member.source.name if member.source.x else None,
        "earlier": [calibration.name for calibration in member.earlier],
        "sources": {peer.unit: peer.name for peer in peers},
        "units_pooled": len(group.units),
        "settings": {
            "model": fitted.settings.model,
            "degree": group.degree or "auto",
            "lambda_a": float(f"{group.lambda_a:.4g}"),
            "operator_error_percent": round(
                100 * float(fitted.settings.unit_operator_errors.get(unit, group.operator_error)), 2
            ),
        },
    }


def _recorded_points(points: list[Pair], curve: FittedCurve, form: Form) -> tuple[list[Pair], list[Pair]]:
    """The measured points to write, and the ends of the curve to add to them.

    The host takes the range from these. Outside it, an OD reads as the x of the dimmest or the brightest
    point, so those must be the two ends.
    """
    if form == "proportional" and points:
        return points, []
    clamped, near = form == "blanked", 1e-9 * float(curve.x[-1] - curve.x[0])
    # Between those two points, a signal with no solution goes to the nearer, so neither may lie far out.
    furthest = abs(curve.y[-1] - curve.y[0]) / 2
    expected = curve.y_at(np.array([x for x, _ in points])).tolist()
    kept = [p for p, y in zip(points, expected, strict=True) if not (clamped and abs(p[1] - y) > furthest)]
    added: list[Pair] = []
    # Clearing the way for the top may take the point that held the bottom.
    for end, outwards in ((0, -curve.sign), (-1, curve.sign), (0, -curve.sign)):
        end_x, end_y = float(f"{curve.x[end]:.12g}"), float(curve.y[end])
        reach = max((outwards * y for x, y in kept + added if abs(x - end_x) <= near), default=-inf)
        rivals = [(x, y) for x, y in kept if clamped and abs(x - end_x) > near and outwards * y >= reach]
        if (rivals or reach == -inf) and outwards * end_y > reach:
            added.append((end_x, end_y))
            reach = outwards * end_y
        in_the_way = {(x, y) for x, y in rivals if outwards * y >= reach}
        kept = [point for point in kept if point not in in_the_way]
    return kept, added
