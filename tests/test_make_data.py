import tracemalloc

import jax
import numpy as np
import pytest
from scipy import stats

import jaxlogit as jl


def test_seeded_whatever_the_size_dtype_or_settings(x64):
    X, y, params = jl.make_data(70_000, 3, seed=1)
    assert (type(X), X.dtype, X.shape, y.shape, params.shape) == (np.ndarray, np.float64, (70_000, 3), (70_000,), (4,))
    np.testing.assert_equal(jl.make_data(100, 3, seed=1), (X[:100], y[:100], params))
    np.testing.assert_array_equal(jl.make_data(100, 3, seed=1, dtype="float32")[0], np.float32(X[:100]))
    assert abs(np.corrcoef(jl.make_data(70_000, 3, seed=2)[0].ravel(), X.ravel())[0, 1]) < 0.01
    resident = jl.make_data(100, 3, seed=1, device="cpu")
    assert all(isinstance(part, jax.Array) and part.dtype == jax.numpy.result_type(float) for part in resident)
    np.testing.assert_allclose(resident[0], X[:100], rtol=1e-6)


def test_values_are_independent_standard_normals():
    X = jl.make_data(300_000, 4)[0]
    assert stats.kstest(X.ravel(), "norm").pvalue > 0.001
    assert stats.kurtosis(X.ravel()) == pytest.approx(0, abs=0.02)
    np.testing.assert_allclose(np.corrcoef(np.c_[X[1:], X[:-1], X[1:] ** 2].T), np.eye(12), atol=0.01)


@pytest.mark.parametrize(("event_rate", "correlation"), [(0.5, 0), (0.02, 0.8), (0.9, 0.3)])
def test_options_hold_and_a_fit_recovers_the_truth(event_rate, correlation):
    scale = [0.01, 1, 300]
    X, y, params = jl.make_data(300_000, 3, correlation=correlation, scale=scale, event_rate=event_rate, signal=1.5)
    np.testing.assert_allclose(X.std(axis=0), scale, rtol=0.01)
    np.testing.assert_allclose(np.corrcoef(X.T)[np.triu_indices(3, 1)], correlation, atol=0.01)
    assert stats.binomtest(int(y.sum()), len(y), event_rate).pvalue > 0.001
    assert (X @ params[1:]).std() == pytest.approx(1.5, rel=0.01)
    fit = jl.fit(X, y)
    assert np.abs((fit.params - params) / fit.std_errors).max() < 4


def test_makes_no_second_copy():
    jl.make_data(10, 50)
    tracemalloc.start()
    X = jl.make_data(200_000, 50)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * X.nbytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": 0}, "rows must be at least 1"),
        ({"rows": 10**13}, "GB free"),
        ({"correlation": 1}, "correlation must be"),
        ({"event_rate": 0}, "event_rate must be"),
        ({"scale": [1, 2]}, "scale has 2 values"),
        ({"scale": 0}, "scale has 0"),
        ({"dtype": int}, "dtype must be"),
    ],
)
def test_bad_options(change, message):
    with pytest.raises(ValueError, match=message):
        jl.make_data(**{"rows": 10, "features": 3} | change)
