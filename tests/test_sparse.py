import tracemalloc
import warnings

import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from references import assert_same_fit, penalised_distance
from scipy import sparse
from scipy.special import expit

import jaxlogit as jl


def simulate(rows, columns, entries=4):
    random = np.random.default_rng(0)
    places = np.repeat(np.arange(rows), entries), random.integers(columns, size=rows * entries)
    X = sparse.coo_array((random.normal(1, 1, rows * entries), places), shape=(rows, columns))  # with duplicates
    return X, random.random(rows) < expit(X @ random.normal(size=columns) / 2)


@pytest.mark.parametrize("form", [sparse.coo_array, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("rows", [200, 20_000])
def test_the_same_as_dense(form, rows):
    X, y = simulate(rows, 12)
    X, dense = form(X), X.toarray()
    before = X.data.copy()
    for options in ({}, {"alpha": 0.01}, {"alpha": 0.003, "l1_ratio": 1, "standardize": True, "offset": 0.5}):
        fit = jl.fit(X, y, **options)
        assert_same_fit(fit, jl.fit(dense, y, **options))
        assert_allclose(fit.predict_proba(X, 0), fit.predict_proba(dense, 0))
    np.testing.assert_array_equal(X.data, before)


def test_statistics_and_verdicts():
    X, y = simulate(20_000, 5, 2)
    dense = np.c_[X.toarray(), 1e8 + np.arange(20_000) % 7]
    fits = [jl.fit(held, y, weights=np.arange(20_000) % 3) for held in (sparse.csr_array(dense), dense)]
    for statistic in (
        lambda fit: fit.robust("HC3").std_errors,
        lambda fit: fit.leverage(),
        lambda fit: fit.marginal_effects().std_error,
        lambda fit: fit.conf_int(method="profile")[1],
        lambda fit: fit.bootstrap(2).params[:, 1],
    ):
        assert_allclose(*map(statistic, fits), 1e-4)
    dense = np.c_[X.toarray(), y * (np.arange(20_000) < 9), X.toarray()[:, 0]]
    with warnings.catch_warnings(action="ignore"):
        assert_same_fit(jl.fit(sparse.csr_array(dense), y), jl.fit(dense, y))


@pytest.mark.parametrize(("alpha", "l1_ratio"), [(1e-4, 0), (1e-7, 0), (2e-4, 1), (1e-4, 0.5)])
def test_without_a_hessian(alpha, l1_ratio):
    X, y = simulate(3000, 1600, 8)
    fit = jl.fit(X, y, alpha=alpha, l1_ratio=l1_ratio)
    assert penalised_distance(X.toarray(), y, fit.params, alpha, l1_ratio) < 1e-7


def test_a_wide_matrix_is_never_dense():
    X, y = simulate(20_000, 200_000)  # 32 GB if it were
    tracemalloc.start()
    fits = [jl.fit(X, y, alpha=1e-4), jl.fit_path(X, y, alphas=3, min_ratio=0.3)[2]]
    several = jl.fit_multinomial(X, y + np.arange(20_000) % 2, alpha=1e-3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e8
    assert_allclose(X.T @ (y - fits[0].predict_proba(X)), 2 * fits[0].coef, atol=1e-4)
    assert np.abs(X.T @ (y - fits[1].predict_proba(X))).max() == pytest.approx(20_000 * fits[1].alpha, rel=1e-4)
    assert_allclose(
        X.T @ (np.eye(3)[y + np.arange(20_000) % 2] - several.predict_proba(X)), 20 * several.coef.T, atol=1e-3
    )
    with pytest.raises(ValueError, match="at most 10,000"):
        jl.fit(X, y)


def test_errors():
    X, y = simulate(50, 4)
    with pytest.raises(TypeError, match="train takes only dense"):
        jl.train(X, y, optax.sgd(0.1), steps=1)
    X.data[29] = np.nan
    with pytest.raises(ValueError, match=f"column {X.col[29]}, has a missing value at row 7"):
        jl.fit(X, y)


def test_a_lasso_with_thousands_of_dependent_columns():
    X, y = simulate(4000, 40_000)  # many columns have one entry, in a row that they share
    fit = jl.fit(X, y, alpha=3e-5, l1_ratio=1)
    pulls = X.T @ (y - fit.predict_proba(X)) / (4000 * 3e-5)
    assert np.count_nonzero(fit.coef) > 3000
    assert_allclose(pulls[fit.coef != 0], np.sign(fit.coef[fit.coef != 0]), 1e-6)
    assert np.abs(pulls).max() < 1 + 1e-6
