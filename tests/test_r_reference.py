"""Agreement with R, on the folder of cases that JAXLOGIT_R_CASES names.

docs/development.md gives the format. The cases hold data under other licences, so they are not shipped.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import jaxlogit as jl

FOLDER = os.environ.get("JAXLOGIT_R_CASES")
CASES = (
    {path.parent: json.loads(path.read_text()) for path in sorted(Path(FOLDER).glob("*/expected.json"))}
    if FOLDER
    else {}
)
BINARY = [case for case, expected in CASES.items() if "separation" in expected]

pytestmark = pytest.mark.filterwarnings("ignore::jaxlogit.SeparationWarning", "ignore::jaxlogit.CollinearityWarning")


def fit_case(case, way, **options):
    """The fit, and its clusters."""
    expected = CASES[case]
    if way == "design":
        table = pd.read_csv(case / "design.csv")
        X, trials = table.loc[:, ~table.columns.str.startswith("_")], table.get("_weight")
        y = table["_y"] if trials is None else (table["_y"] * trials).round()
        return jl.fit(X, y, trials=trials, offset=table.get("_offset"), **options), table.get("_cluster")
    formula, trials = expected["formula"], expected.get("weight_column")
    if trials:
        formula = "I({} * {}) ~{}".format(formula.split("~")[0], trials, formula.split("~")[1])
    data = (
        pd.read_csv(case / "data.csv") if way == "pandas" else pl.read_csv(case / "data.csv", infer_schema_length=None)
    )
    fit = jl.fit_formula(formula, data, trials=trials, offset=expected.get("offset_column"), **options)
    return fit, expected.get("cluster_column")


def assert_limits(limits, expected, errors):
    expected = np.array([[None, None] if pair is None else pair for pair in expected], dtype=float)
    assert np.nanmax(np.abs(limits - expected) / errors[:, None]) < 1e-5
    assert np.isfinite(limits[np.isfinite(expected)]).all()


@pytest.mark.parametrize("way", ["design", "pandas", "polars"])
@pytest.mark.parametrize("case", BINARY, ids=[case.name for case in BINARY])
def test_agrees_with_glm_and_sandwich(case, way):
    expected, (fit, clusters) = CASES[case], fit_case(case, way)
    assert fit.separation == expected["separation"]
    if fit.separation != "none":
        finite = expected.get("limit_coef") or [None] * len(fit.params)
        signs = zip(expected["infinite_possible"], finite, strict=True)
        limits = [np.nan if len(both) == 2 else both[0] * np.inf if both else value for both, value in signs]
        np.testing.assert_allclose(fit.params, limits, rtol=1e-7)
        assert fit.deviance == pytest.approx(expected["limit_deviance"], abs=1e-8)
        assert np.count_nonzero(fit.residuals() == 0) == expected["n_separated"]
    for key, value in {
        "coef": lambda: fit.params,
        "se": lambda: fit.std_errors,
        "loglik": lambda: fit.log_likelihood,
        "deviance": lambda: fit.deviance,
        "null_deviance": lambda: fit.null_deviance,
        "aic": lambda: fit.aic,
        "se_hc0": lambda: fit.robust("HC0").std_errors,
        "se_hc1": lambda: fit.robust("HC1").std_errors,
        "se_hc3": lambda: fit.robust("HC3").std_errors,
        "se_cluster": lambda: fit.robust(clusters=clusters).std_errors,
        "ame": lambda: np.r_[np.nan, fit.marginal_effects().estimate],
        "ame_se": lambda: np.r_[np.nan, fit.marginal_effects().std_error],
    }.items():
        if key in expected:
            tolerance = 1e-11 if key == "loglik" else 1e-7
            np.testing.assert_allclose(value(), np.array(expected[key], dtype=float), rtol=tolerance, err_msg=key)
    if "profile_ci" in expected:
        assert_limits(fit.conf_int(method="profile"), expected["profile_ci"], fit.std_errors)


FIRTH = [case for case in BINARY if "firth_coef" in CASES[case]]


@pytest.mark.parametrize("way", ["design", "pandas"])
@pytest.mark.parametrize("case", FIRTH, ids=[case.name for case in FIRTH])
def test_agrees_with_logistf(case, way):
    expected, (fit, _) = CASES[case], fit_case(case, way, firth=True)
    np.testing.assert_allclose(fit.params, np.array(expected["firth_coef"], dtype=float), rtol=1e-7)
    np.testing.assert_allclose(fit.std_errors, np.array(expected["firth_se"], dtype=float), rtol=1e-7)
    if "firth_profile_ci" in expected:
        assert_limits(fit.conf_int(method="profile"), expected["firth_profile_ci"], fit.std_errors)


ELASTIC = [case for case, expected in CASES.items() if "enet" in expected]
SEVERAL = [case for case, expected in CASES.items() if "multinom_coef" in expected]


@pytest.mark.parametrize("case", ELASTIC, ids=[case.name for case in ELASTIC])
def test_agrees_with_glmnet(case):
    for expected in CASES[case]["enet"]:
        fit, _ = fit_case(case, "design", alpha=expected["lambda"], l1_ratio=expected["alpha"])
        np.testing.assert_allclose(fit.params, expected["coef_refined"], rtol=1e-7)


@pytest.mark.parametrize("case", SEVERAL, ids=[case.name for case in SEVERAL])
def test_agrees_with_multinom(case):
    expected, table = CASES[case], pd.read_csv(case / "design.csv")
    fit = jl.fit_multinomial(
        table.loc[:, ~table.columns.str.startswith("_")], table["_y"], weights=table.get("_weight")
    )
    np.testing.assert_allclose([fit.params, fit.std_errors], [expected["multinom_coef"], expected["multinom_se"]], 1e-7)
    assert fit.log_likelihood == pytest.approx(expected["loglik"], rel=1e-11)
