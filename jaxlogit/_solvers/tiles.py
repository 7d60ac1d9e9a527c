"""Many small fits in one program, by `vmap` of Newton's loop and its proof."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlogit._likelihood.loss import ridge_penalty
from jaxlogit._solvers import newton, proof
from jaxlogit._solvers.curvature import MOST_INFLATION
from jaxlogit._solvers.newton import inverse_on
from jaxlogit._sweep import kernels
from jaxlogit._sweep.blocks import Block
from jaxlogit._sweep.kernels import Hessian, Sums
from jaxlogit._sweep.tasks import jit_for_tasks

TILE_PASSES = 12  # a fit that needs more is left to `fit`, so that it does not hold up its tile


class Tile(NamedTuple):
    """What a tile's fits share, or else have along a first axis."""

    X: Any
    target: Any
    weights: Any
    offset: Any


@functools.partial(jit_for_tasks, static_argnames="axes")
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
        return newton.penalised(*kernels.second_order(point, rows), point, strength)

    def unfinished(run: newton.Run) -> Array:
        return (-run.search.slope > tolerance**2) & (run.passes < TILE_PASSES)

    run = newton.iterate(evaluate, start, free, total, unfinished)
    inverse, diagonal = inverse_on(run.hessian, free), run.hessian.diagonal()
    magnitudes = jnp.sqrt(diagonal[1:]) + jnp.sqrt(diagonal[0]) * jnp.abs(centre / scale)
    proved = run.accepted & (-run.search.slope <= tolerance**2) & jnp.isfinite(odds)
    proved &= jnp.max(jnp.where(weights > 0, jnp.abs(rows.times(run.search.direction)), 0)) < proof.MOST_MOVE
    proved &= jnp.max(diagonal * inverse.diagonal()) <= MOST_INFLATION
    proved &= proof.above_rounding(rounding, magnitudes, inverse.diagonal()[1:])
    point, to_intercept = run.search.point + run.search.direction, jnp.hstack([1, -centre / scale])
    params = jnp.hstack([to_intercept @ point, point[1:] / scale])
    errors = jnp.sqrt(jnp.hstack([to_intercept @ inverse @ to_intercept, inverse.diagonal()[1:] / scale**2]))
    return jnp.hstack([proved, run.search.loss - ridge_penalty(run.search.point, strength), params, errors])
