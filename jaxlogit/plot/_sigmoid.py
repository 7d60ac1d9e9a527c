"""`sigmoid`: the model's probability along one input, over the outcomes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from jaxlogit._data.options import pick, whole_number
from jaxlogit._results.model import Model
from jaxlogit.plot._arguments import is_separated, outcome
from jaxlogit.plot._canvas import DASHES, GREY, add_notes, add_to_legend, axes_or_new, check_axes, label_axes, padded
from jaxlogit.plot._inputs import Inputs
from jaxlogit.plot._rows import MAX_POINTS, Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CURVE_POINTS = 801
ROWS_PER_BIN, FEWEST_BINS, MOST_BINS = 40, 3, 20


def sigmoid(
    model: Model,
    X: Any,
    y: Any,
    *,
    column: Any = None,
    at: dict[Any, Any] | None = None,
    bins: int | None = None,
    label: str = "model",
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    max_points: int = MAX_POINTS,
    seed: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the model's probability as a curve, with each row's outcome at 0 or 1.

    Args:
        column: the input to go along, by name or position in X. By default it is the only one, and a
            model with several is drawn along its log-odds.
        at: values at which to hold other inputs. By default, each one's median or commonest level.
        bins: how many observed shares to draw, or 0 for none. By default there are up to 20, if
            there are enough rows and nothing is held.
        label: the curve's name in the legend. Another call on the same axes adds another curve.
        weights, trials, offset: as in `fit`. Along an input, an offset is held at its median.
        max_points, seed: beyond this many rows, a seeded sample is scattered.

    >>> X, y, _ = jl.make_data(200, 1)
    >>> jl.plot.sigmoid(jl.fit(X, y), X, y).get_ylabel()
    'P(y = 1)'
    """
    check_axes(ax)
    rows = Rows.read(model, X, y, weights, trials, offset)
    inputs = Inputs(X, rows)
    shown, notes = rows.sample(max_points, seed)
    holding: list[str] = []
    if column is None and not len(inputs.names) == len(inputs.numeric) == 1:
        if at:
            raise ValueError("at has no meaning along the log-odds, where nothing is held. Choose a column as well.")
        name, values = "log-odds", rows.margin
        along = margins = np.linspace(*padded(values[shown]), CURVE_POINTS)
    else:
        if np.ndim(column):
            raise ValueError(f"column must be one input, by name or position, but is {column!r}.")
        (position,) = pick(0 if column is None else column, inputs.names, "column")
        name, values = inputs.names[position], inputs.axis(position, "column")
        along = inputs.span(values[shown], CURVE_POINTS)
        margins, holding = inputs.margins({position: along}, at)
    if bins is None:
        filled = int(np.count_nonzero(rows.weights)) // ROWS_PER_BIN
        bins = 0 if holding or filled < FEWEST_BINS else min(filled, MOST_BINS)
    bins = whole_number(bins, "bins", 0)

    ax = axes_or_new(ax)
    dashes = DASHES[sum(len(np.atleast_1d(line.get_xdata())) == CURVE_POINTS for line in ax.lines) % len(DASHES)]
    entries = rows.scatter(ax, shown, values[shown], rows.target[shown])
    entries += ax.plot(along, expit(margins), color="black", linestyle=dashes, label=str(label), zorder=3)
    if bins:
        style = {"color": GREY, "marker": "s", "markersize": 4, "linestyle": "", "label": "observed share"}
        entries += rows.binned(values, bins).draw(ax, **style)
    ax.set_ylim(-0.06, 1.06)
    label_axes(ax, name, f"P({outcome(model)})")
    add_to_legend(ax, entries)
    if is_separated(model):
        notes.append("The data is separated: a steeper curve would fit it as well or better.")
    add_notes(ax, [*holding, *notes])
    return ax
