"""`fit`: the exact optimum, or the reason that there is none."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset, read_dataset
from jaxlogit._data.features import on_accelerator
from jaxlogit._data.options import flag, whole_number
from jaxlogit._data.penalty import Penalty, read_penalty
from jaxlogit._errors import CollinearityWarning, SeparationWarning, warn_caller
from jaxlogit._estimates.choose import estimate_rows
from jaxlogit._inference.source import Source
from jaxlogit._pools.hosts import from_all_hosts
from jaxlogit._pools.shards import is_sharded, read_shards
from jaxlogit._pools.streams import read_stream
from jaxlogit._pools.survey import Pooled
from jaxlogit._results.fit import Fit
from jaxlogit._results.model import History
from jaxlogit._results.verdicts import collinearity_note, separation_note
from jaxlogit._sweep.devices import choose_device


def fit(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    positive: Any = None,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    penalty_factors: Any = None,
    standardize: bool = False,
    sampling_weights: Any = None,
    firth: bool = False,
    init: Any = None,
    max_iterations: int = 500,
    progress: bool | None = None,
    device: Any = None,
    distributed: bool = False,
) -> Fit:
    """Fit a logistic regression to within 1e-4 standard errors, or 1e-7 up to 10,000 rows.

    Columns need no scaling. Separation and collinearity are always detected: they give a warning,
    and ±inf or NaN in place of each coefficient that has no estimate.

    Args:
        X: an array, list of rows, data frame or SciPy sparse matrix of numbers. A 1-D X is one column.
            A JAX array may be sharded by rows.
        y: any two labels, probabilities, or with `trials` the number of successes.
        intercept: whether to fit one. It comes first in `params`.
        positive: the label to model. By default, the later in sorted or categorical order.
        weights: how many times each row is repeated.
        trials: the number of trials that each row stands for.
        offset: a known term in each row's log-odds.
        alpha, l1_ratio: the objective is `nll / n + alpha * ((1 - l1_ratio) / 2 * |coef|^2 + l1_ratio * |coef|_1)`.
        penalty_factors: multiply each column's penalty. 0 leaves a column out of it.
        standardize: penalise the coefficients of columns with standard deviation 1. `params` keep X's units.
        sampling_weights: survey or inverse-probability weights, which give sandwich errors.
        firth: maximise the likelihood times Jeffreys' prior, which gives finite estimates under separation.
        init: params to start from. The answer does not depend on them.
        max_iterations: the most solver steps to take before raising `ConvergenceError`.
        progress: whether to show a bar. By default, for long work in a terminal or notebook.
        device: "cpu", "gpu", "gpu:1" or a `jax.Device`. By default, where X is, or JAX's default.
        distributed: whether the rows are this process's share. Every process of `jax.distributed` must then call.

    >>> result = jl.fit([0, 0, 0, 0, 1, 1, 1, 1], [1, 0, 0, 0, 1, 1, 1, 0])
    >>> result
    <Fit of P(y = 1), converged: intercept=-1.09861, x0=2.19722>
    >>> result.std_errors.round(4)
    array([1.1547, 1.633 ])
    """
    intercept, firth = flag(intercept, "intercept"), flag(firth, "firth")
    penalty = read_penalty(alpha, l1_ratio, penalty_factors, standardize)
    max_iterations = whole_number(max_iterations, "max_iterations", 1)
    device, sampled = choose_device(device, X), sampling_weights is not None
    if sampled and weights is not None:
        raise ValueError("weights and sampling_weights cannot be combined. Pass the one that your weights are.")
    if firth and (alpha or sampled):
        raise ValueError(
            f"firth and {'alpha' if alpha else 'sampling_weights'} cannot be combined: Firth's penalty corrects the "
            "bias of a plain likelihood. Drop one of them."
        )
    weights = sampling_weights if sampled else weights
    per_row = {"weights": weights, "sampled": sampled, "trials": trials, "offset": offset, "positive": positive}
    if flag(distributed, "distributed") or is_sharded(X):
        rows: Dataset | Pooled = read_shards(X, y, device, distributed, **per_row)
    else:
        rows = read_dataset(X, y, **per_row)
    found = estimate_rows(
        rows, intercept, device, progress, penalty=penalty, firth=firth, init=init, max_iterations=max_iterations
    )
    return _package(rows, Source.of(found, X if on_accelerator(X) and not is_sharded(X) else None), intercept, penalty)


def fit_stream(
    batches: Callable[[], Iterable[Any]],
    *,
    intercept: bool = True,
    positive: Any = None,
    alpha: float = 0.0,
    max_iterations: int = 500,
    progress: bool | None = None,
    device: Any = None,
    distributed: bool = False,
) -> Fit:
    """`fit` for data that is larger than memory. It usually reads the batches five times.

    Args:
        batches: a function that returns a fresh iterator of `(X, y)` or `(X, y, weights)`, with the same rows in the
            same order each time. A batch may be of any size, or hold one class.

    >>> X, y, _ = jl.make_data(1000, 2)
    >>> streamed = jl.fit_stream(lambda: ((X[at : at + 64], y[at : at + 64]) for at in range(0, 1000, 64)))
    >>> bool(abs(streamed.params - jl.fit(X, y).params).max() < 1e-9)
    True
    """
    intercept, device = flag(intercept, "intercept"), choose_device(device)
    penalty = read_penalty(alpha, 0.0, None, False)
    max_iterations = whole_number(max_iterations, "max_iterations", 1)
    rows = read_stream(batches, positive, device, flag(distributed, "distributed"), progress)
    found = estimate_rows(rows, intercept, device, progress, penalty=penalty, max_iterations=max_iterations)
    return _package(rows, Source.of(found), intercept, penalty)


def _package(rows: Dataset | Pooled, source: Source, intercept: bool, penalty: Penalty) -> Fit:
    found, objective, data = source.estimate, source.estimate.objective, source.estimate.objective.data
    shown, notes = slice(1 - intercept, None), []
    if found.collinear or found.separation != "none":
        names = data.features.names(True)
        if found.collinear:
            notes.append(collinearity_note(names, found.collinear))
            warn_caller(notes[-1], CollinearityWarning)
        if found.separation != "none":
            notes.append(separation_note(names, found.params, found.separation, found.collinear))
            warn_caller(notes[-1], SeparationWarning)
    path = objective.coordinates.to_params(found.path.points)
    result = Fit(
        params=found.params[shown],
        finite_params=found.finite_params[shown],
        classes=data.classes,
        history=History(
            np.arange(len(path)), (found.path.losses + found.lasso) / objective.total_weight, path[:, shown]
        ),
        has_intercept=intercept,
        has_offset=data.offset is not None,
        columns=data.features.columns,
        _formula=None,
        separation=None if penalty.alpha or found.firth else found.separation,
        log_likelihood=float(data.log_binomial - found.plain_loss),
        alpha=penalty.alpha,
        l1_ratio=penalty.l1_ratio,
        firth=found.firth,
        rows=objective.rows,
        dropped_rows=0,
        _weighting=data.weighting,
        _sandwich=None,
        _notes=tuple(notes),
        _known={},
        _source=source,
    )
    if isinstance(rows, Pooled) and rows.exchange is from_all_hosts:
        # A later pass would need every process to ask at once, and would hang if one did not.
        result.summary()
        return replace(result, _source=None)
    return result
