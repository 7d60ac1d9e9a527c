"""What solvers ask of the rows, however those are held."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.tally import Tally
from jaxlogit._sweep import kernels
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device
from jaxlogit._sweep.kernels import Hessian, Sums
from jaxlogit._sweep.products import Products


class RoughSums(Sums):
    """Sums from a pass in float32: good enough to steer by, but never to prove anything."""


def require_unchanged(now: Sums, before: Sums) -> None:
    """Passes are deterministic, so the sums at one point differ only if X does."""
    if not all(map(np.array_equal, now, before)):
        raise ValueError(
            "X has changed in place since the fit, so its standard errors and other statistics can no "
            "longer be computed. Fit again, or ask for them before changing X."
        )


def ridge_strength(coordinates: Coordinates, total_weight: float, alpha: Any) -> np.ndarray:
    strength = np.zeros(len(coordinates.scale) + 1)
    if np.any(alpha):
        strength[1:] = total_weight * alpha / coordinates.scale / coordinates.scale
    return strength


class Objective(ABC):
    """The summed loss plus the ridge, as a function of a point. Use it inside `computing_on(device)`.

    A `stride` or a `dtype` allows a pass to read only every stride-th block, or to work in float32. It need not.
    """

    in_one_array, small = True, False

    def __init__(
        self,
        data: Dataset,
        coordinates: Coordinates,
        alpha: Any,
        device: Device,
        first_id: int = 0,
        tally: Tally | None = None,
    ) -> None:
        """With `tally`, `data` is only a sample of the rows that it counts."""
        self.data, self.coordinates, self.device, self.first_id = data, coordinates, device, first_id
        if tally is None:
            self.rows, self.live_rows, self.class_weights = data.features.rows, data.live_rows(), data.class_weights()
        else:
            self.tally, self.rows, self.live_rows = tally, int(tally.rows), int(tally.live)
            self.class_weights = tally.negative, tally.positive
        self.gradient_rows = self.hessian_rows = self.rows  # in a block
        self.total_weight = sum(self.class_weights)
        self.strength = ridge_strength(coordinates, self.total_weight, alpha)

    @abstractmethod
    def plain_sums(self, point: np.ndarray) -> Sums:
        """Without the ridge. `point` may have a column for each of several classes."""

    @abstractmethod
    def _loss_hessian(self, point: np.ndarray, stride: int, floor: float, basis: Any, dtype: Any) -> Hessian:
        """Without the ridge, and not scaled up."""

    @abstractmethod
    def total(self, kernel: Callable[..., Any], point: np.ndarray, *arguments: Any) -> Any:
        """`kernel(point, rows, *arguments)` merged over all rows, for a kernel about as dear as a Hessian."""

    @abstractmethod
    def reach(self, point: np.ndarray, moves: np.ndarray, stride: int) -> np.ndarray:
        """The largest change of margin under each move, over the rows of `hessian(point, stride)`."""

    def sums(self, point: np.ndarray, stride: int = 1, prior: Any = 0.0, dtype: Any = np.float64) -> Sums:
        """The objective and its gradient. `prior` adds to the ridge's strength."""
        return kernels.plus_ridge(self.plain_sums(point), point, self.strength + prior)

    def sampled_weights(self, stride: int, size: int) -> tuple[float, float]:
        """The weight of each class in the whole blocks of `size` rows that a pass with `stride` reads."""
        return self.class_weights

    def compile_ahead(self, dtypes: Iterable[Any]) -> None:  # noqa: B027
        """A hint that passes in these dtypes will follow."""

    @functools.cached_property
    def tally(self) -> Tally:
        return Tally.of(self.data)

    @functools.cached_property
    def products(self) -> Products:
        return Products(self.data.features.matrix, self.coordinates, self.device)

    def over_parts(self, work: Callable[["Objective"], Any], merge: Callable[[Any, Any], Any]) -> Any:
        """`work` on each part of the data that is in memory together, merged. Here there is one."""
        return work(self)

    def keeping(self, keep: Callable[["Objective"], np.ndarray]) -> "Objective":
        """The plain loss of the rows that `keep` marks in each part."""
        data = replace(self.data, weights=self.data.weights_or_ones() * keep(self))
        return type(self)(data, self.coordinates, 0.0, self.device, self.first_id)

    def hessian_cost(self) -> float:
        """Roughly the time of one Hessian, in passes."""
        return 1.5 + self.data.features.width / 45

    def blow_up(self, stride: int, size: int) -> float:
        """The factor from a sample's sums to the whole data's."""
        sampled = sum(self.sampled_weights(stride, size))
        return self.total_weight / sampled if sampled else 1.0

    def hessian(
        self,
        point: np.ndarray,
        stride: int = 1,
        *,
        floor: float = 0.0,
        basis: np.ndarray | None = None,
        dtype: Any = np.float64,
    ) -> Hessian:
        matrix, radius = self._loss_hessian(point, stride, floor, basis, dtype)
        matrix = matrix * self.blow_up(stride, self.hessian_rows)
        if basis is None:
            matrix[np.diag_indices_from(matrix)] += self.strength
        elif self.strength.any():
            matrix += (basis.T * self.strength) @ basis
        return Hessian(matrix, float(radius))
