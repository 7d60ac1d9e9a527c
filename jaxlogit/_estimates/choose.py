"""From checked rows to a binary estimate: chooses the objective, and the kind of estimate."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.options import read_params
from jaxlogit._data.penalty import Penalty
from jaxlogit._errors import ConvergenceError
from jaxlogit._estimates.binary import Estimate, estimate
from jaxlogit._estimates.firth import estimate_firth
from jaxlogit._estimates.penalised import estimate_penalised
from jaxlogit._pools.pool import Pool
from jaxlogit._pools.streams import in_slices
from jaxlogit._pools.survey import Pooled
from jaxlogit._solvers.curvature import MOST_COLUMNS
from jaxlogit._solvers.outcome import Brief
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device, computing_on, overflows
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.prepare import prepare
from jaxlogit._sweep.progress import progress_bar

NO_PENALTY = Penalty()


def estimate_rows(
    rows: Dataset | Pooled,
    intercept: bool,
    device: Device,
    progress: bool | None,
    *,
    penalty: Penalty = NO_PENALTY,
    firth: bool = False,
    init: Any = None,
    max_iterations: int = 500,
) -> Estimate:
    data = rows.sample if isinstance(rows, Pooled) else rows
    if init is not None:
        init = np.r_[np.zeros(1 - intercept), read_params(init, "init", data.features.width, intercept)]
    data.require_trainable(intercept)
    if not penalty.alpha or isinstance(rows, Pooled):
        require_fittable_width(data.features.width)
    with computing_on(device), progress_bar(progress, "fit", "passes") as advance:
        if isinstance(rows, Dataset) and overflows(rows.features.matrix, device):
            rows = in_slices(rows, device)
        if isinstance(rows, Pooled) and rows.sample.features.rows < rows.tally.rows:
            objective: Objective = Pool(*rows, Coordinates.suited_to(data, intercept), device)
        else:
            objective = prepare(data, intercept, device)
        brief = Brief.of(objective, data.features.free(intercept), max_iterations, advance)
        start: Any = None if init is None else objective.coordinates.to_point(init)
        try:
            if penalty.alpha:
                found = estimate_penalised(objective, brief, penalty, start)
            else:
                found = (estimate_firth if firth else estimate)(objective, brief, start)
        except ConvergenceError as error:
            error.params = None if error.params is None else error.params[1 - intercept :]
            raise
    if init is not None and np.array_equal(found.params, objective.coordinates.to_params(start)):
        return replace(found, params=init, finite_params=init)  # it never moved, so undo the round trip's rounding
    return found


def require_fittable_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(
            f"X has {width:,} columns, but this fit needs a dense Hessian, which takes at most {MOST_COLUMNS:,}. "
            "Check that X is not transposed. With alpha above 0, fit on one array has no limit."
        )
