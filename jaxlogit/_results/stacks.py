"""The results of `fit_many` and `Fit.bootstrap`: a row for each fit."""

from dataclasses import dataclass

import numpy as np

from jaxlogit._data.labels import Classes
from jaxlogit._data.options import real_number
from jaxlogit._errors import SeparationWarning, warn_caller
from jaxlogit._results.state import Stored


@dataclass(frozen=True, eq=False, repr=False)
class _Stack(Stored):
    names: list[str]
    params: np.ndarray
    status: np.ndarray  # "converged", "separated" or "failed"

    @property
    def separated(self) -> int:
        return int(np.count_nonzero(self.status == "separated"))

    @property
    def failed(self) -> int:
        """The number that have one class or did not converge."""
        return int(np.count_nonzero(self.status == "failed"))

    def _counts(self) -> str:
        converged = len(self.status) - self.separated - self.failed
        return f"{converged:,} converged, {self.separated:,} separated, {self.failed:,} failed"


@dataclass(frozen=True, eq=False, repr=False)
class Fits(_Stack):
    """What `fit_many` returns. A row of `params` follows the rules of `Fit.params`, and is NaN if its fit failed."""

    classes: Classes
    log_likelihood: np.ndarray
    _errors: np.ndarray | str  # or why there are none

    __module__ = "jaxlogit"  # the name that pickles store

    @property
    def std_errors(self) -> np.ndarray:
        if isinstance(self._errors, str):
            raise ValueError(self._errors)
        return self._errors

    def __repr__(self) -> str:
        return f"<{len(self.status):,} fits of P(y = {self.classes[1]!r}): {self._counts()}>"


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(_Stack):
    """What `Fit.bootstrap` returns."""

    __module__ = "jaxlogit"

    def conf_int(self, level: float = 0.95) -> np.ndarray:
        """Percentile limits, in a row for each param. It warns if some replicates have no finite estimate.

        An infinite replicate counts at its end, and one of unsettled sign at both. A replicate that failed, or in
        which the column is collinear, is left out.
        """
        tail = (1 - real_number(level, "level", 0, 1, above=True)) / 2
        estimated = ~np.isnan(self.params).all(axis=0)
        if (lacking := np.count_nonzero(~np.isfinite(self.params[:, estimated]).all(axis=1))) or self.failed:
            warn_caller(
                f"{lacking or self.failed:,} of {len(self.status):,} replicates lack a finite estimate for some param "
                f"({self._counts()}). Infinite ones count towards the limits, and failed or collinear ones are left "
                "out. For finite replicates, fit with firth=True.",
                SeparationWarning,
            )
        limits, huge = np.full((len(self.names), 2), np.nan), 1e300  # interpolating to inf would give NaN
        for entry in np.flatnonzero(estimated):
            values = self.params[~np.isnan(self.params[:, entry]) | (self.status == "separated"), entry]
            for end, (share, unsettled) in enumerate([(tail, -huge), (1 - tail, huge)]):
                limits[entry, end] = np.quantile(np.nan_to_num(values, nan=unsettled).clip(-huge, huge), share)
        return np.where(np.abs(limits) > 1e250, np.copysign(np.inf, limits), limits)

    def __repr__(self) -> str:
        return f"<Bootstrap of {len(self.status):,} replicates: {self._counts()}>"
