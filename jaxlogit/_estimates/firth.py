"""Firth's estimate, which exists for any design of full rank, separated or not."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxlogit._estimates.binary import Estimate, converged, drop_collinear
from jaxlogit._profiles.profile import DOUBT, scatter, undercut
from jaxlogit._profiles.subspace import Minima, Subspace
from jaxlogit._solvers import proof
from jaxlogit._solvers.curvature import MOST_CURVATURE, Curvature, measure, measure_exactly
from jaxlogit._solvers.minimise import minimise, null_point
from jaxlogit._solvers.outcome import Brief, Outcome
from jaxlogit._solvers.sampling import Sampler
from jaxlogit._sweep.objective import Objective

ROUNDS = 4


class _Descent(NamedTuple):
    space: Subspace
    found: Minima
    tolerance: float

    @property
    def arrived(self) -> bool:
        return bool(self.found.distances[0] <= self.tolerance)

    @property
    def loss(self) -> float:
        """Without the constant that the triangular basis adds."""
        scales = self.space.basis.diagonal()
        return self.found.losses[0] + np.log(scales[scales > 0]).sum() if self.arrived else np.inf


def estimate_firth(objective: Objective, brief: Brief, start: np.ndarray | None) -> Estimate:
    """Maximum likelihood, where it exists, proves the rank and is a cheap start."""
    collinear: dict[int, list[int]] = {}
    plain, descents = minimise(objective, brief, start), []
    with np.errstate(all="ignore"):
        if not plain.proved:
            _, brief, collinear = drop_collinear(objective, brief)
        else:
            rough = Sampler(objective, brief, exact=False).rough
            curvature = plain.curvature or measure(objective, plain.point, brief.free, rough, np.float32)
            descents += _descend(objective, brief, plain.point, curvature)
        point = null_point(objective, brief.free)
        if brief.free.any() and not (descents and descents[-1].arrived and descents[-1].found.doubts[0] <= DOUBT):
            descents += _descend(objective, brief, point, None)
        proved = not brief.free.any()
        if descents:
            space, found, tolerance = best = min(descents, key=lambda descent: descent.loss)
            if best.arrived and found.doubts[0] > DOUBT:
                starts = scatter(space, found.points)
                normals = np.zeros((len(starts), 0, len(point)))
                found = undercut(space, starts, normals, tolerance, found.losses[0]) or found
            point, proved = found.points[0], best.arrived
    loss, gradient = objective.sums(point)
    outcome = Outcome(point[None], np.array([loss]), proved, None, gradient)
    return replace(converged(objective, brief, outcome, collinear), firth=True)


def _descend(objective: Objective, brief: Brief, point: np.ndarray, curvature: Curvature | None) -> list[_Descent]:
    """Each round steps in the metric of its own start, which an outlier can make quite unlike the last."""
    rounds: list[_Descent] = []
    while len(rounds) < ROUNDS and not (rounds and rounds[-1].arrived):
        curvature = curvature or measure_exactly(objective, point, brief.free)
        curvature = curvature or measure_exactly(objective, point, brief.free, floor=MOST_CURVATURE)
        if curvature is None:
            break
        space = Subspace(objective, curvature.whitener, True, brief.on_pass)
        tolerance = proof.attainable(objective, point, curvature, replace(brief, accuracy=brief.accuracy / 10))
        found = space.minimise(point[None], np.zeros((1, 0, len(point))), tolerance, brief.max_iterations)
        rounds.append(_Descent(space, found, tolerance))
        point, curvature = found.points[0], None
    return rounds
