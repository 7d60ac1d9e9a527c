"""The unpenalised estimate for several classes, with the first as the baseline, or the reason that there is none."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from jaxlogit._errors import ConvergenceError
from jaxlogit._estimates.binary import SeparationKind, drop_collinear
from jaxlogit._existence import limits
from jaxlogit._existence.classes import as_pair_point, as_params, class_separation, ruled_out, without_directions
from jaxlogit._proximal.quadratics import Matrix
from jaxlogit._proximal.solver import Penalties, Proximal, Reached
from jaxlogit._solvers.curvature import MOST_INFLATION, whiten
from jaxlogit._solvers.outcome import Brief
from jaxlogit._solvers.proof import MOST_MOVE
from jaxlogit._sweep.by_products import ProductObjective
from jaxlogit._sweep.objective import Objective, require_unchanged

STEPS_BEFORE_DOUBT = 30
MOST_INFLATION_FOR_ERRORS = 1e11


@dataclass(frozen=True)
class MultinomialEstimate:
    """Params have a row for each class, the baseline's zeros too, and the intercept's slot first."""

    params: np.ndarray
    finite_params: np.ndarray
    point: np.ndarray
    loss: float
    separation: SeparationKind
    collinear: dict[int, list[int]]
    whitener: Callable[[], np.ndarray]  # of the Hessian of the flattened point


def null_point(objective: Objective, classes: int, brief: Brief) -> np.ndarray:
    point, data = np.zeros((len(brief.free), classes)), objective.data
    if brief.free[0]:
        shares = np.log(np.bincount(data.target, data.weights, classes))
        point[0] = shares - shares[0]
    return point


def estimate_multinomial(objective: Objective, brief: Brief, classes: int) -> MultinomialEstimate:
    _, brief, collinear = drop_collinear(objective, brief)
    free, start = np.outer(brief.free, np.arange(classes) > 0), null_point(objective, classes, brief).ravel()
    steps, none = min(STEPS_BEFORE_DOUBT, brief.max_iterations), Penalties(*np.zeros((2, free.size)))
    solver = Proximal(objective, classes, free.ravel(), brief.tolerance, steps, brief.on_pass, holds_matrix=True)
    reached, separation = solver.run(start, none), None
    if not (reached.converged and _exists(solver, reached)):
        separation = class_separation(objective, free, solver.shaped(reached.point))
        solver = replace(solver, max_iterations=brief.max_iterations, finer=objective.rows, _model=None)
        if separation:  # in the limit, each row is fitted among the classes that no direction rules out
            data = replace(objective.data, offset=ruled_out(separation, objective.data, classes))
            solver.objective = ProductObjective(data, objective.coordinates, 0.0, objective.device)  # an offset a class
            solver.free = without_directions(separation, free).ravel()
        reached = solver.run(np.zeros(free.size) if separation else reached.point, none)
    point = solver.shaped(reached.point)
    finite = params = objective.coordinates.to_params(point.T)
    if not reached.converged:
        raise ConvergenceError(
            f"The fit did not reach the optimum in {reached.steps} steps. Raise max_iterations, look for nearly "
            "collinear columns, or add a ridge with alpha. The error's `params` is the last iterate.",
            finite[1:],
        )
    kind: SeparationKind = "none"
    if separation:
        finite = as_params(limits.finite_params(separation, as_pair_point(finite)), classes)
        infinite = as_params(limits.infinite_params(separation), classes)
        params = np.where(infinite == 0, finite, infinite)
        offset = solver.objective.data.offset
        assert offset is not None
        kind = "complete" if (offset[objective.data.weights_or_ones() > 0] == 0).sum(axis=1).max() == 1 else "quasi"
    params = params.copy()
    params[:, list(collinear)] = np.nan
    loss = 0.0 if kind == "complete" else float(reached.sums.loss)
    return MultinomialEstimate(params, finite, point, loss, kind, collinear, _whitener_later(solver, reached.point))


def _whitener(model: Matrix, most_inflation: float) -> np.ndarray | None:
    whitener = whiten(model.loss_hessian, np.ones(len(model.entries), dtype=bool))
    if whitener is None or np.max(model.diagonal * np.sum(whitener**2, axis=1)) > most_inflation:
        return None
    return whitener


def _exists(solver: Proximal, reached: Reached) -> bool:
    """As for two classes: a Newton step, by any subset's Hessian, moves no difference of margins by 1."""
    if not solver.free.any():
        return True
    model = solver.measure(reached.point, np.flatnonzero(solver.free))
    if (whitener := _whitener(model, MOST_INFLATION)) is None:
        return False
    step = np.zeros(len(reached.point))
    step[model.entries] = 2 * model.stride * whitener @ (reached.sums.gradient[model.entries] @ whitener)
    moves = solver.objective.products.margins(solver.shaped(step))
    return bool(2 * np.abs(moves[solver.objective.data.weights_or_ones() > 0]).max() < MOST_MOVE)


def _whitener_later(solver: Proximal, point: np.ndarray) -> Callable[[], np.ndarray]:
    """The Hessian of all rows is dear, so it waits."""
    solver = replace(solver, on_pass=lambda _: None, _model=None)
    fingerprint = solver.sums(point)

    def measure() -> np.ndarray:
        require_unchanged(solver.sums(point), fingerprint)
        entries, root = np.flatnonzero(solver.free), np.zeros((len(point), np.count_nonzero(solver.free)))
        if len(entries):
            model = solver.measure(point, entries, whole=True)
            if (whitener := _whitener(model, MOST_INFLATION_FOR_ERRORS)) is None:
                raise ConvergenceError("The Hessian is singular in float64. Drop nearly collinear columns.")
            root[entries] = whitener
        return root

    return measure
