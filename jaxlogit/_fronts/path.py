"""`fit_path`: a sequence of penalties, and the choice among them by cross-validation."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxlogit._data.dataset import read_dataset
from jaxlogit._data.folds import read_folds
from jaxlogit._data.options import flag, real_number, whole_number
from jaxlogit._data.penalty import read_penalty
from jaxlogit._data.values import read_numbers, require
from jaxlogit._errors import located
from jaxlogit._estimates.penalised import Penalised
from jaxlogit._inference.totals import totals_of
from jaxlogit._results.path import Path
from jaxlogit._solvers.outcome import Brief
from jaxlogit._sweep.blas import one_blas_thread
from jaxlogit._sweep.blocks import as_laid_out
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import choose_device, computing_on, require_memory
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.prepare import objective_for
from jaxlogit._sweep.progress import progress_bar

LEAST_L1_RATIO = 1e-3  # a ridge has no alpha at which all is zero, so its path starts where this one's would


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
    free, total = np.r_[intercept, np.ones(width, dtype=bool)], count * (1 + len(folds))

    with (
        computing_on(device),
        one_blas_thread(),
        np.errstate(all="ignore"),
        progress_bar(progress, "path", "fits", total) as advance,
    ):
        coordinates, data = Coordinates.suited_to(data, intercept), as_laid_out(data, device)

        def on_rows(rows: Any) -> Objective:
            """Folds are weights on the one X."""
            counts = np.bincount(rows, minlength=data.features.rows)
            return objective_for(replace(data, weights=data.weights_or_ones() * counts), coordinates, 0.0, device)

        def problem_of(objective: Objective) -> Penalised:
            objective.data.require_trainable(intercept)
            return Penalised.of(objective, 1, Brief.of(objective, free, max_iterations, lambda _: None), penalty)

        objective = objective_for(data, coordinates, 0.0, device)
        whole = problem_of(objective)
        if alphas is None:
            alphas = _top(objective, whole, penalty) * np.geomspace(1, min_ratio, count)
        order = np.argsort(-alphas, kind="stable")
        points, losses, penalties = np.empty((count, width + 1)), np.empty(count), np.empty(count)
        for at, reached in zip(order, whole.path(alphas[order]), strict=True):
            points[at], losses[at], penalties[at] = reached.point, reached.sums.loss, whole.unit.at(reached.point)
            advance(1)
        held_out, sizes = np.empty((len(folds), count)), np.empty(len(folds))
        for fold, (train, test) in enumerate(folds):
            with located(f"In fold {fold} of cv"):
                problem, scored = problem_of(on_rows(train)), on_rows(test)
                scored.data.require_weight()
            sizes[fold] = scored.total_weight
            for at, reached in zip(order, problem.path(alphas[order]), strict=True):
                held_out[fold, at] = scored.plain_sums(reached.point).loss / scored.total_weight
                advance(1)
        totals = totals_of(objective, Brief.of(objective, free, max_iterations, lambda _: None))

    cv_loss = cv_error = None
    if folds:
        cv_loss = np.average(held_out, 0, sizes)
        cv_error = np.sqrt(np.average((held_out - cv_loss) ** 2, 0, sizes) / (len(folds) - 1 or np.nan))
    return Path(
        alphas=alphas,
        params=coordinates.to_params(points)[:, 1 - intercept :],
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


def _top(objective: Objective, problem: Penalised, penalty: Any) -> float:
    per_alpha = problem.unit.lasso
    if penalty.l1_ratio < LEAST_L1_RATIO:  # from the ridge's strengths, which are factor * unit ** 2
        factors = np.r_[0, penalty.factors_for(objective.data.features.width)] * objective.total_weight
        per_alpha = LEAST_L1_RATIO * np.sqrt(problem.unit.ridge * factors / (1 - penalty.l1_ratio))
    if not (top := problem.largest_alpha(per_alpha)):
        raise ValueError("No penalised column is related to y at all, so every alpha gives zeros. Pass alphas= to see.")
    return top * (1 + 1e-9)  # so that rounding lets nothing in
