"""Which rows a large fit takes its curvature from. A poor choice costs passes, never the answer."""

from typing import Any

import numpy as np

from jaxlogit._solvers.curvature import Curvature, measure, measure_exactly
from jaxlogit._solvers.outcome import Brief
from jaxlogit._solvers.proof import clearly_full_rank
from jaxlogit._sweep.blas import times
from jaxlogit._sweep.objective import Objective

LEAST_BLOCKS = 8  # so that sorted rows are sampled from end to end

WARM_SHARE = 1 / 20  # of the rows, for the fit that finds a starting point


def _stride_for(objective: Objective, size: int, needed: int, affordable: float = 0) -> int:
    """The stride of a sample of `affordable` rows, or of more if those tell less than `needed` balanced ones."""
    count = objective.rows
    rarer = int(np.argmin(objective.class_weights))
    share = objective.class_weights[rarer] / objective.total_weight
    rows = max(affordable, needed / min(1, 5 * share), LEAST_BLOCKS * size)
    stride = max(1, round(count / rows))
    while stride > 1 and objective.sampled_weights(stride, size)[rarer] * stride < objective.class_weights[rarer] / 2:
        stride //= 2
    return stride


class Sampler:
    """Measures curvature, and remembers the fewest rows and the lowest precision that were enough."""

    def __init__(self, objective: Objective, brief: Brief, *, exact: bool) -> None:
        self.objective, self.brief, self.exact = objective, brief, exact
        self.dtype: Any = np.float64 if exact or objective.small else np.float32
        self.widest = rows = objective.rows
        width = int(brief.free.sum())
        # The strides for a first Hessian, for one that costs about a pass, and for the fit of a sample.
        self.rough = _stride_for(objective, objective.hessian_rows, max(4 * width, 4000))
        self.fine = _stride_for(objective, objective.hessian_rows, 20 * width, rows / objective.hessian_cost())
        self.warm = _stride_for(objective, objective.gradient_rows, 50 * width, rows * WARM_SHARE)

    def after(self, stride: int) -> int:
        """The stride to try when `stride` was not good enough."""
        return max(1, min(self.fine, stride // 2))

    def measure(self, point: np.ndarray, stride: int) -> Curvature | None:
        """None if the Hessian is singular, or so near it that rank or separation must be looked into."""
        objective, brief = self.objective, self.brief
        if self.exact:
            return measure_exactly(objective, point, brief.free)
        while True:
            stride = min(stride, self.widest)
            if curvature := measure(objective, point, brief.free, stride, self.dtype):
                return curvature if brief.full_rank or clearly_full_rank(objective, curvature) else None
            if self.dtype == np.float32:
                self.dtype = np.float64
            elif stride > 1 and brief.full_rank:
                self.widest = max(1, stride // 8)
            else:
                return None

    def uncorrelated(self, curvature: Curvature) -> np.ndarray | None:
        """A whitener that only centres and scales, if the sample's correlations are no more than its noise."""
        free = self.brief.free
        noise = free.sum() * curvature.stride / self.objective.rows
        if curvature.stride == 1 or not 0.02 < noise < 0.5:
            return None
        means = curvature.first_row / curvature.diagonal[0] * free[0]
        spreads = curvature.diagonal - means * curvature.first_row
        if np.max((spreads * curvature.variances)[1:]) > 1 + 3 * noise:
            return None
        spreads[0] = curvature.diagonal[0]
        whitener = np.diag(free / np.sqrt(np.where(free, spreads, 1)))
        whitener[0, 1:] = -means[1:] * whitener.diagonal()[1:]
        # Even for independent columns, the likelihood is flatter along the coefficients themselves.
        along = np.r_[0, (curvature.point * np.sqrt(spreads) * free)[1:]]
        if along.any():
            along /= np.linalg.norm(along)
            move = times(whitener, along)
            whitener += np.outer(move, along * (1 / curvature.length(move) - 1))
        return whitener
