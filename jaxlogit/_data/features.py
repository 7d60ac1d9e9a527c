"""X as a matrix with named columns. An array of numbers is never copied."""

import functools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import narwhals as nw
import numpy as np

from jaxlogit._data.values import as_array, as_frame_or_series, as_numbers, missing_error, series_numbers
from jaxlogit._memory import side_by_side

DOUBLE, SINGLE = np.dtype(np.float64), np.dtype(np.float32)


@dataclass(frozen=True)
class Features:
    """A matrix that may still hold NaN or inf: a pass over it finds those at no extra cost."""

    matrix: Any  # a NumPy array, a canonical CSR array, or a JAX array that lives on an accelerator
    columns: tuple[str, ...] | None  # a frame's column names
    dtypes: Sequence[np.dtype]  # as given: one for each column, or one for all

    @property
    def rows(self) -> int:
        return self.matrix.shape[0]

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    def names(self, intercept: bool) -> tuple[str, ...]:
        return param_names(self.columns, self.width, intercept)

    def free(self, intercept: bool) -> np.ndarray:
        """Which entries of a point the model has. The first is the intercept's."""
        return np.arange(self.width + 1) >= 1 - intercept

    def cells(self, rows: Any) -> Any:
        """A few rows, dense and in float64, where X lives."""
        cells = self.matrix[rows].astype(np.float64, copy=False)
        return cells.toarray() if is_sparse(cells) else cells

    def column(self, position: int, rows: Any = slice(None)) -> np.ndarray:
        if is_sparse(self.matrix):
            return self.matrix[:, [position]].toarray()[rows, 0]
        return np.asarray(self.matrix[rows, position])

    def require_dense(self, function: str) -> None:
        if is_sparse(self.matrix):
            raise TypeError(f"X is sparse, but {function} takes only dense data. Pass X.toarray(), or use fit.")

    def require_width(self, width: int) -> None:
        if self.width != width:
            raise ValueError(
                f"X has {self.width} columns, but the model has {width}, not counting any intercept. "
                "Pass the same columns; a single row must have shape (1, columns)."
            )

    def require_rows(self) -> None:
        if not self.rows:
            raise ValueError("X has no rows. Pass at least one.")

    def require_params(self, intercept: bool) -> None:
        if not (intercept or self.width):
            raise ValueError("X has no columns and intercept is False, so there is nothing to fit. Change one.")

    def rounding(self) -> np.ndarray:
        """The relative error that storing and deriving each column may have left in it."""
        return np.full(self.width, [_rounding(dtype) for dtype in self.dtypes])

    def place(self, column: int) -> str:
        return _place(self.columns, column)


@functools.cache
def _rounding(dtype: np.dtype) -> float:
    double = 64 * float(np.finfo(np.float64).eps)  # leaves room for a trip through 15-digit text
    return max(double, float(np.finfo(np.float32).eps)) if dtype.kind == "f" and dtype.itemsize < 8 else double


def _place(columns: tuple[str, ...] | None, column: int) -> str:
    return f"X, column {column if columns is None else repr(columns[column])},"


def param_names(columns: tuple[str, ...] | None, width: int, intercept: bool) -> tuple[str, ...]:
    return ("intercept",) * intercept + (columns or tuple(f"x{column}" for column in range(width)))


def is_sparse(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and not isinstance(value, np.ndarray) and sparse.issparse(value)


def on_accelerator(value: Any) -> bool:
    """Or partly in other processes: either way, it cannot be viewed as a NumPy array."""
    concrete = isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)
    return concrete and (next(iter(value.devices())).platform != "cpu" or not value.is_fully_addressable)


def read_features(X: Any, wanted: tuple[str, ...] | None = None) -> Features:
    """Read `X`. From a data frame, take the `wanted` columns by name."""
    if isinstance(X, Features):  # built from a formula
        return X
    if is_sparse(X):
        return _read_sparse(X)
    table = as_frame_or_series(X, "X")
    if isinstance(table, nw.Series):
        named = table.name not in (None, "")
        if not named:
            return read_features(series_numbers(table, "X"))
        table = table.to_frame()
    if table is not None:
        return _read_frame(table, wanted)
    matrix = X if on_accelerator(X) else as_array(X, "X")
    if matrix.ndim not in (1, 2):
        raise ValueError(
            f"X must have one row for each observation, but is a {type(X).__name__} of shape {matrix.shape}. "
            "Pass a 1-D or 2-D array, a list of rows or a data frame."
        )
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if isinstance(matrix, np.ndarray):
        matrix = as_numbers(matrix, lambda column: _place(None, column))
    return Features(matrix, None, [matrix.dtype])


def _read_sparse(X: Any) -> Features:
    from scipy.sparse import csr_array

    if X.dtype.kind not in "biuf":
        raise TypeError(f"X holds {X.dtype} values, but must hold real numbers. Convert it.")
    matrix = csr_array(X if X.ndim == 2 else X.reshape(-1, 1), dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()  # it may share the caller's arrays
        matrix.sum_duplicates()
    if not (finite := np.isfinite(matrix.data)).all():
        entry = finite.argmin()
        row = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
        raise missing_error(_place(None, matrix.indices[entry]), row, matrix.data[entry])
    return Features(matrix, None, [X.dtype])


def _read_frame(frame: nw.DataFrame, wanted: tuple[str, ...] | None) -> Features:
    columns = tuple(str(name) for name in frame.columns)
    if wanted is not None and wanted != columns:
        position = {name: at for at, name in enumerate(columns)}
        absent = [name for name in wanted if name not in position]
        if absent:
            raise ValueError(f"X lacks the model's columns {absent}. Add them, under those names.")
        frame, columns = frame[:, [position[name] for name in wanted]], wanted
    if _is_one_float_type(frame):
        matrix = frame.to_native().to_numpy()  # nulls become NaN; pandas shares its memory where it can
        return Features(matrix, columns, [matrix.dtype])
    vectors = [series_numbers(series, _place(columns, at)) for at, series in enumerate(frame.iter_columns())]
    return Features(side_by_side(vectors, len(frame)), columns, [vector.dtype for vector in vectors])


def _is_one_float_type(frame: nw.DataFrame) -> bool:
    """Asked of the frame's own library, since narwhals' schema would add a fifth to a small fit."""
    if frame.implementation.is_polars():
        return {str(kind) for kind in set(frame.to_native().dtypes)} in ({"Float64"}, {"Float32"})
    # Arrow's own conversion is to C order, which is several times slower than copying its columns.
    return frame.implementation.is_pandas() and set(frame.to_native().dtypes.values) in ({DOUBLE}, {SINGLE})
