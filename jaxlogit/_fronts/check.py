"""`check_gradient`: autodiff against the hand-derived gradient, finite differences and the user's own."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlogit._data.dataset import read_dataset
from jaxlogit._data.features import Features
from jaxlogit._data.options import flag, read_params, whole_number
from jaxlogit._likelihood.loss import EPSILON
from jaxlogit._results.gradient_check import GradientCheck
from jaxlogit._sweep.comparison import column_sizes, compare_gradients
from jaxlogit._sweep.devices import choose_device, require_memory
from jaxlogit._sweep.scans import require_finite

SINGLE = float(np.finfo(np.float32).eps)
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
    typical, largest = column_sizes(features)
    seeded = np.random.default_rng(seed).standard_normal((points, len(beta))) / typical[shown] * 1.5 / len(beta) ** 0.5
    dtype = np.float32 if gradient and features.rounding().max(initial=0) >= SINGLE else np.float64
    betas = np.vstack([beta, seeded]).astype(dtype).astype(np.float64)  # all methods get the very same points

    padded = np.pad(betas, [(0, 0), (1 - intercept, 0)])
    totals = compare_gradients(data, padded, largest, device, progress)
    automatic, analytic, differences, term_noise, term_sizes, difference_noise = totals[:, :, shown]
    rounding = term_noise + np.sqrt(features.rows) / 2 * term_sizes  # in each term, then in their sum
    gradients = {"by hand": analytic, "finite differences": differences}
    tolerances = {
        "by hand": 2 * EPSILON * rounding,
        "finite differences": 2 * EPSILON * rounding + difference_noise,
    }
    if gradient is not None:
        gradients["your gradient"], epsilon = _call(gradient, betas.astype(dtype), X, features, y, intercept)
        tolerances["your gradient"] = (epsilon + EPSILON) * rounding
        if automatic.any() and not (tolerances["your gradient"] < COARSEST * np.abs(automatic)).any():
            raise ValueError(
                "gradient works at too low a precision for these rows to verify it. Use float64, or fewer rows."
            )
    return GradientCheck(list(features.names(intercept)), betas, automatic, gradients, tolerances)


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
    return values, SINGLE if single else EPSILON
