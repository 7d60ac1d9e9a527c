"""The loop for data of any size: L-BFGS over full passes, with curvature renewed when it pays."""

import itertools
import math

import numpy as np

from jaxlogit._solvers import proof
from jaxlogit._solvers.curvature import Curvature, measure_exactly
from jaxlogit._solvers.lbfgs import Visit, walk
from jaxlogit._solvers.outcome import Brief, Outcome
from jaxlogit._solvers.sampling import Sampler, preconditioner, stride_for
from jaxlogit._sweep.kernels import Sums
from jaxlogit._sweep.objective import Objective

WARM_SHARE = 1 / 20  # of the rows, for the fit that finds a starting point
WARM_ROWS_PER_COLUMN = 50
LEAST_ROWS_PER_COLUMN = 4
HESSIAN_BUDGET = 1.0  # in passes
STEPS_BEFORE_JUDGING = 3
EXACT_RENEWALS_BEFORE_DOUBT = 3


class Descent:
    """One run of the solver from one start."""

    def __init__(self, objective: Objective, brief: Brief) -> None:
        self.objective, self.brief = objective, brief
        self.sampler = Sampler(objective, brief)
        self.visits: list[Visit] = []
        rows, width = objective.data.features.rows, int(brief.free.sum())
        affordable = rows * HESSIAN_BUDGET / objective.hessian_cost()
        self.rough_stride = stride_for(objective, max(LEAST_ROWS_PER_COLUMN * width, 4000), objective.hessian_rows)
        self.fine_stride = stride_for(objective, max(affordable, 20 * width), objective.hessian_rows)
        warm_rows = max(WARM_SHARE * rows, WARM_ROWS_PER_COLUMN * width)
        self.warm_stride = stride_for(objective, warm_rows, objective.gradient_rows)

    def run(self, start: np.ndarray, *, warm_up: bool) -> Outcome:
        point, stride = start, self.rough_stride
        if warm_up and self.warm_stride >= 4:
            if curvature := self.sampler.measure(start, stride):
                point, stride = self._fit_sample(start, curvature), self.fine_stride
        elif not warm_up:
            stride = self.fine_stride
        curvature = self.sampler.measure(point, stride)
        sums, exact_renewals = self._evaluate(point), 0
        self.visits.append(Visit(point, sums, math.inf))
        while len(self.visits) <= self.brief.max_iterations + 1:
            steps = len(self.visits)
            if curvature:
                if self._descend(curvature):
                    return self._outcome(True)
                stride = curvature.stride
            elif not (self.brief.exists and self._leave_plateau()):
                break
            exact_renewals += stride == 1
            stuck = stride == 1 and len(self.visits) == steps
            if stuck or (exact_renewals > EXACT_RENEWALS_BEFORE_DOUBT and not self.brief.exists):
                break
            curvature = self.sampler.measure(self.visits[-1].point, self._next_stride(stride))
        return self._outcome(False)._replace(rank_in_doubt=curvature is None)

    def _evaluate(self, point: np.ndarray) -> Sums:
        self.brief.on_pass()
        return self.objective.sums(point)

    def _outcome(self, proved: bool) -> Outcome:
        points = np.array([visit.point for visit in self.visits])
        losses = np.array([visit.sums.loss for visit in self.visits])
        return Outcome(points, losses, proved, None, self.visits[-1].sums.gradient)

    def _next_stride(self, stride: int) -> int:
        return max(1, min(self.fine_stride, stride // 2))

    def _fit_sample(self, start: np.ndarray, curvature: Curvature) -> np.ndarray:
        """Fit a sample until its own noise is the larger error."""
        stride, free = self.warm_stride, self.brief.free
        prior = 0.1 * stride * self.brief.mean_weight * np.r_[0, free[1:]]  # keeps the fit finite if the sample is separated

        def evaluate(point: np.ndarray) -> Sums:
            return self.objective.sums(point, stride, prior)

        point = start
        for visit in itertools.islice(walk(evaluate, start, evaluate(start), curvature.whitener), 25):
            point = visit.point
            if visit.decrement < 0.15 * math.sqrt(free.sum() * stride * self.brief.mean_weight):
                break
        return point

    def _descend(self, curvature: Curvature) -> bool:
        """Step until the optimum is proved, and return True; or until progress is slow."""
        objective, last = self.objective, self.visits[-1]
        witness: Curvature | None = curvature
        decrements: list[float] = []
        slack = math.sqrt(curvature.stride)
        for visit in walk(self._evaluate, last.point, last.sums, preconditioner(objective, curvature)):
            if decrements:
                self.visits.append(visit)
            decrements.append(visit.decrement)
            tolerance = proof.attainable(objective, visit.point, curvature, self.brief)
            if witness and visit.decrement * slack <= tolerance:
                bound, move, drift = proof.distance_bound(objective, visit.point, visit.sums.gradient, witness)
                if drift > 1 and (bound > tolerance or move >= proof.MOST_MOVE):
                    if not (witness := self.sampler.measure(visit.point, witness.stride)):
                        return False
                    bound, move, _ = proof.distance_bound(objective, visit.point, visit.sums.gradient, witness)
                if bound <= tolerance and move < proof.MOST_MOVE:
                    return True
            if len(self.visits) > self.brief.max_iterations or self._slow(decrements, tolerance / slack, curvature):
                return False
        return False

    def _slow(self, decrements: list[float], goal: float, curvature: Curvature) -> bool:
        """Whether, at the recent rate, the remaining passes would cost more than a better Hessian."""
        if len(decrements) <= STEPS_BEFORE_JUDGING:
            return False
        if not goal < decrements[-1] < decrements[-3]:
            return decrements[-2] <= goal or decrements[-1] > goal  # the proof failed twice, or no progress
        remaining = 2 * math.log(goal / decrements[-1]) / math.log(decrements[-1] / decrements[-3])
        stride = self._next_stride(curvature.stride)
        noise = math.sqrt(1.5 * self.brief.free.sum() * (stride - 1) / self.objective.data.features.rows)
        renewed = math.log(goal / decrements[-1]) / math.log(min(max(noise, 0.05), 0.7))
        return remaining > renewed + self.objective.hessian_cost() / stride + 1

    def _leave_plateau(self) -> bool:
        """Take a few steps where margins are so large that the true curvature underflows."""
        last = self.visits[-1]
        curvature = measure_exactly(self.objective, last.point, self.brief.free, floor=1e-6)
        if curvature:
            self.visits += itertools.islice(walk(self._evaluate, last.point, last.sums, curvature.whitener), 1, 3)
        return curvature is not None
