"""Forced terms on all the rows, and the effects of an inference."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import hiersel
from hiersel import HierselError, HierselWarning
from hiersel.resampling import adjustment, sandwich


def trial(n=400, seed=0, p=5, lean=0.0):
    """x1 modifies the effect, x2 is prognostic, and the treatment leans on x3 and x4."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, p)), columns=[f"x{j + 1}" for j in range(p)])
    data["t"] = 1 * (rng.random(n) < expit(lean * (data.x3 + data.x4)))
    return data.assign(y=data.t * (1 + 2 * data.x1) + data.x2 + rng.normal(size=n), x1=data.x1 + 10)


def test_a_forced_term_is_its_average_effect_on_all_rows_whatever_the_splits():
    data = trial()
    one, many = (hiersel.infer("y ~ t * (.)", data, force="t", splits=k, seed=k) for k in (1, 3))
    centred = data.assign(x1=data.x1 - data.x1.mean())
    peer = smf.ols("y ~ t * x1 + x2", centred).fit(cov_type="HC2")
    row = one.table.loc["t"]
    assert one.table.rows.to_dict() == {"t": 400, "x1": 200, "x2": 200, "t:x1": 200}
    assert row.estimate == pytest.approx(peer.params["t"])
    # The mean of x1 is an estimate too.
    assert row.std_error == pytest.approx(
        np.hypot(peer.bse["t"], peer.params["t:x1"] * data.x1.sem()), rel=0.01
    )
    columns = ["estimate", "std_error", "conf_low", "conf_high", "p_value"]
    for other in (many.table.loc["t"], one.effects("t").iloc[0], many.effects("t").iloc[0]):
        np.testing.assert_allclose(other[columns].astype(float), row[columns], rtol=1e-6)
    assert many.variables.p_value["t"] < 1e-9
    assert "t" not in one.parents


def test_a_confounder_that_barely_predicts_the_response_is_adjusted_for():
    data = trial(p=60, lean=2)
    data["y"] += 0.1 * data.x3
    assert "x3" not in hiersel.forward("y ~ t * (.)", data, force="t").terms
    result = hiersel.infer("y ~ t * (.)", data, force="t")
    assert {"x3", "x4"} <= set(dict(result.facts)["Forced"].replace(",", "").split())
    assert "x3" not in result.table.index
    with pytest.warns(HierselWarning, match="no product"):
        assert result.effects("t", by="x3").std_error[0] > result.effects("t").std_error[0]


@pytest.mark.parametrize(
    ("constant", "value"),
    [("IMBALANCE", 0), ("UNITS_PER_COLUMN", 400), ("MOST_SEARCHES", 0), ("SUSPECT", 99)],
)
def test_confounders_too_weak_for_either_search_are_adjusted_for(monkeypatch, constant, value):
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(400, 60))).add_prefix("x")
    data["t"] = 0.12 * data.iloc[:, :20].sum(axis=1) + rng.normal(size=400)
    data["y"] = rng.normal(size=400)

    def adjusted_for():
        return len(hiersel.infer("y ~ .", data, force="t")._fits.forced.first.model.terms) - 1

    assert adjusted_for() > 15
    monkeypatch.setattr(adjustment, constant, value)
    assert adjusted_for() < 12


def test_gaps_cost_rows_only_in_a_confounder(monkeypatch):
    def rows(name):
        data = trial(lean=1.5)
        data.loc[:99, name] = np.nan
        return hiersel.infer("y ~ t + .", data, force="t").table.rows["t"]

    assert (rows("x2"), rows("x3")) == (400, 300)
    monkeypatch.setattr(adjustment, "MOST_LOST", 1)
    assert rows("x2") == 300


def test_a_forced_constant_is_named_as_not_estimable():
    assert "No estimate for t:" in repr(hiersel.infer("y ~ .", trial().assign(t=1), force="t"))


def test_the_dot_forces_every_main_effect():
    data = trial()
    result = hiersel.infer("y ~ .", data, force=".")
    peer = smf.ols("y ~ x1 + x2 + x3 + x4 + x5 + t", data).fit(cov_type="HC2")
    np.testing.assert_allclose(result.table.estimate, peer.params[result.table.index])
    assert "no rows are set aside" in repr(result)
    products = hiersel.infer("y ~ .^2", data, force=".").table
    assert products.rows.to_dict() == dict.fromkeys(data.columns.drop("y"), 400) | {"x1:t": 200}


def test_a_few_skewed_rows_are_not_rejected_too_often(monkeypatch):
    def rate():
        rng, b = np.random.default_rng(0), np.arange(400) < 12
        results = (
            hiersel.infer("y ~ b", {"b": b, "y": rng.lognormal(size=400)}, force="b") for _ in range(100)
        )
        return np.mean([result.table.p_value["b"] < 0.05 for result in results])

    assert rate() <= 0.06
    monkeypatch.setattr(sandwich, "SKEWED", (99, 100))
    assert rate() > 0.08


def test_many_levels_have_the_degrees_of_freedom_of_the_exact_formula(monkeypatch):
    rng = np.random.default_rng(0)
    data = {
        "g": pd.Categorical(rng.integers(0, 40, 600)),
        "x": rng.normal(size=600),
        "y": rng.normal(size=600),
    }
    quick = hiersel.infer("y ~ g + x", data, force=".").coefficients.error_df
    monkeypatch.setattr(sandwich, "WIDE", 99)
    assert (quick / hiersel.infer("y ~ g + x", data, force=".").coefficients.error_df).between(0.95, 1).all()


def test_an_effect_has_the_interval_of_its_contrast_on_the_rows_that_it_may_use():
    data = trial()
    for force, rows in ((None, 200), ("t", 200), ("t * x1", 400)):
        result = hiersel.infer("y ~ t * (.)", data, force=force, level=0.9)
        used = data if rows == 400 else data.loc[result.held_out]
        peer = smf.ols("y ~ t * x1 + x2", used).fit(cov_type="HC2").t_test("t + 11 * t:x1")
        row = result.effects("t", at={"x1": 11}).iloc[0]
        assert (row.estimate, row.std_error) == pytest.approx((peer.effect.item(), peer.sd.item()))
        assert (row.conf_high - row.estimate) / row.std_error == pytest.approx(1.67, abs=0.025)


def test_a_risk_difference_has_the_error_of_the_delta_method():
    data = trial(2000).assign(y=lambda d: 1 * (d.y > 1))
    result = hiersel.infer("y ~ t + x2", data, family="binomial", force="t + x2")
    peer = smf.logit("y ~ t + x2", data).fit(disp=False, cov_type="HC0").get_margeff(dummy=True)
    ours = pd.concat(result.effects(name, scale="response", data=data) for name in ("t", "x2"))
    np.testing.assert_allclose(ours.estimate, peer.margeff, rtol=1e-6)
    np.testing.assert_allclose(ours.std_error, peer.margeff_se, rtol=3e-3)
    ratio = result.effects("t", scale="ratio").loc[0, ["estimate", "conf_low", "conf_high"]].astype(float)
    np.testing.assert_allclose(ratio, result.table.loc["t", ["odds_ratio", "ratio_low", "ratio_high"]])
    np.testing.assert_allclose(np.log(ratio), result.table.loc["t", ["estimate", "conf_low", "conf_high"]])
    assert "Odds ratio" in repr(result)


def test_the_model_of_an_inference_has_its_covariance_and_bands():
    data = trial()
    result = hiersel.infer("y ~ t * (.)", data)
    peer = smf.ols("y ~ t * x1 + x2", data.loc[result.held_out]).fit(cov_type="HC2")
    model, names = result.model, result.model.names
    np.testing.assert_allclose(model.params(), peer.params[names])
    np.testing.assert_allclose(model.variances({}), peer.cov_params().loc[names[1:], names[1:]], atol=1e-12)
    data["x2"] *= 100  # which changes nothing
    assert result.effects("x2").estimate[0] == pytest.approx(peer.params["x2"])
    low, high = result._band(model.coding.standard(model.coding.variables, result._sample.table), 200)
    np.testing.assert_allclose((low + high) / 2, peer.fittedvalues)
    np.testing.assert_allclose((high - low) / 2 / peer.get_prediction().se_mean, 2.05, atol=0.1)


def test_imputations_pool_their_effects():
    data = trial()
    frames = [data.assign(x1=data.x1 + np.random.default_rng(k).normal(0, 0.5, 400)) for k in range(3)]
    pooled, *each = (
        hiersel.infer("y ~ t * x1", one, force="t * x1", squares=False) for one in (frames, *frames)
    )
    rows = pd.concat(result.effects("t", at={"x1": 11}) for result in each)
    row = pooled.effects("t", at={"x1": 11}).iloc[0]
    assert row.estimate == pytest.approx(rows.estimate.mean())
    assert row.std_error**2 == pytest.approx(np.mean(rows.std_error**2) + rows.estimate.var() * 4 / 3)
    np.testing.assert_allclose(pooled.model.params(), np.mean([one.model.params() for one in each], axis=0))


def test_many_splits_have_no_effects_but_the_forced():
    with pytest.raises(HierselError, match="Use splits=1"):
        hiersel.infer("y ~ t * (.)", trial(), force="t", splits=2).effects("t", by="x1")


def peer_of(family, data):
    robust = {"cov_type": "HC0", "disp": False, "method": "newton"}
    if family == "ordinal":
        return OrderedModel.from_formula("y ~ t * x1", data, distr="logit").fit(**robust)
    if family == "multinomial":
        return smf.mnlogit("y ~ t * x1", data).fit(**robust)
    own = hiersel.forward("y ~ t * x1", data, force="t * x1", squares=False, family=family)
    return smf.glm("y ~ t * x1", data, family=own.to_statsmodels().family).fit(**robust)


@pytest.mark.parametrize("family", ["gamma", "tweedie", "negbin", "ordinal", "multinomial"])
def test_every_family_agrees_with_statsmodels(family):
    data = trial(1500)
    counts = np.ceil(np.exp(data.y / 4))
    data["y"] = np.digitize(data.y, [-0.5, 1, 2]) if family.endswith("al") else counts**2
    result = hiersel.infer("y ~ t * x1", data, force="t * x1", squares=False, family=family)
    peer, names = peer_of(family, data), ["t", "x1", "t:x1"]
    np.testing.assert_allclose(result.coefficients.estimate, np.ravel(peer.params.loc[names]), rtol=1e-4)
    np.testing.assert_allclose(result.coefficients.std_error, np.ravel(peer.bse.loc[names]), rtol=0.04)
    effects = result.effects("t", at={"x1": 0})
    np.testing.assert_allclose(effects.std_error, result.coefficients.std_error[: len(effects)])

    fit = hiersel.forward("y ~ t * x1", data, force="t * x1", squares=False, family=family)
    np.testing.assert_allclose(fit.effects("t", at={"x1": 0}).estimate, effects.estimate, rtol=1e-5)
    change = np.mean(fit.predict(data.assign(t=1)) - fit.predict(data.assign(t=0)), axis=0)
    np.testing.assert_allclose(fit.effects("t", scale="response").estimate, change)
    standard = result.model.coding.standard([0, 1], result._sample.table)
    np.testing.assert_allclose(
        result.model.mean(result.model.link(standard, 1500)).T, fit.predict(), rtol=1e-4
    )

    selected = hiersel.infer("y ~ t * (.)", data.head(600), force="t", family=family)
    assert selected.variables.p_value["x1"] < 1e-4
    forced = selected.coefficients.query("term == 't'")
    np.testing.assert_allclose(selected.effects("t").std_error, forced.std_error, rtol=1e-6)
    if family.endswith("al"):
        with pytest.raises(HierselError, match="no intervals for the probabilities"):
            selected.effects("t", scale="response")
