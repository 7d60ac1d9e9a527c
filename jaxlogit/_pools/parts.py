"""Where the parts of a large dataset are: each at home on a device, or passing through memory in turn."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._sweep.devices import Device, computing_on, is_host

FOLDS = 64


class Piece(NamedTuple):
    data: Dataset
    first_id: int  # rows are numbered apart from those of other pieces and processes
    device: Device


def _run(work: Callable[[Piece], Any], piece: Piece) -> Any:
    with computing_on(piece.device), np.errstate(all="ignore"):
        return work(piece)


@dataclass
class Resident:
    """Shards, which stay where they are."""

    shards: list[tuple[Dataset, Device]]

    def map(self, work: Callable[[Piece], Any], *, in_turn: bool = False) -> Iterator[Any]:
        first, pieces = jax.process_index() << 40, []
        for data, device in self.shards:
            pieces.append(Piece(data, first, device))
            first += data.features.rows
        if in_turn or all(is_host(piece.device) for piece in pieces):  # one at a time already fills the cores
            yield from (_run(work, piece) for piece in pieces)
        else:
            with ThreadPoolExecutor(len(pieces)) as threads:
                yield from threads.map(lambda piece: _run(work, piece), pieces)


@dataclass
class Passing:
    """Chunks that are read anew for each pass, in the caller's thread, while the one before is worked on."""

    chunks: Callable[[], Iterable[Dataset]]
    device: Device
    complaint: str  # if a pass differs from the first
    flip: bool = False  # whether the chunks' targets are of the negative class
    _seen: list[int] | None = None

    def map(self, work: Callable[[Piece], Any], *, in_turn: bool = False) -> Iterator[Any]:
        checksums: list[int] = []

        def check_and_run(piece: Piece) -> Any:
            checksums.append(_checksum(piece.data))
            if self._seen is not None and checksums[-1:] != self._seen[len(checksums) - 1 : len(checksums)]:
                raise ValueError(self.complaint)
            if self.flip:
                piece = piece._replace(data=replace(piece.data, target=1 - piece.data.target))
            return _run(work, piece)

        first, pending = jax.process_index() << 40, None
        with ThreadPoolExecutor(1) as worker:
            for data in self.chunks():
                if pending:
                    yield pending.result()
                pending = worker.submit(check_and_run, Piece(data, first, self.device))
                first += data.features.rows
            if pending:
                yield pending.result()
        if self._seen not in (None, checksums):
            raise ValueError(self.complaint)
        self._seen = checksums


def _checksum(data: Dataset) -> int:
    """Adding slices of X's bits together first is several times faster than a CRC of them all."""
    cells = data.features.matrix.ravel("K")
    bits = cells.view(f"u{cells.itemsize}")
    whole = len(bits) - len(bits) % FOLDS
    folded = np.add.reduce(bits[:whole].reshape(FOLDS, -1), dtype=bits.dtype)
    checksum = 0
    for values in (folded, bits[whole:], data.target, data.weights_or_ones()):
        checksum = zlib.crc32(np.ascontiguousarray(values).data, checksum)
    return checksum
