"""Lists, arrays and series as NumPy arrays, with errors that say where a bad value is."""

import decimal
import numbers
import sys
from collections.abc import Callable
from typing import Any

import jax
import narwhals as nw
import numpy as np

NUMBER_TYPES = (numbers.Real, decimal.Decimal, np.bool_)


def is_missing(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA, which alone is neither equal nor unequal to itself."""
    return value is None or ((value == value) is not True and (value == value) is not np.True_)


def missing_error(place: str, row: int, value: Any = None) -> ValueError:
    found = "a missing value" if is_missing(value) else f"the value {value}"
    return ValueError(f"{place} has {found} at row {row} (counting from 0). Drop that row, or fill it in.")


def as_frame_or_series(value: Any, name: str) -> nw.DataFrame | nw.Series | None:
    """`value` behind narwhals, or None if it is not from a data frame library."""
    if isinstance(value, np.ndarray | list | tuple | jax.Array):
        return None
    if arrow := sys.modules.get("pyarrow"):  # narwhals knows only the chunked forms, and NumPy would drop the names
        value = arrow.table(value) if isinstance(value, arrow.RecordBatch) else value
        value = arrow.chunked_array([value]) if isinstance(value, arrow.Array) else value
    try:
        wrapped = nw.from_native(value, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{name} repeats a column name. Rename or drop the repeats. {error}") from None
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame. Collect it first.")
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def as_array(value: Any, name: str) -> np.ndarray:
    """`value` as an array of any dtype, without a copy where possible. Masked entries become None."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    if isinstance(value, jax.core.Tracer):
        raise TypeError(f"{name} is being traced. Under jit, vmap or grad, use jl.nll and jl.gradient.")
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} is a sparse matrix, but must be dense. Pass {name}.toarray().")
    if np.ma.is_masked(value):
        return np.where(value.mask, np.array(None), value.data)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths. Give every row the same length.") from None
    if array.dtype.kind == "U" and not isinstance(value, np.ndarray):
        return np.asarray(value, dtype=object)  # NumPy would turn NaN and numbers beside text into text
    if array.dtype == jax.numpy.bfloat16:
        return array.astype(np.float32)
    return array


def as_numbers(array: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    """A (rows, columns) array in a dtype that JAX reads. `place(column)` names a column in errors."""
    if array.dtype.kind in "biuf":
        readable = array.dtype.isnative and array.itemsize <= 8
        return array if readable else array.astype(np.float64)
    if array.dtype == object and all(issubclass(kind, NUMBER_TYPES) for kind in set(map(type, array.flat))):
        return array.astype(np.float64)
    faults = ((*at, item) for at, item in np.ndenumerate(array) if not isinstance(item, NUMBER_TYPES))
    row, column, item = next(faults, (0, 0, array.dtype))
    if isinstance(item, str):
        # In a column that was read as text, show the value that made it so.
        culprits = (at for at, text in enumerate(array[:, column]) if not _reads_as_number(text))
        row = next(culprits, row)
        item = array[row, column]
    if np.ndim(item) == 0 and is_missing(item):
        raise missing_error(place(column), row)
    shown = f"text such as {str(item)!r}" if isinstance(item, str) else f"values such as {item!r}"
    raise TypeError(
        f"{place(column)} holds {shown} at row {row}, but must hold real numbers. "
        "Convert it to numbers or, if it holds categories, fit with jl.fit_formula."
    )


def _reads_as_number(text: Any) -> bool:
    return isinstance(text, str) and text.lstrip("-").replace(".", "", 1).isdigit()


def series_numbers(series: nw.Series, place: str) -> np.ndarray:
    """A series as a vector of numbers."""
    if holds_numpy_numbers(native := series.to_native()):  # its NaN is found where the numbers are used
        return as_numbers(native.to_numpy()[:, None], lambda _: place)[:, 0]
    refuse_nulls(series, place)
    if series.dtype in (nw.Categorical, nw.Enum):
        raise TypeError(
            f"{place} is categorical, with levels such as {series[0]!r}, but must hold numbers. "
            "Fit with jl.fit_formula, or convert it to one 0/1 column for each level but one."
        )
    if series.dtype.is_temporal():
        raise TypeError(f"{place} holds times such as {series[0]}. Convert it to a number of days or seconds.")
    return as_numbers(series.to_numpy()[:, None], lambda _: place)[:, 0]


def refuse_nulls(series: nw.Series, place: str) -> None:
    if series.null_count():
        raise missing_error(place, int(series.is_null().to_numpy().argmax()))


def holds_numpy_numbers(value: Any) -> bool:
    """Whether it is a series whose own `to_numpy` gives numbers, with NaN for nulls.

    Those are read directly, since a trip through narwhals would add a quarter to a small fit.
    """
    dtype: Any = getattr(value, "dtype", None) if hasattr(value, "to_frame") else None
    if isinstance(dtype, np.dtype):
        return dtype.kind in "biuf"
    return hasattr(dtype, "is_float") and (dtype.is_float() or dtype.is_integer())


def as_column(value: Any, name: str, rows: int | None) -> nw.Series | np.ndarray:
    """A series or 1-D array from anything that holds one column, of length `rows` if that is given."""
    if holds_numpy_numbers(value):
        value = value.to_numpy()
    column: Any = as_frame_or_series(value, name)
    if column is None:
        column = as_array(value, name)
    if len(column.shape) == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if len(column.shape) != 1:
        raise ValueError(f"{name} must be a single column of values, but has shape {column.shape}.")
    if rows is not None and len(column) != rows:
        raise ValueError(f"{name} has {len(column)} values, but X has {rows} rows. Give one value a row.")
    return column


def read_numbers(value: Any, name: str, rows: int | None = None) -> np.ndarray:
    """A vector of finite float64. Where `rows` is given, a single number stands for every row."""
    if rows is not None and (isinstance(value, NUMBER_TYPES) or getattr(value, "shape", None) == ()):
        value = np.full(rows, value)
    column = as_column(value, name, rows)
    if isinstance(column, nw.Series):
        vector = series_numbers(column, name)
    else:
        vector = as_numbers(column[:, None], lambda _: name)[:, 0]
    finite = np.isfinite(vector)
    if not finite.all():
        row = int(finite.argmin())
        raise missing_error(name, row, vector[row])
    return vector.astype(np.float64, copy=False)


def require(valid: np.ndarray, values: np.ndarray, name: str, rule: str) -> None:
    """Raise at the first row that breaks `rule`."""
    if not valid.all():
        row = valid.argmin()
        raise ValueError(f"{name} has {values[row]:g} at row {row} (counting from 0), but {rule}.")


def require_same_index(**arguments: Any) -> None:
    """Rows are paired by position, so pandas objects that would pair them otherwise are refused."""
    require_equal_indexes([(name, value.index) for name, value in arguments.items() if hasattr(value, "iloc")])


def require_equal_indexes(indexed: list[tuple[str, Any]]) -> None:
    for name, index in indexed[1:]:
        first, reference = indexed[0]
        if len(index) == len(reference) and not index.equals(reference):
            pairs = enumerate(zip(reference, index, strict=True))
            for row, (left, right) in pairs:
                if left != right:
                    raise ValueError(
                        f"{first} and {name} have different indexes: row {row} is labelled {left!r} in "
                        f"{first} and {right!r} in {name}. Align them with {name}.loc[{first}.index], "
                        f"or pass {name}.to_numpy() to pair rows by position."
                    )
