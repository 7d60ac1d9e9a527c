"""The lasso, the elastic net and paths, against their optimality conditions and scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import penalised_distance, simulate
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold

import jaxlogit as jl


@pytest.mark.parametrize(("rows", "columns"), [(80, 6), (40, 700), (30_000, 25)])
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0.03, 1.0), (0.002, 1.0), (0.01, 0.3)])
@pytest.mark.parametrize("messy", [False, True])
def test_optimality_conditions(rows, columns, alpha, l1_ratio, messy):
    X, y = simulate(rows, columns, messy=messy)
    options = {"weights": np.arange(rows) % 3, "offset": np.sin(np.arange(rows))}
    fit = jl.fit(X, y, alpha=alpha, l1_ratio=l1_ratio, **options)
    assert penalised_distance(X, y, fit.params, alpha, l1_ratio, **options) < (1e-7 if rows < 10_000 else 1e-4)
    assert fit.log_likelihood == pytest.approx(
        -log_loss(y, fit.predict_proba(X, options["offset"]), normalize=False, sample_weight=options["weights"])
    )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_factors_and_standardize(x64, intercept, l1_ratio):
    X, y = simulate(200, 5, messy=True)
    factors, weights = np.array([0, 1, 2, 0.5, 1]), 1 + np.arange(200) % 3
    spreads = np.sqrt(np.cov(X.T, aweights=weights, bias=True).diagonal())
    options = {"weights": weights, "intercept": intercept}
    fit = jl.fit(X, y, alpha=0.02, l1_ratio=l1_ratio, penalty_factors=factors, standardize=True, **options)
    params = fit.params * np.r_[np.ones(int(intercept)), spreads]
    assert penalised_distance(X / spreads, y, params, 0.02 * factors, l1_ratio, **options) < 1e-7


def test_awkward_columns():
    X, y = simulate(100, 3)
    plain = jl.fit(X, y, alpha=0.02, l1_ratio=1)
    extra = jl.fit(np.c_[X + 1e8 * np.eye(3)[0], X[:, 1], np.ones(100), 0 * y], y, alpha=0.02, l1_ratio=1)
    assert_allclose(extra.coef[:3] + np.eye(3)[1] * extra.coef[3], plain.coef, atol=1e-6)
    assert not extra.coef[4:].any()
    separated = jl.fit(X, X[:, 0] > 0, alpha=1e-7, l1_ratio=1)
    assert penalised_distance(X, X[:, 0] > 0, separated.params, 1e-7, 1) < 1e-7
    with pytest.raises(ValueError, match=r"penalty_factors leaves .*'x0'"):
        jl.fit(X, X[:, 0] > 0, alpha=0.1, penalty_factors=[0, 1, 1])


def test_a_ridge_with_more_columns_than_a_hessian_takes():
    X, y = simulate(50, 10_500)
    fit = jl.fit(X, y, alpha=0.1)
    left, sizes, right = np.linalg.svd(X, full_matrices=False)
    assert_allclose(fit.coef, jl.fit(left * sizes, y, alpha=0.1).coef @ right, atol=1e-8)
    with pytest.raises(ValueError, match="limit is 10,000"):
        fit.leverage()


def test_bad_options():
    X, y = simulate(30, 2)
    for options, message in [
        ({"l1_ratio": 1}, "l1_ratio has no meaning with alpha=0"),
        ({"standardize": True}, "standardize has no meaning"),
        ({"alpha": 1, "l1_ratio": 2}, "from 0"),
        ({"alpha": 1, "penalty_factors": [1, 1, 1]}, "3 values"),
        ({"alpha": 1, "penalty_factors": [1, -1]}, "0 or more"),
    ]:
        with pytest.raises(ValueError, match=message):
            jl.fit(X, y, **options)
    for options, message in [
        ({"alphas": [1, 0]}, "above 0"),
        ({"alphas": 0.1}, "whole number"),
        ({"cv": 1}, "at least 2"),
        ({"cv": [([0, 99], [1])]}, "positions below 30"),
        ({"cv": [(np.flatnonzero(y), [1])]}, "In fold 0 of cv: Only one class"),
        ({"cv": 3, "groups": y}, "groups has no meaning"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            jl.fit_path(X, y, **options)
    with pytest.raises(ValueError, match="lasso"):
        jl.fit(X, y, alpha=0.1, l1_ratio=1).bootstrap(5)


@pytest.mark.parametrize(
    ("rows", "columns", "l1_ratio"), [(150, 12, 1), (60, 900, 1), (60, 400, 0.5), (20_000, 9, 1), (50, 4, 0)]
)
def test_every_point_of_a_path_is_optimal(rows, columns, l1_ratio):
    X, y = simulate(rows, columns, messy=columns < 20)
    path = jl.fit_path(X, y, l1_ratio=l1_ratio, alphas=40, offset=X[:, 0] / X[:, 0].std())
    for alpha, params in zip(path.alphas, path.params, strict=True):
        distance = penalised_distance(X, y, params, alpha, l1_ratio, offset=X[:, 0] / X[:, 0].std())
        assert distance < (1e-7 if rows < 10_000 else 1e-4)
    if l1_ratio:
        assert (
            path.nonzero[0]
            == 0
            < jl.fit_path(
                X, y, l1_ratio=l1_ratio, alphas=path.alphas[:1] * 0.9999, offset=X[:, 0] / X[:, 0].std()
            ).nonzero[0]
        )


def test_given_alphas_keep_their_order():
    X, y = simulate(50, 300)
    frame, alphas = pd.DataFrame(X).add_prefix("c"), [1e-3, 5, 0.1, 1e-5, 0.1]
    path = pickle.loads(pickle.dumps(jl.fit_path(frame, np.where(y, "yes", "no"), alphas=alphas)))
    assert (path.best, len(path)) == (None, 5)
    for at, alpha in enumerate(alphas):
        fit = jl.fit(frame, np.where(y, "yes", "no"), alpha=alpha, l1_ratio=1)
        assert_allclose(path[at].params, fit.params, atol=1e-5)
        assert str(path[at].summary()).splitlines()[:3] == str(fit.summary()).splitlines()[:3]


def test_cross_validation_by_hand():
    X, y = simulate(120, 8)
    weights, groups = np.arange(120) % 4, np.arange(120) // 7
    path = jl.fit_path(X, y, alphas=12, cv=GroupKFold(4), groups=groups, weights=weights, standardize=True)
    losses, sizes = [], []
    for train, test in GroupKFold(4).split(X, y, groups):
        fits = [
            jl.fit(X[train], y[train], weights=weights[train], alpha=alpha, l1_ratio=1, standardize=True)
            for alpha in path.alphas
        ]
        losses.append([log_loss(y[test], fit.predict_proba(X[test]), sample_weight=weights[test]) for fit in fits])
        sizes.append(weights[test].sum())
    mean = np.average(losses, 0, sizes)
    error = np.sqrt(np.average((losses - mean) ** 2, 0, sizes) / 3)
    assert_allclose([path.cv_loss, path.cv_error], [mean, error], 1e-5)
    assert path.best.alpha == path.alphas[mean.argmin()]
    assert path.one_se.alpha == path.alphas[mean <= (mean + error)[mean.argmin()]].max() > path.best.alpha


def test_folds_are_stratified_and_seeded():
    X, y = simulate(200, 3)
    y = np.arange(200) < 2  # any fold that held out both would have one class to train on
    losses = [jl.fit_path(X, y, alphas=3, min_ratio=0.3, cv=2, seed=seed).cv_loss for seed in [0, *range(8)]]
    assert (losses[0] == losses[1]).all()
    assert len(np.unique(np.round(losses, 9), axis=0)) == 8


def test_plots():
    X, y = simulate(100, 9)
    path = jl.fit_path(pd.DataFrame(X, columns=["_$a$", *"bcdefghi"]), y, alphas=20, cv=4)
    ax = jl.plot.path(path, "_$a$")
    (line,) = [line for line in ax.lines if line.get_label() == "_$a$"]
    assert_allclose(line.get_xydata(), np.c_[path.alphas, path.coef[:, 0]])
    assert ax.get_legend().get_texts()[0].get_text() == "_$a$"
    curve, best, _ = jl.plot.cross_validation(path).lines
    assert_allclose([*curve.get_ydata(), best.get_xdata()[0]], [*path.cv_loss, path.best.alpha])
    with pytest.raises(ValueError, match="cv="):
        jl.plot.cross_validation(jl.fit_path(X, y, alphas=2))
