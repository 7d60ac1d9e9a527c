"""Sharing small results among the processes of `jax.distributed`."""

import io
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np

Result = TypeVar("Result")
Exchange = Callable[[Callable[[], Any]], list[Any]]


def alone(work: Callable[[], Result]) -> list[Result]:
    return [work()]


def from_all_hosts(work: Callable[[], Result]) -> list[Result]:
    """Each process's `work()`: a tree of arrays, whose shapes may differ. An error in one is raised in all."""
    failure, structure = None, None
    try:
        leaves, structure = jax.tree.flatten(work())
    except Exception as error:  # the others must hear of it, or they would wait for ever
        failure, leaves = error, [f"{type(error).__name__}: {error}"]
    packed = io.BytesIO()
    np.savez(packed, failure is not None, *leaves, allow_pickle=False)
    results = []
    for process, message in enumerate(_gather(packed.getvalue())):
        failed, *leaves = (value[()] for value in np.load(io.BytesIO(message)).values())
        if failed:
            raise failure or ValueError(f"Process {process} failed with {leaves[0]}")
        results.append(leaves)
    assert structure is not None
    return [jax.tree.unflatten(structure, leaves) for leaves in results]


def _gather(message: bytes) -> list[bytes]:
    from jax.experimental.multihost_utils import process_allgather

    lengths = np.ravel(process_allgather(np.int32(len(message))))
    padded = np.frombuffer(message.ljust(1 << int(lengths.max()).bit_length()), np.uint8)  # few sizes, few programs
    rows = np.reshape(process_allgather(padded), (len(lengths), -1))
    return [row[:length].tobytes() for row, length in zip(rows, lengths, strict=True)]
