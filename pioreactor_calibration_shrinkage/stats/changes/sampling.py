"""Adaptive importance sampling on fixed points, so that the same question always gets the same answer."""

from __future__ import annotations

from functools import cache
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from ..arrays import Array

PRIMES = (2, 3, 5, 7, 11, 13)  # one per dimension: their roots stride through the unit cube without repeating
FEWEST_EFFECTIVE = 6  # points that steer the next proposal; with fewer, it would narrow on a lucky one
COOLING = 0.8  # log weights are flattened by this factor until that many count
WIDENING = 1.15  # importance sampling needs a proposal that is wider than its target


class Proposal(Struct, frozen=True):
    """A normal distribution to draw from."""

    centre: Array
    root: Array  # the Cholesky factor of the covariance

    def points(self, pairs: int, batch: int) -> Array:
        return self.centre + _normal_points(pairs, batch, self.centre.size) @ self.root.T

    def log_density(self, points: Array) -> Array:
        standard = np.linalg.solve(self.root, (points - self.centre).T)
        density: Array = -0.5 * (standard**2).sum(axis=0) - np.log(self.root.diagonal()).sum()
        return density

    def towards(self, points: Array, log_weights: Array) -> Proposal:
        weights = normalised(log_weights)
        while weights @ weights > 1 / FEWEST_EFFECTIVE:
            log_weights = log_weights * COOLING
            weights = normalised(log_weights)
        centre = weights @ points
        covariance = (points - centre).T * weights @ (points - centre)
        # So few points give a ragged covariance: a share of the old one keeps every direction open.
        kept = float(weights @ weights)
        return Proposal(
            centre, WIDENING * np.linalg.cholesky((1 - kept) * covariance + kept * self.root @ self.root.T)
        )


def importance(points: Array, log_target: Array, proposals: list[Proposal]) -> Array:
    """Log weights for points drawn equally from all the proposals, so that no batch is wasted."""
    log_weights: Array = log_target - np.logaddexp.reduce([each.log_density(points) for each in proposals])
    return log_weights


def normalised(log_weights: Array) -> Array:
    weights: Array = np.exp(log_weights - log_weights.max())
    return weights / float(weights.sum())


@cache
def _normal_points(pairs: int, batch: int, dimensions: int) -> Array:
    """Evenly spread standard normal points: an additive recurrence, mirrored and whitened."""
    uniform = (batch * pairs + np.arange(1, pairs + 1))[:, None] * np.sqrt(PRIMES[:dimensions]) % 1
    points = np.vectorize(NormalDist().inv_cdf)((uniform.argsort(axis=0).argsort(axis=0) + 0.5) / pairs)
    points = np.concatenate([points, -points])
    whitened: Array = points @ np.linalg.inv(np.linalg.cholesky(points.T @ points / len(points))).T
    return whitened
