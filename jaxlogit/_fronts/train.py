"""`train`: any optax optimizer, in a compiled loop."""

import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxlogit._data.dataset import Dataset, read_dataset
from jaxlogit._data.options import flag, read_params, real_number, whole_number
from jaxlogit._errors import ConvergenceError
from jaxlogit._results.model import History, Training
from jaxlogit._solvers.training import Plan, Problem, Progress, compile_loop, line_search_state
from jaxlogit._sweep.blocks import block_rows, is_small, lay_out
from jaxlogit._sweep.by_blocks import BlockObjective
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device, choose_device, computing_on, is_host, require_memory
from jaxlogit._sweep.draws import stream_for
from jaxlogit._sweep.kernels import Sums
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.scans import DEVICE_CELLS, require_finite

SHARED_CELLS = 1 << 20  # one program cannot run Python threads, so its blocks are big enough for XLA's own
# From this size, `fit`'s threads save a full-batch step on a CPU far more than returning to Python costs it.
THREADED_CELLS = 1 << 23
FIRST_WORK = 1 << 24  # a cautious guess at the work of one segment, until one has been timed
SEGMENT_SECONDS = 0.25  # between returns to Python, which updates the bar and hears Ctrl-C


def train(
    X: Any,
    y: Any,
    optimizer: Any,
    *,
    steps: int,
    batch_size: int | None = None,
    intercept: bool = True,
    positive: Any = None,
    weights: Any = None,
    offset: Any = None,
    alpha: float = 0.0,
    record: int = 100,
    seed: int = 0,
    init: Any = None,
    progress: bool | None = None,
    device: Any = None,
) -> Training:
    """Run an optax optimizer for exactly `steps` steps on the batch's mean loss plus the ridge.

    It works on the columns as given, and claims no optimum: for estimates, use `fit`, which also
    describes the arguments that the two share.

    Args:
        optimizer: such as `optax.adam(0.1)` or `optax.lbfgs()`. Reuse the object to reuse its compiled loop.
        batch_size: rows drawn at each step, with replacement and in proportion to their weights.
            None, or as many as the weights sum to, takes all rows at every step.
        record: the number of evenly spaced steps, from 0 to `steps`, that `history` keeps.
        seed: chooses the minibatches.
        init: params to start from, instead of zero.

    Raises:
        ConvergenceError: if the loss stops being finite.

    >>> import optax
    >>> jl.train([2, -2], [1, 0], optax.sgd(0.5), steps=10_000, batch_size=1, intercept=False)
    <Training of P(y = 1) after 10,000 steps: x0=4.95176>
    """
    if not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise TypeError(f"optimizer must be an optax optimizer such as optax.adam(0.1), but is {optimizer!r}.")
    steps, record = whole_number(steps, "steps", 0), whole_number(record, "record", 1)
    intercept, alpha, seed = (
        flag(intercept, "intercept"),
        real_number(alpha, "alpha", 0),
        whole_number(seed, "seed", 0),
    )
    batch_size = None if batch_size is None else whole_number(batch_size, "batch_size", 1)
    device = choose_device(device, X)
    data = read_dataset(X, y, weights=weights, offset=offset, positive=positive)
    data.features.require_dense("train")
    data.require_trainable(intercept)
    width, total = data.features.width, sum(data.class_weights())
    start = np.zeros(width + intercept) if init is None else read_params(init, "init", width, intercept)
    if batch_size is not None and batch_size >= max(total, data.features.rows):
        batch_size = None
    record = min(record, steps + 1)
    require_memory(3 * 8 * record * (width + 2), device, "The history", "Lower record.")
    require_memory(3 * 8 * (batch_size or 0) * (width + 2), device, "A minibatch", "Lower batch_size.")
    marks = np.linspace(steps, 0, record).round().astype(np.int64)[::-1]

    cumulative = None
    if batch_size is not None:
        require_finite(data.features)  # minibatches may never draw the bad row
        if data.weights is not None:
            cumulative = np.cumsum(data.weights)
            total = float(cumulative[-1])
    with computing_on(device):
        blocks = lay_out(data, Coordinates.unchanged(width), device, whole=True)
        slots = np.pad(marks, (0, -record % 128), "edge")  # so that other step counts reuse the program
        stream = stream_for(np.random.default_rng(seed))
        problem = Problem(blocks, total, cumulative, np.r_[0, np.full(width, alpha)], stream, slots)
        plan = Plan(optimizer, intercept, _block_rows(data, device), batch_size)
        threaded = batch_size is None and is_host(device) and data.features.matrix.size >= THREADED_CELLS
        feed = _threaded_sums(data, alpha, intercept, device) if threaded else None
        ended = _run(plan, jax.device_put(problem, device), start, steps, feed, device, progress)
    history = np.array(ended.history)[:record]
    if not ended.finite:
        require_finite(data.features)
        failed = min(int(ended.recorded) - (int(ended.step) - 1 in marks), record - 1)
        raise ConvergenceError(
            f"The loss stopped being finite at step {int(ended.step) - 1:,}. Lower the learning rate or scale "
            "the columns; jl.fit needs neither. The error's `params` is the last iterate.",
            history[failed, 1:],
        )
    params = history[-1, 1:].copy()
    path = History(marks, history[:, 0], history[:, 1:])
    return Training(params, params, data.classes, path, intercept, data.offset is not None, data.features.columns, None)


def _block_rows(data: Dataset, device: Device) -> int:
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


def _run(
    plan: Plan,
    problem: Problem,
    start: np.ndarray,
    steps: int,
    feed: Callable[[Any], Sums] | None,
    device: Device,
    show: bool | None,
) -> Progress:
    """One more turn of the loop than `steps`, since each turn records the params that it starts from."""
    begin, advance = compile_loop(plan)
    now, done = jax.device_put(begin(start, problem), device), 0
    segment = (
        1 if feed else max(FIRST_WORK // (plan.batch_size or int(problem.blocks.rows)) // (len(start) ** 2 + 100), 1)
    )
    if line_search_state(now.state) is not None:
        feed = None  # the search has the sums already
    with progress_bar(show, "train", "steps", steps) as report:
        while done <= steps and now.finite:
            stop, began = min(done + segment, steps + 1), time.perf_counter()
            now = jax.block_until_ready(advance(now, problem, stop, feed and feed(np.asarray(now.params))))
            report(min(stop, steps) - done)
            done = stop
            if feed is None:
                segment = max(1, int(segment * min(16, SEGMENT_SECONDS / (time.perf_counter() - began))))
    return now
