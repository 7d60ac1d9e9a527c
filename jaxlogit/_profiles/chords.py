"""Many points of a profile at once, by steps that all use the Hessian at the optimum.

On large data the loss is nearly quadratic there, and a pass serves a whole tile of points.
"""

from collections.abc import Callable

import numpy as np

from jaxlogit._sweep import kernels
from jaxlogit._sweep.objective import Objective

TILE = 32


def settle(
    objective: Objective,
    whitener: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    expected: np.ndarray,
    least: float,
    tolerance: float,
    on_pass: Callable[[int], None],
) -> np.ndarray:
    """Move `points` at right angles to their `normals`, and return each least loss; NaN where that is unsure.

    `expected` is each loss's rise above `least` if it were quadratic. Far from that, or where a step does not
    halve the gradient, the Hessian is a poor guide and the point is left for Newton's method.
    """
    losses, decrements = np.full((2, len(points)), np.nan)
    active = np.arange(len(points))
    while len(active):
        tiles = np.resize(points[active], (-(-len(active) // TILE), TILE, len(whitener)))
        sums = []
        for tile in tiles:
            sums.append(objective.total(kernels.at_each, tile))
            on_pass(1)
        loss, gradient = (np.concatenate(part)[: len(active)] for part in zip(*sums, strict=True))
        slopes = np.einsum("gp,pk->gk", gradient, whitener)
        slopes -= np.einsum("gmk,gm->gk", normals[active], np.einsum("gmk,gk->gm", normals[active], slopes))
        decrement = np.linalg.norm(slopes, axis=1)
        loss -= decrement**2 / 2
        guided = np.abs(loss - least - expected[active]) <= expected[active] / 2 + tolerance
        guided &= ~(decrement > decrements[active] / 2)
        points[active[guided]] -= np.einsum("gk,pk->gp", slopes[guided], whitener)
        arrived = guided & (decrement <= tolerance)
        losses[active[arrived]], decrements[active] = loss[arrived], decrement
        active = active[guided & ~arrived]
    return losses
