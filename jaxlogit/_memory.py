"""Host arrays that XLA can share, which must start on a 64-byte line, and copies that use every core."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxlogit._threads import in_shares

LINE = 64


def aligned(shape: tuple[int, ...], dtype: Any = np.float64, allocate: Any = np.zeros) -> np.ndarray:
    raw = allocate(math.prod(shape) * np.dtype(dtype).itemsize + LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % LINE)


def side_by_side(vectors: Sequence[np.ndarray], rows: int) -> np.ndarray:
    """A float64 matrix of these columns."""
    matrix = np.empty((rows, len(vectors)), order="F")

    def copy(share: slice) -> None:
        for column, vector in zip(matrix.T[share], vectors[share], strict=True):
            column[:] = vector

    in_shares(copy, len(vectors), matrix.size)
    return matrix


def aligned_copy(array: np.ndarray, dtype: Any) -> np.ndarray:
    copy = aligned(array.shape, dtype, np.empty)

    def fill(rows: slice) -> None:
        with np.errstate(over="ignore"):
            copy[rows] = array[rows]

    in_shares(fill, len(array), array.size)
    return copy
