"""The objective by matrix products on the host. For a sparse X, gradients and Hessians cost as its entries do."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import Features, is_sparse
from jaxlogit._likelihood.by_hand import row_variance
from jaxlogit._sweep import kernels
from jaxlogit._sweep.by_blocks import BlockObjective
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device
from jaxlogit._sweep.kernels import Hessian, Sums
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.products import Products

DENSE_CELLS = 1 << 21  # at a time, for the kernels that have no sparse form


class ProductObjective(Objective):
    """Passes read all rows in float64, whatever stride or dtype is asked for. Only gradients take a dense X."""

    def __init__(self, data: Dataset, coordinates: Coordinates, alpha: Any, device: Device, first_id: int = 0) -> None:
        super().__init__(data, coordinates, alpha, device, first_id)
        self.cells, centre = data.features.matrix, coordinates.centre
        if centre.any() and is_sparse(self.cells):  # only a column that is mostly not zero has one, so little fills in
            sparse = type(self.cells)
            self.cells = sparse(self.cells - sparse(np.ones((self.rows, 1))) @ sparse(centre[None]))
        elif centre.any():
            self.cells = self.cells - centre
        if centre.any():  # scans must see the cells that passes do, whatever the caller changes later
            features = self.data.features
            self.data = self.data.with_features(replace(features, matrix=features.matrix.copy()))
        self.products = Products(self.cells, Coordinates(0 * centre, self.coordinates.scale), self.device)

    def hessian_cost(self) -> float:
        return 3 + self.cells.size / self.rows + self.cells.shape[1] ** 3 / (100 * (self.cells.size + 20 * self.rows))

    def plain_sums(self, point: np.ndarray) -> Sums:
        return self.products.loss_sums(self.data, point)

    def _curvatures(self, point: np.ndarray, floor: float) -> np.ndarray:
        margins = self.products.margins(point) + (0 if self.data.offset is None else self.data.offset)
        return self.data.weights_or_ones() * np.maximum(row_variance(margins), floor)

    def _loss_hessian(self, point: np.ndarray, stride: int, floor: float, basis: Any, dtype: Any) -> Hessian:
        if basis is not None:
            return self._densely(lambda part: part._loss_hessian(point, 1, floor, basis, np.float64))
        sizes, factor = self._curvatures(point, floor), np.r_[1, 1 / self.coordinates.scale]
        matrix = np.empty((len(point), len(point)))
        parts = self.products.each(lambda block, transposed, rows: transposed @ block.multiply(sizes[rows, None]))
        matrix[1:, 1:] = functools.reduce(lambda one, other: one + other, parts).toarray()
        matrix[0] = matrix[:, 0] = np.r_[sizes.sum(), sizes @ self.cells]
        matrix *= factor
        matrix *= factor[:, None]
        lengths = self.cells.astype(np.float64).power(2) @ factor[1:] ** 2
        return Hessian(matrix, np.sqrt(1 + lengths.max(where=sizes > 0, initial=0)))

    def reach(self, point: np.ndarray, moves: np.ndarray, stride: int) -> np.ndarray:
        return np.abs(self.products.margins(moves.T)[self._curvatures(point, 0) > 0]).max(axis=0, initial=0)

    def total(self, kernel: Callable[..., Any], point: np.ndarray, *arguments: Any) -> Any:
        return self._densely(lambda part: part.total(kernel, point, *arguments))

    def _densely(self, work: Callable[[Objective], Any]) -> Any:
        def on_rows(rows: slice) -> Any:
            data = self.data.rows_at(rows)
            features = Features(data.features.cells(slice(None)), None, data.features.dtypes)
            return work(BlockObjective(data.with_features(features), self.coordinates, 0.0, self.device))

        size = max(DENSE_CELLS // len(self.strength), 512)
        return functools.reduce(kernels.merge, (on_rows(slice(at, at + size)) for at in range(0, self.rows, size)))
