"""The log-likelihood around a `Fit`: how far to look, and a smooth surface from few evaluations."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxlogit._fronts.grid import Grid, grid_of_fit
from jaxlogit._results.fit import Fit

SIDES, SMOOTH_SIDE = (5, 9, 17, 33, 65, 129), 257  # each grid holds the nodes of the one before
TOLERANCE = 0.02  # in log-likelihood, for a spline through half the nodes; the one that is drawn has all
MOST_WORK = 3e9  # in cells of X, summed over a grid's points
WIDENINGS, WIDER = 4, 1.6
PROBES = 4.0 ** np.arange(-20, 21)


class Surface(NamedTuple):
    across: np.ndarray
    up: np.ndarray
    heights: np.ndarray
    maximum: float | None
    rough: bool = False  # whether it was too costly to resolve

    @classmethod
    def of(cls, grid: Grid) -> "Surface":
        across, columns = np.unique(grid.first, return_index=True)
        up, rows = np.unique(grid.second, return_index=True)
        if min(len(across), len(up)) < 2:
            raise ValueError("The grid has only one value along an axis. Give first and second at least two each.")
        return cls(across, up, grid.log_likelihood[np.ix_(rows, columns)], grid.maximum)

    @property
    def window(self) -> np.ndarray:
        """A row of low and high for each axis."""
        return np.array([self.across[[0, -1]], self.up[[0, -1]]])

    def open_sides(self, level: float) -> np.ndarray:
        """Where the region above `level` runs out of the window, in the window's shape."""
        return np.array([self.heights[:, [0, -1]].max(axis=0), self.heights[[0, -1]].max(axis=1)]) > level


@dataclass(frozen=True)
class Plane:
    """Two params of a fit, with the others held or re-maximised."""

    fit: Fit
    axes: list[int]
    profile: bool

    def around_estimate(self, drop: float) -> Surface:
        """A surface that shows all within `drop` of the maximum, if that region is bounded."""
        centre, reach = self.fit.finite_params[self.axes], 1.4 * np.sqrt(2 * drop)
        try:
            errors = self.fit.std_errors[self.axes]
        except ValueError:
            errors = np.full(2, np.nan)
        window = centre[:, None] + np.outer(errors, [-reach, reach])
        for axis in np.flatnonzero(np.isnan(errors)):
            room = max(reach * self._width(axis), abs(centre[axis]) / 4)
            window[axis] = min(centre[axis], 0) - room, max(centre[axis], 0) + room
        surface = self.over(window)
        for _ in range(WIDENINGS):
            if surface.maximum is None:
                break
            short = surface.open_sides(surface.maximum - 1.2 * drop) & np.isfinite(errors)[:, None]
            if not short.any():
                break
            window = np.where(short, centre[:, None] + WIDER * (window - centre[:, None]), window)
            surface = self.over(window)
        return surface

    def over(self, window: np.ndarray) -> Surface:
        """Refine a grid until a spline fits it. With many rows it is nearly quadratic, so 25 points do."""
        cells = self.fit.rows * (max(len(self.fit.params), 10) if self.profile and len(self.fit.params) > 2 else 1)
        for side in SIDES:
            surface = Surface.of(self._grid(*np.linspace(*window.T, side).T))
            heights = surface.heights
            miss = np.abs(_spline(heights[::2, ::2], side) - heights)
            if (miss <= TOLERANCE * (1 + (heights.max() - heights) / 3)).all():
                break
            if side == SIDES[-1]:
                return surface  # it has a crease, at which a spline would ripple
            if cells * (2 * side) ** 2 > MOST_WORK:
                surface = surface._replace(rough=True)
                break
        across, up = np.linspace(*window.T, SMOOTH_SIDE).T
        return surface._replace(across=across, up=up, heights=_spline(heights, SMOOTH_SIDE))

    def _grid(self, first: np.ndarray, second: np.ndarray, profile: bool | None = None) -> Grid:
        return grid_of_fit(self.fit, first, second, self.axes, self.profile if profile is None else profile)

    def _width(self, axis: int) -> float:
        """In place of a standard error: the move of one param, either way, that costs about a half."""
        values = [np.array([centre]) for centre in self.fit.finite_params[self.axes]]
        values[axis] = values[axis] + np.r_[0, PROBES, -PROBES]
        heights = self._grid(values[0], values[1], profile=False).log_likelihood.ravel()
        costs = heights[0] - heights[1:].reshape(2, -1).mean(axis=0)
        first = np.argmax(costs >= 0.5)
        return float(PROBES[first] / np.sqrt(2 * costs[first])) if costs[first] >= 0.5 else 1.0


def _spline(heights: np.ndarray, side: int) -> np.ndarray:
    """Interpolate a square, even grid onto one with `side` points a side."""
    from scipy.interpolate import RectBivariateSpline

    known, wanted, degree = np.linspace(0, 1, len(heights)), np.linspace(0, 1, side), min(3, len(heights) - 1)
    return RectBivariateSpline(known, known, heights, kx=degree, ky=degree)(wanted, wanted)
