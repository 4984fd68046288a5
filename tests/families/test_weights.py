from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import hiersel
from hiersel import simulate

METHODS = [hiersel.forward, hiersel.lasso]
FAMILIES = ["gaussian", "binomial", "poisson", "cox"]


def tabulated(family, seed=0):
    """A formula, a table with counts, and its rows."""
    terms = {"x1": -2, "x2": -2, "x1:x2": 3} if family == "binomial" else {"x1": -1, "x2": 1, "x1:x2": 0.8}
    data = simulate.quadratic(500, 3, terms, predictors="genotype", family=family, seed=seed).data
    if family == "cox":
        data["time"] = np.ceil(4 * data["time"].rank(pct=True))
    table = data.round().value_counts().reset_index()
    rows = table.loc[table.index.repeat(table["count"])].drop(columns="count").reset_index(drop=True)
    return "Surv(time, event) ~ .^2" if family == "cox" else "y ~ .^2", table, rows


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", [*METHODS, hiersel.convex])
def test_a_table_of_counts_selects_as_its_rows_do(method, family):
    formula, table, rows = tabulated(family)
    for criterion in "ebic", "cv":
        options = {"family": family, "criterion": criterion, "folds": 2}
        one, other = method(formula, rows, **options), method(formula, table, counts="count", **options)
        assert "x1:x2" in one.terms or criterion == "cv"
        assert (one.terms, one.nobs) == (other.terms, other.nobs)
        np.testing.assert_allclose(one.params, other.params, atol=1e-5)
        np.testing.assert_allclose(one.path.values(criterion), other.path.values(criterion), rtol=1e-5)
        assert one.llf == pytest.approx(other.llf)
    pd.testing.assert_frame_equal(one.evidence().table, other.evidence().table, rtol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_table_of_counts_is_resampled_as_its_rows_are(family):
    formula, table, rows = tabulated(family)
    for call in hiersel.infer, partial(hiersel.stability, resamples=3):
        one, other = call(formula, rows, family=family), call(formula, table, family=family, counts="count")
        assert "x1" in repr(one)
        assert repr(one) == repr(other)


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_whole_survey_weights_are_relative(family):
    formula, exact = "Surv(time, event) ~ .^2" if family == "cox" else "y ~ .^2", 0
    for seed in range(5):
        data = simulate.quadratic(500, 8, {"x1": 1}, family=family, seed=seed).data
        weights = np.random.default_rng(seed + 100).integers(500, 5000, 500)
        with pytest.warns(hiersel.HierselWarning, match="counts="):
            fit = hiersel.forward(formula, data, family=family, weights=weights)
        assert fit.terms == hiersel.forward(formula, data, family=family, weights=weights / 7e5).terms
        exact += fit.terms == ["x1"]
    assert exact >= 3


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
@pytest.mark.parametrize("unit", [1 / 300, 100])
def test_the_scale_of_relative_weights_does_not_decide_the_model(family, unit):
    data, truth = simulate.quadratic(300, 6, {"x1": 1}, family=family, seed=1)
    weights = np.random.default_rng(0).uniform(0.5, 2, 300)
    formula = "Surv(time, event) ~ .^2" if family == "cox" else "y ~ .^2"
    one, other = (hiersel.forward(formula, data, family=family, weights=w) for w in (weights, weights * unit))
    assert one.terms == other.terms == truth
    np.testing.assert_allclose(one.path.table["ebic"], other.path.table["ebic"], atol=1e-3)


def test_sigma_and_deviance_are_those_of_weighted_least_squares():
    data, weights = simulate.quadratic(100, 2, {"x1": 1}).data, np.linspace(1, 9, 100)
    fit = hiersel.forward("y ~ x1", data, weights=weights)
    expected, row = sm.WLS(data["y"], fit.design(data), weights).fit(), fit.glance().iloc[0]
    assert tuple(row[["sigma", "deviance", "r_squared"]]) == pytest.approx(
        (expected.scale**0.5, expected.ssr, expected.rsquared)
    )


def test_counts_repeat_a_row_of_trials():
    data = pd.DataFrame({"x": range(6), "s": [1, 2, 5, 4, 8, 9], "f": [9, 7, 6, 3, 2, 1], "w": [1, 3, 2] * 2})
    fit = hiersel.forward("cbind(s, f) ~ x", data, family="binomial", counts="w")
    each = stats.binom.logpmf(data["s"], data["s"] + data["f"], fit.fittedvalues)
    assert fit.llf == pytest.approx(data["w"] @ each)


def test_a_cell_of_many_trials_is_not_rare():
    cells = pd.DataFrame(
        [(g, h, 400 + 9 * i, 600) for i, (g, h) in enumerate(zip("aaabbbcc", "pqrpqrpq"))],
        columns=list("ghsf"),
    )
    assert hiersel.forward("cbind(s, f) ~ g * h", cells, family="binomial").path.metadata.offered[1] == 1
