"""`fit_many` and the bootstrap, against `fit`."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import simulate

import jaxlogit as jl

quiet = pytest.mark.filterwarnings("ignore::jaxlogit.SeparationWarning", "ignore::jaxlogit.CollinearityWarning")


def assert_like_fit(many, fit, X, y, **options):
    try:
        alone = jl.fit(X, y, **options)
    except ValueError:
        assert many.status[fit] == "failed"
        assert np.isnan(np.r_[many.params[fit], many.std_errors[fit], many.log_likelihood[fit]]).all()
        return
    assert many.status[fit] == alone.status
    assert_allclose(many.params[fit], alone.params, 1e-6, 1e-6)
    assert many.log_likelihood[fit] == pytest.approx(alone.log_likelihood, abs=1e-6)
    if not options.get("alpha"):
        assert_allclose(many.std_errors[fit], alone.std_errors, 1e-6)


@quiet
@pytest.mark.parametrize("stacked", ["X", "y", "weights", "offset", "X y weights offset"])
@pytest.mark.parametrize("options", [{}, {"intercept": False, "alpha": 0.1}])
def test_any_argument_may_be_stacked(x64, stacked, options):
    random, (X, y) = np.random.default_rng(0), simulate(11 * 80, 2, messy=True)
    stacks = {
        "X": X.reshape(11, 80, 2),
        "y": np.where(y, "yes", "no").reshape(11, 80),
        "weights": random.integers(0, 3, (11, 80)),
        "offset": random.normal(size=(11, 80)),
    }
    many = jl.fit_many(**{name: value if name in stacked else value[0] for name, value in stacks.items()}, **options)
    assert many.classes == ("no", "yes")
    for fit in range(11):
        assert_like_fit(
            many, fit, **{name: value[fit * (name in stacked)] for name, value in stacks.items()}, **options
        )


def test_each_fit_has_its_own_verdict():
    random = np.random.default_rng(1)
    X = np.concatenate([random.integers(-2, 3, (150, 12, 1)) + 1e8, random.random((150, 12, 1)) < 0.2], axis=2)
    y = X[..., 0] - 1e8 + 2 * random.normal(size=(150, 12)) > 0
    y[7] = True
    with pytest.warns(jl.SeparationWarning, match="of 150 fits"), pytest.warns(jl.CollinearityWarning):
        many = jl.fit_many(X, y)
    assert set(many.status) == {"converged", "separated", "failed"}
    with warnings.catch_warnings(action="ignore"):
        for fit in range(150):
            assert_like_fit(many, fit, X[fit], y[fit])
    loaded = pickle.loads(stored := pickle.dumps(many))
    assert b"jaxlogit._" not in stored
    assert repr(loaded) == repr(many)


def test_large_fits_and_frames():
    X, y = simulate(300_000, 2)
    many = jl.fit_many(pd.DataFrame(X, columns=["a", "b"]), np.array([y, 1 - y]))
    assert many.names == ["intercept", "a", "b"]
    assert np.abs((many.params - np.outer([1, -1], jl.fit(X, y).params)) / many.std_errors).max() < 2e-4


def test_bad_arguments():
    X, y = np.ones((3, 5, 2)), np.resize([0, 1], (3, 5))
    holed = np.where(np.arange(30).reshape(3, 5, 2) == 17, np.nan, X)
    for change, message in [
        ({"X": X[0], "y": y[0]}, "for a single fit, use fit"),
        ({"y": y[:2]}, "'X': 3, 'y': 2"),
        ({"y": y.T}, "Put the fits first"),
        ({"y": y * [[1], [1], [2]]}, "two labels"),
        ({"X": holed}, "In fit 1: X, column 1, has a missing value at row 3"),
        ({"X": np.where(np.isnan(holed), None, X)}, "In fit 1: X, column 1, has a missing value at row 3"),
        ({"weights": 1 - 2 * y}, "weights has -1 at row 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            jl.fit_many(**{"X": X, "y": y} | change)
    with pytest.raises(ValueError, match="penalised"):
        _ = jl.fit_many(X, y, alpha=1).std_errors


@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0.1}, {"firth": True}, {"sampling_weights": np.arange(60) % 4 + 0.5}]
)
def test_a_replicate_is_the_fit_of_drawn_rows(options):
    X, y = simulate(60, 2, signal=1.0)
    offset = np.sin(np.arange(60))
    replicates = jl.fit(X, y, offset=offset, **options).bootstrap(5, seed=3)
    for replicate, params in enumerate(replicates.params):
        rows = np.random.default_rng([3, replicate]).integers(60, size=60)
        drawn = {name: value[rows] if np.ndim(value) else value for name, value in options.items()}
        assert_allclose(params, jl.fit(X[rows], y[rows], offset=offset[rows], **drawn).params, 1e-6)


def test_its_spread_is_the_sandwich():
    X, y = simulate(900, 2, signal=1.0)
    clusters = np.arange(900) // 3
    for fit, options in [
        (jl.fit(X, y), {}),
        (jl.fit(X, y, weights=np.arange(900) % 5), {}),
        (jl.fit(X, y * 3, trials=3), {}),
        (jl.fit(X[clusters], y[clusters]), {"clusters": clusters}),
    ]:
        replicates, sandwich = fit.bootstrap(1500, **options), fit.robust(**options)
        assert_allclose(replicates.params.std(axis=0), sandwich.std_errors, 0.08)
        assert np.abs((replicates.conf_int(0.8) - sandwich.conf_int(0.8)).T / sandwich.std_errors).max() < 0.3
    with pytest.raises(ValueError, match="Pass the same clusters"):
        sandwich.bootstrap(10)


def test_intervals_count_separated_replicates():
    x, y = np.repeat([0, 1], 20), np.r_[np.arange(20) % 2, np.arange(20) > 0]
    replicates = jl.fit(x, y).bootstrap(100)
    assert replicates.separated == np.count_nonzero(replicates.params[:, 1] == np.inf) > 20
    with pytest.warns(jl.SeparationWarning, match=f"{replicates.separated} separated"):
        limits = replicates.conf_int()
    assert limits[1, 1] == np.inf
    assert_allclose(limits[0], np.quantile(replicates.params[:, 0], [0.025, 0.975]))
    with pytest.warns(jl.CollinearityWarning):
        collinear = jl.fit(np.c_[x, x], np.arange(40) % 3 == 0)
    assert np.isnan(collinear.bootstrap(9).conf_int()).all(axis=1).tolist() == [False, False, True]
