"""What a pass computes on one block, and the loop that combines the blocks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlogit._likelihood.loss import dot, ridge_penalty, row_curvature, row_loss, row_slope
from jaxlogit._sweep.blocks import Block, Blocks


class Sums(NamedTuple):
    loss: Any
    gradient: Any


def over_blocks(kernel: Callable[[Block], Any], blocks: Blocks, size: int, span: Any = None, merge: Any = jnp.add) -> Any:
    """Merge `kernel` over the blocks in `span`, which is (first, count, stride). The default is all."""
    first, count, stride = (0, blocks.count(size), 1) if span is None else span
    on_block = jax.jit(lambda index: kernel(blocks.read(index, size)), inline=True)  # traced once, used twice
    zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(on_block, jnp.int64(0)))
    return lax.fori_loop(0, count, lambda at, total: jax.tree.map(merge, total, on_block(first + at * stride)), zero)


def margins(point: Array, rows: Block) -> Array:
    margin = rows.times(point) + rows.offset
    return jnp.where(rows.weights > 0, margin, 0)  # or 0 * inf would spoil the sums


def loss(point: Array, rows: Block) -> Array:
    return jnp.sum(rows.weights * row_loss(margins(point, rows), rows.target))


def loss_and_gradient(point: Array, rows: Block) -> Sums:
    return Sums(*jax.value_and_grad(loss)(point, rows))


def with_penalty(sums: Sums, point: Array, strength: Array) -> Sums:
    penalty, gradient = jax.value_and_grad(ridge_penalty)(point, strength)
    return Sums(sums.loss + penalty, sums.gradient + gradient)


def hessian(point: Array, rows: Block, floor: Any = 0.0, basis: Array | None = None, dtype: Any = jnp.float64) -> Array:
    """The loss's Hessian, along the columns of `basis` if given. `floor` bounds each row's curvature below."""
    curvature = jnp.maximum(row_curvature(margins(point, rows)), floor)
    return _gram(rows, jnp.sqrt(rows.weights * curvature), basis, dtype)


def score_products(point: Array, rows: Block, basis: Array) -> Array:
    """The sum over rows of the outer product of each row's gradient: the middle of a sandwich."""
    return _gram(rows, rows.weights * row_slope(margins(point, rows), rows.target), basis, jnp.float64)


def _gram(rows: Block, factor: Array, basis: Array | None, dtype: Any) -> Array:
    columns = rows.scaled_columns(factor)
    columns = (columns if basis is None else dot(basis.T, columns)).astype(dtype)
    # XLA's CPU product is up to twice as fast with the summed axis last, and would fold this away.
    columns = lax.optimization_barrier(columns)
    return dot(columns, columns.T).astype(jnp.float64)


def reach(point: Array, rows: Block, moves: Array) -> Array:
    """For each of `moves`, the most it changes the margin of a row that has curvature at `point`."""
    curved = (rows.weights > 0) & (jnp.abs(margins(point, rows)) < 750)  # beyond that, exp underflows
    return jnp.stack([jnp.max(jnp.where(curved, jnp.abs(rows.times(move)), 0)) for move in moves])
