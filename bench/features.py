"""Each public feature, and the peers that do the same job.

A feature takes clean X and y, and returns `ours` and `peers`. `ours(held)` prepares what is not timed and returns
the work. `peers` maps each name to its work, already at its loosest sufficient tolerance.
"""

import functools
import warnings

import contenders
import jax
import numpy as np
import optax
from problems import distance_meter, lasso_distance
from scipy.optimize import check_grad
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, SGDClassifier
from ways import ARRAYS, EVERY, FORMULA, FRAMES

import jaxlogit as jl

FEATURES = {}
GOAL = 1e-3  # standard errors


def feature(name, ways):
    return lambda build: FEATURES.setdefault(name, (build, ways))


def loosest(fit, tolerances, distance):
    """`fit` at the first of `tolerances` that is accurate enough."""
    for tolerance in tolerances:
        if distance(fit(tolerance)) <= GOAL:
            return functools.partial(fit, tolerance)
    raise RuntimeError("A peer never came near the optimum.")


def newton_peers(X, y):
    """On correlated, unscaled columns, first-order peers are far behind these. `race.py` times them all."""
    distance, peers = distance_meter(X, y), {}
    for name in ("sklearn newton-cholesky", "statsmodels", "glum"):
        ((fit, tolerances),) = contenders.PEERS[name]
        peers[name] = loosest(functools.partial(fit, X, y), tolerances, distance)
    return peers


def _numpy_loss(beta, X, y):
    return np.logaddexp(0, (1 - 2 * y) * (X @ beta)).sum()


def _numpy_gradient(beta, X, y):
    return (expit(X @ beta) - y) @ X


def _optax_loss(beta, X, y):
    return optax.sigmoid_binary_cross_entropy(X @ beta, y).sum()


def _pure(ours, by_numpy, by_optax, X, y):
    beta, in_x64 = 0.3 / X.std(axis=0), jax.enable_x64(True)
    return (
        lambda held: in_x64(lambda: np.asarray(ours(beta, held.X, held.y))),
        {"NumPy": lambda: by_numpy(beta, X, y), "optax, jitted": in_x64(lambda: np.asarray(by_optax(beta, X, y)))},
    )


feature("nll", FRAMES)(functools.partial(_pure, jl.nll, _numpy_loss, jax.jit(_optax_loss)))
feature("gradient", FRAMES)(functools.partial(_pure, jl.gradient, _numpy_gradient, jax.jit(jax.grad(_optax_loss))))


@feature("check_gradient", FRAMES)
def check(X, y):
    beta = 0.3 / X.std(axis=0)
    peer = lambda: [check_grad(_numpy_loss, _numpy_gradient, beta * at, X, y) for at in range(5)]  # noqa: E731
    return lambda held: lambda: jl.check_gradient(beta, held.X, held.y), {"SciPy, 5 points": peer}


@feature("train, an epoch", FRAMES)
def train(X, y):
    optimizer, size = optax.sgd(1e-3), min(256, len(X) // 4)
    model = SGDClassifier("log_loss", penalty=None, max_iter=1, tol=None, learning_rate="constant", eta0=1e-3)
    return (
        lambda held: lambda: jl.train(held.X, held.y, optimizer, steps=len(X) // size, batch_size=size),
        {"SGDClassifier": lambda: model.fit(X, y)},
    )


@feature("likelihood_grid", FRAMES)
def grid(X, y):
    values = np.linspace(-5, 5, {10_000: 30, 1_000_000: 10}.get(len(X), 100))
    signed = X[:, :2] * (2 * y - 1)[:, None]

    def numpy():
        return [-np.logaddexp(0, -np.outer(values, signed[:, 0]) - at * signed[:, 1]).sum(axis=1) for at in values]

    def ours(held):
        two = held.X.iloc[:, :2] if held.way == "pandas" else held.X[:, :2]
        return lambda: jl.likelihood_grid(two, held.y, values, values)

    return ours, {"NumPy": numpy}


@feature("fit", EVERY)
def fit(X, y):
    return lambda held: held.fit, newton_peers(X, y)


@feature("predict_proba", EVERY)
def predict(X, y):
    model = LogisticRegression(solver="newton-cholesky").fit(X[:1000], y[:1000])
    return lambda held: functools.partial(held.fit().predict_proba, held.X), {"sklearn": lambda: model.predict_proba(X)}


def _statsmodels(X, y, **options):
    from statsmodels.discrete.discrete_model import Logit

    def fit(tolerance):
        design = np.column_stack([np.ones(len(X)), X])
        return Logit(y, design, check_rank=False, hasconst=True).fit(disp=0, tol=tolerance, **options)

    distance = distance_meter(X, y)
    fit = loosest(fit, contenders.PEERS["statsmodels"][0][1], lambda result: distance(result.params))
    return {"statsmodels": lambda: fit().bse}


@feature("fit and errors", FORMULA)
def errors(X, y):
    return lambda held: lambda: held.fit().std_errors, _statsmodels(X, y)


@feature("fit and cluster errors", FORMULA)
def cluster_errors(X, y):
    clusters = np.arange(len(X)) % (len(X) // 10)
    peers = _statsmodels(X, y, cov_type="cluster", cov_kwds={"groups": clusters})
    return lambda held: lambda: held.fit().robust(clusters=clusters).std_errors, peers


@feature("fit and profile intervals", FORMULA)
def profile(X, y):
    return lambda held: lambda: held.fit().conf_int(method="profile"), {}


@feature("Firth", FORMULA)
def firth(X, y):
    from firthmodels import FirthLogisticRegression

    models = {backend: FirthLogisticRegression(backend=backend) for backend in ("numba", "numpy")}
    peers = {f"firthmodels, {backend}": functools.partial(model.fit, X, y) for backend, model in models.items()}
    return lambda held: lambda: held.fit(firth=True), peers


@feature("fit_path, 20 alphas", FRAMES)
def path(X, y):
    from glum import GeneralizedLinearRegressor

    alphas = jl.fit_path(X[:10_000], y[:10_000], alphas=20).alphas.tolist()

    def fit(tolerance):
        options = {"l1_ratio": 1, "alpha": alphas, "alpha_search": True, "gradient_tol": tolerance}
        model = GeneralizedLinearRegressor(family="binomial", **options).fit(X, y)
        return np.c_[model.intercept_path_, model.coef_path_]

    peer = loosest(fit, 10.0 ** -np.arange(4, 11), lambda path: lasso_distance(X, y, path, alphas))
    return lambda held: lambda: jl.fit_path(held.X, held.y, alphas=alphas), {"glum": peer}


@feature("fit_multinomial, 3 classes", (*FRAMES, "estimator"))
def multinomial(X, y):
    labels = np.where(np.random.default_rng(0).random(len(y)) < 0.3, 2, y).astype(int)

    def fit(tolerance):
        return LogisticRegression(C=np.inf, solver="newton-cholesky", tol=tolerance).fit(X, labels)

    margins = fit(1e-12).decision_function(X)
    shares = softmax(margins, axis=1)

    def distance(model):
        moves = model.decision_function(X) - margins
        return np.sqrt(np.sum(shares * (moves - np.sum(shares * moves, axis=1, keepdims=True)) ** 2))

    def ours(held):
        work = jl.sklearn.LogisticRegression(C=np.inf).fit if held.way == "estimator" else jl.fit_multinomial
        return lambda: work(held.X, labels)

    return ours, {"sklearn newton-cholesky": loosest(fit, 10.0 ** -np.arange(3, 11), distance)}


@feature("fit_many, shuffled y", FRAMES)
def many(X, y):
    random = np.random.default_rng(0)
    count = {100: 1000, 10_000: 50}.get(len(X), 3)
    ys = np.array([np.where(random.random(len(y)) < 0.2, random.permutation(y), y) for _ in range(count)])
    distance, peers = distance_meter(X, ys[0]), {}
    for name in ("sklearn newton-cholesky", "statsmodels"):
        ((fit, tolerances),) = contenders.PEERS[name]
        (tolerance,) = loosest(functools.partial(fit, X, ys[0]), tolerances, distance).args[2:]
        peers[f"{name} loop"] = lambda fit=fit, tolerance=tolerance: [fit(X, one, tolerance) for one in ys]
    return lambda held: lambda: jl.fit_many(held.X, ys), peers


@feature("fit_stream, 10 batches", FRAMES)
def stream(X, y):
    def ours(held):
        size = len(X) // 10
        batches = [(held.X[at : at + size], held.y[at : at + size]) for at in range(0, len(X), size)]
        return lambda: jl.fit_stream(lambda: iter(batches))

    return ours, {f"{name}, in memory": work for name, work in newton_peers(X, y).items()}


@feature("solve", ARRAYS)
def solve(X, y):
    def ours(held):
        with jax.enable_x64(True):
            xp = held.X.__array_namespace__()
            design = xp.concatenate([xp.ones_like(held.X[:, :1]), held.X], axis=1)
        return jax.enable_x64(True)(lambda: np.asarray(jl.solve(design, held.y).beta))

    return ours, newton_peers(X, y)


@feature("make_data", ("NumPy", "float32", "JAX"))
def make_data(X, y):
    def numpy():
        random = np.random.default_rng(0)
        cells = random.standard_normal(X.shape)
        return cells, random.random(len(X)) < expit(cells @ random.standard_normal(X.shape[1]))

    def ours(held):
        options = {"float32": {"dtype": np.float32}, "JAX": {"dtype": np.float64, "device": "cpu"}}.get(held.way, {})
        return lambda: jax.block_until_ready(jl.make_data(*X.shape, **options))

    return ours, {"NumPy": numpy}


warnings.simplefilter("ignore")  # a peer at a loose tolerance complains
