"""What a solution says of its rows' true curves, without the errors of the operator and of the vials."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from .learning import Solution
from .problem import Array, Indices
from .solver import squares
from .terms import OPERATOR, VIALS
from .unknowns import Design, Linearised

# As Student's t widens a normal interval, since the variances are estimates.
WIDENING_PER_FREEDOM = 2.5
POOR_VIALS = 0.02  # from this error on, the vials are most of the doubt about the shared curve
PRIOR_FREEDOM = 4.0  # what the priors on the variances are worth


class Belief(Struct, frozen=True, kw_only=True):
    """A normal distribution for each of some curves. All but `x` and `root` are (curves, points)."""

    x: Array
    mean: Array
    slope: Array  # that of the shared curve at the unit's scale: turns an error in the signal into one in x
    root: Array  # (curves, points, any): `root @ root.mT` is each curve's covariance
    noise: Array  # the standard deviation of one reading
    vial: Array  # what the error of one shared standard adds to that

    @property
    def sd(self) -> Array:
        return np.sqrt(squares(self.root))


def scaled_belief(solution: Solution, which: Indices, x: Array, widening: float) -> Belief:
    """In the frame's scales."""
    shared, rows, sweep = solution.shared, solution.rows.take(which), solution.sweep
    model = Linearised.about(Design.at(x[None], shared, vials=False), shared, rows)
    terms = model.terms
    terms[..., OPERATOR] = 0
    mean = model.base + model.columns[..., : shared.coefficients.size] @ shared.coefficients
    mean += (terms @ rows.effects[..., None])[..., 0]
    terms = terms @ sweep.step.roots[which]
    own = terms @ np.linalg.cholesky(sweep.step.covariance[which] + 1e-14 * np.eye(terms.shape[2]))
    common = (model.columns * shared.prior_sd - terms @ sweep.response[which]) @ sweep.root
    if widening > 1 and shared.variances[VIALS] > POOR_VIALS**2:  # their variance rests on few vials
        common *= _widening(shared.standards.size)
    return Belief(
        x=x,
        mean=mean,
        slope=model.slope,
        root=widening * np.dstack([own, common]),
        noise=widening * np.sqrt(model.noise.sum(axis=2)),
        vial=np.sqrt(shared.variances[VIALS]) * np.abs(model.slope * x),
    )


def in_users_units(belief: Belief, solution: Solution) -> Belief:
    frame = solution.shared.frame
    mean, rate = frame.signal(belief.mean)
    return replace(
        belief,
        x=belief.x * frame.x_unit,
        mean=mean,
        slope=belief.slope * rate * np.sign(frame.y_unit) / frame.x_unit,
        root=belief.root * rate[..., None],
        noise=belief.noise * rate,
        vial=belief.vial * rate,
    )


def widening_of(solution: Solution) -> float:
    sweep = solution.sweep
    return _widening(float(sweep.freedom[sweep.step.weight >= 1].sum()))


def _widening(freedom: float) -> float:
    return 1 + WIDENING_PER_FREEDOM / (PRIOR_FREEDOM + freedom)
