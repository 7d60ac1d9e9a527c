"""Keeps BLAS's threads asleep. Once woken they spin, and would halve the next pass's speed."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)
_lock = threading.Lock()
_holders: list[Any] = []  # the limit is for the whole process, so the first in sets it and the last out restores it


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        _holders.append(_holders[0] if _holders else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limit = _holders.pop()
            if not _holders:
                limit.restore_original_limits()


def times(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """`matrix @ vector` without BLAS."""
    return np.einsum("ij,j", matrix, vector)
