import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose
from references import T_PARAMS, T_X, T_Y, newton, separation, simulate, with_ones

import jaxlogit as jl


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e6, 0), (1e-6, 0), (1, 1e4)])
def test_table_t(x64, scale, shift):
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        beta, converged, iterations = jax.jit(jl.solve)(with_ones(T_X * scale + shift), 2 * T_Y - 1)
    assert converged
    assert 0 < iterations < 10
    assert beta.dtype == (np.float64 if x64 else np.float32)
    assert beta[1] * scale == pytest.approx(T_PARAMS[1], rel=1e-9 if x64 else 3e-3 if shift else 1e-5)


@pytest.mark.parametrize(("rows", "columns", "alpha"), [(60, 3, 0), (20, 40, 0.01), (3000, 30, 0), (300_000, 4, 0)])
@pytest.mark.parametrize("messy", [False, True])
def test_reaches_the_optimum(x64, rows, columns, alpha, messy):
    X, y = simulate(rows, columns, messy=messy, signal=1.0)
    A, options = (
        np.float32(with_ones(X)),
        {"weights": np.arange(rows) % 3, "offset": np.float32(np.sin(np.arange(rows)))},
    )
    solution = jl.solve(A.astype(float), y, alpha=alpha, **options)
    distance, _ = newton(A, y, np.asarray(solution.beta, float), alpha=alpha, intercept=False, **options)
    assert solution.converged
    assert distance < (1e-7 if x64 else 2e-3)


def test_converges_exactly_when_an_estimate_exists(x64):
    random = np.random.default_rng(0)
    X = np.concatenate(
        [np.ones((300, 14, 1)), random.integers(-2, 3, (300, 14, 2)), random.random((300, 14, 1)) < 0.2], 2
    )
    y = (X[..., 1] + 2 * random.normal(size=(300, 14)) > 0) * 1.0
    solutions = jax.vmap(jl.solve)(X, y)
    exists = [np.linalg.matrix_rank(A) == 4 and not separation(A, b)[0].any() for A, b in zip(X, y, strict=True)]
    assert 50 < sum(exists) < 250
    assert solutions.converged.tolist() == exists
    assert (
        np.isfinite(solutions.beta).all(axis=1).tolist() == np.isfinite(solutions.beta).any(axis=1).tolist() == exists
    )
    assert jax.vmap(lambda A, b: jl.solve(A, b, alpha=1e-4))(X, y).converged.all()


def test_no_number_without_an_optimum(x64):
    X, y = simulate(5000, 2)
    for A in (np.c_[X, X @ [0.3, 0.7]], np.c_[X, 0 * y], np.c_[X, y * (X[:, 0] > 2.5)], np.where(X > 3, np.nan, X)):
        assert not jl.solve(A, y).converged
        assert np.isnan(jax.grad(lambda offset, A=A: jl.solve(A, y, offset=offset).beta[0])(0.0))
    for options in ({"alpha": -0.1}, {"weights": -1.0}, {"y": y + 1}):
        with pytest.raises(ValueError, match=next(iter(options))):
            jl.solve(**{"X": X, "y": y} | options)
        assert np.isnan(jax.jit(jl.solve)(**{"X": X, "y": y} | options).beta).all()


def test_derivatives_in_every_argument():
    X, y = simulate(40, 3)

    def beta(X, y, weights, offset, alpha):
        return jl.solve(X, y, weights=weights, offset=offset, alpha=alpha).beta

    with jax.enable_x64(True):
        check_grads(jax.jit(beta), (X, 0.1 + 0.8 * y, 1 + X[:, 0] ** 2, X[:, 1] / 3, 0.05), order=2, eps=1e-5)


def test_influence_is_the_inverse_hessian_times_the_score(x64):
    X, y = simulate(200, 3)
    A, fit = with_ones(X), jl.fit(X, y)
    influence = jax.jacrev(lambda weights: jl.solve(A, y, weights=weights).beta)(jnp.ones(200))
    assert_allclose(influence, fit.covariance @ A.T * (y - fit.predict_proba(X)), atol=1e-8 if x64 else 1e-6)


def test_long_data_goes_by_blocks(x64):
    X, y = simulate(40_003, 3, messy=True)
    assert newton(X, y, np.asarray(jl.solve(with_ones(X), y).beta, np.float64))[0] < (1e-6 if x64 else 1e-2)
