"""Newton's loop on rows that are JAX values, with its proof in JAX too: for `solve` and for tiles of fits."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlogit._likelihood.arguments import Rows
from jaxlogit._likelihood.autodiff import summed_loss
from jaxlogit._likelihood.loss import dot, ridge_penalty, row_curvature
from jaxlogit._solvers import newton, proof
from jaxlogit._solvers.curvature import MOST_INFLATION
from jaxlogit._sweep import kernels
from jaxlogit._sweep.blocks import Block
from jaxlogit._sweep.kernels import Hessian, Sums

TILE_PASSES = 12  # a fit that needs more is left to `fit`, so that it does not hold up its tile


class Solution(NamedTuple):
    """What `solve` returns. `beta` is NaN unless it `converged`."""

    beta: Array
    converged: Array
    iterations: Array


Solution.__module__ = "jaxlogit"  # the name that pickles store


def _inverse(hessian: Array, free: Array) -> Array:
    """Zero outside the free entries, and NaN if it is singular."""
    both, identity = free[:, None] & free, jnp.eye(len(free), dtype=hessian.dtype)
    factor = jnp.linalg.cholesky(jnp.where(both, hessian, identity))
    return jnp.where(both, jax.scipy.linalg.cho_solve((factor, True), identity), 0)


def _largest_move(rows: Block, direction: Array) -> Array:
    return jnp.max(jnp.where(rows.weights > 0, jnp.abs(rows.times(direction)), 0))


@jax.jit
def solve_rows(rows: Rows, alpha: Array) -> Solution:
    """The steps are never differentiated: derivatives come from the gradient staying zero."""
    with jax.default_matmul_precision("highest"), jax.numpy_rank_promotion("allow"):
        count = jnp.sum(rows.weights > 0).astype(rows.X.dtype)
        rows = rows._replace(weights=rows.weights * (count / rows.weights.sum()))  # so that tolerances are in errors
        strength = count * jnp.where(alpha >= 0, alpha, jnp.nan)
        basis = _whitening(*lax.stop_gradient((rows, strength)))
        white = rows._replace(X=dot(rows.X, basis))

        def objective(along: Array) -> Array:
            return summed_loss(along, white) + ridge_penalty(dot(basis, along), strength)

        found, converged, steps = _solve_white(*lax.stop_gradient((rows.X, white, basis, strength)))
        along = lax.custom_root(
            jax.grad(objective),
            found,
            lambda _, start: start,
            lambda product, vector: jnp.linalg.solve(jax.jacfwd(product)(vector), vector),
        )
        # A product, where `where` would leave a derivative of 0 in place of NaN.
        return Solution(dot(basis, along) * jnp.where(converged, 1, jnp.nan).astype(along.dtype), converged, steps)


def _whitening(rows: Rows, strength: Array) -> Array:
    """A basis in which the columns are uncorrelated. Without it, float32 fails on a column such as the year."""
    largest = jnp.max(jnp.where(rows.weights[:, None] > 0, jnp.abs(rows.X), 0), axis=0)
    basis = jnp.diag(1 / jnp.maximum(largest, jnp.sqrt(strength)))
    slack = 10 * (len(basis) + 10) * jnp.finfo(basis.dtype).eps * jnp.eye(len(basis), dtype=basis.dtype)
    for _ in range(2):  # the second round whitens what the first was too ill-conditioned to
        root = dot(rows.X, basis) * jnp.sqrt(rows.weights / 4)[:, None]
        gram = dot(root.T, root) + strength * dot(basis.T, basis)
        scale = lax.rsqrt(gram.diagonal())
        factor = jnp.linalg.cholesky(gram * scale * scale[:, None] + slack)
        basis = jax.scipy.linalg.solve_triangular(factor, (basis * scale).T, lower=True).T
    return basis


def _solve_white(X: Array, white: Rows, basis: Array, strength: Array) -> tuple[Array, Array, Array]:
    width, epsilon = len(basis), jnp.finfo(X.dtype).eps
    rows = Block(
        lax.optimization_barrier(white.X.T), jnp.ones(width, X.dtype), True, white.target, white.weights, white.offset
    )
    free, padded = jnp.arange(width + 1) > 0, jnp.pad(basis, [(0, 0), (1, 0)])

    def evaluate(point: Array) -> tuple[Sums, Hessian]:
        sums, hessian = kernels.second_order(point, rows)
        penalty = Sums(*jax.value_and_grad(lambda at: ridge_penalty(dot(padded, at), strength))(point))
        return kernels.merge(sums, penalty), hessian._replace(matrix=hessian.matrix + strength * dot(padded.T, padded))

    def arrived(run: newton.Run, most_move: float) -> Array:
        rounding = 4 * epsilon * width**0.5 * (len(X) ** 0.5 + jnp.linalg.norm(run.search.point))
        close = -run.search.slope <= jnp.maximum(rounding, 1e-7) ** 2
        return close & (_largest_move(rows, run.search.direction) < most_move)

    def unfinished(run: newton.Run) -> Array:
        return ~arrived(run, 1e-3) & jnp.isfinite(run.search.slope)

    run = newton.iterate(evaluate, jnp.zeros(width + 1, X.dtype), free, white.weights.sum(), unfinished)
    point, inverse = run.search.point + run.search.direction, _inverse(run.hessian.matrix, free)
    # Rounding in the Hessian could hide separated rows. Under a ridge there are none, and it need only steer.
    noise = epsilon * run.hessian.matrix.diagonal()[1:].max() * inverse.diagonal().max()
    magnitudes = jnp.sqrt(dot(white.weights * row_curvature(kernels.margins(point, rows)), X * X))
    full_rank = proof.above_rounding(epsilon, magnitudes, jnp.sum(dot(padded, inverse) * padded, axis=1))
    sound = jnp.where(strength > 0, noise < 1, (noise < 0.01) & full_rank)
    return (
        point[1:],
        (run.steps > 0) & arrived(run, proof.MOST_MOVE) & sound,
        run.steps,
    )


class Tile(NamedTuple):
    """What a tile's fits share, or else have along a first axis."""

    X: Any
    target: Any
    weights: Any
    offset: Any


@functools.partial(jax.jit, static_argnames="axes")
def solve_tile(tile: Tile, start: Array, free: Array, rounding: Array, alpha: Any, accuracy: Any, axes: Tile) -> Array:
    """A row for each fit: whether it is proved, its plain loss, its params, and their standard errors."""
    return jax.vmap(lambda rows: _solve_one(rows, start, free, rounding, alpha, accuracy), in_axes=(axes,))(tile)


def _solve_one(tile: Tile, start: Array, free: Array, rounding: Array, alpha: Array, accuracy: Array) -> Array:
    """`start` is params, or NaN for the null model. Values come in any dtype."""
    X, target, weights, offset = (part.astype(jnp.float64) for part in tile)
    centre = jnp.where(free[0], X.mean(axis=0), 0)
    cells = lax.optimization_barrier((X - centre).T)
    scale = jnp.sqrt(jnp.mean(cells**2, axis=1))
    scale = jnp.where(scale > 0, scale, 1)
    rows, total = Block(cells, 1 / scale, True, target, weights, offset), weights.sum()
    strength = jnp.pad(total * alpha / scale**2, (1, 0))
    tolerance = accuracy * jnp.minimum(1, total / jnp.sum(weights > 0)) ** 0.5
    odds = jnp.log(weights @ target) - jnp.log(weights @ (1 - target))
    null = jnp.zeros(len(free)).at[0].set(jnp.where(free[0], odds - weights @ offset / total, 0))
    start = jnp.where(jnp.isnan(start), null, jnp.hstack([start[0] + start[1:] @ centre, start[1:] * scale]))

    def evaluate(point: Array) -> tuple[Sums, Hessian]:
        sums, hessian = kernels.second_order(point, rows)
        return newton.penalised(sums, hessian._replace(radius=jnp.zeros(())), point, strength)

    def unfinished(run: newton.Run) -> Array:
        return (-run.search.slope > tolerance**2) & (run.passes < TILE_PASSES)

    run = newton.iterate(evaluate, start, free, total, unfinished)
    inverse, diagonal = _inverse(run.hessian.matrix, free), run.hessian.matrix.diagonal()
    magnitudes = jnp.sqrt(diagonal[1:]) + jnp.sqrt(diagonal[0]) * jnp.abs(centre / scale)
    proved = run.accepted & (-run.search.slope <= tolerance**2) & jnp.isfinite(odds)
    proved &= _largest_move(rows, run.search.direction) < proof.MOST_MOVE
    proved &= jnp.max(diagonal * inverse.diagonal()) <= MOST_INFLATION
    proved &= proof.above_rounding(rounding, magnitudes, inverse.diagonal()[1:])
    point, to_intercept = run.search.point + run.search.direction, jnp.hstack([1, -centre / scale])
    params = jnp.hstack([to_intercept @ point, point[1:] / scale])
    errors = jnp.sqrt(jnp.hstack([to_intercept @ inverse @ to_intercept, inverse.diagonal()[1:] / scale**2]))
    return jnp.hstack([proved, run.search.loss - ridge_penalty(run.search.point, strength), params, errors])
