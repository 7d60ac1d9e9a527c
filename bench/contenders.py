"""Each contender as `fit(X, y, tolerance) -> params`. Imports are local, so a process loads only its own."""

import functools

import numpy as np


def _params(model):
    return np.r_[np.ravel(model.intercept_), np.ravel(model.coef_)]


def jaxlogit(X, y, _):
    import jaxlogit as jl

    return jl.fit(X, y).params


def jaxlogit_with_errors(X, y, _):
    import jaxlogit as jl

    fit = jl.fit(X, y)
    assert np.isfinite(fit.std_errors).all()
    return fit.params


def jaxlogit_proofs(X, y, _):
    """The seconds that a fit spends on Hessians, their factors and the bound that proves rank and existence."""
    from unittest import mock

    from timing import timed

    from jaxlogit._solvers import proof, sampling

    spent = []

    def clocked(owner, name):
        work = getattr(owner, name)

        def run(*arguments):
            result, seconds = timed(lambda: work(*arguments))
            spent.append(seconds)
            return result

        return mock.patch.object(owner, name, run)

    with clocked(sampling.Sampler, "measure"), clocked(proof, "distance_bound"):
        jaxlogit(X, y, None)
    return sum(spent)


def read_once(X, y, _):
    """The floor for any pass: one product by BLAS, on every core."""
    return X @ np.ones(X.shape[1])


def sklearn(X, y, tolerance, solver):
    from sklearn.linear_model import LogisticRegression

    return _params(LogisticRegression(C=np.inf, solver=solver, tol=tolerance, max_iter=10**5).fit(X, y))


def intelex(X, y, tolerance):
    from sklearnex.linear_model import LogisticRegression

    # With C=inf it would hand the work back to scikit-learn.
    return _params(LogisticRegression(C=1e12, tol=tolerance, max_iter=10**5).fit(X, y))


def glum(X, y, tolerance):
    from glum import GeneralizedLinearRegressor

    return _params(GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=tolerance).fit(X, y))


def statsmodels(X, y, tolerance):
    from statsmodels.discrete.discrete_model import Logit

    design = np.column_stack([np.ones(len(X)), X])
    model = Logit(y, design, check_rank=False, hasconst=True)
    return model.fit(tol=tolerance, disp=False, skip_hessian=True).params


@functools.cache
def _optax_loop():
    import jax
    import optax

    jax.config.update("jax_enable_x64", True)
    optimizer = optax.lbfgs()

    @jax.jit
    def run(X, y, tolerance):
        def loss(params):
            return optax.sigmoid_binary_cross_entropy(params[0] + X @ params[1:], y).mean()

        def step(carry):
            params, state = carry
            value, grad = optax.value_and_grad_from_state(loss)(params, state=state)
            updates, state = optimizer.update(grad, state, params, value=value, grad=grad, value_fn=loss)
            return optax.apply_updates(params, updates), state

        def unfinished(carry):
            count, grad = optax.tree.get(carry[1], "count"), optax.tree.get(carry[1], "grad")
            return (count == 0) | (abs(grad).max() > tolerance)

        start = jax.numpy.zeros(X.shape[1] + 1)
        return jax.lax.while_loop(unfinished, step, (start, optimizer.init(start)))[0]

    return run


def optax_lbfgs(X, y, tolerance):
    return np.asarray(_optax_loop()(X, y, tolerance))


def scaled(X, y, tolerance, fit):
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler()
    params = fit(scaler.fit_transform(X), y, tolerance)
    slopes = params[1:] / scaler.scale_
    return np.r_[params[0] - slopes @ scaler.mean_, slopes]


def _ladder(loosest, tightest):
    return [10.0**power for power in range(loosest, tightest - 1, -1)]


def _plain_and_scaled(fit, tolerances):
    return [(fit, tolerances), (functools.partial(scaled, fit=fit), tolerances)]


OWN = jaxlogit, jaxlogit_with_errors, jaxlogit_proofs
ESTIMATORS = "sklearn newton-cholesky", "sklearn lbfgs", "intelex", "glum"
# For each peer, its variants: a function, and tolerances from loose to tight.
PEERS = {
    "sklearn newton-cholesky": [(functools.partial(sklearn, solver="newton-cholesky"), _ladder(-2, -10))],
    "intelex": _plain_and_scaled(intelex, _ladder(0, -9)),
    "sklearn lbfgs": _plain_and_scaled(functools.partial(sklearn, solver="lbfgs"), _ladder(-4, -10)),
    "glum": [(glum, _ladder(-1, -9))],
    "statsmodels": [(statsmodels, _ladder(0, -8))],
    "optax.lbfgs": _plain_and_scaled(optax_lbfgs, _ladder(-4, -10)),
}
