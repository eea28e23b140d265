"""One unit's new calibration, with its provenance."""

from typing import Any

from msgspec.structs import replace

from ..calibrations.pools import Member, Pool
from ..stats.fitting.fit import PoolFit
from ..stats.fitting.group import Group
from ..stats.fitting.suspects import Suspect
from .host_curves import for_host
from .readings import Gathered
from .recorded import recorded_points
from .results import Options, UnitResult

MOST_PEERS_NAMED = 50  # or each file would grow with the cluster


def unit_result(
    pool: Pool,
    unit: int,
    fit: PoolFit,
    gathered: Gathered,
    fitted: set[int],
    suspects: list[Suspect],
    options: Options,
) -> UnitResult | None:
    """`fitted` has the positions of the points that the user let in. None if the host could not invert it."""
    member, curve, form = pool.members[unit], fit.units[unit].curve, gathered.readings.form
    group = fit.group_of(unit)
    written = for_host(curve, form, group.degree if group.plain else None)
    if written is None:
        return None
    kept = fitted - {
        gathered.positions[i] for suspect in suspects if suspect.dropped for i in suspect.readings
    }
    points = list(zip(member.source.x, member.source.y, strict=True))
    recorded = recorded_points([points[position] for position in sorted(kept)], curve, form)
    dropped = tuple(point for position, point in enumerate(points) if position not in kept)
    provenance = _origin(pool, member, group, options) | {
        "scale": round(fit.units[unit].scale, 6),
        "points_dropped": [list(point) for point in (*dropped, *recorded.withheld)],
        "points_added": [list(point) for point in recorded.added],
    }
    x, y = zip(*recorded.kept, *recorded.added, strict=True)
    return UnitResult(
        member=member,
        fit=fit.units[unit],
        kind=fit.kind_of.get(unit),
        draft=replace(
            member.source,
            calibrated_on=member.unit,
            x=x,
            y=y,
            curve=written,
            provenance=provenance,
            active=False,
        ),
        suspects=tuple(suspects),
        dropped=dropped,
        withheld=recorded.withheld,
        added=recorded.added,
    )


def _origin(pool: Pool, member: Member, group: Group, options: Options) -> dict[str, Any]:
    peers = (pool.members[unit].source for unit in group.units[:MOST_PEERS_NAMED].tolist())
    return {
        "source": member.source.name if member.source.x else None,
        "earlier": [calibration.name for calibration in member.earlier],
        "sources": {peer.unit: peer.name for peer in peers},
        "units_pooled": int(group.units.size),
        "settings": {
            "model": options.settings.model,
            "degree": group.degree or "auto",
            "lambda_a": float(f"{group.shrinkage.lambda_a:.4g}"),
            "operator_error_percent": round(100 * float(group.operator_error), 2),
        },
    }
