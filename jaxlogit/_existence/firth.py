"""Firth's estimate, which exists for any design of full rank, separated or not."""

from dataclasses import replace

import numpy as np

from jaxlogit._existence.estimate import Estimate, converged, drop_collinear
from jaxlogit._solvers import proof
from jaxlogit._solvers.curvature import MOST_CURVATURE, measure, measure_exactly
from jaxlogit._solvers.minimise import minimise, null_point
from jaxlogit._solvers.outcome import Brief, Outcome
from jaxlogit._solvers.profile import DOUBT, scatter
from jaxlogit._solvers.sampling import Sampler
from jaxlogit._solvers.subspace import Subspace
from jaxlogit._sweep.objective import Objective

ROUNDS = 4


def estimate_firth(objective: Objective, brief: Brief, start: np.ndarray | None) -> Estimate:
    """Maximum likelihood, where it exists, proves the rank and is a cheap start."""
    collinear: dict[int, list[int]] = {}
    plain = minimise(objective, brief, start)
    if plain.proved:
        point, rough = plain.point, Sampler(objective, brief, exact=False).rough
        curvature = plain.curvature or measure(objective, point, brief.free, rough, np.float32)
    else:
        _, brief, collinear = drop_collinear(objective, brief)
        point, curvature = null_point(objective, brief.free), None
    proved, searched = not brief.free.any(), False
    with np.errstate(all="ignore"):
        for _ in range(0 if proved else ROUNDS):
            # Each round steps in the metric of its own start, which an outlier can make unlike the last.
            curvature = curvature or measure_exactly(objective, point, brief.free)
            curvature = curvature or measure_exactly(objective, point, brief.free, floor=MOST_CURVATURE)
            if curvature is None:
                break
            space = Subspace(objective, curvature.whitener, True, brief.on_pass)
            tolerance = proof.attainable(objective, point, curvature, replace(brief, accuracy=brief.accuracy / 10))
            found = space.minimise(point[None], np.zeros((1, 0, len(point))), tolerance, brief.max_iterations)
            if found.doubts[0] > DOUBT and not searched:
                starts, searched = np.vstack([found.points, scatter(space, found.points)]), True
                found = space.minimise(starts, np.zeros((len(starts), 0, len(point))), tolerance, brief.max_iterations)
            best = int(np.argmax(found.losses <= found.losses.min() + 1e-9))  # the first, among equals
            point, curvature = found.points[best], None
            if proved := bool(found.distances[best] <= tolerance):
                break
    loss, gradient = objective.sums(point)
    outcome = Outcome(point[None], np.array([loss]), proved, None, gradient)
    return replace(converged(objective, brief, outcome, collinear), firth=True)
