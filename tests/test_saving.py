import pickle
from pathlib import Path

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
    """The file holds a Fit and a Training of table T, with a column "dose" and the labels "no" and "yes"."""
    fit, training = pickle.loads((Path(__file__).parent / "stored/version_1.pickle").read_bytes())
    np.testing.assert_allclose(fit.params, T_PARAMS)
    np.testing.assert_allclose(fit.std_errors, T_ERRORS, rtol=1e-7)
    assert "dose" in str(fit.summary())
    for model in (fit, training):
        assert list(model.predict(pd.DataFrame({"dose": T_X[3:5]}))) == ["no", "yes"]


def test_a_later_version_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("jaxlogit._results.state.VERSION", 99)
        stored = pickle.dumps(jl.fit([0, 1], [0.2, 0.7]))
    with pytest.raises(ValueError, match="newer jaxlogit"):
        pickle.loads(stored)
