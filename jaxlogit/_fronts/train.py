"""`train`: any optax optimizer, in a compiled loop."""

from typing import Any

import numpy as np

from jaxlogit._data.dataset import read_dataset
from jaxlogit._data.options import flag, read_params, real_number, whole_number
from jaxlogit._errors import ConvergenceError
from jaxlogit._results.model import History, Training
from jaxlogit._sweep.devices import choose_device, computing_on, require_memory
from jaxlogit._sweep.scans import require_finite
from jaxlogit._training.loop import Plan
from jaxlogit._training.segments import rows_in_block, run_training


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

    if batch_size is not None:
        require_finite(data.features)  # minibatches may never draw the bad row
    with computing_on(device):
        plan = Plan(optimizer, intercept, rows_in_block(data, device), batch_size)
        ended = run_training(plan, data, alpha, start, marks, seed, device, progress)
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
