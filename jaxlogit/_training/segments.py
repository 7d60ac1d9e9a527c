"""Drives the compiled loop from Python, a stretch of steps at a time."""

import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._sweep.blocks import block_rows, is_small, lay_out
from jaxlogit._sweep.by_blocks import BlockObjective
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device, is_host
from jaxlogit._sweep.draws import stream_for
from jaxlogit._sweep.kernels import Sums
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.scans import DEVICE_CELLS
from jaxlogit._training.loop import Plan, Problem, Progress, compile_loop, line_search_state

SHARED_CELLS = 1 << 20  # one program cannot run Python threads, so its blocks are big enough for XLA's own
# From this size, `fit`'s threads save a full-batch step on a CPU far more than returning to Python costs it.
THREADED_CELLS = 1 << 23
FIRST_WORK = 1 << 24  # a cautious guess at the work of one segment, until one has been timed
SEGMENT_SECONDS = 0.25  # between returns to Python, which updates the bar and hears Ctrl-C


def rows_in_block(data: Dataset, device: Device) -> int:
    rows = data.features.rows
    if is_small(data):
        return block_rows(data, SHARED_CELLS, most=256)
    most = max(1, (SHARED_CELLS if is_host(device) else DEVICE_CELLS) // (data.features.width + 1))
    return -(-rows // -(-rows // most))  # equal blocks, so that the last repeats few rows


def _threaded_sums(data: Dataset, alpha: float, intercept: bool, device: Device) -> Callable[[Any], Sums]:
    """The mean objective by `fit`'s own passes."""
    objective = BlockObjective(data, Coordinates.unchanged(data.features.width), alpha, device)

    def sums(params: Any) -> Sums:
        with np.errstate(all="ignore"):
            loss, gradient = objective.sums(np.r_[np.zeros(1 - intercept), params])
            return Sums(loss / objective.total_weight, gradient[1 - intercept :] / objective.total_weight)

    return sums


def _problem(plan: Plan, data: Dataset, alpha: float, marks: np.ndarray, seed: int, device: Device) -> Problem:
    width, total, cumulative = data.features.width, sum(data.class_weights()), None
    if plan.batch_size is not None and data.weights is not None:
        cumulative = np.cumsum(data.weights)
        total = float(cumulative[-1])
    blocks = lay_out(data, Coordinates.unchanged(width), device, whole=True)
    slots = np.pad(marks, (0, -len(marks) % 128), "edge")  # so that other step counts reuse the program
    strength, stream = np.r_[0, np.full(width, alpha)], stream_for(np.random.default_rng(seed))
    return jax.device_put(Problem(blocks, total, cumulative, strength, stream, slots), device)


def run_training(
    plan: Plan,
    data: Dataset,
    alpha: float,
    start: np.ndarray,
    marks: np.ndarray,
    seed: int,
    device: Device,
    show: bool | None,
) -> Progress:
    """To the last of `marks`, and one turn more, since each turn records the params that it starts from."""
    problem, steps = _problem(plan, data, alpha, marks, seed, device), int(marks[-1])
    begin, advance = compile_loop(plan)
    now, done = jax.device_put(begin(start, problem), device), 0
    threaded = plan.batch_size is None and is_host(device) and data.features.matrix.size >= THREADED_CELLS
    searches = line_search_state(now.state) is not None  # and so has the sums already
    feed = _threaded_sums(data, alpha, plan.intercept, device) if threaded and not searches else None
    step_work = (plan.batch_size or data.features.rows) * (len(start) ** 2 + 100)
    segment = 1 if feed else max(FIRST_WORK // step_work, 1)
    with progress_bar(show, "train", "steps", steps) as report:
        while done <= steps and now.finite:
            stop, began = min(done + segment, steps + 1), time.perf_counter()
            now = jax.block_until_ready(advance(now, problem, stop, feed and feed(np.asarray(now.params))))
            report(min(stop, steps) - done)
            done = stop
            if feed is None:
                segment = max(1, int(segment * min(16, SEGMENT_SECONDS / (time.perf_counter() - began))))
    return now
