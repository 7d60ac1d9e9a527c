"""`fit_path`: a sequence of penalties, and the choice among them by cross-validation."""

from typing import Any

import numpy as np

from jaxlogit._data.dataset import read_dataset
from jaxlogit._data.folds import read_folds
from jaxlogit._data.options import flag, real_number, whole_number
from jaxlogit._data.penalty import read_penalty
from jaxlogit._data.values import read_numbers, require
from jaxlogit._estimates.paths import Paths
from jaxlogit._inference.totals import totals_of
from jaxlogit._results.path import Path
from jaxlogit._sweep.blas import one_blas_thread
from jaxlogit._sweep.devices import choose_device, computing_on, require_memory
from jaxlogit._sweep.prepare import prepare
from jaxlogit._sweep.progress import progress_bar


def fit_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 1.0,
    alphas: Any = None,
    cv: Any = None,
    min_ratio: float | None = None,
    penalty_factors: Any = None,
    standardize: bool = False,
    intercept: bool = True,
    positive: Any = None,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    groups: Any = None,
    seed: int = 0,
    max_iterations: int = 500,
    progress: bool | None = None,
    device: Any = None,
) -> Path:
    """`fit` at each of many penalties, as exactly and far sooner. It has `fit`'s options, and:

    Args:
        alphas: the penalties, or how many. By default 100, falling geometrically from the least that makes
            every penalised coefficient 0.
        min_ratio: the last of those as a share of the first: 1e-4, or 1e-2 if columns outnumber rows.
        cv: a number of folds, stratified by class and shuffled by `seed`; or a scikit-learn splitter, which
            gets `groups`; or pairs of training and held-out row positions.

    >>> X, y, _ = jl.make_data(300, 20)
    >>> path = jl.fit_path(X, y, cv=5)
    >>> int(path.nonzero[0]), path.best.alpha <= path.one_se.alpha
    (0, True)
    """
    penalty, intercept = read_penalty(1.0, l1_ratio, penalty_factors, standardize), flag(intercept, "intercept")
    max_iterations, device = whole_number(max_iterations, "max_iterations", 1), choose_device(device, X)
    data = read_dataset(X, y, weights=weights, trials=trials, offset=offset, positive=positive)
    data.require_trainable(intercept)
    alphas, count, width = *_read_alphas(alphas, min_ratio), data.features.width
    if min_ratio is None:
        min_ratio = 1e-2 if width > data.live_rows() else 1e-4
    min_ratio = real_number(min_ratio, "min_ratio", 0, 1, above=True)
    require_memory(24 * count * width, None, f"A path of {count:,} alphas", "Ask for fewer.")
    folds = read_folds(cv, data, whole_number(seed, "seed", 0), X, y, groups)
    with (
        computing_on(device),
        one_blas_thread(),
        np.errstate(all="ignore"),
        progress_bar(progress, "path", "fits", count * (1 + len(folds))) as advance,
    ):
        objective = prepare(data, intercept, device)
        paths = Paths(objective, penalty, intercept, max_iterations, advance)
        if alphas is None:
            alphas = paths.top() * np.geomspace(1, min_ratio, count)
        points, losses, penalties = paths.on_all_rows(alphas)
        cv_loss, cv_error = paths.cross_validate(alphas, folds) if folds else (None, None)
        totals = totals_of(objective, paths.brief(objective))
    return Path(
        alphas=alphas,
        params=objective.coordinates.to_params(points)[:, 1 - intercept :],
        log_likelihood=data.log_binomial - losses,
        l1_ratio=penalty.l1_ratio,
        classes=data.classes,
        has_intercept=intercept,
        has_offset=data.offset is not None,
        columns=data.features.columns,
        rows=data.features.rows,
        cv_loss=cv_loss,
        cv_error=cv_error,
        _objective=(losses + alphas * penalties) / objective.total_weight,
        _weighting=data.weighting,
        _totals=totals,
    )


def _read_alphas(alphas: Any, min_ratio: Any) -> tuple[np.ndarray | None, int]:
    if np.ndim(alphas) == 0:
        return None, 100 if alphas is None else whole_number(alphas, "alphas, unless it is a list,", 1)
    if min_ratio is not None:
        raise ValueError("min_ratio has no meaning with a list of alphas. Drop one of them.")
    alphas = read_numbers(alphas, "alphas").copy()
    require(alphas > 0, alphas, "alphas", "must be above 0; for no penalty, use fit")
    if not len(alphas):
        raise ValueError("alphas is empty. Pass at least one, or leave it out.")
    return alphas, len(alphas)
