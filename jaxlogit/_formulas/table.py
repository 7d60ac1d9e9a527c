"""The columns of a data frame that a formula uses, complete and in one form whichever library held them."""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from jaxlogit._data.labels import declared_levels
from jaxlogit._data.values import (
    as_column,
    as_frame_or_series,
    holds_numpy_numbers,
    is_missing,
    missing_error,
    read_numbers,
    require_same_index,
    series_numbers,
)

# Digits with any of the marks that spreadsheets put in numbers.
NUMBER_AS_TEXT = re.compile(r"\s*[-+−(]?[$€£¥]?\s*[.,]?\d[\d.,' \u00a0\u202f]*([eE][-+]?\d+)?\s*[%$€£)]?\s*")
LEVELS_SHOWN = 8


@dataclass(frozen=True)
class Table:
    data: nw.DataFrame  # the user's, with every row
    kept: np.ndarray | None  # the positions of the complete rows, if some are not
    frame: Any = None  # pandas: the formula's variables in those rows

    def column(self, value: Any, name: str) -> Any:
        """The complete rows of a per-row argument, which may be the name of a column."""
        column = _whole_column(self.data, value, name)
        if column is None or self.kept is None:
            return value if column is None else _native(column)
        return _native(column[self.kept])

    def row(self, position: Any) -> int:
        """A complete row's position in the user's frame."""
        return int(position) if self.kept is None else int(self.kept[position])


def read_frame(data: Any, name: str) -> nw.DataFrame:
    if isinstance(data, Mapping):
        import pandas as pd

        data = pd.DataFrame(data)
    # A shallow copy keeps its rows in order if the original is later sorted in place.
    frame = as_frame_or_series(data.copy(deep=False) if hasattr(data, "iloc") else data, name)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(f"{name} must be a data frame with the formula's variables, but is a {type(data).__name__}.")
    return frame if hasattr(data, "iloc") else frame.clone()


def named_column(data: nw.DataFrame, column: str, user: str) -> nw.Series:
    if column not in data.columns:
        close = difflib.get_close_matches(column, list(map(str, data.columns)), 1)
        cure = f"Did you mean {close[0]!r}?" if close else "Add it, under that name."
        raise ValueError(f"{user} needs the column {column!r}, which the data lacks. {cure}")
    return data.get_column(column)


def _whole_column(data: nw.DataFrame, value: Any, name: str) -> Any:
    if isinstance(value, str):
        return named_column(data, value, name)
    if value is None or np.isscalar(value):
        return None
    require_same_index(data=data.to_native(), **{name: value})
    return as_column(value, name, len(data))


def _native(column: Any) -> Any:
    return column.to_native() if isinstance(column, nw.Series) else column


def complete_rows(data: nw.DataFrame, variables: Collection[str], arguments: dict[str, Any], missing: str) -> Table:
    """Find the rows that lack none of `variables` or the per-row `arguments`. `missing` is "raise" or "drop"."""
    columns = {repr(name): named_column(data, name, "The formula") for name in variables}
    for name, value in arguments.items():
        columns[repr(value) if isinstance(value, str) else name] = _whole_column(data, value, name)
    gaps = {name: gap for name, column in columns.items() if column is not None and (gap := gaps_in(column)).any()}
    if not gaps:
        return Table(data, None)
    found = ", ".join(f"{name} ({gap.sum():,}, first at row {gap.argmax()})" for name, gap in gaps.items())
    if missing != "drop":
        cure = "pass missing='drop' to leave those rows out" if missing == "raise" else "drop those rows"
        raise ValueError(f"The data has missing values in {found}. Fill them in, or {cure}.")
    kept = np.flatnonzero(~np.any(list(gaps.values()), axis=0))
    if not len(kept):
        raise ValueError(f"Every row has a missing value, in {found}. Fill them in, or use fewer columns.")
    return Table(data, kept)


def gaps_in(column: Any) -> np.ndarray:
    if isinstance(column, nw.Series):
        if holds_numpy_numbers(column.to_native()):
            return np.isnan(column.to_native().to_numpy())
        gaps = column.is_null().to_numpy()
        return gaps | np.isnan(column.to_numpy()) if column.dtype.is_float() else gaps
    return np.fromiter(map(is_missing, column), bool) if column.dtype == object else column != column


def read_variable(table: Table, name: str, *, in_c: bool) -> tuple[Any, list[Any] | None]:
    """A column as formulaic should see it, and its levels unless it is a quantity.

    `in_c` says that the formula itself declares it categorical.
    """

    series = table.data.get_column(name)
    series = series if table.kept is None else series[table.kept]
    native = series.to_native()
    if not holds_numpy_numbers(native) and series.dtype in (nw.String, nw.Categorical, nw.Enum):
        values = _categorical(series)
        if declared := declared_levels(native, series):
            values = values.set_categories(declared)
        used = np.bincount(values.codes, minlength=len(values.categories)) > 0
        values = (values if used.all() else values.set_categories(values.categories[used])).as_ordered()
        if series.dtype == nw.String and not in_c:
            _refuse_numbers_as_text(values.categories.tolist(), name)
        return values, values.categories.tolist()
    numbers = series_numbers(series, f"The column {name!r}")
    if not (finite := np.isfinite(numbers)).all():
        raise missing_error(f"The column {name!r}", table.row(finite.argmin()), numbers[finite.argmin()])
    if numbers.dtype == bool or (series.dtype == nw.Object and isinstance(series[0], bool)):
        return numbers.astype(bool), np.unique(numbers.astype(bool)).tolist()
    if in_c:
        return numbers.astype(np.result_type(numbers, np.int64)), np.unique(numbers).tolist()
    return numbers.astype(np.float64, copy=False), None  # a power of an integer would overflow in silence


def _categorical(series: nw.Series) -> Any:
    import pandas as pd

    if not series.implementation.is_polars():
        return pd.Categorical(series.to_native() if series.implementation.is_pandas() else series.to_numpy())
    text = series.cast(nw.String)  # coded by polars, so that no Python string is made for each row
    levels = sorted(text.unique().to_list())
    codes = text.replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int32)
    return pd.Categorical.from_codes(codes.to_numpy(), levels)


def _refuse_numbers_as_text(levels: list[Any], name: str) -> None:
    numbers = [level for level in levels if not isinstance(level, str) or NUMBER_AS_TEXT.fullmatch(level)]
    if 2 * len(numbers) > len(levels):
        odd = [level for level in levels if not re.fullmatch(r"-?\d*\.?\d+", str(level))]
        raise TypeError(
            f"The column {name!r} holds numbers as text, such as {(odd or numbers)[0]!r}, and would become "
            f"{len(levels):,} categories. Convert it to numbers or, if categories are meant, write C({name})."
        )


def read_known_variable(table: Table, name: str, levels: list[Any] | None, text: bool) -> Any:
    """A column of new data, in the form that it had in the fit."""
    import pandas as pd

    series = table.data.get_column(name)
    if levels is None:
        return read_numbers(series.to_native(), f"The column {name!r}")
    values = series.to_numpy()
    codes = pd.Index(levels, dtype=object).get_indexer(values.astype(object))
    if (codes < 0).any():
        row = int(codes.argmin())
        shown = ", ".join(map(repr, levels[:LEVELS_SHOWN])) + ", ..." * (len(levels) > LEVELS_SHOWN)
        raise ValueError(
            f"The column {name!r} has the level {values[row : row + 1].tolist()[0]!r} at row {row}, which the fit "
            f"never saw. Its levels are {shown}. Drop or recode those rows."
        )
    return pd.Categorical.from_codes(codes, levels, ordered=True) if text else np.array(levels)[codes]
