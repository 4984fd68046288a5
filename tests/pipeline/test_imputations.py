"""A list of imputed frames, against statsmodels' fits pooled by hand. The R package compares with mice."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import hiersel

TRUTH = {"x1": 1, "x2": 1, "x1:x2": 1}


def imputed(family="gaussian", count=5):
    data = hiersel.simulate.quadratic(500, 6, TRUTH, family=family).data
    rng = np.random.default_rng(1)
    return [data.assign(x1=data.x1 + (data.index < 100) * rng.normal(0, 0.6, 500)) for _ in range(count)]


@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso, hiersel.convex])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_coefficients_are_the_means_of_each_imputations(method, family, tmp_path):
    frames = imputed(family)
    fit = method("y ~ .^2", frames, family=family, **({"folds": 3} if method is hiersel.convex else {}))
    assert set(TRUTH) <= set(fit.terms)
    model, formula = smf.ols if family == "gaussian" else smf.logit, fit.formula.replace("^", "**")
    theirs = [model(formula, frame).fit(disp=0) for frame in frames]
    pooled = pd.concat([each.params for each in theirs], axis=1).mean(axis=1)
    np.testing.assert_allclose(np.sort(fit.params), np.sort(pooled), atol=1e-6)
    assert fit.llf == pytest.approx(np.mean([each.llf for each in theirs]))
    fit.save(tmp_path / "model.json")
    loaded = hiersel.load(tmp_path / "model.json", frames)
    assert loaded.summary() == fit.summary()
    pd.testing.assert_series_equal(loaded.fittedvalues, fit.predict(frames[0]))


def test_a_term_that_one_imputation_invents_is_not_selected():
    frames = imputed()
    frames[0] = frames[0].assign(x5=frames[0].y + frames[0].x5)
    assert "x5" in hiersel.forward("y ~ .^2", frames[0]).terms
    assert hiersel.forward("y ~ .^2", frames).terms == list(TRUTH)


def test_inference_follows_rubins_rules():
    frames = imputed()
    found = hiersel.infer("y ~ x1 * x2", frames, force="x1:x2", squares=False)
    fits = [smf.ols("y ~ x1 * x2", frame.loc[found.held_out]).fit(cov_type="HC2") for frame in frames]
    estimates, variances = (
        np.array([getattr(fit, name).iloc[1:] for fit in fits]) for name in ("params", "bse")
    )
    between = 1.2 * estimates.var(axis=0, ddof=1)
    total, table = (variances**2).mean(axis=0) + between, found.coefficients
    np.testing.assert_allclose(table.estimate, estimates.mean(axis=0))
    np.testing.assert_allclose(table.std_error, total**0.5)
    assert (table.error_df < 4 * (total / between) ** 2).all()
    np.testing.assert_allclose(
        table.p_value, 2 * stats.t.sf(table.estimate.abs() / table.std_error, table.error_df)
    )
    assert (found.variables.p_value < 1e-4).all()


def test_the_other_tools_take_imputations():
    frames = imputed(count=3)
    assert hiersel.stability("y ~ .^2", frames, resamples=3).table.frequency["x1:x2"] == 1
    assert 0.9 < hiersel.compare("y ~ .^2", frames, methods=["forward"], folds=3).table.loss["forward"] < 1.6


def test_frames_with_other_rows_are_refused():
    first, second = imputed(count=2)
    with pytest.raises(hiersel.HierselError, match="imputations of one table"):
        hiersel.forward("y ~ .", [first, second[:400]])
