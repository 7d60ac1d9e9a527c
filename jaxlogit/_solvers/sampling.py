"""Which rows a large fit takes its curvature from. A poor choice costs passes, never the answer."""

import numpy as np

from jaxlogit._solvers.curvature import Curvature, measure, measure_exactly
from jaxlogit._solvers.outcome import Brief
from jaxlogit._solvers.proof import clearly_full_rank
from jaxlogit._sweep.objective import Objective

LEAST_BLOCKS = 16  # so that sorted rows are sampled from end to end


def stride_for(objective: Objective, rows: float, size: int) -> int:
    """The stride of a sample that is as informative as `rows` rows with balanced classes."""
    count = objective.data.features.rows
    rarer = int(np.argmin(objective.class_weights))
    share = objective.class_weights[rarer] / objective.total_weight
    stride = max(1, int(min(count * min(1, 5 * share) / rows, count / size / LEAST_BLOCKS)))
    while stride > 1 and objective.sampled_weights(stride, size)[rarer] * stride < objective.class_weights[rarer] / 2:
        stride //= 2
    return stride


class Sampler:
    """Measures curvature, and remembers the fewest rows and the lowest precision that were enough."""

    def __init__(self, objective: Objective, brief: Brief) -> None:
        self.objective, self.brief = objective, brief
        self.single = not objective.small
        self.widest = objective.data.features.rows

    def measure(self, point: np.ndarray, stride: int) -> Curvature | None:
        """None if the Hessian is singular, or so near it that rank or separation must be looked into."""
        objective, brief = self.objective, self.brief
        while True:
            stride = min(stride, self.widest)
            if stride == 1 and brief.exists and not self.single:
                return measure_exactly(objective, point, brief.free)
            if curvature := measure(objective, point, brief.free, stride, single=self.single):
                return curvature if brief.full_rank or clearly_full_rank(objective, curvature) else None
            if self.single:
                self.single = False
            elif stride > 1 and brief.full_rank:
                self.widest = max(1, stride // 8)
            else:
                return None


def preconditioner(objective: Objective, curvature: Curvature) -> np.ndarray:
    """The whitener, without its correlations if they are no more than the noise of the sample."""
    free = curvature.variances > 0
    noise = free.sum() * curvature.stride / objective.data.features.rows
    if curvature.stride == 1 or not 0.02 < noise < 0.5:
        return curvature.whitener
    means = curvature.first_row / curvature.diagonal[0] * free[0]
    spreads = curvature.diagonal - means * curvature.first_row
    spreads[0] = curvature.diagonal[0]
    if np.max((spreads * curvature.variances)[1:]) > 1 + 3 * noise:
        return curvature.whitener
    whitener = np.diag(free / np.sqrt(np.where(free, spreads, 1)))
    whitener[0, 1:] = -means[1:] * whitener.diagonal()[1:]
    return whitener
