"""A thread for each core. XLA and NumPy release the GIL, so the tasks run at once."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREAD_WORK = 1 << 18  # in cells read; less does not repay waking a thread
_POOL = ThreadPoolExecutor(CORES, thread_name_prefix="jaxlogit")


def cores_are_free() -> bool:
    """False in a task of the pool, whose fellows have the other cores."""
    return CORES > 1 and not threading.current_thread().name.startswith("jaxlogit_")


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task], *, in_turn: bool = False) -> Iterator[Result]:
    """Yield `work(task)` in order. Few tasks wait at a time, so memory is bounded and Ctrl-C is prompt."""
    if in_turn or len(tasks) < 2 or not cores_are_free():  # a task that waited for others would deadlock
        yield from map(work, tasks)
        return
    waiting: deque[Future[Result]] = deque()
    try:
        if len(tasks) <= CORES:  # this thread takes the first, being awake already
            waiting.extend(_POOL.submit(work, task) for task in tasks[1:])
            yield work(tasks[0])
        else:
            for task in tasks:
                waiting.append(_POOL.submit(work, task))
                if len(waiting) > CORES:
                    yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def in_shares(work: Callable[[slice], object], count: int, cells: int) -> None:
    """Call `work` on slices that cover `count` items: one for each core, if `cells` in all are enough to repay that."""
    shares = max(min(CORES, count, cells // THREAD_WORK), 1)
    list(in_threads(work, [slice(count * at // shares, count * (at + 1) // shares) for at in range(shares)]))
