"""Newton's loop behind `solve`: on rows that are JAX values, in their dtype, with its proof in JAX too."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlogit._likelihood.arguments import Rows
from jaxlogit._likelihood.autodiff import summed_loss
from jaxlogit._likelihood.loss import dot, ridge_penalty, row_curvature
from jaxlogit._solvers import newton, proof
from jaxlogit._sweep import kernels
from jaxlogit._sweep.blocks import Block
from jaxlogit._sweep.kernels import Hessian, Sums

# On a CPU, temporaries as large as a long X would take most of the time.
MOST_UNBLOCKED_ROWS, BLOCK_ROWS = 1 << 15, 512


class Solution(NamedTuple):
    """What `solve` returns. `beta` is NaN unless it `converged`."""

    beta: Array
    converged: Array
    iterations: Array


Solution.__module__ = "jaxlogit"  # the name that pickles store


@jax.jit
def solve_rows(rows: Rows, alpha: Array) -> Solution:
    """The steps are never differentiated: derivatives come from the gradient staying zero."""
    with jax.default_matmul_precision("highest"), jax.numpy_rank_promotion("allow"):
        count = jnp.sum(rows.weights > 0).astype(rows.X.dtype)
        rows = rows._replace(weights=rows.weights * (count / rows.weights.sum()))  # so that tolerances are in errors
        strength = count * jnp.where(alpha >= 0, alpha, jnp.nan)
        basis = _whitening(*lax.stop_gradient((rows, strength)))

        def objective(along: Array) -> Array:
            return summed_loss(along, rows._replace(X=dot(rows.X, basis))) + ridge_penalty(dot(basis, along), strength)

        found, converged, steps = _solve_white(*lax.stop_gradient((rows, basis, strength)))
        along = lax.custom_root(
            jax.grad(objective),
            found,
            lambda _, start: start,
            lambda product, vector: jnp.linalg.solve(jax.jacfwd(product)(vector), vector),
        )
        # A product, where `where` would leave a derivative of 0 in place of NaN.
        return Solution(dot(basis, along) * jnp.where(converged, 1, jnp.nan).astype(along.dtype), converged, steps)


def _over_rows(kernel: Callable[[Rows], Any], rows: Rows) -> Any:
    if len(rows.X) <= MOST_UNBLOCKED_ROWS or jax.default_backend() != "cpu":
        return kernel(rows)

    def on_block(index: Array) -> Any:
        """The last block reaches back for its length, and gives the repeats no weight."""
        start = jnp.minimum(index * BLOCK_ROWS, len(rows.X) - BLOCK_ROWS)
        block = Rows(*(lax.dynamic_slice_in_dim(part, start, BLOCK_ROWS) for part in rows))
        new = start + jnp.arange(BLOCK_ROWS, dtype=start.dtype) >= index * BLOCK_ROWS
        return kernel(block._replace(weights=block.weights * new.astype(block.weights.dtype)))

    return kernels.merged(on_block, jnp.int32(-(-len(rows.X) // BLOCK_ROWS)))


def _whitening(rows: Rows, strength: Array) -> Array:
    """A basis in which the columns are uncorrelated. Without it, float32 fails on a column such as the year."""
    largest = jnp.max(jnp.where(rows.weights[:, None] > 0, jnp.abs(rows.X), 0), axis=0)
    basis = jnp.diag(1 / jnp.maximum(largest, jnp.sqrt(strength)))
    slack = 10 * (len(basis) + 10) * jnp.finfo(basis.dtype).eps * jnp.eye(len(basis), dtype=basis.dtype)
    for _ in range(2):  # the second round whitens what the first was too ill-conditioned to
        gram = _over_rows(functools.partial(_gram, basis), rows) + strength * dot(basis.T, basis)
        scale = lax.rsqrt(gram.diagonal())
        factor = jnp.linalg.cholesky(gram * scale * scale[:, None] + slack)
        basis = jax.scipy.linalg.solve_triangular(factor, (basis * scale).T, lower=True).T
    return basis


def _gram(basis: Array, rows: Rows) -> Array:
    root = dot(basis.T, rows.X.T) * jnp.sqrt(rows.weights / 4)
    return dot(root, root.T)


def _solve_white(rows: Rows, basis: Array, strength: Array) -> tuple[Array, Array, Array]:
    X, width, epsilon = rows.X, len(basis), jnp.finfo(basis.dtype).eps
    free, padded = jnp.arange(width + 1) > 0, jnp.pad(basis, [(0, 0), (1, 0)])

    def white(block: Rows) -> Block:
        return Block(lax.optimization_barrier(dot(basis.T, block.X.T)), jnp.ones(width, X.dtype), True, *block[1:])

    def evaluate(point: Array) -> tuple[Sums, Hessian]:
        sums, hessian = _over_rows(lambda block: kernels.second_order(point, white(block)), rows)
        penalty = Sums(*jax.value_and_grad(lambda at: ridge_penalty(dot(padded, at), strength))(point))
        return kernels.merge(sums, penalty), hessian._replace(matrix=hessian.matrix + strength * dot(padded.T, padded))

    def arrived(run: newton.Run, most_move: float) -> Array:
        rounding = 4 * epsilon * width**0.5 * (len(X) ** 0.5 + jnp.linalg.norm(run.search.point))
        close = -run.search.slope <= jnp.maximum(rounding, 1e-7) ** 2
        moves = jnp.where(rows.weights > 0, jnp.abs(dot(X, dot(padded, run.search.direction))), 0)
        return close & (moves.max() < most_move)

    def unfinished(run: newton.Run) -> Array:
        return ~arrived(run, 1e-3) & jnp.isfinite(run.search.slope)

    run = newton.iterate(evaluate, jnp.zeros(width + 1, X.dtype), free, rows.weights.sum(), unfinished)
    point, inverse = run.search.point + run.search.direction, newton.inverse_on(run.hessian, free)
    # Rounding in the Hessian could hide separated rows. Under a ridge there are none, and it need only steer.
    noise = epsilon * run.hessian.diagonal()[1:].max() * inverse.diagonal().max()

    def squares(block: Rows) -> Array:
        return dot(block.weights * row_curvature(kernels.margins(point, white(block))), block.X * block.X)

    magnitudes = jnp.sqrt(_over_rows(squares, rows))
    full_rank = proof.above_rounding(epsilon, magnitudes, jnp.sum(dot(padded, inverse) * padded, axis=1))
    sound = jnp.where(strength > 0, noise < 1, (noise < 0.01) & full_rank)
    return point[1:], (run.steps > 0) & arrived(run, proof.MOST_MOVE) & sound, run.steps
