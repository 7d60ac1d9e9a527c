"""Data that is read in place and sampled for its curvature. Neither may change the answer."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from references import newton, simulate
from scipy.special import expit

import jaxlogit as jl
from jaxlogit._sweep.windows import lend

ROWS = 120_001


@pytest.fixture(scope="module")
def data():
    return simulate(ROWS, 5, messy=True)


@pytest.fixture(autouse=True)
def _read_in_place(request, monkeypatch):
    """These rows are few enough to be copied, as data several times their size is not."""
    if "copied" not in request.node.name:
        monkeypatch.setattr("jaxlogit._sweep.blocks.ROOMY_CELLS", 0)


def assert_exact(X, y, accuracy=1e-4, **options):
    fit = jl.fit(X, y, **options)
    distance, errors = newton(X, y, fit.params, **options)
    assert fit.status == "converged"
    assert distance < accuracy
    if "alpha" not in options:
        np.testing.assert_allclose(fit.std_errors, errors, rtol=1e-6)


def shifted(X, cells):
    """A copy of X that starts `cells` cells into its buffer."""
    buffer = np.full(X.size + 20, np.nan)
    buffer[cells : cells + X.size] = X.ravel()
    return buffer[cells : cells + X.size].reshape(X.shape)


LAYOUTS = {
    "C": lambda X: X,
    "Fortran": np.asfortranarray,
    "float32": np.float32,
    "Fortran float32": lambda X: np.asfortranarray(X, np.float32),
    "integers": lambda X: (X / X.std(axis=0) * 9).astype(np.int16),
    "booleans": lambda X: np.median(X, axis=0) < X,
    "big-endian": lambda X: X.astype(">f8"),
    "some columns": lambda X: np.pad(X, [(0, 0), (1, 2)], constant_values=np.nan)[:, 1:-2],
    "some rows of Fortran": lambda X: np.asfortranarray(np.pad(X, [(3, 999), (0, 0)], constant_values=np.nan))[3:-999],
    "reversed columns": lambda X: X[:, ::-1],
    "one strided column": lambda X: X[:, 2],
    "two Fortran columns": lambda X: np.asfortranarray(X[:, :2]),
    "three Fortran columns": lambda X: np.asfortranarray(X[:, :3]),
    "JAX": jax.numpy.asarray,
} | {f"misaligned by {cells}": lambda X, cells=cells: shifted(X, cells) for cells in range(8)}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layouts(data, layout):
    assert_exact(LAYOUTS[layout](data[0]), data[1])


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if "misaligned" not in layout])
def test_copied_layouts(data, layout):
    assert_exact(LAYOUTS[layout](data[0]), data[1])


@pytest.mark.parametrize("order", "CF")
def test_copied_data_shares_programs_and_outlives_edits(data, order, compilations):
    X, y = np.array(data[0], order=order), data[1]
    fit, expected = jl.fit(X, y), jl.fit(X, y).std_errors
    compilations.clear()
    for rows in (17_000, 40_001, 99_999):
        assert_exact(np.array(X[:rows], order=order), y[:rows])
    assert not compilations
    X[:] = 0
    np.testing.assert_array_equal(fit.std_errors, expected)


@pytest.mark.parametrize("kind", ["plain", "correlated", "constant column"])
def test_a_glance_in_place_of_the_first_hessian(kind, monkeypatch):
    monkeypatch.setattr("jaxlogit._sweep.objective.Objective.hessian_cost", lambda _: 100)
    X, y = simulate(12_000, 300, messy=kind == "correlated")
    if kind == "constant column":
        with pytest.warns(jl.CollinearityWarning):
            params = jl.fit(np.c_[X, np.ones(len(X))], y).params
        assert newton(X, y, params[:-1])[0] < 1e-4
    else:
        assert_exact(X, y)


@pytest.mark.parametrize("rows", [16_385, 16_391, 20_480, 32_767, 32_768, 32_769])
@pytest.mark.parametrize("order", "CF")
def test_every_row_counts_once(data, rows, order):
    X, y = np.array(data[0][:rows], order=order), data[1][:rows]
    fit = jl.fit(X, y)
    expected = -np.logaddexp(0, -(2 * y - 1) * (X @ fit.coef + fit.intercept)).sum()
    assert fit.log_likelihood == pytest.approx(expected, rel=1e-12)


def test_a_read_only_memory_map(data, tmp_path):
    np.save(tmp_path / "X.npy", data[0])
    assert_exact(np.load(tmp_path / "X.npy", mmap_mode="r"), data[1])


@pytest.mark.parametrize("order", "CF")
def test_x_is_shared(order):
    X, y = simulate(100_000, 50)
    X = np.asarray(X, order=order)
    with jax.enable_x64(True):
        for window in lend(X, whole=False).arrays:
            assert jax.device_put(window, jax.devices("cpu")[0]).unsafe_buffer_pointer() == window.ctypes.data
    jl.fit(X, y)
    tracemalloc.start()
    jl.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * X.nbytes


def test_sorted_rows(data):
    X, y = data
    for order in (np.argsort(y), np.argsort(X[:, 0])):
        assert_exact(X[order], y[order])


def test_columns_that_a_sample_misses(data):
    X, y = data
    rare = np.zeros(ROWS)
    rare[[*np.flatnonzero(y == 0)[:2], *np.flatnonzero(y == 1)[:3]]] = 1
    for column in (rare, rare * 1e-20, np.arange(ROWS) // 1024 % 14 == 0):
        assert_exact(np.c_[X, column], y)


@pytest.mark.parametrize("options", [{"shift": -9}, {"signal": 40}, {"signal": 2000}])
def test_rare_events_and_strong_signal(options):
    assert_exact(*simulate(ROWS, 5, **options))


def test_heavy_tails():
    rng = np.random.default_rng(0)
    for X in (rng.standard_cauchy((ROWS, 5)), np.exp(3 * rng.normal(size=(ROWS, 5)))):
        assert_exact(X, 1.0 * (rng.random(ROWS) < expit(X @ rng.normal(size=5))))


@pytest.mark.parametrize("rows", [500, ROWS])
@pytest.mark.parametrize("outlier", [1e12, -1e12])
def test_one_wild_cell(rows, outlier):
    X, y = simulate(rows, 5)
    X[5, 2] = outlier
    assert_exact(X, y)


@pytest.mark.parametrize("rows", [500, ROWS])
def test_nearly_collinear_columns_are_kept(data, rows):
    year = np.random.default_rng(0).integers(1990, 2021, rows).astype(float)
    X, y = year[:, None] ** [1, 2, 3], data[1][:rows]
    fit, centred = jl.fit(X, y), jl.fit((year[:, None] - 2005) ** [1, 2, 3], y)
    assert fit.log_likelihood == pytest.approx(centred.log_likelihood, abs=1e-6)
    assert fit.std_errors[3] == pytest.approx(centred.std_errors[3], rel=1e-6)


def test_weights_offsets_ridge_and_probabilities(data):
    rng, (X, y) = np.random.default_rng(0), data
    assert_exact(X, y, weights=rng.integers(0, 4, ROWS), offset=rng.normal(20, 3, ROWS))
    assert_exact(X, y, weights=np.ceil(rng.pareto(0.8, ROWS)))
    assert_exact(X, y, weights=1.0 * (np.abs(np.arange(ROWS) - 2000) < 150), accuracy=1e-7)
    assert_exact(X, y, alpha=0.01)
    assert_exact(X, y, intercept=False)
    assert_exact(X, 0.1 + 0.8 * y)


@pytest.mark.parametrize("messy", [False, True])
def test_wide_data(messy):
    assert_exact(*simulate(24_000, 420, messy=messy))
    assert_exact(*simulate(9_000, 420, messy=messy), accuracy=1e-7)


@pytest.mark.parametrize("order", "CF")
def test_errors_are_never_computed_from_changed_data(order):
    X, y = simulate(1_000_000, 3)
    X, weights = np.asarray(X, order=order), np.ones(len(y))
    untouched, stale, expected = (jl.fit(X, y, weights=weights) for _ in range(3))
    y[:], weights[:] = 0, 5
    np.testing.assert_array_equal(untouched.std_errors, expected.std_errors)
    X[654_321, 1] += 1e-3
    np.testing.assert_array_equal(untouched.std_errors, expected.std_errors)
    with pytest.raises(ValueError, match="X has changed"):
        _ = stale.std_errors


def test_fits_in_several_threads(data):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: jl.fit(*data).params, range(4)))
    np.testing.assert_array_equal(results, [jl.fit(*data).params] * 4)
