"""y as each row's share of the positive class."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from jaxlogit._data.features import on_accelerator
from jaxlogit._data.values import NUMBER_TYPES, as_column, is_missing, missing_error, refuse_nulls

Classes = tuple[Any, Any]  # (negative, positive)
LABELS_SHOWN, MOST_CLASSES = 8, 1000


def read_labels(y: Any, rows: int, positive: Any, classes: Classes | None) -> tuple[np.ndarray, Classes]:
    """The target, boolean unless `y` holds probabilities, and the classes.

    `classes` are those of an existing model, which `y` must then use.
    """
    if classes is None and on_accelerator(y) and y.shape == (rows,) and (two := _two_on_device(y)):
        return np.asarray(y == _choose_classes(two, positive)[1]), _choose_classes(two, positive)
    column, found, levels = _look(y, rows)
    if _has_fractions(found, levels):
        return _probabilities(np.array(column, dtype=np.float64), positive), classes or (0, 1)
    _require_two(found, levels)
    if classes is None:
        classes = _choose_classes(_ordered(found, levels), positive)
    elif strangers := [label for label in found if label not in classes]:
        raise ValueError(f"y holds {strangers[0]!r}, but the model's classes are {classes}. Use those.")
    if classes[1] not in found:
        return np.zeros(rows, dtype=bool), classes
    return np.asarray(column == classes[1]), classes


def read_classes(y: Any, rows: int, weights: np.ndarray | None) -> tuple[np.ndarray, tuple[Any, ...]]:
    """Each row's class as a number, and the labels in order. A label that has no weight is not a class."""
    column, found, levels = _look(y, rows)
    if levels is None and any(isinstance(label, float) and not label.is_integer() for label in found):
        raise ValueError("y holds fractions, but must hold class labels. For probabilities of two classes, use fit.")
    if len(found) > MOST_CLASSES:
        raise ValueError(f"y holds {len(found):,} labels, but the limit is {MOST_CLASSES:,}. Merge the rare ones.")
    classes: list[Any] = []
    codes = np.zeros(rows, dtype=np.int16)
    for label in _ordered(found, levels):
        members = np.asarray(column == label)
        if weights is None or weights[members].any():
            codes[members] = len(classes)
            classes.append(label)
    if len(classes) == 1:
        raise one_class_error(classes[0], "y" if weights is None else "the rows of y whose weights are above 0")
    return codes, tuple(classes)


class RunningLabels:
    """Labels that arrive in parts, any of which may hold one class. Until `settle`, 1 may stand for either."""

    def __init__(self) -> None:
        self.codes: dict[Any, float] = {}  # the first label is 0 unless it is 1, which leaves probabilities as they are
        self.levels: list[Any] | None = None
        self.fractions = False

    def encode(self, y: Any, rows: int) -> np.ndarray:
        column, found, levels = _look(y, rows)
        if _has_fractions(found, levels):
            self.fractions = True
            return _probabilities(np.array(column, dtype=np.float64), None)
        self.levels = self.levels if self.levels and set(found) <= set(self.levels) else levels
        _require_two(list({*self.codes, *found}), self.levels)
        for label in found:
            self.codes.setdefault(label, 1 - next(iter(self.codes.values())) if self.codes else float(label == 1))
        first = self.codes[found[0]]
        return np.where(np.asarray(column == found[0]), first, 1 - first)

    def found(self) -> tuple[np.ndarray, np.ndarray, bool]:
        """As arrays, which can cross to other processes."""
        return np.array(_ordered(list(self.codes), None)), np.array(self.levels or []), self.fractions

    def settle(self, findings: Sequence[Any], positive: Any) -> tuple[Classes, bool]:
        """From what every process `found`: the classes, and whether this one's codes are the wrong way round."""
        found = list({label for labels, _, _ in findings for label in labels.tolist()})
        if any(fractions for _, _, fractions in findings):
            if strangers := [label for label in found if label not in (0, 1)]:
                raise ValueError(f"y holds fractions, which are read as probabilities, but also {strangers[0]!r}.")
            _probabilities(np.empty(0), positive)
            return (0, 1), False
        declared = (levels.tolist() for _, levels, _ in findings)
        levels = next((order for order in declared if set(found) <= set(order)), None)
        _require_two(found, levels)
        if not found:
            raise ValueError("X has no rows. Pass at least one.")
        classes = _choose_classes(_ordered(found, levels), positive)
        return classes, any(code != (label == classes[1]) for label, code in self.codes.items())


def _look(y: Any, rows: int) -> tuple[Any, list[Any], list[Any] | None]:
    """The column, its distinct labels and their declared order."""
    column = as_column(y, "y", rows)
    levels = declared_levels(y, column)
    if isinstance(column, nw.Series):
        refuse_nulls(column, "y")
        if column.dtype not in (nw.String, nw.Categorical, nw.Enum):
            column = column.to_numpy()
    return column, _distinct(column), levels


def _two_on_device(y: Any) -> list[Any] | None:
    """The usual case, in which only a byte a row need visit the host."""
    low, high = y.min(), y.max()
    labels = [low.item(), high.item()]
    usual = labels[0] < labels[1] and not any(map(_is_void, labels)) and not _has_fractions(labels, None)
    return labels if usual and ((y == low) | (y == high)).all() else None


def _has_fractions(found: list[Any], levels: list[Any] | None) -> bool:
    numeric = levels is None and all(isinstance(label, NUMBER_TYPES) for label in found)
    return numeric and any(0 < label < 1 for label in found)


def _require_two(found: list[Any], levels: list[Any] | None) -> None:
    if len(found) > 2:
        ordered = _ordered(found, levels if set(found) <= set(levels or ()) else None)
        raise ValueError(
            f"y must hold two labels, but holds {len(found)}: {', '.join(map(repr, ordered[:LABELS_SHOWN]))}"
            f"{', ...' * (len(found) > LABELS_SHOWN)}. "
            "For several classes, use jl.fit_multinomial; or merge or drop the extra ones. "
            "For counts of successes, also pass trials=."
        )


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
