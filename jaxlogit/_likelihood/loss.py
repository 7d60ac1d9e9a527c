"""The per-row loss and the penalties. Every solver's gradient is `jax.grad` of these."""

import jax
import jax.numpy as jnp
from jax import Array

EPSILON = 2.0**-52  # of float64


def dot(left: Array, right: Array) -> Array:
    """A matrix product at full precision: by default, a GPU multiplies float32 as TF32."""
    # Float64 has no lower mode, and "highest" makes jax 0.12 choose a far slower routine on a CPU.
    double = left.dtype == right.dtype == jnp.float64
    return jnp.matmul(left, right, precision="default" if double else "highest")


def row_loss(margin: Array, target: Array) -> Array:
    """log1p(exp(-y * margin)), with y = +1 for a share `target` of the row and -1 for the rest.

    One `where` chooses both terms. `abs` with `maximum` gets the slope wrong at 0, and `softplus`
    loses the curvature in the tails.
    """
    above = margin >= 0
    tail = jnp.exp(jnp.where(above, -margin, margin))
    return jnp.log1p(tail) + jnp.where(above, 1 - target, -target) * margin


def class_row_loss(margins: Array, target: Array) -> Array:
    """The same for several classes: -log softmax(margins) at the class that `target` numbers."""
    own = jnp.arange(margins.shape[1]) == target[:, None]
    gaps = margins - jnp.sum(jnp.where(own, margins, 0), axis=1, keepdims=True)
    top = jax.lax.stop_gradient(gaps.max(axis=1))
    # The own class's 1 stays apart, so that a loss near 0 keeps its digits.
    return top + jnp.log1p(jnp.expm1(-top) + jnp.sum(jnp.where(own, 0, jnp.exp(gaps - top[:, None])), axis=1))


def any_row_loss(margins: Array, target: Array) -> Array:
    return row_loss(margins, target) if margins.ndim == 1 else class_row_loss(margins, target)


def row_slope(margin: Array, target: Array) -> Array:
    """Each row's derivative of the loss in its margin."""
    return jax.grad(lambda at: row_loss(at, target).sum())(margin)


def row_curvature(margin: Array) -> Array:
    """Each row's second derivative of the loss, which is the same for any target."""
    return jax.grad(lambda at: row_slope(at, jnp.zeros_like(at)).sum())(margin)


def row_jeffreys(margin: Array, variance: Array) -> Array:
    """Each row's term in a sum with the same gradient as Firth's penalty, -log det(Hessian) / 2.

    `variance` is x'Vx at this margin, held constant: d log det(H) is the trace of V dH.
    """
    return -jax.lax.stop_gradient(variance) * row_curvature(margin) / 2


def ridge_penalty(params: Array, strength: Array) -> Array:
    """The penalty for one unit of weight. Its Hessian is diag(strength)."""
    return jnp.sum(strength * params * params) / 2
