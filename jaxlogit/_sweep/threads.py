"""A thread for each core. XLA and NumPy release the GIL, so the tasks run at once."""

import functools
import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import numpy as np

from jaxlogit._sweep.devices import Device, computing_on, is_host

Span = tuple[int, int, int]  # the first block, the number of blocks, and the stride between them
Task = TypeVar("Task")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREAD_WORK = 1 << 18  # in cells read; less does not repay waking a thread
TASK_WORK = 1 << 29  # keeps one task, and so the wait after Ctrl-C, well under a second
ROW_WORK = 16  # of one exp and one log
_POOL = ThreadPoolExecutor(CORES, thread_name_prefix="jaxlogit")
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
    """Yield `work(task)` in order. Few tasks wait at a time, so memory is bounded and Ctrl-C is prompt."""
    run = computing_on(device)(work)
    nested = threading.current_thread().name.startswith("jaxlogit_")  # a task that waited for others would deadlock
    if in_turn or nested or len(tasks) == 1 or not is_host(device):
        yield from map(run, tasks)
        return
    waiting: deque[Future[Result]] = deque()
    try:
        if len(tasks) <= CORES:  # this thread is awake already
            waiting.extend(_POOL.submit(run, task) for task in tasks[1:])
            yield from map(run, tasks[:1])
            tasks = ()
        for task in tasks:
            waiting.append(_POOL.submit(run, task))
            if len(waiting) > CORES:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def once_in_background(key: int, work: Callable[[], object], device: Device) -> None:
    """Start `work`, whose only purpose is to fill a cache, unless `key` has been seen."""
    if key not in _STARTED:
        _STARTED.add(key)
        _BACKGROUND.submit(computing_on(device)(work))


def await_briefly(result: Any) -> np.ndarray:
    """Fetch a JAX result that is due within microseconds. Sleeping and waking would add a fifth to a small fit."""
    deadline = time.perf_counter() + 5e-4
    while not result.is_ready() and time.perf_counter() < deadline:
        pass
    return np.asarray(result)
