"""`path` and `cross_validation`: what happens as the penalty falls."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxlogit._data.options import pick
from jaxlogit._results.path import Path
from jaxlogit.plot._canvas import (
    BLUE,
    COLOURS,
    DASHES,
    GREY,
    add_notes,
    add_to_legend,
    axes_or_new,
    check_axes,
    label_axes,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

MOST_NAMED, MOST_DRAWN = 6, 500


def path(fitted: Path, columns: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw each coefficient against alpha. `columns`, by default the first six to leave zero, are named.

    >>> X, y, _ = jl.make_data(200, 8)
    >>> jl.plot.path(jl.fit_path(X, y)).get_ylabel()
    'coefficient'
    """
    order = _checked(fitted, ax)
    names, coef = fitted.names[int(fitted.has_intercept) :], fitted.coef[order]
    used = np.flatnonzero(coef.any(axis=0))
    ranked = used[np.lexsort([-np.abs(coef[-1, used]), (coef[:, used] != 0).argmax(axis=0)])].tolist()
    named = ranked[:MOST_NAMED] if columns is None else pick(columns, names, "columns")
    others = [column for column in ranked if column not in named]
    ax = axes_or_new(ax)
    ax.plot(fitted.alphas[order], coef[:, others[:MOST_DRAWN]], color="0.8", linewidth=0.7)
    lines = []
    for series, column in enumerate(named):
        style: dict[str, Any] = {"color": COLOURS[series % len(COLOURS)], "linestyle": DASHES[series % len(DASHES)]}
        lines += ax.plot(fitted.alphas[order], coef[:, column], label=names[column], **style)
    _finish(ax, fitted, "coefficient", lines)
    add_notes(
        ax, [f"The last {len(others) - MOST_DRAWN:,} columns to enter are not drawn."] * (len(others) > MOST_DRAWN)
    )
    return ax


def cross_validation(fitted: Path, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out loss against alpha, a standard error either way.

    >>> X, y, _ = jl.make_data(200, 8)
    >>> jl.plot.cross_validation(jl.fit_path(X, y, cv=5)).get_ylabel()
    'mean loss of held-out rows'
    """
    order = _checked(fitted, ax)
    if fitted.cv_loss is None or fitted.cv_error is None:
        raise ValueError("The path was not cross-validated. Pass cv= to fit_path.")
    alphas, loss, error = fitted.alphas[order], fitted.cv_loss[order], fitted.cv_error[order]
    ax = axes_or_new(ax)
    band = ax.fill_between(alphas, loss - error, loss + error, color=BLUE, alpha=0.2, linewidth=0, label="± one error")
    ax.plot(alphas, loss, color=BLUE)
    _finish(ax, fitted, "mean loss of held-out rows", [band])
    return ax


def _checked(fitted: Any, ax: Any) -> np.ndarray:
    check_axes(ax)
    if not isinstance(fitted, Path):
        raise TypeError(f"fitted must be a Path, but is a {type(fitted).__name__}. Pass what fit_path gave.")
    return np.argsort(-fitted.alphas)


def _finish(ax: Axes, fitted: Path, quantity: str, entries: list[Any]) -> None:
    choices: list[Line2D] = [
        ax.axvline(
            fit.alpha,
            color=GREY,
            linestyle=dashes,
            linewidth=1,
            label=f"{name}: {np.count_nonzero(fit.coef):,} columns",
        )
        for name, fit, dashes in [("best", fitted.best, "--"), ("one_se", fitted.one_se, ":")]
        if fit is not None
    ]
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    label_axes(ax, "alpha, from the strongest penalty to the weakest", quantity)
    add_to_legend(ax, entries + choices)
