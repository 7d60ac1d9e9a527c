"""Profile intervals and grids, against refits by statsmodels and SciPy."""

import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from references import T_X, T_Y, least_loss, simulate, with_ones
from scipy.stats import chi2
from sklearn.datasets import make_blobs

import jaxlogit as jl

pytestmark = pytest.mark.filterwarnings("ignore::jaxlogit.SeparationWarning")


def assert_limits(fit, A, y, level=0.95, tolerance=1e-6, **options):
    limits = fit.conf_int(level, "profile")
    for entry, end in zip(*np.nonzero(np.isfinite(limits)), strict=True):
        rise = least_loss(A, y, {entry: limits[entry, end]}, [fit.finite_params], **options) + fit.log_likelihood
        assert 2 * rise == pytest.approx(chi2.ppf(level, 1), abs=tolerance)
    return limits


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e6, 0), (1e-6, 0), (1, 1e8)])
def test_table_t(x64, scale, shift):
    limits = jl.fit(T_X * scale + shift, T_Y).conf_int(method="profile")
    assert_allclose(limits[1] * scale, [-0.738614, 6.037823], atol=1e-6)
    if shift:
        assert_allclose(limits[0], -shift * limits[1, ::-1], 1e-6)


@pytest.mark.parametrize(("rows", "columns", "level"), [(25, 3, 0.999), (3000, 25, 0.5), (40_000, 3, 0.95)])
def test_the_deviance_rises_by_the_quantile(rows, columns, level):
    X, y = simulate(rows, columns, signal=1.0)
    X[:, 0] = np.arange(rows) < 9  # a rare level is far from quadratic at any size
    y[:9] = np.arange(9) > 0
    options = {"weights": 1 + np.arange(rows) % 2, "offset": np.cos(np.arange(rows))}
    fit = jl.fit(X + 2, y, **options)
    limits = assert_limits(fit, with_ones(X + 2), y, level, 1e-6 if rows < 10_000 else 2e-4, **options)
    assert (np.sign(limits - fit.params[:, None]) == [-1, 1]).all()


def test_without_an_intercept():
    X, y = simulate(40, 2)
    assert np.isfinite(assert_limits(jl.fit(X, y, intercept=False), X, y)).all()
    assert np.isfinite(assert_limits(jl.fit(X[:, :1], y, intercept=False), X[:, :1], y)).all()


@pytest.mark.parametrize("copies", [1, 3000])
def test_separation_leaves_one_finite_end(copies):
    x, y = np.tile(T_X, copies), np.tile([0, 1, 0, 1, 1, 1, 1, 1], copies)
    limits = assert_limits(jl.fit(x, y), with_ones(x), y, tolerance=2e-4)
    assert np.isfinite(limits).tolist() == [[True, True], [True, False]]
    assert limits[1, 1] == np.inf


def test_complete_separation():
    x, y = np.array([2.0, -2]), np.array([1, 0])
    lower = -np.log(np.expm1(chi2.ppf(0.95, 1) / 4)) / 2
    assert_allclose(jl.fit(x, y, intercept=False).conf_int(method="profile"), [[lower, np.inf]], 1e-7)
    limits = assert_limits(jl.fit(x, y), with_ones(x), y)
    assert limits[0].tolist() == [-np.inf, np.inf]  # any intercept leaves the rows separable


@pytest.mark.parametrize("seed", range(25))
def test_small_random_problems(seed):
    X, y = simulate(12, 2, seed=seed, shift=0, signal=3)
    fit = jl.fit(X, y)
    limits = assert_limits(fit, with_ones(X), y, tolerance=1e-5)
    assert not np.isnan(limits).any()
    assert np.isfinite(limits[np.isfinite(fit.params)]).all()


@pytest.mark.parametrize(("rows", "axes"), [(60, (0, 2)), (60, (3, 1)), (70_000, (2, 0))])
def test_a_profile_grid(rows, axes):
    X, y = simulate(rows, 3, signal=1.0)
    X[:, 1] += X[:, 0] + 1
    fit = jl.fit(X, y)
    first, second = ([fit.params[axis] - 2 * fit.std_errors[axis], fit.params[axis], 4.0] for axis in axes)
    expected = [
        [-least_loss(with_ones(X), y, dict(zip(axes, (one, other), strict=True)), [fit.params]) for one in first]
        for other in second
    ]
    for at in (fit, jl.train(X, y, optax.sgd(0.1), steps=1)):
        grid = jl.likelihood_grid(X, y, first, second, at=at, axes=axes, profile=True)
        assert_allclose(grid.log_likelihood, expected, rtol=1e-9)
        assert (grid.maximum, grid.axes) == (pytest.approx(fit.log_likelihood), axes)


def test_a_profile_far_out_on_separated_data():
    X, y = make_blobs(n_samples=300, n_features=2, centers=2, cluster_std=1.7, random_state=42)
    values = np.linspace(-50, 50, 6)
    grid = jl.likelihood_grid(X, y, values, values, at=jl.fit(X, y), axes=(1, 2), profile=True)
    for (down, across), found in np.ndenumerate(grid.log_likelihood):
        margins = X @ [values[across], values[down]]
        low, high = -1e4, 1e4
        for _ in range(70):  # the intercept at which the probabilities sum to the events
            middle = (low + high) / 2
            low, high = (middle, high) if np.sum(0.5 + np.tanh((margins + middle) / 2) / 2 - y) < 0 else (low, middle)
        assert found == pytest.approx(-np.logaddexp(0, (1 - 2 * y) * (margins + low)).sum(), rel=1e-9, abs=1e-7)
    assert grid.maximum == 0


def test_only_a_profile_of_a_likelihood_has_a_maximum():
    X, y = simulate(50, 2)
    assert jl.likelihood_grid(X, y, [0], [0]).maximum is None
    assert jl.likelihood_grid(X, y, [0], [0], profile=True, weights=0.5).maximum is None
    grid = jl.likelihood_grid(X, y, [0], [0], profile=True)
    assert grid.maximum == pytest.approx(jl.fit(X, y, intercept=False).log_likelihood)
    with pytest.warns(jl.CollinearityWarning):
        fit = jl.fit(X[:, [0, 1, 1]], y)
    with pytest.raises(ValueError, match="'x2', which other columns determine"):
        jl.likelihood_grid(X[:, [0, 1, 1]], y, [0], [0], at=fit, axes=(1, 3), profile=True)
