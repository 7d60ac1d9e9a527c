import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from references import T_X, T_Y, separation, simulate, with_ones
from scipy import sparse
from sklearn.datasets import load_iris, load_wine

import jaxlogit as jl


def classes(rows, columns, count, seed=0, signal=1.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    margins = X @ random.normal(size=(columns, count)) * signal / columns**0.5
    return X, (margins + random.gumbel(size=margins.shape)).argmax(axis=1)


@pytest.mark.parametrize(("rows", "form"), [(300, np.array), (40_000, np.asfortranarray), (20_000, sparse.csr_array)])
def test_agrees_with_statsmodels(x64, rows, form):
    X, y = classes(rows, 4, 4)
    X = (X + X[:, :1] + 5) * [1, 1e3, 1e-3, 1]
    fit, theirs = jl.fit_multinomial(form(X), y), sm.MNLogit(y, with_ones(X)).fit(disp=0, tol=1e-11)
    tolerance = 1e-7 if rows < 10_000 else 1e-4
    assert np.abs((fit.params - theirs.params.T) / theirs.bse.T).max() < tolerance
    assert_allclose([fit.std_errors, fit.p_values], [theirs.bse.T, theirs.pvalues.T], 100 * tolerance)
    assert_allclose([fit.log_likelihood, fit.aic, fit.bic], [theirs.llf, theirs.aic, theirs.bic])
    assert_allclose(fit.predict_proba(form(X)), theirs.predict(), 1e-5)


def test_weights_labels_collinearity_and_saving():
    X, y = classes(200, 2, 3)
    counts, labels = (
        np.where(np.arange(200) == 0, 0, np.arange(200) % 3),
        pd.Categorical.from_codes(np.r_[3, y[1:]], list("zyxw")),
    )
    frame, rows = pd.DataFrame(X, columns=["a", "b"]).eval("c = a - b"), np.repeat(np.arange(200), counts)
    with pytest.warns(jl.CollinearityWarning, match="'c' is determined by 'a', 'b'"):
        fit = pickle.loads(stored := pickle.dumps(jl.fit_multinomial(frame, labels, weights=counts)))
    expected = jl.fit_multinomial(X[rows], y[rows])
    assert (fit.classes, b"jaxlogit._" in stored) == (("z", "y", "x"), False)
    assert_allclose(fit.conf_int()[:, :3], expected.conf_int(), 1e-6)
    assert np.isnan(fit.params[:, 3]).all()
    assert fit.predict(frame[list("cba")]).tolist() == ["zyx"[code] for code in expected.predict(X)]
    assert fit.summary().names[5] == "x: a"


def test_two_classes_are_fit():
    two, binary = jl.fit_multinomial(T_X, T_Y), jl.fit(T_X, T_Y)
    assert_allclose([two.params[0], two.std_errors[0]], [binary.params, binary.std_errors], 1e-7)
    with pytest.raises(ValueError, match=r"0, 1, 2.*fit_multinomial"):
        jl.fit(T_X, np.arange(8) % 3)
    for y, message in [(T_X / 2, "fractions"), (0 * T_Y, "one class")]:
        with pytest.raises(ValueError, match=message):
            jl.fit_multinomial(T_X, y)


@pytest.mark.parametrize("pair_cells", [1 << 22, 5000])
def test_iris_separates_one_species(pair_cells, monkeypatch):
    monkeypatch.setattr("jaxlogit._existence.classes.PAIR_CELLS", pair_cells // 5)
    monkeypatch.setattr("jaxlogit._pools.sample.SAMPLE_CELLS", pair_cells // 5)
    X, y = load_iris(return_X_y=True)
    with pytest.warns(jl.SeparationWarning, match="Quasi"):
        fit = jl.fit_multinomial(X, 2 - y)
    rest = jl.fit(X[y > 0], y[y > 0] == 1)
    assert_allclose([fit.params[0], fit.std_errors[0]], [rest.params, rest.std_errors], 1e-6)
    assert not np.isfinite(fit.params[1]).any()
    reached = np.log(fit.predict_proba(X)[np.arange(150), 2 - y]).sum()
    assert_allclose([fit.log_likelihood, reached], rest.log_likelihood, atol=1e-6)


def test_wine_is_completely_separated():
    X, y = load_wine(return_X_y=True)
    with pytest.warns(jl.SeparationWarning, match="Complete"):
        fit = jl.fit_multinomial(X, y)
    assert (fit.predict(X) == y).all()
    assert np.isnan(fit.std_errors).all()


def test_verdicts_agree_with_linear_programmes():
    seen = set()
    for seed in range(60):
        X, y = classes(14, 2, 3, seed, signal=2)
        X, codes = X.round(), np.eye(3)[:, 1:]
        if len(set(y)) == 3:
            pairs = [
                np.kron(codes[own] - codes[other], row)
                for row, own in zip(with_ones(X), y, strict=True)
                for other in {0, 1, 2} - {own}
            ]
            separated, limits = separation(np.array(pairs), np.ones(28))
            with warnings.catch_warnings(action="ignore"):
                fit = jl.fit_multinomial(X, y)
            assert fit.separation == ("complete" if separated.all() else "quasi" if separated.any() else "none")
            np.testing.assert_array_equal(np.where(np.isfinite(fit.params), 0, fit.params).ravel(), limits)
            assert np.log(fit.predict_proba(X)[np.arange(14), y]).sum() == pytest.approx(fit.log_likelihood, abs=1e-6)
            seen.add(fit.separation)
    assert {"none", "quasi"} <= seen


@pytest.mark.parametrize(("rows", "columns"), [(150, 5), (40, 500), (30_000, 6)])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_penalties_treat_classes_alike(rows, columns, l1_ratio):
    X, y = simulate(rows, columns, messy=columns < 10)[0], classes(rows, columns, 4)[1]
    fit = jl.fit_multinomial(X, y, alpha=0.01, l1_ratio=l1_ratio)
    residuals = fit.predict_proba(X) - np.eye(4)[y]
    gradient, lasso = (
        residuals.T @ (X - X.mean(axis=0)) + rows * 0.01 * (1 - l1_ratio) * fit.coef,
        rows * 0.01 * l1_ratio,
    )
    pull = np.where(fit.coef != 0, gradient + lasso * np.sign(fit.coef), gradient - np.clip(gradient, -lasso, lasso))
    errors = np.sqrt(rows * (X.var(axis=0) + 0.01))
    assert max(np.abs(pull / errors).max(), np.abs(residuals.sum(axis=0)).max() / rows**0.5) < (
        1e-7 if rows < 10_000 else 1e-4
    )
    assert fit.intercept.sum() == pytest.approx(0, abs=1e-9)
    with pytest.raises(ValueError, match="penalised"):
        _ = fit.std_errors
