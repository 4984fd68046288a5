"""Amounts and classes, with every option and tool."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hiersel
from benchmarks.families import FAMILIES, TRUTH, draw, respond
from hiersel import selection

each_family = pytest.mark.parametrize("family", FAMILIES)


@each_family
@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso])
def test_it_finds_the_truth_and_saves_it(family, method, tmp_path):
    data = draw(family, 1, p=6)
    fit = method("y ~ .^2", data, family=family, force="x2")
    assert fit.terms == TRUTH
    link = fit.design() @ fit.params
    np.testing.assert_allclose(link, fit.predict(data, "link"), atol=1e-9)
    fit.save(tmp_path / "model.json")
    loaded = hiersel.load(tmp_path / "model.json", data)
    assert loaded.summary() == fit.summary()
    np.testing.assert_allclose(loaded.predict(data), fit.fittedvalues)
    np.testing.assert_allclose(loaded.resid, fit.resid)
    assert loaded.evidence().loc["x2:x3", "holds"]
    assert loaded.at(0).missed().term[0] == "x2:x3"
    assert loaded.importance().important.sum() == 3
    assert set(fit.tidy().term) >= set(TRUTH)


@each_family
def test_a_curve_is_not_taken_for_a_product_and_gaps_cost_only_their_rows(family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1000, 3)) + rng.normal(size=(1000, 1)), columns=list("abc"))
    data["y"] = respond(family, 2 * np.cos(1.5 * data.a.to_numpy()), 0 * data.a.to_numpy(), rng)
    data.loc[:99, "a"], data.loc[100:400, "c"] = np.nan, np.nan
    fit = hiersel.forward("y ~ .^2", data, family=family)
    assert (fit.terms, fit.nobs) == (["a", "s(a)"], 900)


@each_family
def test_groups_keep_out_their_noise(family):
    rng, ids = np.random.default_rng(1), np.arange(60).repeat(12)
    data = pd.DataFrame(rng.normal(size=(60, 8))[ids]).add_prefix("z").assign(x=rng.normal(size=720))
    data["y"] = respond(family, data.x.to_numpy(), 2 * rng.normal(size=60)[ids], rng)
    assert hiersel.forward("y ~ .", data, family=family, groups=ids).terms == ["x"]
    assert len(hiersel.forward("y ~ .", data, family=family).terms) > 1


@each_family
def test_folds_resamples_and_imputations(family):
    data, options = draw(family, 2, p=3), {"family": family, "squares": False}
    fit = hiersel.forward("y ~ .^2", data, criterion="cv1se", folds=3, **options)
    assert fit.terms == TRUTH
    assert fit.path.validation.loss[fit.step] == pytest.approx(fit.record.deviance / 500, rel=0.1)
    assert set(TRUTH) <= set(
        hiersel.lasso("y ~ .^2", data, criterion="cv", folds=3, refit=False, **options).terms
    )
    assert hiersel.stability("y ~ .^2", data, resamples=3, **options).table.frequency["x2:x3"] == 1
    pooled = hiersel.forward("y ~ .^2", [data, data], **options)
    np.testing.assert_allclose(pooled.predict(data), fit.predict(data), rtol=1e-5)
    assert not hiersel.check_two_stage("y ~ .^2", data, **options).visible


@each_family
def test_counts_are_repeated_rows_and_the_scale_of_weights_is_nothing(family):
    data, k = draw(family, 3, n=200, p=4), np.arange(200) % 3 + 1
    counted = hiersel.forward("y ~ .^2", data, family=family, counts=k)
    repeated = hiersel.forward("y ~ .^2", data.loc[data.index.repeat(k)], family=family)
    np.testing.assert_allclose(counted.params, repeated.params, atol=1e-6)
    assert counted.llf == pytest.approx(repeated.llf)
    light, heavy = (hiersel.forward("y ~ .^2", data, family=family, weights=c * k) for c in (0.01, 777.7))
    np.testing.assert_allclose(light.params, heavy.params, atol=1e-6)


@pytest.mark.parametrize("family", ["gamma", "tweedie"])
@pytest.mark.parametrize("unit", [1e-8, 1e9])
def test_the_unit_of_an_amount_does_not_matter(family, unit):
    data = draw(family, 1, p=6)
    fit, scaled = (hiersel.forward("y ~ .^2", data.assign(y=c * data.y), family=family) for c in (1, unit))
    np.testing.assert_allclose(scaled.fittedvalues, unit * fit.fittedvalues, rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"refit": False, "lambdas": [0.1, 0.03]}])
def test_the_reference_class_does_not_matter(options):
    data = draw("multinomial", 4, p=8)
    fit = hiersel.lasso("y ~ .^2", data, family="multinomial", **options)
    other = hiersel.lasso("y ~ .^2", data.assign(y=(data.y + 1) % 3), family="multinomial", **options)
    np.testing.assert_allclose(fit.predict(data), other.predict(data)[[1, 2, 0]], atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES[:-1])
def test_the_convex_method(family):
    assert "x2:x3" in hiersel.convex("y ~ .^2", draw(family, 1, p=4), family=family, folds=3).terms


@settings(max_examples=12)
@given(st.sampled_from(FAMILIES), st.integers(0, 10**6))
def test_slopes_information_and_scores_are_the_derivatives_of_the_deviance(name, seed):
    data, rng = draw(name, seed, n=120, p=3), np.random.default_rng(seed)
    family = selection.request(
        "forward", "y ~ .", data, family=name, weights=rng.uniform(0.5, 2, 120)
    ).sample.family
    X = data[["x1", "x2"]].to_numpy().T
    X, coefs = X - X.mean(axis=1, keepdims=True), rng.normal(0, 0.3, 2 * family.predictors)

    def scores(at):
        return (X @ family.slopes(family.linear(at, X))[0].T).ravel()

    def across(function):
        return np.array([function(coefs - h) - function(coefs + h) for h in 1e-3 * np.eye(len(coefs))]) / 2e-3

    eta, slopes = family.linear(coefs, X), across(lambda at: family.deviance(family.linear(at, X)) / 2)
    np.testing.assert_allclose(slopes, scores(coefs), 1e-4, 1e-3)
    np.testing.assert_allclose(family.by_row(X, eta)[0].sum(axis=1), slopes, 1e-4, 1e-3)
    if family.has_classes:
        np.testing.assert_allclose(across(scores), family.quadratic(X, eta).information, 1e-2, 1e-2)


def test_counts_that_vary_no_more_than_poissons_get_its_fit():
    data = draw("negbin", 0, p=3)
    data["y"] = np.random.default_rng(0).binomial(6, 1 / (1 + np.exp(-data.x1 / 2)))
    fit, poisson = (hiersel.forward("y ~ x1", data, family=family) for family in ("negbin", "poisson"))
    np.testing.assert_allclose(fit.params, poisson.params, atol=1e-5)
    assert fit.ancillary["theta"] > 1e5


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_separated_classes_are_named_and_finite(family):
    data = draw(family, 0, n=150, p=3)
    with pytest.warns(hiersel.HierselWarning, match="separated.*x1.*weak prior"):
        fit = hiersel.forward("y ~ .^2", data.assign(y=np.digitize(data.x1, [-0.5, 0.5])), family=family)
    assert fit.terms == ["x1"]
    assert np.abs(fit.params).to_numpy().max() < 40
    assert (fit.predict().to_numpy().argmax(axis=1) == np.digitize(data.x1, [-0.5, 0.5])).mean() > 0.97


def test_an_order_comes_from_a_categorical_a_call_or_numbers():
    data, names = draw("ordinal", 1, p=3), ["none", "mild", "bad", "dire"]
    fit = hiersel.forward("y ~ .^2", data, family="ordinal")
    labelled = data.assign(y=pd.Categorical.from_codes(data.y, names, ordered=True))
    written = "ordered(y, levels = c('none', 'mild', 'bad', 'dire')) ~ .^2"
    for formula, frame in (("y ~ .^2", labelled), (written, labelled.astype({"y": str}))):
        other = hiersel.forward(formula, frame, family="ordinal")
        pd.testing.assert_frame_equal(other.predict(), fit.predict().set_axis(names, axis=1))
        assert other.ancillary.index[0] == "none|mild"


def test_a_stratum_takes_the_place_of_a_factor_and_perfect_order_within_it_is_named():
    data = draw("cox", 0, p=4)
    fit = hiersel.forward(
        "Surv(start, stop, event) ~ .^2 + strata(g)", data, family="cox", criterion="cv1se", folds=3
    )
    assert fit.formula == "Surv(start, stop, event) ~ x1 + x2 + x3 + x2:x3 + strata(g)"
    with pytest.raises(hiersel.HierselError, match=r"strata.*'9'"):
        fit.predict(data.assign(g=9), "survival", times=[1])
    with pytest.warns(hiersel.HierselWarning, match="separated"):
        ordered = hiersel.forward("Surv(exp(g - x1), event) ~ x1 + x2 + strata(g)", data[:80], family="cox")
    assert ordered.terms == ["x1"]


def test_an_unseen_level_can_be_taken_at_the_average_and_a_gap_is_still_a_gap():
    data = draw("gamma", 0, p=3).assign(g=lambda d: np.where(d.x1 > 0, "u", "v"))
    fit = hiersel.forward("y ~ g", data)
    with pytest.raises(hiersel.HierselError, match="unseen='average'"):
        fit.predict({"g": ["w"]})
    np.testing.assert_allclose(fit.predict({"g": ["w", None]}, unseen="average"), [data.y.mean(), np.nan])


def test_the_exported_table_has_the_effect_at_the_partners_means():
    data = draw("negbin", 1, p=3)
    far, near = (
        hiersel.forward("y ~ x2 * x3", data.assign(x3=data.x3 + c), family="negbin")
        for c in (50, -data.x3.mean())
    )
    row = far.tidy().set_index("term").loc["x2"]
    assert row.depends_on_coding
    assert row.rate_ratio_at_means == pytest.approx(np.exp(near.params["x2"]))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("zero ~ x", {"family": "gamma"}, "is 0 in row 0.*tweedie"),
        ("I(zero - 1) ~ x", {"family": "tweedie"}, "negative.*an amount"),
        ("I(zero / 2) ~ x", {"family": "negbin"}, "0.5 in row 1.*whole number"),
        ("text ~ x", {"family": "ordinal"}, "no order.*ordered\\(text"),
        ("lone ~ x", {"family": "multinomial"}, "one row of 'z'"),
        ("x ~ zero", {"family": "ordinal"}, "50 classes at most"),
        ("text ~ zero + offset(x)", {"family": "multinomial"}, "offset"),
        ("text ~ x", {"family": "multinomial", "method": "convex"}, "one linear predictor"),
        ("Surv(x, zero, zero > 1) ~ text", {"family": "cox"}, "stop is not after the start in row 0"),
        ("zero ~ x + strata(text)", {}, "is for Cox models"),
        ("zero ~ x", {"power": 1.2}, "option of family='tweedie'"),
        ("zero ~ x", {"family": "tweedie", "power": 2}, "between 1 and 2"),
        ("zero ~ x", {"ties": "exact"}, "'efron', 'breslow'"),
    ],
)
def test_refusals(formula, options, message):
    data = pd.DataFrame({"x": np.arange(60) + 0.5, "zero": np.arange(60) % 4, "text": list("abc") * 20})
    with pytest.raises(hiersel.HierselError, match=message), warnings.catch_warnings(action="ignore"):
        getattr(hiersel, options.pop("method", "forward"))(
            formula, data.assign(lone=[*data.text[1:], "z"]), **options
        )
