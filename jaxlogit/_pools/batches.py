"""A user's batches, of any sizes, as checked chunks of one size."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset, read_weights
from jaxlogit._data.features import Features, read_features
from jaxlogit._data.labels import RunningLabels
from jaxlogit._data.values import missing_error, require_same_index
from jaxlogit._errors import located

CHUNK_CELLS, LEAST_CHUNK_ROWS = 1 << 22, 1 << 10


class Stream:
    """Each iteration calls `batches` anew. A chunk's memory is reused for the one after next."""

    def __init__(self, batches: Callable[[], Iterable[Any]]) -> None:
        if not callable(batches):
            raise TypeError(
                f"batches must be a function that returns a fresh iterator, since a fit reads the data several times, "
                f"but is a {type(batches).__name__}. Pass the generator's function without calling it, or a lambda."
            )
        self.batches, self.labels = batches, RunningLabels()
        self.first: Features | None = None  # without its rows
        self.checked = False  # a later pass must match the first, so it need not look for NaN
        self._stores: list[tuple[np.ndarray, np.ndarray]] = []

    def __iter__(self) -> Iterator[Dataset]:
        turn, filled, weighted = 0, 0, False
        for matrix, target, weights in itertools.starmap(self._read, enumerate(self.batches())):
            taken = 0
            while taken < len(matrix):
                cells, vectors = self._stores[turn % 2]
                count = min(len(matrix) - taken, len(cells) - filled)
                into, out_of = slice(filled, filled + count), slice(taken, taken + count)
                cells[into], vectors[0, into] = matrix[out_of], target[out_of]
                vectors[1, into] = 1 if weights is None else weights[out_of]
                taken, filled, weighted = taken + count, filled + count, weighted or weights is not None
                if filled == len(cells):
                    yield self._chunk(turn, filled, weighted)
                    turn, filled = turn + 1, 0
        if filled:
            yield self._chunk(turn, filled, weighted)
        self.checked = True

    def _chunk(self, turn: int, rows: int, weighted: bool) -> Dataset:
        assert self.first is not None
        cells, vectors = self._stores[turn % 2]
        weights, weighting = read_weights(vectors[1, :rows] if weighted else None, rows, sampled=False)
        features = Features(cells[:rows], self.first.columns, self.first.dtypes)
        return Dataset(features, vectors[0, :rows], weights, None, repeats=weights, weighting=weighting)

    def _read(self, number: int, batch: Any) -> tuple[Any, Any, Any]:
        if not (isinstance(batch, tuple | list) and len(batch) in (2, 3)):
            raise TypeError(
                f"batches must give (X, y) or (X, y, weights), but batch {number} is a {type(batch).__name__}."
            )
        X, y, weights = batch if len(batch) == 3 else [*batch, None]
        if _is_empty(y) and _is_empty(X):
            return (), (), None
        with located(f"In batch {number} (counting from 0)"):
            require_same_index(X=X, y=y, weights=weights)
            features = read_features(X, self.first.columns if self.first else None)
            features.require_dense("fit_stream")
            self._compare(features)
            matrix = np.asarray(features.matrix)
            if not self.checked and not np.isfinite(matrix).all():
                row, column = np.argwhere(~np.isfinite(matrix))[0].tolist()
                raise missing_error(features.place(column), row, matrix[row, column])
            return matrix, self.labels.encode(y, len(matrix)), read_weights(weights, len(matrix), sampled=False)[0]

    def _compare(self, features: Features) -> None:
        if self.first is None:
            self.first = Features(np.empty((0, features.width)), features.columns, features.dtypes)
            rows = 1 << max(CHUNK_CELLS // (features.width + 2), LEAST_CHUNK_ROWS).bit_length() - 1
            order: Any = "F" if isinstance(features.matrix, np.ndarray) and features.matrix.flags.fnc else "C"
            self._stores = [(np.empty((rows, features.width), order=order), np.empty((2, rows))) for _ in range(2)]
        if features.width != self.first.width:
            raise ValueError(
                f"X has {features.width} columns, but earlier batches had {self.first.width}. Use the same."
            )


def _is_empty(value: Any) -> bool:
    return getattr(value, "shape", None) != () and hasattr(value, "__len__") and len(value) == 0
