"""The result of `fit_multinomial`."""

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import jax
import numpy as np
from scipy.special import softmax

from jaxlogit._data.features import read_features
from jaxlogit._errors import ConvergenceError
from jaxlogit._estimates.binary import SeparationKind
from jaxlogit._inference.wald import normal_quantile, wald_columns, wald_limits, wald_p_values
from jaxlogit._results.estimates import Estimates
from jaxlogit._results.named import Named
from jaxlogit._results.reports import penalty_words
from jaxlogit._results.state import Stored
from jaxlogit._sweep.scans import linear_predictor


@dataclass(frozen=True, eq=False, repr=False)
class MultinomialFit(Named, Stored):
    """`params` has a row for each class but the first, which is the baseline; or for every class, if penalised."""

    params: np.ndarray
    finite_params: np.ndarray
    classes: tuple[Any, ...]
    has_intercept: bool
    columns: tuple[str, ...] | None
    separation: SeparationKind | None
    log_likelihood: float
    alpha: float
    l1_ratio: float
    rows: int
    _observations: float
    _rank: int
    _notes: tuple[str, ...]
    _errors: np.ndarray | Callable[[], np.ndarray] | str  # the covariance, how to get it, or why there is none

    __module__ = "jaxlogit"  # the name that pickles store

    def __getstate__(self) -> dict[str, Any]:
        errors = "The errors need the training rows, which had changed when this fit was saved. Fit again."
        with contextlib.suppress(ValueError, ConvergenceError):
            errors = self._errors if isinstance(self._errors, str) else self.covariance  # type: ignore[assignment]
        return super().__getstate__() | {"_errors": errors}

    def __repr__(self) -> str:
        return f"<MultinomialFit of {len(self.classes)} classes on {self.coef.shape[1]:,} columns, {self.status}>"

    @property
    def intercept(self) -> np.ndarray:
        return self.params[:, 0] if self.has_intercept else np.zeros(len(self.params))

    @property
    def status(self) -> Literal["converged", "separated"]:
        return "separated" if self.separation in ("quasi", "complete") else "converged"

    def decision_function(self, X: Any) -> Any:
        """Each row's log-probability of each class, up to a constant for the row."""
        features = read_features(X, self.columns)
        features.require_width(self.coef.shape[1])
        params = np.pad(self.finite_params, [(len(self.classes) - len(self.params), 0), (1 - self.has_intercept, 0)])
        return linear_predictor(features, params[:, 1:].T, params[:, 0])

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes`."""
        margins = self.decision_function(X)
        with jax.enable_x64(True):
            return (softmax if isinstance(margins, np.ndarray) else jax.nn.softmax)(margins, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        return np.array(self.classes)[np.asarray(self.decision_function(X)).argmax(axis=1)]

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        """Of `params.ravel()`, with NaN for those that are not finite."""
        if isinstance(self._errors, str):
            raise ValueError(self._errors)
        return self._errors() if callable(self._errors) else self._errors

    @property
    def std_errors(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal()).reshape(self.params.shape)

    @property
    def p_values(self) -> np.ndarray:
        return wald_p_values(self.params, self.std_errors)

    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """Wald's lower and upper limits, along a last axis."""
        return wald_limits(self.params, self.std_errors, normal_quantile(level))

    @property
    def deviance(self) -> float:
        return -2 * self.log_likelihood

    @property
    def aic(self) -> float:
        return self._criterion(2)

    @property
    def bic(self) -> float:
        return self._criterion(math.log(self._observations))

    def _criterion(self, price: float) -> float:
        if not self._rank:
            raise ValueError("AIC and BIC have no meaning for a penalised fit, or under fractional weights.")
        return self.deviance + price * self._rank

    def summary(self, level: float = 0.95) -> Estimates:
        quantile = normal_quantile(level)
        names = [f"{label}: {name}" for label in self.classes[-len(self.params) :] for name in self.names]
        against = "" if self.alpha else f" against {self.classes[0]!r}"
        status = f"{self.separation} separation" if self.status == "separated" else self.status
        heading = [
            f"Multinomial logistic regression of {len(self.classes)} classes{against}",
            f"{self.rows:,} rows, {status}{penalty_words(self.alpha, self.l1_ratio)}, "
            f"log-likelihood {self.log_likelihood:,.6f}",
        ]
        columns, refusal = {"estimate": self.params.ravel()}, self._errors if isinstance(self._errors, str) else None
        if not refusal:
            columns |= wald_columns(self.params.ravel(), self.std_errors.ravel(), quantile)
        notes = [*self._notes, *filter(None, [refusal])]
        return Estimates(names, float(level), columns, "estimate", heading, notes, refusal)
