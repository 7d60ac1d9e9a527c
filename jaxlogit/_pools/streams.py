"""Data that passes through memory in turn: a user's batches, or slices of an array that a device cannot hold."""

from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._pools.batches import Stream
from jaxlogit._pools.hosts import alone, from_all_hosts
from jaxlogit._pools.parts import Passing, Piece
from jaxlogit._pools.survey import Pooled, Survey, describe, require_alike
from jaxlogit._sweep.devices import Device
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.scans import DEVICE_CELLS, require_finite

CHANGED = (
    "batches gave other rows than on its first call, or none. It must return a fresh iterator over the same rows "
    "in the same order each time: make the iterator inside the function, and do not shuffle."
)


def read_stream(batches: Any, positive: Any, device: Device, distributed: bool, progress: bool | None) -> Pooled:
    """The classes are known only after the first pass, so its codes may have to be flipped."""
    stream, exchange, surveys = Stream(batches), from_all_hosts if distributed else alone, []

    def first_pass() -> tuple[Any, Any]:
        with progress_bar(progress, "first pass", "rows") as advance:

            def counted(piece: Piece) -> Dataset:
                advance(piece.data.features.rows)
                return piece.data

            surveys.append(Survey.of(parts, counted))
        if stream.first is None:
            raise ValueError("batches gave no rows. It must return a fresh iterator each time, with some rows.")
        return stream.labels.found(), describe(stream.first)

    parts = Passing(lambda: stream, device, CHANGED)
    labels, descriptions = zip(*exchange(first_pass), strict=True)
    require_alike(descriptions)
    classes, flip = stream.labels.settle(labels, positive)
    parts.flip = flip
    survey = Survey.merged(exchange(lambda: surveys[0].flipped() if flip else surveys[0]))
    assert stream.first is not None
    like = Dataset(stream.first, np.empty(0), None, None, classes)
    if len(survey.sample.ids) == survey.tally.rows:  # no more passes are needed, but a faulty source is still told of
        exchange(lambda: sum(parts.map(lambda _: 0)))
    return Pooled(parts, exchange, survey.as_dataset(like), survey.tally)


def in_slices(data: Dataset, device: Device) -> Pooled:
    """For host data that the device cannot hold at once."""
    require_finite(data.features)
    size = max(DEVICE_CELLS // data.features.width, 1)
    slices = [slice(start, start + size) for start in range(0, data.features.rows, size)]
    parts = Passing(lambda: map(data.rows_at, slices), device, "X has changed in place since the fit began. Fit again.")
    survey = Survey.of(parts)
    survey = survey._replace(tally=survey.tally._replace(log_binomial=data.log_binomial))
    return Pooled(parts, alone, survey.as_dataset(data), survey.tally)
