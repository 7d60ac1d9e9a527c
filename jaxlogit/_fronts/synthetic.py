"""`make_data`: seeded rows from a known logistic model."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit

from jaxlogit._data.options import real_number, whole_number
from jaxlogit._data.values import read_numbers, require
from jaxlogit._sweep.devices import choose_device, computing_on, require_memory
from jaxlogit._sweep.draws import stream_for
from jaxlogit._sweep.generation import Recipe, generate


def make_data(
    rows: int,
    features: int,
    *,
    seed: int = 0,
    correlation: float = 0.0,
    scale: Any = 1.0,
    event_rate: float = 0.5,
    signal: float = 2.0,
    dtype: Any = None,
    progress: bool | None = None,
    device: Any = None,
) -> tuple[Any, Any, Any]:
    """Return `X, y, params`: normal columns, 0/1 labels, and the true params with the intercept first.

    Args:
        seed: the same seed gives the same rows, up to rounding, on every device. Fewer rows are a
            prefix of more.
        correlation: between any two columns, from 0 up to but not including 1.
        scale: the columns' standard deviation, as one number or one for each.
        event_rate: the expected share of rows with y = 1.
        signal: the standard deviation of the true log-odds.
        dtype: float32 or float64. The default is float64, or with `device`, JAX's default.
        device: where to generate the data, which is then returned as JAX arrays.

    >>> X, y, params = jl.make_data(1000, 3, seed=1)
    >>> X.shape, y.shape, params.shape
    ((1000, 3), (1000,), (4,))
    """
    rows, features = whole_number(rows, "rows", 1), whole_number(features, "features", 1)
    dtype = np.dtype((np.float64 if device is None else jnp.result_type(float)) if dtype is None else dtype)
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, but is {dtype}.")
    place = choose_device("cpu" if device is None else device)
    require_memory(rows * (features + 1) * dtype.itemsize, place, "The data", "Ask for fewer rows or features.")
    recipe = _recipe(features, seed, correlation, scale, event_rate, signal)
    params = np.r_[recipe.intercept, recipe.slopes / recipe.scale]
    with computing_on(place):
        X, y = generate(recipe, rows, dtype, place, progress)
        return (X, y, params) if device is None else jax.device_put((X, y, params.astype(dtype)), place)


def _recipe(features: int, seed: int, correlation: float, scale: Any, event_rate: float, signal: float) -> Recipe:
    seed, correlation = whole_number(seed, "seed", 0), real_number(correlation, "correlation", 0, 1)
    event_rate, signal = (
        real_number(event_rate, "event_rate", 0, 1, above=True),
        real_number(signal, "signal", 0),
    )
    scale = read_numbers(np.full(features, scale) if np.ndim(scale) == 0 else scale, "scale")
    if len(scale) != features:
        raise ValueError(f"scale has {len(scale)} values, but features is {features}. Give one, or one for each.")
    require(scale > 0, scale, "scale", "must be above 0")
    generator = np.random.default_rng(seed)
    slopes = generator.standard_normal(features)
    slopes *= signal / np.sqrt((1 - correlation) * slopes @ slopes + correlation * slopes.sum() ** 2)
    stream = stream_for(generator)
    return Recipe(stream, np.float32(correlation), scale, _intercept_for(event_rate, signal), slopes)


@functools.lru_cache(maxsize=16)
def _intercept_for(event_rate: float, signal: float) -> float:
    """Bisect for the intercept under which normal log-odds give `event_rate` on average."""
    nodes = np.linspace(-9, 9, 721)
    density = np.exp(-(nodes**2) / 2)
    middle, width = 0.0, 9 * signal + 50
    for _ in range(40):
        width /= 2
        excess = expit(middle + signal * nodes) @ density / density.sum() - event_rate
        middle -= width * np.sign(excess) * (abs(excess) > 1e-12 * event_rate)
    return middle
