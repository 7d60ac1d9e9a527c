"""The test that ends a fit: an optimum exists, it is unique, and the point is close to it.

docs/mathematics.md derives it. It holds for a Hessian from any subset of the rows.
"""

from typing import Any

import numpy as np

from jaxlogit._likelihood.loss import EPSILON
from jaxlogit._solvers.curvature import Curvature
from jaxlogit._solvers.outcome import Brief
from jaxlogit._sweep.blas import times
from jaxlogit._sweep.objective import Objective

# If a Newton step moves no margin by 1, the data is not separated. The rest is room for rounding.
MOST_MOVE = 0.5
MOST_DRIFT = 1.0


def attainable(objective: Objective, point: np.ndarray, curvature: Curvature, brief: Brief) -> float:
    """The tolerance, or the decrement that rounding alone causes if that is larger."""
    sizes = np.abs(point) + np.sqrt(curvature.variances * brief.mean_weight)
    return max(brief.tolerance, 2 * EPSILON * float(np.sqrt(curvature.diagonal) @ sizes))


def clearly_full_rank(objective: Objective, curvature: Curvature) -> bool:
    """Whether what sets each column apart from the others is well above the rounding of its values."""
    centre = objective.coordinates.centre / objective.coordinates.scale
    magnitudes = np.sqrt(curvature.diagonal[1:]) + np.sqrt(curvature.diagonal[0]) * np.abs(centre)
    return bool(above_rounding(objective.data.features.rounding(), magnitudes, curvature.variances[1:]))


def above_rounding(rounding: Any, magnitudes: Any, variances: Any) -> Any:
    """For NumPy or JAX arrays, with an entry for each column."""
    return (rounding * magnitudes * variances**0.5).sum() < 0.1


def distance_bound(
    objective: Objective, point: np.ndarray, gradient: np.ndarray, curvature: Curvature
) -> tuple[float, float, float]:
    """A bound on the exact decrement, the largest move of a margin, and how far `curvature` has drifted.

    All rows have at least the curvature of the sampled ones, before that was scaled up; and a row's
    curvature falls at most e-fold for each unit that its margin has drifted since.
    """
    blow_up = objective.blow_up(curvature.stride, objective.hessian_rows)
    whitened = times(curvature.whitener.T, gradient)
    step = blow_up * times(curvature.whitener, whitened)
    moves = np.array([step, point - curvature.point])
    move, drift = np.fmin(curvature.radius, 1e300) * np.linalg.norm(moves, axis=1)  # squares may have overflowed
    # Where Cauchy-Schwarz is too loose, look at the rows, unless a new Hessian would be as cheap.
    if not (move < 0.1 and drift < MOST_DRIFT) and (drift < MOST_DRIFT or objective.hessian_cost() > 5):
        move, drift = objective.reach(curvature.point, moves, curvature.stride)
    decay = np.exp(min(drift, 500.0))
    rounding_of_float32 = 1.05
    return rounding_of_float32 * float(np.sqrt(whitened @ whitened * blow_up * decay)), move * decay, drift
