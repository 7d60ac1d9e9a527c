"""Passes in plain array code, for results by row and for rare work that would not repay compiling."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlogit._data.features import Features, is_sparse
from jaxlogit._data.values import missing_error
from jaxlogit._sweep.devices import choose_device, computing_on
from jaxlogit._sweep.tasks import run_tasks

CACHE_CELLS = 1 << 15  # a block stays in a core's cache between the operations on it
DEVICE_CELLS = 1 << 25
TASK_CELLS = 1 << 21


def scan(
    features: Features,
    work: Callable[[Any, slice], Any],
    size: int = 0,
    stride: int = 1,
    order: Any = None,
    blocks_a_task: int = 0,
) -> Iterator[Any]:
    """Yield `work(cells, rows)` for every stride-th block of `size` rows: in order, or of the rows in `order`.

    The cells are float64, live where X does, and must not be changed.
    """
    matrix, width = features.matrix, max(features.width, 1)
    cells = TASK_CELLS // 4 if is_sparse(matrix) else CACHE_CELLS if isinstance(matrix, np.ndarray) else DEVICE_CELLS
    size = size or max(cells // width, 64)
    starts = range(stride // 2 * size, max(features.rows, 1), stride * size)
    step = blocks_a_task or max(TASK_CELLS // (size * width), 1)

    def task(first: int) -> list[Any]:
        with np.errstate(invalid="ignore", over="ignore"):
            parts = (slice(start, start + size) for start in starts[first : first + step])
            picks = parts if order is None else (order[rows] for rows in parts)
            return [work(features.cells(rows), rows) for rows in picks]

    for results in run_tasks(task, range(0, len(starts), step), choose_device(None, matrix)):
        yield from results


def require_finite(features: Features) -> None:
    """Raise at the first NaN or inf."""

    def first_fault(cells: Any, rows: slice) -> ValueError | None:
        if cells.__array_namespace__().isfinite(cells).all():
            return None
        row, column = np.argwhere(~np.isfinite(cells))[0].tolist()
        return missing_error(features.place(column), rows.start + row, float(cells[row, column]))

    if is_sparse(features.matrix):  # checked when it was read
        return
    for error in filter(None, scan(features, first_fault)):
        raise error


def beside(matrix: Any, values: Any) -> Any:
    """Results by row for an X on an accelerator: there, and in its dtype."""
    device = choose_device(None, matrix)
    with computing_on(device):
        return jax.device_put(values.astype(_result_dtype(matrix)), device)


def _result_dtype(matrix: Any) -> Any:
    return matrix.dtype if jnp.issubdtype(matrix.dtype, jnp.floating) else jnp.float32


@jax.jit
def _margins(matrix: Any, coef: Any, shift: Any) -> Any:
    """Written as a sum, which fuses with the cast; a product would copy X as float64. Shards stay where they are."""
    return (jnp.sum(jnp.expand_dims(matrix, range(2, 1 + coef.ndim)) * coef, axis=1) + shift).astype(
        _result_dtype(matrix)
    )


def linear_predictor(features: Features, coef: np.ndarray, shift: Any) -> Any:
    """X @ coef + shift, with X checked on the way. For X on an accelerator it stays there, in X's dtype."""
    matrix = features.matrix
    if is_sparse(matrix):
        return matrix @ coef + shift
    if isinstance(matrix, np.ndarray):
        result: Any = np.empty((features.rows, *coef.shape[1:]))
        with np.errstate(invalid="ignore", over="ignore"):
            if matrix.dtype == np.float64 and matrix.flags.forc:
                np.matmul(matrix, coef, out=result)
            else:
                list(scan(features, lambda cells, rows: np.matmul(cells, coef, out=result[rows])))
            result += shift
        finite = np.isfinite(result).all()
    else:
        with computing_on(choose_device(None, matrix)):
            result = _margins(matrix, coef, shift)
            finite = jnp.isfinite(result).all()
    if not finite and not getattr(matrix, "is_fully_addressable", True):
        raise ValueError("X has a missing or infinite value. Drop that row, or fill it in.")
    if not finite:
        require_finite(features)
    return result
