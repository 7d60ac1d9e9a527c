"""`calibration`: observed shares against predicted probabilities."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from scipy.special import expit

from jaxlogit._data.options import whole_number
from jaxlogit._results.model import Model
from jaxlogit.plot._arguments import outcome
from jaxlogit.plot._canvas import (
    GREY,
    add_notes,
    add_to_legend,
    axes_or_new,
    check_axes,
    label_axes,
    series_drawn,
    series_style,
)
from jaxlogit.plot._rows import LEVEL, Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def calibration(
    model: Model,
    X: Any,
    y: Any,
    *,
    bins: int = 10,
    label: str = "model",
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Group all rows by predicted probability, and draw each group's observed share against its mean prediction.

    A calibrated model follows the diagonal. Rows that it was not fitted to are the fair test.

    Args:
        bins: the number of groups, of about equal weight. Equal predictions stay together.
        label: the model's name in the legend. Another call on the same axes adds another model.
        weights, trials, offset: as in `fit`.

    >>> X, y, _ = jl.make_data(2000, 3)
    >>> jl.plot.calibration(jl.fit(X[:1000], y[:1000]), X[1000:], y[1000:]).get_ylabel()
    'observed share'
    """
    check_axes(ax)
    bins = whole_number(bins, "bins", 1)
    rows = Rows.read(model, X, y, weights, trials, offset)
    groups = rows.binned(expit(rows.margin), min(bins, int(rows.weights.sum()) + len(rows.weights)))

    ax = axes_or_new(ax)
    curve = groups.draw(ax, label=str(label), markersize=5, **series_style(series_drawn(ax)))
    diagonal = ax.axline((0, 0), slope=1, color=GREY, linestyle=":", label="perfect calibration")
    top = max(ax.dataLim.x1, ax.dataLim.y1)
    top = top if 0 < top < 0.5 else 1  # rare events would otherwise huddle in a corner
    ax.set(xlim=(-0.03 * top, 1.03 * top), ylim=(-0.03 * top, 1.03 * top))
    label_axes(ax, f"predicted P({outcome(model)})", "observed share")
    add_to_legend(ax, [diagonal, *curve], "upper left")
    add_notes(ax, [] if groups.limits is None else [f"Bars are {LEVEL:.0%} Wilson intervals."])
    return ax
