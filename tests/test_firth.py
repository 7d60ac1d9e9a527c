import numpy as np
import pytest
from firthmodels import FirthLogisticRegression
from numpy.testing import assert_allclose
from references import T_X, least_loss, loss_and_gradient, simulate, with_ones
from scipy.special import expit
from scipy.stats import chi2
from sklearn.datasets import load_breast_cancer, load_iris

import jaxlogit as jl


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e6, 0), (1e-6, 0), (1, 1e8)])
@pytest.mark.parametrize(("y", "odds_ratio"), [(T_X, 81), ([0, 1, 0, 1, 1, 1, 1, 1], 9)])
def test_half_is_added_to_each_cell_of_a_table(x64, y, odds_ratio, scale, shift):
    fit = jl.fit(T_X * scale + shift, y, firth=True)
    assert fit.coef[0] * scale == pytest.approx(np.log(odds_ratio), rel=1e-8)
    assert (fit.status, fit.separation) == ("converged", None)


@pytest.mark.parametrize(("rows", "columns"), [(40, 2), (2000, 100), (30_000, 3)])
def test_agrees_with_firthmodels(rows, columns):
    X, y = simulate(rows, columns, signal=1.0)
    X[:, 0] = (np.arange(rows) < 9) * y  # separates
    fit = jl.fit(X, y, firth=True)
    theirs = FirthLogisticRegression(backend="numpy", gtol=1e-9, xtol=1e-9, max_iter=200).fit(X, y)
    errors, tolerance = np.roll(theirs.bse_, 1), 1e-7 if rows < 10_000 else 1e-4
    assert np.max(np.abs(fit.params - np.r_[theirs.intercept_, theirs.coef_]) / errors) < tolerance
    assert_allclose(fit.std_errors, errors, tolerance)
    assert fit.log_likelihood == pytest.approx(-loss_and_gradient(fit.params, with_ones(X), y)[0])
    if columns < 10:
        table, limits = fit.summary(), np.roll(theirs.conf_int(method="pl", tol=1e-9, max_iter=200), 1, axis=0)
        assert np.max(np.abs(np.c_[table.lower, table.upper] - limits) / errors[:, None]) < 1e-4
        theirs.lrt()
        assert_allclose(table.p_value, np.roll(theirs.lrt_pvalues_, 1), 1e-5, 1e-100)


def test_weights_trials_offsets_and_collinear_columns():
    X, y = simulate(30, 2, signal=9)
    counts, offset = 1 + np.arange(30) % 3, np.sin(np.arange(30))
    rows = np.repeat(np.arange(30), counts)
    repeated = jl.fit(X[rows], y[rows], offset=offset[rows], firth=True)
    assert np.abs(loss_and_gradient(repeated.params, with_ones(X), y, counts, offset, firth=True)[1]).max() < 1e-7
    with pytest.warns(jl.CollinearityWarning):
        extra = jl.fit(np.c_[X, X[:, 0] + 1], y, weights=counts, offset=offset, firth=True)
    for fit in (extra, jl.fit(X, y * counts, trials=counts, offset=offset, firth=True)):
        assert_allclose(fit.summary().to_frame()[:3], repeated.summary().to_frame(), 1e-6)
    assert extra.summary().to_frame().iloc[3].isna().all()


def test_a_limit_does_not_rest_on_a_local_maximum():
    """On these data, following the maximum out from the estimate ends short of the upper limit for width."""
    iris = load_iris()
    A, y = with_ones(iris.data[:, :2]), (iris.target == 0) * 1
    fit = jl.fit(A[:, 1:], y, firth=True)
    starts = fit.params * np.random.default_rng(0).uniform(0, 8, (12, 1)) + [5, 0, 0] * np.arange(12)[:, None]
    least = loss_and_gradient(fit.params, A, y, firth=True)[0]
    assert least_loss(A, y, {}, starts, firth=True) == pytest.approx(least, abs=1e-9)
    rise = least_loss(A, y, {2: fit.conf_int(method="profile")[2, 1]}, starts, firth=True) - least
    assert 2 * rise == pytest.approx(chi2.ppf(0.95, 1), abs=1e-5)


@pytest.mark.parametrize("outlier", [1e3, 1e9])
def test_an_outlier_makes_two_maxima_and_the_higher_is_found(outlier):
    x, y = simulate(40, 1, signal=1.5)
    x[0], y[0] = outlier * np.sign(np.corrcoef(x[:, 0], y)[0, 1]), 1
    fit, A = jl.fit(x, y, firth=True), with_ones(x)
    slopes = np.outer([-1, 1], np.geomspace(1e-11, 10, 400)).ravel()
    lowest = min(loss_and_gradient(np.array([a, b]), A, y, firth=True)[0] for a in (-1, -0.5, 0) for b in slopes)
    assert loss_and_gradient(fit.params, A, y, firth=True)[0] <= lowest


def test_breast_cancer_which_is_separable():
    X, y = load_breast_cancer(return_X_y=True)
    fit, A = jl.fit(X, y, firth=True), with_ones(X)
    root = A * np.sqrt(expit(A @ fit.params) * expit(-A @ fit.params))[:, None]
    gradient = loss_and_gradient(fit.params, A, y, firth=True)[1]
    assert np.linalg.norm(np.linalg.solve(np.linalg.qr(root, mode="r").T, gradient)) < 1e-7


def test_a_nested_model_is_tested_under_the_larger_penalty():
    X, y = simulate(50, 3)
    larger, A = jl.fit(X, y, firth=True), with_ones(X)
    test = larger.lr_test(jl.fit(X[:, 1] * 5 + 1, y, firth=True))
    rise = least_loss(A, y, {1: 0, 3: 0}, [], firth=True) - least_loss(A, y, {}, [], firth=True)
    assert (test.statistic, test.df) == (pytest.approx(2 * rise, abs=1e-7), 2)


@pytest.mark.parametrize("option", ["alpha", "sampling_weights"])
def test_options_without_meaning(option):
    with pytest.raises(ValueError, match=f"firth and {option}"):
        jl.fit(T_X, T_X, firth=True, **{option: 1.0})
