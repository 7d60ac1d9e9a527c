"""Starting points that cost a fraction of a pass."""

import itertools
import math

import numpy as np

from jaxlogit._solvers.curvature import Curvature
from jaxlogit._solvers.lbfgs import walk
from jaxlogit._solvers.sampling import Sampler
from jaxlogit._sweep.kernels import Sums
from jaxlogit._sweep.threads import times

LEAST_WARM_STRIDE = 4
ROUNDS, STEPS = 4, 7


def fit_sample(sampler: Sampler, curvature: Curvature) -> tuple[np.ndarray, Curvature | None]:
    """For tall data: the optimum of a sample, and the curvature there."""
    point, whitener = curvature.point, curvature.whitener
    for _ in range(ROUNDS):
        point, arrived = _walk_on_sample(sampler, sampler.warm, point, whitener)
        renewed = sampler.measure(point, sampler.warm)
        if arrived or renewed is None:
            break
        whitener = renewed.whitener
    return point, renewed


def fit_ray(sampler: Sampler, curvature: Curvature, gradient: np.ndarray) -> tuple[np.ndarray, int]:
    """For wide data: a start, and the stride of the Hessian to take there.

    A sample is too small to fit every column. But the first Newton step points about the right way and
    only falls short, and a sample can fit its length and the intercept.
    """
    whitener, stride = sampler.uncorrelated(curvature), curvature.stride
    if whitener is None:
        whitener, stride = curvature.whitener, sampler.after(stride)
    slopes = times(whitener[:, 1:].T, gradient)
    plane = np.zeros_like(whitener)  # square, to reuse the compiled step
    plane[:, 0] = whitener[:, 0]
    plane[:, -1] += times(whitener[:, 1:], slopes / (np.linalg.norm(slopes) or 1))
    return _walk_on_sample(sampler, curvature.stride, curvature.point, plane)[0], stride


def _walk_on_sample(sampler: Sampler, stride: int, start: np.ndarray, whitener: np.ndarray) -> tuple[np.ndarray, bool]:
    """Take a few steps. Also says whether they ended where the sample's own noise is the larger error."""
    brief = sampler.brief
    prior = 0.1 * stride * brief.mean_weight * np.r_[0, brief.free[1:]]  # finite even if the sample is separated
    noise = math.sqrt(np.count_nonzero(whitener.any(axis=0)) * stride * brief.mean_weight)

    def evaluate(point: np.ndarray) -> Sums:
        return sampler.objective.sums(point, stride, prior)

    point = start
    for visit in itertools.islice(walk(evaluate, start, evaluate(start), whitener), STEPS):
        point = visit.point
        if visit.decrement < 0.2 * noise:
            return point, True
    return point, False
