"""Data as users hold it gives the clean answer, or an error that names the cause."""

from decimal import Decimal

import jax
import numpy as np
import optax
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from references import T_PARAMS, T_X, T_Y, simulate

import jaxlogit as jl

WORDS = np.array(["no", "yes"])[T_Y]


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (T_Y, (0, 1)),
        (2.0 * T_Y - 1, (-1, 1)),
        (T_Y + 1, (1, 2)),
        (T_Y == 1, (False, True)),
        (T_Y[:, None], (0, 1)),
        (jax.numpy.asarray(T_Y), (0, 1)),
        (WORDS, ("no", "yes")),
        (WORDS.tolist(), ("no", "yes")),
        (WORDS.astype(np.dtypes.StringDType()), ("no", "yes")),
        (pd.Series(WORDS), ("no", "yes")),
        (pd.Series(WORDS, dtype=object), ("no", "yes")),
        (pd.DataFrame({"y": WORDS}), ("no", "yes")),
        (pd.Series(T_Y, dtype="Int64"), (0, 1)),
        (pd.Series(T_Y == 1, dtype="boolean"), (False, True)),
        (pd.Series(pd.Categorical.from_codes(T_Y * 2, ["low", "unused", "high"])), ("low", "high")),
        (pd.Categorical.from_codes(T_Y, ["low", "high"]), ("low", "high")),
        (pl.Series(WORDS), ("no", "yes")),
        (pl.Series(WORDS, dtype=pl.Categorical), ("no", "yes")),
        (pl.Series(np.array(["low", "high"])[T_Y], dtype=pl.Enum(["low", "high"])), ("low", "high")),
    ],
)
def test_labels(y, classes):
    fit = jl.fit(T_X, y)
    np.testing.assert_allclose(fit.params, T_PARAMS)
    assert fit.classes == classes
    assert fit.predict([0, 1]).tolist() == list(classes)
    flipped = jl.fit(T_X, y, positive=classes[0])
    np.testing.assert_allclose(flipped.params, -T_PARAMS)
    assert flipped.predict([0, 1]).tolist() == list(classes)


@pytest.mark.parametrize(
    "X",
    [
        T_X.tolist(),
        T_X[:, None].tolist(),
        T_X == 1,
        T_X.astype(object),
        T_X.astype(np.float16),
        T_X.astype(np.longdouble),
        jax.numpy.asarray(T_X, "bfloat16"),
        np.ma.array(T_X),
        pd.Series(T_X),
        pd.Series(T_X, name="x"),
        pd.DataFrame(T_X),
        pd.DataFrame({"x": T_X == 1}),
        pd.DataFrame({"x": T_X}, dtype="Int64"),
        pd.DataFrame({"x": T_X}, dtype="Float64"),
        pd.DataFrame({"x": T_X}, dtype="float64[pyarrow]"),
        pd.DataFrame({"x": T_X}, dtype=object),
        pd.DataFrame({"x": T_X}, dtype="Sparse[float]"),
        pd.DataFrame({"x": [Decimal(value) for value in T_X]}),
        pl.DataFrame({"x": T_X}),
        pl.DataFrame({"x": T_X}).cast(pl.Decimal(5, 2)),
        pl.Series(T_X),
        pa.table({"x": T_X}),
    ],
)
def test_containers_of_x(X):
    fit = jl.fit(X, T_Y)
    np.testing.assert_allclose(fit.params, T_PARAMS)
    np.testing.assert_allclose(fit.predict_proba(X), 0.25 + T_X / 2)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_names_and_are_matched_by_them(library):
    X, y = simulate(200, 3)
    columns = {"age": X[:, 0], "smoker": X[:, 1] > 0, "visits": np.round(3 * X[:, 2]).astype(int)}
    fit, plain = jl.fit(library.DataFrame(columns), y), np.column_stack(list(columns.values()))
    assert fit.names == ["intercept", "age", "smoker", "visits"]
    shuffled = library.DataFrame({"note": ["text"] * 200} | dict(reversed(columns.items())))
    np.testing.assert_allclose(fit.predict_proba(shuffled), jl.fit(plain, y).predict_proba(plain))
    with pytest.raises(ValueError, match=r"lacks the model's columns \['smoker'\]"):
        fit.predict(shuffled[["age", "visits"]])


def with_hole(kind, values):
    values = [float(value) for value in values]
    holed = [*values[:5], None, *values[6:]]
    return {
        "nan": lambda: np.array(holed, dtype=float),
        "inf": lambda: np.where(np.arange(8) == 5, np.inf, values),
        "None": lambda: holed,
        "masked": lambda: np.ma.array(values, mask=np.arange(8) == 5),
        "pandas NA": lambda: pd.Series(holed, dtype="Int64"),
        "object NA": lambda: np.array([*values[:5], pd.NA, *values[6:]]),
        "polars null": lambda: pl.Series(holed),
        "polars nan": lambda: pl.Series(np.array(holed, dtype=float)),
    }[kind]()


@pytest.mark.parametrize("name", ["X", "y", "weights", "offset", "trials"])
@pytest.mark.parametrize(
    "kind", ["nan", "inf", "None", "masked", "pandas NA", "object NA", "polars null", "polars nan"]
)
def test_holes_are_located(name, kind):
    arguments = {"X": T_X, "y": T_Y, "weights": np.ones(8), "offset": np.zeros(8)} | ({name: np.ones(8)})
    arguments[name] = with_hole(kind, {"X": T_X, "y": T_Y}.get(name, np.ones(8)))
    with pytest.raises(ValueError, match=rf"^{name}\b.* at row 5 "):
        jl.fit(**arguments)


CALLS = {
    "fit": jl.fit,
    "ridge": lambda X, y: jl.fit(X, y, alpha=1),
    "weightless": lambda X, y: jl.fit(X, y, weights=np.arange(len(y)) < 100),
    "train": lambda X, y: jl.train(X, y, optax.sgd(0.1), steps=2),
    "minibatch": lambda X, y: jl.train(X, y, optax.sgd(0.1), steps=2, batch_size=1),
    "grid": lambda X, y: jl.likelihood_grid(X, y, [0], [0]),
    "check": lambda X, y: jl.check_gradient([0, 0], X, y),
    "predict": lambda X, y: jl.fit(X[:100], y[:100]).predict(X),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("rows", "value"), [(200, np.nan), (50_000, np.nan), (50_000, -np.inf)])
def test_every_function_finds_a_hole_in_x(call, rows, value):
    X, y = simulate(rows, 2)
    X[[rows - 3, rows - 1], 1] = value
    with pytest.raises(ValueError, match=f"X, column 'b', has .* at row {rows - 3} "):
        CALLS[call](pd.DataFrame(X, columns=["a", "b"]), y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.ones(8)}, "Only one class is present"),
        ({"y": ["yes"] * 8}, "Only one class is present"),
        ({"weights": T_Y}, "Only one class is present"),
        ({"y": np.zeros(8), "trials": 3}, "Only one class is present"),
        ({"y": ["yes", "Yes ", "no", "no"] * 2}, "'Yes ', 'no', 'yes'"),
        ({"y": ["yes", np.nan] * 4}, "y has a missing value at row 1"),
        ({"y": pd.Series(["yes", None, "no", "no"] * 2)}, "y has a missing value at row 1"),
        ({"y": [1, "1"] * 4}, "y mixes labels"),
        ({"y": [0.5, 2] * 4}, "read as probabilities"),
        ({"y": T_Y[:7]}, "y has 7 values, but X has 8 rows"),
        ({"y": np.c_[T_Y, T_Y]}, "y must be a single column"),
        ({"positive": "1"}, "positive is '1'"),
        ({"y": T_Y / 2, "positive": 0}, "positive has no meaning"),
        ({"trials": 2, "positive": 1}, "positive has no meaning with trials"),
        ({"y": T_Y / 2, "trials": 2}, "y has 0.5 at row 0.*count successes"),
        ({"y": T_Y * 3, "trials": 2}, "cannot exceed"),
        ({"trials": 2.5}, "trials has 2.5"),
        ({"weights": T_X - 1}, "weights has -1 at row 0"),
        ({"weights": np.zeros(8)}, "Every row has 0"),
        ({"weights": np.ones(8), "sampling_weights": np.ones(8)}, "weights and sampling_weights"),
        ({"X": pd.DataFrame({"price": ["1", "2", "1,5", "3"] * 2})}, "column 'price', holds text such as '1,5'"),
        ({"X": pl.DataFrame({"price": ["1,5"] * 8})}, "column 'price', holds text such as '1,5'"),
        ({"X": pd.DataFrame({"site": pd.Categorical(T_Y)})}, "column 'site', is categorical"),
        ({"X": pd.DataFrame({"day": pd.date_range("2020", periods=8)})}, "column 'day', holds times"),
        ({"X": pd.DataFrame(np.c_[T_X, T_X], columns=["a", "a"])}, "X repeats a column name"),
        ({"X": pl.LazyFrame({"x": T_X})}, "Collect it"),
        ({"X": T_X * 1j}, "real numbers"),
        ({"X": [[1, 2], [3]] * 4}, "different lengths"),
        ({"X": np.ones((8, 2, 2))}, r"shape \(8, 2, 2\)"),
        ({"X": "data.csv"}, "is a str"),
        ({"y": scipy.sparse.csr_array(T_Y[:, None])}, "sparse"),
        ({"X": np.empty((0, 2)), "y": []}, "X has no rows"),
        ({"X": np.empty((8, 0)), "intercept": False}, "nothing to fit"),
        ({"X": np.zeros((8, 10_001))}, "at most 10,000"),
        ({"alpha": -1}, "alpha must be at least 0"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"alpha": "0.1"}, "alpha must be a number"),
        ({"intercept": "no"}, "intercept must be True or False"),
        ({"init": [0]}, "init has 1 values"),
        ({"max_iterations": 0}, "max_iterations must be at least 1"),
        ({"device": "abacus"}, "device is 'abacus'"),
    ],
)
def test_bad_input_is_explained(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jl.fit(**{"X": T_X, "y": T_Y} | change)


@pytest.mark.parametrize("name", ["y", "weights", "offset"])
def test_pandas_indexes_must_agree(name):
    frame = pd.DataFrame({"x": T_X, "y": T_Y, "weights": 1, "offset": 0}, index=list("abcdefgh"))
    arguments = {"X": frame[["x"]], "y": frame.y, "weights": frame.weights, "offset": frame.offset}
    np.testing.assert_allclose(jl.fit(**arguments).params, T_PARAMS)
    with pytest.raises(ValueError, match=f"X and {name} have different indexes"):
        jl.fit(**arguments | {name: frame[name].iloc[::-1]})


def test_a_traced_call_points_to_the_pure_layer():
    with pytest.raises(TypeError, match="being traced"):
        jax.jit(lambda X: jl.fit(X, T_Y).params)(T_X)


@pytest.mark.parametrize("rows", [200, 50_000])
def test_the_callers_arrays_are_left_alone(rows):
    X, y = simulate(rows, 2, messy=True)
    arrays = {"X": X, "y": y, "weights": np.ones(rows), "offset": y / 2, "init": np.zeros(3)}
    before = {name: array.copy() for name, array in arrays.items()}
    jl.fit(**arrays).summary()
    jl.train(**arrays, optimizer=optax.sgd(1e-9), steps=1)
    np.testing.assert_equal(arrays, before)
    assert all(array.flags.writeable for array in arrays.values())
