"""Passes that give a result for each row. They compile nothing, so a first prediction is quick too."""

from collections.abc import Callable, Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxlogit._data.features import Features
from jaxlogit._likelihood.loss import dot
from jaxlogit._sweep.devices import choose_device, computing_on
from jaxlogit._sweep.objective import CACHE_CELLS, DEVICE_CELLS
from jaxlogit._sweep.threads import CORES, run_tasks

TASK_BLOCKS = 64


def scan(features: Features, work: Callable[[np.ndarray, slice], Any]) -> Iterator[Any]:
    """Yield `work(cells, rows)` for each block in order. The cells are NumPy float64, and not to be changed."""
    matrix = features.matrix
    cells = 2 * CACHE_CELLS if isinstance(matrix, np.ndarray) else DEVICE_CELLS // CORES
    size = max(cells // max(features.width, 1), 64)
    starts = range(0, features.rows, size)
    step = TASK_BLOCKS if isinstance(matrix, np.ndarray) else 1

    def task(first: int) -> list[Any]:
        with np.errstate(invalid="ignore", over="ignore"):
            parts = (slice(start, start + size) for start in starts[first : first + step])
            return [work(np.asarray(matrix[rows], dtype=np.float64), rows) for rows in parts]

    for results in run_tasks(task, range(0, len(starts), step), choose_device("cpu")):
        yield from results


def linear_predictor(features: Features, coef: np.ndarray, shift: Any) -> Any:
    """X @ coef + shift in float64, with X checked on the way. For X on an accelerator, there and in its dtype."""
    matrix = features.matrix
    if isinstance(matrix, np.ndarray):
        result = np.empty(features.rows)
        with np.errstate(invalid="ignore", over="ignore"):
            if matrix.dtype == np.float64 and matrix.flags.forc:
                np.matmul(matrix, coef, out=result)
            else:
                list(scan(features, lambda cells, rows: np.matmul(cells, coef, out=result[rows])))
            result += shift
        finite = np.isfinite(result).all()
    else:
        with computing_on(choose_device(None, matrix)):
            size = max(DEVICE_CELLS // max(features.width, 1), 1)
            starts = range(0, max(features.rows, 1), size)
            result = jnp.concatenate([dot(matrix[at : at + size].astype(jnp.float64), coef) for at in starts]) + shift
            result = result.astype(matrix.dtype if jnp.issubdtype(matrix.dtype, jnp.floating) else jnp.float32)
            finite = jnp.isfinite(result).all()
    if not finite:
        features.require_finite()
    return result
