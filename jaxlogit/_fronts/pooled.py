"""How `fit` and `fit_stream` read data that is not one array in one place."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxlogit._data.dataset import Dataset, read_dataset
from jaxlogit._data.features import Features, read_features
from jaxlogit._data.labels import RunningLabels
from jaxlogit._data.stream import Stream
from jaxlogit._data.tally import Tally
from jaxlogit._data.values import as_column
from jaxlogit._errors import located
from jaxlogit._sweep.devices import Device
from jaxlogit._sweep.hosts import Exchange, alone, from_all_hosts
from jaxlogit._sweep.parts import Passing, Piece, Resident
from jaxlogit._sweep.pool import Survey
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.scans import DEVICE_CELLS, require_finite

CHANGED = (
    "batches gave other rows than on its first call, or none. It must return a fresh iterator over the same rows "
    "in the same order each time: make the iterator inside the function, and do not shuffle."
)


class Pooled(NamedTuple):
    parts: Resident | Passing
    exchange: Exchange
    sample: Dataset
    tally: Tally


def is_sharded(X: Any) -> bool:
    concrete = isinstance(X, jax.Array) and not isinstance(X, jax.core.Tracer)
    return concrete and not X.is_fully_replicated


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
        return stream.labels.found(), _description(stream.first)

    parts = Passing(lambda: stream, device, CHANGED)
    labels, descriptions = zip(*exchange(first_pass), strict=True)
    _require_alike(descriptions)
    classes, flip = stream.labels.settle(labels, positive)
    parts.flip = flip
    survey = Survey.merged(exchange(lambda: surveys[0].flipped() if flip else surveys[0]))
    assert stream.first is not None
    like = Dataset(stream.first, np.empty(0), None, None, classes)
    if len(survey.sample.ids) == survey.tally.rows:  # no more passes are needed, but a faulty source is still told of
        exchange(lambda: sum(parts.map(lambda _: 0)))
    return Pooled(parts, exchange, survey.as_dataset(like), survey.tally)


def read_shards(X: Any, y: Any, device: Device, distributed: bool, positive: Any, **options: Any) -> Pooled:
    """`X` is sharded by rows or, with `distributed`, holds this process's own."""
    across = distributed or not X.is_fully_addressable
    exchange, labels = from_all_hosts if across else alone, RunningLabels()
    per_row = {"y": y} | {name: options.pop(name) for name in ("weights", "trials", "offset")}
    shards: list[tuple[Features, dict[str, Any], Device, int]] = []

    def look() -> tuple[Any, Any]:
        shards.extend(_shards(X, per_row) if is_sharded(X) else [(read_features(X), per_row, device, 0)])
        for features, arguments, _, first in shards:
            if features.rows and per_row["trials"] is None:
                with located(f"In the shard that starts at row {first}"):
                    labels.encode(arguments["y"], features.rows)
        given = [name for name, value in per_row.items() if value is not None]
        return labels.found(), _description(shards[0][0]) + f" with {', '.join(given)}"

    found, descriptions = zip(*exchange(look), strict=True)
    _require_alike(descriptions)
    classes = labels.settle(found, positive)[0] if per_row["trials"] is None else None
    parts = Resident([])

    def read(features: Features, arguments: dict[str, Any]) -> Dataset:
        require_finite(features)
        return read_dataset(features, **arguments, **options, classes=classes, positive=None if classes else positive)

    def survey() -> Survey:
        for features, arguments, home, first in shards:
            if features.rows:
                with located(f"In the shard that starts at row {first}"):
                    parts.shards.append((read(features, arguments), home))
        return Survey.of(parts) or Survey.empty(shards[0][0].width)

    merged, offset = Survey.merged(exchange(survey)), per_row["offset"]
    weighting: Any = "sampling" if options["sampled"] else "counts"
    like = Dataset(shards[0][0], np.empty(0), None, offset, classes or (0, 1), weighting=weighting)
    return Pooled(parts, exchange, merged.as_dataset(like), merged.tally)


def in_slices(data: Dataset, device: Device) -> Pooled:
    """For host data that the device cannot hold at once."""
    require_finite(data.features)
    size = max(DEVICE_CELLS // data.features.width, 1)
    slices = [slice(start, start + size) for start in range(0, data.features.rows, size)]
    parts = Passing(lambda: map(data.rows_at, slices), device, "X has changed in place since the fit began. Fit again.")
    survey = Survey.of(parts)
    survey = survey._replace(tally=survey.tally._replace(log_binomial=data.log_binomial))
    return Pooled(parts, alone, survey.as_dataset(data), survey.tally)


def _shards(X: jax.Array, per_row: dict[str, Any]) -> Iterator[tuple[Features, dict[str, Any], Device, int]]:
    if X.sharding.shard_shape(X.shape)[1:] != X.shape[1:]:
        raise ValueError("X is sharded by columns, but must be sharded by rows alone, as by PartitionSpec('rows').")
    whole = {
        name: value if value is None or np.isscalar(value) or is_sharded(value) else as_column(value, name, len(X))
        for name, value in per_row.items()
    }
    for shard in sorted(X.addressable_shards, key=lambda shard: shard.index[0].start):
        if shard.replica_id == 0:
            arguments = {name: _rows_of(value, name, shard.index[0], len(X)) for name, value in whole.items()}
            yield read_features(shard.data), arguments, shard.device, shard.index[0].start


def _rows_of(value: Any, name: str, rows: slice, count: int) -> Any:
    if value is None or np.isscalar(value):
        return value
    if not is_sharded(value):
        return value[rows].to_native() if hasattr(value, "to_native") else value[rows]
    beside = [shard.data for shard in value.addressable_shards if shard.index[0] == rows]
    if len(value) != count or not beside:
        raise ValueError(f"{name} must have {count} rows, sharded as X's are. Put it on the devices with X's sharding.")
    return beside[0]


def _description(features: Features) -> str:
    return f"{features.width} columns {features.columns or ''} of {sorted(set(map(str, features.dtypes)))}"


def _require_alike(descriptions: Any) -> None:
    for process, description in enumerate(descriptions):
        if description != descriptions[0]:
            raise ValueError(f"Process 0 has {descriptions[0]}, but process {process} has {description}. Use the same.")
