"""The one outlier model: is a calibration noisy, oddly shaped, or are some of its readings slips?

Each explanation is scored by how likely it makes the calibration, given all the others.
"""

import numpy as np
from msgspec.structs import replace

from .penalties import NOISE_FREEDOM, SHAPE_FREEDOM, SLIP_COST
from .problem import Array, Indices, Mask
from .solver import Sweep
from .table import ReadingTable
from .terms import OFFSET
from .unknowns import Rows, Shared

SUSPICIOUS_SD = 3.0  # a row with no reading this far from what the others predict is left as it is
NOISINESS, ODDNESS = (each.ravel() for each in np.meshgrid([1.0, 3, 10, 100], [1.0, 8, 64, 512]))
ODD_COST = 4.0  # log odds against a unit whose shape is nothing like the others'
MOST_SLIPS = 8
LEAST_SCATTER = 0.1  # of the rise: a slip may land anywhere within its row's range, or this


def with_slips(sweep: Sweep, table: ReadingTable, shared: Shared, rows: Rows, after: Rows) -> Rows:
    """`after`, with its slips judged anew. `shared` and `rows` are those that the sweep started from."""
    fewest = 1 if shared.frame.form == "proportional" else 2
    step, telling = sweep.step, table.used & (table.sizes > fewest)[:, None]
    distance = np.abs(sweep.residuals) / np.sqrt(sweep.freedom)
    doubted = np.flatnonzero(
        (telling & ((distance * np.sqrt(rows.noisiness[:, None]) > SUSPICIOUS_SD) | rows.slips)).any(axis=1)
    )
    if not doubted.size:
        return replace(after, slips=rows.slips & telling)
    # While the noise is still taken for smaller than it is, everything looks far.
    inflation = max(1.0, 1.48 * float(np.median((distance * np.sqrt(rows.noisiness[:, None]))[telling]))) ** 2
    slips, noisiness, oddness = rows.slips & telling, after.noisiness.copy(), after.oddness.copy()
    for part in np.array_split(doubted, 1 + doubted.size * table.x.shape[1] ** 2 // 50_000):
        misses, common = _against_the_others(sweep, table, shared, rows, part)
        used = table.used[part]
        terms = step.model.terms[part] * used[..., None]
        levels = terms[..., : OFFSET + 1] @ step.roots[part, : OFFSET + 1]
        shapes = (
            terms[..., OFFSET + 1 :]
            @ step.roots[part, OFFSET + 1 :]
            / np.sqrt(rows.oddness[part, None, None])
        )
        noise = (
            step.model.noise[part].sum(axis=2)
            * inflation
            / rows.noisiness[part, None]
            / table.count[part].clip(1)
        )
        covariance = (common + levels @ levels.mT)[:, None] + ODDNESS[:, None, None] * (shapes @ shapes.mT)[
            :, None
        ]
        diagonal = np.einsum("...ii->...i", covariance)
        diagonal += np.where(used[:, None], NOISINESS[:, None] * noise[:, None], 1) + 1e-12 * diagonal
        score, found = _likeliest_slips(covariance, misses, table.rows(part), fewest)
        score -= NOISE_FREEDOM * _surprise(NOISINESS) / 2 + np.minimum(
            SHAPE_FREEDOM * _surprise(ODDNESS) / 2, ODD_COST
        )
        best = score.argmax(axis=1)
        changed = (found[np.arange(part.size), best] != slips[part]).any(axis=1)
        changed |= rows.noisiness[part] > 4 * NOISINESS[best]
        slips[part] = found[np.arange(part.size), best]
        noisiness[part[changed]], oddness[part[changed]] = NOISINESS[best[changed]], ODDNESS[best[changed]]
    return replace(after, slips=slips, noisiness=noisiness, oddness=oddness)


def _surprise(multiple: Array) -> Array:
    return np.log(multiple) + 1 / multiple - 1


def _against_the_others(
    sweep: Sweep, table: ReadingTable, shared: Shared, rows: Rows, part: Indices
) -> tuple[Array, Array]:
    """Each row's misses from the shared curve that the other rows give, and that curve's covariance."""
    model, used = sweep.step.model, table.used[part]
    own = np.concatenate([sweep.remainder[part], sweep.response[part]], axis=1) @ sweep.root
    without = np.linalg.inv((1 + 1e-9) * np.eye(own.shape[2]) - own.mT @ own)
    pull = (sweep.residuals[part, None] @ sweep.columns[part] @ sweep.root).mT
    columns = model.columns[part] * shared.prior_sd * used[..., None]
    spread = columns @ sweep.root
    known = model.base[part] + model.terms[part, :, 0] * rows.operator_mean[part, None]
    misses = (table.y[part] - known) * used - columns @ sweep.unknowns + (spread @ without @ pull)[..., 0]
    return misses, spread @ without @ spread.mT


def _likeliest_slips(
    covariance: Array, misses: Array, table: ReadingTable, fewest: int
) -> tuple[Array, Mask]:
    """For each row and covariance, the best log likelihood as readings are taken out, the worst first.

    Half of a row's readings are always left, and at least `fewest`.
    """
    precision = np.linalg.inv(covariance)
    pull = (precision @ misses[:, None, :, None])[..., 0]
    score = -(np.linalg.slogdet(covariance)[1] + (pull * misses[:, None]).sum(axis=2)) / 2
    cost = SLIP_COST + np.log(np.maximum(table.spread(table.y), LEAST_SCATTER) / np.sqrt(2 * np.pi))
    most = np.minimum(table.sizes - fewest, table.sizes // 2)
    out = np.zeros(pull.shape, dtype=bool)
    row, case = np.indices(score.shape)
    gain, swapped = _likeliest_swap(precision, pull, table)
    best, best_score = swapped & (gain > 0)[..., None], score + gain.clip(0)
    for count in range(min(most.max(), MOST_SLIPS)):
        certainty = np.einsum("...ii->...i", precision).clip(1e-300)
        allowed = (table.used & ~table.trusted & (count < most)[:, None])[:, None] & ~out
        gain = np.where(allowed, (pull**2 / certainty - np.log(certainty)) / 2, -np.inf)
        worst = gain.argmax(axis=2)
        score = score + gain[row, case, worst] - cost[:, None]
        out[row, case, worst] = True
        column = precision[row, case, worst]
        share = column / certainty[row, case, worst, None]
        pull, precision = (
            pull - share * pull[row, case, worst, None],
            precision - share[..., None] * column[..., None, :],
        )
        best, best_score = np.where((score > best_score)[..., None], out, best), np.fmax(score, best_score)
    return best_score, best


def _likeliest_swap(precision: Array, pull: Array, table: ReadingTable) -> tuple[Array, Mask]:
    """What is gained by exchanging two readings, and which two. That is one slip, which explains both."""
    free = table.used & ~table.trusted & (table.sizes > 2)[:, None]
    change = ((table.y[:, None] - table.y[..., None]) * (free[:, None] & free[..., None]))[:, None]
    certainty = np.einsum("...ii->...i", precision)
    curvature = certainty[..., None] + certainty[..., None, :] - 2 * precision
    gain = (change * (pull[..., None, :] - pull[..., None] - change * curvature / 2)).max(axis=3)
    best = gain.max(axis=2, keepdims=True)
    return best[..., 0] - SLIP_COST - 1, gain > best * (1 - 1e-9)
