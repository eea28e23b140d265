"""The main job's analysis: fit each pool, and draft its new calibrations."""

from collections import defaultdict

import numpy as np
from msgspec.structs import replace

from ..calibrations.pools import LeftAlone, Member, Pool, Selection
from ..errors import ShrinkageError
from ..stats.fitting.fit import fit_pool
from ..stats.problem import Unfittable
from . import reasons
from .drafts import unit_result
from .readings import gather
from .results import Analysis, Options, PoolResult

# The host rounds to ten decimals, and its root finder has fixed tolerances.
X_MAGNITUDES = (1e-6, 1e9)
Y_MAGNITUDES = (1e-9, 1e12)


def analyse(selection: Selection, options: Options) -> Analysis:
    _check_points(selection, options)
    results, left_alone = [], list(selection.left_alone)
    for pool in selection.pools:
        result, why = _analyse_pool(pool, options)
        results += [result] if result and result.units else []
        left_alone += [
            LeftAlone(unit=unit, device=pool.device, reason=reason) for unit, reason in why.items()
        ]
    return Analysis(options=options, pools=tuple(results), left_alone=tuple(left_alone))


def _analyse_pool(pool: Pool, options: Options) -> tuple[PoolResult | None, dict[str, str]]:
    """The result, and why each unit that is not in it was left alone."""
    why = {member.unit: reasons.MAGNITUDE for member in pool.members if not is_workable(member)}
    pool = replace(pool, members=tuple(member for member in pool.members if member.unit not in why))
    if not pool.members:
        return None, why
    names = [member.unit for member in pool.members]
    gathered = gather(pool, options.keep, options.drop)
    try:
        fit = fit_pool(gathered.readings, options.settings)
    except Unfittable as error:
        faults = {names[unit]: reasons.FAULTS[fault] for unit, fault in error.faults.items()}
        return None, why | dict.fromkeys(names, f"{error}.") | faults
    except np.linalg.LinAlgError:
        return None, why | dict.fromkeys(names, reasons.NUMERICAL)
    why |= {names[unit]: reasons.FAULTS[fault] for unit, fault in fit.faults.items()}

    suspects, fitted = defaultdict(list), defaultdict(set)
    for suspect in fit.suspects:
        suspects[suspect.unit].append(suspect)
    for row, position in zip(gathered.readings.calibration.tolist(), gathered.positions, strict=True):
        fitted[row].add(position)
    last_row = {unit: row for row, unit in enumerate(gathered.readings.unit.tolist())}
    units = []
    for unit in sorted(fit.units):
        if result := unit_result(pool, unit, fit, gathered, fitted[last_row[unit]], suspects[unit], options):
            units.append(result)
        else:
            why[names[unit]] = reasons.MAGNITUDE
    return PoolResult(pool=pool, gathered=gathered, fit=fit, units=tuple(units)), why


def is_workable(member: Member) -> bool:
    return all(
        not any(values) or least <= max(map(abs, values)) <= most
        for calibration in (*member.earlier, member.source)
        for values, (least, most) in ((calibration.x, X_MAGNITUDES), (calibration.y, Y_MAGNITUDES))
    )


def _check_points(selection: Selection, options: Options) -> None:
    sources = [member.source for pool in selection.pools for member in pool.members]
    for point in (*options.keep, *options.drop):
        own = [source for source in sources if source.unit == point.unit]
        if not own:
            raise ShrinkageError(f"{point.unit} is not being fitted, so it has no point to keep or drop.")
        if not any(point.matches(s.unit, x, y) for s in own for x, y in zip(s.x, s.y, strict=True)):
            standards = ", ".join(f"{x:.10g}" for x in sorted({x for source in own for x in source.x})[:20])
            raise ShrinkageError(
                f"{point.unit} has no such point at {point.x:.10g}. It has points at {standards}."
            )
