"""One pass that takes the gradient three ways, with the sums that bound the error of each."""

import functools
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import Features
from jaxlogit._likelihood import autodiff, by_hand
from jaxlogit._likelihood.loss import EPSILON, dot, row_curvature, row_loss, row_slope
from jaxlogit._sweep.blocks import Block, Blocks, block_rows, lay_out
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device, computing_on, is_host
from jaxlogit._sweep.kernels import margins, over_blocks
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.scans import CACHE_CELLS, DEVICE_CELLS, scan
from jaxlogit._sweep.tasks import ROW_WORK, Span, run_tasks, split_blocks

NUDGE = 1e-5  # the most that a finite difference moves a margin: about the cube root of the rounding error


def column_sizes(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """The mean size of each column's nonzero values, and the largest, the intercept's first."""

    def work(cells: Any, _: slice) -> np.ndarray:
        return np.array([abs(cells).sum(axis=0), (cells != 0).sum(axis=0), abs(cells).max(axis=0)])

    sizes, counts, largest = np.zeros((3, features.width))
    for part in scan(features, work):
        sizes, counts, largest = sizes + part[0], counts + part[1], np.maximum(largest, part[2])
    return np.r_[1, np.where(counts, sizes / np.maximum(counts, 1), 1)], np.r_[1, np.where(counts, largest, 1)]


def compare_gradients(
    data: Dataset, points: np.ndarray, largest: np.ndarray, device: Device, progress: bool | None
) -> np.ndarray:
    """`_compare`'s six sums at each of `points`. `largest` is from `column_sizes`."""
    rows, width = data.features.matrix.shape
    size = (
        block_rows(data, CACHE_CELLS, most=256)
        if is_host(device)
        else block_rows(data, DEVICE_CELLS // 8, most=1 << 16)
    )
    tasks = list(itertools.product(range(len(points)), split_blocks(rows, size, 3 * ROW_WORK * (width + 1))))
    totals = np.zeros((6, *points.shape))
    with computing_on(device), progress_bar(progress, "check", "tiles", len(tasks)) as advance:
        blocks = lay_out(data, Coordinates.unchanged(width), device)

        def work(task: tuple[int, Span]) -> np.ndarray:
            return np.asarray(_compare(blocks, task[1], points[task[0]], NUDGE / largest, size))

        for (index, _), part in zip(tasks, run_tasks(work, tasks, device, in_turn=rows * width < 1000), strict=True):
            totals[:, index] += part
            advance(1)
    return totals


@functools.partial(jax.jit, static_argnames="size")
def _compare(blocks: Blocks, span: Span, point: Array, steps: Array, size: int) -> Array:
    """The three gradients, then the sums that bound their errors."""

    def on_block(rows: Block) -> Array:
        columns, margin, weights = rows.columns(jnp.ones(size)), margins(point, rows), rows.weights
        arguments, options = (point, columns.T, rows.target), {"weights": weights, "offset": rows.offset}
        # Differencing row by row keeps the rounding of the large total out of the result.
        nudges = steps[:, None] * columns
        differences = row_loss(margin + nudges, rows.target) - row_loss(margin - nudges, rows.target)
        sizes = jnp.abs(columns)
        margin_noise = dot(jnp.abs(point), sizes) + jnp.abs(rows.offset)
        truncation = NUDGE**2 / 30 * dot(sizes, weights)  # the third derivative is below 0.1
        return jnp.stack(
            [
                autodiff.gradient(*arguments, **options),
                by_hand.analytic_gradient(*arguments, **options),
                dot(differences, weights) / (2 * steps),
                4 * dot(sizes, weights * (1 + row_curvature(margin) * margin_noise)),
                dot(sizes, weights * jnp.abs(row_slope(margin, rows.target))),
                truncation + 4 * EPSILON * dot(jnp.sign(sizes), weights * (1 + jnp.abs(margin))) / steps,
            ]
        )

    return over_blocks(on_block, blocks, size, span)
