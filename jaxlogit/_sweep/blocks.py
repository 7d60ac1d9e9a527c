"""A dataset as compiled code sees it: blocks of rows, centred in float64 as they are read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import Features, is_sparse
from jaxlogit._memory import aligned
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device, is_host, require_memory
from jaxlogit._sweep.windows import ROOMY_CELLS, Layout, Windows, is_roomy, lend, lendable, roomy_copy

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
        """Margins without the offset: a column of them for each column of `point`, if it is a matrix."""
        slopes = point[1:].T * self.factor
        return point[0] + ((slopes @ self.cells).T if self.transposed else self.cells @ slopes.T)

    def columns(self, sizes: Array) -> Array:
        """The transposed design, the intercept's ones first, with each row multiplied by its entry of `sizes`."""
        if self.transposed:
            return jnp.concatenate([sizes[None], sizes * self.cells * self.factor[:, None]])
        return jnp.concatenate([sizes[:, None], sizes[:, None] * self.cells * self.factor], axis=1).T


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Blocks:
    """Scalars are separate fields, because unpacking each from an array would be a kernel to compile."""

    layout: Layout = field(metadata={"static": True})
    windows: tuple[Any, ...]
    rows: Any
    shift_and_factor: Any  # (2, columns): a cell stands for (x - shift) * factor
    vectors: tuple[Any, Any, Any] | None = None  # target, weights and offset, unless they head a padded window
    origins: tuple[Any, Any] | None = None
    pitch: Any = None

    def count(self, size: int) -> Array:
        return -(-self.rows // size)

    def read(self, index: Array, size: int, dtype: Any = jnp.float64) -> Block:
        """Block number `index`. Unless padded, the last reaches back for its length, and gives repeats no weight."""
        start = index * size if self.layout == "padded" else jnp.minimum(index * size, self.rows - size)
        target, weights, offset = self._per_row(size, lambda vector: _slice(vector, start, size))
        weights = jnp.where(jnp.arange(size) >= index * size - start, weights, 0)
        factor, *per_row = (part.astype(dtype) for part in (self.shift_and_factor[1], target, weights, offset))
        return Block(self._cells(start, size, dtype), factor, self.layout in ("columns", "padded"), *per_row)

    def take(self, indices: Array) -> Block:
        """The rows at `indices`, from blocks that were laid out `whole`."""
        (window,), (shift, factor) = self.windows, self.shift_and_factor
        if self.origins is None:
            cells = window[3:, indices].T if self.layout == "padded" else window[indices]
        elif self.layout == "columns":
            cells = window[self.origins[0] + indices[:, None] + self.pitch * jnp.arange(len(shift))]
        else:
            cells = _slices(window, self.origins[0] + self.pitch * indices, len(shift))
        return Block(cells - shift, factor, False, *self._per_row(len(indices), lambda vector: vector[indices]))

    def _per_row(self, size: int, pick: Callable[[Array], Array]) -> list[Array]:
        vectors = self.vectors or tuple(self.windows[0][:3])
        return [
            jnp.full(size, default) if vector is None else pick(vector).astype(jnp.float64)
            for vector, default in zip(vectors, (0.0, 1.0, 0.0), strict=True)
        ]

    def _cells(self, start: Array, size: int, dtype: Any) -> Array:
        head, tail = self.windows[0], self.windows[-1]
        shift = self.shift_and_factor[0]
        if self.layout == "padded":
            return (_slice(head, start, size, axis=1)[3:] - shift[:, None]).astype(dtype)
        if self.origins is None:
            return (_slice(head, start, size) - shift).astype(dtype)
        (head_origin, tail_origin), pitch, width = self.origins, self.pitch, len(shift)
        if self.layout == "columns":
            starts, half = start + pitch * jnp.arange(width), width // 2
            left = _slices(head, head_origin + starts[:half], size)
            right = _slices(tail, tail_origin + starts[half:], size)
            return (jnp.concatenate([left, right]) - shift[:, None]).astype(dtype)

        def from_window(window: Array, origin: Array) -> Array:
            if self.layout == "packed":
                cells = _slice(window, origin + start * width, size * width).reshape(size, width)
            else:
                cells = _slices(window, origin + pitch * (start + jnp.arange(size)), width)
            return (cells - shift).astype(dtype)

        if len(self.windows) == 1:
            return from_window(head, head_origin)
        in_head = head_origin + pitch * (start + size) <= len(head)
        return lax.cond(in_head, lambda: from_window(head, head_origin), lambda: from_window(tail, tail_origin))


def _slice(array: Array, start: Array, size: int, axis: int = 0) -> Array:
    return lax.dynamic_slice_in_dim(array, start, size, axis, allow_negative_indices=False)


def _slices(window: Array, starts: Array, size: int) -> Array:
    return jax.vmap(lambda start: _slice(window, start, size))(starts)


def is_small(data: Dataset) -> bool:
    """Small data is copied and padded, so that all its shapes and options share a few programs."""
    return data.features.rows <= SMALL_ROWS and data.features.rows * data.features.width <= SMALL_CELLS


def as_laid_out(data: Dataset, device: Device) -> Dataset:
    """`data` with its own X unless that is large, so that scans and passes always see the same cells."""
    matrix = data.features.matrix
    if is_small(data) or (is_sparse(matrix) and not matrix.shape[1]):
        matrix = matrix.toarray() if is_sparse(matrix) else np.array(matrix)
    elif not (is_sparse(matrix) or is_host(device)):
        matrix = _moved(matrix, device)
    elif not is_sparse(matrix):
        matrix = (roomy_copy if 0 < matrix.size <= ROOMY_CELLS else lendable)(np.asarray(matrix))
    return data.with_features(Features(matrix, data.features.columns, data.features.dtypes))


def _moved(matrix: Any, device: Device) -> Array:
    if isinstance(matrix, np.ndarray):
        require_memory(matrix.nbytes, device, "X", "Pass device='cpu', or X as float32.")
    return jax.device_put(matrix, device)


def lay_out(data: Dataset, coordinates: Coordinates, device: Device, *, whole: bool = False) -> Blocks:
    """Make `data` readable on `device`. Only a large X is shared with the caller; the rest is copied."""
    matrix, (rows, width) = data.features.matrix, data.features.matrix.shape
    shift_and_factor = np.array([coordinates.centre, 1 / coordinates.scale])
    if is_small(data):
        store = aligned((width + 3, TINY_ROWS if rows <= TINY_ROWS else SMALL_ROWS))
        store[0, :rows], store[3:, :rows] = data.target, np.asarray(matrix).T
        store[1, :rows] = 1 if data.weights is None else data.weights
        store[2, :rows] = 0 if data.offset is None else data.offset
        return Blocks("padded", (store,), rows, shift_and_factor)  # device_put would cost as much as the fit

    if is_host(device) and matrix.size:
        windows = lend(np.asarray(matrix), whole=whole)
        capacity = ROOMY_CELLS // width if is_roomy(matrix) else 1 << (rows - 1).bit_length()
    else:
        windows, capacity = Windows((_moved(matrix, device),), "matrix"), rows

    def copied(vector: np.ndarray | None) -> np.ndarray | None:
        if vector is None:
            return None
        array = aligned((capacity,), vector.dtype, np.empty)
        array[:rows] = vector
        return array

    vectors = copied(data.target), copied(data.weights), copied(data.offset)
    blocks = Blocks(windows.layout, windows.arrays, rows, shift_and_factor, vectors, windows.origins, windows.pitch)
    return jax.device_put(blocks, device)


def block_rows(data: Dataset, cells: int, least: int = 1, most: int = 1 << 30) -> int:
    """A power of two: the rows in a block of about `cells` cells."""
    wanted = min(max(cells // max(data.features.width, 1), least), most)
    limit = TINY_ROWS if is_small(data) else data.features.rows // 2
    return 1 << (min(wanted, limit).bit_length() - 1)
