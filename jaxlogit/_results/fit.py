"""The result of `fit`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr, ndtri

from jaxlogit._data.options import real_number
from jaxlogit._existence.estimate import SeparationKind
from jaxlogit._results.model import Model
from jaxlogit._results.table import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Model):
    """An exact fit. `params` holds only estimates: what has none is ±inf or NaN. See `fit`."""

    separation: SeparationKind | None
    log_likelihood: float
    alpha: float
    rows: int
    _notes: tuple[str, ...]
    _errors: np.ndarray | Callable[[], np.ndarray] | str  # the covariance, how to get it, or why there is none

    __module__ = "jaxlogit"  # the name that pickles store

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_errors": self._errors if isinstance(self._errors, str) else self.covariance}

    @property
    def status(self) -> Literal["converged", "separated"]:
        return "separated" if self.separation in ("quasi", "complete") else "converged"

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        """The covariance of `params`, with NaN for those that are not finite."""
        if isinstance(self._errors, str):
            raise ValueError(self._errors)
        covariance = self._errors() if callable(self._errors) else self._errors
        covariance.flags.writeable = False
        return covariance

    @property
    def std_errors(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())

    @property
    def p_values(self) -> np.ndarray:
        """Two-sided Wald tests of each param being 0."""
        return 2 * ndtr(-np.abs(self.params / self.std_errors))

    def conf_int(self, level: float = 0.95, method: str = "wald") -> np.ndarray:
        """Lower and upper confidence limits, in a row for each param."""
        if method != "wald":
            raise ValueError(f"method must be 'wald', but is {method!r}.")
        quantile = -ndtri((1 - real_number(level, "level", 0, 1, above=True)) / 2)
        return self.params[:, None] + np.outer(self.std_errors, [-quantile, quantile])

    def summary(self, level: float = 0.95) -> Summary:
        """The estimates with their errors, tests and intervals, for a terminal or a notebook."""
        status = f"{self.separation} separation" if self.status == "separated" else self.status
        likelihood = "supremum of the log-likelihood" if self.status == "separated" else "log-likelihood"
        ridge = f", ridge alpha {self.alpha:g}" if self.alpha else ""
        heading = [
            f"Logistic regression of {self._headline()} against {self.classes[0]!r}",
            f"{self.rows:,} rows, {status}{ridge}, {likelihood} {self.log_likelihood:,.6f}",
        ]
        columns = {"": self.names, "estimate": [f"{value:.6g}" for value in self.params]}
        if isinstance(self._errors, str):
            notes = [*self._notes, self._errors]
        else:
            notes, (lower, upper) = list(self._notes), self.conf_int(level).T
            p_values = self.p_values
            columns |= {
                "std error": _cells(self.std_errors, ".6g"),
                "z": _cells(self.params / self.std_errors, ".2f"),
                "p-value": np.where(p_values < 1e-300, "<1e-300", _cells(p_values, ".3g")).tolist(),
                f"{level * 100:g}% lower": _cells(lower, ".6g"),
                f"{level * 100:g}% upper": _cells(upper, ".6g"),
            }
        return Summary(heading, list(columns), [list(row) for row in zip(*columns.values(), strict=True)], notes)

    def __repr__(self) -> str:
        return f"<Fit of {self._headline()}, {self.status}: {self._shown_params()}>"


def _cells(values: np.ndarray, style: str) -> list[str]:
    return ["" if np.isnan(value) else format(value, style) for value in values]
