"""Learning how a unit's shape goes with its scale. In measured clusters, a brighter sensor often bends more.

That lets a blank and one standard say something about the shape as well.
"""

import numpy as np

from ..arrays import Array
from .model import COUPLED_TERMS, SCALE_TERMS
from .sweep import Sweep

# Most clusters have no such link, and then estimating one only adds noise. So the prior has two parts.
PRIOR_SD = np.array([0.001, 0.15])
PRIOR_WEIGHT = np.array([0.7, 0.3])


def next_coupling(sweep: Sweep, effects: Array, coupling: Array) -> Array:
    """The posterior mean, given the scales, with the shared curve and the other terms free to respond."""
    rows = sweep.rows
    scale = effects[:, SCALE_TERMS].sum(axis=1, keepdims=True)
    columns = rows.raw_terms[..., COUPLED_TERMS] * (rows.root_weight * scale)[..., None]
    information = sweep.information(columns)
    pull = np.tensordot(sweep.residuals, columns, 2) + information @ coupling

    variances = PRIOR_SD[:, None, None] ** 2
    covariances = np.linalg.inv(information + np.eye(coupling.size) / variances)
    means = covariances @ pull
    evidence = (means @ pull + np.linalg.slogdet(covariances / variances)[1]) / 2
    weights = PRIOR_WEIGHT * np.exp(evidence - evidence.max())
    return weights @ means / weights.sum()
