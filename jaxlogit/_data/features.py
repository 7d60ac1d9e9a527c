"""X as a matrix with named columns. An array of numbers is never copied."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import narwhals as nw
import numpy as np

from jaxlogit._data.values import as_array, as_frame_or_series, as_numbers, series_numbers


@dataclass(frozen=True)
class Features:
    """A matrix that may still hold NaN or inf: a pass over it finds those at no extra cost."""

    matrix: Any  # a NumPy array, or a JAX array that lives on an accelerator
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


def on_accelerator(value: Any) -> bool:
    """Or partly in other processes: either way, it cannot be viewed as a NumPy array."""
    concrete = isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)
    return concrete and (next(iter(value.devices())).platform != "cpu" or not value.is_fully_addressable)


def read_features(X: Any, wanted: tuple[str, ...] | None = None) -> Features:
    """Read `X`. From a data frame, take the `wanted` columns by name."""
    if isinstance(X, Features):  # built from a formula
        return X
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


def _read_frame(frame: nw.DataFrame, wanted: tuple[str, ...] | None) -> Features:
    columns = tuple(str(name) for name in frame.columns)
    if wanted is not None and wanted != columns:
        position = {name: at for at, name in enumerate(columns)}
        absent = [name for name in wanted if name not in position]
        if absent:
            raise ValueError(f"X lacks the model's columns {absent}. Add them, under those names.")
        frame, columns = frame[:, [position[name] for name in wanted]], wanted
    kinds = set(frame.schema.dtypes())
    # Arrow's own conversion is to C order, which is several times slower than copying its columns.
    if kinds in ({nw.Float64()}, {nw.Float32()}) and not frame.implementation.is_pyarrow():
        matrix = frame.to_numpy()  # nulls become NaN; pandas shares its memory where it can
        return Features(matrix, columns, [matrix.dtype])
    matrix, dtypes = np.empty(frame.shape, order="F"), []
    for at, series in enumerate(frame.iter_columns()):
        matrix[:, at] = values = series_numbers(series, _place(columns, at))
        dtypes.append(values.dtype)
    return Features(matrix, columns, dtypes)
