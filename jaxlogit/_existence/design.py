"""The design matrix as the rank and separation checks see it: a few rows in hand, and searches of all."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxlogit._sweep.coordinates import Coordinates, spread
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.scans import scan

TIE = 1e-10  # a sum this small beside its terms is zero


class Rows(NamedTuple):
    """Copies of a few rows."""

    ids: np.ndarray
    cells: np.ndarray  # as the user gave them
    signs: np.ndarray  # +1 or -1 by class, 0 for a row that holds both
    badness: np.ndarray  # in the search that found them

    @property
    def size(self) -> int:
        return len(self.ids)

    def pick(self, which: Any) -> "Rows":
        return Rows(*(values[which] for values in self))

    def join(self, other: "Rows") -> "Rows":
        both = Rows(*map(np.concatenate, zip(self, other, strict=True)))
        return both.pick(np.unique(both.ids, return_index=True)[1])


class Part:
    """Rows that are in memory together: all of them, unless the data is a stream or is sharded."""

    def __init__(self, objective: Objective) -> None:
        self.data, self.first_id = objective.data, objective.first_id
        target = self.data.target
        self.weights = np.broadcast_to(1.0, target.shape) if self.data.weights is None else self.data.weights
        self.live, self.signs = self.weights > 0, (target == 1).astype(np.int8) - (target == 0)

    def each(self, by_row: Callable[[Any], np.ndarray]) -> np.ndarray:
        return np.concatenate(list(scan(self.data.features, lambda cells, _: by_row(cells))))

    def positions(self, ids: np.ndarray) -> np.ndarray:
        local = ids - self.first_id
        return local[(local >= 0) & (local < len(self.live))]


class Design:
    """Rows in the solvers' coordinates, with the intercept's 1 first.

    Both checks solve their problem on a working set of rows, search for rows that contradict the answer,
    add those and repeat. So their verdicts hold for all rows, at the cost of a few passes.
    """

    def __init__(self, objective: Objective, coordinates: Coordinates) -> None:
        self.objective, self.coordinates = objective, coordinates
        self.batch = max(2 * len(coordinates.centre), 500)
        self.origin = np.r_[0.0, coordinates.centre / coordinates.scale]  # added back, gives the stored values
        self.rounding = np.r_[0.0, objective.data.features.rounding()]

    def total(self, work: Callable[[Part], Any], merge: Callable[[Any, Any], Any] = np.add) -> Any:
        return self.objective.over_parts(lambda objective: work(Part(objective)), merge)

    def search(self, find: Callable[[Part], tuple[np.ndarray, Any]], known: Rows | None = None) -> Rows:
        """A batch of the rows that `find` marks, other than those `known`. It also gives their badness, or None."""

        def work(part: Part) -> Rows:
            marked, badness = find(part)
            candidates = np.flatnonzero(marked)
            if known is not None:
                candidates = np.setdiff1d(candidates, part.positions(known.ids), assume_unique=True)
            badness = np.zeros(len(marked)) if badness is None else badness
            chosen = candidates[self._worst(badness[candidates])]
            cells = np.asarray(part.data.features.cells(chosen))
            return Rows(part.first_id + chosen, cells, part.signs[chosen], badness[chosen])

        def merge(one: Rows, other: Rows) -> Rows:
            both = one.join(other)
            return both.pick(self._worst(both.badness))

        return self.total(work, merge)

    def _worst(self, badness: np.ndarray) -> np.ndarray:
        """The worst rows, and a spread of the others in case those are all alike."""
        if len(badness) <= self.batch or not badness.any():
            return spread(len(badness), self.batch)
        half = self.batch // 2
        return np.union1d(np.argpartition(-badness, half)[:half], spread(len(badness), half))

    def of(self, rows: Rows) -> np.ndarray:
        return np.column_stack([np.ones(rows.size), (rows.cells - self.coordinates.centre) / self.coordinates.scale])

    def products(self, rows: Rows, points: np.ndarray) -> np.ndarray:
        """`rows` times the columns of `points`, with exact zeros where only rounding is left."""
        design = self.of(rows)
        products = design @ points
        return np.where(np.abs(products) > np.abs(design) @ self._noise(points), products, 0)

    def distance_from(self, points: np.ndarray) -> Callable[[Any], np.ndarray]:
        """From cells to how far each row is from being orthogonal to the columns of `points`. Up to 1 is rounding."""
        used, noise = np.flatnonzero(points[1:].any(axis=1)), self._noise(points)
        centre, scale = self.coordinates.centre[used], self.coordinates.scale[used, None]
        slopes, slope_noise = points[1 + used] / scale, noise[1 + used] / scale

        def distances(cells: Any) -> np.ndarray:
            centred = (cells if len(used) == cells.shape[1] else cells[:, used]) - centre
            ratios = abs(centred @ slopes + points[0]) / (abs(centred) @ slope_noise + noise[0])
            return functools.reduce(np.maximum, np.asarray(ratios).T)

        return distances

    def _noise(self, points: np.ndarray) -> np.ndarray:
        """The sizes of a row's entries times this bound the rounding in its product with `points`."""
        noise = np.abs(points) * (TIE + 2 * self.rounding[:, None])
        noise[0] += 2 * (self.rounding * np.abs(self.origin)) @ np.abs(points) + 1e-300
        return noise

    def gram(self, basis: np.ndarray) -> np.ndarray:
        """The weighted Gram matrix of all rows along the columns of `basis`."""
        times, size = self.coordinates.multiplier(basis), max(self.batch, 2000)

        def work(part: Part) -> Any:
            roots = scan(part.data.features, lambda cells, rows: times(cells) * np.sqrt(part.weights[rows, None]), size)
            return sum(root.T @ root for root in roots)

        return self.total(work)


def balance(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factors for the columns, then the rows, that keep units and outliers from hiding the other values."""
    sizes = np.sort(np.abs(rows), axis=0)
    middle = len(rows) - 1 - np.count_nonzero(sizes, axis=0) // 2  # the median of the nonzero ones
    typical = sizes[middle, np.arange(rows.shape[1])]
    by_column = 1 / np.where(typical > 0, typical, 1)
    return by_column, 1 / np.maximum(np.abs(rows * by_column).max(axis=1), 1)
