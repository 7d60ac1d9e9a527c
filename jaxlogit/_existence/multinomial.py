"""The unpenalised estimate for several classes, with the first as the baseline, or the reason that there is none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import Features
from jaxlogit._errors import ConvergenceError
from jaxlogit._existence import limits
from jaxlogit._existence.design import Design, Part
from jaxlogit._existence.estimate import SeparationKind, drop_collinear, without
from jaxlogit._existence.separation import Separation, find_separation
from jaxlogit._solvers.curvature import MOST_INFLATION, whiten
from jaxlogit._solvers.outcome import Brief
from jaxlogit._solvers.proof import MOST_MOVE
from jaxlogit._solvers.proximal import Penalties, Proximal, Reached
from jaxlogit._solvers.quadratics import Matrix
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.hosts import alone
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.parts import Passing
from jaxlogit._sweep.pool import Pool, Survey
from jaxlogit._sweep.sparse import ProductObjective

STEPS_BEFORE_DOUBT, PAIR_CELLS = 30, 1 << 22
MOST_INFLATION_FOR_ERRORS = 1e11
RULED_OUT = -1e30  # as a class's offset in a row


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
        separation = _separation(objective, free, solver.shaped(reached.point))
        solver = replace(solver, max_iterations=brief.max_iterations, finer=objective.rows, _model=None)
        if separation:  # in the limit, each row is fitted among the classes that no direction rules out
            data = replace(objective.data, offset=_ruled_out(separation, objective.data, classes))
            solver.objective = _among(objective, data)
            solver.free = _without_directions(separation, free).ravel()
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
        finite = _as_params(limits.finite_params(separation, _as_pair_point(finite)), classes)
        infinite = _as_params(limits.infinite_params(separation), classes)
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
    """The Hessian of all rows is dear, so it waits. Passes are deterministic, so one is a fingerprint of X."""
    solver = replace(solver, on_pass=lambda _: None, _model=None)
    fingerprint = solver.sums(point)

    def measure() -> np.ndarray:
        if not all(map(np.array_equal, solver.sums(point), fingerprint)):
            raise ValueError("X has changed in place since the fit. Fit again, or ask for errors before changing X.")
        entries, root = np.flatnonzero(solver.free), np.zeros((len(point), np.count_nonzero(solver.free)))
        if len(entries):
            model = solver.measure(point, entries, whole=True)
            if (whitener := _whitener(model, MOST_INFLATION_FOR_ERRORS)) is None:
                raise ConvergenceError("The Hessian is singular in float64. Drop nearly collinear columns.")
            root[entries] = whitener
        return root

    return measure


# Separation among several classes is that of a binary problem with a row for each observation and class not its own.
# The row is x for its own class's params, less x for the other's. It has no intercept of its own and is not centred.


def _pairs(data: Dataset, classes: int) -> Iterator[Dataset]:
    width = (data.features.width + 1) * (classes - 1)
    size, codes = max(PAIR_CELLS // (width * (classes - 1)), 1), np.eye(classes)[:, 1:]
    dtypes = [np.dtype(np.float64), *np.broadcast_to(np.array(data.features.dtypes), data.features.width)] * (
        classes - 1
    )
    for start in range(0, data.features.rows, size):
        rows = slice(start, start + size)
        own, cells = data.target[rows], data.features.cells(rows)
        signs = codes[own, None] - codes[_rivals(own, classes)]
        matrix = np.einsum("irk,ij->irkj", signs, np.column_stack([np.ones(len(cells)), cells])).reshape(-1, width)
        weights = np.repeat(data.weights_or_ones()[rows], classes - 1)
        yield Dataset(Features(matrix, None, dtypes), np.ones(len(matrix), dtype=bool), weights, None)


def _rivals(own: np.ndarray, classes: int) -> np.ndarray:
    return (own[:, None] + np.arange(1, classes)) % classes


def _as_pair_point(params: np.ndarray) -> np.ndarray:
    return np.r_[0, params[1:].ravel()]


def _as_params(pair_params: np.ndarray, classes: int) -> np.ndarray:
    return np.pad(pair_params[1:].reshape(classes - 1, -1), [(1, 0), (0, 0)])


def _separation(objective: Objective, free: np.ndarray, hint: np.ndarray) -> Separation | None:
    classes, device = free.shape[1], objective.device
    chunks, coordinates = (lambda: _pairs(objective.data, classes)), Coordinates.unchanged(free[:, 1:].size)
    first = next(chunks())
    if first.features.rows == objective.rows * (classes - 1):
        pairs: Objective = ProductObjective(first, coordinates, 0.0, device)
    else:
        parts = Passing(chunks, device, "X has changed in place since the fit began. Fit again.")
        survey = Survey.of(parts)
        pairs = Pool(parts, alone, survey.as_dataset(first), survey.tally, coordinates, device)
    point = _as_pair_point(objective.coordinates.to_params(hint.T))
    return find_separation(Design(pairs, coordinates), np.r_[False, free.T[1:].ravel()], point)


def _ruled_out(separation: Separation, data: Dataset, classes: int) -> np.ndarray:
    def marks(part: Part) -> np.ndarray:
        return separation.marks(part).reshape(-1, classes - 1)

    marked = separation.design.total(marks, lambda one, other: np.vstack([one, other]))
    offset = np.zeros((data.features.rows, classes))
    np.put_along_axis(offset, _rivals(data.target, classes), np.where(marked, RULED_OUT, 0), axis=1)
    return offset


def _among(objective: Objective, data: Dataset) -> Objective:
    """Compiled blocks have one offset a row, and this needs one a class."""
    return ProductObjective(data, objective.coordinates, 0.0, objective.device)


def _without_directions(separation: Separation, free: np.ndarray) -> np.ndarray:
    """Hold one entry for each separating direction. Centring mixes columns only into intercepts, which come first."""
    held = _as_params(without(np.r_[False, free.T[1:].ravel()], separation.space), free.shape[1]).T
    return free & held
