"""Average marginal effects, and their gradients in the point for the delta method."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxlogit._formulas.formula import Formula
from jaxlogit._formulas.table import Table
from jaxlogit._inference.source import Source
from jaxlogit._likelihood.loss import row_curvature

CHUNK_ROWS, CHUNK_CELLS = 1 << 16, 1 << 22
NUDGE = 1e-5  # of a variable's spread, for the derivative of its terms


class Effects(NamedTuple):
    names: list[str]
    values: np.ndarray  # a row for each: the effect, then its gradient
    notes: list[str]


def _summed_slope(margins: Array, rates: Array, weights: Array) -> Array:
    return weights @ (row_curvature(margins) * rates)


def _summed_probability(margins: Array, shifts: Array, weights: Array) -> Array:
    return weights @ jax.nn.sigmoid(margins + shifts)


@functools.partial(jax.jit, static_argnames="total")
def _differentiate(total: Callable[..., Array], vectors: Array) -> tuple[Array, Array]:
    value, gradients = jax.value_and_grad(total, argnums=(0, 1))(*vectors)
    return value, jnp.stack(gradients)


class _Chunk:
    """Some of the fitted rows."""

    def __init__(self, source: Source, rows: slice) -> None:
        self.source, self.rows = source, rows
        self.cells = np.asarray(source.data.features.cells(rows))
        self.margins = source.margins(self.cells, rows)
        self.weights = source.weights(rows)

    def share(self, total: Callable[..., Array], changes: Any) -> tuple[np.ndarray, np.ndarray]:
        """This chunk's part of a weighted sum and of its gradient, and the gradient in each row's change of margin."""
        count = len(self.margins)
        vectors = np.zeros((3, 1 << max(count - 1, 1023).bit_length()))  # few lengths, so few programs
        vectors[0, :count], vectors[1, :count], vectors[2, :count] = self.margins, changes, self.weights
        value, gradients = jax.device_get(_differentiate(total, vectors))
        through_margins = self.source.coordinates.sum_of_rows(self.cells, gradients[0, :count])
        return np.r_[value, through_margins], gradients[1, :count]

    def share_for(self, total: Callable[..., Array], columns: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """The same, where `columns` change by `changes`. NaN if that rests on a column that has no estimate."""
        found, scale = self.source.estimate, self.source.coordinates.scale
        share, by_row = self.share(total, changes @ found.finite_params[1 + columns])
        share[2 + columns] += by_row @ changes / scale[columns]
        return share * (np.nan if changes[:, np.isnan(found.params[1 + columns])].any() else 1)


def _chunks(source: Source) -> Iterator[_Chunk]:
    rows, width = source.data.features.matrix.shape
    size = min(CHUNK_ROWS, CHUNK_CELLS // (width + 1))
    return (_Chunk(source, slice(start, start + size)) for start in range(0, rows, size))


def column_effects(source: Source) -> Effects:
    """Each column is a variable, and its effect is its coefficient times the mean of p (1 - p)."""
    objective = source.estimate.objective
    mean = source.sum_over_parts(lambda part: sum(chunk.share(_summed_slope, 1.0)[0] for chunk in _chunks(part)))
    mean = mean / objective.total_weight
    values = np.outer(source.estimate.params[1:], mean)
    values[:, 2:] += np.diag(mean[0] / source.coordinates.scale)
    return Effects(list(objective.data.features.names(False)), values, [])


def variable_effects(source: Source, formula: Formula, table: Table) -> Effects:
    """A slope for each numeric variable, through all its terms, and contrasts for the others."""
    names, values, notes = [], [], []
    for variable, levels in formula.variables.items():
        columns, build = formula.terms_of(variable, table.frame)
        if levels is None:
            slope = None if variable in formula.cut else _slope(source, table.frame, variable, columns, build)
            names.append(variable)
            values.append(np.full(1 + len(source.point), np.nan) if slope is None else slope)
            if slope is None:
                notes.append(
                    f"{variable!r} has no slope, because the formula cuts it into steps. "
                    "For contrasts, put its groups in a column of their own."
                )
            continue
        means, reached = np.zeros((len(levels), 1 + len(source.point))), np.zeros(len(levels), dtype=bool)
        for chunk in _chunks(source):
            frame = table.frame.iloc[chunk.rows]
            for at, level in enumerate(levels):
                cells = build(frame.assign(**{variable: frame[variable].where(np.zeros(len(frame), bool), level)}))
                means[at] += chunk.share_for(_summed_probability, columns, cells - chunk.cells[:, columns])
                reached[at] |= cells.any()
        base = int(reached.argmin())  # the level that the terms leave out, or else the first
        for at, level in enumerate(levels):
            if at != base:
                names.append(f"{variable}[{level} - {levels[base]}]")
                values.append(means[at] - means[base])
    sums = np.reshape(values, (len(names), 1 + len(source.point)))
    return Effects(names, sums / source.estimate.objective.total_weight, notes)


def _slope(
    source: Source, frame: Any, variable: str, columns: np.ndarray, build: Callable[[Any], np.ndarray]
) -> np.ndarray | None:
    """None if two sizes of step disagree, as they do across a jump. Terms are Python, so autodiff cannot enter."""
    values = frame[variable].to_numpy()
    low, high = values.min(), values.max()
    # Steps stay inside the observed range, where splines are defined, and are relative near 0, for logs.
    steps = NUDGE * np.minimum(values.std(), np.abs(values) if low > 0 or high < 0 else np.full(len(values), np.inf))
    steps = np.maximum(steps, 8 * np.spacing(np.abs(values)))
    slopes = np.zeros((2, 1 + len(source.point)))
    for chunk in _chunks(source):
        part, here = frame.iloc[chunk.rows], values[chunk.rows]
        for size in (0, 1):
            ends = np.clip(here + np.array([[-1], [1]]) * (1 + size) * steps[chunk.rows], low, high)
            below, above = (build(part.assign(**{variable: end})) for end in ends)
            slopes[size] += chunk.share_for(_summed_slope, columns, (above - below) / (ends[1] - ends[0])[:, None])
    fine, coarse = slopes
    if np.linalg.norm(fine - coarse) > 1e-3 * np.linalg.norm(fine):
        return None
    return 2 * fine - coarse  # cancels the error of the one-sided steps at the ends
