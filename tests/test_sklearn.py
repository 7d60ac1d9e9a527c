import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxlogit as jl

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # scikit-learn 1.10 deprecates C
X, Y = load_iris(return_X_y=True, as_frame=True)
X = (X - X.mean()) / X.std()


@pytest.mark.filterwarnings("default")
@parametrize_with_checks([jl.sklearn.LogisticRegression()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("y", [Y.map({0: "c", 1: "a", 2: "b"}), Y == 1], ids=["three", "two"])
@pytest.mark.parametrize(
    "options",
    [{}, {"C": 0.1, "l1_ratio": 1}, {"l1_ratio": 0.4, "class_weight": "balanced"}, {"fit_intercept": False, "C": 3}],
)
def test_the_same_model(y, options):
    weights, tight = np.arange(150) % 3 + 0.5, {"tol": 1e-10, "max_iter": 10**5, "random_state": 0}
    solver = "saga" if "l1_ratio" in options else "newton-cg"
    theirs = linear_model.LogisticRegression(**options, **tight, solver=solver).fit(X, y, weights)
    ours = jl.sklearn.LogisticRegression(**options, solver=solver, n_jobs=2).fit(X, y, weights)
    for name in ("classes_", "feature_names_in_", "n_features_in_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5, strict=True)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert (ours.intercept_.shape, ours.n_iter_.shape) == (theirs.intercept_.shape, theirs.n_iter_.shape)
    for method in ("predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4, strict=True)
    assert ours.score(X, y) == theirs.score(X, y)


def test_without_a_penalty():
    columns = X.iloc[:, [1]].to_numpy()
    theirs = linear_model.LogisticRegression(C=np.inf, tol=1e-10).fit(columns, Y)
    for options in ({"C": np.inf}, {"penalty": None}, {"alpha": 0}):
        assert_allclose(
            jl.sklearn.LogisticRegression(**options).fit(sparse.csc_array(columns), Y).coef_, theirs.coef_, 1e-5
        )
    with pytest.warns(jl.SeparationWarning):
        separated = jl.sklearn.LogisticRegression(C=np.inf).fit(X, Y == 0)
    assert not np.isfinite(separated.coef_).any()
    assert separated.score(X, Y == 0) == 1


def test_in_a_search_and_a_file(tmp_path):
    def search(model):
        pipeline = make_pipeline(StandardScaler(), model)
        return GridSearchCV(pipeline, {"logisticregression__C": [0.01, 1, 100]}, scoring="neg_log_loss").fit(X, Y)

    joblib.dump(search(jl.sklearn.LogisticRegression()), tmp_path / "search")
    ours, theirs = joblib.load(tmp_path / "search"), search(linear_model.LogisticRegression(tol=1e-10, max_iter=9999))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], 1e-4)
    assert (ours.predict(pd.DataFrame(X)) == theirs.predict(X)).all()
