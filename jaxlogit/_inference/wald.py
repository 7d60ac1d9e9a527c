"""Tests and intervals from the normal approximation."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from jaxlogit._data.options import real_number


def normal_quantile(level: Any) -> float:
    return -ndtri((1 - real_number(level, "level", 0, 1, above=True)) / 2)


def wald_p_values(estimates: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return 2 * ndtr(-np.abs(estimates / errors))


def wald_limits(estimates: np.ndarray, errors: np.ndarray, quantile: float) -> np.ndarray:
    """Lower and upper, along a last axis."""
    return estimates[..., None] + np.multiply.outer(errors, [-quantile, quantile])


def wald_columns(estimates: np.ndarray, errors: np.ndarray, quantile: float) -> dict[str, np.ndarray]:
    """Those that follow the estimates in a table."""
    lower, upper = wald_limits(estimates, errors, quantile).T
    with np.errstate(invalid="ignore"):
        tests = {"z": estimates / errors, "p_value": wald_p_values(estimates, errors)}
    return {"std_error": errors} | tests | {"lower": lower, "upper": upper}
