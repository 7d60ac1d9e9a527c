import jax
import numpy as np
import pytest
import statsmodels.api as sm
from references import T_ERRORS, T_PARAMS, T_X, T_Y, newton, simulate, with_ones
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

import jaxlogit as jl


def close(actual, expected, tolerance=1e-7):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def test_table_t(x64):
    fit = jl.fit(T_X, T_Y)
    assert (fit.status, fit.separation, fit.names, fit.classes) == ("converged", "none", ["intercept", "x0"], (0, 1))
    assert fit.params.dtype == np.float64
    assert jax.config.jax_enable_x64 == x64
    close(fit.params, T_PARAMS)
    close(fit.std_errors, T_ERRORS)
    close(fit.log_likelihood, 6 * np.log(0.75) + 2 * np.log(0.25))
    np.testing.assert_array_equal(fit.finite_params, fit.params)


@pytest.mark.parametrize("x", [T_X * 1e6, T_X * 1e-6, T_X * 1e150, T_X + 1e8, (T_X + 1e4).astype(np.float32)])
def test_units_and_shifts_do_not_matter(x):
    close(jl.fit(x, T_Y).predict_proba(x), 0.25 + T_X / 2)


def test_rare_events_as_weighted_rows():
    fit = jl.fit([0, 0, 1, 1], [1, 0, 1, 0], weights=[1, 99_999, 4, 99_996])
    close(fit.params, [-11.512915, 1.386324], 1e-6)


def test_weights_are_repeated_rows():
    fit = jl.fit(T_X, T_Y, weights=[3, 1, 1, 1, 1, 1, 1, 1])
    close(fit.params, [0, np.log(3)])
    close(fit.std_errors[1], np.sqrt(2))


@pytest.mark.parametrize("weight", [1e4, 1e-4, 1e18, 1e-18])
def test_the_scale_of_weights_does_not_change_estimates(weight):
    fit = jl.fit(T_X, T_Y, weights=np.full(8, weight))
    close(fit.params, T_PARAMS)
    if weight > 1:
        close(fit.std_errors * np.sqrt(weight), T_ERRORS)
    else:
        with pytest.raises(ValueError, match="sampling_weights"):
            _ = fit.std_errors


def test_trials():
    fit = jl.fit([0, 1, 5], [1, 3, 0], trials=[4, 4, 0])
    close(fit.params, T_PARAMS)
    close(fit.std_errors, T_ERRORS)
    close(fit.log_likelihood, 2 * np.log(4 * 0.25 * 0.75**3))


def test_probabilities():
    close(jl.fit([0, 1], [0.25, 0.75]).params, T_PARAMS)


@pytest.mark.parametrize("constant", [2, 1000])
def test_offset(constant):
    close(jl.fit(T_X, T_Y, offset=constant + T_X).params, T_PARAMS - [constant, 1], 1e-9)


@pytest.mark.parametrize("size", [10, 40, 1000])
def test_offsets_that_make_plain_newton_diverge(size):
    close(jl.fit(T_X, T_Y, offset=size * (2 * T_X - 1)).params, T_PARAMS + np.array([size, -2 * size]))


def test_intercept_alone():
    fit = jl.fit(np.empty((8, 0)), [1, 0, 0, 0, 1, 0, 0, 0])
    close(fit.params, [-np.log(3)])
    close(fit.std_errors, [np.sqrt(2 / 3)])


@pytest.mark.parametrize("seed", range(8))
def test_agrees_with_statsmodels(seed):
    rng = np.random.default_rng(seed)
    X, intercept = simulate(300, 3, seed, messy=True)[0], bool(seed % 2)
    trials, weights, offset = rng.integers(1, 6, 300), rng.integers(1, 4, 300), rng.normal(size=300)
    y = rng.binomial(trials, expit(X[:, 0] / X[:, 0].std() / 4 + offset))
    fit = jl.fit(X, y, trials=trials, weights=weights, offset=offset, intercept=intercept)
    rows = np.repeat(np.arange(300), weights)
    design, counts = (with_ones(X) if intercept else X)[rows], np.c_[y, trials - y][rows]
    peer = sm.GLM(counts, design, sm.families.Binomial(), offset=offset[rows]).fit(tol=1e-13)
    close(fit.params / peer.bse, peer.params / peer.bse)
    np.testing.assert_allclose(fit.covariance, peer.cov_params(), rtol=1e-6)
    np.testing.assert_allclose(fit.p_values, peer.pvalues, rtol=1e-5)
    np.testing.assert_allclose(fit.conf_int(0.9), peer.conf_int(0.1), rtol=1e-6)
    close(fit.log_likelihood, peer.llf, 1e-11)


@pytest.mark.parametrize("rows", [300, 40_000])
def test_sampling_weights_give_the_sandwich(rows):
    X, y = simulate(rows, 3)
    weights, design = np.random.default_rng(0).exponential(size=rows), with_ones(X)
    fit = jl.fit(X, y, sampling_weights=weights)
    p = expit(design @ fit.params)
    bread, scores = np.linalg.inv((design.T * weights * p * (1 - p)) @ design), design.T * weights * (y - p)
    assert newton(X, y, fit.params, weights)[0] < 1e-4
    np.testing.assert_allclose(fit.covariance, bread @ scores @ scores.T @ bread, rtol=1e-8)


@pytest.mark.filterwarnings("ignore:.C. was deprecated:FutureWarning")  # scikit-learn before 1.10 has only C
@pytest.mark.parametrize("C", [0.01, 1, 1000])
def test_ridge_on_breast_cancer_equals_scikit_learn(C):
    X, y = load_breast_cancer(return_X_y=True)
    fit = jl.fit(X, y, alpha=1 / (C * len(y)))
    peer = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-13).fit(X, y)
    close(fit.params, np.r_[peer.intercept_, peer.coef_[0]], 1e-6)
    close(fit.log_likelihood, -np.logaddexp(0, -(2 * y - 1) * peer.decision_function(X)).sum())
    assert (fit.status, fit.separation) == ("converged", None)
    with pytest.raises(ValueError, match="penalised"):
        fit.conf_int()


def test_the_ridge_counts_weights_and_trials():
    close(jl.fit([0, 1], [1, 3], trials=4, weights=[2, 2], alpha=0.3).params, jl.fit(T_X, T_Y, alpha=0.3).params)


@pytest.mark.parametrize("alpha", [1, 1e-9])
def test_a_ridge_shares_a_repeated_column(alpha):
    close(jl.fit(np.c_[T_X, T_X], T_Y, alpha=alpha).coef, [jl.fit(T_X, T_Y, alpha=alpha / 2).coef[0] / 2] * 2, 1e-6)


def test_a_ridge_with_more_columns_than_rows():
    X, y = simulate(40, 300)
    assert newton(X, y, jl.fit(X, y, alpha=0.01).params, alpha=0.01)[0] < 1e-7


@pytest.mark.parametrize("rows", [300, 40_000])
def test_the_start_does_not_matter(rows):
    X, y = simulate(rows, 3, messy=True)
    fit = jl.fit(X, y)
    again = jl.fit(X, y, init=fit.params)
    assert len(again.history.step) == 1
    np.testing.assert_array_equal(again.params, fit.params)
    assert newton(X, y, jl.fit(X, y, init=np.full(4, 1e4)).params)[0] < 1e-4


@pytest.mark.parametrize("rows", [300, 40_000])
@pytest.mark.parametrize("intercept", [True, False])
def test_running_out_of_steps_raises_with_the_last_iterate(rows, intercept):
    with pytest.raises(jl.ConvergenceError, match="max_iterations") as caught:
        jl.fit(*simulate(rows, 3), max_iterations=1, intercept=intercept)
    assert caught.value.params.shape == (3 + intercept,)


@pytest.mark.parametrize(("rows", "other_rows"), [(300, 777), (51_000, 52_345)])
def test_new_labels_alpha_or_a_similar_row_count_compile_nothing(compilations, rows, other_rows):
    jl.fit(*simulate(rows, 13))
    assert compilations
    compilations.clear()
    jl.fit(*simulate(rows, 13, seed=1), alpha=0.1)
    jl.fit(*simulate(other_rows, 13, seed=2), intercept=False)
    assert not compilations


def test_history_is_the_path_of_the_mean_loss():
    X, y = simulate(300, 3, messy=True)
    fit = jl.fit(X, y)
    losses = np.logaddexp(0, -(2 * y - 1) * (fit.history.params @ with_ones(X).T)).mean(axis=1)
    close(fit.history.loss, losses, 1e-12)
    close(fit.history.params[-1], fit.params, 1e-12)


def test_strict_jax_settings_are_tolerated_and_kept():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"), jax.debug_nans(True):
        with pytest.warns(jl.CollinearityWarning):
            close(jl.fit(np.c_[T_X, T_X], T_Y).params[:2], T_PARAMS)
        assert jax.config.jax_numpy_rank_promotion == "raise"
