"""A thread for each core. XLA and NumPy release the GIL, so the tasks run at once."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from jaxlogit._sweep.devices import Device, computing_on, is_host

Task = TypeVar("Task")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_POOL = ThreadPoolExecutor(CORES, thread_name_prefix="jaxlogit")


def run_tasks(work: Callable[[Task], Result], tasks: Sequence[Task], device: Device) -> Iterator[Result]:
    """Yield `work(task)` in order. Few tasks wait at a time, so memory is bounded and Ctrl-C is prompt."""

    def run(task: Task) -> Result:
        with computing_on(device):
            return work(task)

    if len(tasks) == 1 or not is_host(device):
        yield from map(run, tasks)
        return
    waiting: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            waiting.append(_POOL.submit(run, task))
            if len(waiting) > CORES:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
