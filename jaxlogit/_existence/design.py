"""The design matrix as the rank and separation checks see it: a few rows at a time, or a scan of all."""

import functools
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._sweep.coordinates import Coordinates, spread
from jaxlogit._sweep.scans import scan

TIE = 1e-10  # a sum this small beside its terms is zero


class Design:
    """Rows in the solvers' coordinates, with the intercept's 1 first.

    Both checks solve their problem on a working set of rows, scan for rows that contradict the answer,
    add those and repeat. So their verdicts hold for all rows, at the cost of a few scans.
    """

    def __init__(self, data: Dataset, coordinates: Coordinates) -> None:
        self.data, self.coordinates = data, coordinates
        self.weights = np.broadcast_to(1.0, data.target.shape) if data.weights is None else data.weights
        self.live = self.weights > 0
        self.batch = max(2 * data.features.width, 500)
        self.origin = np.r_[0.0, coordinates.centre / coordinates.scale]  # added back, gives the stored values
        self.rounding = np.r_[0.0, data.features.rounding()]

    def take(self, indices: np.ndarray) -> np.ndarray:
        cells = np.asarray(self.data.features.matrix[indices], dtype=np.float64)
        return np.column_stack([np.ones(len(cells)), (cells - self.coordinates.centre) / self.coordinates.scale])

    def margins(self, point: np.ndarray) -> np.ndarray:
        """Every row times `point`, without the offset."""
        return self.coordinates.margins(self.data.features, point)

    def products(self, indices: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Some rows times the columns of `points`, with exact zeros where only rounding is left."""
        rows, noise = self.take(indices), self._noise(points)
        products = rows @ points
        return np.where(np.abs(products) > np.abs(rows) @ noise, products, 0)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """How far each row is from being orthogonal to the columns of `points`. Up to 1 is rounding."""
        used = np.flatnonzero(points[1:].any(axis=1))
        noise, centre, scale = (
            self._noise(points),
            self.coordinates.centre[used],
            self.coordinates.scale[used, None],
        )
        slopes, slope_noise = points[1 + used] / scale, noise[1 + used] / scale

        def work(cells: Any, _: slice) -> Any:
            centred = (cells if len(used) == cells.shape[1] else cells[:, used]) - centre
            ratios = abs(centred @ slopes + points[0]) / (abs(centred) @ slope_noise + noise[0])
            return functools.reduce(np.maximum, np.asarray(ratios).T)

        return np.concatenate(list(scan(self.data.features, work)))

    def _noise(self, points: np.ndarray) -> np.ndarray:
        """The sizes of a row's entries times this bound the rounding in its product with `points`."""
        noise = np.abs(points) * (TIE + 2 * self.rounding[:, None])
        noise[0] += 2 * (self.rounding * np.abs(self.origin)) @ np.abs(points) + 1e-300
        return noise

    def gram(self, basis: np.ndarray) -> np.ndarray:
        """The weighted Gram matrix of all rows along the columns of `basis`."""
        times, total = self.coordinates.multiplier(basis), np.zeros((basis.shape[1],) * 2)
        size = max(self.batch, 2000)
        for part in scan(
            self.data.features, lambda cells, rows: times(cells) * np.sqrt(self.weights[rows, None]), size
        ):
            total += part.T @ part
        return total

    def some(self, among: np.ndarray) -> np.ndarray:
        """A batch of rows spread over those that the mask `among` marks."""
        candidates = np.flatnonzero(among)
        return candidates[spread(len(candidates), self.batch)]

    def worst(self, among: np.ndarray, badness: np.ndarray) -> np.ndarray:
        """A batch of the worst rows that `among` marks, and a spread of the others in case those are all alike."""
        candidates = np.flatnonzero(among)
        if len(candidates) <= self.batch:
            return candidates
        half = self.batch // 2
        ranked = np.argpartition(-badness[candidates], half)
        return candidates[np.union1d(ranked[:half], spread(len(candidates), half))]


def balance(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factors for the columns, then the rows, that keep units and outliers from hiding the other values."""
    sizes = np.sort(np.abs(rows), axis=0)
    middle = len(rows) - 1 - np.count_nonzero(sizes, axis=0) // 2  # the median of the nonzero ones
    typical = sizes[middle, np.arange(rows.shape[1])]
    by_column = 1 / np.where(typical > 0, typical, 1)
    return by_column, 1 / np.maximum(np.abs(rows * by_column).max(axis=1), 1)
