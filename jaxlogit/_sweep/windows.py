"""Lends a NumPy matrix to XLA without copying it.

XLA shares host memory only as a C-ordered array that starts on a 64-byte line, which users' matrices
rarely are. So it gets flat views of the lines that the matrix occupies, and slices rows out of those.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from jaxlogit._memory import LINE, aligned

ROOMY_CELLS = 1 << 21

# A 2-D array; a padded copy by columns; and flat views of rows back to back, of rows with gaps, or of columns.
Layout = Literal["matrix", "padded", "packed", "rows", "columns"]


class Windows(NamedTuple):
    arrays: tuple[Any, ...]
    layout: Layout
    origins: tuple[int, int] | None = None  # where cell (0, 0) lies in the first array and in the last
    pitch: int | None = None  # cells from one row to the next, or one column to the next


class _Room(np.ndarray):
    """Memory for ROOMY_CELLS cells, of which a matrix uses the first. Pages that are never touched cost nothing."""


def roomy_copy(matrix: np.ndarray) -> np.ndarray:
    """A copy that `lend` gives at one length, so that any number of rows reuses the compiled program."""
    order: Any = "F" if matrix.flags.fnc else "C"
    copy = aligned((ROOMY_CELLS,), matrix.dtype, _Room)[: matrix.size].reshape(matrix.shape, order=order)
    copy[...] = matrix
    return copy


def is_roomy(matrix: Any) -> bool:
    room = getattr(getattr(matrix, "base", None), "base", None)
    return isinstance(room, _Room) and matrix.ctypes.data == matrix.base.ctypes.data


def lend(matrix: np.ndarray, *, whole: bool) -> Windows:
    """Views that cover `matrix`: one if `whole`, otherwise two that overlap.

    The two have a rounded length, so that a similar number of rows reuses the compiled program.
    """
    found = _layout(matrix)
    if found is None:
        return lend(lendable(matrix), whole=whole)
    layout, pitch = found
    if is_roomy(matrix):
        return Windows((matrix.base,), layout, (0, 0), pitch)
    lines, origin = _lines(matrix)
    if whole:
        return Windows((lines,), layout, (origin, origin), pitch)
    spare_bits = len(lines).bit_length() - 3  # keeps at least 4/5, so each view holds more than half
    length = len(lines) >> spare_bits << spare_bits
    gap = len(lines) - length
    return Windows((lines[:length], lines[gap:]), layout, (origin, origin - gap), pitch)


def lendable(matrix: np.ndarray) -> np.ndarray:
    return matrix if _layout(matrix) else np.array(matrix, order="C")


def _layout(matrix: np.ndarray) -> tuple[Layout, int] | None:
    width, cell = matrix.shape[1], matrix.itemsize
    down, across = matrix.strides
    if not matrix.flags.aligned:
        return None
    if matrix.flags.c_contiguous:
        return "packed", width
    if (across == cell or width == 1) and down >= width * cell:
        return "rows", down // cell
    if down == cell and across >= len(matrix) * cell:
        return "columns", across // cell
    return None


def _lines(matrix: np.ndarray) -> tuple[np.ndarray, int]:
    """A flat view of every line from the matrix's first cell to its last, and the first cell's place.

    The cells added at each end share a line, and so a page, with a real one. No kernel reads them.
    """
    cell = matrix.itemsize
    first, end = np.lib.array_utils.byte_bounds(matrix)
    origin = first % LINE // cell
    line_start = as_strided(matrix, (origin + 1,), (-cell,), writeable=False)[origin:]
    length = origin + (end - first + -end % LINE) // cell
    return as_strided(line_start, (length,), (cell,), writeable=False), origin
