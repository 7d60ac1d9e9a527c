"""The centred and scaled coordinates that solvers work in.

A *point* is in these coordinates and always has an intercept slot first. *Params* are in the user's.
Without centring, a column of timestamps would look collinear with the intercept.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import Features, is_sparse
from jaxlogit._sweep.scans import require_finite, scan

PROBE_ROWS, MOST_PROBED = 63, 10_000


@dataclass(frozen=True)
class Coordinates:
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def unchanged(cls, width: int) -> "Coordinates":
        return cls(np.zeros(width), np.ones(width))

    @classmethod
    def suited_to(cls, data: Dataset, intercept: bool) -> "Coordinates":
        """Rough values from a few rows. A median ignores outliers, and keeps a 0/1 column exact."""
        if is_sparse(data.features.matrix) and data.features.width > MOST_PROBED:
            return cls.unchanged(data.features.width)
        if data.weights is None:
            chosen = spread(data.features.rows, PROBE_ROWS)
        else:
            live = np.flatnonzero(data.weights)
            chosen = live[spread(len(live), PROBE_ROWS)]
        probe = np.sort(np.asarray(data.features.cells(chosen)), axis=0)
        if not np.isfinite(probe).all():
            require_finite(data.features)
        centre = probe[len(probe) // 2] if intercept else np.zeros(probe.shape[1])
        reach = np.maximum(probe[-1] - centre, centre - probe[0])
        return cls(centre, np.ldexp(1.0, np.frexp(reach)[1]))  # a power of two rounds nothing; 1 where reach is 0

    def to_params(self, points: np.ndarray) -> np.ndarray:
        """For one point, or for a point in each row."""
        params = points.copy()
        params[..., 1:] /= self.scale
        params[..., 0] -= params[..., 1:] @ self.centre
        return params

    def multiplier(self, points: np.ndarray) -> Callable[[Any], np.ndarray]:
        """From the user's cells to their margins, without offset, at a point or at each column of `points`."""
        slopes = (points[1:].T / self.scale).T
        return lambda cells: points[0] + np.asarray((cells - self.centre) @ slopes)

    def margins(self, features: Features, point: np.ndarray) -> np.ndarray:
        times = self.multiplier(point)
        return np.concatenate(list(scan(features, lambda cells, _: times(cells))))

    def sum_of_rows(self, cells: Any, sizes: np.ndarray) -> np.ndarray:
        """The sum of the design's rows times `sizes`: the gradient in the point of their margins' sum."""
        return np.r_[sizes.sum(), np.asarray(sizes @ (cells - self.centre)) / self.scale]

    def to_point(self, params: np.ndarray) -> np.ndarray:
        return np.concatenate([[params[0] + params[1:] @ self.centre], params[1:] * self.scale])


def spread(length: int, count: int) -> np.ndarray:
    """Up to `count` evenly spaced positions below `length`."""
    count = min(count, length)
    return np.arange(count) * length // max(count, 1)
