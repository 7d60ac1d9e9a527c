"""y as each row's share of the positive class."""

from typing import Any

import narwhals as nw
import numpy as np

from jaxlogit._data.values import NUMBER_TYPES, as_column, is_missing, missing_error, refuse_nulls

Classes = tuple[Any, Any]  # (negative, positive)
LABELS_SHOWN = 8


def read_labels(y: Any, rows: int, positive: Any, classes: Classes | None) -> tuple[np.ndarray, Classes]:
    """The target, boolean unless `y` holds probabilities, and the classes.

    `classes` are those of an existing model, which `y` must then use.
    """
    column = as_column(y, "y", rows)
    levels = declared_levels(y, column)
    if isinstance(column, nw.Series):
        refuse_nulls(column, "y")
        if column.dtype not in (nw.String, nw.Categorical, nw.Enum):
            column = column.to_numpy()
    found = _distinct(column)
    numeric = levels is None and all(isinstance(label, NUMBER_TYPES) for label in found)
    if numeric and any(0 < label < 1 for label in found):
        return _probabilities(np.array(column, dtype=np.float64), positive), classes or (0, 1)
    if len(found) > 2:
        shown = ", ".join(map(repr, _ordered(found, levels)[:LABELS_SHOWN]))
        raise ValueError(
            f"y must hold two labels, but holds {len(found)}: {shown}{', ...' * (len(found) > LABELS_SHOWN)}. "
            "Merge or drop the extra ones. For counts of successes, also pass trials=."
        )
    if classes is None:
        classes = _choose_classes(_ordered(found, levels), positive)
    elif strangers := [label for label in found if label not in classes]:
        raise ValueError(f"y holds {strangers[0]!r}, but the model's classes are {classes}. Use those.")
    if classes[1] not in found:
        return np.zeros(rows, dtype=bool), classes
    return np.asarray(column == classes[1]), classes


def one_class_error(label: Any, among: str = "y") -> ValueError:
    return ValueError(f"Only one class is present in {among}: {label!r}. A fit needs rows of both classes.")


def declared_levels(y: Any, column: nw.Series | np.ndarray) -> list[Any] | None:
    """The order of a pandas categorical or a polars Enum. polars' Categorical declares none."""
    if isinstance(column, nw.Series):
        if isinstance(column.dtype, nw.Enum):
            return list(column.dtype.categories)
        y = column.to_native()
    dtype = getattr(y, "dtype", None)
    return y.dtype.categories.tolist() if hasattr(dtype, "ordered") else None


def _distinct(column: nw.Series | np.ndarray) -> list[Any]:
    """The different values as Python objects. For probabilities, just one value inside (0, 1)."""
    if isinstance(column, nw.Series):
        return column.unique().to_list()
    if column.dtype == object:
        found = list({label.item() if isinstance(label, np.generic) else label for label in set(column)})
    else:
        found = _distinct_typed(column).tolist()
    if any(map(_is_void, found)):
        row = next(row for row, label in enumerate(column) if _is_void(label))
        raise missing_error("y", row, column[row])
    return found


def _is_void(label: Any) -> bool:
    return is_missing(label) or label in (np.inf, -np.inf)


def _distinct_typed(column: np.ndarray) -> np.ndarray:
    # Two comparisons settle the usual case; sorting would cost more than the fit.
    first = column == column[0]
    other = first.argmin()
    if other and np.count_nonzero(first) + np.count_nonzero(column == column[other]) == len(column):
        return column[[0, other]]
    if column.dtype.kind == "f" and np.isfinite(column).all():
        inside = (column > 0) & (column < 1)
        if inside.any():
            return column[[inside.argmax()]]
    return np.unique(column)


def _ordered(found: list[Any], levels: list[Any] | None) -> list[Any]:
    try:
        return sorted(found, key=levels.index if levels else None)
    except TypeError:
        raise TypeError(f"y mixes labels of different types: {found[:LABELS_SHOWN]}. Use one type.") from None


def _choose_classes(ordered: list[Any], positive: Any) -> Classes:
    if len(ordered) == 1:
        if ordered[0] not in (-1, 0, 1):
            raise one_class_error(ordered[0])
        ordered = [min(ordered[0], 0), 1]  # these codes mean something even alone
    if positive is None or positive == ordered[1]:
        return ordered[0], ordered[1]
    if positive == ordered[0]:
        return ordered[1], ordered[0]
    raise ValueError(f"positive is {positive!r}, but y holds {ordered[0]!r} and {ordered[1]!r}. Name one of them.")


def _probabilities(values: np.ndarray, positive: Any) -> np.ndarray:
    outside = (values < 0) | (values > 1)
    if outside.any():
        row = outside.argmax()
        raise ValueError(
            f"y holds fractions, which are read as probabilities, but also {values[row]:g} at row {row}. "
            "Give probabilities from 0 to 1, or two labels that are not fractions."
        )
    if positive is not None and positive != 1:
        raise ValueError("positive has no meaning when y holds probabilities. Drop it, and pass 1 - y to flip them.")
    return values
