"""The plots of histories, gradient checks and coefficients."""

from functools import partial

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax
import pandas as pd
import pytest
from references import T_ERRORS, T_PARAMS, T_X, T_Y, simulate
from scipy.special import expit
from scipy.stats import norm
from test_plot_data import legend, line, notes

import jaxlogit as jl

X, Y = simulate(300, 2)
FIT, RUN = jl.fit(X, Y), jl.train(X, Y, optax.sgd(0.1), steps=400)


def intervals(ax):
    return np.array(ax.collections[0].get_segments()).reshape(-1, 2, 2)[:, :, 0]


def test_losses_of_several_runs():
    ax = jl.plot.history([RUN, FIT])
    steps, losses = line(ax, "run 1")
    margins = (RUN.history.params[:, 1:] @ X.T + RUN.history.params[:, :1]) * (2 * Y - 1)
    np.testing.assert_allclose(losses, np.logaddexp(0, -margins).mean(axis=1))
    assert (steps[0], steps[-1], ax.get_xscale()) == (0, 400, "symlog")
    assert legend(ax) == ["run 1", "fit 2"]


def test_the_loss_above_an_optimum():
    ax = jl.plot.history(RUN, optimum=FIT)
    np.testing.assert_allclose(line(ax, "run")[1], RUN.history.loss + FIT.log_likelihood / len(Y))
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "log")


def test_coefficient_traces():
    ax = jl.plot.history({"a": RUN, "b": FIT}, show="coefficients", columns=["x1", 0], optimum=FIT)
    np.testing.assert_array_equal(line(ax, "a: x1")[1], RUN.history.params[:, 2])
    np.testing.assert_array_equal(line(ax, "b: intercept")[1], FIT.history.params[:, 0])
    assert [line.get_ydata()[0] for line in ax.lines[4:]] == FIT.params[[0, 2]].tolist()
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines[:4]}) == 4


def test_a_second_call_takes_a_new_colour():
    ax = jl.plot.history({"_b": FIT}, ax=jl.plot.history({"a": RUN}))
    assert legend(ax) == ["a", "_b"]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


def test_wide_models_show_their_first_params_and_say_so():
    fit = jl.fit(*simulate(500, 45))
    assert "first 8 of 46" in notes(jl.plot.history(fit, show="coefficients"))
    assert "first 40 of 45" in notes(jl.plot.coefficients(fit))


def test_a_right_gradient_makes_a_v_with_the_textbook_right_arm():
    beta, weights, offset = np.array([0.2, 0.5, -1.0]), np.arange(300) % 3, np.linspace(-1, 1, 300)
    options = {"intercept": True, "weights": weights, "offset": offset}
    steps, errors = line(jl.plot.gradient_check(beta, X, Y, column="x1", **options), "autodiff")
    check = jl.check_gradient(beta, X, Y, **options)
    p = expit(check.points[:, 1:] @ X.T + check.points[:, :1] + offset)
    third = np.abs((p * (1 - p) * (1 - 2 * p)) @ (weights * X[:, 1] ** 3)).max()
    np.testing.assert_allclose(
        errors[-4:-1], steps[-4:-1] ** 2 / 6 * third / abs(check.autodiff[:, 2]).max(), rtol=0.01
    )
    assert errors.min() < 1e-9
    assert errors[0] > 1000 * errors.min()


def test_a_wrong_gradient_levels_off_at_its_mistake_even_from_zero():
    def wrong(beta, X, y):
        return X.T @ (expit(X @ beta) - y) * [1, 1.001]

    ax = jl.plot.gradient_check([0, 0], X * [1, 1e4], Y, gradient=wrong)
    np.testing.assert_allclose(line(ax, "your gradient")[1][4:10], 1e-3, rtol=0.01)
    assert (ax.get_title(), ax.get_xlabel()) == ("Gradient check FAILED", "finite-difference step in x1")


@pytest.mark.parametrize("holder", [np.asarray, jnp.asarray, pd.DataFrame])
def test_many_rows_are_sampled_unless_the_gradient_has_its_own_weights(holder):
    seen = set()

    def gradient(beta, X, y, weight=1):
        seen.add(len(y))
        return weight * X.T @ (expit(X @ beta) - y)

    ax = jl.plot.gradient_check([0, 0], holder(X), Y, gradient=gradient, max_rows=50)
    assert (seen, ax.get_title()) == ({50}, "Gradient check passed")
    assert "random 50 of the 300 rows" in notes(ax)
    ax = jl.plot.gradient_check([0, 0], holder(X), Y, gradient=partial(gradient, weight=2), weights=2, max_rows=50)
    assert (seen, ax.get_title()) == ({50, 300}, "Gradient check passed")


def test_a_gradient_of_nan_is_named():
    ax = jl.plot.gradient_check([0, 0], X, Y, gradient=lambda beta, X, y: beta * np.nan)
    assert legend(ax) == ["autodiff", "by hand", "your gradient: not finite"]


@pytest.mark.parametrize(("odds_ratios", "scaled", "scale"), [(False, np.array, "linear"), (True, np.exp, "log")])
def test_intervals_of_a_two_by_two_table(odds_ratios, scaled, scale):
    ax = jl.plot.coefficients(jl.fit(T_X, T_Y), odds_ratios=odds_ratios, level=0.9, columns=["intercept", "x0"])
    np.testing.assert_allclose(line(ax, "estimate"), [scaled(T_PARAMS), [0, 1]], rtol=1e-6)
    limits = T_PARAMS[:, None] + np.outer(T_ERRORS, norm.interval(0.9))
    np.testing.assert_allclose(intervals(ax), scaled(limits), rtol=1e-5)
    assert (ax.get_xscale(), ax.yaxis_inverted()) == (scale, True)
    assert "90% interval" in ax.get_xlabel()


def test_profile_intervals_on_request_and_for_firth():
    fit, firth = jl.fit(T_X, T_Y), jl.fit(T_X, T_Y, firth=True)
    for ax, model in [(jl.plot.coefficients(fit, method="profile"), fit), (jl.plot.coefficients(firth), firth)]:
        np.testing.assert_allclose(intervals(ax), model.conf_int(method="profile")[1:])


@pytest.mark.parametrize("odds_ratios", [False, True])
def test_what_has_no_estimate_is_marked_and_not_drawn(odds_ratios):
    rare = (np.arange(300) < 20) * Y
    with pytest.warns((jl.SeparationWarning, jl.CollinearityWarning)):
        fit = jl.fit(np.column_stack([X[:, 0], rare, 2 * X[:, 0]]), Y)
    ax = jl.plot.coefficients(fit, odds_ratios=odds_ratios)
    assert line(ax, "estimate")[1].tolist() == [0]
    assert len(intervals(ax)) == 1
    marks = {text.get_position()[1]: text.get_text() for text in ax.texts}
    assert marks[1] == "+∞ (separated)"
    assert marks[2].startswith("no estimate")


def test_an_endless_interval_runs_to_the_edge_with_an_arrow():
    with pytest.warns(jl.SeparationWarning):
        fit = jl.fit(T_X, [0, 1, 0, 1, 1, 1, 1, 1])
    ax = jl.plot.coefficients(fit, method="profile")
    np.testing.assert_allclose(intervals(ax), [[fit.conf_int(method="profile")[1, 0], ax.get_xlim()[1]]])
    assert ">" in [line.get_marker() for line in ax.lines]


def test_an_odds_ratio_that_would_overflow_is_given_in_words():
    ax = jl.plot.coefficients(jl.fit(T_X / 1000, T_Y), odds_ratios=True)
    ax.figure.canvas.draw()
    assert "exp(2197)" in notes(ax)


@pytest.mark.parametrize(("model", "reason"), [(jl.fit(X, Y, alpha=0.1), "penalised"), (RUN, "not estimates")])
def test_points_without_intervals_come_with_the_reason(model, reason):
    ax = jl.plot.coefficients(model)
    np.testing.assert_array_equal(ax.lines[-1].get_xdata(), model.coef)
    assert not len(intervals(ax))
    assert reason in notes(ax)
    assert "interval" not in ax.get_xlabel()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: jl.plot.history([]), ValueError, "runs is empty"),
        (lambda: jl.plot.history(RUN.history), TypeError, "runs must be a Fit or a Training"),
        (lambda: jl.plot.history(RUN, show="speed"), ValueError, "'loss' or 'coefficients'"),
        (lambda: jl.plot.history(RUN, columns=0), ValueError, "show='coefficients'"),
        (lambda: jl.plot.history(RUN, optimum=RUN), TypeError, "optimum must be a Fit"),
        (lambda: jl.plot.gradient_check([0, 0, 0], X, Y), ValueError, "intercept=True"),
        (lambda: jl.plot.gradient_check([0, 0], X, Y, column=2), ValueError, "column has 2"),
        (lambda: jl.plot.coefficients(RUN, level=95), ValueError, "level must be"),
        (lambda: jl.plot.coefficients(FIT, columns=[]), ValueError, "columns is empty"),
        (lambda: jl.plot.coefficients(FIT, method="guess"), ValueError, "method must be"),
        (lambda: jl.plot.coefficients(RUN, method="wald"), ValueError, "for a Training"),
    ],
)
def test_bad_input_leaves_no_figure(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert not plt.get_fignums()
