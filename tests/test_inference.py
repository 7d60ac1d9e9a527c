"""Statistics of a plain fit, against statsmodels and against the same rows written out."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from references import T_X, T_Y, simulate, with_ones
from scipy.special import expit

import jaxlogit as jl


def glm(X, y, **options):
    return sm.GLM(y, with_ones(X), sm.families.Binomial(), **options).fit(tol=1e-13)


def statistics(fit, clusters):
    effects = fit.marginal_effects()
    robust = [fit.robust(kind) for kind in ("HC0", "HC1", "HC3")] + [fit.robust(clusters=clusters)]
    scalars = [fit.deviance, fit.null_deviance, fit.aic, fit.bic, fit.pseudo_r2(), fit.pseudo_r2("nagelkerke")]
    limits = fit.conf_int(method="profile").ravel()
    return np.hstack([scalars, effects.estimate, effects.std_error, limits, *(each.std_errors for each in robust)])


@pytest.mark.parametrize("rows", [200, 70_001])
def test_agrees_with_statsmodels(x64, rows):
    X, y = simulate(rows, 3, messy=True)
    fit, logit, theirs = jl.fit(X, y), sm.Logit(y, with_ones(X)).fit(disp=0, tol=1e-13), glm(X, y)
    tolerance = 1e-7 if rows < 1000 else 3e-5
    ours = [fit.deviance, fit.null_deviance, fit.aic, fit.bic, fit.pseudo_r2(), fit.pseudo_r2("cox-snell")]
    expected = [theirs.deviance, theirs.null_deviance, logit.aic, logit.bic]
    assert_allclose(ours, [*expected, theirs.pseudo_rsquared("mcf"), theirs.pseudo_rsquared("cs")], 1e-9)
    effects, expected = fit.marginal_effects(), logit.get_margeff()
    assert effects.names == ["x0", "x1", "x2"]
    assert_allclose([effects.estimate, effects.std_error], [expected.margeff, expected.margeff_se], tolerance)
    assert_allclose(effects.p_value, expected.pvalues, atol=1e-6)
    leverage = theirs.get_influence().hat_matrix_diag
    assert_allclose(fit.leverage(), leverage, tolerance)
    for kind in ("deviance", "pearson", "response"):
        assert_allclose(fit.residuals(kind), getattr(theirs, f"resid_{kind}"), tolerance)
    assert_allclose(fit.predict_interval(X, level=0.9), theirs.get_prediction().conf_int(alpha=0.1), tolerance)
    hc0 = theirs.model.fit(tol=1e-13, cov_type="HC0").cov_params()
    assert_allclose(fit.robust("HC0").covariance, hc0, 30 * tolerance)
    assert_allclose(fit.robust().covariance, hc0 * rows / (rows - 4), 30 * tolerance)
    scores = with_ones(X) * (theirs.resid_response / (1 - leverage))[:, None] @ theirs.cov_params()
    assert_allclose(fit.robust("HC3").std_errors, np.linalg.norm(scores, axis=0), tolerance)
    for groups in (2, 17, rows // 2):  # clusters that span many blocks, and many in a block
        labels = np.random.default_rng(0).integers(groups, size=rows)
        expected = theirs.model.fit(tol=1e-13, cov_type="cluster", cov_kwds={"groups": labels}).bse
        assert_allclose(fit.robust(clusters=labels).std_errors, expected, tolerance * (300 if groups == 2 else 1))


def test_weights_are_repeated_rows_in_every_statistic():
    X, y = simulate(120, 2)
    counts, offset, clusters = (
        np.arange(120) % 4,
        np.sin(np.arange(120)),
        np.arange(120) // 3 + 1000 * (np.arange(120) % 4 == 0),
    )
    rows = np.repeat(np.arange(120), counts)
    weighted, repeated = jl.fit(X, y, weights=counts, offset=offset), jl.fit(X[rows], y[rows], offset=offset[rows])
    assert_allclose(statistics(weighted, clusters), statistics(repeated, clusters[rows]), 1e-7)
    assert_allclose(weighted.leverage()[rows], repeated.leverage(), 1e-7)
    assert_allclose(weighted.residuals()[rows], repeated.residuals(), 1e-7)
    assert not weighted.leverage()[counts == 0].any()


@pytest.mark.parametrize("intercept", [True, False])
def test_trials_and_offsets(intercept):
    random = np.random.default_rng(0)
    X, trials, offset = random.normal(size=(60, 2)), random.integers(1, 9, 60), random.normal(size=60)
    successes = random.binomial(trials, expit(X[:, 0] + offset))
    fit = jl.fit(X, successes, trials=trials, offset=offset, intercept=intercept)
    counts, family = np.c_[successes, trials - successes], sm.families.Binomial()
    theirs = sm.GLM(counts, with_ones(X) if intercept else X, family, offset=offset).fit(tol=1e-13)
    null = theirs.null_deviance if intercept else family.deviance(successes / trials, expit(offset))
    assert_allclose(
        [fit.deviance, fit.null_deviance, fit.aic, fit.bic], [theirs.deviance, null, theirs.aic, theirs.bic_llf]
    )
    assert_allclose(fit.residuals("pearson"), theirs.resid_pearson, 1e-6)
    assert np.sum(fit.residuals() ** 2) == pytest.approx(theirs.deviance)
    assert fit.leverage().sum() == pytest.approx(len(fit.params))
    rows = np.repeat(np.arange(60), trials)
    outcomes = np.concatenate([np.arange(n) < k for k, n in zip(successes, trials, strict=True)])
    apart = jl.fit(X[rows], outcomes, offset=offset[rows], intercept=intercept)
    assert fit.pseudo_r2("nagelkerke") == pytest.approx(apart.pseudo_r2("nagelkerke"))
    assert_allclose(fit.marginal_effects().std_error, apart.marginal_effects().std_error, 1e-7)
    assert_allclose(fit.robust().std_errors * np.sqrt((60 - len(fit.params)) / 60), fit.robust("HC0").std_errors)
    by_group = apart.robust(clusters=rows).std_errors / np.sqrt(
        60 / 59 * (len(rows) - 1) / (len(rows) - len(fit.params))
    )
    assert_allclose(fit.robust("HC0").std_errors, by_group, 1e-7)


def test_sampling_weights_ignore_their_scale():
    X, y = simulate(300, 2)
    weights, clusters = np.random.default_rng(0).uniform(0.2, 3, 300), np.arange(300) % 30
    one, other = (jl.fit(X, y, sampling_weights=weights * scale) for scale in (1, 1e-3))
    theirs = glm(X, y, var_weights=weights)
    scores = with_ones(X) * (weights * (y - theirs.mu))[:, None] @ theirs.cov_params()
    errors = np.linalg.norm(scores.reshape(10, 30, 3).sum(axis=0), axis=0) * np.sqrt(30 / 29 * 299 / 297)
    assert_allclose(one.robust(clusters=clusters).std_errors, errors, 1e-7)
    assert_allclose(one.robust("HC0").covariance, one.covariance)
    for statistic in (
        lambda fit: fit.robust("HC3").std_errors,
        jl.Fit.leverage,
        lambda fit: fit.marginal_effects().upper,
    ):
        assert_allclose(statistic(one), statistic(other), 1e-7)


def test_units_and_collinear_columns_change_nothing():
    X, y = simulate(150, 2)
    X, clusters = X.round(3), np.arange(150) % 11
    plain = jl.fit(X, y)
    with pytest.warns(jl.CollinearityWarning):
        extra = jl.fit(np.c_[X, X.sum(axis=1)], y)
    values = statistics(extra, clusters)
    assert np.isnan(values).sum() == 8
    assert_allclose(values[~np.isnan(values)], statistics(plain, clusters), 1e-7)
    moved = jl.fit(X * 1000 + 1e9, y)
    assert_allclose(moved.predict_interval(X * 1000 + 1e9), plain.predict_interval(X), 1e-7)
    assert_allclose(moved.robust("HC3").std_errors[1:] * 1000, plain.robust("HC3").std_errors[1:], 1e-7)
    assert_allclose(moved.conf_int(method="profile")[1:] * 1000, plain.conf_int(method="profile")[1:], 1e-6)


def test_odds_ratios_and_frames():
    fit = jl.fit(pd.DataFrame({"<b>": T_X}), T_Y)
    table = fit.odds_ratios(method="profile")
    assert_allclose([table.estimate[1], table.lower[1], table.upper[1]], np.exp([np.log(9), -0.738614, 6.037823]), 1e-6)
    assert "<b>" not in table._repr_html_() + fit.marginal_effects()._repr_html_()
    frame = fit.summary(level=0.9).to_frame()
    assert list(frame.index) == fit.names
    assert_allclose(
        frame[["estimate", "std_error", "p_value", "lower", "upper"]],
        np.c_[fit.params, fit.std_errors, fit.p_values, fit.conf_int(0.9)],
    )
    assert table.to_frame("polars").equals(pl.from_pandas(table.to_frame().reset_index()))


@pytest.mark.parametrize("rows", [200, 40_000])
def test_likelihood_ratio_needs_no_matching_names(rows):
    X, y = simulate(rows, 4, messy=True, signal=0.3)
    larger = jl.fit(X, y)
    for columns, offset in [
        (X[:, [2]], None),
        (X[:, :2] @ [[1, 2], [3, 4]], None),
        (X[:, 1:], X[:, 0] * larger.coef[0] / 2),
    ]:
        test = larger.lr_test(jl.fit(columns, y, offset=offset))
        assert test.df == 4 - columns.shape[1]
        assert test.statistic == pytest.approx(glm(columns, y, offset=offset).deviance - glm(X, y).deviance, abs=1e-6)
    assert jl.fit(T_X, T_Y).lr_test(jl.fit(np.empty((8, 0)), T_Y)).p_value == pytest.approx(0.1479759594)


def test_likelihood_ratio_refuses_other_data_and_models():
    X, y = simulate(200, 4)
    larger, changed = jl.fit(X[:, :3], y), X[:, :1].copy()
    changed[7] += 0.1
    for smaller, message in [
        (jl.fit(X[1:, :1], y[1:]), "200 rows and smaller has 199"),
        (jl.fit(X[::-1, :1], y[::-1]), "different data"),
        (jl.fit(X[:, :1], y, weights=2), "different data"),
        (jl.fit(changed, y), "not nested"),
        (jl.fit(X[:, 3], y), "not nested"),
        (jl.fit(X[:, 0], y, offset=X[:, 3]), "not nested"),
        (jl.fit(X, y), "Call lr_test on the larger"),
        (jl.fit(X[:, 0], y, firth=True), "firth=True"),
        (jl.fit(X[:, 0], y, alpha=1), "penalised"),
    ]:
        with pytest.raises(ValueError, match=message):
            larger.lr_test(smaller)


def test_statistics_without_meaning_are_refused():
    X, y = simulate(100, 2)
    asks = {
        "errors": lambda fit: fit.marginal_effects().std_error,
        "odds": lambda fit: fit.odds_ratios().lower,
        "interval": lambda fit: fit.predict_interval(X),
        "robust": lambda fit: fit.robust(),
        "profile": lambda fit: fit.conf_int(method="profile"),
        "aic": lambda fit: fit.aic,
        "bic": lambda fit: fit.bic,
    }
    for fit, refused, message in [
        (jl.fit(X, y, alpha=0.1), list(asks), "penalised"),
        (jl.fit(X, y, weights=0.5), list(asks), "sampling_weights"),
        (jl.fit(X, y, sampling_weights=2), ["profile", "aic", "bic"], "not a likelihood"),
        (jl.fit(X, y).robust(), ["profile"], "Wald"),
        (jl.fit(X, y, firth=True), ["robust"], "firth"),
    ]:
        assert np.isfinite(np.r_[fit.marginal_effects().estimate, fit.odds_ratios().estimate]).all()
        for name, ask in asks.items():
            if name in refused:
                with pytest.raises(ValueError, match=message):
                    ask(fit)
            else:
                ask(fit)


def test_a_separated_fit_keeps_what_has_a_limit():
    X, y = simulate(200, 2)
    flag = (np.arange(200) < 30) & (y == 1)
    with pytest.warns(jl.SeparationWarning, match="firth=True"):
        fit = jl.fit(np.c_[X, flag], y)
    rest = jl.fit(X[~flag], y[~flag])
    assert_allclose(fit.robust("HC3").std_errors, np.r_[rest.robust("HC3").std_errors, np.nan], 1e-7)
    assert_allclose(fit.residuals()[~flag], rest.residuals(), 1e-7)
    assert not fit.residuals("pearson")[flag].any()
    for ask in (fit.marginal_effects, fit.leverage, lambda: fit.predict_interval(np.c_[X, flag])):
        with pytest.raises(ValueError, match="separated"):
            ask()


def test_bad_clusters_and_kinds():
    X, y = simulate(50, 2)
    fit = jl.fit(pd.DataFrame(X), y)
    assert_allclose(
        fit.robust(clusters=[("a", "b", 3)[row % 3] for row in range(50)]).std_errors,
        fit.robust(clusters=pl.Series(np.arange(50) % 3)).std_errors,
    )
    for options, message in [
        ({"clusters": np.zeros(50)}, "one cluster"),
        ({"clusters": np.arange(49)}, "49 values"),
        ({"clusters": ["a", "b"] * 24 + [None, "a"]}, "missing value at row 48"),
        ({"clusters": pd.Series(np.arange(50))[::-1]}, "different indexes"),
        ({"clusters": "id"}, "only a formula"),
        ({"kind": "HC3", "clusters": np.arange(50)}, "cannot be combined"),
        ({"kind": "HC2"}, "kind must be one of"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            fit.robust(**options)
    with pytest.raises(ValueError, match="row 0 has leverage 1"):
        jl.fit([0, 1, 1], [1, 3, 2], trials=4).robust("HC3")
    with pytest.raises(ValueError, match="more observations than params"):
        jl.fit([0, 1], [1, 3], trials=4).robust("HC1")


@pytest.mark.parametrize("rows", [100, 50_000, 1_100_000])
@pytest.mark.parametrize("reverse", [False, True])
def test_later_changes_to_the_data_give_the_same_answer_or_an_error(rows, reverse):
    X, y = simulate(rows, 2)
    X, offset, weights = X[::-1, ::-1] if reverse else X, np.zeros(rows), np.ones(rows)
    expected = jl.fit(X.copy(), y).leverage()
    fit = jl.fit(X, y, offset=offset, weights=weights)
    assert copy.deepcopy(fit).leverage().shape == (rows,)
    X[5, 1], y[:9], offset[:9], weights[:9] = 9, 1, 3, 7
    if rows > 50_000 and not reverse:
        with pytest.raises(ValueError, match="changed in place"):
            fit.leverage()
    else:
        assert_allclose(fit.leverage(), expected, 1e-4)
