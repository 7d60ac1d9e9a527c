"""The rows behind a live `Fit`, and what inference measures on them more than once."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._errors import ConvergenceError
from jaxlogit._estimates.binary import Estimate
from jaxlogit._formulas.table import Table
from jaxlogit._inference.totals import totals_of
from jaxlogit._profiles.profile import Profile
from jaxlogit._profiles.subspace import Subspace
from jaxlogit._solvers.curvature import MOST_CURVATURE, Curvature, measure_exactly
from jaxlogit._sweep.blas import one_blas_thread
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import computing_on
from jaxlogit._sweep.kernels import Sums
from jaxlogit._sweep.objective import Objective, require_unchanged
from jaxlogit._sweep.scans import scan
from jaxlogit._sweep.windows import is_roomy


@dataclass
class Source:
    """Its methods and cached values are for use inside `reading()`."""

    estimate: Estimate
    resident: Any  # the user's X, if it lives on an accelerator
    table: Table | None = None  # what a formula was evaluated on
    _fingerprint: tuple[np.ndarray, Sums] | None = None

    @classmethod
    def of(cls, estimate: Estimate, resident: Any = None) -> "Source":
        """A large X is shared, not copied. Any pass is a fingerprint of it."""
        objective, path = estimate.objective, estimate.path
        copied = objective.small or is_roomy(objective.data.features.matrix)
        if copied or not objective.in_one_array:  # a pool checks its own passes
            return cls(estimate, resident)
        if estimate.separation == "none":
            return cls(estimate, resident, None, (path.point, Sums(path.losses[-1], path.gradient)))
        with computing_on(objective.device):
            return cls(estimate, resident, None, (0 * path.point, objective.sums(0 * path.point)))

    def sum_over_parts(self, work: Callable[["Source"], Any]) -> Any:
        """`work` on the rows that are not separated, a part at a time, summed."""
        found, whitener = self.estimate, self.whitener

        def on_part(part: Objective) -> Any:
            source = Source(
                replace(found, objective=part, solved=found.solved and found.solved._replace(objective=part)), None
            )
            source.whitener = whitener
            return work(source)

        return found.solved.objective.over_parts(on_part, np.add) if found.solved else 0 * whitener

    @property
    def data(self) -> Dataset:
        if not self.estimate.objective.in_one_array:
            raise ValueError(
                "This needs all the rows in one array, but they were streamed or sharded. Fit from memory, or use "
                "the errors, profile intervals, marginal effects and robust('HC0', 'HC1' or 'HC3'), which do not."
            )
        return self.estimate.objective.data

    @property
    def coordinates(self) -> Coordinates:
        return self.estimate.objective.coordinates

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        objective = self.estimate.objective
        with computing_on(objective.device), np.errstate(all="ignore"):
            if self._fingerprint:
                point, sums = self._fingerprint
                require_unchanged(objective.sums(point), sums)
            yield

    @property
    def point(self) -> np.ndarray:
        """The estimate, or under separation the finite point that stands in for it."""
        found = self.estimate
        return found.path.point if found.separation == "none" else self.coordinates.to_point(found.finite_params)

    @functools.cached_property
    def whitener(self) -> np.ndarray:
        """Of the Hessian at the estimate. Under separation, of the rows that are not separated."""
        if self.estimate.solved is None or not self.estimate.solved.free.any():
            return np.zeros((len(self.point),) * 2)
        objective, free, outcome = self.estimate.solved
        return _whitener_of(outcome.curvature or measure_exactly(objective, outcome.point, free))

    @functools.cached_property
    def design_whitener(self) -> np.ndarray:
        """Of the Gram matrix of all rows, with a quarter of their weights."""
        objective, free = self.estimate.objective, self.estimate.brief.free
        if not free.any():
            return np.zeros((len(free),) * 2)
        return _whitener_of(measure_exactly(objective, 0 * self.point, free, floor=MOST_CURVATURE))

    def profile(self, on_pass: Callable[[int], None]) -> Profile:
        found = self.estimate
        basis = self.whitener if found.separation == "none" else self.design_whitener
        space, loss = Subspace(found.objective, basis, found.firth, on_pass), found.loss
        if found.firth:
            loss = space.minimise(self.point[None], np.zeros((1, 0, len(basis))), 0.0, 1).losses[0]
        quadratic = found.separation == "none" and not found.firth
        return Profile(space, self.point, loss, quadratic, found.brief.tolerance)

    def margins(self, cells: Any, rows: Any) -> np.ndarray:
        """With the offset. Separated rows are at their limits."""
        solved, data = self.estimate.solved, self.data
        margins = self.coordinates.multiplier(solved.outcome.point if solved else 0 * self.point)(cells)
        margins = margins if data.offset is None else margins + data.offset[rows]
        if self.estimate.separation == "none":
            return margins
        separated = self.weights(rows) == 0
        if data.weights is not None:  # a row without weight has no limit of its own
            unused = data.weights[rows] == 0
            margins, separated = np.where(unused, np.nan, margins), separated & ~unused
        return np.where(separated, np.where(data.target[rows], np.inf, -np.inf), margins)

    def weights(self, rows: Any) -> Any:
        """Times trials, and 0 for a separated row."""
        if self.estimate.solved is None:
            return np.zeros(len(self.data.target[rows]))
        return self.estimate.solved.objective.data.weights_or_ones()[rows]

    def scan_whitened(self, work: Callable[[np.ndarray, np.ndarray, Any], Any], order: Any = None) -> Iterator[Any]:
        """Yield `work(whitened rows, margins, rows)` by blocks. A whitened row's squared length is x'Vx."""
        whiten, features = self.coordinates.multiplier(self.whitener), self.data.features
        size = max(2 * features.width, (1 << 17) // (features.width + 1))
        with one_blas_thread():
            yield from scan(
                features, lambda cells, rows: work(whiten(cells), self.margins(cells, rows), rows), size, order=order
            )

    def totals(self) -> dict[str, float]:
        if self.estimate.objective.data.offset is None:  # then none of it depends on X
            return totals_of(self.estimate.objective, self.estimate.brief)
        with self.reading():
            return totals_of(self.estimate.objective, self.estimate.brief)


def _whitener_of(curvature: Curvature | None) -> np.ndarray:
    if curvature is None:
        raise ConvergenceError("The Hessian at the estimate is singular in float64. Drop nearly collinear columns.")
    return curvature.whitener
