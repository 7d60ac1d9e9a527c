"""The result of `fit`, and the statistics that it offers or refuses."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from jaxlogit._data.dataset import Weighting
from jaxlogit._data.features import on_accelerator
from jaxlogit._data.options import one_of, whole_number
from jaxlogit._errors import ConvergenceError
from jaxlogit._estimates.binary import SeparationKind
from jaxlogit._inference import diagnostics, effects, intervals
from jaxlogit._inference.clusters import read_clusters
from jaxlogit._inference.comparison import LikelihoodRatioTest, ratio_test
from jaxlogit._inference.covariance import Covariance, clustered, default_covariance, sandwich
from jaxlogit._inference.resampling import resample
from jaxlogit._inference.source import Source
from jaxlogit._inference.wald import normal_quantile, wald_limits, wald_p_values
from jaxlogit._profiles.profile import Profile
from jaxlogit._results import refusals, reports
from jaxlogit._results.estimates import Estimates
from jaxlogit._results.model import Model
from jaxlogit._results.stacks import Bootstrap
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.scans import beside, scan


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Model):
    """An exact fit. `params` holds only estimates: what has none is ±inf or NaN. See `fit`."""

    separation: SeparationKind | None
    log_likelihood: float
    alpha: float
    l1_ratio: float
    firth: bool
    rows: int
    dropped_rows: int
    _weighting: Weighting
    _sandwich: str | None  # describes the covariance, if it is a robust one
    _notes: tuple[str, ...]
    _known: dict[Any, Any]  # statistics that needed the rows, as plain data
    _source: Source | None  # None after loading

    __module__ = "jaxlogit"  # the name that pickles store

    def __getstate__(self) -> dict[str, Any]:
        with contextlib.suppress(ValueError, ConvergenceError):  # X has changed; the estimates are still worth saving
            self.summary()  # all that it computes becomes known
        return super().__getstate__() | {"_source": None}

    def __copy__(self) -> "Fit":
        return self

    def __deepcopy__(self, memo: Any) -> "Fit":
        return self  # it is immutable, and a copy by way of the stored state would lose the rows

    def __repr__(self) -> str:
        return f"<Fit of {self._headline()}, {self.status}: {self._shown_params()}>"

    @property
    def status(self) -> Literal["converged", "separated"]:
        return "separated" if self.separation in ("quasi", "complete") else "converged"

    # Errors, tests and intervals

    @functools.cached_property
    def covariance(self) -> np.ndarray:
        """The covariance of `params`, with NaN for those that are not finite."""
        finite = np.isfinite(self.params)
        covariance = np.where(
            np.outer(finite, finite), self._covariance().of_params()[self._shown, self._shown], np.nan
        )
        covariance.flags.writeable = False
        return covariance

    @property
    def std_errors(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())

    @property
    def p_values(self) -> np.ndarray:
        """Two-sided tests of each param being 0: Wald's or, for a Firth fit, the penalised likelihood ratio."""
        if not self.firth:
            return wald_p_values(self.params, self.std_errors)
        refusals.require_errors(self)
        return self._profiled("p_values", "A likelihood-ratio p-value", intervals.ratio_p_values)

    def conf_int(self, level: float = 0.95, method: str = "wald") -> np.ndarray:
        """Lower and upper confidence limits, in a row for each param. `method` is "wald" or "profile"."""
        quantile = normal_quantile(level)
        if one_of(method, "method", ("wald", "profile")) == "wald":
            return wald_limits(self.params, self.std_errors, quantile)
        refusals.require_likelihood(self, "A profile interval", classical=True)
        limits = functools.partial(intervals.profile_limits, quantile=quantile)
        return self._profiled(("limits", float(level)), "A profile interval", limits)

    def robust(self, kind: str | None = None, *, clusters: Any = None) -> "Fit":
        """This fit with a sandwich covariance: "HC0", "HC1" (the default) or "HC3", or HC1 by `clusters`.

        `clusters` has a label for each row or, for a formula, may name a column.
        """
        kind = one_of("HC1" if kind is None else kind, "kind", ("HC0", "HC1", "HC3"))
        if clusters is not None and kind != "HC1":
            raise ValueError(f"kind={kind!r} cannot be combined with clusters, whose errors are HC1. Drop one of them.")
        refusals.require_robust(self)
        with self._reading("A robust covariance") as source:
            if clusters is None:
                covariance = sandwich(source, kind)
            else:
                covariance, count = clustered(source, read_clusters(clusters, source.data, source.table))
                kind = f"HC1 over {count:,} clusters"
        return replace(self, _sandwich=kind, _known={"covariance": covariance._asdict()})

    def bootstrap(
        self, replicates: int, seed: int = 0, *, clusters: Any = None, progress: bool | None = None
    ) -> Bootstrap:
        """Refit to observations drawn with replacement, or to whole `clusters`, given as for `robust`."""
        replicates, seed = whole_number(replicates, "replicates", 1), whole_number(seed, "seed", 0)
        refusals.require_bootstrap(self, clusters)
        with self._reading("The bootstrap") as source:
            codes = None if clusters is None else read_clusters(clusters, source.data, source.table)
            found = resample(source, replicates, seed, codes, progress)
        return Bootstrap(self.names, found.params[:, self._shown], found.status)

    def lr_test(self, smaller: "Fit") -> LikelihoodRatioTest:
        """The likelihood-ratio test of a `smaller` model of the same rows, which must be nested in this one."""
        if not isinstance(smaller, Fit):
            raise TypeError(f"smaller must be a Fit, but is a {type(smaller).__name__}. Pass what fit gave.")
        for model in (self, smaller):
            refusals.require_likelihood(model, "A likelihood-ratio test", classical=True)
        if self.firth != smaller.firth:
            raise ValueError("One fit has firth=True and the other does not. Fit both in the same way.")
        with self._reading("A likelihood-ratio test") as larger, smaller._reading("A likelihood-ratio test") as other:
            return ratio_test(larger, other)

    def predict_interval(self, X: Any, offset: Any = None, level: float = 0.95) -> Any:
        """Lower and upper confidence limits for each row's probability, by the delta method on the log-odds."""
        quantile, covariance = normal_quantile(level), self._covariance()
        refusals.require_finite_estimate(self, "An interval for a probability")
        features, offset = self._read(X, offset)
        margins = np.asarray(self._margins(features, offset), dtype=np.float64)
        whiten = covariance.coordinates.multiplier(covariance.root)
        errors = np.concatenate(list(scan(features, lambda cells, _: np.linalg.norm(whiten(cells), axis=1))))
        limits = expit(wald_limits(margins, errors, quantile))
        return beside(features.matrix, limits) if on_accelerator(features.matrix) else limits

    # Tables

    def summary(self, level: float = 0.95, method: str | None = None) -> Estimates:
        """The estimates with their errors, tests and intervals. `method` is `conf_int`'s; for Firth, "profile"."""
        return reports.summary(self, level, method)

    def odds_ratios(self, level: float = 0.95, method: str | None = None) -> Estimates:
        """exp(params), with the limits and tests of `summary`. The intercept's is the baseline odds."""
        return reports.odds_ratios(self, level, method)

    def marginal_effects(self, level: float = 0.95) -> Estimates:
        """How the probability changes with each column, or a formula's variable, on average over the fitted rows."""
        quantile = normal_quantile(level)
        refusals.require_finite_estimate(self, "A marginal effect")
        with self._reading("A marginal effect") as source:
            if self._formula is None or source.table is None:
                found = effects.column_effects(source)
            else:
                found = effects.variable_effects(source, self._formula, source.table)
        return reports.marginal_effects(self, found, level, quantile)

    # Goodness of fit

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood's gap to that of a model that fits each row exactly."""
        return max(2 * (self._totals()["saturated"] - self.log_likelihood), 0.0)

    @property
    def null_deviance(self) -> float:
        """The deviance of the model with only the offset and, if this one has it, the intercept."""
        return max(2 * (self._totals()["saturated"] - self._totals()["null"]), 0.0)

    @property
    def aic(self) -> float:
        refusals.require_likelihood(self, "AIC")
        return 2 * self._totals()["rank"] - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        refusals.require_likelihood(self, "BIC")
        return math.log(self._totals()["observations"]) * self._totals()["rank"] - 2 * self.log_likelihood

    def pseudo_r2(self, kind: str = "mcfadden") -> float:
        """McFadden's, "cox-snell" or "nagelkerke". Each trial counts as a row, so grouping changes none."""
        kind, totals = one_of(kind, "kind", ("mcfadden", "cox-snell", "nagelkerke")), self._totals()
        gain, null_loss = self.log_likelihood - totals["null"], totals["binomial"] - totals["null"]
        if kind == "mcfadden":
            return gain / null_loss
        cox_snell, ceiling = -np.expm1(-2 * np.array([gain, null_loss]) / totals["trials"])
        return float(cox_snell if kind == "cox-snell" else cox_snell / ceiling)

    def leverage(self) -> Any:
        """Each fitted row's hat value, w p (1 - p) x'Vx, for one copy of it."""
        refusals.require_finite_estimate(self, "Leverage")
        refusals.require_hessian(self, "Leverage")
        with self._reading("Leverage") as source:
            return diagnostics.leverage(source)

    def residuals(self, kind: str = "deviance") -> Any:
        """Each fitted row's "deviance", "pearson" or "response" residual, for one copy of it."""
        kind = one_of(kind, "kind", ("deviance", "pearson", "response"))
        with self._reading("A residual") as source:
            return diagnostics.residuals(source, kind)

    # What needs the rows

    @property
    def _shown(self) -> slice:
        return slice(1 - self.has_intercept, None)

    def _live(self, what: str) -> Source:
        if self._source is None:
            raise ValueError(
                f"{what} needs the training rows, which a fit does not hold once it is saved, or if it is from a "
                "path or ran across processes. Fit again, or ask before saving."
            )
        return self._source

    @contextlib.contextmanager
    def _reading(self, what: str) -> Iterator[Source]:
        with self._live(what).reading():
            yield self._live(what)

    def _covariance(self) -> Covariance:
        refusals.require_errors(self)
        if "covariance" not in self._known:
            with self._reading("The covariance") as source:
                self._known["covariance"] = default_covariance(source)._asdict()
        return Covariance(**self._known["covariance"])

    def _totals(self) -> dict[str, float]:
        if "totals" not in self._known:
            self._known["totals"] = self._live("The deviance").totals()
        return self._known["totals"]

    def _profiled(self, key: Any, what: str, compute: Callable[[Source, Profile], np.ndarray]) -> np.ndarray:
        if key not in self._known:
            with self._reading(what) as source, progress_bar(None, "profile", "passes") as advance:
                self._known[key] = compute(source, source.profile(advance))[self._shown]
        return self._known[key].copy()
