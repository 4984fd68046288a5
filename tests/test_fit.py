import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import hiersel
from tests.reference import mixed_frame

DATA = mixed_frame(0, n=400).drop(columns=["w", "o"])


@pytest.fixture(scope="module")
def fit():
    return hiersel.forward("y ~ .^2", DATA)


def test_params_are_named_and_valued_as_in_statsmodels(fit):
    assert fit.terms == ["a", "b", "c", "g", "a:c", "a:g"]
    expected = smf.ols(fit.formula, DATA).fit()
    assert set(fit.params.index) == set(expected.params.index)
    np.testing.assert_allclose(fit.params, expected.params[fit.params.index])
    np.testing.assert_allclose(fit.resid, expected.resid, atol=1e-10)
    row = fit.glance().iloc[0]
    assert (row["r_squared"], row["sigma"]) == pytest.approx((expected.rsquared, expected.scale**0.5))


def test_standardised_coefficients_are_those_of_standardised_data(fit):
    columns = DATA[["a", "b", "c"]].assign(q=DATA["g"] == "q", r=DATA["g"] == "r").astype(float)
    standard = ((columns - columns.mean()) / columns.std(ddof=0)).assign(y=DATA["y"])
    expected = smf.ols("y ~ a + b + c + q + r + a:c + a:q + a:r", standard).fit()
    np.testing.assert_allclose(fit.tidy()["standardised"], expected.params)


def test_the_summary_nests_products_and_gives_slopes_at_the_means(fit):
    lines = [line.split() for line in fit.summary().splitlines()]
    rows = {line[0]: line for line in lines if line}
    assert list(rows).index("a:c") == list(rows).index("a") + 1
    assert rows["c"][1] == "*" != rows["b"][1]
    assert float(rows["c"][-1]) == pytest.approx(fit.params["c"] + fit.params["a:c"] * DATA["a"].mean(), 1e-4)


def test_under_weak_hierarchy_an_absent_parent_is_in_params_alone():
    fit = hiersel.forward("y ~ a * c", DATA, hierarchy="weak")
    assert fit.terms == ["a", "a:c"]
    assert list(fit.params.index) == ["Intercept", "a", "c", "a:c"]
    assert "(implied)" in fit.summary()
    np.testing.assert_allclose(smf.ols(fit.formula, DATA).fit().fittedvalues, fit.fittedvalues)


def test_names_stay_text_in_html():
    fit = hiersel.forward("y ~ .", DATA.rename(columns={"a": "<img src=x>"}))
    for html in (fit._repr_html_(), fit.path._repr_html_()):
        assert "&lt;img" in html
        assert "<img" not in html


def test_select_takes_the_lowest_eligible_step(fit):
    assert fit.select("aic").step == fit.path.table.query("eligible")["aic"].idxmin()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.at(999), "steps 0 to"),
        (lambda fit: fit.select("best"), "'ebic'"),
        (lambda fit: fit.predict(DATA, "survival"), "'link'"),
        (lambda _: hiersel.forward("y ~ .", DATA, family="logistic"), "'binomial'"),
        (lambda _: hiersel.forward("y ~ .", DATA, max_terms=1, force="a:b"), "Raise max_terms"),
        (lambda _: hiersel.forward("y ~ .", DATA, two_stage=True, lookahead=True), "does not look ahead"),
        (lambda _: hiersel.forward("y ~ .", DATA, folds=1), "2 or more"),
        (lambda _: hiersel.lasso("y ~ .", DATA, lambdas=[-1]), "none negative"),
    ],
)
def test_a_bad_option_names_its_cure(fit, call, message):
    with pytest.raises(hiersel.HierselError, match=message):
        call(fit)


def test_an_empty_cell_has_no_prediction_whatever_the_reference_level():
    g, h = np.repeat(list("aabbccdd"), 20), np.repeat(list("pqqrrssp"), 20)
    y = np.repeat([0, 5, 1, -3, 4, 0, 2, 9], 20) + np.random.default_rng(0).standard_normal(160)
    fits = [hiersel.forward(f"y ~ C(g, '{first}') * h", {"g": g, "h": h, "y": y}) for first in "abd"]
    for fit in fits:
        with pytest.warns(hiersel.HierselWarning, match="No training row"):
            assert fit.predict({"g": "a", "h": "r"}).isna().all()
        np.testing.assert_allclose(fit.fittedvalues, pd.Series(y).groupby([g, h]).transform("mean"))
        assert fit.params.isna().sum() == 16 - 8
    assert "= a with h = r" in " ".join(str(fits[0].summary()).split())


@pytest.mark.parametrize("through_array", [False, True])
def test_a_fit_is_not_changed_by_what_its_caller_does_next(through_array):
    values = hiersel.simulate.quadratic(150, 4, {"x1": 2, "x2": 1, "x1:x2": 2}).data.to_numpy(copy=True)
    data = pd.DataFrame(values, columns=["x1", "x2", "x3", "x4", "y"], copy=False)
    fit, twin = hiersel.forward("y ~ .^2", data), hiersel.forward("y ~ .^2", data.copy())
    if through_array:
        values[:, 0] *= 100
    else:
        data["x1"] *= 100
    np.testing.assert_allclose(fit.design() @ fit.params, twin.fittedvalues)
    np.testing.assert_allclose(fit.select("cv").path.table.cv, twin.select("cv").path.table.cv)
