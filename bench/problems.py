"""The benchmark's data, and a measure of accuracy that does not use jaxlogit."""

import numpy as np
from scipy.special import expit

PROBLEMS = [
    (1_000, 10, "messy"),
    (1_000_000, 20, "iid"),
    (1_000_000, 20, "messy"),
    (1_000_000, 100, "iid"),
    (1_000_000, 100, "messy"),
    (1_000_000, 50, "dummies"),
    (100_000, 1_000, "iid"),
    (100_000, 1_000, "messy"),
]
OTHER_SHAPES = [
    (77_777, 13, "messy"),
    (2_000_003, 2, "iid"),
    (30_011, 3_000, "iid"),
    (500_009, 30, "sorted"),
    (500_009, 30, "rare"),
    (500_009, 30, "strong"),
]


def generate(rows, columns, kind, seed=0):
    """`iid` is standard normal. `messy` has neighbours correlated 0.9, shifted means and scales from 0.1
    to 10. `dummies` makes half the columns rare 0/1 indicators, with about 3% events. The rest are `iid` but for
    rows `sorted` by log-odds, 0.2% events if `rare`, and log-odds with a spread of 10, not 2, if `strong`."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns))
    if kind == "messy":
        apart = np.abs(np.arange(columns)[:, None] - np.arange(columns))
        X = X @ np.linalg.cholesky(0.9**apart).T
    elif kind == "dummies":
        indicators = X[:, columns // 2 :]
        draws = random.random(indicators.shape)
        indicators[:] = draws < 10 ** random.uniform(-2.5, -0.5, indicators.shape[1])
    log_odds = X @ random.standard_normal(columns)
    log_odds = (10 if kind == "strong" else 2) * (log_odds - log_odds.mean()) / log_odds.std()
    log_odds -= {"dummies": 5, "rare": 8}.get(kind, 0.5)
    if kind == "sorted":
        X, log_odds = X[np.argsort(log_odds)], np.sort(log_odds)
    y = (random.random(rows) < expit(log_odds)).astype(float)
    if kind == "messy":
        X += random.standard_normal(columns)
        X *= 10 ** random.uniform(-1, 1, columns)
    return X, y


def distance_meter(X, y):
    """A function from params to their distance from the optimum in standard errors, by Newton in NumPy."""
    design = np.column_stack([np.ones(len(X)), X])
    optimum = np.zeros(design.shape[1])
    for _ in range(30):
        p = expit(design @ optimum)
        root = design * np.sqrt(p * (1 - p))[:, None]
        hessian = root.T @ root
        step = np.linalg.solve(hessian, (y - p) @ design)
        optimum += step
        if step @ hessian @ step < 1e-10:
            return lambda params: float(np.sqrt((params - optimum) @ hessian @ (params - optimum)))
    raise RuntimeError("The reference fit did not converge.")


def lasso_distance(X, y, path, alphas):
    """The worst of every tenth point: a Newton step on the nonzero params and on zeros that should not be."""
    distances = []
    for params, alpha in zip(path[9::10], alphas[9::10], strict=True):
        p, lasso = expit(params[0] + X @ params[1:]), np.r_[0, np.full(X.shape[1], alpha * len(y))]
        gradient = np.r_[np.sum(p - y), (p - y) @ X]
        pull = np.where(params != 0, gradient + lasso * np.sign(params), gradient - np.clip(gradient, -lasso, lasso))
        moving = np.flatnonzero((params != 0) | (pull != 0))
        root = np.c_[np.ones(len(y)), X[:, moving[1:] - 1]] * np.sqrt(p * (1 - p))[:, None]
        distances.append(np.sqrt(pull[moving] @ np.linalg.solve(root.T @ root, pull[moving])))
    return max(distances)
