"""Carrying a new organism's curve from the few units that know it to those that know another.

A photodiode cannot tell what scatters the light. So two units whose signals correspond on one organism
correspond on the next, and the units that know both say which signals the new organism gives.
"""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from ..calibrations.pools import LeftAlone, Selection
from ..errors import ShrinkageError
from ..model import Array, FittedCurve, UnitFit
from ..options import Options
from ..words import percent
from .fitted_pool import FittedPool, fit_pools

# Units see cells of another size a little differently. One reference cannot show by how much.
OWN_RESPONSE = 0.02  # the standard deviation, as a share of the signal above the blank
# A few references often agree by chance. As with Student's t, their scatter is widened the fewer they are.
CAUTION = 4.0
MOST_SCATTER = 0.08  # beyond it a reference has changed, or was calibrated badly
NO_REFERENCE = "no sound unit knows both its organism and the new one. Calibrate it on the new one."


def with_carried(fitted: FittedPool, options: Options) -> tuple[FittedPool, list[LeftAlone]]:
    """Puts carried curves in the place of the average one. A unit whose old curve fails gets neither."""
    if not fitted.pool.other_organisms:
        return fitted, []
    members, units, references = fitted.pool.members, dict(fitted.model.units), {}
    new = {fitted.name(unit): fit for unit, fit in units.items() if members[unit].source.x}
    waiting = {
        each.carried_from.unit: (unit, each.carried_from.name)
        for unit, each in enumerate(members)
        if each.carried_from
    }
    failures: dict[str, LeftAlone] = {}
    for pool in fitted.pool.other_organisms:
        own = {each.unit for each in pool.members if each.source.name == waiting.get(each.unit, (0, ""))[1]}
        pools, left_alone = fit_pools(Selection(pools=(pool,)), replace(options, keep=(), drop=()))
        failures |= {each.unit: each for each in left_alone if each.unit in own}
        for old in pools:
            fits = {old.name(unit): fit for unit, fit in old.model.units.items()}
            known = {name: fit for name, fit in new.items() if name in fits}
            try:
                carried = carry(fits, known, old.model.whole.average)
            except ShrinkageError as error:
                failures = {name: LeftAlone(name, pool.device, str(error)) for name in own} | failures
                continue
            for name in own.intersection(carried):
                if carried[name].curve.is_sound:
                    units[waiting[name][0]], references[waiting[name][0]] = carried[name], tuple(known)
    lost = {unit: name for name, (unit, _) in waiting.items() if unit not in references}
    model = replace(fitted.model, units={unit: fit for unit, fit in units.items() if unit not in lost})
    return replace(fitted, model=model, references=references), [
        failures.get(name) or LeftAlone(name, fitted.pool.device, NO_REFERENCE) for name in lost.values()
    ]


def carry(old: Mapping[str, UnitFit], new: Mapping[str, UnitFit], average: FittedCurve) -> dict[str, UnitFit]:
    """For the units that are only in `old`, whose average unit is `average`. Those in `new` are in both."""
    if not (references := list(new)):
        return {}
    like = min((new[unit].curve for unit in references), key=lambda curve: curve.x[-1])
    seen = np.array([_as_seen_by(average, old[unit].curve, new[unit].curve, like.x) for unit in references])
    written, expected, old_variance, new_variance = seen.mean(axis=0)
    signal, count = expected - average.mean[0], len(references)
    scatter = float(((seen[:, 1] - expected) ** 2).sum() / (signal @ signal) / max(count - 1, 1))
    if scatter > MOST_SCATTER**2:
        sizes = (seen[:, 1] - average.mean[0]) @ signal
        raise ShrinkageError(
            f"the units that know both organisms disagree by {percent(sizes.max() / sizes.min() - 1)} "
            f"({references[sizes.argmax()]} against {references[sizes.argmin()]}), so no curve is "
            "carried over. "
            "Calibrate those two again on both organisms, or add another and skip the odd one (`--exclude`)."
        )
    share = (OWN_RESPONSE / count) ** 2 + (1 + CAUTION / max(count - 1, 1)) * scatter
    # References with few points lean on one shared curve, and then agree better than they know.
    variance = np.maximum((1 + 1 / count) * share * signal**2, new_variance / count)
    ratio = np.mean([new[unit].scale / old[unit].scale for unit in references])

    def carried(fit: UnitFit) -> UnitFit:
        mean, gain, old_x = _translated(expected, average, fit.curve)
        # The disagreement already holds as much doubt about the old curve as a reference has.
        own_variance = np.maximum(_doubt(fit.curve, old_x) ** 2 - gain**2 * old_variance, 0)
        curve = replace(
            like,
            y=_translated(written, average, fit.curve)[0],
            mean=mean,
            sd=np.sqrt(gain**2 * variance + own_variance),
            noise=np.interp(old_x, fit.curve.x, fit.curve.noise),
            vial=like.vial * np.ptp(mean) / np.ptp(like.mean),
        )
        return UnitFit(curve=curve, scale=float(fit.scale * ratio), own_scale=None, shrunk=1.0)

    return {unit: carried(fit) for unit, fit in old.items() if unit not in new}


def _as_seen_by(average: FittedCurve, old: FittedCurve, new: FittedCurve, x: Array) -> list[Array]:
    """A reference's new curve on the average unit: as written, as expected, and the two fits' variances."""
    expected, gain, old_x = _translated(np.interp(x, new.x, new.mean), old, average)
    written = _translated(new.y_at(x), old, average)[0]
    return [written, expected, (gain * _doubt(old, old_x)) ** 2, (gain * _doubt(new, x)) ** 2]


def _translated(signal: Array, source: FittedCurve, target: FittedCurve) -> tuple[Array, float, Array]:
    """What `target` gives where `source` gives `signal`, the ratio of their scales, and the x there.

    Beyond the range that both cover, it goes on by scale and blank alone.
    """
    ends = np.array([max(source.x[0], target.x[0]), min(source.x[-1], target.x[-1])])
    gain = float(np.diff(target.y_at(ends))[0] / np.diff(source.y_at(ends))[0])
    x = np.clip(source.x_at(signal), *ends)
    return target.y_at(x) + gain * (signal - source.y_at(x)), gain, x


def _doubt(curve: FittedCurve, x: Array) -> Array:
    return np.interp(x, curve.x, curve.sd)
