import numpy as np
import pandas as pd
import pytest
from references import T_X, T_Y, simulate

import jaxlogit as jl


def test_the_modelled_class_comes_first():
    fit = jl.fit(T_X, np.array(["case", "control"])[T_Y])
    assert repr(fit).startswith("<Fit of P(y = 'control')")
    assert str(fit.summary()).startswith("Logistic regression of P(y = 'control') against 'case'")


def test_the_summary_table():
    assert str(jl.fit(pd.DataFrame({"身長": T_X}), T_Y).summary()).splitlines()[1:] == [
        "8 rows, converged, log-likelihood -4.498681",
        "Deviance 9.00, null deviance 11.09, AIC 13.00, BIC 13.16, McFadden's R² 0.1887",
        "",
        "           estimate  std error      z  p-value  95% lower  95% upper",
        "intercept  -1.09861     1.1547  -0.95    0.341   -3.36178    1.16456",
        "身長        2.19722    1.63299   1.35    0.178   -1.00338    5.39783",
    ]


def test_names_and_labels_stay_text():
    labels = np.array(["<i>", "<script>"])[T_Y]
    summary = jl.fit(pd.DataFrame({"<img src=x>\x1b[2J\n": T_X}), labels).summary()
    assert not any(tag in summary._repr_html_() for tag in ("<img", "<script>", "<i>"))
    assert "&lt;img src=x&gt;" in summary._repr_html_()
    assert r"<img src=x>\x1b[2J\n" in str(summary)


@pytest.mark.parametrize(("options", "reason"), [({"alpha": 1}, "penalised"), ({"weights": 0.5}, "sampling_weights")])
def test_a_summary_without_errors_says_why(options, reason):
    text = str(jl.fit(T_X, T_Y, **options).summary())
    assert reason in text
    assert "std error" not in text


def test_a_model_with_an_offset_needs_one():
    fit = jl.fit(T_X, T_Y, offset=2 + T_X)
    np.testing.assert_allclose(fit.predict_proba(T_X, offset=2 + T_X), 0.25 + T_X / 2)
    np.testing.assert_allclose(fit.decision_function([0], offset=0), [fit.intercept])
    for method in (fit.predict, fit.predict_proba, fit.decision_function):
        with pytest.raises(ValueError, match="offset"):
            method(T_X)


def test_prediction_shapes():
    X, y = simulate(100, 3)
    fit = jl.fit(X, y, intercept=False)
    assert (fit.intercept, fit.names) == (0, ["x0", "x1", "x2"])
    np.testing.assert_allclose(fit.decision_function(X.astype(np.float32)), X.astype(np.float32) @ fit.coef)
    assert fit.predict(X[:0]).shape == fit.predict_proba(np.float32(X[:0])).shape == (0,)
    with pytest.raises(ValueError, match=r"single row must have shape \(1, columns\)"):
        fit.predict(X[0])


def test_results_cannot_be_edited_by_accident():
    fit = jl.fit(T_X, T_Y)
    for array in (fit.params, fit.coef, fit.finite_params, fit.covariance):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_bad_interval_options():
    fit = jl.fit(T_X, T_Y)
    with pytest.raises(ValueError, match="level must be above 0 and below 1"):
        fit.conf_int(95)
    with pytest.raises(ValueError, match="method must be"):
        fit.conf_int(method="exact")
