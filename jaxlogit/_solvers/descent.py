"""The loop for data of any size: L-BFGS over full passes, with curvature renewed when it pays."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxlogit._solvers import proof
from jaxlogit._solvers.curvature import Curvature, measure_exactly
from jaxlogit._solvers.lbfgs import Visit, walk
from jaxlogit._solvers.outcome import Brief, Outcome
from jaxlogit._solvers.sampling import Sampler
from jaxlogit._solvers.warm_start import LEAST_WARM_STRIDE, fit_sample
from jaxlogit._sweep.kernels import Sums
from jaxlogit._sweep.objective import Objective, RoughSums

STEPS_BEFORE_JUDGING = 3
MOST_REJECTED = 15
EXACT_RENEWALS_BEFORE_DOUBT = 3


class Descent:
    """One run of the solver. An `exact` one takes no shortcuts with the Hessian, and does not give up early."""

    def __init__(self, objective: Objective, brief: Brief, *, exact: bool = False) -> None:
        self.objective, self.brief, self.exact = objective, brief, exact
        self.sampler = Sampler(objective, brief, exact=exact)
        self.passes = 0
        self.dtype: Any = np.float64  # of the next pass
        self.visits: list[Visit] = []

    def run(self, start: np.ndarray, *, warm_up: bool) -> Outcome:
        curvature = self._open(start, warm_up)
        stride, exact_renewals = 1, 0
        while True:
            steps = len(self.visits)
            if curvature:
                if self._descend(curvature):
                    return self._outcome(True)
                stride = curvature.stride
            elif not (self.exact and self._leave_plateau()):
                break
            exact_renewals += stride == 1
            stuck = stride == 1 and len(self.visits) == steps
            if stuck or self._spent() or (exact_renewals > EXACT_RENEWALS_BEFORE_DOUBT and not self.brief.exists):
                break
            curvature = self.sampler.measure(self.visits[-1].point, self.sampler.after(stride))
        return self._outcome(False)._replace(rank_in_doubt=curvature is None)

    def _open(self, start: np.ndarray, warm_up: bool) -> Curvature | None:
        """Get near enough the optimum, on rough curvature, that the next Hessian can serve to the end."""
        sampler = self.sampler
        self.objective.compile_ahead([sampler.dtype if warm_up else np.float64, np.float64])
        if not warm_up:
            self._begin(start, np.float64)
            return sampler.measure(start, sampler.fine)
        tall = sampler.warm >= LEAST_WARM_STRIDE
        if not tall and (plain := sampler.glance()) is not None:
            self._begin(start, sampler.dtype)
            self._take_steps(plain, 2)
            return sampler.measure(self.visits[-1].point, sampler.rough)
        curvature = sampler.measure(start, sampler.rough)
        if curvature and tall:
            start, curvature = fit_sample(sampler, curvature)
        self._begin(start, sampler.dtype)
        if not curvature:
            return None
        plain = sampler.uncorrelated(curvature)
        if tall or plain is not None:
            self._take_steps(curvature.whitener if plain is None else plain, 1)
        else:  # few rows a column make a Hessian whose steps are too long already
            self._take_steps(curvature.whitener, 3, lengthen=False)
        stride = sampler.after(curvature.stride) if plain is None else curvature.stride
        return sampler.measure(self.visits[-1].point, stride)

    def _begin(self, start: np.ndarray, dtype: Any) -> None:
        self.dtype = dtype
        self.visits.append(Visit(start, self._evaluate(start), math.inf))

    def _walk(self, whitener: np.ndarray, *, lengthen: bool = True) -> Iterator[Visit]:
        last = self.visits[-1]
        return walk(
            self._evaluate, last.point, last.sums, whitener, self.objective.total_weight if lengthen else math.inf
        )

    def _take_steps(self, whitener: np.ndarray, count: int, *, lengthen: bool = True) -> None:
        self.visits += itertools.islice(
            self._walk(whitener, lengthen=lengthen), 1, 1 + min(count, self.brief.max_iterations)
        )

    def _evaluate(self, point: np.ndarray) -> Sums:
        self.passes += 1
        self.brief.on_pass(1)
        return self.objective.sums(point, dtype=self.dtype)

    def _spent(self) -> bool:
        """Whether the steps are used up, or keep overshooting, as they do against an outlier that no sample saw."""
        rejected = self.passes - len(self.visits)
        return len(self.visits) > self.brief.max_iterations or (rejected > MOST_REJECTED and not self.exact)

    def _outcome(self, proved: bool) -> Outcome:
        points = np.array([visit.point for visit in self.visits])
        losses = np.array([visit.sums.loss for visit in self.visits])
        return Outcome(points, losses, proved, None, self.visits[-1].sums.gradient)

    def _descend(self, curvature: Curvature) -> bool:
        """Step until the optimum is proved, and return True; or until progress is slow."""
        objective, plain = self.objective, self.sampler.uncorrelated(curvature)
        witness: Curvature | None = curvature
        decrements: list[float] = []
        slack = math.sqrt(curvature.stride)  # from the estimated decrement to the bound that can be proved
        for visit in self._walk(curvature.whitener if plain is None else plain):
            if decrements:
                self.visits.append(visit)
            decrements.append(visit.decrement)
            tolerance = proof.attainable(objective, visit.point, curvature, self.brief)
            if witness and visit.decrement * slack <= tolerance and not isinstance(visit.sums, RoughSums):
                witness, bound, move = self._bound(visit, witness, tolerance)
                if not witness:
                    return False
                if bound <= tolerance and move < proof.MOST_MOVE:
                    return True
                slack = max(slack, bound / visit.decrement) if visit.decrement else slack
            if self._spent() or self._slow(decrements, tolerance / slack, curvature):
                break
            if _next_may_be_last(visit, decrements, tolerance / slack, curvature):
                self.dtype = np.float64
        self.dtype = np.float64
        return False

    def _bound(self, visit: Visit, witness: Curvature, tolerance: float) -> tuple[Curvature | None, float, float]:
        """The proof's bounds on the distance and on any margin's move, and the `witness`, renewed if it was stale."""
        objective = self.objective
        bound, move, drift = proof.distance_bound(objective, visit.point, visit.sums.gradient, witness)
        # A pass gains a factor of 4 or more, so a small miss is cheaper to step away than to remeasure.
        near_miss = bound < tolerance * 4 ** min(objective.hessian_cost() / witness.stride, 3)
        if drift < proof.MOST_DRIFT or (near_miss and move < proof.MOST_MOVE):
            return witness, bound, move
        if renewed := self.sampler.measure(visit.point, witness.stride):
            bound, move, _ = proof.distance_bound(objective, visit.point, visit.sums.gradient, renewed)
        return renewed, bound, move

    def _slow(self, decrements: list[float], goal: float, curvature: Curvature) -> bool:
        """Whether, at the recent rate, the remaining passes would cost more than a better Hessian."""
        if len(decrements) <= STEPS_BEFORE_JUDGING:
            return False
        if not goal < decrements[-1] < decrements[-3]:
            return decrements[-2] <= goal or decrements[-1] > goal  # the proof failed twice, or no progress
        remaining = 2 * math.log(goal / decrements[-1]) / math.log(decrements[-1] / decrements[-3])
        stride = self.sampler.after(curvature.stride)
        noise = math.sqrt(1.5 * self.brief.free.sum() * (stride - 1) / self.objective.rows)
        renewed = math.log(goal / decrements[-1]) / math.log(min(max(noise, 0.05), 0.7))
        return remaining > renewed + self.objective.hessian_cost() / stride + 1

    def _leave_plateau(self) -> bool:
        """Take a few steps where margins are so large that the true curvature underflows."""
        curvature = measure_exactly(self.objective, self.visits[-1].point, self.brief.free, floor=1e-6)
        if curvature:
            self._take_steps(curvature.whitener, 2)
        return curvature is not None


def _next_may_be_last(visit: Visit, decrements: list[float], goal: float, curvature: Curvature) -> bool:
    """Or may be too fine for float32."""
    rate = decrements[-1] / decrements[-2] if len(decrements) > 1 and decrements[-2] else 0.005
    float32_noise = 1e-7 * np.linalg.norm(visit.point * np.sqrt(curvature.diagonal))
    return not visit.decrement * rate > 6 * max(goal, float32_noise)
