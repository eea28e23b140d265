"""Writing a fitted curve down in a form that the host stores."""

import numpy as np
from numpy.polynomial import Polynomial

from ..calibrations.record import Poly, Spline
from ..model import BLANK_ALLOWANCE, Array, FittedCurve, Form, Indices
from .curve import evaluate, evaluate_pieces

TOLERANCE = 3e-4  # relative error in x that writing a curve down may add
SHARE_OF_SD = 0.1  # a spline need not follow detail that is lost in the uncertainty
HIGHEST_DEGREE = 4
REACH = 0.25  # of the range, on each side: how far an OD polynomial must go on rising
LEAST_END_SLOPE = 0.1  # of the mean slope, for the straight continuations
# The host takes smaller spline coefficients (below 1e-12) for zero when it inverts.
SMALLEST_COEFFICIENT = 1e-11


def for_host(curve: FittedCurve, form: Form, exact_degree: int | None) -> Poly | Spline | None:
    """None where the numbers are too small for the host to invert. `exact_degree` is the core model's."""
    if form == "proportional":
        return Poly((float(curve.y[-1] / curve.x[-1]), 0.0))
    allowed = TOLERANCE * np.abs(np.gradient(curve.y, curve.x))
    allowed *= np.abs(curve.x) + BLANK_ALLOWANCE * np.ptp(curve.x)
    # Only a line is safe for a device that the host inverts outside its range.
    degree = exact_degree or (HIGHEST_DEGREE if form == "blanked" else 1)
    polynomial = Polynomial.fit(curve.x, curve.y, min(degree, curve.x.size - 1), w=1 / allowed)
    poly = Poly(tuple(polynomial.trim(1e-9 * np.ptp(curve.y)).convert().coef[::-1].tolist()))
    beyond = curve.x[0] + np.ptp(curve.x) * np.linspace(-REACH, 1 + REACH, 300)
    if (np.abs(evaluate(poly, curve.x) - curve.y) < allowed).all() and (
        exact_degree or (curve.sign * np.diff(evaluate(poly, beyond)) > 0).all()
    ):
        return poly
    return _spline(curve, allowed + SHARE_OF_SD * curve.sd)


def _spline(curve: FittedCurve, allowed: Array) -> Spline | None:
    """Monotone cubic pieces, halved until they hold the curve, with a straight piece at each end."""
    x, y = curve.x, curve.y
    slopes, knots = np.gradient(y, x, edge_order=2), np.array([0, x.size - 1])
    while True:
        pieces = _hermite(x[knots], y[knots], slopes[knots])
        misses = np.abs(evaluate_pieces(x[knots], pieces, x) - y) > allowed
        halves = np.setdiff1d(
            ((knots[:-1] + knots[1:]) // 2)[np.logical_or.reduceat(misses, knots[:-1])], knots
        )
        if not halves.size:
            break
        knots = np.union1d(knots, halves)
    if _too_small(pieces):
        knots, pieces = np.arange(x.size), _lines(y[:-1], np.diff(y) / np.diff(x))
    return None if _too_small(pieces) else _with_straight_ends(curve, knots, pieces)


def _hermite(x: Array, y: Array, slopes: Array) -> Array:
    """Slopes between 0 and 3 times the chords beside them keep each piece monotone (Fritsch and Carlson)."""
    width = np.diff(x)
    chord = np.diff(y) / width
    gentler = np.sign(chord[0]) * np.minimum(np.abs(np.r_[chord[0], chord]), np.abs(np.r_[chord, chord[-1]]))
    slopes = gentler * np.clip(slopes / gentler, 0.05, 2.9)
    bends = np.array([3 * chord - 2 * slopes[:-1] - slopes[1:], slopes[:-1] + slopes[1:] - 2 * chord])
    bends[np.abs(bends) < 1e-10 * np.abs(chord)] = 0  # rounding error would upset the host's root finder
    return np.column_stack([y[:-1], slopes[:-1], bends[0] / width, bends[1] / width**2])


def _with_straight_ends(curve: FittedCurve, knots: Indices, pieces: Array) -> Spline:
    x, y, span = curve.x, curve.y, np.ptp(curve.x)
    slopes = np.abs(np.diff(y) / np.diff(x))[[0, -1]]
    slopes = curve.sign * np.maximum(slopes, LEAST_END_SLOPE * np.ptp(y) / span)
    margin = BLANK_ALLOWANCE * span
    before, after = _lines(np.array([y[0] - margin * slopes[0], y[-1]]), slopes)
    rows = np.vstack([before, pieces, after]).tolist()
    return Spline(tuple(np.r_[x[0] - margin, x[knots], x[-1] + margin].tolist()), tuple(map(tuple, rows)))


def _lines(starts: Array, slopes: Array) -> Array:
    return np.column_stack([starts, slopes, np.zeros((starts.size, 2))])


def _too_small(pieces: Array) -> bool:
    sizes = np.abs(pieces[:, 1:])
    return bool(((sizes > 0) & (sizes < SMALLEST_COEFFICIENT)).any())
