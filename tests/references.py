"""Answers computed without jaxlogit, and the data that many tests share."""

import numpy as np
from scipy.optimize import linprog, minimize
from scipy.special import expit

# Table T: intercept -ln 3, slope ln 9.
T_X = np.array([0.0, 0, 0, 0, 1, 1, 1, 1])
T_Y = np.array([1, 0, 0, 0, 1, 1, 1, 0])
T_PARAMS = np.array([-np.log(3), np.log(9)])
T_ERRORS = np.sqrt([4 / 3, 8 / 3])


def with_ones(X):
    return np.column_stack([np.ones(len(X)), np.asarray(X, dtype=float)])


def simulate(rows, columns, seed=0, shift=-0.5, signal=2.0, messy=False):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    if messy:
        X = 0.4 * X + rng.standard_normal((rows, 1))
    margin = X @ rng.standard_normal(columns)
    y = (rng.random(rows) < expit(shift + signal * margin / margin.std())).astype(float)
    if messy:
        X = (X + 3 * rng.standard_normal(columns)) * 10 ** rng.uniform(-3, 3, columns)
    return X, y


def newton(X, y, params, weights=1.0, offset=0.0, alpha=0.0, intercept=True):
    """At `params`: the distance to the optimum in standard errors, and those errors, by QR."""
    X = np.asarray(X, dtype=float).reshape(len(y), -1)
    centre = X.mean(axis=0) * intercept
    A = with_ones(X - centre) if intercept else X
    to_params = np.eye(A.shape[1])
    if intercept:
        to_params[0, 1:] = -centre
    margin = A @ np.linalg.solve(to_params, params) + offset
    ridge = alpha * np.sum(weights * np.ones(len(y))) * (np.arange(A.shape[1]) >= intercept)
    gradient = A.T @ (weights * ((1 - y) * expit(margin) - y * expit(-margin))) + ridge * params
    root = A * np.sqrt(weights * expit(margin) * expit(-margin))[:, None]
    inverse = np.linalg.inv(np.linalg.qr(np.vstack([root, np.diag(np.sqrt(ridge))]), mode="r"))
    return np.linalg.norm(gradient @ inverse), np.linalg.norm(to_params @ inverse, axis=1)


def separation(A, y):
    """By linear programmes on a full-rank design: the separated rows, and each coefficient's limit (0 if finite)."""
    signed = A * (2 * y - 1)[:, None]
    rows, columns = signed.shape
    best = linprog(
        np.r_[np.zeros(columns), -np.ones(rows)],
        A_ub=np.hstack([-signed, np.eye(rows)]),
        b_ub=np.zeros(rows),
        bounds=[(None, None)] * columns + [(0, 1)] * rows,
    )
    separated, limits = best.x[columns:] > 0.5, np.zeros(columns)
    for column in range(columns if separated.any() else 0):
        up, down = (
            linprog(-sign * np.eye(columns)[column], A_ub=-signed, b_ub=np.zeros(rows), bounds=(-1, 1)).fun < -1e-7
            for sign in (1, -1)
        )
        limits[column] = np.nan if up and down else np.inf if up else -np.inf if down else 0
    return separated, limits


def loss_and_gradient(params, A, y, weights=1.0, offset=0.0, firth=False):
    margin = A @ params + offset
    p = expit(margin)
    loss, gradient = np.sum(weights * np.logaddexp(0, (1 - 2 * y) * margin)), A.T @ (weights * (p - y))
    if not firth:
        return loss, gradient
    Q, R = np.linalg.qr(A * np.sqrt(weights * p * expit(-margin))[:, None])
    return loss - np.log(np.abs(R.diagonal()) + 1e-300).sum(), gradient - A.T @ ((Q**2).sum(axis=1) * (0.5 - p))


def least_loss(A, y, held, starts, **options):
    """By SciPy's BFGS from each start and from zero, with the params in the dictionary `held` fixed."""
    free, params = ~np.isin(np.arange(A.shape[1]), list(held)), np.zeros(A.shape[1])
    params[list(held)] = list(held.values())

    def objective(values):
        params[free] = values
        loss, gradient = loss_and_gradient(params, A, y, **options)
        return loss, gradient[free]

    if not free.any():
        return objective([])[0]
    return min(minimize(objective, start[free], jac=True, tol=1e-9).fun for start in [*starts, 0 * params])


def assert_same_fit(fit, expected):
    """To the accuracy that both promise."""
    for name in ("names", "classes", "status", "separation", "rows"):
        assert getattr(fit, name) == getattr(expected, name), name
    np.testing.assert_allclose(
        [fit.log_likelihood, fit.null_deviance], [expected.log_likelihood, expected.null_deviance], 1e-7
    )
    np.testing.assert_allclose(fit.finite_params, expected.finite_params, 1e-4, 1e-6)
    np.testing.assert_array_equal(*(np.where(np.isfinite(each.params), 0, each.params) for each in (fit, expected)))
    if not fit.alpha:
        np.testing.assert_allclose(fit.std_errors, expected.std_errors, 1e-4)
        finite = np.isfinite(fit.params)
        assert (np.abs(fit.params[finite] - expected.params[finite]) <= 2e-4 * fit.std_errors[finite]).all()


def penalised_distance(X, y, params, alpha, l1_ratio, weights=1.0, offset=0.0, intercept=True):
    """From the optimum in standard errors: a Newton step on the nonzero params and on zeros that should not be."""
    A, weights = with_ones(X) if intercept else np.asarray(X), weights * np.ones(len(y))
    strength = weights.sum() * np.r_[np.zeros(int(intercept)), alpha * np.ones(X.shape[1])]
    gradient = loss_and_gradient(params, A, y * 1.0, weights, offset)[1] + (1 - l1_ratio) * strength * params
    lasso = l1_ratio * strength
    pull = np.where(params != 0, gradient + lasso * np.sign(params), gradient - np.clip(gradient, -lasso, lasso))
    moving, margin = (params != 0) | (pull != 0), A @ params + offset
    root = A[:, moving] * np.sqrt(weights * expit(margin) * expit(-margin))[:, None]
    R = np.linalg.qr(np.vstack([root, np.diag(np.sqrt((1 - l1_ratio) * strength[moving]))]), mode="r")
    return np.linalg.norm(np.linalg.solve(R.T, pull[moving]))
