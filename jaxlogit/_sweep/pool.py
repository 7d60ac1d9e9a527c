"""The objective of data in parts. Only sums, and a bounded sample, ever leave a part."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.sample import Sample
from jaxlogit._data.tally import Tally
from jaxlogit._sweep import kernels
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device
from jaxlogit._sweep.hosts import Exchange
from jaxlogit._sweep.kernels import Hessian, Sums
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.parts import Passing, Piece, Resident


class Survey(NamedTuple):
    """What a first pass finds."""

    tally: Tally
    sample: Sample

    @classmethod
    def empty(cls, width: int) -> "Survey":
        return cls(Tally(*np.zeros(len(Tally._fields))), Sample.empty(width))

    @classmethod
    def of(cls, parts: Resident | Passing, prepare: Callable[[Piece], Dataset] = lambda piece: piece.data) -> Any:
        """None if there are no rows."""
        found: list[Survey] = []

        def add(piece: Piece) -> None:
            data = prepare(piece)
            best = found[0].sample if found else Sample.empty(data.features.width)
            found.append(Survey(Tally.of(data), best.rivals(data, piece.first_id)))
            if sum(len(survey.sample.ids) for survey in found) > 1.5 * len(best.ids):  # each merge copies the sample
                found[:] = [cls.merged(found)]

        for _ in parts.map(add, in_turn=True):
            pass
        return cls.merged(found) if found else None

    @classmethod
    def merged(cls, surveys: Iterable["Survey"]) -> "Survey":
        tallies, samples = zip(*surveys, strict=True)
        return cls(Tally(*np.sum(tallies, axis=0).tolist()), Sample.merged(samples))

    def flipped(self) -> "Survey":
        return Survey(
            self.tally._replace(negative=self.tally.positive, positive=self.tally.negative), self.sample.flipped()
        )

    def as_dataset(self, like: Dataset) -> Dataset:
        weighting: Any = (
            "fractional" if self.tally.fractional else "sampling" if like.weighting == "sampling" else "counts"
        )
        like = replace(like, log_binomial=self.tally.log_binomial, weighting=weighting)
        return self.sample.as_dataset(like, self.tally.rows)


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
        self.parts, self.exchange, self.keep = parts, exchange, keep
        self.data, self.tally, self.coordinates, self.device = sample, tally, coordinates, device
        self.small, self.class_weights = False, (tally.negative, tally.positive)
        self.rows = self.gradient_rows = self.hessian_rows = int(tally.rows)
        self.live_rows = int(tally.live)
        self.total_weight = sum(self.class_weights)
        self.strength = np.zeros(len(coordinates.scale) + 1)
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
        part = Objective(piece.data, self.coordinates, 0.0, piece.device, piece.first_id)
        part = part.keeping(self.keep) if self.keep else part
        if isinstance(self.parts, Resident):
            self._laid_out[piece.first_id] = part
        return part

    def _nothing(self) -> Objective:
        return Objective(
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

    def compile_ahead(self, dtypes: Iterable[Any]) -> None:
        """A part's own first pass compiles."""

    def sums(self, point: np.ndarray, stride: int = 1, prior: Any = 0.0, dtype: Any = np.float64) -> Sums:
        sums = self.over_parts(lambda part: part.sums(point), kernels.merge)
        return kernels.plus_ridge(sums, point, self.strength + prior)

    def plain_sums(self, point: np.ndarray) -> Sums:
        return self.over_parts(lambda part: part.plain_sums(point), kernels.merge)

    def _loss_hessian(self, point: np.ndarray, stride: int, floor: float, basis: Any, dtype: Any) -> Hessian:
        return self.over_parts(lambda part: part._loss_hessian(point, 1, floor, basis, np.float64), kernels.merge)

    def total(self, kernel: Callable[..., Any], point: np.ndarray, *arguments: Any) -> Any:
        return self.over_parts(lambda part: part.total(kernel, point, *arguments), kernels.merge)

    def reach(self, point: np.ndarray, moves: np.ndarray, stride: int) -> np.ndarray:
        return self.over_parts(lambda part: part.reach(point, moves, 1), np.maximum)
