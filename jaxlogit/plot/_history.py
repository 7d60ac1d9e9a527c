"""`history`: the loss or the coefficients of several runs, step by step."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from jaxlogit._data.options import pick
from jaxlogit._results.fit import Fit
from jaxlogit._results.model import Model
from jaxlogit.plot._arguments import is_separated, labelled, require_model
from jaxlogit.plot._canvas import (
    COLOURS,
    DASHES,
    GREY,
    add_notes,
    add_to_legend,
    axes_or_new,
    check_axes,
    label_axes,
    series_drawn,
    series_style,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

MARKED_POINTS = 12
UNEQUAL_LENGTHS = 20  # beyond this ratio, a linear axis would hide the shorter run


def history(
    runs: Any,
    *,
    show: Literal["loss", "coefficients"] = "loss",
    columns: Any = None,
    optimum: Fit | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the loss or the coefficients against the step.

    Args:
        runs: a `Fit` or `Training`, a list of them, or a dictionary from label to run.
        show: "loss", which is the mean plus any penalty, or "coefficients".
        columns: which params to show, by name or position. By default, as many as can be told apart.
        optimum: a `Fit` of the same problem. The loss is then drawn as its excess over that fit's,
            on a log scale, and coefficients get a dotted line at each estimate.

    >>> import optax
    >>> X, y, _ = jl.make_data(200, 2)
    >>> runs = {"SGD": jl.train(X, y, optax.sgd(0.5), steps=30), "fit": jl.fit(X, y)}
    >>> [line.get_label() for line in jl.plot.history(runs).lines]
    ['SGD', 'fit']
    """
    check_axes(ax)
    runs = labelled(runs)
    if not runs:
        raise ValueError("runs is empty. Pass at least one Fit or Training.")
    for run in runs.values():
        require_model(run, "Each of runs")
    if show not in ("loss", "coefficients"):
        raise ValueError(f"show must be 'loss' or 'coefficients', but is {show!r}.")
    if not isinstance(optimum, Fit | None):
        raise TypeError(f"optimum must be a Fit, but is a {type(optimum).__name__}. Pass what jl.fit gave.")
    if show == "loss" and columns is not None:
        raise ValueError("columns has no meaning with show='loss'. Pass show='coefficients' as well.")
    names, notes = _shown_params(runs, columns) if show == "coefficients" else ([], [])

    ax = axes_or_new(ax)
    lines = _losses(ax, runs, optimum, notes) if show == "loss" else _coefficients(ax, runs, names, optimum)
    lengths = [max(run.history.step[-1], 1) for run in runs.values()]
    if max(lengths) > UNEQUAL_LENGTHS * min(lengths):
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.set_xlim(-0.2, 1.2 * max(lengths))
    elif ax.get_xscale() == "linear":
        ax.locator_params(axis="x", integer=True)
    add_to_legend(ax, lines)
    separated = [label for label, run in runs.items() if is_separated(run)]
    notes += [f"{label}: the data is separated, so this path leads to no estimate." for label in separated]
    add_notes(ax, notes)
    return ax


def _shown_params(runs: dict[str, Model], columns: Any) -> tuple[list[str], list[str]]:
    names = list(dict.fromkeys(name for run in runs.values() for name in run.names))
    if columns is not None:
        return [names[position] for position in pick(columns, names, "columns")], []
    most = len(COLOURS) if len(runs) == 1 else len(DASHES)
    notes = [f"These are the first {most} of {len(names):,} params. Choose others with columns=."]
    return names[:most], notes * (len(names) > most)


def _trace(ax: Axes, run: Model, values: np.ndarray, label: str, series: int, dashes: str = "-") -> list[Line2D]:
    every = -(-len(values) // MARKED_POINTS)
    style = series_style(series, markevery=every, markersize=4.5, linestyle=dashes, linewidth=1.4)
    return ax.plot(run.history.step, values, label=label, **style)


def _losses(ax: Axes, runs: dict[str, Model], optimum: Fit | None, notes: list[str]) -> list[Line2D]:
    lines = []
    for series, (label, run) in enumerate(runs.items(), series_drawn(ax)):
        losses = run.history.loss
        if optimum is not None:
            excess = losses - optimum.history.loss[-1]
            losses = np.where(excess > 0, excess, np.nan)
        lines += _trace(ax, run, losses, label, series)
    drawn = np.concatenate([line.get_ydata() for line in lines])
    if optimum is not None and np.isnan(drawn).any():
        notes.append("A loss at or below the optimum's is left out.")
    if (drawn > 0).any() and (optimum is not None or drawn.max() > 100 * drawn.min() > 0):
        ax.set_yscale("log")
    label_axes(ax, "step", "mean loss" if optimum is None else "mean loss above the optimum")
    return lines


def _coefficients(ax: Axes, runs: dict[str, Model], names: list[str], optimum: Fit | None) -> list[Line2D]:
    """Colours tell the runs apart and dashes the params, but a single run's params get the colours."""
    lines, first = [], series_drawn(ax)
    for number, (label, run) in enumerate(runs.items()):
        paths = dict(zip(run.names, run.history.params.T, strict=True))
        for index, name in enumerate(names):
            if name in paths and len(runs) == 1 < len(names):
                lines += _trace(ax, run, paths[name], name, first + index)
            elif name in paths:
                title = label if len(names) == 1 else f"{label}: {name}"
                lines += _trace(ax, run, paths[name], title, first + number, DASHES[index % len(DASHES)])
    if optimum is not None:
        for name, estimate in zip(optimum.names, optimum.params, strict=True):
            if name in names and np.isfinite(estimate):
                lines.append(ax.axhline(estimate, color=GREY, linestyle=":", linewidth=1, label="estimate"))
    label_axes(ax, "step", f"coefficient of {names[0]}" if len(names) == 1 else "coefficient")
    return lines
