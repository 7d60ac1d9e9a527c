"""The objective of data in parts. Only sums, and a bounded sample, ever leave a part."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.tally import Tally
from jaxlogit._pools.hosts import Exchange
from jaxlogit._pools.parts import Passing, Piece, Resident
from jaxlogit._pools.survey import Survey
from jaxlogit._sweep import kernels
from jaxlogit._sweep.by_blocks import BlockObjective
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device
from jaxlogit._sweep.kernels import Hessian, Sums
from jaxlogit._sweep.objective import Objective


class Pool(Objective):
    """`data` is only a sample, weighted to stand for all the rows. Passes take no stride and run in float64."""

    in_one_array = False

    def __init__(
        self,
        parts: Resident | Passing,
        exchange: Exchange,
        sample: Dataset,
        tally: Tally,
        coordinates: Coordinates,
        device: Device,
        keep: Callable[[Objective], np.ndarray] | None = None,
    ) -> None:
        super().__init__(sample, coordinates, 0.0, device, tally=tally)
        self.parts, self.exchange, self.keep = parts, exchange, keep
        self._laid_out: dict[int, Objective] = {}

    def over_parts(self, work: Callable[[Objective], Any], merge: Callable[[Any, Any], Any]) -> Any:
        def here() -> Any:
            results = self.parts.map(lambda piece: work(self._part(piece)))
            first = next(results, None)
            # A process without rows still has to give a result of the right form.
            return work(self._nothing()) if first is None else functools.reduce(merge, results, first)

        return functools.reduce(merge, self.exchange(here))

    def _part(self, piece: Piece) -> Objective:
        if part := self._laid_out.get(piece.first_id):
            return part
        part = BlockObjective(piece.data, self.coordinates, 0.0, piece.device, piece.first_id)
        part = part.keeping(self.keep) if self.keep else part
        if isinstance(self.parts, Resident):
            self._laid_out[piece.first_id] = part
        return part

    def _nothing(self) -> Objective:
        return BlockObjective(
            replace(self.data.rows_at(slice(1)), weights=np.zeros(1)), self.coordinates, 0.0, self.device, -1
        )

    def keeping(self, keep: Callable[[Objective], np.ndarray]) -> Objective:
        arguments = self.coordinates, self.device, keep
        kept = Pool(self.parts, self.exchange, self.data, self.tally, *arguments)
        empty = Survey.empty(self.data.features.width)
        survey = Survey.merged(
            self.exchange(lambda: Survey.of(self.parts, lambda piece: kept._part(piece).data) or empty)
        )
        return Pool(self.parts, self.exchange, survey.as_dataset(self.data), survey.tally, *arguments)

    def plain_sums(self, point: np.ndarray) -> Sums:
        return self.over_parts(lambda part: part.plain_sums(point), kernels.merge)

    def _loss_hessian(self, point: np.ndarray, stride: int, floor: float, basis: Any, dtype: Any) -> Hessian:
        return self.over_parts(lambda part: part._loss_hessian(point, 1, floor, basis, np.float64), kernels.merge)

    def total(self, kernel: Callable[..., Any], point: np.ndarray, *arguments: Any) -> Any:
        return self.over_parts(lambda part: part.total(kernel, point, *arguments), kernels.merge)

    def reach(self, point: np.ndarray, moves: np.ndarray, stride: int) -> np.ndarray:
        return self.over_parts(lambda part: part.reach(point, moves, 1), np.maximum)
