"""The plots of rows: boundaries, sigmoids and calibration."""

import inspect
import io
import re
import subprocess
import sys
from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import optax
import pandas as pd
import polars as pl
import pytest
from matplotlib.collections import LineCollection, PathCollection
from references import simulate
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve

import jaxlogit as jl

X, Y = simulate(401, 3)
FIT = jl.fit(X, Y)


def line(ax, label):
    (found,) = [line for line in ax.lines if line.get_label() == label]
    return found.get_xydata()[~np.isnan(found.get_xydata()).any(axis=1)].T


def scatters(ax):
    return [collection for collection in ax.collections if isinstance(collection, PathCollection)]


def scattered(ax):
    return np.vstack([collection.get_offsets().data for collection in scatters(ax)])


def notes(ax):
    return " ".join(" ".join(text.get_text().split()) for text in ax.texts)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_boundary_is_where_the_margin_is_zero_at_the_others_medians():
    ax = jl.plot.decision_boundary(FIT, X, Y, (2, "x0"))
    third, first = line(ax, "boundary")
    np.testing.assert_allclose(
        FIT.params @ [first * 0 + 1, first, first * 0 + np.median(X[:, 1]), third], 0, atol=1e-12
    )
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x2", "x0")
    assert f"x1 = {np.median(X[:, 1]):.4g}" in notes(ax)
    by_marker = {len(points.get_offsets()): points.get_offsets().data for points in scatters(ax)}
    np.testing.assert_array_equal(by_marker[Y.sum()], X[Y == 1][:, [2, 0]])


def test_each_band_holds_its_probabilities():
    fit = jl.fit(X[:, :2], Y)
    ax = jl.plot.decision_boundary(fit, X[:, :2], Y)
    bands = [(band, path) for band, path in enumerate(ax.collections[0].get_paths()) if len(path.vertices)]
    assert len(bands) >= 5
    for band, path in bands:
        p = expit(path.vertices @ fit.coef + fit.intercept)
        assert band / 10 - 1e-9 <= p.min() <= p.max() <= (band + 1) / 10 + 1e-9


def test_held_values_and_offsets_move_the_boundary():
    offset = np.linspace(0, 1, len(Y))
    fit = jl.fit(X, Y, offset=offset)
    first, second = line(jl.plot.decision_boundary(fit, X, Y, at={"x2": 0.25}, offset=offset), "boundary")
    np.testing.assert_allclose(fit.params @ [first * 0 + 1, first, second, first * 0 + 0.25], -0.5, atol=1e-12)


def test_a_separated_fit_draws_a_line_between_the_classes():
    y = X[:, 0] + X[:, 1] > 0.5
    with pytest.warns(jl.SeparationWarning):
        fit = jl.fit(X[:, :2], y)
    ax = jl.plot.decision_boundary(fit, X[:, :2], y)
    slope, height = np.polyfit(*line(ax, "boundary"), 1)
    np.testing.assert_array_equal(X[:, 1] > slope * X[:, 0] + height, y)
    assert "separated" in notes(ax)


def test_a_collinear_column_gives_a_vertical_boundary():
    twins = X[:, [0, 0]] * [1, 2]
    with pytest.warns(jl.CollinearityWarning):
        fit = jl.fit(twins, Y)
    across, _ = line(jl.plot.decision_boundary(fit, twins, Y), "boundary")
    np.testing.assert_allclose(across, -fit.intercept / fit.coef[0])


def test_a_model_with_no_boundary_in_view_says_so():
    ax = jl.plot.decision_boundary(jl.train(X, Y, optax.sgd(1), steps=0, init=[50, 1, 1, 1]), X, Y)
    assert not ax.lines
    assert "does not cross" in notes(ax)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_formula_draws_a_curved_boundary_over_its_raw_variables(frame):
    rng = np.random.default_rng(0)
    size, tilt, site = rng.uniform(0.01, 3, 600), rng.normal(size=600), rng.choice(list("abb"), 600)
    y = rng.random(600) < expit(2 * np.log(size) - tilt**2 + (site == "a"))
    data = frame({"site": site.tolist(), "size": size, "tilt": tilt, "y": y.astype(int)})
    fit = jl.fit_formula("y ~ site + np.log(size) + I(tilt**2)", data)
    for at, level in [(None, "b"), ({"site": "a"}, "a")]:
        ax = jl.plot.decision_boundary(fit, data, data["y"], ("size", "tilt"), at=at)
        across, up = line(ax, "boundary")
        on_line = frame({"site": [level] * len(up), "size": across, "tilt": up})
        np.testing.assert_allclose(fit.predict_proba(on_line), 0.5, atol=1e-3)
        assert f"site = {level}" in notes(ax)
    across, p = line(jl.plot.sigmoid(fit, data, data["y"], column="size", at={"tilt": 1}), "model")
    np.testing.assert_allclose(p, fit.predict_proba(frame({"site": ["b"] * len(p), "size": across, "tilt": p * 0 + 1})))
    assert jl.plot.decision_boundary(fit, data, data["y"]).get_xlabel() == "size"
    with pytest.raises(TypeError, match="'site', which is not numeric"):
        jl.plot.decision_boundary(fit, data, data["y"], ("site", "size"))


@pytest.mark.parametrize("plot", [jl.plot.decision_boundary, jl.plot.sigmoid])
def test_many_rows_are_sampled_by_seed_and_the_plot_says_so(plot):
    first, again, other = (plot(FIT, X, Y, max_points=50, seed=seed) for seed in (1, 1, 2))
    assert len(scattered(first)) == 50
    np.testing.assert_array_equal(scattered(first), scattered(again))
    assert not np.array_equal(scattered(first), scattered(other))
    assert "random 50 of the 401 rows" in notes(first)


def test_areas_follow_weights_and_rows_without_any_are_left_out():
    ax = jl.plot.sigmoid(jl.fit(X[:, 0], Y), [0, 1, 2], [1, 1, 0], weights=[1, 3, 0])
    assert scattered(ax).tolist() == [[0, 1], [1, 1]]
    small, large = scatters(ax)[0].get_sizes()
    assert large == pytest.approx(3 * small)


def test_the_sigmoid_of_one_column():
    fit = jl.fit(X[:, 0], np.where(Y, "case", "control"), positive="case")
    ax = jl.plot.sigmoid(fit, X[:, 0], np.where(Y, "case", "control"), bins=1)
    across, p = line(ax, "model")
    np.testing.assert_allclose(p, expit(fit.intercept + fit.coef[0] * across))
    assert across[0] < X[:, 0].min() < X[:, 0].max() < across[-1]
    assert sorted(map(tuple, scattered(ax))) == sorted(zip(X[:, 0], Y, strict=True))
    np.testing.assert_allclose(line(ax, "observed share").ravel(), [X[:, 0].mean(), Y.mean()])
    assert ax.get_ylabel() == "P(y = case)"


def test_several_columns_go_along_the_log_odds():
    ax = jl.plot.sigmoid(FIT, X, Y)
    across, p = line(ax, "model")
    np.testing.assert_allclose(p, expit(across))
    np.testing.assert_allclose(np.sort(scattered(ax)[:, 0]), np.sort(X @ FIT.coef + FIT.intercept))


def test_grouped_rows_sit_at_their_shares():
    dose, deaths = [0, 1, 2, 3], np.array([1, 4, 7, 10])
    ax = jl.plot.sigmoid(jl.fit(dose, deaths, trials=10), dose, deaths, trials=10)
    np.testing.assert_allclose(scattered(ax), np.column_stack([dose, deaths / 10]))


def test_a_second_curve_joins_the_legend_with_its_own_dashes():
    ax = jl.plot.sigmoid(FIT, X, Y, column=0, at={1: -1}, label="low")
    assert jl.plot.sigmoid(FIT, X, Y, column=0, at={1: 1}, label="high", ax=ax) is ax
    assert legend(ax) == ["y = 0", "y = 1", "low", "high"]
    assert len({line.get_linestyle() for line in ax.lines}) == 2


def test_calibration_matches_scikit_learn_and_wilson():
    ax = jl.plot.calibration(FIT, X[:400], Y[:400], bins=8)
    observed, predicted = calibration_curve(Y[:400], FIT.predict_proba(X[:400]), n_bins=8, strategy="quantile")
    np.testing.assert_allclose(line(ax, "model"), [predicted, observed])
    limits = [binomtest(round(share * 50), 50).proportion_ci(method="wilson") for share in observed]
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 1], limits, atol=1e-12)


def test_calibration_counts_weights_as_repeated_rows():
    counts = np.arange(len(Y)) % 4
    weighted = jl.plot.calibration(FIT, X, Y, weights=counts)
    repeated = jl.plot.calibration(FIT, X.repeat(counts, axis=0), Y.repeat(counts))
    np.testing.assert_allclose(line(weighted, "model"), line(repeated, "model"))
    np.testing.assert_allclose(*(ax.collections[0].get_segments() for ax in (weighted, repeated)), atol=1e-12)


def test_calibration_has_no_intervals_without_counts():
    for y, weights in [(Y, 0.5), (FIT.predict_proba(X), None)]:
        ax = jl.plot.calibration(FIT, X, y, weights=weights)
        assert not any(isinstance(collection, LineCollection) for collection in ax.collections)
    np.testing.assert_allclose(*line(ax, "model"))


def test_calibration_keeps_ties_together_and_zooms_on_rare_events():
    x, events = [0, 1], [1, 30]
    ax = jl.plot.calibration(jl.fit(x, events, trials=1000), x, events, trials=1000)
    np.testing.assert_allclose(line(ax, "model"), [[0.001, 0.03]] * 2, rtol=1e-6)
    assert ax.get_xlim() == ax.get_ylim()
    assert 0.03 < ax.get_xlim()[1] < 0.06


def test_text_shows_as_typed_and_nothing_else_changes():
    names, labels = ["$a_$b", r"_c$\d$", "e"], np.where(Y, "$_y^$", "$_n^$")
    table, settings = pd.DataFrame(X, columns=names), dict(mpl.rcParams)
    fit, copy = jl.fit(table, labels), table.copy()
    plots = [
        (jl.plot.decision_boundary(fit, table, labels), [*names[:2], "y = $_n^$", "P(y = $_y^$)"]),
        (jl.plot.sigmoid(fit, table, labels, column=names[1], label="_$x$"), [names[1], "_$x$"]),
        (jl.plot.calibration(fit, table, labels, label="_$x$"), ["_$x$", "predicted P(y = $_y^$)"]),
        (jl.plot.coefficients(fit), names),
        (jl.plot.history(fit, show="coefficients"), names),
        (jl.plot.contours(fit, paths={"_$x$": fit}), [f"coefficient of {names[0]}", "_$x$"]),
        (jl.plot.gradient_check(fit.coef, table, Y, column=0), [f"finite-difference step in {names[0]}"]),
    ]
    for ax, expected in plots:
        picture = io.StringIO()
        with mpl.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(picture, format="svg")
        assert [text for text in expected if f">{text}</text>" not in picture.getvalue()] == []
    assert dict(mpl.rcParams) == settings
    pd.testing.assert_frame_equal(table, copy)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: jl.plot.decision_boundary(FIT.params, X, Y), TypeError, "model must be a Fit"),
        (lambda: jl.plot.decision_boundary(FIT, X, Y[1:]), ValueError, "y has 400 values"),
        (lambda: jl.plot.decision_boundary(FIT, X, Y + 1), ValueError, "model's classes"),
        (lambda: jl.plot.decision_boundary(FIT, X[:, :2], Y), ValueError, "X has 2 columns"),
        (lambda: jl.plot.decision_boundary(FIT, X, Y, ("x0", "age")), ValueError, "columns has 'age'"),
        (lambda: jl.plot.decision_boundary(FIT, X, Y, (0, "x0")), ValueError, "two different"),
        (lambda: jl.plot.decision_boundary(FIT, X, Y, at={"x0": 1}), ValueError, "an axis"),
        (lambda: jl.plot.decision_boundary(FIT, X, Y, at={"x2": np.nan}), ValueError, r"at\['x2'\]"),
        (lambda: jl.plot.decision_boundary(FIT, X, Y, ax="left"), TypeError, "ax must be"),
        (lambda: jl.plot.decision_boundary(jl.fit(X[:, 0], Y), X[:, 0], Y), ValueError, "jl.plot.sigmoid"),
        (lambda: jl.plot.sigmoid(FIT, X, Y, at={0: 1}), ValueError, "Choose a column"),
        (lambda: jl.plot.sigmoid(FIT, X, Y, column=(0, 1)), ValueError, "one input"),
        (lambda: jl.plot.sigmoid(FIT, X, Y, max_points=0), ValueError, "max_points"),
        (lambda: jl.plot.calibration(FIT, X, Y, bins=0), ValueError, "bins"),
        (lambda: jl.plot.calibration(jl.fit(X, Y, offset=1), X, Y), ValueError, "offset="),
        (lambda: jl.plot.calibration(FIT, pd.DataFrame(X), pd.Series(Y)[::-1]), ValueError, "different indexes"),
    ],
)
def test_bad_input_leaves_no_figure(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert not plt.get_fignums()


def test_matplotlib_is_needed_only_on_use():
    script = """
import sys, jaxlogit as jl, jaxlogit.plot
assert not {"matplotlib", "contourpy", "scipy.interpolate", "scipy.stats"} & set(sys.modules)
sys.modules["matplotlib"] = None
jl.plot.history([])
"""
    last = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert last.startswith("ImportError")
    assert "`plot` extra" in last


def test_the_reference_covers_every_plot_and_argument():
    page = (Path(__file__).parent.parent / "docs/plots.md").read_text("utf-8")
    for name in jl.plot.__all__:
        section = page.partition(f"## `{name}`")[2].partition("\n## ")[0]
        arguments = inspect.signature(getattr(jl.plot, name)).parameters
        assert [argument for argument in arguments if not re.search(rf"\b{argument}\b", section)] == []
