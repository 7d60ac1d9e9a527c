"""A drop-in for `sklearn.linear_model.LogisticRegression`. It needs the `sklearn` extra."""

from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model._base import SparseCoefMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from jaxlogit._data.features import is_sparse, read_features
from jaxlogit._data.options import real_number
from jaxlogit._fronts.fit import fit
from jaxlogit._fronts.multinomial import fit_multinomial
from jaxlogit._likelihood.by_hand import probabilities
from jaxlogit._sweep.scans import linear_predictor

__all__ = ["LogisticRegression"]

# Passes find NaN at no extra cost, so scikit-learn is asked to look only after one has failed.
_READING: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": False}


class LogisticRegression(ClassifierMixin, SparseCoefMixin, BaseEstimator):
    """scikit-learn's model, with its defaults, solved exactly.

    The penalty is `C`, `l1_ratio` and the older `penalty`; or the newer `alpha`, which is 1 / C. The arguments that
    steer scikit-learn's solvers are accepted and change nothing. Without a penalty, `coef_` is ±inf or NaN where the
    data has no estimate, and predictions still work.

    >>> model = jl.sklearn.LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.predict([[2.5]]).tolist(), model.coef_.round(3)
    (['yes'], array([[0.958]]))
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        alpha: float | None = None,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.alpha = alpha
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LogisticRegression":
        strength, l1_ratio = self._penalty()
        X, y = validate_data(self, X, y, skip_check_array=_is_plain(X, y), **_READING)
        self.classes_, codes = _encode(y)
        weights = None
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        if self.class_weight is not None:
            by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=y, sample_weight=weights)
            weights = np.where(np.isfinite(by_class), by_class, 0)[codes] * (1 if weights is None else weights)
        total = len(y) if weights is None else weights.sum()
        if not total > 0:
            raise ValueError("sample_weight and class_weight leave every weight zero. Give some rows more.")
        options: Any = {
            "weights": weights,
            "intercept": self.fit_intercept,
            "alpha": strength / total,
            "l1_ratio": l1_ratio,
        }
        try:
            result: Any = (fit if len(self.classes_) == 2 else fit_multinomial)(X, codes, **options)
        except ValueError:
            assert_all_finite(X, input_name="X")
            raise
        params, finite = (self._by_class(result, values) for values in (result.params, result.finite_params))
        self.intercept_, self.coef_ = params[:, 0], np.ascontiguousarray(params[:, 1:])
        self._stand_in = None if np.isfinite(params[:, 1:]).all() and result.status == "converged" else finite
        self.n_iter_ = np.array(
            [max(len(result.history.step) - 1, 1) if len(self.classes_) == 2 else 1], dtype=np.int32
        )
        return self

    def _penalty(self) -> tuple[float, float]:
        ratios = {"deprecated": self.l1_ratio, "elasticnet": self.l1_ratio, "l1": 1.0, "l2": 0.0, None: 0.0}
        if self.penalty not in ratios:
            raise ValueError(f"penalty must be 'l1', 'l2', 'elasticnet' or None, but is {self.penalty!r}.")
        if self.alpha is not None and self.C != 1:
            raise ValueError("alpha and C cannot be combined, since alpha is 1 / C. Pass one of them.")
        if self.alpha is not None:
            strength = real_number(self.alpha, "alpha", 0)
        else:
            strength = 0.0 if np.inf == self.C else 1 / real_number(self.C, "C", 0, above=True)
        return (strength, ratios[self.penalty] or 0.0) if strength and self.penalty else (0.0, 0.0)

    def _by_class(self, result: Any, params: np.ndarray) -> np.ndarray:
        """A row for each class, or one for two, with the intercept first."""
        params = np.atleast_2d(params)
        params = np.hstack([np.zeros((len(params), 1 - result.has_intercept)), params])
        if len(self.classes_) == 2:
            return params
        if len(params) < len(result.classes):  # from a baseline to scikit-learn's rows, which sum to zero
            params = np.pad(params, [(1, 0), (0, 0)])
            with np.errstate(invalid="ignore"):
                params = np.where(np.isfinite(params).all(axis=0), params - params.mean(axis=0), np.nan)
        every = np.zeros((len(self.classes_), params.shape[1]))
        every[:, 0] = -np.inf  # for a class that has no weight
        every[list(result.classes)] = params
        return every

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, skip_check_array=_is_plain(X), **_READING)
        coef: Any = self.coef_
        coef, intercept = coef.toarray() if is_sparse(coef) else coef, self.intercept_
        if (stand_in := getattr(self, "_stand_in", None)) is not None:
            coef, intercept = stand_in[:, 1:], stand_in[:, 0]
        try:
            return linear_predictor(read_features(X), coef[0] if len(coef) == 1 else coef.T, 0.0) + intercept
        except ValueError:
            assert_all_finite(X, input_name="X")
            raise

    def predict(self, X: Any) -> np.ndarray:
        margins = self.decision_function(X)
        return self.classes_[(margins > 0).astype(np.intp) if margins.ndim == 1 else margins.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        margins = self.decision_function(X)
        if margins.ndim == 2:
            return softmax(margins, axis=1)
        both = np.empty((len(margins), 2))
        both[:, 0], both[:, 1] = -margins, margins
        return probabilities(both, out=both)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        margins = self.decision_function(X)
        return log_expit(np.multiply.outer(margins, [-1, 1])) if margins.ndim == 1 else log_softmax(margins, axis=1)


def _is_plain(X: Any, *labels: Any) -> bool:
    """Whether scikit-learn's conversions would change nothing. They take half as long as a small fit."""
    plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in _READING["dtype"]
    return plain and all(
        type(y) is np.ndarray and y.shape == (len(X),) and y.dtype.kind in "biuf" and np.isfinite(y).all()
        for y in labels
    )


def _encode(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two numeric classes need no sort, which would take as long as the fit."""
    if y.dtype.kind in "biuf":
        ends = np.array([y.min(), y.max()])
        if (
            ends[0] < ends[1]
            and (ends.astype(float) % 1 == 0).all()
            and ((codes := y == ends[1]) | (y == ends[0])).all()
        ):
            return ends, codes.view(np.int8)
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)
