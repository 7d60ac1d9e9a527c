"""`gradient_check`: each gradient's distance from finite differences, as their step shrinks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax import Array

from jaxlogit._data.dataset import Dataset, read_dataset
from jaxlogit._data.options import pick, whole_number
from jaxlogit._fronts.check import check_gradient
from jaxlogit._likelihood.loss import row_loss
from jaxlogit._sweep.devices import choose_device, computing_on
from jaxlogit._sweep.scans import linear_predictor, require_finite
from jaxlogit.plot._arguments import sample
from jaxlogit.plot._canvas import AS_TYPED, add_notes, add_to_legend, axes_or_new, check_axes, label_axes, series_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NUDGES = np.logspace(-13, 0, 14)  # roughly how far each step moves a margin
FLOOR = 1e-17  # stands for no error at all, which a log axis cannot show


def gradient_check(
    beta: Any,
    X: Any,
    y: Any,
    *,
    gradient: Callable[[Any, Any, Any], Any] | None = None,
    intercept: bool = False,
    column: Any = None,
    weights: Any = None,
    offset: Any = None,
    max_rows: int = 20_000,
    points: int = 4,
    seed: int = 0,
    progress: bool | None = None,
    device: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Run `check_gradient`, and draw each gradient's error against the step of a central finite difference.

    A right gradient makes a V: the error falls with the square of the step until rounding takes over.
    A wrong one levels off at the size of its mistake. Each error is the largest over the points checked.

    Args:
        column: which coordinate to draw, by name or position in `beta`. By default, the check's worst.
        max_rows: beyond this many rows, a seeded sample is checked. A `gradient` that applies weights
            or an offset itself gets all rows.

    The other arguments are as in `check_gradient`.

    >>> X, y, beta = jl.make_data(100, 3)
    >>> jl.plot.gradient_check(beta, X, y, intercept=True).get_title()
    'Gradient check passed'
    """
    check_axes(ax)
    if np.ndim(column):
        raise ValueError(f"column must be one coordinate, by name or position, but is {column!r}.")
    data = read_dataset(X, y, weights=weights, offset=offset)
    chosen = None if column is None else pick(column, data.features.names(bool(intercept)), "column")
    rows, notes = data.features.rows, []
    kept = sample(np.arange(rows), whole_number(max_rows, "max_rows", 1), seed)
    if len(kept) < rows and (gradient is None or (weights is None and offset is None)):
        require_finite(data.features)  # while a bad value's row number is still the user's
        X = X[kept] if isinstance(X, Array) else replace(data.features, matrix=data.features.matrix[kept])
        y = (y if isinstance(y, Array) else np.asarray(y))[kept]
        weights, offset = (None if values is None else values[kept] for values in (data.weights, data.offset))
        data = read_dataset(X, y, weights=weights, offset=offset)
        notes.append(f"The check is on a random {len(kept):,} of the {rows:,} rows.")
    options: dict[str, Any] = {"points": points, "seed": seed, "progress": progress, "device": device}
    check = check_gradient(
        beta, X, y, gradient=gradient, intercept=intercept, weights=weights, offset=offset, **options
    )
    (position,) = chosen or [check.names.index(check.worst)]
    with computing_on(choose_device(device, X)):
        steps, differences = _finite_differences(data, check.points, position, int(intercept))

    ax = axes_or_new(ax)
    size = np.abs(check.autodiff[:, position]).max() or 1
    gradients = {"autodiff": check.autodiff, **check.gradients}
    del gradients["finite differences"]
    lines = []
    for series, (label, values) in enumerate(gradients.items()):
        errors = np.maximum(np.abs(differences - values[:, position, None]).max(axis=0) / size, FLOOR)
        # Right gradients lie on top of each other, so later markers nest inside earlier ones.
        style = series_style(series, markersize=(11, 6.5, 3.5)[series], fillstyle="none", linewidth=1.2)
        lines += ax.plot(steps, errors, label=label if np.isfinite(errors).all() else f"{label}: not finite", **style)
    ax.set(xscale="log", yscale="log")
    ax.set_title(f"Gradient check {'passed' if check else 'FAILED'}", **AS_TYPED)
    label_axes(ax, f"finite-difference step in {check.names[position]}", "relative error")
    add_to_legend(ax, lines)
    worst = f"This is the worst of {len(check.names):,} coordinates. " * (column is None and len(check.names) > 1)
    add_notes(ax, [f"{worst}Each error is the largest at {len(check.points)} points.", *notes])
    return ax


def _finite_differences(
    data: Dataset, betas: np.ndarray, position: int, intercept: int
) -> tuple[np.ndarray, np.ndarray]:
    """The steps, and the slope of the summed loss in one coordinate, by beta and step."""
    features, ones = data.features, np.ones(data.features.rows)
    column = ones if position < intercept else np.asarray(features.matrix[:, position - intercept], dtype=np.float64)
    steps = NUDGES / 10 ** np.round(np.log10(np.abs(column).max() or 1))
    rows = jax.device_put((column, np.asarray(data.target, np.float64), ones if data.weights is None else data.weights))
    slopes = []
    for beta in betas:
        shift = beta[0] * intercept + (0 if data.offset is None else data.offset)
        margin = linear_predictor(features, beta[intercept:], shift).astype(np.float64)
        slopes.append(_slopes(steps, margin, *rows))
    return steps, np.array(slopes)


@jax.jit
def _slopes(steps: Array, margin: Array, column: Array, target: Array, weights: Array) -> Array:
    def slope(step: Array) -> Array:
        rise = row_loss(margin + step * column, target) - row_loss(margin - step * column, target)
        return (weights * rise).sum() / (2 * step)

    return jax.lax.map(slope, steps)
