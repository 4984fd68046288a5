"""Responses, weights and offsets as people bring them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from hiersel import HierselError, HierselWarning

pytestmark = pytest.mark.filterwarnings("ignore:The weights are whole numbers")


def test_every_spelling_of_a_binary_response_gives_the_same_coefficients(studies):
    study = studies["binomial"]
    data = study.data()
    plain = study.fit("a * b", data)
    labelled = study.fit("a * b", data.assign(y=np.where(data.y, "sick", "healthy")))
    others = [study.fit("a * b", data.assign(y=data.y == 1)), study.call("cbind(y, 1 - y) ~ a * b", data)]
    for fit in [labelled, *others]:
        pd.testing.assert_series_equal(fit.params, plain.params)
    assert "sick" in str(labelled.summary())


def test_grouped_trials_equal_the_rows_that_they_count(studies):
    study = studies["binomial"]
    data = study.data()
    data = study.respond(data, data.k - 2.5 + 2 * (data.g == "v"))
    grouped = data.groupby(["k", "g"], as_index=False).y.agg(s="sum", n="size")
    fit = study.call("cbind(s, n - s) ~ k + g", grouped, force="k + g")
    pd.testing.assert_series_equal(fit.params, study.fit("k + g", data, force="k + g").params, rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "response", "message"),
    [
        ("gaussian", "ifelse(flag, 'yes', 'no')", "labels 'no' and 'yes'. Use family='binomial'"),
        ("gaussian", "g", "holds text"),
        ("gaussian", "Surv(k, flag)", "family='cox'"),
        ("gaussian", "cbind(k, k)", "family='binomial'"),
        ("poisson", "k - 2", "negative.*family='gaussian'"),
        ("binomial", "g", "two classes.*3 values"),
        ("binomial", "k", "two classes.*4 values"),
        ("cox", "k", r"Surv\(time, event\)"),
        ("cox", "Surv(k, k > 9)", "no events"),
        ("cox", "Surv(k, k)", "must be 0/1"),
        *((family, "k > 0", "constant") for family in ("gaussian", "binomial", "poisson")),
    ],
)
def test_a_response_that_does_not_suit_the_family(studies, family, response, message):
    with pytest.raises(HierselError, match=message):
        studies[family].call(f"{response} ~ a * b", studies[family].data())


def test_perfect_separation_is_selected_finite_and_named(studies):
    study = studies["binomial"]
    data = study.data().assign(y=lambda d: d.c > 0.2)
    with pytest.warns(HierselWarning, match=r"\bc\b.*separat|separat.*\bc\b"):
        fit = study.fit("(a + b + c)^2", data, **({"refit": True} if study.solver == "convex" else {}))
    assert fit.terms == ["c"]
    assert 0 < fit.params["c"] < 1000


def test_zero_exposure_with_zero_count_is_dropped_and_reported(studies):
    study = studies["poisson"]
    data = study.data()
    data.loc[:2, ["k", "y"]] = 0
    with pytest.warns(HierselWarning, match="3 rows with no exposure"):
        fit = study.fit("a + offset(log(k))", data)
    assert fit.nobs == 237
    assert "no exposure" in str(fit.summary())
    data.loc[1, "y"] = 4
    with pytest.warns(HierselWarning), pytest.raises(HierselError, match="-inf in row 1"):
        study.fit("a + offset(log(k))", data)


def test_overdispersion_does_not_buy_noise_terms(studies):
    study, clean = studies["poisson"], 0
    data = study.data()
    for seed in range(8):
        rng = np.random.default_rng(seed)
        counts = rng.poisson(20 * np.exp(data.a / 2) * rng.gamma(2, 1 / 2, len(data)))
        fit = study.fit("(a + b + c + g)^2", data.assign(y=counts))
        clean += fit.terms == ["a"]
    assert clean >= 6
    assert "dispersion" in str(fit.summary()).lower()


def test_weights_and_offsets_mean_what_they_mean_in_statsmodels(study):
    data = study.data()
    fit = study.fit("a * b + offset(c / 4)", data, weights="k", force="a * b", squares=False)
    if study.family == "cox":
        rows = data.loc[data.index.repeat(data.k)]
        other = smf.phreg(
            "y ~ a * b", rows, status=rows.event.values, offset=rows.c.values / 4, ties="breslow"
        )
    else:
        family = getattr(sm.families, study.family.title())()
        other = smf.glm("y ~ a * b", data, family=family, var_weights=data.k, offset=data.c / 4)
    np.testing.assert_allclose(fit.params, other.fit().params, atol=1e-4)


def test_a_zero_weight_leaves_the_row_out_and_a_negative_one_is_refused(study):
    data = study.data()
    data.loc[:39, "k"] = 0
    fit = study.fit("a * b + g + c", data, weights="k")
    assert fit.nobs == 200
    study.assert_alike(study.fit("a * b + g + c", data[40:], weights="k"), data, fit, data)
    with pytest.raises(HierselError, match="negative in row 0"):
        study.fit("a", data, weights=data.k - 1)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_gaussian_selection_ignores_the_scale_of_the_weights(studies, unit):
    study = studies["gaussian"]
    data = study.data()
    fits = [study.fit("(a + b + c + g)^2", data, weights=data.k * each) for each in (1, unit)]
    study.assert_alike(fits[0], data, fits[1], data)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_held_out_loss_uses_the_weights_and_the_offset(studies, family):
    study = studies[family]
    data = study.data().assign(fold=lambda d: d.index % 3)
    fit = study.fit("offset(a / 2)", data, weights="k", criterion="cv", folds=data.fold)
    law, loss = getattr(sm.families, family.title())(), 0
    for fold, test in data.groupby("fold"):
        train = data[data.fold != fold]
        other = smf.glm("y ~ 1", train, family=law, var_weights=train.k, offset=train.a / 2).fit()
        loss += law.deviance(test.y, other.predict(test, offset=test.a / 2), var_weights=test.k)
    assert fit.path.table["cv"].iloc[0] == pytest.approx(loss / data.k.sum(), rel=1e-4)


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_a_rare_class_is_spread_over_the_folds(studies, family):
    study = studies[family]
    data = study.data()
    data[study.outcome[-1]] = data.index.isin([3, 50, 51, 200]).astype(int)
    for seed in range(3):
        fit = study.fit("c", data, criterion="cv", folds=2, seed=seed)
        assert np.isfinite(fit.path.table["cv"].iloc[0])
