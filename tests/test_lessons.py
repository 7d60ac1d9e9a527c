"""Every number of the first two notebooks, through the public interface."""

import jax
import numpy as np
import optax
import pytest
from references import separation, with_ones
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.datasets import load_breast_cancer, make_blobs

import jaxlogit as jl

BLOBS, LABELS = make_blobs(n_samples=300, n_features=2, centers=2, cluster_std=1.7, random_state=42)
REPORTED = np.array([41.075, -13.252])  # where a tutorial's clipped fit stopped
HEIGHTS, SEXES, CODES = np.array([162.0, 158.0]) - 160, ["男", "女"], np.array([1, 0])
SGD, LBFGS = optax.sgd(0.5), optax.lbfgs()


@pytest.fixture(autouse=True)
def _double_precision():
    with jax.enable_x64(True):
        yield


def model_at(params, X, y):
    return jl.train(X, y, SGD, steps=0, init=params, intercept=False)


def clipped_loss(beta):
    p = np.clip(expit(BLOBS @ beta), 1e-4, 1 - 1e-4)
    return -np.log(np.where(LABELS == 1, p, 1 - p)).sum()


def test_the_model_is_linear_in_the_log_odds():
    beta = np.array([0.3, 0.1])
    p = model_at(beta, BLOBS, LABELS).predict_proba(BLOBS)
    np.testing.assert_allclose(p, 1 / (1 + np.exp(-BLOBS @ beta)), rtol=1e-13)
    np.testing.assert_allclose(logit(p), BLOBS @ beta, atol=1e-12)


def test_likelihood_log_likelihood_and_cross_entropy_are_one_objective():
    beta = np.array([0.3, 0.1])
    p = expit(BLOBS @ beta)
    likelihood = np.prod(p**LABELS * (1 - p) ** (1 - LABELS))
    assert jl.log_likelihood(beta, BLOBS, LABELS) == pytest.approx(np.log(likelihood), rel=1e-13)
    assert jl.nll(beta, BLOBS, LABELS) == -jl.log_likelihood(beta, BLOBS, LABELS)


def test_the_grid_is_unclipped_and_peaks_on_its_edge():
    values = np.linspace(-50, 50, 100)
    first, second, heights = jl.likelihood_grid(BLOBS, LABELS, values, values)
    margins = np.stack(np.meshgrid(first, second), axis=-1) @ BLOBS.T * (2 * LABELS - 1)
    np.testing.assert_allclose(heights, -np.logaddexp(0, -margins).sum(axis=-1), rtol=1e-11)
    assert heights.min() < 10 * 300 * np.log(1e-4)
    assert first[heights.max(axis=0).argmax()] == 50


def test_quasi_newton_separates_the_blobs_and_never_arrives():
    short, long = (jl.train(BLOBS, LABELS, LBFGS, steps=steps, intercept=False) for steps in (20, 40))
    assert not short.history.params[0].any()
    assert np.array_equal(short.predict(BLOBS), LABELS)
    assert np.linalg.norm(long.params) > 2 * np.linalg.norm(short.params)


def test_the_boundary_is_vertical_without_the_second_coefficient():
    ax = jl.plot.decision_boundary(model_at([1, 0], BLOBS, LABELS), BLOBS, LABELS)
    (across, up) = ax.lines[0].get_data()
    np.testing.assert_allclose(across, 0, atol=1e-12)
    assert (up.min(), up.max()) == pytest.approx(ax.get_ylim())


def test_the_gradient_on_the_breast_cancer_data():
    X, y = load_breast_cancer(return_X_y=True)
    beta = np.random.default_rng(0).normal(size=30) / X.mean(axis=0) / 5
    assert X.shape == (569, 30)
    np.testing.assert_allclose(jl.gradient(beta, X, y), X.T @ (expit(X @ beta) - y), rtol=1e-10)
    assert jl.check_gradient(np.zeros(30), X, y)


def test_both_codings_give_one_loss():
    beta, signs = np.array([0.3, 0.1]), 2 * LABELS - 1
    expected = np.log1p(np.exp(-signs * (BLOBS @ beta))).sum()
    assert [float(jl.nll(beta, BLOBS, y)) for y in (signs, LABELS)] == pytest.approx([expected] * 2, rel=1e-13)


def test_the_clipped_optimum_is_the_clip():
    result = minimize(clipped_loss, np.zeros(2), method="BFGS")
    assert result.success
    for loss in (result.fun, clipped_loss(REPORTED), -300 * np.log(1 - 1e-4)):
        assert loss == pytest.approx(0.0300015, abs=5e-8)
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        np.exp(-BLOBS @ [50, -50])


def test_the_true_loss_there_is_smaller_and_keeps_falling():
    losses = np.array([jl.nll(factor * REPORTED, BLOBS, LABELS) for factor in (1, 2, 4, 8, 16)])
    assert losses[0] == pytest.approx(5.61e-5, abs=5e-8)
    assert (np.diff(losses) < 0).all()
    assert losses[-1] > 0


def test_the_blobs_have_no_estimate():
    with pytest.warns(jl.SeparationWarning):
        fit = jl.fit(BLOBS, LABELS, intercept=False)
    assert (fit.separation, fit.params.tolist(), fit.log_likelihood) == ("complete", [np.inf, -np.inf], 0)
    assert np.array_equal(fit.predict(BLOBS), LABELS)
    assert separation(BLOBS, LABELS)[0].all()


@pytest.mark.parametrize("intercept", [True, False])
def test_the_breast_cancer_data_has_no_estimate(intercept):
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(jl.SeparationWarning):
        fit = jl.fit(X, y, intercept=intercept)
    assert fit.separation == "complete"
    assert ((2 * y - 1) * ((with_ones(X) if intercept else X) @ fit.finite_params) > 0).all()


def test_the_two_rows_loss_and_slope():
    assert jl.nll([0.0], HEIGHTS[:, None], CODES) == pytest.approx(2 * np.log(2))
    for w in (0.0, 1.0, 4.95):
        assert jl.nll([w], HEIGHTS[:, None], CODES) == pytest.approx(-2 * np.log(expit(2 * w)))
        assert jl.gradient([w], HEIGHTS[:, None], CODES)[0] == pytest.approx(-4 * expit(-2 * w))


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_descent_always_ends_at_the_same_weight(seed):
    run = jl.train(HEIGHTS, SEXES, SGD, positive="男", intercept=False, steps=10_000, batch_size=1, seed=seed)
    assert run.params[0] == pytest.approx(4.951758171361815, abs=1e-12)
    np.testing.assert_array_equal(run.history.step, np.linspace(0, 10_000, 100).round())
    assert run.predict(HEIGHTS).tolist() == SEXES


def test_the_first_step_and_the_slow_climb():
    weights = [jl.train(HEIGHTS, CODES, SGD, steps=steps, intercept=False).params[0] for steps in (1, 10**5)]
    assert weights == pytest.approx([0.5, np.log(2 * 10**5) / 2], abs=1e-4)


def test_the_misprinted_update_is_caught():
    def check(sign):
        return jl.check_gradient([0.0], HEIGHTS, CODES, gradient=lambda w, X, y: X.T @ (expit(sign * X @ w) - y))

    assert check(1)
    assert not check(-1)


def test_the_sigmoid_before_and_after():
    before, after = (model_at([w], HEIGHTS, CODES).predict_proba(HEIGHTS) for w in (1, 4.951758171361815))
    assert before == pytest.approx([0.88080, 0.11920], abs=5e-6)
    assert after == pytest.approx([0.99995, 0.00005], abs=5e-7)


def test_newton_under_the_stopping_rule_of_r():
    rows = (HEIGHTS[:, None], CODES)
    w, deviances = np.array([np.log(3) / 2]), []
    while len(deviances) < 2 or abs(deviances[-1] - deviances[-2]) >= 1e-8 * (deviances[-1] + 0.1):
        w = w - jl.gradient(w, *rows) / jl.hessian(w, *rows)[0]
        deviances.append(2 * jl.nll(w, *rows))
    assert (len(deviances), round(float(w[0]), 3)) == (22, 11.783)


def test_the_estimate_is_infinite_and_firths_is_not():
    with pytest.warns(jl.SeparationWarning):
        assert jl.fit(HEIGHTS, SEXES, positive="男", intercept=False).params[0] == np.inf
    firth = jl.fit(HEIGHTS, SEXES, positive="男", intercept=False, firth=True)
    assert firth.params[0] == pytest.approx(np.log(5) / 2, abs=1e-7)
