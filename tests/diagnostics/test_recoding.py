"""Recoding a fit equals refitting on recoded data."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

import hiersel
from hiersel import HierselError
from hiersel.simulate import quadratic, turlach

shifts = st.lists(st.floats(-50, 50), min_size=3, max_size=3)
scales = st.lists(st.floats(0.01, 100) | st.floats(-100, -0.01), min_size=3, max_size=3)


def assert_same(ours, theirs):
    assert ours.index.tolist() == theirs.index.tolist()
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-7)


def test_turlach_coefficient_is_minus_one_zero_or_one():
    fit = hiersel.forward("y ~ .^2", turlach(sigma=0).data)
    assert [fit.recode(shift={"x1": c})["x1"] for c in (0, 0.5, 1)] == pytest.approx([-1, 0, 1], abs=1e-9)


@settings(max_examples=40)
@given(
    shifts,
    scales,
    st.sampled_from(["gaussian", "binomial", "poisson", "cox"]),
    st.sampled_from(["strong", "weak", "none"]),
    st.sampled_from([2, 3]),
    st.integers(0, 1000),
)
def test_recoding_equals_refitting(shift, scale, family, hierarchy, power, seed):
    effects = {"x1": 0.6, "x1:x2": 0.5, "I(x3^2)": -0.5, "x1:x2:x3": 0.3 * (power == 3)}
    data, names = quadratic(300, 4, effects, family=family, seed=seed).data, ["x1", "x2", "x3"]
    formula = ("Surv(time, event)" if family == "cox" else "y") + f" ~ .^{power}"
    fit = hiersel.forward(formula, data, family=family, hierarchy=hierarchy)
    data[names] = (data[names] - shift) * scale
    again = hiersel.forward(formula, data, family=family, hierarchy=hierarchy)
    assert_same(fit.recode(dict(zip(names, shift)), dict(zip(names, scale))), again.params)


@pytest.mark.parametrize("method", [hiersel.lasso, hiersel.convex])
def test_recoding_a_shrunken_fit_equals_refitting(method):
    data = turlach(200).data
    before, after = (
        method("y ~ .^2", each, lambdas=[0.005], refit=False, criterion="bic")
        for each in (data, data.assign(x1=4 * (data.x1 - 2)))
    )
    assert_same(before.recode({"x1": 2}, {"x1": 4}), after.params)


def test_another_reference_level_equals_refitting(mixed, family, response):
    data = mixed(lambda d: 0.5 * d.a * (d.g == "q") + 0.3 * d.b)
    data["h"] = np.where(data.c > 0, "yes", "no")
    options = {"formula": f"{response} ~ a * g * h + b", "family": family, "force": "a:g:h + b"}
    fit = hiersel.forward(data=data, **options)
    recoded = data.assign(
        a=3 * (data.a - 1), g=pd.Categorical(data.g, ["r", "p", "q"]), h=pd.Categorical(data.h, ["yes", "no"])
    )
    assert_same(
        fit.recode({"a": 1, "g": "r", "h": "yes"}, {"a": 3}), hiersel.forward(data=recoded, **options).params
    )


def test_agrees_with_statsmodels_at_the_means(turlach_fit):
    data = turlach().data
    means = data.drop(columns="y").mean()
    theirs = smf.ols("y ~ x1 + x2 + x3 + x4 + x5 + I(x1**2)", (data - means).assign(y=data.y)).fit().params
    for shift in ("mean", means, dict.fromkeys(means.index, "mean")):
        np.testing.assert_allclose(turlach_fit.recode(shift), theirs)


def test_it_is_a_series_with_a_verdict(turlach_fit):
    assert turlach_fit.recode().equals(turlach_fit.params)
    recoded = turlach_fit.recode({"x1": 0.5, "x9": 1})
    assert isinstance(recoded, pd.Series)
    assert type(recoded * 2) is pd.Series
    assert recoded.table["original"].tolist() == turlach_fit.params.tolist()
    assert "move: Intercept, x1." in recoded.verdict
    assert "without effect: x9" in repr(recoded)


def test_a_loaded_fit_needs_no_rows(turlach_fit, tmp_path):
    turlach_fit.save(tmp_path / "fit.json")
    assert_same(hiersel.load(tmp_path / "fit.json").recode(0.5, 2), turlach_fit.recode(0.5, 2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shift": {"dose1": 1}}, "Did you mean 'dose'"),
        ({"shift": {"y": 1}}, "is the response"),
        ({"shift": {"dose": np.nan}}, "finite number"),
        ({"shift": [1, 2]}, "map names to values"),
        ({"scale": {"dose": 0}}, "other than zero"),
        ({"shift": {"g": 1}}, "is a factor.*'u', 'v'"),
        ({"scale": {"g": 2}}, "is a factor"),
        ({"shift": {"x2": 1}}, r"only inside log\(x2\)"),
        ({"shift": {"bs(x3, 4)": 1}}, "block of 4 columns"),
    ],
)
def test_refusals(change, message):
    data = turlach(100).data.rename(columns={"x1": "dose"}).assign(g=["u", "v"] * 50)
    terms = "dose + g + log(x2) + bs(x3, 4)"
    with pytest.raises(HierselError, match=message):
        hiersel.forward(f"y ~ {terms}", data, force=terms).recode(**change)


def test_says_when_a_transform_keeps_the_old_column():
    fit = hiersel.forward("y ~ x1 + log(x1)", turlach(100).data, force="x1 + log(x1)")
    assert "original column: log(x1)" in fit.recode({"x1": 1}).verdict


@pytest.mark.parametrize("level", ["u", "v", "w"])
def test_an_empty_cell_stays_inestimable_in_another_coding(level):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"x": rng.normal(size=300), "g": rng.choice(list("uvw"), 300), "h": rng.choice(list("pq"), 300)}
    )
    data = data.assign(y=rng.normal(size=300)).query("g != 'v' or h != 'q'")
    other = data.assign(x=data.x - 3, g=pd.Categorical(data.g, [level, *sorted(set("uvw") - {level})]))
    fit, expected = (hiersel.forward("y ~ x + g * h", each, force="x + g:h") for each in (data, other))
    assert expected.params.isna().sum() == 1
    pd.testing.assert_series_equal(pd.Series(fit.recode({"x": 3, "g": level})), expected.params)
