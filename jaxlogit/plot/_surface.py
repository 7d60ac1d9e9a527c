"""The log-likelihood around a `Fit`: how far to look, and a smooth surface from few evaluations."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxlogit._fronts.grid import Grid, grid_of_fit
from jaxlogit._results.fit import Fit

SIDES, SMOOTH_SIDE = (5, 9, 17, 33, 65, 129), 257
TOLERANCE = 0.02  # in log-likelihood, for a spline through half the nodes; the one that is drawn has all
MOST_WORK = 1e8  # rows times points of a slice
PROFILE_COST, LEAST_ROWS = 10, 2000  # a profile's point costs this many of a slice's, on no fewer rows than this
WIDENINGS, WIDER = 4, 1.6
RIDGE = 0.98  # beyond this correlation, an upright grid would spend its points far from a thin region
PROBES = 4.0 ** np.arange(-20, 21)


class Surface(NamedTuple):
    """`heights[j, i]` is at `(across[i] + lean * up[j], up[j])`."""

    across: np.ndarray
    up: np.ndarray
    heights: np.ndarray
    maximum: float | None
    lean: float = 0.0
    rough: bool = False  # whether it was too costly to resolve

    @classmethod
    def of(cls, grid: Grid) -> "Surface":
        across, columns = np.unique(grid.first, return_index=True)
        up, rows = np.unique(grid.second, return_index=True)
        if min(len(across), len(up)) < 2:
            raise ValueError("The grid has only one value along an axis. Give first and second at least two each.")
        return cls(across, up, grid.log_likelihood[np.ix_(rows, columns)], grid.maximum)

    @property
    def mesh(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        across, up = np.meshgrid(self.across, self.up)
        return across + self.lean * up, up, self.heights

    @property
    def window(self) -> np.ndarray:
        """A row of low and high for each axis."""
        return np.array([[values.min(), values.max()] for values in self.mesh[:2]])

    @property
    def rim(self) -> np.ndarray:
        """The greatest height along each side, in the window's shape."""
        return np.array([self.heights[:, [0, -1]].max(axis=0), self.heights[[0, -1]].max(axis=1)])

    @property
    def summit(self) -> float | None:
        """The greatest height anywhere, if that is known."""
        if self.maximum is None and self.heights.max() > self.rim.max():
            return float(self.heights.max())
        return self.maximum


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
            covariance = self.fit.covariance[np.ix_(self.axes, self.axes)]
        except ValueError:
            covariance = np.full((2, 2), np.nan)
        errors, lean = np.sqrt(covariance.diagonal()), 0.0
        correlation = abs(covariance[0, 1]) / errors.prod()
        if RIDGE < correlation < 1 and (self.profile or len(self.fit.params) == 2):
            lean = covariance[0, 1] / covariance[1, 1]
            centre[0] -= lean * centre[1]
            errors[0] *= np.sqrt(1 - correlation**2)
        window = centre[:, None] + np.outer(errors, [-reach, reach])
        for axis in np.flatnonzero(np.isnan(errors)).tolist():
            room = max(reach * self._width(axis), abs(centre[axis]) / 4)
            window[axis] = min(centre[axis], 0) - room, max(centre[axis], 0) + room
        surface = self.over(window, lean)
        for _ in range(WIDENINGS):
            if surface.maximum is None:
                break
            short = (surface.rim > surface.maximum - 1.2 * drop) & np.isfinite(errors)[:, None]
            if not short.any():
                break
            window = np.where(short, centre[:, None] + WIDER * (window - centre[:, None]), window)
            surface = self.over(window, lean)
        return surface

    def over(self, window: np.ndarray, lean: float = 0.0, unseen: float = 0.0) -> Surface:
        """Refine a grid until a spline fits it. With many rows it is nearly quadratic, so 25 points do.

        `unseen` is the share of the depth, at the top, in which no contour will be drawn.
        """
        point_cost = max(self.fit.rows, LEAST_ROWS) * (PROFILE_COST if self.profile and len(self.fit.params) > 2 else 1)
        for side in SIDES:
            surface = self._nodes(window, lean, side)
            heights = surface.heights
            miss = np.abs(_spline(heights[::2, ::2], side) - heights)
            if (miss <= TOLERANCE * (max(1, np.ptp(heights) * unseen) + (heights.max() - heights) / 3)).all():
                break
            if side == SIDES[-1] or point_cost * (2 * side - 1) ** 2 > MOST_WORK:
                if side >= SIDES[-2]:
                    return surface  # it has a crease, at which a spline would ripple
                surface = surface._replace(rough=True)
                break
        across, up = np.linspace(window[:, 0], window[:, 1], SMOOTH_SIDE).T
        return surface._replace(across=across, up=up, heights=_spline(heights, SMOOTH_SIDE))

    def _nodes(self, window: np.ndarray, lean: float, side: int) -> Surface:
        across, up = np.linspace(window[:, 0], window[:, 1], side).T
        strips = [(across + lean * value, [value]) for value in up] if lean else [(across, up)]
        grids = [grid_of_fit(self.fit, first, second, self.axes, self.profile) for first, second in strips]
        return Surface(across, up, np.vstack([grid.log_likelihood for grid in grids]), grids[0].maximum, lean)

    def _width(self, axis: int) -> float:
        """In place of a standard error: the move of one param, either way, that costs about a half."""
        values = [np.array([centre]) for centre in self.fit.finite_params[self.axes]]
        values[axis] = values[axis] + np.r_[0, PROBES, -PROBES]
        heights = grid_of_fit(self.fit, values[0], values[1], self.axes, False).log_likelihood.ravel()
        costs = heights[0] - heights[1:].reshape(2, -1).mean(axis=0)
        first = np.argmax(costs >= 0.5)
        return float(PROBES[first] / np.sqrt(2 * costs[first])) if costs[first] >= 0.5 else 1.0


def _spline(heights: np.ndarray, side: int) -> np.ndarray:
    """Interpolate a square, even grid onto one with `side` points a side."""
    from scipy.interpolate import RectBivariateSpline

    known, wanted, degree = np.linspace(0, 1, len(heights)), np.linspace(0, 1, side), min(3, len(heights) - 1)
    return RectBivariateSpline(known, known, heights, kx=degree, ky=degree)(wanted, wanted)
