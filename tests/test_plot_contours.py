"""Contours, their paths and their confidence regions."""

import matplotlib.pyplot as plt
import numpy as np
import optax
import pytest
from matplotlib.contour import ContourSet
from matplotlib.quiver import Quiver
from references import T_X, T_Y, simulate, with_ones
from scipy.special import expit
from scipy.stats import chi2
from test_plot_data import legend, line, notes

import jaxlogit as jl

X, Y = simulate(300, 3, messy=True)
FIT = jl.fit(X, Y)
PAIR, PAIR_Y = simulate(200, 2)
VALUES = np.linspace(-4, 4, 161)
REGION = "95% confidence region"


def log_likelihood(design, y, params):
    return -np.logaddexp(0, (1 - 2 * y) * (params @ design.T)).sum(axis=-1)


def profile(design, y, axes, point, start):
    """By Newton's method on the other params, from a `start` near their optimum."""
    params, rest = start.copy(), np.setdiff1d(range(len(start)), axes)
    p = expit(design @ start)
    hessian = design.T * (p * (1 - p)) @ design
    params[axes] = point
    params[rest] -= np.linalg.solve(hessian[np.ix_(rest, rest)], hessian[np.ix_(rest, axes)] @ (point - start[axes]))
    for _ in range(8):
        p, free = expit(design @ params), design[:, rest]
        params[rest] -= np.linalg.solve(free.T * (p * (1 - p)) @ free, free.T @ (p - y))
    return log_likelihood(design, y, params)


def contour_lines(ax):
    (lines,) = [found for found in ax.collections if isinstance(found, ContourSet) and not found.filled]
    return lines


def test_contours_lie_at_their_labelled_levels_and_crowd_towards_the_top():
    grid = jl.likelihood_grid(PAIR, PAIR_Y, VALUES[::-1], VALUES)
    ax = jl.plot.contours(grid)
    lines, top = contour_lines(ax), grid.log_likelihood.max()
    for level, path in zip(lines.levels, lines.get_paths(), strict=True):
        np.testing.assert_allclose(log_likelihood(PAIR, PAIR_Y, path.vertices), level, atol=0.1)
    labels = {float(text.get_text().replace("−", "-")) for text in lines.labelTexts}
    assert len(labels) >= 4
    assert labels <= set((lines.levels - top).round(8))
    assert f"{-top:.2f}" in ax.get_title()
    assert top - lines.levels[-1] < 0.02 * np.ptp(grid.log_likelihood)
    assert ax.get_legend() is None


def test_chosen_levels():
    grid = jl.likelihood_grid(PAIR, PAIR_Y, VALUES, VALUES)
    levels = contour_lines(jl.plot.contours(grid, levels=[2, 30])).levels
    np.testing.assert_allclose(levels, grid.log_likelihood.max() - [30, 2])


def test_arrows_point_along_the_gradient():
    ax = jl.plot.contours(jl.likelihood_grid(PAIR, PAIR_Y, VALUES, 2 * VALUES), gradient=True)
    (arrows,) = [found for found in ax.collections if isinstance(found, Quiver)]
    exact = (PAIR_Y - expit(arrows.XY @ PAIR.T)) @ PAIR
    drawn = np.column_stack([arrows.U, arrows.V])
    cosines = (exact * drawn).sum(axis=1) / np.linalg.norm(exact, axis=1) / np.linalg.norm(drawn, axis=1)
    assert arrows.angles == "xy"
    assert cosines.min() > 0.999


def test_paths_are_matched_by_name_and_kept_in_view():
    run = jl.train(X, Y, optax.adam(0.01), steps=20)
    own = np.array([FIT.params[[3, 1]] * -2, FIT.params[[3, 1]]])
    ax = jl.plot.contours(FIT, ("x2", "x0"), paths={"Adam": run, "own": own})
    np.testing.assert_array_equal(line(ax, "Adam").T, run.history.params[:, [3, 1]])
    np.testing.assert_array_equal(line(ax, "own").T, own)
    np.testing.assert_array_equal(line(ax, "estimate").ravel(), FIT.params[[3, 1]])
    assert all(ax.viewLim.contains(*point) for label in ("Adam", "own", REGION) for point in line(ax, label).T)


def test_the_region_of_a_two_by_two_table_has_its_closed_form():
    ax = jl.plot.contours(jl.fit(T_X, T_Y), confidence=[0.5, 0.99])
    for level in (0.5, 0.99):
        points = line(ax, f"{level:.0%} confidence region").T
        deviance = 2 * (2 * np.log(1 / 4) + 6 * np.log(3 / 4) - log_likelihood(with_ones(T_X), T_Y, points))
        np.testing.assert_allclose(deviance, chi2.ppf(level, 2), atol=0.01)
        np.testing.assert_array_equal(points[0], points[-1])  # closed, though Wald's range is too short for it


@pytest.mark.parametrize(("rows", "axes"), [(60, [1, 2]), (300, [0, 3]), (40_000, [2, 1]), (40_000, [0, 1])])
def test_the_region_is_that_of_the_profile_likelihood(rows, axes):
    X, y = simulate(rows, 3, messy=True, signal=1)
    fit = jl.fit(X, y)
    points = line(jl.plot.contours(fit, axes), REGION).T
    heights = [profile(with_ones(X), y, axes, point, fit.params) for point in points[:: len(points) // 12]]
    np.testing.assert_allclose(2 * (fit.log_likelihood - np.array(heights)), chi2.ppf(0.95, 2), atol=0.02)


@pytest.mark.parametrize("gradient", [False, True])
def test_a_thin_region_is_one_closed_curve(gradient):
    years = PAIR + np.array([2000, 0])
    fit = jl.fit(years, PAIR_Y)
    ax = jl.plot.contours(fit, ("intercept", "x0"), gradient=gradient)
    (points,) = [line.get_xydata() for line in ax.lines if line.get_label() == REGION]
    assert not np.isnan(points).any()
    heights = [profile(with_ones(years), PAIR_Y, [0, 1], point, fit.params) for point in points[::40]]
    np.testing.assert_allclose(2 * (fit.log_likelihood - np.array(heights)), chi2.ppf(0.95, 2), atol=0.02)


def test_a_large_fits_region_reaches_the_wald_limits_from_few_evaluations(monkeypatch):
    X, y = simulate(100_000, 3)
    fit, sizes, evaluate = jl.fit(X, y), [], jl.plot._surface.grid_of_fit
    monkeypatch.setattr(jl.plot._surface, "grid_of_fit", lambda *given: sizes.append(len(given[1])) or evaluate(*given))
    points = line(jl.plot.contours(fit), REGION)
    reach = np.sqrt(chi2.ppf(0.95, 2)) * fit.std_errors[1:3]
    np.testing.assert_allclose(points.max(axis=1) - fit.params[1:3], reach, rtol=0.01)
    np.testing.assert_allclose(fit.params[1:3] - points.min(axis=1), reach, rtol=0.01)
    assert sizes == [5]


def test_a_profile_grid_carries_a_region_and_says_when_it_is_cut_off():
    values = FIT.params[1:3, None] + FIT.std_errors[1:3, None] * np.linspace(-4, 1, 21)
    grid = jl.likelihood_grid(X, Y, *values, at=FIT, axes=(1, 2), profile=True)
    ax = jl.plot.contours(grid)
    assert legend(ax) == [REGION]
    assert "goes on beyond" in notes(ax)
    assert jl.plot.contours(grid, confidence=False).get_legend() is None


def test_a_slice_of_a_fit_has_no_region():
    ax = jl.plot.contours(FIT, profile=False)
    lines = contour_lines(ax)
    params = np.tile(FIT.params, (len(lines.get_paths()[0].vertices), 1))
    params[:, 1:3] = lines.get_paths()[0].vertices
    np.testing.assert_allclose(log_likelihood(with_ones(X), Y, params), lines.levels[0], rtol=2e-3)
    assert legend(ax) == ["estimate"]
    assert "slice" in notes(ax)


def test_limits_set_the_view():
    ax = jl.plot.contours(jl.fit(T_X, T_Y), limits=((-3, 1), (0, 4)))
    assert (ax.get_xlim(), ax.get_ylim()) == ((-3, 1), (0, 4))


@pytest.mark.parametrize("options", [{"alpha": 0.1}, {"weights": 0.7}, {"sampling_weights": 2}])
def test_fits_with_no_valid_region_get_contours_alone(options):
    fit = jl.fit(PAIR, PAIR_Y, **options)
    ax = jl.plot.contours(fit)
    assert legend(ax) == ["penalised estimate" if fit.alpha else "estimate"]
    assert ax.viewLim.contains(*fit.coef)
    assert len(contour_lines(ax).levels) >= 3
    with pytest.raises(ValueError, match="profile=True"):
        jl.plot.contours(fit, confidence=0.9)


def test_a_robust_fit_has_no_region():
    robust = FIT.robust(clusters=np.arange(len(Y)) // 10)
    assert legend(jl.plot.contours(robust)) == ["estimate"]
    with pytest.raises(ValueError, match="robust errors"):
        jl.plot.contours(robust, confidence=0.95)


def test_what_has_no_estimate_gets_no_star():
    with pytest.warns(jl.SeparationWarning):
        separated = jl.fit(PAIR, PAIR[:, 0] > PAIR[:, 1])
    with pytest.warns(jl.CollinearityWarning):
        collinear = jl.fit(PAIR[:, [0, 0, 1]], PAIR_Y)
    for fit, lacking in [(separated, "x0 or x1"), (collinear, "x1")]:
        ax = jl.plot.contours(fit, paths=fit)
        assert legend(ax) == ["fit"]
        assert f"no finite estimate for {lacking}." in notes(ax)
        assert len(contour_lines(ax).levels) >= 3


def test_a_flat_likelihood_has_no_contours():
    ax = jl.plot.contours(jl.likelihood_grid(0 * PAIR, PAIR_Y, [0, 1], [0, 1]), gradient=True)
    assert not any(isinstance(found, ContourSet) for found in ax.collections)


def small_grid(first=(0, 1)):
    return jl.likelihood_grid(X, Y, first, [0, 1], at=FIT, axes=(0, 3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: jl.plot.contours(small_grid(), confidence=0.95), ValueError, "profile=True"),
        (lambda: jl.plot.contours(FIT, profile=False, confidence=0.95), ValueError, "profile=True"),
        (lambda: jl.plot.contours(FIT, confidence=95), ValueError, "confidence must be"),
        (lambda: jl.plot.contours(small_grid(), (0, 1)), ValueError, "axes has no meaning"),
        (lambda: jl.plot.contours(small_grid([1])), ValueError, "only one value"),
        (lambda: jl.plot.contours(FIT, ("x0", "age")), ValueError, "'age'"),
        (lambda: jl.plot.contours(FIT, levels=[-1]), ValueError, "below the top"),
        (lambda: jl.plot.contours(FIT, limits=((1, 0), (0, 1))), ValueError, "limits must be"),
        (lambda: jl.plot.contours(FIT, paths=np.ones((4, 3))), TypeError, r"\(steps, 2\)"),
        (lambda: jl.plot.contours(small_grid(), paths=jl.fit(PAIR, PAIR_Y)), ValueError, "no param 'x2'"),
        (lambda: jl.plot.contours(jl.train(X, Y, optax.sgd(0.1), steps=0)), TypeError, "at=run"),
        (lambda: jl.plot.contours(jl.fit(T_X, T_Y, intercept=False)), ValueError, "two params"),
    ],
)
def test_bad_input_leaves_no_figure(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert not plt.get_fignums()
