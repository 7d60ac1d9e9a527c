"""Which statistics have no meaning for which fits, and why."""

from typing import TYPE_CHECKING

from jaxlogit._solvers.curvature import MOST_COLUMNS

if TYPE_CHECKING:
    from jaxlogit._results.fit import Fit

PENALISED = (
    "A penalised fit has no standard errors: the penalty biases its estimates, so tests and intervals "
    "from its curvature would mislead. Fit with alpha=0 for inference, and firth=True if the data is separated."
)
FRACTIONAL = (
    "There are no standard errors, because weights count repeated rows and some are fractional. "
    "Pass survey or inverse-probability weights as sampling_weights instead."
)


def why_no_errors(fit: "Fit") -> str | None:
    return PENALISED if fit.alpha else FRACTIONAL if fit._weighting == "fractional" else None


def why_no_likelihood(fit: "Fit") -> str | None:
    """Why differences of the log-likelihood do not have their usual distribution."""
    if fit.alpha:
        return "a penalised fit, which does not maximise the likelihood. Fit with alpha=0, or with firth=True."
    if fit._weighting == "fractional":
        return "fractional weights, which are not counts of rows. For survey weights, pass sampling_weights."
    if fit._weighting == "sampling":
        return "sampling_weights, under which the weighted sum is not a likelihood. Use the Wald tests and intervals."
    return None


def require_errors(fit: "Fit") -> None:
    if reason := why_no_errors(fit):
        raise ValueError(reason)


def require_likelihood(fit: "Fit", what: str, *, classical: bool = False) -> None:
    """`classical` is for tests and intervals, which a robust covariance would be expected to change."""
    if reason := why_no_likelihood(fit):
        raise ValueError(f"{what} has no meaning for {reason}")
    if classical and fit._sandwich:
        raise ValueError(
            f"{what} trusts the model's variance, which robust errors are there to doubt. "
            "Use the Wald tests and intervals, or ask the fit that robust was called on."
        )


def require_robust(fit: "Fit") -> None:
    require_errors(fit)
    if fit.firth:
        raise ValueError(
            "robust has no meaning for a fit with firth=True, whose penalty trusts the model's variance. "
            "Use its profile intervals, or fit without firth."
        )


def require_bootstrap(fit: "Fit", clusters: object) -> None:
    require_finite_estimate(fit, "The bootstrap")
    require_hessian(fit, "The bootstrap")
    if fit._weighting == "fractional":
        raise ValueError(FRACTIONAL)
    if clusters is None and "clusters" in (fit._sandwich or ""):
        raise ValueError("This fit's errors are by clusters, so its bootstrap must be too. Pass the same clusters=.")


def require_hessian(fit: "Fit", what: str) -> None:
    if fit.l1_ratio:
        raise ValueError(
            f"{what} has no sound meaning for a lasso, whose estimates jump to and from 0. Use l1_ratio=0."
        )
    if len(fit.coef) > MOST_COLUMNS:
        raise ValueError(f"{what} needs a dense Hessian, for which the limit is {MOST_COLUMNS:,} columns. Use fewer.")


def require_finite_estimate(fit: "Fit", what: str) -> None:
    if fit.status == "separated":
        raise ValueError(f"{what} needs a finite estimate, but the data is separated. Fit with firth=True.")
