"""`likelihood_grid`: the log-likelihood over two coefficients, by `vmap` in tiles."""

import functools
import itertools
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxlogit._data.dataset import Dataset, read_dataset
from jaxlogit._data.features import Features
from jaxlogit._data.values import read_numbers
from jaxlogit._likelihood.loss import row_loss
from jaxlogit._results.model import Model, require_matching
from jaxlogit._sweep.blocks import Block, Blocks, block_rows, lay_out
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import choose_device, computing_on, is_host, require_memory
from jaxlogit._sweep.kernels import over_blocks
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.scans import require_finite
from jaxlogit._sweep.threads import CORES, ROW_WORK, Span, run_tasks, split_blocks

TILE_POINTS, TILE_ROWS, DEVICE_TILE_ROWS = 256, 64, 1 << 16
TILES_PER_TASK = 8


class Grid(NamedTuple):
    """`log_likelihood[j, i]` is at `(first[i], second[j])`, so `plt.contour(*grid)` draws it."""

    first: np.ndarray
    second: np.ndarray
    log_likelihood: np.ndarray


def likelihood_grid(
    X: Any,
    y: Any,
    first: Any,
    second: Any,
    *,
    at: Model | None = None,
    axes: tuple[int | str, int | str] = (0, 1),
    positive: Any = None,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    progress: bool | None = None,
    device: Any = None,
) -> Grid:
    """The log-likelihood, without any penalty, at every pair of values of two coefficients.

    Args:
        first, second: the values that each of the two takes.
        at: a `Fit` or `Training` whose other params are held. Without it, X has two columns and
            the model has no intercept.
        axes: which two params vary, by position in `at.params` or by name.

    The other arguments are as in `fit`.

    >>> grid = jl.likelihood_grid([[1, 0], [0, 1]], [1, 0], [-1, 0, 1], [0, 2])
    >>> grid.log_likelihood.round(3)
    array([[-2.006, -1.386, -1.006],
           [-3.44 , -2.82 , -2.44 ]])
    """
    first, second = read_numbers(first, "first").copy(), read_numbers(second, "second").copy()
    if at is not None and not isinstance(at, Model):
        raise TypeError(f"at must be a Fit or a Training, but is a {type(at).__name__}. Pass what fit or train gave.")
    if at is not None and positive is not None:
        raise ValueError("positive has no meaning with at, whose positive class is used. Drop one of them.")
    device, points = choose_device(device, X), len(first) * len(second)
    require_memory(2 * 8 * points, None, f"A {len(first):,} by {len(second):,} grid", "Pass fewer values.")
    known: dict[str, Any] = {} if at is None else {"columns": at.columns, "classes": at.classes}
    data = _plane(
        read_dataset(X, y, weights=weights, trials=trials, offset=offset, positive=positive, **known),
        at,
        axes,
    )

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
    return Grid(first, second, (data.log_binomial - losses).reshape(len(second), len(first)))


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


def _plane(data: Dataset, at: Model | None, axes: Any) -> Dataset:
    """The same likelihood as two columns, with all the held params folded into the offset."""
    features, offset = data.features, data.offset
    if at is None and features.width != 2:
        raise ValueError(
            f"X has {features.width} columns, but without at= it must have 2. To vary two params of a "
            "larger model, pass at=jl.fit(X, y) and choose them with axes=."
        )
    if at is not None:
        require_matching(at, features, offset)
    require_finite(features)
    skipped = at is None or not at.has_intercept
    chosen = [skipped + position for position in _positions(axes, features.names(not skipped))]
    if at is not None:
        held = np.r_[np.zeros(int(skipped)), at.finite_params]
        held[chosen] = 0
        offset = Coordinates.unchanged(features.width).margins(features, held) + (0 if offset is None else offset)
    matrix = np.ones((features.rows, 2))
    for column, entry in enumerate(chosen):
        if entry:
            matrix[:, column] = features.matrix[:, entry - 1]
    return replace(data, features=Features(matrix, None, [matrix.dtype]), offset=offset)


def _positions(axes: Any, names: tuple[str, ...]) -> list[int]:
    def position(axis: Any) -> int:
        if isinstance(axis, str) and axis in names:
            return names.index(axis)
        if isinstance(axis, int | np.integer) and -len(names) <= axis < len(names):
            return int(axis) % len(names)
        shown = ", ".join(map(repr, names[:20])) + ", ..." * (len(names) > 20)
        raise ValueError(
            f"axes has {axis!r}, which is not a param. Use a position below {len(names)} or one of {shown}."
        )

    positions = [position(axis) for axis in axes] if np.ndim(axes) == 1 else []
    if len(positions) != 2 or positions[0] == positions[1]:
        raise ValueError(f"axes must be two different params, by position or name, but is {axes!r}.")
    return positions
