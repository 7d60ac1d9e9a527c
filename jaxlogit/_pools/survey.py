"""What a first pass over the parts finds, and all that a fit needs to know of them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import Features
from jaxlogit._data.tally import Tally
from jaxlogit._pools.hosts import Exchange
from jaxlogit._pools.parts import Passing, Piece, Resident
from jaxlogit._pools.sample import Sample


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


class Pooled(NamedTuple):
    parts: Resident | Passing
    exchange: Exchange
    sample: Dataset
    tally: Tally


def describe(features: Features) -> str:
    return f"{features.width} columns {features.columns or ''} of {sorted(set(map(str, features.dtypes)))}"


def require_alike(descriptions: Any) -> None:
    for process, description in enumerate(descriptions):
        if description != descriptions[0]:
            raise ValueError(f"Process 0 has {descriptions[0]}, but process {process} has {description}. Use the same.")
