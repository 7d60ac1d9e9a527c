"""Data that is sharded over devices or processes."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxlogit._data.dataset import Dataset, read_dataset
from jaxlogit._data.features import Features, read_features
from jaxlogit._data.labels import RunningLabels
from jaxlogit._data.values import as_column
from jaxlogit._errors import located
from jaxlogit._pools.hosts import alone, from_all_hosts
from jaxlogit._pools.parts import Resident
from jaxlogit._pools.survey import Pooled, Survey, describe, require_alike
from jaxlogit._sweep.devices import Device
from jaxlogit._sweep.scans import require_finite


def is_sharded(X: Any) -> bool:
    concrete = isinstance(X, jax.Array) and not isinstance(X, jax.core.Tracer)
    return concrete and not X.is_fully_replicated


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
        return labels.found(), describe(shards[0][0]) + f" with {', '.join(given)}"

    found, descriptions = zip(*exchange(look), strict=True)
    require_alike(descriptions)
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
