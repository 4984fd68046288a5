"""Selection when predictors have gaps, against complete-case fits and as rates over seeds."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import hiersel
from hiersel import selection
from hiersel.search.policy import Policy

TRUTH = {"x1": 1, "x2": 1, "x1:x2": 1}


def with_gaps(seed, share=0.05, n=300, p=20):
    data = hiersel.simulate.quadratic(n, p, TRUTH, seed=seed).data
    return data.mask(np.random.default_rng(seed).random(data.shape) < share)


def rate(outcome, seeds=20):
    return np.mean([outcome(seed) for seed in range(seeds)])


@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso])
@pytest.mark.parametrize("criterion", ["ebic", "aic", "cv"])
def test_the_model_is_least_squares_on_its_own_complete_rows(method, criterion):
    for seed in range(3):
        data = with_gaps(seed, p=8)
        fit = method("y ~ .^2", data, criterion=criterion, folds=np.arange(300) % 3, curves=False)
        theirs = smf.ols(fit.formula.replace("^", "**"), data).fit()
        pd.testing.assert_series_equal(fit.fittedvalues, theirs.fittedvalues, check_index_type=False)
        assert np.isfinite(fit.at(-1).predict(data.loc[fit.fittedvalues.index])).all()


def test_scattered_gaps_leave_the_selection_right():
    assert rate(lambda seed: hiersel.forward("y ~ .^2", with_gaps(seed)).terms == list(TRUTH)) >= 0.85


def test_a_partner_does_not_stand_in_for_the_missing_part_of_a_predictor():
    def is_right(seed):
        data = hiersel.simulate.quadratic(500, 6, {"x1": 3, "x5": 1}, rho=0.7, seed=seed).data
        data.loc[np.random.default_rng(seed).random(500) < expit(2 * data.x2 - 1), "x1"] = np.nan
        return hiersel.forward("y ~ .^2", data).terms == ["x1", "x5"]

    assert rate(is_right) >= 0.85


def sparse(seed, effect):
    """x3 is seen in a fifth of the rows, and those are the quiet ones."""
    data = hiersel.simulate.quadratic(600, 5, {"x1": 2, "x3": effect}, seed=seed).data
    data.loc[120:, "y"] += np.random.default_rng([seed, 1]).normal(0, 2, 480)
    data.loc[120:, "x3"] = np.nan
    return hiersel.forward("y ~ .^2", data)


def test_a_sparse_variable_does_not_buy_its_way_in_by_shedding_hard_rows():
    assert rate(lambda seed: sparse(seed, 0).nobs == 600) >= 0.9


def test_a_sparse_variable_that_matters_is_selected():
    assert rate(lambda seed: {"x1", "x3"} <= set(sparse(seed, 2).terms)) >= 0.95


def under(policy, data):
    return selection.run(replace(selection.request("forward", "y ~ .", data), policy=policy))


def test_variables_that_hardly_share_a_row_are_not_tried_together():
    data = hiersel.simulate.quadratic(400, 4, {"x1": 2, "x2": 1, "x3": 1}).data
    data.loc[:195, "x1"], data.loc[202:, "x2"] = np.nan, np.nan
    assert (fit := under(Policy(), data)).terms == ["x1", "x3"]
    assert fit.nobs == 204
    # Together they have six rows, where both fail, which costs rounds.
    assert [under(Policy(joint_rows=share, gap_rounds=1), data).terms for share in (0.5, 0)] == [
        fit.terms,
        ["x3"],
    ]


def test_a_proposal_that_fails_on_its_own_rows_makes_way_for_another():
    data = hiersel.simulate.quadratic(400, 4, {"x2": 0.7, "x3": 1}).data
    data.loc[:199, "y"] += 5  # x1 is seen in few rows, which only says that they are among the last
    data["x1"] = np.where((data.index >= 200) & (data.index < 300), data.index % 2, np.nan)
    data.loc[200:299, "x2"] = np.nan
    formula = "y ~ factor(x1) + x2 + x3"
    fits = [
        selection.run(replace(selection.request("forward", formula, data), policy=Policy(gap_rounds=k)))
        for k in (4, 0)
    ]
    assert [("x2" in fit.terms, "factor(x1)" in fit.terms) for fit in fits] == [(True, False), (False, False)]


def test_the_tools_take_gaps():
    data = with_gaps(0, n=500, p=8)
    assert hiersel.stability("y ~ .^2", data, resamples=6).table.frequency["x1:x2"] == 1
    found = hiersel.infer("y ~ .^2", data)
    theirs = smf.ols("y ~ x1 * x2", data.loc[found.held_out]).fit()
    assert theirs.nobs == len(found.held_out)
    np.testing.assert_allclose(found.table.estimate, theirs.params.iloc[1:])
    losses = hiersel.compare("y ~ .^2", data, methods=["forward", "convex"], folds=3).table.loss
    assert losses.between(0.9, 1.8).all()
    assert hiersel.forward("y ~ .^2", data).evidence().loc["x1:x2", "holds"]


def test_a_misspelt_option_is_refused_with_the_nearest():
    with pytest.raises(hiersel.HierselError, match=r"no option 'mising'\. Did you mean 'missing'"):
        hiersel.forward("y ~ .", with_gaps(0), mising="drop")
