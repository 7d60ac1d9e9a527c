"""Time inference, Firth and formulas beside their peers: python bench/inference.py"""

from timing import print_header, print_row, timed, warm_seconds  # isort: skip

import time

import formulaic
import glum
import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
from firthmodels import FirthLogisticRegression
from problems import generate

import jaxlogit as jl


def clock(work):
    """The result, the first call's time and the warm time. Work that takes long is not repeated."""
    time.sleep(0.3)  # lets the last contender's threads fall asleep
    result, first = timed(work)
    return result, first, first if first > 20 else warm_seconds(work)


def race(name, ours, peers, tolerance=1e-3):
    """Every contender returns the same numbers, which must agree to `tolerance` of their largest."""
    expected, first, warm = clock(ours)
    times = {}
    for peer, work in peers.items():
        result, _, times[peer] = clock(work)
        np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance * np.abs(expected).max(), err_msg=peer)
    best = min(times, key=times.get, default="")
    print_row(name, first, warm, best, *([times[best], f"{times[best] / warm:.1f}×"] if best else ["", ""]))


def classical(rows, columns):
    X, y = generate(rows, columns, "messy", seed=2)
    design, size, clusters = sm.add_constant(X), f"{rows:,} × {columns}", np.arange(rows) % (rows // 10)

    def logit(**options):
        return sm.Logit(y, design, check_rank=False, hasconst=True).fit(disp=0, tol=1e-2, **options)

    def by_glum(**options):
        model = glum.GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=1e-5).fit(X, y)
        return model.std_errors(X, y, dispersion=1.0, **options)

    peers = {"statsmodels": lambda: logit().bse, "glum": lambda: by_glum(robust=False)}
    race(f"fit and errors, {size}", lambda: jl.fit(X, y).std_errors, peers, 1e-2 if rows < 10_000 else 1e-3)
    race(
        f"fit and cluster errors, {size}",
        lambda: jl.fit(X, y).robust(clusters=clusters).std_errors,
        {"statsmodels": lambda: logit(cov_type="cluster", cov_kwds={"groups": clusters}).bse},
    )
    race(f"fit and HC3 errors, {size}", lambda: jl.fit(X, y).robust("HC3").std_errors, {})
    small = {"statsmodels": lambda: logit().get_margeff().margeff_se} if X.size < 1e7 else {}
    race(f"fit and marginal effects, {size}", lambda: jl.fit(X, y).marginal_effects().std_error, small)
    race(f"fit and every profile interval, {size}", lambda: jl.fit(X, y).conf_int(method="profile"), {})


def firth(rows, columns, intervals):
    X, y = generate(rows, columns, "messy", seed=2)

    def peers(then):
        models = {backend: FirthLogisticRegression(backend=backend) for backend in ("numba", "numpy")}
        return {
            f"firthmodels, {name}": lambda m=model: np.roll(then(m.fit(X, y)), 1, 0) for name, model in models.items()
        }

    size = f"{rows:,} × {columns}"
    race(f"Firth, {size}", lambda: jl.fit(X, y, firth=True).params, peers(lambda m: np.r_[m.coef_, m.intercept_]))
    race(f"Firth and errors, {size}", lambda: jl.fit(X, y, firth=True).std_errors, peers(lambda m: m.bse_))
    if intervals:
        race(
            f"Firth and every profile interval, {size}",
            lambda: jl.fit(X, y, firth=True).conf_int(method="profile"),
            peers(lambda model: model.conf_int(method="pl")),
        )


def formula(rows):
    X, y = generate(rows, 6, "iid", seed=2)
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(y=y, g=np.array(list("pqrstuv"))[np.arange(rows) % 7])
    text = "y ~ a * g + b + I(b ** 2) + bs(c, df=4) + d + e:f"

    def by_hand():
        response, design = formulaic.model_matrix(text, frame)
        return jl.fit(design.iloc[:, 1:], response).params

    for library, held in {"pandas": frame, "polars": pl.from_pandas(frame)}.items():
        race(
            f"formula, {library}, {rows:,} rows",
            lambda h=held: jl.fit_formula(text, h).params,
            {"formulaic, then fit": by_hand},
        )


if __name__ == "__main__":
    print_header("work", "first call, s", "warm, s", "fastest peer", "its time, s", "lead")
    classical(500, 6)
    classical(1_000_000, 100)
    firth(100, 5, intervals=True)
    firth(10_000, 20, intervals=True)
    firth(100_000, 50, intervals=False)
    formula(500)
    formula(1_000_000)
