"""The loop for data of any size: L-BFGS over full passes, with curvature renewed when it pays."""

import itertools
import math

import numpy as np

from jaxlogit._solvers import proof
from jaxlogit._solvers.curvature import Curvature, measure_exactly
from jaxlogit._solvers.lbfgs import Visit, walk
from jaxlogit._solvers.outcome import Brief, Outcome
from jaxlogit._solvers.sampling import Sampler
from jaxlogit._solvers.warm_start import LEAST_WARM_STRIDE, fit_ray, fit_sample
from jaxlogit._sweep.kernels import Sums
from jaxlogit._sweep.objective import Objective

STEPS_BEFORE_JUDGING = 3
MOST_REJECTED = 15
EXACT_RENEWALS_BEFORE_DOUBT = 3


class Descent:
    """One run of the solver. An `exact` one takes no shortcuts with the Hessian, and does not give up early."""

    def __init__(self, objective: Objective, brief: Brief, *, exact: bool = False) -> None:
        self.objective, self.brief, self.exact = objective, brief, exact
        self.sampler = Sampler(objective, brief, exact=exact)
        self.passes = 0
        self.visits: list[Visit] = []

    def run(self, start: np.ndarray, *, warm_up: bool) -> Outcome:
        curvature, most_steps = self._open(start, warm_up)
        stride, exact_renewals = 1, 0
        while True:
            steps = len(self.visits)
            if curvature:
                if self._descend(curvature, most_steps):
                    return self._outcome(True)
                stride, most_steps = curvature.stride, math.inf
            elif not (self.exact and self._leave_plateau()):
                break
            exact_renewals += stride == 1
            stuck = stride == 1 and len(self.visits) == steps
            if stuck or self._spent() or (exact_renewals > EXACT_RENEWALS_BEFORE_DOUBT and not self.brief.exists):
                break
            curvature = self.sampler.measure(self.visits[-1].point, self.sampler.after(stride))
        return self._outcome(False)._replace(rank_in_doubt=curvature is None)

    def _open(self, start: np.ndarray, warm_up: bool) -> tuple[Curvature | None, float]:
        """Get near the optimum cheaply. Returns curvature there, and for how many steps to use it."""
        sampler = self.sampler
        curvature = sampler.measure(start, sampler.rough if warm_up else sampler.fine)
        if curvature and warm_up and sampler.warm >= LEAST_WARM_STRIDE:
            point, curvature = fit_sample(sampler, curvature)
            self._visit(point)
            return curvature, 1  # after one step, a Hessian is near enough to serve to the end
        sums = self._visit(start)
        if curvature and warm_up and curvature.stride >= LEAST_WARM_STRIDE:
            point, stride = fit_ray(sampler, curvature, sums.gradient)
            if self._visit(point).loss < sums.loss:
                return sampler.measure(point, stride), math.inf
            self.visits.pop()
        return curvature, math.inf

    def _visit(self, point: np.ndarray) -> Sums:
        self.visits.append(Visit(point, self._evaluate(point), math.inf))
        return self.visits[-1].sums

    def _evaluate(self, point: np.ndarray) -> Sums:
        self.passes += 1
        self.brief.on_pass()
        return self.objective.sums(point)

    def _spent(self) -> bool:
        """Whether the steps are used up, or keep overshooting, as they do against an outlier that no sample saw."""
        rejected = self.passes - len(self.visits)
        return len(self.visits) > self.brief.max_iterations or (rejected > MOST_REJECTED and not self.exact)

    def _outcome(self, proved: bool) -> Outcome:
        points = np.array([visit.point for visit in self.visits])
        losses = np.array([visit.sums.loss for visit in self.visits])
        return Outcome(points, losses, proved, None, self.visits[-1].sums.gradient)

    def _descend(self, curvature: Curvature, most_steps: float) -> bool:
        """Step until the optimum is proved, and return True; or until progress is slow."""
        objective, last = self.objective, self.visits[-1]
        witness: Curvature | None = curvature
        decrements: list[float] = []
        whitener = self.sampler.uncorrelated(curvature)
        if whitener is None:
            whitener = curvature.whitener
        slack = math.sqrt(curvature.stride)
        for visit in walk(self._evaluate, last.point, last.sums, whitener):
            if decrements:
                self.visits.append(visit)
            decrements.append(visit.decrement)
            tolerance = proof.attainable(objective, visit.point, curvature, self.brief)
            if witness and visit.decrement * slack <= tolerance:
                bound, move, drift = proof.distance_bound(objective, visit.point, visit.sums.gradient, witness)
                if drift >= proof.MOST_DRIFT and (bound > tolerance or move >= proof.MOST_MOVE):
                    if not (witness := self.sampler.measure(visit.point, witness.stride)):
                        return False
                    bound, move, _ = proof.distance_bound(objective, visit.point, visit.sums.gradient, witness)
                if bound <= tolerance and move < proof.MOST_MOVE:
                    return True
            if len(decrements) > most_steps or self._spent() or self._slow(decrements, tolerance / slack, curvature):
                return False
        return False

    def _slow(self, decrements: list[float], goal: float, curvature: Curvature) -> bool:
        """Whether, at the recent rate, the remaining passes would cost more than a better Hessian."""
        if len(decrements) <= STEPS_BEFORE_JUDGING:
            return False
        if not goal < decrements[-1] < decrements[-3]:
            return decrements[-2] <= goal or decrements[-1] > goal  # the proof failed twice, or no progress
        remaining = 2 * math.log(goal / decrements[-1]) / math.log(decrements[-1] / decrements[-3])
        stride = self.sampler.after(curvature.stride)
        noise = math.sqrt(1.5 * self.brief.free.sum() * (stride - 1) / self.objective.data.features.rows)
        renewed = math.log(goal / decrements[-1]) / math.log(min(max(noise, 0.05), 0.7))
        return remaining > renewed + self.objective.hessian_cost() / stride + 1

    def _leave_plateau(self) -> bool:
        """Take a few steps where margins are so large that the true curvature underflows."""
        last = self.visits[-1]
        curvature = measure_exactly(self.objective, last.point, self.brief.free, floor=1e-6)
        if curvature:
            steps = walk(self._evaluate, last.point, last.sums, curvature.whitener)
            self.visits += itertools.islice(steps, 1, 3)
        return curvature is not None
