"""Race paths, sparse data and several classes against their peers: python bench/penalised.py [paths] [sparse] [classes]

Distances are from the optimum in standard errors. glmnet is timed if `Rscript` has it.
"""

from timing import duration, print_header, report, timed, warm_seconds  # isort: skip

import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from problems import generate, lasso_distance
from scipy import sparse
from scipy.special import expit, softmax

import jaxlogit as jl

GOAL = 1e-3
GLMNET = """
suppressMessages(library(glmnet)); setwd(commandArgs(TRUE)[1])
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y"); X <- matrix(read("X"), length(y)); glmnet.control(fdev = 0, devmax = 1)
cat(system.time(fit <- glmnet(X, y, "binomial", lambda = read("alphas"), standardize = FALSE))[["elapsed"]])
writeBin(as.vector(as.matrix(coef(fit))), "params")
"""


def clock(work):
    time.sleep(0.3)
    result, first = timed(work)
    return result, first, warm_seconds(work)


def glmnet(X, y, alphas):
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {"X": X.T, "y": y, "alphas": alphas}.items():
            values.tofile(Path(folder, name))
        run = subprocess.run(["Rscript", "-e", GLMNET.replace("\n", "; ")[2:], folder], capture_output=True, text=True)
        if run.returncode:
            return None
        return np.fromfile(Path(folder, "params")).reshape(len(alphas), -1), float(run.stdout)


def paths():
    from glum import GeneralizedLinearRegressor

    for rows, columns, kind in [(100_000, 100, "iid"), (100_000, 100, "messy"), (1000, 5000, "iid")]:
        X, y = generate(rows, columns, kind)
        path, first, warm = clock(lambda X=X, y=y: jl.fit_path(X, y))
        model = GeneralizedLinearRegressor(family="binomial", l1_ratio=1, alpha=path.alphas.tolist(), alpha_search=True)
        seconds = timed(lambda X=X, y=y, model=model: model.fit(X, y))[1]
        found = {"jaxlogit": (path.params, warm), "glum": (np.c_[model.intercept_path_, model.coef_path_], seconds)}
        if by_r := shutil.which("Rscript") and glmnet(X, y, path.alphas):
            found["glmnet"] = by_r
        notes = [
            f"{name} {duration(seconds)} at {lasso_distance(X, y, params, path.alphas):.0e}"
            for name, (params, seconds) in found.items()
        ]
        peers = {name: seconds for name, (_, seconds) in found.items() if name != "jaxlogit"}
        report(f"fit_path, 100 alphas, {rows:,} × {columns:,} {kind}", first, warm, peers, ", ".join(notes))


def against_sklearn(name, X, y, solvers):
    """At C=1. Each solver runs at its loosest sufficient tolerance, and is dropped once it is slower than the best."""
    from sklearn.linear_model import LogisticRegression

    def attempt(solver, tolerance):
        with warnings.catch_warnings(action="ignore"):
            model = LogisticRegression(solver=solver, tol=tolerance, max_iter=400, intercept_scaling=100)
            return timed(lambda: model.fit(X, y))

    optimum = attempt("newton-cg" if sparse.issparse(X) else "newton-cholesky", 1e-13)[0]
    margins = optimum.decision_function(X)

    def distance(model):
        moves, gap = model.decision_function(X) - margins, np.sum((model.coef_ - optimum.coef_) ** 2)
        if moves.ndim == 1:
            return np.sqrt(gap + (expit(margins) * expit(-margins)) @ moves**2)
        shares = softmax(margins, axis=1)
        return np.sqrt(gap + np.sum(shares * (moves - np.sum(shares * moves, axis=1, keepdims=True)) ** 2))

    ours, first, warm = clock(lambda: jl.sklearn.LogisticRegression().fit(X, y))
    best = np.inf, ""
    for solver in solvers:
        for power in range(4, 12):
            model, seconds = attempt(solver, 10.0**-power)
            if distance(model) < GOAL:
                best = min(best, (min(seconds, attempt(solver, 10.0**-power)[1]), solver))
            if distance(model) < GOAL or seconds > best[0]:
                break
    report(f"estimator, {name}", first, warm, {f"sklearn {best[1]}": best[0]}, f"at {distance(ours):.0e}")


def sparse_ridge():
    rows, columns, random = 500_000, 100_000, np.random.default_rng(0)
    for kind, draws in {"even": random.random(20 * rows), "skewed": random.random(20 * rows) ** 4}.items():
        entries = random.standard_normal(20 * rows) if kind == "even" else np.ones(20 * rows)
        starts = np.arange(0, 20 * rows + 1, 20, dtype=np.int32)
        X = sparse.csr_array((entries, (draws * columns).astype(np.int32), starts), shape=(rows, columns))
        X.sum_duplicates()
        y = random.random(rows) < expit(X @ random.standard_normal(columns) * 0.45)
        against_sklearn(f"sparse 500,000 × 100,000, {kind}", X, y, ["newton-cg", "lbfgs", "liblinear"])


def several_classes():
    for kind in ("iid", "messy"):
        X, random = generate(200_000, 50, kind)[0], np.random.default_rng(1)
        margins = (X - X.mean(axis=0)) / X.std(axis=0) @ random.standard_normal((50, 10))
        y = (2 * margins / margins.std() + random.gumbel(size=margins.shape)).argmax(axis=1)
        solvers = (
            ["newton-cg", "lbfgs", "newton-cholesky"] if kind == "iid" else ["newton-cholesky", "newton-cg", "lbfgs"]
        )
        against_sklearn(f"10 classes, 200,000 × 50 {kind}", X, y, solvers)


if __name__ == "__main__":
    print_header()
    for name in sys.argv[1:] or ["paths", "sparse", "classes"]:
        {"paths": paths, "sparse": sparse_ridge, "classes": several_classes}[name]()
