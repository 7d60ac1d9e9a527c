"""All the per-row arguments of one call, checked against each other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.special import gammaln

from jaxlogit._data.features import Features, read_features
from jaxlogit._data.labels import Classes, one_class_error, read_labels
from jaxlogit._data.values import read_numbers, require, require_same_index

Weighting = Literal["counts", "fractional", "sampling"]


@dataclass(frozen=True)
class Dataset:
    features: Features
    target: np.ndarray  # each row's share of the positive class or, with several classes, its class's number
    weights: np.ndarray | None  # weights times trials
    offset: np.ndarray | None
    classes: Classes = (0, 1)
    log_binomial: float = 0.0  # the part of the log-likelihood that no coefficient changes
    repeats: np.ndarray | None = None  # the weights alone
    weighting: Weighting = "counts"
    index: Any = None  # pandas' labels for the rows

    def weights_or_ones(self) -> np.ndarray:
        return np.broadcast_to(1.0, self.target.shape) if self.weights is None else self.weights

    def live_rows(self) -> int:
        return self.features.rows if self.weights is None else int(np.count_nonzero(self.weights))

    def with_features(self, features: Features) -> "Dataset":
        return replace(self, features=features)

    def rows_at(self, rows: Any) -> "Dataset":
        """Without `log_binomial`, which is not kept by row."""
        vectors = {name: getattr(self, name) for name in ("target", "weights", "offset", "repeats")}
        picked: Any = {name: vector[rows] for name, vector in vectors.items() if vector is not None}
        features = replace(self.features, matrix=self.features.matrix[rows])
        return replace(self, features=features, log_binomial=0.0, index=None, **picked)

    def trials(self) -> Any:
        """Of one copy of each row. Any number, where the row has no weight."""
        if self.weights is None or self.weights is self.repeats:
            return np.broadcast_to(1.0, self.target.shape)
        return self.weights if self.repeats is None else self.weights / np.where(self.repeats > 0, self.repeats, 1)

    def copies(self) -> np.ndarray:
        """The number of observations that each row stands for. A row of trials is one."""
        if self.weights is None:
            return np.broadcast_to(1.0, self.target.shape)
        return (self.weights > 0) * (1.0 if self.repeats is None or self.weighting == "sampling" else self.repeats)

    def class_weights(self, pick: Callable[[np.ndarray], np.ndarray] = np.atleast_2d) -> tuple[float, float]:
        """The total weight of each class, negative first. `pick` takes a 2-D view of some rows of a vector."""
        target = pick(self.target)
        if target.dtype == bool and self.weights is None:
            events = np.count_nonzero(target)
            return float(target.size - events), float(events)
        weights = np.broadcast_to(1.0, target.shape) if self.weights is None else pick(self.weights)
        rest = ~target if target.dtype == bool else 1 - target
        return float(np.einsum("ij,ij", weights, rest)), float(np.einsum("ij,ij", weights, target))

    def require_weight(self) -> None:
        if self.weights is not None and not self.weights.any():
            name = "sampling_weights" if self.weighting == "sampling" else "weights"
            raise ValueError(f"Every row has 0 for {name} or trials. Give some rows more.")

    def require_trainable(self, intercept: bool) -> None:
        self.features.require_params(intercept)
        negative, positive = self.class_weights()
        self.require_weight()
        if negative == 0 or positive == 0:
            among = "y" if self.weights is None else "the rows of y whose weights and trials are above 0"
            raise one_class_error(self.classes[positive > 0], among)


def read_dataset(
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    positive: Any = None,
    columns: tuple[str, ...] | None = None,
    classes: Classes | None = None,
    sampled: bool = False,
) -> Dataset:
    """Read and check the arguments. `columns` and `classes` are those of an existing model.

    `sampled` says that the weights are sampling weights. Only X stays shared with the caller.
    """
    weights_name = "sampling_weights" if sampled else "weights"
    features = read_features(X, columns)
    rows = features.rows
    features.require_rows()
    require_same_index(X=X, y=y, trials=trials, offset=offset, **{weights_name: weights})
    log_binomial = 0.0
    if offset is not None:
        offset = read_numbers(offset, "offset", rows).copy()
    weights, weighting = read_weights(weights, rows, sampled=sampled)
    repeats = weights
    if trials is None:
        target, classes = read_labels(y, rows, positive, classes)
    else:
        if positive is not None:
            raise ValueError("positive has no meaning with trials, where y counts successes. Drop one of them.")
        trials = _counts(trials, "trials", rows, "must be a whole number, 0 or more")
        successes = _counts(y, "y", rows, "with trials it must count successes: a whole number, not a share")
        require(successes <= trials, successes, "y", "cannot exceed that row's trials")
        ways = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)
        log_binomial = float(np.sum(ways if weights is None else weights * ways))
        target, classes = successes / np.maximum(trials, 1), classes or (0, 1)
        weights = trials if weights is None else weights * trials
    index = next((value.index for value in (X, y) if hasattr(value, "iloc")), None)
    return Dataset(features, target, weights, offset, classes, log_binomial, repeats, weighting, index)


def read_weights(weights: Any, rows: int, *, sampled: bool) -> tuple[np.ndarray | None, Weighting]:
    if weights is None:
        return None, "counts"
    name = "sampling_weights" if sampled else "weights"
    weights = read_numbers(weights, name, rows).copy()
    require(weights >= 0, weights, name, "must be 0 or more")
    return weights, "sampling" if sampled else "fractional" if (weights != np.rint(weights)).any() else "counts"


def _counts(value: Any, name: str, rows: int, rule: str) -> np.ndarray:
    values = read_numbers(value, name, rows)
    counts = np.rint(values)  # share * trials is whole only up to rounding
    require((counts >= 0) & (np.abs(values - counts) <= 1e-9 * counts), values, name, rule)
    return counts
