import subprocess
import sys

import numpy as np
import optax
import pandas as pd
import pytest
from references import simulate, with_ones

import jaxlogit as jl


def by_loop(design, y, params, axes, first, second, weights=1, offset=0):
    def value(one, other):
        point = np.array(params)
        point[list(axes)] = one, other
        return -np.sum(weights * np.logaddexp(0, -(2 * y - 1) * (design @ point + offset)))

    return [[value(one, other) for one in first] for other in second]


@pytest.mark.parametrize(("rows", "across", "down"), [(1, 1, 1), (300, 61, 43), (40_001, 5, 3)])
def test_two_columns(x64, rows, across, down):
    X, y = (part[:rows] for part in simulate(max(rows, 9), 2))
    first, second = np.linspace(-50, 50, across), np.linspace(-1, 3, down)
    grid = jl.likelihood_grid(X, y, first, second)
    np.testing.assert_array_equal(grid.first, first)
    np.testing.assert_allclose(grid.log_likelihood, by_loop(X, y, [0.0, 0], (0, 1), first, second), rtol=1e-12)


@pytest.mark.parametrize(("axes", "positions"), [((0, 1), (0, 1)), (("d", "intercept"), (4, 0)), (("b", -2), (2, 3))])
@pytest.mark.parametrize("trained", [False, True])
def test_a_slice_of_a_larger_model(axes, positions, trained):
    X, y = simulate(300, 4)
    frame, labels = pd.DataFrame(X, columns=list("abcd")), np.where(y, "ill", "well")
    options = {"weights": np.arange(300) % 3, "offset": np.linspace(-1, 1, 300)}
    if trained:
        at = jl.train(frame, labels, optax.sgd(1.0), steps=3, positive="ill", **options)
    else:
        at = jl.fit(frame, labels, positive="ill", **options)
    grid = jl.likelihood_grid(frame[list("dcba")], labels, [-1, 0, 2], [0.5, 1], at=at, axes=axes, **options)
    expected = by_loop(with_ones(X), y, at.params, positions, [-1, 0, 2], [0.5, 1], **options)
    np.testing.assert_allclose(grid.log_likelihood, expected, rtol=1e-12)


def test_passes_through_a_fit_with_trials():
    fit = jl.fit([0, 1, 2], [1, 3, 2], trials=4)
    grid = jl.likelihood_grid([0, 1, 2], [1, 3, 2], fit.params[:1], fit.params[1:], at=fit, trials=4)
    assert grid.log_likelihood[0, 0] == pytest.approx(fit.log_likelihood)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_memory_is_bounded():
    script = """
import numpy as np, jaxlogit as jl
X, y, _ = jl.make_data(100_000, 2)
values = np.linspace(-3, 3, 200)
assert np.isfinite(jl.likelihood_grid(X, y, values, values, device="cpu").log_likelihood).all()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 1e6


def test_bad_arguments_are_named():
    X, y = simulate(50, 3)
    arguments = {"X": X, "y": y, "first": [0], "second": [0], "at": jl.fit(X, y)}
    for change, message in [
        ({"at": None}, "without at= it must have 2"),
        ({"at": np.zeros(4)}, "at must be a Fit"),
        ({"at": jl.fit(X, y, offset=1)}, "trained with an offset"),
        ({"axes": (1, "x0")}, "two different params"),
        ({"axes": (0, "age")}, "axes has 'age'"),
        ({"axes": (0, 4)}, "axes has 4"),
        ({"y": y + 1}, "the model's classes"),
        ({"first": [np.nan]}, "first has a missing value"),
        ({"first": np.zeros(10**6), "second": np.zeros(10**6)}, "Pass fewer values"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            jl.likelihood_grid(**arguments | change)
