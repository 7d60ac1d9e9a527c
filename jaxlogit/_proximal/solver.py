"""Proximal Newton: for a lasso, for several classes, and for more columns than a dense Hessian suits.

Each step minimises a quadratic model of the loss plus the penalty itself, which gives exact zeros.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxlogit._data.features import is_sparse
from jaxlogit._likelihood.loss import EPSILON
from jaxlogit._proximal.orthants import minimise_model
from jaxlogit._proximal.quadratics import Matrix, Operator, gram_rows, loss_hessian
from jaxlogit._solvers import line_search
from jaxlogit._solvers.curvature import MOST_COLUMNS
from jaxlogit._solvers.line_search import Search
from jaxlogit._sweep import kernels
from jaxlogit._sweep.devices import require_memory
from jaxlogit._sweep.kernels import Sums
from jaxlogit._sweep.objective import Objective

DENSE_ENTRIES, SPARSE_ENTRIES = 1500, 100  # beyond these, products are tried first
ROWS_AN_ENTRY, LEAST_SAMPLE = 15, 8000
MOST_BACKTRACKS = 60


class Penalties(NamedTuple):
    """The strengths for each entry of a flattened point."""

    ridge: np.ndarray
    lasso: np.ndarray

    def at(self, point: np.ndarray) -> float:
        return float((self.ridge * point / 2 + self.lasso * np.sign(point)) @ point)


class Reached(NamedTuple):
    point: np.ndarray  # flattened
    sums: Sums  # of the plain loss, to second order if the last step was too short to be worth a pass
    steps: int
    converged: bool


class _Moved(NamedTuple):
    point: np.ndarray
    sums: Sums
    length: float


@dataclass
class Proximal:
    """One solver can be run again with other penalties, and keeps the curvature that it has measured."""

    objective: Objective  # without a ridge
    classes: int  # the columns of a point; 1 for a binary model
    free: np.ndarray
    tolerance: float
    max_iterations: int
    on_pass: Callable[[int], None]
    holds_matrix: bool = False
    finer: int = 1  # how much more than the usual sample the Hessian has proved to need
    _model: Any = None
    _lost: int = 0  # steps, beyond two a run, since the model was measured

    def shaped(self, point: np.ndarray) -> np.ndarray:
        return point if self.classes == 1 else point.reshape(-1, self.classes)

    def sums(self, point: np.ndarray) -> Sums:
        self.on_pass(1)
        loss, gradient = self.objective.plain_sums(self.shaped(point))
        return Sums(loss, gradient.ravel())

    def run(self, point: np.ndarray, penalties: Penalties, sums: Sums | None = None) -> Reached:
        sums, last, first = sums or self.sums(point), np.inf, None
        renew = self._model is not None and self._lost > self._cost(self._model)
        for steps in range(self.max_iterations + 1):
            gradient = kernels.plus_ridge(sums, point, penalties.ridge).gradient
            entries, complete = self._working_set(point, gradient, penalties.lasso)
            if not len(entries):
                return Reached(point, sums, steps, True)
            fresh = renew or not self._covers(entries)
            model = self._model = self.measure(point, entries) if fresh else self._model
            self._lost = 0 if fresh else self._lost + (steps > 1)
            entries, model.strength = model.entries, penalties.ridge[model.entries]
            floor = 8 * EPSILON * np.sqrt(np.abs(model.diagonal)) @ (np.abs(point[entries]) + 1e-3)
            goal = max(self.tolerance / (2 * model.stride**0.5), floor)
            looseness = 0.3 if first is None else float(np.clip(max(last / first, goal / last / 3), 0.02, 0.3))
            arguments = point[entries], gradient[entries], penalties.lasso[entries], goal, looseness
            target, uncut = minimise_model(model, *arguments)
            direction = np.zeros(len(point))
            direction[entries] = target - point[entries]
            slope = _promised(point, gradient, direction, penalties.lasso)
            decrement = np.sqrt(abs(slope))
            if decrement <= goal and complete and uncut and not model.stalled:
                ahead = Sums(sums.loss + sums.gradient @ direction, sums.gradient)
                return Reached(point + direction, ahead, steps, True)
            if steps == self.max_iterations:
                break
            moved = self._search(Search(point, sums.loss + penalties.at(point), slope, direction, 1.0), penalties)
            if model.stalled and len(entries) <= (2 * DENSE_ENTRIES if penalties.lasso.any() else MOST_COLUMNS + 1):
                self.holds_matrix = True
            elif moved is None and fresh and model.stride == 1:
                break
            renew = self._needs_renewal(model, fresh, moved.length if moved else 0, decrement, decrement / last)
            if moved:
                if not renew and len(entries) ** 2 < 8 * self.objective.rows * self.classes:  # it must be refactored
                    model.learn((moved.point - point)[entries], (moved.sums.gradient - sums.gradient)[entries])
                point, sums = moved.point, moved.sums
            last, first = decrement, first or decrement
        return Reached(point, sums, steps, False)

    def _needs_renewal(self, model: Any, fresh: bool, length: float, decrement: float, rate: float) -> bool:
        """After a step of this `length`. If even a new sample's step was poor, the next sample is made larger."""
        if isinstance(model, Operator):
            return True
        if length == 1 and rate <= 1 / 3:
            return False
        if fresh and model.stride > 1 and (length < 0.1 or decrement < 1):
            self.finer *= 4
        left_to_bfgs = length == 1 and self._cost(model) > 2 and (fresh or rate < 0.55)
        return not left_to_bfgs

    def _cost(self, model: Matrix) -> float:
        """Of measuring it again, in passes."""
        return len(model.entries) ** 2 / (model.stride * 8 * len(self.free))

    def _working_set(self, point: np.ndarray, gradient: np.ndarray, lasso: np.ndarray) -> tuple[np.ndarray, bool]:
        """The entries that are not held at zero, and the zeros that most break their optimality conditions."""
        active = self.free & ((point != 0) | (lasso == 0))
        pull = np.where(self.free & ~active, np.abs(gradient) / np.where(lasso > 0, lasso, 1), 0)
        breaking, most = np.flatnonzero(pull > 1), max(50, int(active.sum()))
        active[np.argpartition(-pull, most)[:most] if len(breaking) > most else breaking] = True
        return np.flatnonzero(active), len(breaking) <= most

    def _covers(self, entries: np.ndarray) -> bool:
        return isinstance(self._model, Matrix) and bool(np.isin(entries, self._model.entries, assume_unique=True).all())

    def measure(self, point: np.ndarray, entries: np.ndarray, *, whole: bool = False) -> Any:
        objective, shaped = self.objective, self.shaped(point)
        sparse = is_sparse(objective.data.features.matrix)
        most = SPARSE_ENTRIES * (len(shaped) <= DENSE_ENTRIES) if sparse else DENSE_ENTRIES
        if len(entries) > most and not self.holds_matrix and objective.in_one_array:
            model = Operator(objective.data, objective.products, shaped, entries)
            if isinstance(self._model, Operator) and self._model.age < 2:  # moments cost two products
                model.moments, model.age = self._model.moments, self._model.age + 1
            return model
        affordable = max(min(4 * len(entries) + 100, 600), 1.3 * len(entries))
        if np.count_nonzero(self.free) <= affordable:  # so that the next zero to move is covered
            entries = np.flatnonzero(self.free)
        sample = self.finer * max(ROWS_AN_ENTRY * len(entries), LEAST_SAMPLE, 2 * gram_rows(len(self.free)))
        stride = 1 if whole or not objective.in_one_array else max(objective.live_rows // sample, 1)
        cure = "Use fewer columns or classes, or a larger alpha."
        require_memory(48 * len(entries) ** 2, None, f"A Hessian of {len(entries):,} coefficients", cure)
        matrix = objective.over_parts(lambda part: loss_hessian(part, shaped, entries, stride), np.add)
        return Matrix(matrix, entries, stride)

    def _search(self, search: Search, penalties: Penalties) -> _Moved | None:
        search = search._replace(length=np.minimum(1, 4 * search.loss / max(-search.slope, 1e-300)))
        for _ in range(MOST_BACKTRACKS):
            sums = self.sums(trial := search.trial)
            signs = np.where(trial == 0, -np.sign(search.direction), np.sign(trial))
            whole = Sums(
                sums.loss + penalties.at(trial), sums.gradient + penalties.ridge * trial + penalties.lasso * signs
            )
            if line_search.accepts(search, whole):
                return _Moved(trial, sums, float(search.length))
            search = line_search.shorten(search, whole)
        return None


def _promised(point: np.ndarray, gradient: np.ndarray, direction: np.ndarray, lasso: np.ndarray) -> float:
    """The step's first-order gain, which bounds direction' H direction. Its terms cancel entry by entry."""
    ahead = point + direction
    signs = np.sign(np.where(point == 0, ahead, point))
    crossed = np.where(ahead * signs < 0, 2 * np.abs(ahead), 0)
    return float((gradient + lasso * signs) @ direction + lasso @ crossed)
