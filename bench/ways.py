"""The ways in: the same rows as each kind of user holds them."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
import polars as pl

import jaxlogit as jl

ARRAYS = ("NumPy", "Fortran", "float32", "JAX")
FRAMES = (*ARRAYS, "pandas", "polars")
FORMULA = (*FRAMES, "formula")
EVERY = (*FORMULA, "estimator")


class Held(NamedTuple):
    way: str
    X: Any  # for a formula, a frame that also holds y
    y: Any
    formula: str = ""

    def fit(self, **options):
        if self.way == "formula":
            return jl.fit_formula(self.formula, self.X, **options)
        if self.way == "estimator":
            return jl.sklearn.LogisticRegression(C=np.inf).fit(self.X, self.y)
        return jl.fit(self.X, self.y, **options)


def hold(way, X, y):
    names = [f"x{column}" for column in range(X.shape[1])]
    if way == "formula":
        return Held(way, pd.DataFrame(X, columns=names).assign(y=y), y, "y ~ " + " + ".join(names))
    with jax.enable_x64(True):
        for_x, for_y = {
            "Fortran": (np.asfortranarray, np.asarray),
            "float32": (np.float32, np.float32),
            "JAX": (jax.device_put, jax.device_put),
            "pandas": (functools.partial(pd.DataFrame, columns=names), pd.Series),
            "polars": (lambda X: pl.DataFrame({name: X[:, at].copy() for at, name in enumerate(names)}), pl.Series),
        }.get(way, (np.asarray, np.asarray))
        return Held(way, for_x(X), for_y(y))
