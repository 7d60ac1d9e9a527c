import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from references import simulate
from scipy.special import expit
from sklearn.datasets import load_breast_cancer

import jaxlogit as jl


def right(beta, X, y):
    return X.T @ (expit(X @ beta) - y.astype(X.dtype))


WRONG = {
    "flipped": lambda beta, X, y: -right(beta, X, y),
    "mean": lambda beta, X, y: right(beta, X, y) / len(y),
    "1% off": lambda beta, X, y: 1.01 * right(beta, X, y),
    "1% off in one": lambda beta, X, y: right(beta, X, y) * np.where(np.arange(len(beta)) == 1, 1.01, 1),
    "sigmoid of minus": lambda beta, X, y: right(-beta, X, y),
    "nan": lambda beta, X, y: np.full(len(beta), np.nan),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("rows", "scale", "shift"), [(20, 1, 0), (500, 1e4, 0), (500, [1e-6, 1, 1e6], 0), (500, 1, 1e3), (200_000, 1, 0)]
)
def test_right_gradients_pass_and_wrong_ones_fail(dtype, rows, scale, shift):
    X, y = simulate(rows, 3, signal=1)
    X = (X * scale + shift).astype(dtype)
    for beta in (np.zeros(3), jl.fit(X, y, intercept=False).params, np.ones(3)):
        assert jl.check_gradient(beta, X, y, gradient=right)
        for name, wrong in WRONG.items():
            assert not jl.check_gradient(beta, X, y, gradient=wrong), name


def test_no_false_alarm_on_random_problems():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        rows = rng.integers(1, 300)
        X = rng.standard_t(rng.choice([1, 30]), (rows, 3)) * (rng.random((rows, 3)) < rng.choice([0.05, 1]))
        X, y = X * 10 ** rng.uniform(-8, 8, 3), rng.choice([rng.random(rows), rng.random(rows) < 0.3])
        beta = rng.normal(size=4) * 10 ** rng.uniform(-3, 2)
        assert jl.check_gradient(beta, X, y, intercept=True, gradient=right, seed=seed), seed
        assert jl.check_gradient(beta[1:], X, y, weights=rng.exponential(size=rows), offset=rng.normal(0, 9, rows)), (
            seed
        )


def test_float64_resolves_tiny_errors():
    X, y = simulate(500, 3)
    assert not jl.check_gradient(np.zeros(3), X, y, gradient=lambda *given: right(*given) * (1 + 1e-10))


@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray, pd.DataFrame])
def test_a_jax_gradient_gets_y_as_it_was_coded(x64, convert):
    X, y = simulate(300, 3)
    gradient = jax.jit(jax.grad(lambda beta, X, y: jnp.logaddexp(0, -y * (X @ beta)).sum()))
    assert jl.check_gradient(np.ones(3), convert(X), 2 * y - 1, gradient=gradient)
    assert not jl.check_gradient(np.ones(3), convert(X), y, gradient=gradient)


def test_a_gradient_that_chooses_float32_is_judged_in_it():
    X, y = simulate(300, 3)
    assert jl.check_gradient(np.ones(3), X, y, gradient=lambda *given: right(*map(np.float32, given)).astype(float))


def test_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    for beta in (np.zeros(31), jl.fit(X, y, alpha=1e-3).params):
        check = jl.check_gradient(beta, X, y, intercept=True, gradient=right)
        assert check.passed is True
        assert check.max_error < 1e-8


def test_the_report_names_the_worst_coordinate():
    X, y = simulate(300, 3)
    frame = pd.DataFrame(X, columns=["age", "<b>dose</b>", "mass"])
    check = jl.check_gradient(np.zeros(3), frame, y, gradient=WRONG["1% off in one"])
    assert check.worst == "<b>dose</b>"
    assert check.max_error == pytest.approx(0.01)
    assert repr(check).startswith("Gradient check FAILED: worst is '<b>dose</b>', your gradient")
    assert repr(check).count("WRONG") == 1
    assert "<b>" not in check._repr_html_()


def test_a_fault_in_the_loss_itself_is_caught(monkeypatch):
    monkeypatch.setattr("jaxlogit._likelihood.autodiff.row_loss", lambda margin, target: jnp.abs(margin) * target)
    jax.clear_caches()
    try:
        assert not jl.check_gradient(np.ones(3), *simulate(50, 3))
    finally:
        jax.clear_caches()


def test_bad_arguments_are_named():
    X, y = simulate(30, 3)
    with pytest.raises(ValueError, match="intercept=True"):
        jl.check_gradient(np.zeros(4), X, y)
    with pytest.raises(ValueError, match=r"gradient returned shape \(\)"):
        jl.check_gradient(np.zeros(3), X, y, gradient=jl.nll)
    with pytest.raises(TypeError, match="gradient must be a function"):
        jl.check_gradient(np.zeros(3), X, y, gradient=np.zeros(3))
