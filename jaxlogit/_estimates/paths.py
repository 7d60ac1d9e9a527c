"""Penalised estimates at many alphas, on all the rows and on each fold."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxlogit._data.penalty import Penalty
from jaxlogit._errors import located
from jaxlogit._estimates.penalised import Penalised
from jaxlogit._proximal.solver import Reached
from jaxlogit._solvers.outcome import Brief
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.prepare import objective_for

LEAST_L1_RATIO = 1e-3  # a ridge has no alpha at which all is zero, so its path starts where this one's would


@dataclass(frozen=True)
class Paths:
    objective: Objective
    penalty: Penalty
    intercept: bool
    max_iterations: int
    on_fit: Callable[[int], None]

    def brief(self, objective: Objective) -> Brief:
        return Brief.of(objective, objective.data.features.free(self.intercept), self.max_iterations, lambda _: None)

    @functools.cached_property
    def _whole(self) -> Penalised:
        return Penalised.of(self.objective, 1, self.brief(self.objective), self.penalty)

    def top(self) -> float:
        """The least alpha that makes every penalised coefficient 0."""
        penalty, unit = self.penalty, self._whole.unit
        per_alpha = unit.lasso
        if penalty.l1_ratio < LEAST_L1_RATIO:  # from the ridge's strengths, which are factor * unit ** 2
            factors = np.r_[0, penalty.factors_for(len(per_alpha) - 1)] * self.objective.total_weight
            per_alpha = LEAST_L1_RATIO * np.sqrt(unit.ridge * factors / (1 - penalty.l1_ratio))
        if not (top := self._whole.largest_alpha(per_alpha)):
            raise ValueError("No penalised column is related to y, so every alpha gives zeros. Pass alphas= to see.")
        return top * (1 + 1e-9)  # so that rounding lets nothing in

    def on_all_rows(self, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each alpha: the point, its plain loss, and its penalty at alpha = 1."""
        points, (losses, penalties) = np.empty((len(alphas), len(self.objective.strength))), np.empty((2, len(alphas)))
        for at, (point, sums, *_) in self._falling(self._whole, alphas):
            points[at], losses[at], penalties[at] = point, sums.loss, self._whole.unit.at(point)
        return points, losses, penalties

    def cross_validate(self, alphas: np.ndarray, folds: list[tuple[Any, Any]]) -> tuple[np.ndarray, np.ndarray]:
        """The mean loss of held-out rows, and its standard error over the folds."""
        held_out, sizes = np.empty((len(folds), len(alphas))), np.empty(len(folds))
        for fold, rows in enumerate(folds):
            with located(f"In fold {fold} of cv"):
                trained, scored = map(self._on_rows, rows)
                trained.data.require_trainable(self.intercept)
                scored.data.require_weight()
                problem = Penalised.of(trained, 1, self.brief(trained), self.penalty)
            sizes[fold] = scored.total_weight
            for at, reached in self._falling(problem, alphas):
                held_out[fold, at] = scored.plain_sums(reached.point).loss / scored.total_weight
        mean = np.average(held_out, 0, sizes)
        return mean, np.sqrt(np.average((held_out - mean) ** 2, 0, sizes) / (len(folds) - 1 or np.nan))

    def _on_rows(self, rows: Any) -> Objective:
        """Folds are weights on the one X."""
        whole = self.objective
        weights = whole.data.weights_or_ones() * np.bincount(rows, minlength=whole.rows)
        return objective_for(replace(whole.data, weights=weights), whole.coordinates, 0.0, whole.device)

    def _falling(self, problem: Penalised, alphas: np.ndarray) -> Iterator[tuple[int, Reached]]:
        order = np.argsort(-alphas, kind="stable")
        for at, reached in zip(order, problem.path(alphas[order]), strict=True):
            yield at, reached
            self.on_fit(1)
