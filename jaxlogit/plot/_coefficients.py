"""`coefficients`: estimates or odds ratios, with their intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from jaxlogit._data.options import flag, pick, real_number
from jaxlogit._results.fit import Fit
from jaxlogit._results.model import Model
from jaxlogit.plot._arguments import is_separated, outcome, require_model
from jaxlogit.plot._canvas import AS_TYPED, BLUE, GREY, RED, add_notes, axes_or_new, check_axes, padded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS, ROW_INCHES = 40, 0.24
LARGEST_LOG = 200  # an odds ratio beyond exp(200) is given in words, since the axis would overflow


def coefficients(
    fit: Model,
    *,
    odds_ratios: bool = False,
    level: float = 0.95,
    method: Literal["wald", "profile"] | None = None,
    columns: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each estimate with its confidence interval. A param that has none is marked in words.

    Args:
        fit: a `Fit`, or a `Training`, which has no intervals.
        odds_ratios: whether to draw exp(coefficient), on a log scale.
        method: as in `conf_int`. By default, the intervals are those of `summary`.
        columns: which params, by name or position. By default, up to 40, without the intercept.

    >>> X, y, _ = jl.make_data(500, 3)
    >>> ax = jl.plot.coefficients(jl.fit(X, y), odds_ratios=True)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['x0', 'x1', 'x2']
    """
    check_axes(ax)
    require_model(fit, "fit")
    odds_ratios, level = flag(odds_ratios, "odds_ratios"), real_number(level, "level", 0, 1, above=True)
    names, notes = fit.names, []
    if columns is None:
        shown = list(range(fit.has_intercept and len(names) > 1, len(names)))
        if len(shown) > MOST_ROWS:
            notes.append(f"These are the first {MOST_ROWS} of {len(shown):,}. Choose others with columns=.")
            del shown[MOST_ROWS:]
    else:
        shown = pick(columns, names, "columns")
    limits, caveat = _limits(fit, level, method)
    estimates, limits = fit.params[shown], limits[shown]

    ax = axes_or_new(ax, 1.6 + ROW_INCHES * max(len(shown), 4))
    bound = LARGEST_LOG if odds_ratios else np.inf
    scaled = np.exp if odds_ratios else np.asarray
    drawable, rows = np.abs(estimates) < bound, np.arange(len(shown))
    values = np.r_[0, estimates, limits.ravel()]
    edges = padded(values[np.abs(values) < bound], 0.08)
    if odds_ratios:
        _ratio_axis(ax, edges)
    ax.axvline(float(scaled(0)), color=GREY, linestyle=":", linewidth=1)
    known, ends = ~np.isnan(limits).any(axis=1), scaled(np.clip(limits, *edges))
    ax.hlines(rows[known], ends[known, 0], ends[known, 1], BLUE, linewidth=1.6)
    for side, marker in enumerate("<>"):
        endless = known & (np.abs(limits[:, side]) >= bound)
        if endless.any():
            ax.plot(ends[endless, side], rows[endless], marker, color=BLUE, clip_on=False)
    ax.plot(scaled(estimates[drawable]), rows[drawable], "o", color=BLUE, label="estimate")
    for row in rows[~drawable]:  # words go above any interval
        _mark(ax, row - 0.35 * known[row], estimates[row], odds_ratios, is_separated(fit))
    ax.set_yticks(rows, [names[position] for position in shown], **AS_TYPED)
    ax.set(xlim=scaled(edges), ylim=(len(shown) - 0.4, -0.6))
    what = f"odds ratio for {outcome(fit)}" if odds_ratios else f"coefficient for {outcome(fit)}"
    ax.set_xlabel(what + f", with {level * 100:g}% interval" * bool(known.any()), **AS_TYPED)
    add_notes(ax, [*notes, *caveat])
    return ax


def _limits(fit: Model, level: float, method: Any) -> tuple[np.ndarray, list[str]]:
    """A row of lower and upper limits for each param, or NaN and the reason."""
    unknown = np.full((len(fit.params), 2), np.nan)
    if not isinstance(fit, Fit):
        if method is not None:
            raise ValueError("method has no meaning for a Training, which has no intervals. Drop it, or use jl.fit.")
        return unknown, ["These are where training stopped. They are not estimates, and have no intervals."]
    if method is not None:
        return fit.conf_int(level, method), []
    table = fit.summary(level)
    try:
        return np.column_stack([table.lower, table.upper]), []
    except ValueError as reason:
        return unknown, [str(reason)]


def _ratio_axis(ax: Axes, edges: tuple[float, float]) -> None:
    """A log scale that reads 0.5, 1, 2 rather than in powers of ten."""
    from matplotlib import ticker

    ax.set_xscale("log")
    decades = (edges[1] - edges[0]) / np.log(10)
    in_decades = ticker.LogLocator(subs=(1, 2, 5)) if decades < 3 else ticker.LogLocator(numticks=6)
    ax.xaxis.set_major_locator(ticker.AutoLocator() if decades < 0.9 else in_decades)
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:.8g}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def _mark(ax: Axes, row: float, value: float, odds_ratios: bool, separated: bool) -> None:
    if np.isnan(value):
        text, place = f"no estimate ({'separated or ' * separated}collinear)", 0.5
    elif np.isfinite(value):
        text, place = f"exp({value:.4g}), off the scale", float(value > 0)
    else:
        text, place = ("+∞" if value > 0 else "0" if odds_ratios else "−∞") + " (separated)", float(value > 0)
    ax.text(
        0.03 + 0.94 * place,
        row,
        text,
        transform=ax.get_yaxis_transform(),
        ha={0: "left", 0.5: "center", 1: "right"}[place],
        va="center",
        color=RED,
        fontsize="small",
        bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
        **AS_TYPED,
    )
