"""A table of named estimates with their errors, tests and intervals."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np

from jaxlogit._data.options import one_of
from jaxlogit._results.table import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """Print it, leave it as the last value of a notebook cell, or call `to_frame`."""

    names: list[str]
    level: float
    _columns: dict[str, np.ndarray]
    _title: str  # of the first column of numbers
    _heading: list[str]
    _notes: list[str]
    _refusal: str | None  # why some columns are absent

    def _column(self, name: str) -> np.ndarray:
        if name not in self._columns:
            raise ValueError(self._refusal)
        return self._columns[name]

    @property
    def estimate(self) -> np.ndarray:
        return self._column("estimate")

    @property
    def std_error(self) -> np.ndarray:
        return self._column("std_error")

    @property
    def p_value(self) -> np.ndarray:
        return self._column("p_value")

    @property
    def lower(self) -> np.ndarray:
        return self._column("lower")

    @property
    def upper(self) -> np.ndarray:
        return self._column("upper")

    def to_frame(self, backend: str = "pandas") -> Any:
        """The numbers at full precision. The names are pandas' index, or for other libraries the column "term"."""
        library: Any = one_of(backend, "backend", ("pandas", "polars", "pyarrow"))
        frame = nw.from_dict({"term": self.names, **self._columns}, backend=library)
        return nw.maybe_set_index(frame, "term").to_native()

    def _summary(self) -> Summary:
        percent = f"{self.level * 100:g}%"
        titles = {"estimate": self._title, "std_error": "std error", "p_value": "p-value"}
        titles |= {"z": "z", "lower": f"{percent} lower", "upper": f"{percent} upper"}
        cells = [[_cell(name, value) for value in values] for name, values in self._columns.items()]
        rows = [list(row) for row in zip(self.names, *cells, strict=True)]
        return Summary(self._heading, ["", *(titles[name] for name in self._columns)], rows, self._notes)

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()


def _cell(column: str, value: float) -> str:
    if np.isnan(value) and column != "estimate":
        return ""
    if column == "p_value":
        return "<1e-300" if value < 1e-300 else f"{value:.3g}"
    return format(value, ".2f" if column == "z" else ".6g")
