"""The covariance of an estimate. It costs a Hessian of all rows, so it waits until it is asked for."""

import numpy as np

from jaxlogit._errors import ConvergenceError
from jaxlogit._existence.estimate import Estimate
from jaxlogit._solvers.curvature import measure_exactly
from jaxlogit._sweep.devices import computing_on


def covariance_of(estimate: Estimate, shown: slice, *, sandwich: bool) -> np.ndarray:
    """Of the `shown` params, with NaN wherever one is not a finite estimate."""
    covariance = np.full((len(estimate.params),) * 2, np.nan)
    if estimate.solved is None or not estimate.solved[1].any():
        return covariance[shown, shown]
    objective, free, outcome = estimate.solved
    with computing_on(objective.device), np.errstate(all="ignore"):
        curvature = outcome.curvature or measure_exactly(objective, outcome.point, free)
        middle = objective.score_products(outcome.point, curvature.whitener) if curvature and sandwich else None
        # A large X is shared, not copied. Passes are deterministic, so the last one is its fingerprint.
        if outcome.gradient is not None:
            again = objective.sums(outcome.point)
            if again.loss != outcome.losses[-1] or not np.array_equal(again.gradient, outcome.gradient):
                raise ValueError(
                    "X has changed in place since the fit, so its standard errors can no longer be computed. "
                    "Fit again, or read fit.std_errors before changing X."
                )
    if curvature is None:
        raise ConvergenceError("The Hessian at the estimate is singular in float64. Drop nearly collinear columns.")
    root = objective.coordinates.to_params(curvature.whitener.T)
    known = np.isfinite(estimate.params)
    np.copyto(covariance, root.T @ (root if middle is None else middle @ root), where=np.outer(known, known))
    return covariance[shown, shown]
