"""Peak memory that a fit and its standard errors add to a 3.6 GB X, on Linux: python bench/memory.py"""

from timing import duration, fresh, print_header, print_row, timed  # isort: skip

import resource

import numpy as np
import psutil
from scipy.special import expit

import jaxlogit as jl


def measure(rows, columns, order):
    random = np.random.default_rng(0)
    X = random.standard_normal(rows * columns).reshape((rows, columns), order=order)
    y = (random.random(rows) < expit(X @ random.normal(0, 2 / columns**0.5, columns))).astype(float)
    before = psutil.Process().memory_info().rss
    fit, seconds = timed(lambda: jl.fit(X, y))
    assert np.isfinite(fit.std_errors).all()
    extra = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
    notes = f"adds {extra / 1e6:.0f} MB with errors, {extra / X.nbytes:.0%} of X"
    print_row(f"fit, {rows:,} × {columns:,} in {order} order", duration(seconds), *[""] * 4, notes)


if __name__ == "__main__":
    print_header()
    for problem in [(22_500_000, 20, "C"), (4_500_000, 100, "F"), (450_000, 1_000, "C")]:
        fresh(measure, *problem)
