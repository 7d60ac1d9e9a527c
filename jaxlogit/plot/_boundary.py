"""`decision_boundary`: the rows, the model's probability, and where it is a half."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logit

from jaxlogit._data.options import flag, pick
from jaxlogit._results.model import Model
from jaxlogit.plot._arguments import is_separated, outcome
from jaxlogit.plot._canvas import AS_TYPED, add_notes, add_to_legend, axes_or_new, check_axes, label_axes, level_line
from jaxlogit.plot._inputs import Inputs
from jaxlogit.plot._rows import MAX_POINTS, Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MESH_SIDE = 150
BANDS = np.linspace(0, 1, 11)
SHADES = ("#A3CCE6", "#FFFFFF", "#F2BE94")  # pale forms of the classes' colours


def decision_boundary(
    model: Model,
    X: Any,
    y: Any,
    columns: Any = None,
    *,
    at: dict[Any, Any] | None = None,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    colorbar: bool = True,
    max_points: int = MAX_POINTS,
    seed: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Scatter the rows over two inputs, shade the model's probability, and draw the line where it is a half.

    Args:
        columns: the two inputs, by name or position in X. By default, the first two that are numbers.
        at: values at which to hold other inputs. By default, each one's median or commonest level.
        weights, trials, offset: as in `fit`. An offset is held at its median.
        max_points, seed: beyond this many rows, a seeded sample is scattered.

    >>> X, y, _ = jl.make_data(200, 3)
    >>> jl.plot.decision_boundary(jl.fit(X, y), X, y, ("x2", "x0")).get_xlabel()
    'x2'
    """
    check_axes(ax)
    colorbar = flag(colorbar, "colorbar")
    rows = Rows.read(model, X, y, weights, trials, offset)
    inputs = Inputs(X, rows)
    first, second = _two_inputs(inputs, columns)
    shown, sampling = rows.sample(max_points, seed)
    points = [inputs.axis(position, "columns", shown) for position in (first, second)]
    across, up = (inputs.span(values, MESH_SIDE) for values in points)
    mesh = np.meshgrid(across, up)
    margins, holding = inputs.margins({first: mesh[0].ravel(), second: mesh[1].ravel()}, at)
    margins = margins.reshape(mesh[0].shape)

    ax = axes_or_new(ax)
    _shade(ax, across, up, margins, f"P({outcome(model)})" if colorbar else None)
    classes = rows.scatter(ax, shown, *points)
    boundary = level_line(ax, across, up, margins, 0, color="black", linewidth=1.6, label="boundary", zorder=3)
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    label_axes(ax, inputs.names[first], inputs.names[second])
    add_to_legend(ax, [*classes, *boundary])
    notes = [*holding, *sampling]
    if not boundary:
        notes.append("The probability does not cross 0.5 in this view.")
    if is_separated(model):
        notes.append("The data is separated: this is one of many models that fit it as well.")
    add_notes(ax, notes)
    return ax


def _two_inputs(inputs: Inputs, columns: Any) -> list[int]:
    if columns is None and len(inputs.numeric) < 2:
        raise ValueError(
            f"A boundary needs two numeric inputs, but the model has {len(inputs.numeric)}. Use jl.plot.sigmoid."
        )
    positions = inputs.numeric[:2] if columns is None else pick(columns, inputs.names, "columns")
    if len(positions) != 2 or positions[0] == positions[1]:
        raise ValueError(f"columns must be two different inputs, by name or position, but is {columns!r}.")
    return positions


def _shade(ax: Axes, across: np.ndarray, up: np.ndarray, margins: np.ndarray, title: str | None) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    # Bands are traced in log-odds, which are smooth even where the probability is a step.
    beyond = np.abs(margins).max() + 10
    levels = np.clip(logit(BANDS), -beyond, beyond)
    colours = LinearSegmentedColormap.from_list("probability", SHADES)((BANDS[1:] + BANDS[:-1]) / 2)
    bands = ax.contourf(across, up, margins, levels, colors=colours, zorder=0)
    if title is not None:
        bar = ax.figure.colorbar(bands, ax=ax)
        bar.set_ticks(levels[::5].tolist(), labels=["0", "0.5", "1"])
        bar.set_label(title, **AS_TYPED)
