"""The columns and wording of a fit's tables."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from jaxlogit._data.options import one_of, real_number
from jaxlogit._inference.effects import Effects
from jaxlogit._inference.wald import wald_columns
from jaxlogit._results import refusals
from jaxlogit._results.estimates import Estimates

if TYPE_CHECKING:
    from jaxlogit._results.fit import Fit


def summary(fit: "Fit", level: float, method: str | None) -> Estimates:
    level = real_number(level, "level", 0, 1, above=True)
    method = one_of(method or ("profile" if fit.firth else "wald"), "method", ("wald", "profile"))
    heading, refusal = [*_heading(fit), _goodness(fit)], refusals.why_no_errors(fit)
    columns, notes = {"estimate": fit.params}, [*fit._notes, *_error_notes(fit)]
    if not refusal:
        lower, upper = fit.conf_int(level, method).T
        columns |= {"std_error": fit.std_errors} | ({} if fit.firth else {"z": fit.params / fit.std_errors})
        columns |= {"p_value": fit.p_values, "lower": lower, "upper": upper}
        if fit.firth:
            limits = "and limits are" if method == "profile" else "are"
            notes.append(f"P-values {limits} from the penalised profile likelihood.")
        elif method == "profile":
            notes.append("Limits are from the profile likelihood, and p-values from Wald's test.")
    return Estimates(fit.names, level, columns, "estimate", heading, notes, refusal)


def odds_ratios(fit: "Fit", level: float, method: str | None) -> Estimates:
    table = summary(fit, level, method)
    with np.errstate(over="ignore"):
        columns: dict[str, np.ndarray] = {
            name: np.exp(table._columns[name]) for name in ("estimate", "lower", "upper") if name in table._columns
        }
    if not table._refusal:
        columns["p_value"] = table.p_value
    refusal = table._refusal or "An odds ratio's uncertainty is not symmetric. Use lower and upper."
    return replace(table, _columns=columns, _title="odds ratio", _heading=_heading(fit), _refusal=refusal)


def marginal_effects(fit: "Fit", found: Effects, level: float, quantile: float) -> Estimates:
    estimate, refusal = found.values[:, 0], refusals.why_no_errors(fit)
    columns = {"estimate": estimate}
    if not refusal:
        error = np.linalg.norm(found.values[:, 1:] @ fit._covariance().root, axis=1)
        columns |= wald_columns(estimate, error, quantile)
    heading = [f"Average marginal effects on {fit._headline()}", _heading(fit)[1]]
    notes = [*fit._notes, *found.notes, *_error_notes(fit)]
    return Estimates(found.names, float(level), columns, "effect", heading, notes, refusal)


def penalty_words(alpha: float, l1_ratio: float) -> str:
    kind = {0.0: "ridge", 1.0: "lasso"}.get(l1_ratio, f"elastic net with l1_ratio {l1_ratio:g} and")
    return f", {kind} alpha {alpha:g}" if alpha else ""


def _heading(fit: "Fit") -> list[str]:
    status = f"{fit.separation} separation" if fit.status == "separated" else fit.status
    likelihood = "supremum of the log-likelihood" if fit.status == "separated" else "log-likelihood"
    penalty = ", Firth's penalty" if fit.firth else penalty_words(fit.alpha, fit.l1_ratio)
    dropped = f" ({fit.dropped_rows:,} dropped for missing values)" if fit.dropped_rows else ""
    return [
        f"Logistic regression of {fit._headline()} against {fit.classes[0]!r}",
        f"{fit.rows:,} rows{dropped}, {status}{penalty}, {likelihood} {fit.log_likelihood:,.6f}",
    ]


def _goodness(fit: "Fit") -> str:
    criteria = "" if refusals.why_no_likelihood(fit) else f", AIC {fit.aic:,.2f}, BIC {fit.bic:,.2f}"
    deviances = f"Deviance {fit.deviance:,.2f}, null deviance {fit.null_deviance:,.2f}"
    return f"{deviances}{criteria}, McFadden's R² {fit.pseudo_r2():.4f}"


def _error_notes(fit: "Fit") -> list[str]:
    if reason := refusals.why_no_errors(fit):
        return [reason]
    weighted = " for sampling weights" if fit._weighting == "sampling" else ""
    if fit._sandwich or weighted:
        return [f"Standard errors are the sandwich estimate{weighted} ({fit._sandwich or 'HC0'})."]
    return []
