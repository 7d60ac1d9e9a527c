"""Fills arrays with seeded rows, a block at a time."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxlogit._likelihood.loss import dot
from jaxlogit._memory import aligned
from jaxlogit._sweep.devices import Device, is_host
from jaxlogit._sweep.draws import random_bits
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.scans import DEVICE_CELLS
from jaxlogit._sweep.tasks import run_tasks

HOST_CELLS = 1 << 17


class Recipe(NamedTuple):
    seed: Any
    correlation: Any
    scale: Any
    intercept: Any
    slopes: Any  # for the columns before they are scaled


def generate(recipe: Recipe, rows: int, dtype: np.dtype, device: Device, show: bool | None) -> tuple[Any, Any]:
    if is_host(device):
        return _fill_on_host(recipe, rows, dtype, device, show)
    return _fill_on_device(recipe, rows, min(rows, max(DEVICE_CELLS // len(recipe.slopes), 1)), dtype)


def _uniform(stream: Array, counters: Array) -> Array:
    """Float32 in (-1, 1)."""
    bits = random_bits(stream, counters)
    return ((bits >> 40).astype(jnp.int32) - (1 << 23)).astype(jnp.float32) * 2.0**-23 + 2.0**-24


@functools.partial(jax.jit, static_argnames=("size", "dtype"))
def _block(recipe: Recipe, start: Array, size: int, dtype: Any) -> tuple[Array, Array]:
    """Each value depends only on the seed and its place, so blocks can be of any size and in any order."""
    width = len(recipe.slopes)
    first = (start + jnp.arange(size)).astype(jnp.uint64) * (width + 2)

    def normal(counters: Array) -> Array:
        return 2**0.5 * lax.erf_inv(_uniform(recipe.seed, counters))

    own, shared = normal(first[:, None] + jnp.arange(width, dtype=jnp.uint64)), normal(first + width)
    own, shared = own.astype(jnp.float64), shared.astype(jnp.float64)[:, None]
    standard = jnp.sqrt(1 - recipe.correlation) * own + jnp.sqrt(recipe.correlation) * shared
    chance = jax.nn.sigmoid(recipe.intercept + dot(standard, recipe.slopes))
    y = (1 + _uniform(recipe.seed, first + width + 1).astype(jnp.float64)) / 2 < chance
    return (standard * recipe.scale).astype(dtype), y.astype(dtype)


def _fill_on_host(recipe: Recipe, rows: int, dtype: np.dtype, device: Device, show: bool | None) -> tuple[Any, Any]:
    X, y = aligned((rows, len(recipe.slopes)), dtype), aligned((rows,), dtype)
    size = max(HOST_CELLS // (len(recipe.slopes) + 2), 1)
    stretch = 32 * size

    def fill(first: int) -> int:
        for start in range(first, min(first + stretch, rows), size):
            for array, part in zip((X, y), _block(recipe, start, size, dtype), strict=True):
                array[start : start + size] = np.asarray(part)[: rows - start]
        return min(stretch, rows - first)

    with progress_bar(show, "make_data", "rows", rows) as advance:
        for count in run_tasks(fill, range(0, rows, stretch), device):
            advance(count)
    return X, y


@functools.partial(jax.jit, static_argnames=("rows", "size", "dtype"))
def _fill_on_device(recipe: Recipe, rows: int, size: int, dtype: Any) -> tuple[Array, Array]:
    def fill(index: Array, arrays: tuple[Array, Array]) -> tuple[Array, Array]:
        start = jnp.minimum(index * size, rows - size)
        write = functools.partial(lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
        return jax.tree.map(write, arrays, _block(recipe, start, size, dtype))

    empty = jnp.zeros((rows, len(recipe.slopes)), dtype), jnp.zeros(rows, dtype)
    return lax.fori_loop(0, -(-rows // size), fill, empty)
