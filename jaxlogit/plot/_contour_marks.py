"""What `contours` draws: levels, gradient arrows, paths, confidence regions and the estimate."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxlogit.plot._canvas import (
    DASHES,
    GREY,
    level_line,
    padded,
    series_drawn,
    series_style,
)
from jaxlogit.plot._surface import Plane, Surface

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

LOWEST_GREY = 0.87
MOST_LEVELS, DECADES, THINNEST_BAND = 9, 10, 0.015
ARROWS_A_SIDE, MARKED_POINTS = 13, 40


def drop_for(coverage: float) -> float:
    """Half the quantile of chi-squared with two degrees of freedom."""
    return float(-np.log1p(-coverage))


def as_label(value: float, style: str = ",.2f") -> str:
    return format(value, style if abs(value) >= 1 else ".3g").replace("-", "−")


def draw_levels(ax: Axes, surface: Surface, summit: float | None, drops: np.ndarray | None) -> float:
    """Returns the height from which the labels count."""
    top, depth = surface.heights.max(), np.ptp(surface.heights)
    if summit is not None and summit - top < 0.01 * depth:
        top = summit
    drops = np.unique(_round_drops(top - surface.heights) if drops is None else drops)[::-1]
    if surface.lean:  # only a thin strip is known, with room for two labels, and all beyond it is lower
        drops = drops[top - drops > surface.rim.max()][:3:2]
        ax.set_facecolor(str(LOWEST_GREY))
    if not len(drops):
        return float(top)
    top = 0.0 if abs(top) < 0.1 * drops[-1] else top
    fills = np.r_[min(surface.heights.min(), top - drops[0]) - 1, top - drops, max(surface.heights.max(), top) + 1]
    greys = [str(grey) for grey in np.linspace(LOWEST_GREY, 1, len(drops) + 1)]
    ax.contourf(*surface.mesh, fills, colors=greys, zorder=0)
    lines = ax.contour(*surface.mesh, top - drops, colors=GREY, linewidths=0.7, linestyles="solid", zorder=1)
    ax.set(xlim=surface.window[0], ylim=surface.window[1])
    labels = {level: as_label(-drop, ",.10g") for level, drop in zip(lines.levels, drops, strict=True)}
    ax.clabel(lines, fmt=labels, fontsize=8.5, inline_spacing=3)
    return float(top)


def _round_drops(drops: np.ndarray) -> np.ndarray:
    """Round numbers in geometric steps, as fine as leaves each band a visible share of the window."""
    drops = np.sort(drops, axis=None)
    if drops[-1] <= 0:
        return np.empty(0)
    powers = 10.0 ** (np.floor(np.log10(drops[-1])) - np.arange(DECADES))
    for leading in ((5, 2, 1), (3, 1), (1,)):
        levels, outer = [], 1.0
        for level in np.outer(powers, leading).ravel():
            inside = np.searchsorted(drops, level) / len(drops)
            if min(outer - inside, inside) >= THINNEST_BAND:
                levels.append(level)
                outer = inside
        if len(levels) <= MOST_LEVELS:
            break
    return np.array(levels)


def draw_gradient(ax: Axes, surface: Surface) -> None:
    across, up, heights = surface.across, surface.up, surface.heights
    columns, rows = (
        np.unique(np.searchsorted(values, np.linspace(*padded(values, -0.04), ARROWS_A_SIDE)))
        for values in (across, up)
    )
    slopes = np.array(np.gradient(heights, up, across))[::-1, rows][:, :, columns]
    lengths = np.hypot(*(slopes / np.diff(surface.window)[:, :, None]))  # as shares of the window
    arrows = slopes / np.where(lengths > 0, lengths, np.nan) * 0.55 / ARROWS_A_SIDE
    geometry: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "pivot": "middle"}
    ax.quiver(across[columns], up[rows], *arrows, color="#8C8C8C", width=0.003, headwidth=4, zorder=1, **geometry)


def draw_routes(ax: Axes, routes: dict[str, np.ndarray]) -> list[Line2D]:
    lines = []
    for series, (label, route) in enumerate(routes.items(), series_drawn(ax)):
        marked = sorted({*range(0, len(route), -(-len(route) // MARKED_POINTS)), len(route) - 1})
        style = series_style(series, markevery=marked, markersize=4, linewidth=1.3)
        lines += ax.plot(*route.T, label=label, zorder=3, **style)
    return lines


def draw_regions(ax: Axes, near: Surface, maximum: float, coverages: list[float], notes: list[str]) -> list[Line2D]:
    lines = []
    for index, coverage in enumerate(reversed(coverages)):
        level, label = maximum - drop_for(coverage), f"{coverage * 100:g}% confidence region"
        style: dict[str, Any] = {
            "color": "black",
            "linewidth": 1.8,
            "linestyle": DASHES[index % len(DASHES)],
            "zorder": 4,
        }
        lines += level_line(ax, *near.mesh, level, label=label, **style)
        if near.heights.max() < level:
            notes.append(f"No point of the grid is in the {label}.")
        elif near.rim.max() > level:
            notes.append(f"The {label} goes on beyond what is drawn.")
    return lines


def draw_estimate(ax: Axes, plane: Plane, notes: list[str]) -> list[Line2D]:
    fit = plane.fit
    if not plane.profile and len(fit.params) > 2:
        notes.append("This is a slice: the other params are held at the fit.")
    if fit.alpha or fit.firth:
        notes.append("The contours leave out the penalty.")
    estimate = fit.params[plane.axes]
    if lacking := [fit.names[axis] for axis, value in zip(plane.axes, estimate, strict=True) if not np.isfinite(value)]:
        notes.append(f"There is no finite estimate for {' or '.join(lacking)}.")
        return []
    style: dict[str, Any] = {
        "color": "black",
        "markeredgecolor": "white",
        "markeredgewidth": 0.6,
        "markersize": 13,
        "zorder": 5,
    }
    return ax.plot(
        *estimate[:, None], "*", label="penalised estimate" if fit.alpha or fit.firth else "estimate", **style
    )
