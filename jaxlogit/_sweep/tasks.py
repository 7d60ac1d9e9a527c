"""How compiled work is shared among threads."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxlogit._sweep.devices import Device, computing_on, is_host
from jaxlogit._threads import THREAD_WORK, Result, Task, cores_are_free, in_threads

Span = tuple[int, int, int]  # the first block, the number of blocks, and the stride between them

TASK_WORK = 1 << 29  # keeps one task, and so the wait after Ctrl-C, well under a second
ROW_WORK = 16  # of one exp and one log
_BACKGROUND = ThreadPoolExecutor(1, thread_name_prefix="jaxlogit-compile")
_STARTED: set[int] = set()

# For a program that runs on every core at once. XLA's own threads would compete with those, and each loop invariant
# that it hoists is one more kernel to compile. It ignores the name of a pass that it lacks.
jit_for_tasks = functools.partial(
    jax.jit, compiler_options={"xla_disable_hlo_passes": "cpu-parallel-task-assigner,while-loop-invariant-code-motion"}
)


def split_blocks(rows: int, size: int, row_work: float, threads: int = 1, stride: int = 1) -> list[Span]:
    """Share every stride-th block of `size` rows among tasks."""
    count = len(range(stride // 2, -(-rows // size), stride))
    work = int(count * size * row_work)
    threads = max(1, min(threads, work // THREAD_WORK))
    tasks = max(1, min(count, threads * -(-work // (TASK_WORK * threads))))
    edges = itertools.pairwise(count * task // tasks for task in range(tasks + 1))
    return [(stride // 2 + low * stride, high - low, stride) for low, high in edges]


def run_tasks(
    work: Callable[[Task], Result], tasks: Sequence[Task], device: Device, *, in_turn: bool = False
) -> Iterator[Result]:
    """Yield `work(task)` in order, computed on `device`."""
    return in_threads(computing_on(device)(work), tasks, in_turn=in_turn or not is_host(device))


def once_in_background(key: int, work: Callable[[], object], device: Device) -> None:
    """Start `work`, whose only purpose is to fill a cache, unless `key` has been seen."""
    if key not in _STARTED:
        _STARTED.add(key)
        _BACKGROUND.submit(computing_on(device)(work))


def await_briefly(result: Any) -> np.ndarray:
    """Fetch a JAX result that is due within microseconds. Sleeping and waking would add a fifth to a small fit."""
    deadline = time.perf_counter() + 5e-4 * cores_are_free()
    while not result.is_ready() and time.perf_counter() < deadline:
        pass
    return np.asarray(result)
