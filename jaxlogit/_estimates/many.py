"""Many fits: by `vmap` in tiles where that proves the answer, and one at a time where it does not."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import Features, is_sparse
from jaxlogit._errors import ConvergenceError
from jaxlogit._estimates.binary import estimate
from jaxlogit._estimates.firth import estimate_firth
from jaxlogit._solvers.curvature import measure_exactly
from jaxlogit._solvers.outcome import Brief, accuracy_for
from jaxlogit._solvers.tiles import Tile, solve_tile
from jaxlogit._sweep.blas import one_blas_thread
from jaxlogit._sweep.blocks import SMALL_CELLS
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device, computing_on, is_host, require_memory
from jaxlogit._sweep.prepare import objective_for
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.scans import DEVICE_CELLS
from jaxlogit._sweep.tasks import run_tasks

MOST_COLUMNS = 200  # of a fit in a tile
TILE_CELLS, MOST_IN_TILE, MOST_IN_DEVICE_TILE = 1 << 17, 64, 2048


class Stacked(NamedTuple):
    """A row for each fit. Params have the intercept's slot first."""

    status: np.ndarray
    losses: np.ndarray
    params: np.ndarray
    errors: np.ndarray


@dataclass(frozen=True)
class Many:
    """`tile(fits)` gives the data of an array of fits, with a first axis on the parts that `axes` marks with 0."""

    count: int
    tile: Callable[[np.ndarray], Tile]
    axes: Tile
    like: Features  # of any one fit
    free: np.ndarray
    alpha: Any  # the ridge: one number, or one for each column
    device: Device
    start: np.ndarray | None = None
    firth: bool = False
    with_errors: bool = True

    def solve(self, progress: bool | None) -> Stacked:
        width, rows = len(self.free), self.like.rows
        require_memory(self.count * (32 * width + 64), None, f"The result of {self.count:,} fits", "Ask for fewer.")
        table = np.zeros((self.count, 2 + 2 * width))
        found = Stacked(np.full(self.count, "converged"), table[:, 1], *np.split(table[:, 2:], 2, axis=1))
        host, cells = is_host(self.device), rows * width
        with (
            computing_on(self.device),
            progress_bar(progress, "fits", "fits", self.count) as advance,
            one_blas_thread(),
        ):
            if (
                not (self.firth or is_sparse(self.like.matrix))
                and width <= MOST_COLUMNS
                and cells <= (TILE_CELLS if host else DEVICE_CELLS)
            ):
                most = min(
                    (TILE_CELLS if host else DEVICE_CELLS) // cells, MOST_IN_TILE if host else MOST_IN_DEVICE_TILE
                )
                size = 1 << int(math.log2(max(min(most, 2 * self.count - 1), 1)))
                firsts = range(0, self.count, size)
                for first, part in zip(firsts, run_tasks(self._tiled(size), firsts, self.device), strict=True):
                    table[first : first + size] = part
                    advance(int(part[:, 0].sum()))
            left = np.flatnonzero(table[:, 0] == 0).tolist()
            # A large fit has its own threads, and its own bound on memory.
            for fit, alone in zip(
                left, run_tasks(self._alone, left, self.device, in_turn=cells > SMALL_CELLS), strict=True
            ):
                for values, value in zip(found, alone, strict=True):
                    values[fit] = value
                advance(1)
        found.params[:, 1:][:, ~self.free[1:]] = found.errors[:, 1:][:, ~self.free[1:]] = np.nan
        return found

    def _tiled(self, size: int) -> Callable[[int], np.ndarray]:
        start = np.full(len(self.free), np.nan) if self.start is None else self.start
        shared = start, self.free, self.like.rounding(), self.alpha, accuracy_for(self.like.rows)

        def work(first: int) -> np.ndarray:
            fits = np.minimum(first + np.arange(size), self.count - 1)
            return np.asarray(solve_tile(self.tile(fits), *shared, self.axes))[: self.count - first]

        return work

    def _alone(self, fit: int) -> tuple[str, float, Any, Any]:
        parts = zip(self.tile(np.array([fit])), self.axes, strict=True)
        X, *vectors = (part if axis is None else part[0] for part, axis in parts)
        target, weights, offset = map(np.asarray, vectors)
        data = Dataset(Features(X, None, self.like.dtypes), target, weights, offset if offset.any() else None)
        if not all(data.class_weights()):
            return "failed", np.nan, np.nan, np.nan
        objective = objective_for(data, Coordinates.suited_to(data, bool(self.free[0])), self.alpha, self.device)
        start = None if self.start is None else objective.coordinates.to_point(self.start)
        try:
            brief = Brief.of(objective, self.free, 500, lambda _: None)
            found = (estimate_firth if self.firth else estimate)(objective, brief, start)
        except ConvergenceError:
            return "failed", np.nan, np.nan, np.nan
        errors = np.full(len(self.free), np.nan)
        if self.with_errors and found.solved and found.solved.free.any():
            rest, free, outcome = found.solved
            if curvature := outcome.curvature or measure_exactly(rest, outcome.point, free):
                spread = np.linalg.norm(objective.coordinates.to_params(curvature.whitener.T), axis=0)
                errors = np.where(np.isfinite(found.params), spread, np.nan)
        return "converged" if found.separation == "none" else "separated", found.plain_loss, found.params, errors
