"""A model's inputs, and its log-odds as some of them vary and the rest are held."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np

from jaxlogit._data.options import pick
from jaxlogit._data.values import read_numbers
from jaxlogit._formulas.table import read_frame
from jaxlogit.plot._canvas import padded
from jaxlogit.plot._rows import Rows

MESH_CELLS = 1 << 22  # bounds the memory that a wide model's mesh, or its typical rows, take at once
TYPICAL_ROWS, HELD_SHOWN = 20_000, 4


class Inputs:
    """The columns of X, or the raw variables of a formula."""

    def __init__(self, X: Any, rows: Rows) -> None:
        self.rows, formula = rows, rows.model._formula
        self.frame = None if formula is None else read_frame(X, "X")
        levels = [None] * rows.features.width if formula is None else formula.variables.values()
        self.names = rows.features.names(False) if formula is None else tuple(formula.variables)
        self.numeric = [position for position, known in enumerate(levels) if known is None]

    def axis(self, position: int, argument: str, which: Any = slice(None)) -> np.ndarray:
        """The values, in some rows, of an input that the user's `argument` has put on an axis."""
        if position not in self.numeric:
            raise TypeError(
                f"{argument} has {self.names[position]!r}, which is not numeric in the model, so it cannot be an "
                "axis. Choose another, and hold this one at a level with at=."
            )
        return self._column(position, which).astype(np.float64)

    def span(self, values: np.ndarray, points: int) -> np.ndarray:
        # A formula's terms, such as a log or a spline, may be undefined beyond the data.
        return np.linspace(*padded(values, 0.05 if self.frame is None else 0), points)

    def margins(self, varied: dict[int, np.ndarray], at: Any) -> tuple[np.ndarray, list[str]]:
        """The log-odds along the `varied` inputs, and a note of where the others are held."""
        held, offset = self._held(varied, at)
        count = len(next(iter(varied.values())))
        step = max(MESH_CELLS // max(self.rows.features.width, 1), 1)
        parts = []
        for start in range(0, count, step):
            mesh = self._mesh(held, {position: values[start : start + step] for position, values in varied.items()})
            parts.append(self.rows.model.decision_function(mesh, offset))
        places = [f"{self.names[position]} = {_shown(value)}" for position, value in held.items()]
        if len(places) > HELD_SHOWN + 1:
            places[HELD_SHOWN:] = [f"and {len(places) - HELD_SHOWN:,} more"]
        places = ([] if offset is None else [f"offset = {offset:.4g}"]) + places
        return np.concatenate(parts), [f"The model is held at {', '.join(places)}."] if places else []

    def _column(self, position: int, which: Any) -> np.ndarray:
        if self.frame is None:
            return self.rows.features.column(position, which)
        return self.frame[self.names[position]][which].to_numpy()

    def _held(self, varied: dict[int, np.ndarray], at: Any) -> tuple[dict[int, Any], float | None]:
        """What `at` says, or else the median of a number and the commonest of any other value."""
        if not isinstance(at, Mapping | None):
            raise TypeError(f"at must be a dictionary from input to value, but is a {type(at).__name__}.")
        held = {pick(key, self.names, "at")[0]: value for key, value in (at or {}).items()}
        numeric = set(self.numeric)
        for position, value in held.items():
            if position in varied:
                raise ValueError(f"at holds {self.names[position]!r}, which is an axis of the plot. Drop it from at.")
            if position in numeric:
                held[position] = read_numbers(value, f"at[{self.names[position]!r}]", 1).item()

        some, _ = self.rows.sample(min(TYPICAL_ROWS, MESH_CELLS // len(self.names)), seed=0)
        weights, offset = self.rows.weights[some], self.rows.offset
        for position in sorted(set(range(len(self.names))) - varied.keys() - held.keys()):
            held[position] = (_median if position in numeric else _commonest)(self._column(position, some), weights)
        return held, None if offset is None else _median(offset[some], weights)

    def _mesh(self, held: dict[int, Any], varied: dict[int, np.ndarray]) -> Any:
        count = len(next(iter(varied.values())))
        if self.frame is not None:
            columns = {position: [value] * count for position, value in held.items()} | varied
            named = {self.names[position]: column for position, column in columns.items()}
            return nw.from_dict(named, backend=self.frame.implementation).to_native()
        mesh = np.empty((count, len(self.names)))
        mesh[:] = [held.get(position, 0) for position in range(len(self.names))]
        mesh[:, list(varied)] = np.column_stack(list(varied.values()))
        return mesh


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    """One of the values themselves, so that a dummy stays 0 or 1."""
    return float(np.quantile(values.astype(np.float64), 0.5, weights=weights, method="inverted_cdf"))


def _commonest(values: np.ndarray, weights: np.ndarray) -> Any:
    levels, codes = np.unique(values, return_inverse=True)
    return levels.tolist()[np.bincount(codes, weights).argmax()]


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
