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
from jaxlogit._sweep.tasks import ROW_WORK, Span, jit_for_tasks, run_tasks, split_blocks
from jaxlogit._threads import CORES

WIDE_TILE, NARROW_TILE = 1024, 128  # points
TILE_CELLS, DEVICE_TILE_CELLS = 1 << 14, 1 << 24  # points times rows
MOST_TILES = 8  # in one task


def plane_losses(
    data: Dataset, first: np.ndarray, second: np.ndarray, device: Device, progress: bool | None
) -> np.ndarray:
    """Entry [j, i] is at (first[i], second[j])."""
    points = len(first) * len(second)
    width = WIDE_TILE if points > 0.7 * WIDE_TILE else NARROW_TILE
    size = block_rows(data, 2 * (TILE_CELLS if is_host(device) else DEVICE_TILE_CELLS) // width)
    tiles = -(-points // width)
    batch = width * min(MOST_TILES, -(-tiles // CORES))
    spans = split_blocks(data.features.rows, size, ROW_WORK * batch, CORES if tiles < 2 * CORES else 1)
    tasks = list(itertools.product(range(0, points, batch), spans))
    losses = np.zeros(points)
    with computing_on(device), progress_bar(progress, "grid", "tiles", len(tasks)) as advance:
        blocks = lay_out(data, Coordinates.unchanged(2), device)

        def work(task: tuple[int, Span]) -> np.ndarray:
            start, span = task
            count, pairs = min(batch, points - start), np.zeros((2, MOST_TILES * width))
            down, across = np.divmod(np.arange(start, start + count), len(first))
            pairs[:, :count] = first[across], second[down]
            found = _losses(blocks, span, pairs.reshape(2, MOST_TILES, -1), -(-count // width), size)
            return np.asarray(found).ravel()[:count]

        for (start, _), part in zip(tasks, run_tasks(work, tasks, device), strict=True):
            losses[start : start + batch] += part
            advance(1)
    return losses.reshape(len(second), len(first))


@functools.partial(jit_for_tasks, static_argnames="size")
def _losses(blocks: Blocks, span: Span, tiles: Array, count: Array, size: int) -> Array:
    def on_tile(index: Array, losses: Array) -> Array:
        first, second = tiles[:, index]

        def on_row(cells: Array, target: Array, weight: Array, offset: Array) -> Array:
            """Vector lanes run along the points, which is three times as fast as along the rows."""
            return weight * row_loss(cells[0] * first + cells[1] * second + offset, target)

        def on_block(rows: Block) -> Array:
            cells = rows.cells.T if rows.transposed else rows.cells
            return jax.vmap(on_row)(cells, rows.target, rows.weights, rows.offset).sum(axis=0)

        return losses.at[index].set(over_blocks(on_block, blocks, size, span))

    return jax.lax.fori_loop(0, count, on_tile, jax.numpy.zeros_like(tiles[0]))
