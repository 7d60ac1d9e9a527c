"""Agreement with R's glm and detectseparation, on the folder of cases that JAXLOGIT_R_CASES names.

docs/development.md gives the format. The cases hold data under other licences, so they are not shipped.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxlogit as jl

FOLDER = os.environ.get("JAXLOGIT_R_CASES")
CASES = (
    {path.parent: json.loads(path.read_text()) for path in sorted(Path(FOLDER).glob("*/expected.json"))}
    if FOLDER
    else {}
)
BINARY = [case for case, expected in CASES.items() if "separation" in expected]


@pytest.mark.filterwarnings("ignore::jaxlogit.SeparationWarning", "ignore::jaxlogit.CollinearityWarning")
@pytest.mark.parametrize("case", BINARY, ids=[case.name for case in BINARY])
def test_agrees_with_r(case):
    expected, table = CASES[case], pd.read_csv(case / "design.csv")
    X, trials = table.loc[:, ~table.columns.str.startswith("_")], table.get("_weight")
    y = table["_y"] if trials is None else (table["_y"] * trials).round()
    fit = jl.fit(X, y, trials=trials, offset=table.get("_offset"))
    assert fit.separation == expected["separation"]
    if fit.separation == "none":
        np.testing.assert_allclose(fit.params, np.array(expected["coef"], dtype=float), rtol=1e-7)
        np.testing.assert_allclose(fit.std_errors, np.array(expected["se"], dtype=float), rtol=1e-7)
        assert fit.log_likelihood == pytest.approx(expected["loglik"], rel=1e-11)
    else:
        finite = expected.get("limit_coef") or [None] * len(fit.params)
        signs = zip(expected["infinite_possible"], finite, strict=True)
        limits = [np.nan if len(both) == 2 else both[0] * np.inf if both else value for both, value in signs]
        np.testing.assert_allclose(fit.params, limits, rtol=1e-7)
        assert -2 * fit.log_likelihood == pytest.approx(expected["limit_deviance"], abs=1e-8)
