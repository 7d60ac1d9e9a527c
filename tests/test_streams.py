"""Data that is not in memory at once, against `fit`."""

import pickle
import threading
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from references import assert_same_fit, simulate

import jaxlogit as jl


@pytest.fixture(autouse=True)
def _small_memory(monkeypatch):
    monkeypatch.setattr("jaxlogit._pools.sample.SAMPLE_CELLS", 5000)
    monkeypatch.setattr("jaxlogit._pools.batches.CHUNK_CELLS", 15_000)


class Batches:
    def __init__(self, *arrays):
        self.arrays, self.calls, self.threads = arrays, 0, set()

    def __call__(self):
        self.calls += 1
        cuts = np.sort(np.random.default_rng(self.calls).integers(len(self.arrays[0]), size=30))
        for start, stop in zip([0, 0, *cuts], [0, *cuts, None], strict=True):
            self.threads.add(threading.get_ident())
            yield tuple(array[start:stop] for array in self.arrays)


@pytest.mark.parametrize("rows", [300, 20_000])
@pytest.mark.parametrize("labels", [(0, 1), (1, 2), (-1, 1), ("no", "yes"), (False, True), (0.2, 1.0)])
@pytest.mark.parametrize("order", [1, -1])
def test_rows_sorted_by_label(rows, labels, order):
    X, y = simulate(rows, 4, messy=True)
    X, y = X[np.argsort(order * y)], np.array(labels)[np.sort(order * y).astype(int) * order]
    batches = Batches(X, y)
    fit = jl.fit_stream(batches)
    assert_same_fit(fit, jl.fit(X, y))
    assert 2 <= batches.calls <= 6
    assert batches.threads == {threading.get_ident()}


@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"alpha": 0.01}, {"positive": 0}])
def test_options_and_weights(x64, options):
    X, y = simulate(20_000, 4, shift=-6)
    weights = np.arange(20_000) % 3
    assert_same_fit(jl.fit_stream(Batches(X, y, weights), **options), jl.fit(X, y, weights=weights, **options))


def test_verdicts_that_a_sample_would_get_wrong():
    X, y = simulate(20_000, 3)
    rare = np.isin(np.arange(20_000), [5, 9000, 19_999, np.argmax(y), np.argmin(y)])
    nearly = np.where(np.arange(20_000) == 12_345, X[:, 0] <= 0, X[:, 0] > 0) ^ (np.arange(20_000) % 7001 == 3)
    for columns, labels in [
        (np.c_[X, rare], y),
        (np.c_[X, X[:, 0] + rare], y),
        (np.c_[X, X[:, 0] - 1], y),
        (np.c_[X, rare * y, X[:, 1] * 2], y),
        (X, X[:, 0] + X[:, 1] > 0),
        (X, nearly),
    ]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            streamed, expected = jl.fit_stream(Batches(columns, labels)), jl.fit(columns, labels)
        assert_same_fit(streamed, expected)
        messages = [str(warning.message) for warning in caught]
        assert messages[: len(messages) // 2] == messages[len(messages) // 2 :]


def test_statistics_and_saving():
    X, y = simulate(20_000, 3)
    batches = Batches(X, y)
    fit, expected = jl.fit_stream(batches), jl.fit(X, y)
    calls = batches.calls
    assert str(pickle.loads(pickle.dumps(fit)).summary()) == str(fit.summary())
    assert batches.calls == calls
    for statistic in (
        lambda fit: fit.robust("HC3").std_errors,
        lambda fit: fit.marginal_effects().upper,
        lambda fit: fit.conf_int(method="profile"),
    ):
        assert_allclose(statistic(fit), statistic(expected), 1e-5)
    for ask in (fit.leverage, fit.residuals, lambda: fit.bootstrap(2), lambda: fit.robust(clusters=y)):
        with pytest.raises(ValueError, match="streamed or sharded"):
            ask()


def test_parquet_with_text_labels(tmp_path):
    X, y = simulate(20_000, 3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=pd.Categorical.from_codes(y.astype(int), ["well", "ill"]))
    pq.write_table(pa.Table.from_pandas(frame), tmp_path / "rows.parquet")

    def batches():
        for number, batch in enumerate(pq.ParquetFile(tmp_path / "rows.parquet").iter_batches(777)):
            yield batch.select(list("abc" if number % 2 == 0 else "cab")), batch["y"].to_pandas()

    assert_same_fit(jl.fit_stream(batches), jl.fit(frame[list("abc")], frame.y))


def test_a_memory_map(tmp_path):
    X, y = simulate(100_000, 4)
    np.save(tmp_path / "X.npy", X[np.argsort(y)])
    assert_same_fit(jl.fit(np.load(tmp_path / "X.npy", mmap_mode="r"), np.sort(y)), jl.fit(X, y))


def test_a_reused_buffer_is_safe():
    X, y = simulate(20_000, 3)

    def batches():
        buffer = np.empty((500, 3))
        for start in range(0, 20_000, 500):
            buffer[:] = X[start : start + 500]
            yield buffer, y[start : start + 500]

    assert_same_fit(jl.fit_stream(batches), jl.fit(X, y))


@pytest.mark.parametrize("rows", [300, 20_000])
def test_a_source_that_changes_is_an_error(rows):
    X, y = simulate(rows, 3)
    edited = np.where(np.arange(rows)[:, None] == rows - 2, X + 1e-9, X)
    for later in ([], [(edited, y)], [(X, 1 - y)], [(X[:-1], y[:-1])], [(X, y), (X, y)], [(X, y, np.full(rows, 2))]):
        passes = iter([[(X, y)], *[later] * 9])
        with pytest.raises(ValueError, match="fresh iterator"):
            jl.fit_stream(lambda passes=passes: next(passes))


def test_bad_batches():
    X, y = simulate(100, 3)
    for batches, message in [
        ([], "no rows"),
        ([X], r"must give \(X, y\)"),
        ([(X, y), (X[:, :2], y)], "In batch 1.*earlier batches had 3"),
        ([(X, y), (np.where(X > 2, np.nan, X), y)], "In batch 1.*missing value at row"),
        ([(X, y), (X, y + 1)], "two labels"),
        ([(X, y[:9])], "9 values"),
        ([(X, y, -y)], "weights has -1"),
        ([(X, 0 * y)], "Only one class"),
        ([(X, y + 1), (X, 0 * y + 0.5)], "fractions"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            jl.fit_stream(lambda batches=batches: batches)
    with pytest.raises(TypeError, match="must be a function"):
        jl.fit_stream(iter([(X, y)]))


def test_host_data_too_large_for_the_card_is_streamed(monkeypatch):
    X, y = simulate(20_000, 3)
    options = {"trials": 2, "offset": np.sin(np.arange(20_000))}
    expected = jl.fit(X, 2 * y, **options)
    monkeypatch.setattr("jaxlogit._estimates.choose.overflows", lambda *_: True)
    monkeypatch.setattr("jaxlogit._pools.streams.DEVICE_CELLS", 6000)
    fit = jl.fit(X, 2 * y, **options)
    assert_same_fit(fit, expected)
    X[5] = 0
    with pytest.raises(ValueError, match="changed in place"):
        fit.robust()
