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


def generate(rows, columns, kind, seed=0):
    """`iid` is standard normal. `messy` has neighbours correlated 0.9, shifted means and scales from 0.1
    to 10. `dummies` makes half the columns rare 0/1 indicators, with about 3% events."""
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
    log_odds = 2 * (log_odds - log_odds.mean()) / log_odds.std() - (5 if kind == "dummies" else 0.5)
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
