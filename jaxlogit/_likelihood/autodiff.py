"""The likelihood, and its derivatives by automatic differentiation."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxlogit._likelihood.arguments import Rows, pure
from jaxlogit._likelihood.loss import dot, row_loss


def summed_loss(beta: Array, rows: Rows) -> Array:
    return jnp.sum(rows.weights * row_loss(dot(rows.X, beta) + rows.offset, rows.target))


@pure
def nll(beta: Array, rows: Rows) -> Array:
    """The negative log-likelihood: the sum over rows of log1p(exp(-y * x'beta)), never clipped.

    `y` is coded 0/1 or -1/+1, or holds probabilities. Any other `y` raises, or gives NaN under a
    trace. No intercept is added: `nll(fit.coef, X, y, offset=fit.intercept)` evaluates a fit.

    >>> round(float(jl.nll([0.0], [[2.0], [-2.0]], [1, 0])), 4)  # 2 ln 2
    1.3863
    """
    return summed_loss(beta, rows)


@pure
def log_likelihood(beta: Array, rows: Rows) -> Array:
    """The negative of `nll`."""
    return -summed_loss(beta, rows)


@pure
def gradient(beta: Array, rows: Rows) -> Array:
    """The gradient of `nll` in `beta`, by `jax.grad`."""
    return jax.grad(summed_loss)(beta, rows)


@pure
def hessian(beta: Array, rows: Rows) -> Array:
    """The Hessian of `nll` in `beta`, by `jax.hessian`."""
    return jax.hessian(summed_loss)(beta, rows)
