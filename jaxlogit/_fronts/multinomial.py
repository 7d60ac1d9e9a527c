"""`fit_multinomial`: softmax regression."""

import functools
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset, read_weights
from jaxlogit._data.features import read_features
from jaxlogit._data.labels import read_classes
from jaxlogit._data.options import flag, whole_number
from jaxlogit._data.penalty import read_penalty
from jaxlogit._data.values import require_same_index
from jaxlogit._errors import CollinearityWarning, SeparationWarning, warn_caller
from jaxlogit._estimates.multinomial import MultinomialEstimate, estimate_multinomial
from jaxlogit._estimates.penalised import Penalised
from jaxlogit._results import refusals
from jaxlogit._results.multinomial import MultinomialFit
from jaxlogit._results.verdicts import collinearity_note, separation_note
from jaxlogit._solvers.curvature import MOST_COLUMNS
from jaxlogit._solvers.outcome import Brief
from jaxlogit._sweep.blas import one_blas_thread
from jaxlogit._sweep.devices import choose_device, computing_on, require_memory
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.prepare import prepare
from jaxlogit._sweep.progress import progress_bar


def fit_multinomial(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    penalty_factors: Any = None,
    standardize: bool = False,
    max_iterations: int = 500,
    progress: bool | None = None,
    device: Any = None,
) -> MultinomialFit:
    """`fit` for two or more classes, with its options, its accuracy and its verdicts.

    Without a penalty, the first class is the baseline and has no row in `params`. With one, every class has a
    row and is penalised alike, and the intercepts sum to 0.

    >>> counts = jl.fit_multinomial([0, 0, 0, 1, 1, 1], ["a", "b", "c"] * 2, weights=[1, 1, 1, 1, 2, 4])
    >>> counts.predict_proba([1]).round(3)
    array([[0.143, 0.286, 0.571]])
    """
    intercept, penalty = flag(intercept, "intercept"), read_penalty(alpha, l1_ratio, penalty_factors, standardize)
    max_iterations, device = whole_number(max_iterations, "max_iterations", 1), choose_device(device, X)
    features = read_features(X)
    features.require_rows()
    features.require_params(intercept)
    require_same_index(X=X, y=y, weights=weights)
    weights, weighting = read_weights(weights, features.rows, sampled=False)
    codes, classes = read_classes(y, features.rows, weights)
    data, count = Dataset(features, codes, weights, None, repeats=weights, weighting=weighting), len(classes)
    data.require_weight()
    if not penalty.alpha and features.width * (count - 1) > MOST_COLUMNS:
        raise ValueError(
            f"X's {features.width:,} columns and y's {count:,} classes need a dense Hessian of more than "
            f"{MOST_COLUMNS:,} coefficients, which is the limit. With alpha above 0 there is none."
        )
    require_memory(8 * count * (6 * features.rows + 20 * features.width), None, "The fit", "Use fewer classes.")
    with (
        computing_on(device),
        progress_bar(progress, "fit", "passes") as advance,
        one_blas_thread(),
        np.errstate(all="ignore"),
    ):
        objective = prepare(data, intercept, device)
        brief = Brief.of(objective, features.free(intercept), max_iterations, advance)
        if penalty.alpha:
            problem = Penalised.of(objective, count, brief, penalty)
            reached = problem.solve(penalty.alpha)
            finite = params = objective.coordinates.to_params(problem.solver.shaped(reached.point).T)
            unpenalised = np.r_[True, penalty.factors_for(features.width) == 0]
            params[:, unpenalised] -= params[:, unpenalised].mean(axis=0)
            loss, found = float(reached.sums.loss), None
        else:
            found = estimate_multinomial(objective, brief, count)
            params, finite, loss = found.params[1:], found.finite_params[1:], found.loss
    shown = slice(1 - intercept, None)
    refusal = refusals.PENALISED if not found else refusals.FRACTIONAL if weighting == "fractional" else None
    return MultinomialFit(
        params=params[:, shown],
        finite_params=finite[:, shown],
        classes=classes,
        has_intercept=intercept,
        columns=features.columns,
        separation=found.separation if found else None,
        log_likelihood=-loss,
        alpha=penalty.alpha,
        l1_ratio=penalty.l1_ratio,
        rows=features.rows,
        _observations=float(data.copies().sum()),
        _rank=(features.width + intercept - len(found.collinear)) * (count - 1) if found and not refusal else 0,
        _notes=_warn(found, features.names(True), classes) if found else (),
        _errors=functools.partial(_covariance, found, objective, shown) if found and not refusal else str(refusal),
    )


def _warn(found: MultinomialEstimate, names: tuple[str, ...], classes: tuple[Any, ...]) -> tuple[str, ...]:
    notes = []
    if found.collinear:
        notes.append(collinearity_note(names, found.collinear))
        warn_caller(notes[-1], CollinearityWarning)
    if found.separation != "none":
        labelled, params = [f"{label}: {name}" for label in classes for name in names], found.params.copy()
        params[:, list(found.collinear)] = 0
        notes.append(separation_note(labelled, params.ravel(), found.separation, (), firth=False))
        warn_caller(notes[-1], SeparationWarning)
    return tuple(notes)


def _covariance(found: MultinomialEstimate, objective: Objective, shown: slice) -> np.ndarray:
    with computing_on(objective.device), one_blas_thread(), np.errstate(all="ignore"):
        whitener = found.whitener()
    by_class = whitener.reshape(*found.point.shape, whitener.shape[1]).T
    finite = np.isfinite(found.params[1:, shown]).ravel()
    root = objective.coordinates.to_params(by_class)[:, 1:, shown].reshape(len(by_class), len(finite))
    return np.where(np.outer(finite, finite), root.T @ root, np.nan)
