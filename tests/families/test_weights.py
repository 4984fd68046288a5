import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import hiersel
from hiersel import simulate

METHODS = [hiersel.forward, hiersel.lasso]


@pytest.mark.parametrize("method", METHODS)
def test_a_table_of_counts_selects_as_its_rows_do(method):
    data = simulate.quadratic(1500, 3, {"x1": 1, "x1:x2": 1}, predictors="genotype", family="binomial").data
    table = data.value_counts().reset_index()
    rows, counts = (
        method("y ~ .^2", data, family="binomial"),
        method("y ~ .^2", table, family="binomial", weights="count"),
    )
    assert rows.terms == counts.terms == ["x1", "x2", "x1:x2"]
    np.testing.assert_allclose(rows.params, counts.params, atol=1e-7)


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


def test_weights_repeat_a_row_of_trials():
    data = pd.DataFrame({"x": range(6), "s": [1, 2, 5, 4, 8, 9], "f": [9, 7, 6, 3, 2, 1], "w": [1, 3, 2] * 2})
    fit = hiersel.forward("cbind(s, f) ~ x", data, family="binomial", weights="w")
    each = stats.binom.logpmf(data["s"], data["s"] + data["f"], fit.fittedvalues)
    assert fit.llf == pytest.approx(data["w"] @ each)


def test_a_cell_of_many_trials_is_not_rare():
    cells = pd.DataFrame(
        [(g, h, 400 + 9 * i, 600) for i, (g, h) in enumerate(zip("aaabbbcc", "pqrpqrpq"))],
        columns=list("ghsf"),
    )
    assert hiersel.forward("cbind(s, f) ~ g * h", cells, family="binomial").path.metadata.offered[1] == 1
