"""The loss of two columns at every pair of coefficients, by `vmap` in tiles."""

import functools
import itertools

import jax
import numpy as np
from jax import Array

from jaxlogit._data.dataset import Dataset
from jaxlogit._likelihood.loss import row_loss
from jaxlogit._sweep.blocks import Block, Blocks, block_rows, lay_out
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device, computing_on, is_host
from jaxlogit._sweep.kernels import over_blocks
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.threads import CORES, ROW_WORK, Span, run_tasks, split_blocks

TILE_POINTS, TILE_ROWS, DEVICE_TILE_ROWS = 256, 64, 1 << 16
TILES_PER_TASK = 8


def plane_losses(
    data: Dataset, first: np.ndarray, second: np.ndarray, device: Device, progress: bool | None
) -> np.ndarray:
    """Entry [j, i] is at (first[i], second[j])."""
    points = len(first) * len(second)
    size = block_rows(data, 2 * (TILE_ROWS if is_host(device) else DEVICE_TILE_ROWS))
    batch = TILE_POINTS * TILES_PER_TASK
    spans = split_blocks(data.features.rows, size, ROW_WORK * batch, CORES if points <= batch else 1)
    tasks = list(itertools.product(range(0, points, batch), spans))
    losses = np.zeros(points)
    with computing_on(device), progress_bar(progress, "grid", "tiles", len(tasks)) as advance:
        blocks = lay_out(data, Coordinates.unchanged(2), device)

        def work(task: tuple[int, Span]) -> np.ndarray:
            down, across = np.divmod((task[0] + np.arange(batch)) % points, len(first))
            tiles = np.stack([first[across], second[down]]).reshape(2, TILES_PER_TASK, TILE_POINTS)
            return np.asarray(_losses(blocks, task[1], tiles, points - task[0], size)).ravel()[: points - task[0]]

        for (start, _), part in zip(tasks, run_tasks(work, tasks, device), strict=True):
            losses[start : start + batch] += part
            advance(1)
    return losses.reshape(len(second), len(first))


@functools.partial(jax.jit, static_argnames="size")
def _losses(blocks: Blocks, span: Span, tiles: Array, wanted: Array, size: int) -> Array:
    def on_tile(index: Array, losses: Array) -> Array:
        def on_block(rows: Block) -> Array:
            columns = rows.cells if rows.transposed else rows.cells.T

            def loss(one: Array, other: Array) -> Array:
                # Written out, this is one fused loop; `kernels.loss` would store the tile between products.
                margin = one * columns[0] + other * columns[1] + rows.offset
                return (rows.weights * row_loss(margin, rows.target)).sum()

            return jax.vmap(loss)(*tiles[:, index])

        return losses.at[index].set(over_blocks(on_block, blocks, size, span))

    count = jax.numpy.minimum(-(-wanted // TILE_POINTS), TILES_PER_TASK)
    return jax.lax.fori_loop(0, count, on_tile, 0 * tiles[0])
