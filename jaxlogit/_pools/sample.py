"""A bounded, seeded sample of rows that arrive in parts. Each class has its own, so a rare one is not missed."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import Features

SAMPLE_CELLS, ROWS_A_COLUMN = 1 << 21, 10  # for each class
NEGATIVE, POSITIVE, UNUSED = range(3)


class Sample(NamedTuple):
    ids: np.ndarray
    draws: np.ndarray  # the rows with the lowest are kept
    cells: np.ndarray
    vectors: np.ndarray  # the target, weights, repeats and offset of each row
    totals: np.ndarray  # the weight of each stratum, in all the rows seen

    @classmethod
    def empty(cls, width: int) -> "Sample":
        return cls(np.empty(0, int), np.empty(0), np.empty((0, width)), np.empty((0, 4)), np.zeros(3))

    def rivals(self, data: Dataset, first_id: int) -> "Sample":
        """The rows of a further part that could take a place in this sample."""
        weights, size = data.weights_or_ones(), _size(data.features.width)
        strata, draws = _strata(data.target, weights), np.random.default_rng(first_id).random(len(weights))
        mine = _strata(*self.vectors.T[:2])
        full = [self.draws[mine == stratum] for stratum in range(3)]
        cutoffs = np.array([kept.max() if len(kept) >= size else 1.0 for kept in full])
        chosen = np.flatnonzero(draws < cutoffs[strata])
        chosen = chosen[_lowest(draws[chosen], strata[chosen], size)]
        defaults = zip((data.target, data.weights, data.repeats, data.offset), (0.0, 1.0, 1.0, 0.0), strict=True)
        vectors = [np.full(len(chosen), default) if given is None else given[chosen] for given, default in defaults]
        cells = np.asarray(data.features.cells(chosen))
        return Sample(
            first_id + chosen, draws[chosen], cells, np.column_stack(vectors), np.bincount(strata, weights, 3)
        )

    @staticmethod
    def merged(samples: Iterable["Sample"]) -> "Sample":
        *by_row, totals = zip(*samples, strict=True)
        ids, draws, cells, vectors = map(np.concatenate, by_row)
        size = _size(cells.shape[1])
        if len(ids) > size:
            kept = _lowest(draws, _strata(*vectors.T[:2]), size)
            ids, draws, cells, vectors = ids[kept], draws[kept], cells[kept], vectors[kept]
        return Sample(ids, draws, cells, vectors, np.sum(totals, axis=0))

    def flipped(self) -> "Sample":
        vectors = np.column_stack([1 - self.vectors[:, 0], self.vectors[:, 1:]])
        return self._replace(vectors=vectors, totals=self.totals[[POSITIVE, NEGATIVE, UNUSED]])

    def as_dataset(self, like: Dataset, rows: float) -> Dataset:
        """Weighted to stand for all `rows` rows. `like` gives the names, the classes and which vectors there are."""
        target, weights, repeats, offset = self.vectors.T.copy()
        if len(self.ids) < rows:
            strata = _strata(target, weights)
            weights *= (self.totals / np.maximum(np.bincount(strata, weights, 3), 1e-300))[strata]
        return Dataset(
            Features(self.cells, like.features.columns, like.features.dtypes),
            target == 1 if np.isin(target, (0, 1)).all() else target,
            weights,
            None if like.offset is None else offset,
            like.classes,
            like.log_binomial,
            repeats,
            like.weighting,
        )


def _size(width: int) -> int:
    return max(SAMPLE_CELLS // (width + 6), ROWS_A_COLUMN * width)


def _strata(target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.where(weights > 0, target > 0.5, UNUSED)


def _lowest(draws: np.ndarray, strata: np.ndarray, size: int) -> np.ndarray:
    kept = np.ones(len(draws), dtype=bool)
    for stratum in range(3):
        members = np.flatnonzero(strata == stratum)
        if len(members) > size:
            kept[members[np.argpartition(draws[members], size)[size:]]] = False
    return kept
