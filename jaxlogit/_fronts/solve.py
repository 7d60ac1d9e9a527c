"""`solve`: a fit that lives inside other JAX programs."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxlogit._data.options import real_number
from jaxlogit._likelihood.arguments import as_rows, checked
from jaxlogit._solvers.traced import Solution, solve_rows


def solve(
    X: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    alpha: ArrayLike = 0.0,
) -> Solution:
    """The `beta` that minimises `nll / sum(weights) + alpha / 2 * |beta|^2`, under `jit`, `vmap` and `grad` too.

    It takes `nll`'s arguments, adds no intercept and works in JAX's dtype. Derivatives in every argument come
    from the implicit function theorem. Where there is no unique optimum, `converged` is false, and `beta` and its
    derivatives are NaN.

    >>> X = [[1.0, 0], [1, 0], [1, 1], [1, 1]]
    >>> round(float(jl.solve(X, [1, 0, 1, 0], weights=[1, 3, 3, 1]).beta[1]), 4)  # ln 9
    2.1972
    """
    if not isinstance(alpha, jax.core.Tracer):
        real_number(alpha, "alpha", 0)
    elif np.ndim(alpha):
        raise TypeError(f"alpha must be a number, but has shape {alpha.shape}. For several, use jax.vmap.")
    return _solve(*checked(X, y, weights, offset), alpha)


@jax.jit
def _solve(X: Array, y: Array, weights: Array | None, offset: Array | None, alpha: Array) -> Solution:
    if X.ndim not in (1, 2) or not X.size:
        raise ValueError(f"X has shape {X.shape}, but must be (rows, columns). For a stack of them, use jax.vmap.")
    least = X.dtype if jnp.issubdtype(X.dtype, jnp.floating) else jnp.result_type(float)
    beta = jnp.zeros(X.size // len(X), least if least.itemsize >= 4 else jnp.float32)
    rows = as_rows(beta, X, y, weights, offset)[1]
    return solve_rows(rows, jnp.asarray(alpha).astype(rows.X.dtype))
