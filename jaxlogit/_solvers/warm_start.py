"""A starting point for tall data, from the fit of a sample."""

import functools
import itertools
import math

import numpy as np

from jaxlogit._solvers.curvature import Curvature
from jaxlogit._solvers.lbfgs import walk
from jaxlogit._solvers.sampling import Sampler

LEAST_WARM_STRIDE = 4
ROUNDS, STEPS = 4, 7
MOST_DOUBT = 0.5  # the standard error of an entry of the point, beyond which the sample is too small


def sample_prior(thinning: float, free: np.ndarray) -> np.ndarray:
    """A weak ridge, which keeps a sample's fit finite if it is separated. Each of its rows has weight `thinning`."""
    return 0.1 * thinning * np.r_[0, free[1:]]


def fit_sample(sampler: Sampler, curvature: Curvature) -> tuple[np.ndarray, Curvature | None]:
    """Go on until the sample's own noise is the larger error. Returns that point and the curvature there."""
    objective, brief, stride = sampler.objective, sampler.brief, sampler.warm
    point, whitener = curvature.point, curvature.whitener
    for _ in range(ROUNDS):
        thinning = stride * brief.mean_weight
        prior = sample_prior(thinning, brief.free)
        evaluate = functools.partial(objective.sums, stride=stride, prior=prior, dtype=sampler.dtype)
        for visit in itertools.islice(walk(evaluate, point, evaluate(point), whitener, objective.total_weight), STEPS):
            point, arrived = visit.point, visit.decrement < 0.3 * math.sqrt(brief.free.sum() * thinning)
            if arrived:
                break
        renewed = sampler.measure(point, stride)
        if renewed is None:
            break
        if arrived and (stride < 4 * LEAST_WARM_STRIDE or renewed.variances.max() * thinning < MOST_DOUBT**2):
            break
        whitener, stride = renewed.whitener, stride // 4 if arrived else stride
    return point, renewed
