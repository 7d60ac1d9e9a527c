"""`check_gradient`: autodiff against the hand-derived gradient, finite differences and the user's own."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxlogit._data.dataset import read_dataset
from jaxlogit._data.features import Features
from jaxlogit._data.options import flag, read_params, whole_number
from jaxlogit._likelihood import autodiff, by_hand
from jaxlogit._likelihood.loss import dot, row_curvature, row_loss, row_slope
from jaxlogit._results.gradient_check import GradientCheck
from jaxlogit._sweep.blocks import Block, Blocks, block_rows, lay_out
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import choose_device, computing_on, is_host, require_memory
from jaxlogit._sweep.kernels import margins, over_blocks
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.scans import CACHE_CELLS, DEVICE_CELLS, require_finite, scan
from jaxlogit._sweep.tasks import ROW_WORK, Span, run_tasks, split_blocks

NUDGE = 1e-5  # the most that a finite difference moves a margin: about the cube root of the rounding error
DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
COARSEST = 0.005  # a check that could miss a relative error this large is refused


def check_gradient(
    beta: Any,
    X: Any,
    y: Any,
    *,
    gradient: Callable[[Any, Any, Any], Any] | None = None,
    intercept: bool = False,
    weights: Any = None,
    offset: Any = None,
    points: int = 4,
    seed: int = 0,
    progress: bool | None = None,
    device: Any = None,
) -> GradientCheck:
    """Compare `jax.grad` of the summed loss with the hand-derived gradient and with finite differences.

    Each coordinate has its own tolerance, which bounds its rounding error. Wrong gradients often agree
    with the right one at zero and at the optimum, so seeded points are checked as well as `beta`.

    Args:
        gradient: your own `gradient(beta, X, y)`, in NumPy or JAX, to check as well. It gets arrays:
            X in its own precision, and y coded as you gave it. It must apply any weights or offset itself.
        intercept: whether `beta` starts with one. `gradient` then gets X with a first column of ones.
        points: the number of seeded points.

    >>> X, y, beta = jl.make_data(100, 3)
    >>> assert jl.check_gradient(beta, X, y, intercept=True)
    >>> flipped = lambda beta, X, y: -jl.analytic_gradient(beta, X, y)
    >>> jl.check_gradient(beta, X, y, intercept=True, gradient=flipped).passed
    False
    """
    intercept, points, seed = (
        flag(intercept, "intercept"),
        whole_number(points, "points", 1),
        whole_number(seed, "seed", 0),
    )
    if gradient is not None and not callable(gradient):
        raise TypeError(f"gradient must be a function of (beta, X, y), but is a {type(gradient).__name__}.")
    device = choose_device(device, X)
    data = read_dataset(X, y, weights=weights, offset=offset)
    data.features.require_dense("check_gradient")
    data.require_weight()
    features, shown = data.features, slice(1 - intercept, None)
    beta = read_params(beta, "beta", features.width, intercept)
    require_finite(features)
    typical, largest = _column_sizes(features)
    seeded = np.random.default_rng(seed).standard_normal((points, len(beta))) / typical[shown] * 1.5 / len(beta) ** 0.5
    dtype = np.float32 if gradient and features.rounding().max(initial=0) >= SINGLE else np.float64
    betas = np.vstack([beta, seeded]).astype(dtype).astype(np.float64)  # all methods get the very same points

    size = block_rows(
        data, CACHE_CELLS if is_host(device) else DEVICE_CELLS // 8, most=256 if is_host(device) else 1 << 16
    )
    spans = split_blocks(features.rows, size, 3 * ROW_WORK * (features.width + 1))
    tasks = list(itertools.product(enumerate(np.pad(betas, [(0, 0), (1 - intercept, 0)])), spans))
    totals = np.zeros((6, len(betas), features.width + 1))
    with computing_on(device), progress_bar(progress, "check", "tiles", len(tasks)) as advance:
        blocks = lay_out(data, Coordinates.unchanged(features.width), device)
        parts = run_tasks(
            lambda task: np.asarray(_compare(blocks, task[1], task[0][1], NUDGE / largest, size)),
            tasks,
            device,
        )
        for ((index, _), _), part in zip(tasks, parts, strict=True):
            totals[:, index] += part
            advance(1)
    automatic, analytic, differences, term_noise, term_sizes, difference_noise = totals[:, :, shown]
    rounding = term_noise + np.sqrt(features.rows) / 2 * term_sizes  # in each term, then in their sum
    gradients = {"by hand": analytic, "finite differences": differences}
    tolerances = {
        "by hand": 2 * DOUBLE * rounding,
        "finite differences": 2 * DOUBLE * rounding + difference_noise,
    }
    if gradient is not None:
        gradients["your gradient"], epsilon = _call(gradient, betas.astype(dtype), X, features, y, intercept)
        tolerances["your gradient"] = (epsilon + DOUBLE) * rounding
        if automatic.any() and not (tolerances["your gradient"] < COARSEST * np.abs(automatic)).any():
            raise ValueError(
                "gradient works at too low a precision for these rows to verify it. Use float64, or fewer rows."
            )
    return GradientCheck(list(features.names(intercept)), betas, automatic, gradients, tolerances)


def _column_sizes(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """The mean size of each column's nonzero values, and the largest, the intercept's first."""

    def work(cells: Any, _: slice) -> np.ndarray:
        return np.array([abs(cells).sum(axis=0), (cells != 0).sum(axis=0), abs(cells).max(axis=0)])

    sizes, counts, largest = np.zeros((3, features.width))
    for part in scan(features, work):
        sizes, counts, largest = sizes + part[0], counts + part[1], np.maximum(largest, part[2])
    return np.r_[1, np.where(counts, sizes / np.maximum(counts, 1), 1)], np.r_[1, np.where(counts, largest, 1)]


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
                truncation + 4 * DOUBLE * dot(jnp.sign(sizes), weights * (1 + jnp.abs(margin))) / steps,
            ]
        )

    return over_blocks(on_block, blocks, size, span)


def _call(
    gradient: Any, betas: np.ndarray, X: Any, features: Features, y: Any, intercept: bool
) -> tuple[np.ndarray, float]:
    """The user's gradient at each of `betas`, and the rounding unit of the precision that it worked in."""
    xp: Any = jnp if isinstance(X, jax.Array) else np
    with jax.enable_x64(True):
        if intercept or features.matrix.dtype != betas.dtype:
            size = features.matrix.size * betas.itemsize
            require_memory(size, None, "The copy of X for gradient", "Check on fewer rows.")
        matrix = xp.asarray(features.matrix, dtype=betas.dtype)
        if intercept:
            matrix = xp.concatenate([xp.ones((features.rows, 1), betas.dtype), matrix], axis=1)
        labels = (y if isinstance(y, jax.Array) else np.asarray(y)).ravel()
        results = [np.asarray(gradient(xp.array(beta), matrix, labels)) for beta in betas]
    if results[0].shape != betas[0].shape:
        raise ValueError(
            f"gradient returned shape {results[0].shape}, but beta has shape {betas[0].shape}. "
            "Return the gradient of the summed loss alone, one value for each coefficient."
        )
    values = np.array(results, dtype=np.float64)
    with np.errstate(over="ignore"):
        single = betas.dtype == np.float32 or np.array_equal(values, values.astype(np.float32))
    return values, SINGLE if single else DOUBLE
