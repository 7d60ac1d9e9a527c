"""The Hessian on some entries of a point, as a matrix or as products, for Newton steps on any subset of those.

A point here has a row for each column of the design, and a column for each class if there are several.
An *entry* is a position in it once flattened.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.special import softmax

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import is_sparse
from jaxlogit._likelihood.by_hand import row_variance
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.products import Products
from jaxlogit._sweep.scans import scan

DAMPING, PRODUCT_DAMPING = 1e-12, 0.2  # of the diagonal, so that dependent columns still have a step
GRAM_CELLS, MOST_PRODUCTS = 1 << 18, 500


def _row_curvatures(margins: np.ndarray, data: Dataset, rows: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's Hessian in its margins is diag(first) - outer(second, second), and binary rows have no second."""
    margins = margins if data.offset is None else margins + data.offset[rows]
    weights = data.weights_or_ones()[rows, None]
    if margins.ndim == 1:
        return weights * row_variance(margins)[:, None], None
    shares = softmax(margins, axis=1)
    return weights * shares, np.sqrt(weights) * shares


def gram_rows(width: int) -> int:
    return max(GRAM_CELLS // width, 512)


def loss_hessian(part: Objective, point: np.ndarray, entries: np.ndarray, stride: int) -> np.ndarray:
    """From every stride-th block of rows, scaled up to all."""
    columns, classes = np.divmod(entries, point.size // len(point))
    coordinates, data, size = part.coordinates, part.data, gram_rows(max(len(entries), len(point)))
    params = coordinates.to_params(point.T).T
    used, position = np.unique(np.r_[0, columns], return_inverse=True)

    def work(cells: Any, rows: slice) -> tuple[np.ndarray, float]:
        cells = np.asarray(cells)
        own, shared = _row_curvatures(cells @ params[1:] + params[0], data, rows)
        design = np.ones((len(used), len(cells)))
        design[1:] = cells.T if len(used) == len(point) else cells.T[used[1:] - 1]
        design[1:] -= coordinates.centre[used[1:] - 1, None]
        design = design if len(used) == len(entries) and shared is None else design[position[1:]]
        if shared is None:
            design *= np.sqrt(own.T)
            return design @ design.T, data.weights_or_ones()[rows].sum()
        together = design * shared.T[classes]
        matrix = together @ together.T
        np.negative(matrix, out=matrix)
        for label, sizes in enumerate(own.T):
            members = np.flatnonzero(classes == label)
            root = design[members] * np.sqrt(sizes)
            matrix[np.ix_(members, members)] += root @ root.T
        return matrix, data.weights_or_ones()[rows].sum()

    matrix, weight = np.zeros((len(entries),) * 2), 0.0
    for block, block_weight in scan(data.features, work, size, stride, blocks_a_task=1):
        matrix, weight = np.add(matrix, block, out=matrix), weight + block_weight
    factor = np.r_[1, 1 / coordinates.scale][columns]
    matrix *= factor * (part.total_weight / weight if weight else 1.0)
    matrix *= factor[:, None]
    return matrix


class Matrix:
    """Exact solves, by a Cholesky factor that is kept until the subset changes."""

    stalled = False

    def __init__(self, matrix: np.ndarray, entries: np.ndarray, stride: int) -> None:
        self.loss_hessian, self.entries, self.stride = matrix, entries, stride
        self.strength = np.zeros(len(entries))
        self._factored: tuple[bytes, Any] = b"", None

    @property
    def diagonal(self) -> np.ndarray:
        return self.loss_hessian.diagonal() + self.strength

    def times(self, vector: np.ndarray) -> np.ndarray:
        return self.loss_hessian @ vector + self.strength * vector

    def solve(self, subset: np.ndarray, right: np.ndarray, looseness: float) -> np.ndarray:
        key = subset.tobytes() + self.strength.tobytes()
        if key != self._factored[0]:
            self._factored = key, self._factor(np.flatnonzero(subset))
        step = np.zeros(len(subset))
        step[subset] = lapack.dpotrs(self._factored[1], right[subset])[0]
        return step

    def _factor(self, members: np.ndarray) -> np.ndarray:
        diagonal = self.diagonal[members]
        diagonal = np.maximum(diagonal, 0) + 1e-200
        for damping in (DAMPING, 1e-8, 1e-4, 1.0):
            matrix = self.loss_hessian.take(members, 0).take(members, 1)
            np.fill_diagonal(matrix, diagonal * (1 + damping))
            factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
            if not failed:
                break
        return factor

    def learn(self, step: np.ndarray, change: np.ndarray) -> None:
        """The BFGS update, for a `change` in the loss's gradient."""
        expected = self.loss_hessian @ step
        if min(step @ change, step @ expected) > 1e-8 * (step @ (self.diagonal * step)):
            roots = np.array([change / np.sqrt(step @ change), expected / np.sqrt(step @ expected)])
            self.loss_hessian, self._factored = self.loss_hessian + (roots.T * [1, -1]) @ roots, (b"", None)


class Operator:
    """Conjugate gradients, preconditioned by each column's mean and spread. It holds no matrix."""

    stride, age = 1, 0  # of the moments, in steps

    def __init__(self, data: Dataset, products: Products, point: np.ndarray, entries: np.ndarray) -> None:
        self.products, self.shape, self.entries = products, point.shape, entries
        self.strength, self.stalled = np.zeros(len(entries)), False
        self.own, self.shared = _row_curvatures(products.margins(point), data, slice(None))

    @functools.cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each class: the curvature's total, and each column's mean and summed squared deviation under it."""
        sizes = self.own if self.shared is None else np.maximum(self.own - self.shared**2, 0)

        def work(block: Any, transposed: Any, rows: slice) -> np.ndarray:
            if is_sparse(block):
                squared = type(transposed)(transposed.shape)
                squared.indptr, squared.indices = transposed.indptr, transposed.indices
                squared.data = np.square(transposed.data, dtype=np.float64)
                return np.array([transposed @ sizes[rows], squared @ sizes[rows]])
            squares = np.einsum("ij,ij,ik->jk", block, block, sizes[rows], dtype=np.float64)
            return np.array([transposed @ sizes[rows], squares])

        (sums, squares), total = np.sum(self.products.each(work), axis=0), sizes.sum(axis=0) + 1e-300
        spreads = np.maximum(squares - sums**2 / total, 1e-12 * squares) / self.products.coordinates.scale[:, None] ** 2
        return total, self.products.pull_back(total, sums)[1:] / total, spreads

    @property
    def diagonal(self) -> np.ndarray:
        total, means, spreads = self.moments
        return np.vstack([total, spreads + total * means**2]).ravel()[self.entries] + self.strength

    def _whole(self, vector: np.ndarray) -> np.ndarray:
        whole = np.zeros(self.shape)
        whole.reshape(-1)[self.entries] = vector
        return whole

    def times(self, vector: np.ndarray) -> np.ndarray:
        def by_row(moves: np.ndarray, rows: slice) -> tuple[float, np.ndarray]:
            if self.shared is None:
                return 0.0, self.own[rows, 0] * moves
            shared = self.shared[rows]
            return 0.0, self.own[rows] * moves - shared * np.einsum("ik,ik->i", shared, moves)[:, None]

        return (
            self.products.through(self._whole(vector), by_row).gradient.ravel()[self.entries] + self.strength * vector
        )

    def _preconditioner(self, subset: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        total, means, spreads = self.moments
        moving, strength = (self._whole(vector).reshape(len(means) + 1, -1) for vector in (subset, self.strength))
        spreads = spreads + total * means**2 * (1 - moving[0]) + strength[1:]
        means, inverses = means * moving[0], moving[1:] / (spreads + 1e-300)

        def apply(vector: np.ndarray) -> np.ndarray:
            whole = self._whole(vector).reshape(moving.shape)
            whole[1:] = (whole[1:] - means * whole[0]) * inverses
            whole[0] = moving[0] * whole[0] / total - np.einsum("jk,jk->k", means, whole[1:])
            return whole.ravel()[self.entries]

        return apply

    def solve(self, subset: np.ndarray, right: np.ndarray, looseness: float) -> np.ndarray:
        precondition, step, residual = self._preconditioner(subset), np.zeros(len(subset)), right * subset
        direction = precondition(residual)
        first = size = residual @ direction
        # A lasso's columns are often dependent. Damping that fades with the gradient keeps such steps short.
        diagonal = self.diagonal
        pull = np.max(np.abs(residual) / np.sqrt(diagonal + 1e-300))
        damping = np.clip(PRODUCT_DAMPING * pull, 1e-8, 0.1) * diagonal * (self.strength == 0)
        damping[self.entries < self.own.shape[1]] = 0  # the intercepts
        for _ in range(MOST_PRODUCTS):
            if size <= looseness**2 * first:
                return step
            product = (self.times(direction) + damping * direction) * subset
            if not (curvature := direction @ product) > 0:
                return step if step.any() else direction
            step += size / curvature * direction
            residual -= size / curvature * product
            conditioned, last = precondition(residual), size
            size = residual @ conditioned
            direction = conditioned + size / last * direction
        self.stalled = True
        return step
