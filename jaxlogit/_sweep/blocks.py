"""A dataset as compiled code sees it: blocks of rows, in float64, centred as they are read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxlogit._data.dataset import Dataset
from jaxlogit._likelihood.loss import dot
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device, is_host, require_memory
from jaxlogit._sweep.windows import Layout, Windows, aligned_zeros, lend

SMALL_ROWS, SMALL_CELLS = 1 << 14, 1 << 19
TINY_ROWS = 1 << 11


class Block(NamedTuple):
    """A few rows. Their cells keep the order they have in memory: transposing costs several passes."""

    cells: Array  # centred
    factor: Array  # scales the columns; applying it to coefficients instead saves a tenth of a pass
    transposed: bool
    target: Array
    weights: Array
    offset: Array

    def times(self, point: Array) -> Array:
        return point[0] + self._by_row(self.cells, point[1:] * self.factor)

    def squared_lengths(self) -> Array:
        return 1 + self._by_row(self.cells**2, self.factor**2)

    def _by_row(self, cells: Array, vector: Array) -> Array:
        return dot(vector, cells) if self.transposed else dot(cells, vector)

    def columns(self, sizes: Array) -> Array:
        """The transposed design, the intercept's ones first, with each row multiplied by its entry of `sizes`."""
        if self.transposed:
            return jnp.concatenate([sizes[None], sizes * self.cells * self.factor[:, None]])
        return jnp.concatenate([sizes[:, None], sizes[:, None] * self.cells * self.factor], axis=1).T


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Blocks:
    windows: tuple[Any, ...]
    extent: Any  # rows, readable rows, the windows' two origins, their pitch
    shift_and_factor: Any  # (2, columns): a cell is read as (x - shift) * factor
    target: Any
    weights: Any | None
    offset: Any | None
    layout: Layout = field(metadata={"static": True})

    def count(self, size: int) -> Array:
        return -(-self.extent[0] // size)

    def read(self, index: Array, size: int) -> Block:
        """Block number `index`. The last one reaches back for its length, and gives repeats no weight."""
        start = jnp.minimum(index * size, self.extent[1] - size)
        target, weights, offset = self._per_row(size, lambda vector: _slice(vector, start, size))
        weights = jnp.where(jnp.arange(size) >= index * size - start, weights, 0)
        return Block(
            self._cells(start, size),
            self.shift_and_factor[1],
            self.layout == "columns",
            target,
            weights,
            offset,
        )

    def take(self, indices: Array) -> Block:
        """The rows at `indices`, from blocks that were laid out `whole`."""
        (window,), (_, _, origin, _, pitch) = self.windows, self.extent
        width = self.shift_and_factor.shape[1]
        if self.layout == "matrix":
            cells = window[indices]
        elif self.layout == "columns":
            cells = window[origin + indices[:, None] + pitch * jnp.arange(width)]
        else:
            cells = _slices(window, origin + pitch * indices, width)
        per_row = self._per_row(len(indices), lambda vector: vector[indices])
        return Block(self._centred(cells), self.shift_and_factor[1], False, *per_row)

    def _per_row(self, size: int, pick: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
        def values(vector: Array | None, default: float) -> Array:
            return jnp.full(size, default) if vector is None else pick(vector).astype(jnp.float64)

        return values(self.target, 0.0), values(self.weights, 1.0), values(self.offset, 0.0)

    def _centred(self, cells: Array, across: Any = slice(None)) -> Array:
        return cells.astype(jnp.float64) - self.shift_and_factor[0][across]

    def _cells(self, start: Array, size: int) -> Array:
        head, tail = self.windows[0], self.windows[-1]
        _, _, head_origin, tail_origin, pitch = self.extent
        width = self.shift_and_factor.shape[1]
        if self.layout == "matrix":
            return self._centred(_slice(head, start, size))
        if self.layout == "columns":
            starts, half = start + pitch * jnp.arange(width), width // 2
            left = _slices(head, head_origin + starts[:half], size)
            right = _slices(tail, tail_origin + starts[half:], size)
            return self._centred(jnp.concatenate([left, right]), np.s_[:, None])

        def from_window(window: Array, origin: Array) -> Array:
            if self.layout == "packed":
                return self._centred(_slice(window, origin + start * width, size * width).reshape(size, width))
            return self._centred(_slices(window, origin + pitch * (start + jnp.arange(size)), width))

        if len(self.windows) == 1:
            return from_window(head, head_origin)
        in_head = head_origin + pitch * (start + size) <= len(head)
        return lax.cond(in_head, lambda: from_window(head, head_origin), lambda: from_window(tail, tail_origin))


def _slice(array: Array, start: Array, size: int) -> Array:
    return lax.dynamic_slice_in_dim(array, start, size, allow_negative_indices=False)


def _slices(window: Array, starts: Array, size: int) -> Array:
    return jax.vmap(lambda start: _slice(window, start, size))(starts)


def is_small(data: Dataset) -> bool:
    """Small data is copied and padded, so that all its shapes and options share a few programs."""
    return data.features.rows <= SMALL_ROWS and data.features.matrix.size <= SMALL_CELLS


def lay_out(data: Dataset, coordinates: Coordinates, device: Device, *, whole: bool = False) -> Blocks:
    """Make `data` readable on `device`. Only a large X is shared with the caller; the rest is copied."""
    matrix, rows, weights, offset = data.features.matrix, data.features.rows, data.weights, data.offset
    small = is_small(data)

    def padded(values: Any, length: int, dtype: Any = np.float64) -> np.ndarray:
        array = aligned_zeros((length, *np.shape(values)[1:]), dtype)
        array[:rows] = values
        return array

    if small:
        capacity = readable = TINY_ROWS if rows <= TINY_ROWS else SMALL_ROWS
        windows = Windows((padded(np.asarray(matrix), capacity),), "matrix")
        weights, offset = 1.0 if weights is None else weights, 0.0 if offset is None else offset
    elif is_host(device) and matrix.size:
        capacity, readable = 1 << (rows - 1).bit_length(), rows
        windows = lend(np.asarray(matrix), whole=whole)
    else:
        if isinstance(matrix, np.ndarray):
            require_memory(matrix.nbytes, device, "X", "Pass device='cpu', or X as float32.")
        capacity = readable = rows
        windows = Windows((matrix,), "matrix")
    blocks = Blocks(
        windows.arrays,
        np.array([rows, readable, *windows.origins, windows.pitch], dtype=np.int64),
        np.array([coordinates.centre, 1 / coordinates.scale]),
        padded(data.target, capacity, np.float64 if small else data.target.dtype),
        None if weights is None else padded(weights, capacity),
        None if offset is None else padded(offset, capacity),
        windows.layout,
    )
    # For small data, device_put would cost as much as the fit.
    return blocks if small else jax.device_put(blocks, device)


def block_rows(data: Dataset, cells: int, least: int = 1, most: int = 1 << 30) -> int:
    """A power of two: the rows in a block of about `cells` cells."""
    wanted = min(max(cells // max(data.features.width, 1), least), most)
    limit = TINY_ROWS if is_small(data) else data.features.rows // 2
    return 1 << (min(wanted, limit).bit_length() - 1)
