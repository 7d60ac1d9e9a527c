import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit

import jaxlogit as jl

LIBRARIES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}


@pytest.fixture(params=LIBRARIES.values(), ids=list(LIBRARIES))
def held(request):
    return request.param


@pytest.fixture
def data():
    random, rows = np.random.default_rng(0), 400
    frame = pd.DataFrame(
        {
            "age": random.integers(20, 80, rows).astype(np.int8),
            "dose": random.lognormal(size=rows),
            "arm": random.choice(["drug", "none", "both"], rows),
            "smoker": random.random(rows) < 0.4,
            "site": random.integers(1, 5, rows),
            "count": random.integers(0, 4, rows),
            "base": random.normal(size=rows),
        },
        index=random.permutation(rows) + 100,
    )
    margin = (frame.age - 50) / 20 + (frame.arm == "drug") - np.log(frame.dose) * frame.smoker
    return frame.assign(ill=(random.random(rows) < expit(margin)) * 1)


def reference(formula, data, **options):
    return smf.glm(formula, data.astype({"age": float}), family=sm.families.Binomial(), **options).fit(tol=1e-13)


@pytest.mark.parametrize(
    "terms",
    [
        "age * arm + smoker",
        "I(age ** 2) + np.log(dose) + C(site)",
        "bs(age, df=4) + center(dose):arm",
        "arm + dose - 1",
        "C(arm, Treatment('none')) + I(age > 50)",
        "1",
    ],
)
def test_agrees_with_statsmodels(held, data, terms):
    fit, theirs = jl.fit_formula(f"ill ~ {terms}", held(data)), reference(f"ill ~ {terms}", data)
    assert len(fit.params) == len(theirs.params)
    assert fit.aic == pytest.approx(theirs.aic)
    few = data[data.arm == "drug"].iloc[:3, ::-1]  # too few rows to learn levels, knots or means from
    for model in (fit, pickle.loads(pickle.dumps(fit))):
        assert_allclose(model.predict_proba(held(few)), theirs.fittedvalues[few.index], 1e-7)
        assert_allclose(
            model.predict_interval(held(few)), theirs.get_prediction(few.astype({"age": float})).conf_int(), 1e-6
        )


def test_responses(held, data):
    data = data.assign(word=np.where(data.ill, "yes", "no"), flag=data.ill == 1, **{"my age": data.age})
    expected = jl.fit(data.age, data.ill).params
    for response, positive in [("word", "yes"), ("flag", True), ("I(ill > 0)", True), ("I(word == 'yes')", True)]:
        fit = jl.fit_formula(f"{response} ~ `my age`", held(data))
        assert_allclose(fit.params, expected)
        assert f"P({response} = {positive!r})" in repr(fit)
    assert_allclose(jl.fit_formula("word ~ I(Q('my age'))", held(data), positive="no").params, -expected)


def test_declared_levels_set_the_baseline_and_are_matched_by_name(data):
    order = ["none", "unused", "drug", "both"]
    for frame in (
        data.assign(arm=pd.Categorical(data.arm, order)),
        pl.from_pandas(data).with_columns(pl.col("arm").cast(pl.Enum(order))),
    ):
        fit = jl.fit_formula("ill ~ arm", frame)
        assert fit.names == ["intercept", "arm[T.drug]", "arm[T.both]"]
        reordered = data.assign(arm=pd.Categorical(data.arm, order[::-1]))
        assert_allclose(fit.predict_proba(reordered), data.groupby("arm").ill.transform("mean"))


def test_a_dot_leaves_out_the_columns_that_options_name(data):
    fit = jl.fit_formula("ill ~ .", data[["age", "count", "ill", "arm"]], weights="count")
    assert fit.variables == ("age", "arm")
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict_proba(data), fit.predict_proba(data))


def test_missing_values(held, data):
    holed = data.assign(unused=np.nan, count=data["count"].astype("Int64"))
    for row, column in [(3, "dose"), (9, "arm"), (5, "count"), (11, "ill")]:
        holed[column] = holed[column].mask(np.arange(400) == row)
    offset = np.where(np.arange(400) == 20, np.nan, data.base)
    with pytest.raises(
        ValueError, match=r"'ill' \(1, first at row 11\), 'dose'.*'arm'.*'count'.*offset.*missing='drop'"
    ):
        jl.fit_formula("ill ~ dose + arm", held(holed), weights="count", offset=offset)
    fit = jl.fit_formula("ill ~ dose + arm", held(holed), weights="count", offset=offset, missing="drop")
    clean = data.drop(data.index[[3, 5, 9, 11, 20]])
    expected = jl.fit_formula("ill ~ dose + arm", clean, weights="count", offset="base")
    assert "395 rows (5 dropped for missing values)" in str(fit.summary())
    for clusters in ("age", data.age, data.age.to_numpy(), clean.age.to_numpy()):
        assert_allclose(fit.robust(clusters=clusters).covariance, expected.robust(clusters=clean.age).covariance)
    assert_allclose(expected.predict_proba(clean), fit.predict_proba(clean, offset=clean.base))
    with pytest.raises(ValueError, match="missing values in 'dose'"):
        expected.predict_proba(held(holed))


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_sorting_the_frame_later_does_not_shuffle_clusters(data):
    fit = jl.fit_formula("ill ~ dose", data)
    expected = fit.robust(clusters="age").std_errors, fit.marginal_effects().estimate
    data.sort_values("age", inplace=True)
    data["dose"] *= 2
    assert_allclose(np.r_[fit.robust(clusters="age").std_errors, fit.marginal_effects().estimate], np.hstack(expected))


def test_bad_rows_at_prediction(held, data):
    fit = jl.fit_formula("ill ~ arm + C(site) + C(age // 30) + np.log(dose)", data, offset="base")
    for change, message in [
        (data.assign(arm="sham"), "'arm' has the level 'sham' at row 0"),
        (data.assign(site=7), "'site' has the level 7"),
        (data.assign(age=100), "levels.*3"),
        (data.assign(dose=-1), r"np.log\(dose\) is missing or undefined at row 0"),
        (data.assign(dose="1,5"), "'dose' holds text such as '1,5'"),
        (data.drop(columns="dose"), "the column 'dose'"),
        (data.drop(columns="base"), "trained with an offset"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            fit.predict_proba(held(change))


@pytest.mark.parametrize("style", ["{:.2f}", "{:.1f}%", "${:,.0f}", "{:.0f},5", " {:.3e} "])
def test_numbers_as_text_are_refused(held, data, style):
    text = (data.dose * 1000).map(style.format).mask(data.age == 30, "n/a")
    with pytest.raises(TypeError, match=r"'dose' holds numbers as text.*C\(dose\)"):
        jl.fit_formula("ill ~ dose", held(data.assign(dose=text)))


def test_bad_formulas(data):
    outside = np.arange(400)  # noqa: F841
    codes = data.assign(site=data.site.astype(str), band=pd.cut(data.age, [0, 50, 99]), Intercept=data.dose)
    assert len(jl.fit_formula("ill ~ C(site) + band", codes).params) == 5
    for formula, message in [
        ("age + arm", "response ~ terms"),
        ("ill ~ age | arm", "response ~ terms"),
        ("ill + count ~ age", "one response"),
        ("ill ~ (age", "could not be read"),
        ("ill ~ agee", "Did you mean 'age'"),
        ("ill ~ np.log(agee)", "the column 'agee'"),
        ("ill ~ nothing(age)", "nothing"),
        ("ill ~ age + offset(base)", "pass offset="),
        ("ill ~ I(outside * 2)", "Add it to data"),
        ("ill ~ C(pd.cut(age, [30, 50, 99]))", "missing or undefined at row"),
        ("ill ~ C(arm, levels=['drug', 'none'])", "'both'"),
        ("ill ~ np.where(smoker, 'a', 'b')", r"write C\("),
        ("ill ~ Intercept", "two columns the name"),
        ("ill ~ C(dose):C(base)", "limit is 10,000"),
        ("arm ~ age", "two labels"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            jl.fit_formula(formula, codes)
    with pytest.raises(ValueError, match="intercept has no meaning"):
        jl.fit_formula("ill ~ age", data, intercept=False)


def halved(values):
    return values / 2


def test_terms_use_the_callers_names_as_they_were(data):
    C, knots = 1.0, [40, 60]  # noqa: F841
    fit = jl.fit_formula("ill ~ C(site) + bs(age, knots=knots) + halved(dose * math.pi)", data)
    expected = fit.predict_proba(data)
    knots[0] = 30
    assert fit.coef[-1] * math.pi / 2 == pytest.approx(
        reference("ill ~ C(site) + bs(age, knots=[40, 60]) + dose", data).params["dose"]
    )
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict_proba(data), expected)


@pytest.mark.parametrize(
    "term", ["I(dose - dose.mean())", "I(dose > np.median(dose))", "dose.rank()", "I(dose / max(dose))"]
)
def test_a_term_that_depends_on_other_rows_does_not_predict(data, term):
    fit = jl.fit_formula(f"ill ~ {term}", data)
    assert np.isfinite(fit.std_errors).all()
    with pytest.raises(ValueError, match="depends on other rows"):
        fit.predict_proba(data[:5])


def test_warnings_point_at_the_caller(data):
    single = data.assign(a=np.float32(data.dose), b=np.float32(data.base))
    with pytest.warns(jl.CollinearityWarning) as caught:
        jl.fit_formula("ill ~ a + b + total", single.assign(total=single.a + single.b))
    assert caught[0].filename == __file__


def test_marginal_effects_go_through_every_term(data):
    formula = "ill ~ age + I(age ** 2) + arm * np.log(dose) + smoker:age + C(site, Treatment(3))"
    fit = jl.fit_formula(formula, data, weights="count", offset="base").robust()
    floats = data.astype({"age": float})
    design = lambda **changes: fit._read(floats.assign(**changes), None)[0].matrix  # noqa: E731

    def effects(params):
        def mean(scale=1, **changes):
            return np.average(
                expit(params[0] + design(**changes) @ params[1:] + data.base) * scale, weights=data["count"]
            )

        return np.array(
            [
                (mean(age=floats.age + 1e-3) - mean(age=floats.age - 1e-3)) / 2e-3,
                *(mean(arm=arm) - mean(arm="both") for arm in ("drug", "none")),
                (mean(1 / data.dose, dose=data.dose * 1.0001) - mean(1 / data.dose, dose=data.dose * 0.9999)) / 2e-4,
                *(mean(site=site) - mean(site=3) for site in (1, 2, 4)),
                mean(smoker=True) - mean(smoker=False),
            ]
        )

    table = fit.marginal_effects()
    names = ["age", "arm[drug - both]", "arm[none - both]", "dose", "site[1 - 3]", "site[2 - 3]", "site[4 - 3]"]
    assert table.names == [*names, "smoker[True - False]"]
    assert_allclose(table.estimate, effects(fit.params), 1e-6)
    moves = np.linalg.cholesky(fit.covariance).T * 1e-3
    slopes = [(effects(fit.params + move) - effects(fit.params - move)) / 2e-3 for move in moves]
    assert_allclose(table.std_error, np.linalg.norm(slopes, axis=0), 1e-5)


def test_effects_of_splines_steps_and_empty_cells(data):
    spline, cubic = (jl.fit_formula(f"ill ~ {terms}", data) for terms in ("bs(age, df=3)", "poly(age, 3)"))
    powers = reference("ill ~ age + I(age ** 2) + I(age ** 3)", data)
    slopes = np.polyval(powers.params.to_numpy()[:0:-1] * [3, 2, 1], data.age.astype(float))
    for fit in (spline, cubic):
        assert_allclose(fit.marginal_effects().estimate, np.mean(powers.mu * (1 - powers.mu) * slopes), 1e-6)
    table = jl.fit_formula("ill ~ I(dose > 1) + np.floor(age / 10) + base", data).marginal_effects()
    assert np.isnan(table.estimate).tolist() == [True, True, False]
    assert "'dose' has no slope" in str(table)
    with pytest.warns(jl.CollinearityWarning):
        fit = jl.fit_formula("ill ~ arm * smoker + base", data[(data.arm != "none") | ~data.smoker])
    assert np.isnan(fit.marginal_effects().estimate).tolist() == [False, True, True, False]


def test_a_grid_at_a_formula_fit(data):
    fit = jl.fit_formula("ill ~ arm + age", data, offset="base")
    grid = jl.likelihood_grid(data, data.ill, fit.params[1:2], fit.params[3:], at=fit, axes=("arm[T.drug]", "age"))
    assert grid.log_likelihood[0, 0] == pytest.approx(fit.log_likelihood)


@pytest.mark.parametrize("terms", ["a + b", "2:a + b", "np.exp(a) + b"])
def test_effects_outlive_edits_to_the_array_under_a_frame(terms):
    X, y, _ = jl.make_data(200, 2)
    frame = pd.DataFrame(X, columns=["a", "b"], copy=False)
    frame["y"] = y
    fit = jl.fit_formula(f"y ~ {terms}", frame)
    up, down = (fit.predict_proba(frame.assign(a=frame.a + step)).mean() for step in (1e-5, -1e-5))
    X[:] = 7
    assert fit.marginal_effects().estimate[0] == pytest.approx((up - down) / 2e-5, rel=1e-5)
