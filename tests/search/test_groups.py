"""Selection when the rows come in groups."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

import hiersel
from benchmarks.groups import draw
from hiersel import selection
from hiersel.families.counts import Binomial
from hiersel.families.mixed import RandomIntercepts
from hiersel.families.response import Response
from hiersel.pipeline.folds import fold_numbers
from hiersel.pipeline.tracing import prepare
from hiersel.search.refit import refit

TRUTH = ["x1", "x2", "x1:x2"]


def response(family):
    return "Surv(time, event)" if family == "cox" else "y"


@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_noise_of_the_groups_stays_out_and_a_product_within_them_is_found(family, method):
    data, formula = draw(family, 100, 5, product=0.6), f"{response(family)} ~ (. - id)^2"
    assert method(formula, data, family=family, groups="id").terms == TRUTH


def test_without_groups_that_noise_is_selected_and_the_summary_names_the_cure():
    fit = hiersel.forward("y ~ .", draw("gaussian", 100, 5))
    assert any("z" in term for term in fit.terms)
    assert "groups='id'" in fit.summary()


def test_an_age_is_not_taken_for_a_label_but_a_shuffled_one_with_any_name_is():
    data = draw("gaussian", 60, 1).sample(frac=1, random_state=0).rename(columns={"id": "code"})
    data["age"] = np.random.default_rng(0).integers(20, 70, len(data))
    data["years"] = np.sort(np.random.default_rng(0).binomial(100, 0.4, len(data)))
    assert "label of groups: code." in " ".join(hiersel.forward("y ~ .", data, max_terms=2).summary().split())


@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso])
def test_a_real_effect_of_the_groups_is_found(method):
    data = draw("gaussian", 100, 2)
    assert method("y ~ .^2", data.assign(y=data.y + 0.8 * data.z3), groups="id").terms == ["x1", "x2", "z3"]


def test_slopes_that_vary_between_groups_are_no_product_with_their_noise():
    fits = [hiersel.forward("y ~ .^2", draw("gaussian", 60, k, slopes=1), groups="id") for k in range(8)]
    assert sum("z" in fit.formula for fit in fits) <= 1
    assert any("differences between groups" in " ".join(fit.evidence().verdict) for fit in fits)


def test_a_response_that_is_constant_within_groups_is_judged_on_the_groups():
    data = draw("gaussian", 80, 2)
    data["y"] = data.groupby("id").y.transform("mean")
    assert not any("z" in term for term in hiersel.forward("y ~ .", data, groups="id").terms)


def test_the_search_is_guided_by_the_mixed_model_of_statsmodels():
    data, formula = draw("gaussian", 60, 1), "y ~ x1 + x2 + z1"
    sample = selection.request("forward", formula, data, groups="id", force="x1 + x2 + z1").sample
    problem, theirs = prepare(sample).problem, smf.mixedlm(formula, data, groups="id").fit()
    assert problem.family.ridge == pytest.approx(theirs.scale / theirs.cov_re.iloc[0, 0], rel=0.03)
    coefs = refit(problem, problem.forced).coefs / data[["x1", "x2", "z1"]].std(ddof=0)
    np.testing.assert_allclose(coefs, theirs.fe_params[1:], atol=1e-3)


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.floats(0.1, 10))
def test_the_information_under_random_intercepts_is_that_of_their_dummies(seed, ridge):
    rng = np.random.default_rng(seed)
    ids, X = rng.integers(0, 6, 80), rng.normal(size=(2, 80))
    family = Binomial(Response.of(rng.integers(0, 2, 80) * 1.0, rng.uniform(1, 2, 80), groups=ids))
    mixed = RandomIntercepts(family, family, ridge, 0.2, 1)
    local, dummies = mixed.quadratic(X, eta := X.sum(axis=0)), 1.0 * (ids == np.unique(ids)[:, None])
    a = mixed.best(eta).parameters
    g, h = family.slopes(eta + a @ dummies)
    np.testing.assert_allclose(dummies @ g, ridge * (a - a.mean()), atol=1e-5)
    whole = (both := np.vstack([X, dummies])) * h @ both.T
    whole[2:, 2:] += ridge * (np.eye(len(a)) - 1 / len(a))
    np.testing.assert_allclose(local.information, np.linalg.inv(np.linalg.inv(whole)[:2, :2]), atol=5e-3)


@pytest.mark.parametrize(
    ("family", "theirs"), [("gaussian", sm.families.Gaussian), ("binomial", sm.families.Binomial)]
)
def test_the_estimates_are_those_of_estimating_equations(family, theirs, tmp_path):
    data = draw(family, 80, 1, product=0.6)
    fit = hiersel.forward("y ~ .^2", data, family=family, groups="id")
    np.testing.assert_allclose(
        fit.params, sm.GEE(data.y, fit.design(), data.id, family=theirs()).fit().params, atol=1e-6
    )
    between, within = sm.stats.anova_lm(smf.ols("r ~ C(id)", data.assign(r=fit.resid)).fit()).mean_sq
    size = (len(data) - (data.id.value_counts() ** 2).sum() / len(data)) / 79
    assert fit.glance().correlation[0] == pytest.approx((between - within) / (between + (size - 1) * within))
    fit.save(tmp_path / "model.json")
    loaded = hiersel.load(tmp_path / "model.json", data)
    assert "Groups    80, with a correlation" in loaded.summary() == fit.summary()
    assert loaded.evidence().loc["x1:x2", "holds"]
    assert not loaded.missed().stands_out.any()
    assert loaded.heredity().strong


def test_labels_order_and_cluster_all_give_one_model():
    data = draw("gaussian", 60, 1, product=0.5)
    fit, shuffled = hiersel.forward("y ~ .^2", data, groups="id"), data.sample(frac=1, random_state=1)
    for other in (
        hiersel.forward("y ~ .^2 + cluster(id)", data),
        hiersel.forward("y ~ .^2", shuffled.drop(columns="id"), groups=shuffled.id.map("p{}".format)),
    ):
        pd.testing.assert_series_equal(other.params, fit.params)
        assert other.record.scores["ebic"] == pytest.approx(fit.record.scores["ebic"], abs=0.1)


def test_counts_are_repeated_rows_of_the_same_group():
    data = draw("gaussian", 40, 1, product=0.5).assign(k=lambda d: 1 + d.index % 3)
    counted = hiersel.forward("y ~ .^2", data, groups="id", counts="k")
    repeated = hiersel.forward("y ~ (. - k)^2", data.loc[data.index.repeat(data.k)], groups="id")
    pd.testing.assert_series_equal(counted.params, repeated.params)
    assert counted.record.correlation == pytest.approx(repeated.record.correlation)


@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso, hiersel.convex])
def test_cross_validation_keeps_groups_whole(method):
    data = draw("gaussian", 40, 1, product=0.8)
    data.loc[::17, "x3"] = np.nan
    fit = method("y ~ (x1 + x2 + x3 + z1 + z2)^2", data, groups="id", criterion="cv", folds=4)
    assert set(TRUTH) <= set(fit.terms)
    assert "z" not in fit.select("ebic").formula
    sample = fit.path.training.sample
    assert (pd.Series(fold_numbers(sample, 4, 0)).groupby(sample.units).nunique() == 1).all()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x1 + cluster(id)", {"groups": "id"}, "one of the two"),
        ("y ~ x1", {"groups": "id", "folds": "half"}, "part the rows of a group"),
        ("y ~ x1", {"groups": "half"}, "2 values"),
    ],
)
def test_refusals(formula, options, message):
    data = draw("gaussian", 20, 0).assign(half=lambda d: d.index % 2)
    with pytest.raises(hiersel.HierselError, match=message):
        hiersel.forward(formula, data, **options)


def test_symmetry_is_judged_on_the_groups_too():
    data = draw("gaussian", 30, 2)
    data = data.loc[data.index.repeat(3)]
    assert hiersel.check_two_stage("y ~ .^2", data, groups="id").symmetric
    assert not hiersel.check_two_stage("y ~ (. - id)^2", data).symmetric
