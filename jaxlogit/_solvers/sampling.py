"""Which rows a large fit takes its curvature from. A poor choice costs passes, never the answer."""

from typing import Any

import numpy as np

from jaxlogit._solvers.curvature import Curvature, measure, measure_exactly
from jaxlogit._solvers.outcome import Brief
from jaxlogit._solvers.proof import clearly_full_rank
from jaxlogit._sweep.blas import one_blas_thread, times
from jaxlogit._sweep.coordinates import spread
from jaxlogit._sweep.objective import Objective

LEAST_BLOCKS = 8  # so that sorted rows are sampled from end to end
GLANCED_ROWS = 500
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


def _centring(means: np.ndarray, spreads: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The whitener for uncorrelated columns."""
    whitener = np.diag(free / np.sqrt(np.where(free, spreads, 1)))
    whitener[0, 1:] = -means[1:] * whitener.diagonal()[1:]
    return whitener


class Sampler:
    """Measures curvature, and remembers the fewest rows and the lowest precision that were enough."""

    def __init__(self, objective: Objective, brief: Brief, *, exact: bool) -> None:
        self.objective, self.brief, self.exact = objective, brief, exact
        self.dtype: Any = np.float64 if exact or objective.small else np.float32
        self.widest = rows = objective.rows
        width = int(brief.free.sum())
        # The strides for a first Hessian, for one that costs about a pass, and for the fit of a sample.
        needed = max(4 * width, 4000)
        least = max(needed, LEAST_BLOCKS * objective.hessian_rows)
        # The first is at zero slopes, where it does not depend on how rare a class is.
        self.rough = max(_stride_for(objective, objective.hessian_rows, needed), min(rows // least, 16))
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

    def glance(self) -> np.ndarray | None:
        """For a first step on wide data, a whitener that needs no Hessian, if a few rows show little correlation."""
        objective, free = self.objective, self.brief.free
        dear = self.rough > 1 and objective.hessian_cost() / self.rough > 3  # a glance is worse by about two passes
        if not (dear and free.all()) or objective.strength.any():
            return None
        coordinates = objective.coordinates
        cells = np.asarray(objective.data.features.cells(spread(objective.rows, GLANCED_ROWS)))
        means = cells.mean(axis=0)
        cells = cells - means
        variances = np.einsum("ij,ij->j", cells, cells) / len(cells)
        cells = (cells / np.sqrt(variances)).astype(np.float32)
        with one_blas_thread():  # the rows' products have the same squared sum as the columns'
            squared_correlations = np.sum(np.square(cells @ cells.T)) / len(cells) ** 2 / len(means) - 1
        if not squared_correlations < len(means) / (len(cells) - 1) + 0.1:  # for each column; the first term is noise
            return None
        negative, positive = objective.class_weights
        spreads = np.r_[1, variances / coordinates.scale**2] * negative * positive / objective.total_weight
        return _centring(np.r_[1, (means - coordinates.centre) / coordinates.scale], spreads, free)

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
        whitener = _centring(means, spreads, free)
        # Even for independent columns, the likelihood is flatter along the coefficients themselves.
        along = np.r_[0, (curvature.point * np.sqrt(spreads) * free)[1:]]
        if along.any():
            along /= np.linalg.norm(along)
            move = times(whitener, along)
            whitener += np.outer(move, along * (1 / curvature.length(move) - 1))
        return whitener
