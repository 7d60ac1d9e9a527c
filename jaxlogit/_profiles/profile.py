"""The least loss with some params held at given values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxlogit._errors import ConvergenceError
from jaxlogit._profiles import chords
from jaxlogit._profiles.subspace import Minima, Subspace

CHORD_WORK = 1 << 20  # rows times columns squared; below it, exact Hessians cost next to nothing
# Firth's loss is convex where every margin's variance is under 2. Where one is not, other minima are looked for.
DOUBT = 2**0.5
JOLTS, START_WORK, SCOUTING_PASSES = 19, 1 << 26, 60


@dataclass(frozen=True)
class Profile:
    """Each of several problems holds `pins[problem] @ point` at `values[problem]`."""

    space: Subspace
    point: np.ndarray  # the optimum, or under separation a point near the least loss
    loss: float
    quadratic: bool  # whether the basis whitens the Hessian at the optimum of the plain loss
    accuracy: float

    @property
    def tolerance(self) -> float:
        """A loss is off by half the square of the distance."""
        return self.accuracy**0.5 / 10

    def pins(self, entries: np.ndarray) -> np.ndarray:
        """Those that hold the params at `entries`, which has a row for each problem."""
        return self.space.objective.coordinates.to_params(np.eye(len(self.point))).T[entries]

    def minima(self, pins: np.ndarray, values: np.ndarray, near: np.ndarray | None = None) -> Minima:
        """Start from the optimum, or from the points `near`."""
        space, objective = self.space, self.space.objective
        starts, normals, expected = hold(space, pins, values, self.point)
        if near is not None:
            starts = hold(space, pins, values, near)[0]
        found = Minima(starts, np.full(len(starts), np.nan), *np.zeros((2, len(starts))))
        if self.quadratic and objective.rows * len(self.point) ** 2 > CHORD_WORK:
            arguments = starts, normals, expected, self.loss, self.tolerance, space.on_pass
            found.losses[:] = chords.settle(objective, space.basis, *arguments)
        if (left := np.isnan(found.losses)).any():
            _put(found, left, space.minimise(starts[left], normals[left], self.tolerance))
        if (left := ~(found.distances <= self.tolerance)).any():
            again = hold(space, pins[left], values[left], space.null_point())[0]
            _put(found, left, space.minimise(again, normals[left], self.tolerance))
        if (left := ~(found.distances <= self.tolerance)).any():
            raise ConvergenceError(
                f"The profile likelihood could not be maximised with params held at {values[left][0].tolist()}. "
                "The likelihood is too flat there for float64: stay nearer the estimate."
            )
        return found

    def lowest(self, pins: np.ndarray, values: np.ndarray, found: Minima) -> Minima:
        """`found`, with a lower minimum in place of each that is only local."""
        found = Minima(*(part.copy() for part in found))
        for problem in np.flatnonzero(found.doubts > DOUBT):
            scattered = scatter(self.space, np.array([self.point, found.points[problem]]))
            repeated = np.full(len(scattered), problem)
            starts, normals, _ = hold(self.space, pins[repeated], values[repeated], scattered)
            if lower := undercut(self.space, starts, normals, self.tolerance, found.losses[problem]):
                _put(found, [problem], lower)
        return found


def hold(
    space: Subspace, pins: np.ndarray, values: np.ndarray, near: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points nearest `near` that meet the pins, the normals that keep them so, and half the squared distances."""
    normals, triangle = np.linalg.qr(np.einsum("gmp,pk->gkm", pins, space.basis))
    moves = np.linalg.solve(triangle.mT, values[..., None] - pins @ near[..., None])
    starts = near + np.einsum("gk,pk->gp", (normals @ moves)[..., 0], space.basis)
    return starts, normals.mT, np.sum(moves**2, axis=(1, 2)) / 2


def scatter(space: Subspace, points: np.ndarray) -> np.ndarray:
    """Starts from which to look for other minima: as many as the size of the data allows, the likeliest first."""
    null = space.null_point()
    work = space.objective.rows * (len(null) ** 2 + 200)
    along = [null + factor * (point - null) for factor in (0.4, 2.5) for point in points]
    jolts = np.random.default_rng(0).standard_normal((JOLTS, len(null))) @ space.basis.T
    around = np.resize(np.array([*points, *along]), jolts.shape) + jolts * np.geomspace(0.5, 20, JOLTS)[:, None]
    return np.array([null, *along, *around])[: max(START_WORK // work, 1)]


def undercut(space: Subspace, starts: np.ndarray, normals: np.ndarray, tolerance: float, loss: float) -> Minima | None:
    """The lowest minimum reached from `starts`, if that is below `loss`."""
    scouted = space.minimise(starts, normals, max(tolerance, 1e-3), SCOUTING_PASSES)
    best = [np.argmin(scouted.losses)]
    if not scouted.losses[best] < loss - 1e-9:
        return None
    found = space.minimise(scouted.points[best], normals[best], tolerance)
    return found if found.distances[0] <= tolerance else None


def _put(found: Minima, where: Any, new: Minima) -> None:
    for part, values in zip(found, new, strict=True):
        part[where] = values
