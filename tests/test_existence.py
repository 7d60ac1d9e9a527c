"""Separation and collinearity."""

import numpy as np
import pandas as pd
import pytest
from references import T_ERRORS, T_PARAMS, T_X, T_Y, newton, separation, simulate, with_ones
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, make_blobs

import jaxlogit as jl

INF, NAN = np.inf, np.nan


def separated_fit(*arguments, **options):
    with pytest.warns(jl.SeparationWarning, match="ridge"):
        fit = jl.fit(*arguments, **options)
    assert fit.status == "separated"
    return fit


def limits_of(fit):
    return np.where(np.isfinite(fit.params), 0, fit.params)


@pytest.mark.parametrize("x", [T_X, T_X * 1e-9, T_X + 1e8])
def test_complete(x):
    fit = separated_fit(x, T_X)
    assert (fit.separation, fit.log_likelihood, list(fit.params)) == ("complete", 0, [-INF, INF])
    assert np.isnan(fit.std_errors).all()
    np.testing.assert_allclose(fit.predict_proba(x), T_X, atol=1e-6)


def test_quasi_complete():
    fit = separated_fit(pd.DataFrame({"dose": T_X}), [0, 1, 0, 1, 1, 1, 1, 1])
    assert fit.separation == "quasi"
    np.testing.assert_allclose(fit.params, [0, INF], atol=1e-9)
    np.testing.assert_allclose(fit.std_errors, [1, NAN])
    assert fit.log_likelihood == pytest.approx(4 * np.log(0.5))
    assert "'dose' (+inf)" in str(fit.summary())


def test_two_rows_without_an_intercept():
    assert list(separated_fit([2, -2], ["男", "女"], intercept=False).params) == [INF]


def test_a_sign_that_the_data_leaves_open_is_nan():
    np.testing.assert_array_equal(separated_fit([-2, -1, 1, 2], [0, 0, 1, 1]).params, [NAN, INF])


def test_rows_that_hold_both_classes_are_ties():
    fit = separated_fit([0, 1, 2], [0, 2, 4], trials=4)
    assert (fit.separation, list(fit.params)) == ("quasi", [-INF, INF])
    assert fit.log_likelihood == pytest.approx(np.log(6 / 16))


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-8])
def test_a_narrow_gap_is_told_from_a_narrow_overlap(gap):
    y = [0, 0, 0, 1, 1, 1]
    assert separated_fit([1, 2, 3, 3 + gap, 4, 5], y).separation == "complete"
    assert separated_fit([1, 2, 3, 3, 4, 5], y).separation == "quasi"
    assert jl.fit([1, 2, 3, 3 - gap, 4, 5], y).separation == "none"


@pytest.mark.parametrize("intercept", [True, False])
def test_separable_data_sets(intercept):
    blobs = make_blobs(n_samples=300, n_features=2, centers=2, cluster_std=1.7, random_state=42)
    for X, y in (blobs, load_breast_cancer(return_X_y=True)):
        fit = separated_fit(X, y, intercept=intercept)
        assert fit.separation == "complete"
        np.testing.assert_array_equal(limits_of(fit), separation(with_ones(X / X.std(0))[:, 1 - intercept :], y)[1])
        np.testing.assert_array_equal(fit.predict(X), y)


@pytest.mark.filterwarnings("ignore::jaxlogit.SeparationWarning", "ignore::jaxlogit.CollinearityWarning")
def test_verdicts_match_linear_programmes_whatever_the_order_and_units():
    verdicts = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        shape = rng.integers(4, 40), rng.choice([1, 3, 5])
        X = [rng.normal(size=shape), rng.integers(0, 2, shape), rng.integers(-2, 3, shape)][seed % 3]
        y = 1.0 * (rng.random(len(X)) < expit(X @ rng.normal(size=shape[1]) * rng.choice([0, 1, 4])))
        y[:2], weights, offset = [0, 1], rng.integers(1, 4, len(X)), rng.normal(size=len(X))
        design, kept = with_ones(X), []
        for column in range(design.shape[1]):
            kept += [column] * int(np.linalg.matrix_rank(design[:, [*kept, column]]) > len(kept))
        expected = np.full(design.shape[1], NAN)
        separated, expected[kept] = separation(design[:, kept], y)
        verdicts.append("complete" if separated.all() else "quasi" if separated.any() else "none")

        units, order = 10 ** rng.uniform(-6, 6, shape[1]), rng.permutation(len(X))
        fit = jl.fit(X, y, weights=weights, offset=offset)
        other = jl.fit((X * units)[order], y[order], weights=weights[order], offset=offset[order])
        for result in (fit, other):
            assert result.separation == verdicts[-1], seed
            np.testing.assert_array_equal(limits_of(result), expected, str(seed))
        np.testing.assert_allclose(other.finite_params * np.r_[1, units], fit.finite_params, rtol=1e-5, atol=1e-5)
        reached = -weights @ np.logaddexp(0, -(2 * y - 1) * (design @ fit.finite_params + offset))
        assert -1e-9 < fit.log_likelihood - reached < 1e-6, seed
    assert min(map(verdicts.count, ["none", "quasi", "complete"])) > 30


@pytest.mark.parametrize("rows", [[7], [5, 20_000], slice(None, None, 9)])
def test_large_quasi_separation_leaves_the_other_estimates(rows):
    X, y = simulate(100_000, 5, messy=True)
    flag = np.zeros(len(y))
    flag[np.flatnonzero(y == 0)[rows]] = 1
    fit = separated_fit(np.c_[X, flag], y)
    assert (fit.separation, fit.params[-1]) == ("quasi", -INF)
    distance, errors = newton(X[flag == 0], y[flag == 0], fit.params[:-1])
    assert distance < 1e-4
    np.testing.assert_allclose(fit.std_errors[:-1], errors, rtol=1e-6)


def test_large_complete_separation_and_one_row_that_ends_it():
    X = simulate(100_000, 5)[0]
    y = X @ [1, -1, 2, 0, 0] > 0.5
    fit, backwards = separated_fit(X, y), separated_fit(X[::-1] * 1000, y[::-1])
    assert (fit.separation, list(fit.params[:4])) == ("complete", [-INF, INF, -INF, INF])
    np.testing.assert_allclose(backwards.decision_function(X * 1000), fit.decision_function(X), rtol=1e-5)
    assert np.logaddexp(0, -(2 * y - 1) * fit.decision_function(X)).sum() < 1e-6
    y[77_777] ^= True
    assert newton(X, 1.0 * y, jl.fit(X, y).params)[0] < 1e-4


def test_more_columns_than_rows():
    X, y = simulate(20, 40)
    with pytest.warns(jl.CollinearityWarning), pytest.warns(jl.SeparationWarning):
        fit = jl.fit(X, y)
    assert not np.isfinite(fit.params).any()
    np.testing.assert_array_equal(fit.predict(X), y)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (1 - T_X, "determined by 'intercept', 'x0'"),
        (3 * T_X, "determined by 'x0'\\."),
        (0 * T_X, "zero in every row"),
        (np.full(8, 7.0), "determined by 'intercept'\\."),
        (np.array([0.3, 0.1 + 0.2] * 4), "determined by 'intercept'\\."),
    ],
)
def test_a_collinear_column_is_named_and_nan(column, cause):
    with pytest.warns(jl.CollinearityWarning, match=f"'x1' is {cause}") as caught:
        fit = jl.fit(np.c_[T_X, column], T_Y)
    assert caught[0].filename == __file__
    assert (fit.status, fit.separation, fit.finite_params[2]) == ("converged", "none", 0)
    np.testing.assert_allclose(fit.params, [*T_PARAMS, NAN])
    np.testing.assert_allclose(fit.std_errors, [*T_ERRORS, NAN])


@pytest.mark.parametrize("rows", [200, 100_000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_collinearity_up_to_rounding(rows, dtype):
    X, y = simulate(rows, 4)
    X = (X + 5).astype(dtype)
    with pytest.warns(jl.CollinearityWarning, match="'x2' is determined by 'x0', 'x1'\\."):
        fit = jl.fit(np.insert(X, 2, X[:, 0] / 3 + X[:, 1] * 7, axis=1), y)
    assert newton(X, y, np.delete(fit.params, 3))[0] < 1e-4


def test_two_rows_in_many_break_a_dependency():
    X, y = simulate(100_000, 4)
    copy = X[:, 0].copy()
    copy[[np.flatnonzero(y == 0)[9], np.flatnonzero(y == 1)[9]]] += 1
    assert newton(np.c_[X, copy], y, jl.fit(np.c_[X, copy], y).params)[0] < 1e-4


def test_rows_without_weight_do_not_count():
    X, y = np.c_[np.r_[T_X, 1e300], np.r_[np.zeros(8), 1]], np.r_[T_Y, 0]
    with pytest.warns(jl.CollinearityWarning, match="'x1'"):
        np.testing.assert_allclose(jl.fit(X, y, weights=[1] * 8 + [0]).params, [*T_PARAMS, NAN])
    assert separated_fit([0, 1, 2, 3], [0, 1, 1, 0], weights=[1, 1, 1, 0]).separation == "complete"
