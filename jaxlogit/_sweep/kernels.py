"""What a pass computes on one block, and the loop that combines the blocks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxlogit._likelihood.loss import any_row_loss, ridge_penalty, row_curvature, row_jeffreys
from jaxlogit._sweep.blocks import Block, Blocks


class Sums(NamedTuple):
    loss: Any
    gradient: Any


class Hessian(NamedTuple):
    matrix: Any
    radius: Any  # the length of the longest row in it, which bounds how far a step moves any margin


def merge(one: Any, other: Any) -> Any:
    """The result for two sets of rows, from NumPy or JAX results for each."""
    if isinstance(one, Hessian):
        return Hessian(one.matrix + other.matrix, _larger(one.radius, other.radius))
    if isinstance(one, Sums):
        return Sums(one.loss + other.loss, one.gradient + other.gradient)
    return tuple(map(merge, one, other)) if isinstance(one, tuple) else one + other


def _larger(one: Any, other: Any) -> Any:
    return (jnp if isinstance(one, Array) else np).maximum(one, other)


def over_blocks(
    kernel: Callable[[Block], Any], blocks: Blocks, size: int, span: Any = None, dtype: Any = jnp.float64
) -> Any:
    """Merge `kernel` over the blocks in `span`, which is (first, count, stride). The default is all."""
    first, count, stride = (0, blocks.count(size), 1) if span is None else span
    return merged(lambda at: kernel(blocks.read(first + at * stride, size, dtype)), jnp.asarray(count, jnp.int64))


def merged(work: Callable[[Array], Any], count: Array) -> Any:
    """`work` on each number below `count`, merged."""
    work = jax.jit(work, inline=True)  # traced once, used twice
    zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(work, count))
    return lax.fori_loop(jnp.zeros_like(count), count, lambda at, total: merge(total, work(at)), zero)


def margins(point: Array, rows: Block) -> Array:
    margin = rows.times(point).T + rows.offset
    return jnp.where(rows.weights > 0, margin, 0).T  # or 0 * inf would spoil the sums


def loss(point: Array, rows: Block) -> Array:
    return jnp.sum(rows.weights * any_row_loss(margins(point, rows), rows.target))


def loss_and_gradient(point: Array, rows: Block) -> Sums:
    value, gradient = jax.value_and_grad(loss)(point.astype(rows.cells.dtype), rows)
    return Sums(value.astype(point.dtype), gradient.astype(point.dtype))


def with_penalty(sums: Sums, point: Array, strength: Array) -> Sums:
    penalty, gradient = jax.value_and_grad(ridge_penalty)(point, strength)
    return Sums(sums.loss + penalty, sums.gradient + gradient)


def plus_ridge(sums: Sums, point: np.ndarray, strength: np.ndarray) -> Sums:
    """`with_penalty` between passes."""
    return Sums(*map(np.asarray, jax.jit(with_penalty)(sums, point, strength))) if strength.any() else sums


def hessian(point: Array, rows: Block, floor: Any = 0.0, basis: Array | None = None) -> Hessian:
    """The loss's Hessian, along the columns of `basis` if given. `floor` bounds each row's curvature below."""
    curvature = jnp.maximum(row_curvature(margins(point.astype(rows.cells.dtype), rows)), floor)
    sizes = jnp.sqrt(rows.weights * curvature)
    counted = sizes > jnp.finfo(sizes.dtype).tiny ** 0.45  # the other rows' squares would underflow
    columns = _in_basis(rows.columns(jnp.where(counted, sizes, 0)), basis)
    squares = jnp.sum(columns**2, axis=0) / sizes**2 if basis is None else jnp.inf
    radius = jnp.sqrt(jnp.max(jnp.where(counted, squares, 0)))
    return Hessian((columns @ columns.T).astype(point.dtype), radius.astype(point.dtype))


def second_order(point: Array, rows: Block, basis: Array | None = None) -> tuple[Sums, Hessian]:
    return loss_and_gradient(point, rows), hessian(point, rows, basis=basis)


def at_each(points: Array, rows: Block) -> Sums:
    """The sums at many points from one read of the rows."""
    return jax.vmap(loss_and_gradient, in_axes=(0, None))(points, rows)


def jeffreys(point: Array, rows: Block, whitener: Array, negligible: Any) -> tuple[Array, Hessian]:
    """The gradient of Firth's penalty, given the `whitener` of the Hessian of all rows at `point`.

    Also what adding each row's leverage to its weight adds to that Hessian, along `whitener`; but nothing for a
    block whose leverages are all `negligible`. Its radius is the largest standard error of a margin.
    """
    columns = _in_basis(rows.columns(jnp.sign(rows.weights)), whitener)
    variance, curvature = jnp.sum(columns**2, axis=0), row_curvature(margins(point, rows))
    gradient = jax.grad(lambda at: jnp.sum(rows.weights * row_jeffreys(margins(at, rows), variance)))(point)

    def added() -> Array:
        sized = _in_basis(columns * jnp.sqrt(rows.weights * variance) * curvature, None)
        return sized @ sized.T

    matrix = lax.cond(jnp.max(variance * curvature) > negligible, added, lambda: jnp.zeros((len(point),) * 2))
    return gradient, Hessian(matrix, jnp.sqrt(variance.max()))


def _in_basis(columns: Array, basis: Array | None) -> Array:
    columns = columns if basis is None else basis.T @ columns
    # XLA's product on a CPU is up to twice as fast with the summed axis last, and would fold that away.
    return lax.optimization_barrier(columns)
