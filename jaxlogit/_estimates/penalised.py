"""Penalised estimates, which exist provided that the columns left out of the penalty have one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxlogit._data.features import Features, is_sparse
from jaxlogit._data.penalty import Penalty
from jaxlogit._errors import ConvergenceError
from jaxlogit._estimates import multinomial
from jaxlogit._estimates.binary import Estimate, converged, estimate
from jaxlogit._proximal.path import follow
from jaxlogit._proximal.solver import Penalties, Proximal, Reached
from jaxlogit._solvers.curvature import MOST_COLUMNS
from jaxlogit._solvers.minimise import null_point
from jaxlogit._solvers.outcome import Brief, Outcome
from jaxlogit._sweep.blas import one_blas_thread
from jaxlogit._sweep.blocks import as_laid_out
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.objective import Objective, ridge_strength
from jaxlogit._sweep.prepare import objective_for
from jaxlogit._sweep.scans import require_finite, scan

WIDE_SPARSE, WIDE_DENSE = 300, 1500  # beyond these, a ridge is tried without a dense Hessian
LADDER = 0.4  # between the penalties on the way down to a lone lasso's


def estimate_penalised(objective: Objective, brief: Brief, penalty: Penalty, start: np.ndarray | None) -> Estimate:
    """`objective` comes without a ridge, and is given one."""
    plain = penalty.factors is None and not penalty.standardize
    features = objective.data.features
    most = WIDE_SPARSE if is_sparse(features.matrix) else max(WIDE_DENSE, min(objective.rows, MOST_COLUMNS))
    if plain and not (penalty.l1_ratio or features.width > most):
        objective.strength = ridge_strength(objective.coordinates, objective.total_weight, penalty.alpha)
        return estimate(objective, replace(brief, full_rank=True, exists=True), start)
    with one_blas_thread(), np.errstate(all="ignore"):
        problem = Penalised.of(objective, 1, brief, penalty)
        point, unit = problem.solve(penalty.alpha, start).point, problem.unit
    objective.strength = penalty.alpha * unit.ridge
    loss, gradient = objective.sums(point)
    found = converged(objective, brief, Outcome(point[None], np.array([loss]), True, None, gradient), {})
    return replace(found, lasso=penalty.alpha * float(unit.lasso @ np.abs(point)))


@dataclass(frozen=True)
class Penalised:
    solver: Proximal
    unit: Penalties  # for alpha = 1
    start: Reached  # with every penalised entry at zero

    @classmethod
    def of(cls, objective: Objective, classes: int, brief: Brief, penalty: Penalty) -> "Penalised":
        factors = penalty.factors_for(objective.data.features.width) * objective.total_weight
        units = (_spreads(objective) if penalty.standardize else 1) / objective.coordinates.scale
        strengths = (1 - penalty.l1_ratio) * factors * units * units, penalty.l1_ratio * factors * units
        unit = Penalties(*(np.repeat(np.r_[0, values], classes) for values in strengths))
        unpenalised = brief.free & np.r_[True, factors == 0]
        free = np.outer(brief.free, np.ones(classes, dtype=bool))
        free[unpenalised, 0] = classes == 1  # adding the same to every class would change nothing
        solver = Proximal(objective, classes, free.ravel(), brief.tolerance, brief.max_iterations, brief.on_pass)
        point = unpenalised_optimum(objective, classes, replace(brief, free=unpenalised)).ravel()
        return cls(solver, unit, Reached(point, solver.sums(point), 0, True))

    def largest_alpha(self, per_alpha: np.ndarray) -> float:
        """The least at which a lasso with these strengths leaves every entry that it penalises at zero."""
        return float(np.max(np.abs(self.start.sums.gradient)[per_alpha > 0] / per_alpha[per_alpha > 0], initial=0))

    def path(self, alphas: Any) -> Iterator[Reached]:
        """`alphas` fall. A long drop is taken in rough steps, since a lasso's many changes of sign are slow at once."""
        above, reached, pending = self.largest_alpha(self.unit.lasso), self.start, list(alphas)
        self.solver.finer = max(self.solver.finer, len(pending) // 4)  # many fits repay a better Hessian
        while pending:
            if rungs := self._rungs(above, pending[0]):
                *_, reached = follow(replace(self.solver, tolerance=1.0), reached, self.unit, rungs)
            run = 1
            while run < len(pending) and not self._rungs(pending[run - 1], pending[run]):
                run += 1
            for reached in follow(self.solver, reached, self.unit, pending[:run]):  # noqa: B020
                yield self._checked(reached)
            above, pending = min(above, pending[run - 1]), pending[run:]

    def _rungs(self, above: float, alpha: float) -> list[float]:
        wide = len(self.unit.lasso) > min(self.solver.objective.live_rows / 10, 600)
        count = int(np.log(alpha / above) / np.log(LADDER)) if wide and self.unit.lasso.any() and alpha < above else 0
        return (above * LADDER ** np.arange(1.0, count + 1)).tolist()

    def solve(self, alpha: float, start: np.ndarray | None = None) -> Reached:
        if start is None and self.unit.lasso.any():
            return next(self.path([alpha]))
        penalties = Penalties(alpha * self.unit.ridge, alpha * self.unit.lasso)
        point, sums = (self.start.point, self.start.sums) if start is None else (start, None)
        return self._checked(self.solver.run(point, penalties, sums))

    def _checked(self, reached: Reached) -> Reached:
        if not reached.converged:
            raise ConvergenceError(
                f"The penalised fit did not reach the optimum in {reached.steps} steps. Raise alpha or max_iterations, "
                "or pass standardize=True. The error's `params` is the last iterate, which is not an estimate.",
                self.solver.objective.coordinates.to_params(self.solver.shaped(reached.point).T),
            )
        return reached


def _spreads(objective: Objective) -> np.ndarray:
    """Each column's weighted standard deviation, or 1 if it is constant."""
    centre = objective.coordinates.centre

    def moments(part: Objective) -> Any:
        features, weights = part.data.features, part.data.weights_or_ones()
        if is_sparse(features.matrix):
            cells = part.products.matrix.astype(np.float64)  # which is centred
            return np.array([weights @ cells, weights @ cells.power(2)])
        return sum(
            scan(features, lambda cells, rows: np.array([weights[rows] @ (cells - centre) ** k for k in (1, 2)]))
        )

    mean, square = objective.over_parts(moments, np.add) / objective.total_weight
    return np.sqrt(np.where(square - mean**2 > 1e-13 * square, square - mean**2, 1))


def unpenalised_optimum(objective: Objective, classes: int, brief: Brief) -> np.ndarray:
    """With only the entries in `brief.free`. It is an error if that has no estimate."""
    columns, features = np.flatnonzero(brief.free[1:]), objective.data.features
    if not len(columns):
        point = null_point(objective, brief.free) if classes == 1 else multinomial.null_point(objective, classes, brief)
        if objective.data.offset is None or not brief.free[0]:
            return point
    require_finite(features)
    part, entries = objective, np.arange(len(brief.free))
    if objective.in_one_array:
        coordinates, entries = objective.coordinates, np.r_[0, columns + 1]
        chosen = Features(features.matrix[:, columns], None, features.dtypes[:1])
        coordinates = Coordinates(coordinates.centre[columns], coordinates.scale[columns])
        data = as_laid_out(objective.data.with_features(chosen), objective.device)
        part = objective_for(data, coordinates, 0.0, objective.device)
    solve: Callable[..., Any] = estimate if classes == 1 else multinomial.estimate_multinomial
    found = solve(part, replace(brief, free=brief.free[entries]), None if classes == 1 else classes)
    if not (finite := np.isfinite(found.params).reshape(-1, len(entries)).all(axis=0)).all():
        names = [features.names(True)[entry] for entry in entries[~finite]]
        raise ValueError(
            f"penalty_factors leaves {names[:10]} out of the penalty, but they have no estimate, being separated or "
            "collinear. Give them factors above 0."
        )
    point = np.zeros((len(brief.free), classes))
    point[entries] = found.path.point[:, None] if classes == 1 else found.point
    return point
