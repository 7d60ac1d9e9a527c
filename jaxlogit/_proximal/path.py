"""A falling sequence of penalties, each fit starting from the last ones and looking first at the likely columns."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from jaxlogit._data.features import Features, is_sparse
from jaxlogit._proximal.solver import Penalties, Proximal, Reached
from jaxlogit._sweep.by_products import ProductObjective
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.kernels import Sums

LEAST_SCREENED = 300  # columns
MOST_SCREENED_CELLS = 1 << 25


def follow(solver: Proximal, start: Reached, unit: Penalties, alphas: Iterable[float]) -> Iterator[Reached]:
    """The optimum for each of the penalties `alpha * unit`."""
    reached, before, logs = start, start.point, [np.inf, np.inf]  # of the last two alphas
    for alpha in alphas:
        penalties, point = Penalties(alpha * unit.ridge, alpha * unit.lasso), reached.point
        guess = point
        if np.isfinite(logs[0]) and logs[0] > logs[1]:  # the path is smooth in log alpha, until a sign changes
            guess = point + (point - before) * min((logs[1] - np.log(alpha)) / (logs[0] - logs[1]), 1.5)
            guess = np.where((guess * point > 0) | (unit.lasso == 0), guess, 0)
        # The strong rule: a gradient rarely grows faster than the penalty falls.
        threshold = 2 * alpha - min(np.exp(logs[1]), 1.5 * alpha)
        likely = (point != 0) | (np.abs(reached.sums.gradient) >= threshold * unit.lasso)
        reached = _screened(solver, guess, penalties, likely & solver.free)
        before, logs = point, [logs[1], np.log(alpha)]
        yield reached


def _screened(solver: Proximal, point: np.ndarray, penalties: Penalties, likely: np.ndarray) -> Reached:
    """Solve on a copy of the likely columns, then check the others' conditions on all of X."""
    objective, steps = solver.objective, 0
    features, (centre, scale) = objective.data.features, (objective.coordinates.centre, objective.coordinates.scale)
    while True:
        columns = np.flatnonzero(solver.shaped(likely).reshape(len(scale) + 1, -1)[1:].any(axis=1))
        sparse, whole = is_sparse(features.matrix), objective.in_one_array
        few = 3 * len(columns) < features.width >= LEAST_SCREENED
        if not (few and whole and (sparse or len(columns) * features.rows <= MOST_SCREENED_CELLS)):
            reached = solver.run(point, penalties)
            return reached._replace(steps=steps + reached.steps)
        if sparse:
            cells, coordinates = features.matrix[:, columns], Coordinates(centre[columns], scale[columns])
        else:
            cells = np.require(features.matrix[:, columns], np.float64, "W")
            cells -= centre[columns]
            coordinates = Coordinates(np.zeros(len(columns)), scale[columns])
        data = objective.data.with_features(Features(cells, None, [cells.dtype]))
        entries = (np.r_[0, columns + 1][:, None] * solver.classes + np.arange(solver.classes)).ravel()
        part = replace(solver, objective=ProductObjective(data, coordinates, 0.0, objective.device), _model=None)
        part.free = solver.free[entries]
        reached = part.run(point[entries], Penalties(*(strengths[entries] for strengths in penalties)))
        solver.finer, solver.holds_matrix = part.finer, part.holds_matrix
        point, steps = np.zeros(len(point)), steps + reached.steps
        point[entries] = reached.point
        sums: Sums = solver.sums(point)
        missed = solver.free & (np.abs(sums.gradient) > penalties.lasso)
        missed[entries] = False
        if not (reached.converged and missed.any()):
            return Reached(point, sums, steps, reached.converged)
        likely = likely | missed
