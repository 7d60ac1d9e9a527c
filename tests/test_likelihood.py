import inspect

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from references import simulate

import jaxlogit as jl

FUNCTIONS = [jl.nll, jl.log_likelihood, jl.gradient, jl.hessian, jl.analytic_gradient, jl.analytic_hessian]


def one_row(y):
    return lambda margin: jl.nll(margin[None], jnp.ones((1, 1)), np.array([y]))


@pytest.mark.parametrize("y", [1, 0, -1])
@pytest.mark.parametrize("margin", [0, 1e-12, -1e-12, 0.3, -2, 20, -20, 40, -40, 80, -80, 1000, -1000])
def test_value_slope_and_curvature_match_mpmath(x64, margin, y):
    sign, at = (1 if y == 1 else -1), jnp.asarray(float(margin))
    with mpmath.workdps(60):
        tail = mpmath.exp(-sign * mpmath.mpf(float(at)))
        value, slope, curvature = map(float, (mpmath.log1p(tail), -sign * tail / (1 + tail), tail / (1 + tail) ** 2))
    loss, rtol = one_row(y), 1e-14 if x64 else 2e-6
    np.testing.assert_allclose(loss(at), value, rtol=rtol)
    for mode in (jax.jacfwd, jax.jacrev):
        np.testing.assert_allclose(mode(loss)(at), slope, rtol=rtol)
        np.testing.assert_allclose(mode(mode(loss))(at), curvature, rtol=rtol)
    arguments = at[None], jnp.ones((1, 1)), np.array([y])
    for function in (jl.gradient, jl.analytic_gradient):
        np.testing.assert_allclose(function(*arguments), [slope], rtol=rtol)
    for function in (jl.hessian, jl.analytic_hessian):
        np.testing.assert_allclose(function(*arguments), [[curvature]], rtol=rtol)


def test_weights_offsets_and_probabilities_follow_the_textbook(x64):
    rng = np.random.default_rng(0)
    X, beta, y, weights, offset = rng.normal(size=(40, 3)), rng.normal(size=3), *rng.random((3, 40))
    p = 1 / (1 + np.exp(-X @ beta - offset))
    loss = -weights @ (y * np.log(p) + (1 - y) * np.log(1 - p))
    gradient, hessian = (weights * (p - y)) @ X, (X.T * weights * p * (1 - p)) @ X
    for function, expected in zip(FUNCTIONS, [loss, -loss, gradient, hessian, gradient, hessian], strict=True):
        with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
            result = function(beta, X, y, weights=weights, offset=offset)
        assert result.dtype == (np.float64 if x64 else np.float32)
        np.testing.assert_allclose(result, expected, rtol=1e-12 if x64 else 1e-4)


def test_codings_of_y_agree():
    X, y = simulate(30, 2)
    values = [jl.nll([0.3, -1], X, coded) for coded in (y, 2 * y - 1, y == 1, y.astype(np.uint8), y[:, None], list(y))]
    assert len(set(map(float, values))) == 1


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("y", [[1, 2, 1], [-1, 0, 1], [-1, 0.5, 1], [0, np.nan, 1]])
def test_other_codings_raise_or_give_nan_under_a_trace(function, y):
    beta, X, y = np.ones(2), np.ones((3, 2)), np.array(y)
    with pytest.raises(ValueError, match=r"y has .* at row 1"):
        function(beta, X, y)
    with pytest.raises(ValueError, match="row 1"):
        jax.jit(lambda beta: function(beta, X, y))(beta)
    assert np.isnan(jax.jit(function)(beta, X, y)).all()


def test_transformations_compose(x64):
    X, y = simulate(30, 2)
    betas = np.random.default_rng(0).normal(size=(5, 2))
    batched = jax.vmap(jax.jit(jax.grad(jl.nll)), (0, None, None))(betas, X, y)
    np.testing.assert_allclose(batched, [jl.analytic_gradient(beta, X, y) for beta in betas], rtol=1e-4)
    by_weight = jax.grad(lambda weights: jl.nll(betas[0], X, y, weights=weights))(np.ones(30))
    np.testing.assert_allclose(by_weight, np.logaddexp(0, -(2 * y - 1) * (X @ betas[0])), rtol=1e-5)


def test_evaluates_a_fit(x64):
    X, y = simulate(200, 2)
    fit = jl.fit(X, y)
    assert jl.log_likelihood(fit.coef, X, y, offset=fit.intercept) == pytest.approx(fit.log_likelihood, rel=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"beta": np.ones(3)}, "No intercept is added"),
        ({"y": np.ones(5)}, r"y has shape \(5,\)"),
        ({"weights": [1, -1, 1]}, "weights has -1 at row 1"),
        ({"offset": np.ones((3, 3))}, "offset has shape"),
        ({"y": ["a", "b", "a"]}, "y must be an array of real numbers"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jl.nll(**{"beta": np.ones(2), "X": np.ones((3, 2)), "y": np.ones(3)} | change)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_no_product_may_use_tf32_on_cuda(function):
    arguments = np.ones(2, np.float32), np.ones((3, 2), np.float32), np.ones(3, np.float32)
    text = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)


def test_help_shows_the_public_signature():
    assert list(inspect.signature(jl.gradient).parameters) == ["beta", "X", "y", "weights", "offset"]


@pytest.mark.parametrize("order", "CF")
def test_a_large_numpy_x_gives_what_a_jax_one_does(x64, order):
    random = np.random.default_rng(0)
    X, y = np.asarray(random.standard_normal((70_001, 30)), order=order), random.random(70_001) < 0.5
    beta = np.full(30, 0.1)
    np.testing.assert_array_equal(jl.gradient(beta, X, y), jl.gradient(beta, jnp.asarray(X), y))
