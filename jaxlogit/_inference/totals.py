"""What deviances and information criteria need of the rows."""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from jaxlogit._estimates.penalised import unpenalised_optimum
from jaxlogit._solvers.outcome import Brief
from jaxlogit._sweep.objective import Objective


def totals_of(objective: Objective, brief: Brief) -> dict[str, float]:
    tally = objective.tally
    return {
        "saturated": tally.log_binomial - tally.entropy,
        "null": tally.log_binomial - _null_loss(objective, brief),
        "binomial": tally.log_binomial,
        "observations": tally.observations,
        "trials": tally.negative + tally.positive,
        "rank": int(brief.free.sum()),
    }


def _null_loss(objective: Objective, brief: Brief) -> float:
    """Of the model with just the offset and, if the fit has one, the intercept."""
    if objective.data.offset is None:
        weights = np.array(objective.class_weights)
        return -float(xlogy(weights, weights / weights.sum() if brief.free[0] else 0.5).sum())
    free = brief.free & (np.arange(len(brief.free)) == 0)
    point = unpenalised_optimum(objective, 1, replace(brief, free=free, max_iterations=500, on_pass=lambda _: None))
    return float(objective.sums(point.ravel()).loss)
