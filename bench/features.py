"""Time each feature and each way in, first call and warm, beside a yardstick: python bench/features.py"""

from timing import print_header, print_row, timed, warm_seconds  # isort: skip

import time

import jax
import numpy as np
import optax
import pandas as pd
import polars as pl
from problems import generate
from scipy.special import expit

import jaxlogit as jl
from jaxlogit._data.dataset import read_dataset
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import choose_device, computing_on
from jaxlogit._sweep.objective import Objective


def clock(work):
    time.sleep(0.3)  # lets the last contender's threads fall asleep
    return timed(work)[1], warm_seconds(work)


def report(name, work, yardstick="", seconds=None):
    first, warm = clock(work)
    print_row(name, first, warm, yardstick, *([seconds, f"{seconds / warm:.2f}×"] if seconds else ["", ""]))
    return warm


def pass_seconds(X, y):
    data, device = read_dataset(X, y), choose_device(None)
    with computing_on(device):
        objective = Objective(data, Coordinates.suited_to(data, True), 0.0, device)
        return clock(lambda: objective.sums(np.full(X.shape[1] + 1, 0.01)))[1]


def ways_in(rows, columns):
    X, y = generate(rows, columns, "messy", seed=1)
    size = f"{rows:,} × {columns}"
    plain = report(f"fit {size}, NumPy", lambda: jl.fit(X, y))
    for name, convert in {
        "Fortran order": np.asfortranarray,
        "float32": np.float32,
        "JAX float32": jax.numpy.asarray,
        "pandas": pd.DataFrame,
        "polars": pl.DataFrame,
    }.items():
        held = convert(X)
        report(f"fit {size}, {name}", lambda held=held: jl.fit(held, y), "from NumPy", plain)
    fit = jl.fit(X, y)
    numpy = clock(lambda: expit(X @ fit.coef + fit.intercept))[1]
    report(f"predict_proba {size}", lambda: fit.predict_proba(X), "NumPy, unchecked", numpy)
    report(f"check_gradient {size}", lambda: jl.check_gradient(fit.params, X, y, intercept=True))


def training(rows, columns, steps):
    X, y = generate(rows, columns, "iid", seed=1)
    adam, passes = optax.adam(0.1), steps * pass_seconds(X, y)
    size = f"{rows:,} × {columns}"
    report(
        f"train {size}, {steps} full steps",
        lambda: jl.train(X, y, adam, steps=steps),
        f"{steps} passes of fit",
        passes,
    )
    report(f"train {size}, 5,000 steps of 256", lambda: jl.train(X, y, adam, steps=5000, batch_size=256))


def grid(rows, side):
    X, y = generate(rows, 2, "iid", seed=1)
    values, signed = np.linspace(-5, 5, side), X * (2 * y - 1)[:, None]

    def numpy():
        return [
            -np.logaddexp(0, -np.outer(values, signed[:, 0]) - other * signed[:, 1]).sum(axis=1) for other in values
        ]

    report(
        f"likelihood_grid {side} × {side}, {rows:,} rows",
        lambda: jl.likelihood_grid(X, y, values, values),
        "NumPy",
        clock(numpy)[1],
    )


def making(rows, columns, dtype):
    numpy = clock(lambda: np.random.default_rng(0).standard_normal((rows, columns), dtype))[1]
    name = f"make_data {rows:,} × {columns}, {dtype.__name__}"
    report(name, lambda: jl.make_data(rows, columns, dtype=dtype), "NumPy, X alone", numpy)


if __name__ == "__main__":
    print_header("work", "first call, s", "warm, s", "yardstick", "its time, s", "lead")
    ways_in(777, 7)
    ways_in(700_001, 63)
    training(1_000_000, 20, 50)
    training(1_000_000, 100, 50)
    training(100_000, 1_000, 50)
    grid(300, 100)
    grid(100_000, 30)
    making(1_000_000, 100, np.float64)
    making(1_000_000, 100, np.float32)
    making(3_000_000, 3, np.float64)
