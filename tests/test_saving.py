import pickle
from pathlib import Path

import joblib
import numpy as np
import optax
import pandas as pd
import pytest
from references import T_ERRORS, T_PARAMS, T_X, simulate

import jaxlogit as jl


@pytest.mark.parametrize("options", [{}, {"alpha": 0.1}, {"weights": 0.5}])
def test_a_fit_pickles_without_its_rows_or_private_names(options):
    X, y = simulate(50_000, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    fit = jl.fit(frame, np.where(y, "yes", "no"), **options)
    stored = pickle.dumps(fit)
    assert len(stored) < 3000
    assert b"jaxlogit._" not in stored
    loaded = pickle.loads(stored)
    assert str(loaded.summary()) == str(fit.summary())
    np.testing.assert_array_equal(loaded.predict_proba(frame[list("cba")]), fit.predict_proba(frame))
    np.testing.assert_array_equal(loaded.history.params, fit.history.params)


def test_a_training_pickles():
    training = jl.train(*simulate(100, 3), optax.sgd(0.1), steps=5)
    assert repr(pickle.loads(pickle.dumps(training))) == repr(training)


def test_version_1_still_opens():
    """The file holds a Fit and a Training of table T, with a column "dose" and the labels "no" and "yes".

    It also holds a Firth fit of a formula, and the numbers for that are what it gave before it was saved.
    Last come two stacked fits, of T and of T with its labels swapped, a bootstrap, and T as a path
    and as a multinomial fit.
    """
    fit, training, firth, many, replicates, path, several = pickle.loads(
        (Path(__file__).parent / "stored/version_1.pickle").read_bytes()
    )
    np.testing.assert_allclose(fit.params, T_PARAMS)
    np.testing.assert_allclose(fit.std_errors, T_ERRORS, rtol=1e-7)
    assert "dose" in str(fit.summary())
    for model in (fit, training):
        assert list(model.predict(pd.DataFrame({"dose": T_X[3:5]}))) == ["no", "yes"]
    rows = {"arm": ["a", "b"], "age": [37.0, 48.0], "base": np.linspace(-0.2, 0.2, 24)[[1, 6]]}
    np.testing.assert_allclose(firth.predict_proba(rows), [0.3006981, 0.7500377], rtol=1e-6)
    np.testing.assert_allclose([many.params[1], many.std_errors[1]], [-T_PARAMS, T_ERRORS], rtol=1e-7)
    assert (replicates.params.shape, replicates.conf_int().shape) == ((20, 2), (2, 2))
    np.testing.assert_allclose([several.params[0], several.std_errors[0]], [T_PARAMS, T_ERRORS], rtol=1e-7)
    np.testing.assert_allclose(path[1].predict_proba([0, 1]), [0.35, 0.65])  # each moves by 2 alpha
    assert "1.68919   0.889462   0.0475  0.0181537    3.66215" in str(firth.summary())


@pytest.mark.parametrize("options", [{"firth": True}, {"sampling_weights": "w"}, {"offset": "w"}])
def test_a_loaded_fit_summarises_alike_and_says_what_needs_the_rows(options, tmp_path):
    X, y = simulate(5000, 2)
    data = pd.DataFrame({"y": y, "x": X[:, 0], "g": np.where(X[:, 1] > 0, "a", "b"), "w": np.cos(X[:, 1]) + 1})
    fit = jl.fit_formula("y ~ g + poly(x, 2) + cr(w, df=3, constraints='center')", data, **options)
    fit = fit if fit.firth else fit.robust(clusters=np.arange(5000) % 40)
    joblib.dump(fit, tmp_path / "fit")
    stored, loaded = (tmp_path / "fit").read_bytes(), joblib.load(tmp_path / "fit")
    assert len(stored) < 8000
    assert not any(name in stored for name in (b"jaxlogit._", b"formulaic", b"pandas"))
    assert str(loaded.summary()) == str(fit.summary())
    np.testing.assert_array_equal(loaded.predict_interval(data), fit.predict_interval(data))
    for ask in (loaded.leverage, loaded.residuals, loaded.marginal_effects):
        with pytest.raises(ValueError, match="needs the training rows"):
            ask()


def test_estimates_are_saved_even_if_x_has_changed():
    X, y = simulate(1_100_000, 2)
    fit = jl.fit(X, y)
    X *= 2
    loaded = pickle.loads(pickle.dumps(fit))
    np.testing.assert_array_equal(loaded.params, fit.params)
    with pytest.raises(ValueError, match="needs the training rows"):
        loaded.summary()


def test_a_later_version_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("jaxlogit._results.state.VERSION", 99)
        stored = pickle.dumps(jl.fit([0, 1], [0.2, 0.7]))
    with pytest.raises(ValueError, match="newer jaxlogit"):
        pickle.loads(stored)
