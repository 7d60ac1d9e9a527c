"""The derivatives as derived on paper. They do not use the loss, so comparing the two means something."""

import numpy as np
from jax import Array
from jax.nn import sigmoid
from scipy.special import expit

from jaxlogit._likelihood.arguments import Rows, pure
from jaxlogit._likelihood.loss import dot


@pure
def analytic_gradient(beta: Array, rows: Rows) -> Array:
    """The gradient of `nll` by hand: the sum over rows of (p - y) x, with y as 0/1."""
    margin = dot(rows.X, beta) + rows.offset
    # p - y, arranged so that it keeps its digits where p rounds to 1.
    residual = (1 - rows.target) * sigmoid(margin) - rows.target * sigmoid(-margin)
    return dot(rows.weights * residual, rows.X)


@pure
def analytic_hessian(beta: Array, rows: Rows) -> Array:
    """The Hessian of `nll` by hand: the sum over rows of p (1 - p) x x'."""
    margin = dot(rows.X, beta) + rows.offset
    variance = rows.weights * sigmoid(margin) * sigmoid(-margin)
    return dot(rows.X.T, variance[:, None] * rows.X)


def probabilities(margins: np.ndarray, out: np.ndarray) -> np.ndarray:
    """SciPy's `expit`, three times as fast on long vectors."""
    with np.errstate(over="ignore", under="ignore"):
        np.exp(np.negative(margins, out=out), out=out)
        return np.reciprocal(np.add(out, 1, out=out), out=out)


def row_variance(margins: np.ndarray) -> np.ndarray:
    """p (1 - p), to full precision in both tails."""
    return expit(margins) * expit(-margins)


def row_residual(margins: np.ndarray, target: np.ndarray) -> np.ndarray:
    """y - p, likewise."""
    return target * expit(-margins) - (1.0 - target) * expit(margins)
