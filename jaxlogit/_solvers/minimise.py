"""Chooses the solver."""

from dataclasses import replace

import numpy as np

from jaxlogit._solvers import newton
from jaxlogit._solvers.descent import Descent
from jaxlogit._solvers.outcome import Brief, Outcome
from jaxlogit._solvers.warm_start import sample_prior
from jaxlogit._sweep.by_blocks import BlockObjective
from jaxlogit._sweep.objective import Objective


def null_point(objective: Objective, free: np.ndarray) -> np.ndarray:
    """Zero slopes, and an intercept that matches the event rate."""
    point, data = np.zeros(len(free)), objective.data
    negative, positive = objective.class_weights
    if free[0] and negative and positive:
        point[0] = np.log(positive) - np.log(negative)
        if data.offset is not None:
            point[0] -= np.average(data.offset, weights=data.weights)
    return point


def _sample_fit(pool: Objective, brief: Brief) -> np.ndarray:
    sample = BlockObjective(pool.data, pool.coordinates, 0.0, pool.device)
    thinning = pool.total_weight / pool.data.live_rows()
    sample.strength = pool.strength + sample_prior(thinning, brief.free)
    rough = replace(brief, accuracy=1e-2 * thinning**0.5, on_pass=lambda _: None, full_rank=True, exists=True)
    return minimise(sample, replace(rough, max_iterations=100)).point


def minimise(objective: Objective, brief: Brief, start: np.ndarray | None = None) -> Outcome:
    point = null_point(objective, brief.free) if start is None else start
    if not brief.free.any():
        sums = objective.sums(point)
        return Outcome(point[None], np.array([sums.loss]), True, None, sums.gradient)
    with np.errstate(all="ignore"):  # a trial point may overflow; it is then rejected
        if not objective.in_one_array:
            outcome = newton.solve_in_passes(
                objective, _sample_fit(objective, brief) if start is None else start, brief
            )
        elif (
            isinstance(objective, BlockObjective)
            and objective.small
            and objective.rows * len(point) ** 2 <= newton.MOST_WORK
        ):
            outcome = newton.solve_small(objective, point, brief)
        else:
            outcome = Descent(objective, brief).run(point, warm_up=start is None)
        if outcome.proved or not brief.exists or len(outcome.points) > brief.max_iterations:
            return outcome
        return Descent(objective, brief, exact=True).run(null_point(objective, brief.free), warm_up=False)
