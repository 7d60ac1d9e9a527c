"""`contours`: the log-likelihood over two params, with optimizers' paths and confidence regions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxlogit._data.features import read_features
from jaxlogit._data.options import flag, real_number
from jaxlogit._data.values import read_numbers, require
from jaxlogit._fronts.grid import Grid, positions
from jaxlogit._results.fit import Fit
from jaxlogit._results.model import Model
from jaxlogit.plot._arguments import labelled
from jaxlogit.plot._canvas import AS_TYPED, add_notes, add_to_legend, axes_or_new, check_axes, label_axes, padded
from jaxlogit.plot._contour_marks import (
    THINNEST_BAND,
    as_label,
    draw_estimate,
    draw_gradient,
    draw_levels,
    draw_regions,
    draw_routes,
    drop_for,
)
from jaxlogit.plot._surface import Plane, Surface

if TYPE_CHECKING:
    from matplotlib.axes import Axes

USUAL_CONFIDENCE = 0.95


def contours(
    grid_or_fit: Grid | Fit,
    axes: Any = None,
    *,
    paths: Any = None,
    gradient: bool = False,
    confidence: Any = None,
    levels: Any = None,
    profile: bool | None = None,
    limits: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw labelled contours of the log-likelihood over two params.

    Args:
        grid_or_fit: what `likelihood_grid` gave, or a `Fit`, for which a range is chosen.
        axes: for a `Fit`, two params by name or position. By default, the first two after the intercept.
        paths: a `Fit`, a `Training` or an array with a row of two values for each step; or a list of
            those, or a dictionary from label to path.
        gradient: whether to draw arrows, all of one length, along the gradient of the log-likelihood.
        confidence: one or more levels for joint confidence regions, or False for none. They need a
            profile. By default, 0.95 wherever it is valid.
        levels: how far below the top each contour lies. By default they crowd towards the top.
        profile: for a `Fit`, whether the other params are re-maximised or held. By default they are
            re-maximised, unless the fit is penalised or Firth's, or one of the two has no estimate.
        limits: for a `Fit`, `((left, right), (bottom, top))`. By default, the regions and the paths.

    >>> X, y, _ = jl.make_data(500, 3)
    >>> fit = jl.fit(X, y)
    >>> jl.plot.contours(fit, ("x0", "x2"), paths=fit).get_ylabel()
    'coefficient of x2'
    """
    check_axes(ax)
    gradient, coverages = flag(gradient, "gradient"), _coverages(confidence)
    if levels is not None:
        levels = read_numbers(np.atleast_1d(levels), "levels")
        require(levels > 0, levels, "levels", "must be above 0: each is a distance below the top")
    fit = None
    if isinstance(grid_or_fit, Grid):
        for name, value in {"axes": axes, "profile": profile, "limits": limits}.items():
            if value is not None:
                raise ValueError(f"{name} has no meaning with a Grid, which has its own. Drop it, or pass a Fit.")
        names, routes = grid_or_fit.names, _routes(paths, grid_or_fit.names)
        surface = near = Surface.of(grid_or_fit)
        title = "Log-likelihood" if near.maximum is None else "Profile log-likelihood"
    elif isinstance(grid_or_fit, Fit):
        fit, plane = grid_or_fit, _plane(grid_or_fit, axes, profile)
        names = fit.names[plane.axes[0]], fit.names[plane.axes[1]]
        routes, window = _routes(paths, names), None if limits is None else _read_limits(limits)
        if confidence is not None and coverages and not plane.profile:
            raise _needs_profile()
        if fit._sandwich and fit._weighting == "counts":
            if confidence is not None and coverages:
                raise ValueError(
                    "confidence cannot be combined with robust errors, which a likelihood region would ignore. "
                    "Pass the fit from before robust(), or drop confidence."
                )
            coverages = []
        near = plane.around_estimate(drop_for(max([USUAL_CONFIDENCE, *coverages])))
        window = _holding(near.window, routes) if window is None else window
        enough = np.array_equal(window, near.window) and not (near.lean and (gradient or levels is not None))
        surface = near if enough else plane.over(window, unseen=THINNEST_BAND / 2)
        title = "Profile log-likelihood" if plane.profile and len(fit.params) > 2 else "Log-likelihood"
    else:
        raise TypeError(
            f"grid_or_fit must be a Grid or a Fit, but is a {type(grid_or_fit).__name__}. "
            "For a Training, pass jl.likelihood_grid(X, y, first, second, at=run) and paths=run."
        )
    if near.maximum is None and confidence is not None and coverages:
        raise _needs_profile()

    ax = axes_or_new(ax)
    top = draw_levels(ax, surface, near.summit, levels)
    ax.set_title(title + (f", relative to {as_label(top)}" if top else ""), fontsize="medium", **AS_TYPED)
    if gradient:
        draw_gradient(ax, surface)
    entries = draw_routes(ax, routes)
    notes = ["The contours are approximate, as a finer grid would be slow."] * (surface.rough or near.rough)
    if near.maximum is not None:
        entries += draw_regions(ax, near, near.maximum, coverages, notes)
    if fit is not None:
        entries += draw_estimate(ax, plane, notes)
    ax.set(xlim=surface.window[0], ylim=surface.window[1])
    ax.locator_params(axis="x", nbins=6)
    label_axes(ax, *(name if name == "intercept" else f"coefficient of {name}" for name in names))
    add_to_legend(ax, entries)
    add_notes(ax, notes)
    return ax


def _needs_profile() -> ValueError:
    return ValueError(
        "confidence needs a profile, since a slice would make the region far too narrow. Use profile=True "
        "and no fractional or sampling weights, or drop confidence."
    )


def _coverages(confidence: Any) -> list[float]:
    if confidence is None or isinstance(confidence, bool):
        return [] if confidence is False else [USUAL_CONFIDENCE]
    given = confidence if np.ndim(confidence) else [confidence]
    return sorted(real_number(level, "confidence", 0, 1, above=True) for level in given)


def _plane(fit: Fit, axes: Any, profile: Any) -> Plane:
    if len(fit.params) < 2:
        raise ValueError("Contours need two params, but the fit has one. Use jl.plot.sigmoid or jl.plot.history.")
    if axes is None:
        axes = (1, 2) if fit.has_intercept and len(fit.params) > 2 else (0, 1)
    chosen = positions(axes, tuple(fit.names))
    if profile is None:
        profile = not (fit.alpha or fit.firth) and bool(np.isfinite(fit.params[chosen]).all())
    return Plane(fit, chosen, flag(profile, "profile"))


def _read_limits(limits: Any) -> np.ndarray:
    window = np.asarray(read_features(limits).matrix, dtype=np.float64) if np.shape(limits) == (2, 2) else None
    if window is None or not (np.isfinite(window).all() and (window[:, 0] < window[:, 1]).all()):
        raise ValueError(f"limits must be ((left, right), (bottom, top)), each pair rising, but is {limits!r}.")
    return window


def _routes(paths: Any, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    routes = {}
    for label, path in ({} if paths is None else labelled(paths)).items():
        if isinstance(path, Model):
            if absent := [name for name in names if name not in path.names]:
                raise ValueError(f"paths has {label!r}, with no param {absent[0]!r}. Train it on the same columns.")
            routes[label] = path.history.params[:, [path.names.index(name) for name in names]]
        elif np.ndim(path) == 2 and np.shape(path)[1] == 2 and len(path):
            routes[label] = np.column_stack([read_numbers(values, "paths") for values in np.asarray(path).T])
        else:
            raise TypeError(f"paths has {label!r}, which must be a Fit, a Training, or an array of shape (steps, 2).")
    return routes


def _holding(window: np.ndarray, routes: dict[str, np.ndarray]) -> np.ndarray:
    """`window`, grown where it must be to hold every route."""
    points = np.vstack([window.T, *routes.values()])
    outside = np.column_stack([points.min(axis=0), points.max(axis=0)]) != window
    return np.where(outside, [padded(values, 0.08) for values in points.T], window)
