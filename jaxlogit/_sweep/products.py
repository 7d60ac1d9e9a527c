"""Passes by matrix products, for X that compiled blocks do not suit: sparse, or a changing choice of columns."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import is_sparse
from jaxlogit._likelihood.loss import any_row_loss
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device
from jaxlogit._sweep.kernels import Sums
from jaxlogit._sweep.tasks import run_tasks
from jaxlogit._threads import CORES

THREAD_CELLS, COPIED_CELLS = 1 << 19, 1 << 21


class Products:
    """The design as a linear map of a point, or of a matrix with a point in each column.

    The centre is taken from the products, not from the cells. That loses digits, so callers that need them all
    centre the cells first.
    """

    def __init__(self, matrix: Any, coordinates: Coordinates, device: Device) -> None:
        self.matrix, self.coordinates, self.device, rows = matrix, coordinates, device, matrix.shape[0]
        count = min(CORES, 1 + matrix.size // THREAD_CELLS)
        if not is_sparse(matrix) and matrix.dtype != np.float64:  # each product will cast its block
            count = max(count, matrix.size // COPIED_CELLS)
        step = -(-rows // count)
        self.spans = [slice(*ends) for ends in itertools.pairwise([*range(0, rows, step), rows])]
        self.blocks = [_block(matrix, span) for span in self.spans]

    def each(self, work: Callable[[Any, Any, slice], Any]) -> list[Any]:
        """`work(block, its transpose, rows)` for each block."""
        return list(run_tasks(lambda at: work(*self.blocks[at], self.spans[at]), range(len(self.spans)), self.device))

    def through(self, point: np.ndarray, by_row: Callable[[np.ndarray, slice], tuple[Any, Any]]) -> Sums:
        """`by_row(margins, rows)` gives a value, and a size for each row. Sum the values, and the rows times sizes."""
        params = self.coordinates.to_params(point.T).T

        def work(block: Any, transposed: Any, rows: slice) -> tuple[Any, Any, Any]:
            margins = np.asarray(block @ params[1:])
            value, sizes = map(np.asarray, by_row(margins + params[0], rows))
            return value, sizes.sum(axis=0), np.asarray(transposed @ sizes)

        value, total, sums = map(sum, zip(*self.each(work), strict=True))
        return Sums(value, self.pull_back(total, sums))

    def margins(self, point: np.ndarray) -> np.ndarray:
        params = self.coordinates.to_params(point.T).T
        return np.concatenate(self.each(lambda block, _, rows: np.asarray(block @ params[1:]) + params[0]))

    def pull_back(self, total: Any, sums: Any) -> np.ndarray:
        """From sums of sizes, and of the user's rows times sizes, to the sum of the design's."""
        centred = sums.T - np.multiply.outer(total, self.coordinates.centre)
        return np.concatenate([np.asarray(total)[None], (centred / self.coordinates.scale).T])

    def loss_sums(self, data: Dataset, point: np.ndarray) -> Sums:
        weights = data.weights_or_ones()

        def by_row(margins: np.ndarray, rows: slice) -> tuple[Array, Array]:
            margins = margins if data.offset is None else margins + data.offset[rows]
            return _loss_and_slopes(margins, data.target[rows], None if data.weights is None else weights[rows])

        return self.through(point, by_row)


@jax.jit
@jax.value_and_grad
def _loss_and_slopes(margins: Array, target: Array, weights: Array | None) -> Array:
    losses = any_row_loss(margins, target.astype(margins.dtype))
    return jnp.sum(losses if weights is None else weights * losses)


def _block(matrix: Any, rows: slice) -> tuple[Any, Any]:
    """Some rows and their transpose, sharing the matrix's memory, which SciPy's own slices would copy."""
    if not is_sparse(matrix):
        return matrix[rows], matrix[rows].T
    from scipy.sparse import csc_array, csr_array

    starts, shape = matrix.indptr[rows.start : rows.stop + 1], (rows.stop - rows.start, matrix.shape[1])
    pair = csr_array(shape, dtype=matrix.dtype), csc_array(shape[::-1], dtype=matrix.dtype)
    for view in pair:
        view.indptr = starts - starts[0]
        view.indices, view.data = matrix.indices[starts[0] : starts[-1]], matrix.data[starts[0] : starts[-1]]
    return pair
