"""A fit as statsmodels' own object."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import hiersel
from hiersel import HierselError, HierselWarning


def frame(n=200):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(3, 1, n), "b": rng.lognormal(0, 0.5, n), "w": rng.uniform(1, 2, n)})
    data["g"], data["k"] = pd.Categorical(rng.choice(list("pqr"), n), list("rpq")), rng.integers(1, 4, n)
    data['it\'s "odd"'], data["I"], data["high"] = rng.normal(size=n), rng.normal(size=n), rng.random(n) < 0.4
    link = np.sin(2 * data.a) + 0.5 * (data.a - 3) * (data.g == "q")
    data["y"], data["count"] = link + rng.normal(size=n) / 3, rng.poisson(data.w * np.exp(link))
    data["sick"] = np.where(rng.random(n) < expit(link), "yes", "no")
    data["time"], data["event"] = np.ceil(8 * rng.exponential(np.exp(-link))), rng.random(n) < 0.7
    data.loc[:4, "b"] = np.nan
    return data.set_axis(data.index + 100)


MODEL = 'g * a + s(a) + log(b) * g + I(a^2):high + ns(`it\'s "odd"`, 3) + I'


@pytest.mark.parametrize(
    ("left", "options"),
    [
        ("y ~", {}),
        ("log(y + 9) ~", {"weights": "w"}),
        ("y ~ offset(w) +", {"counts": "k"}),
        ("sick ~", {"family": "binomial", "weights": "w"}),
        ("cbind(count, k) ~", {"family": "binomial"}),
        ("count ~ offset(log(w)) +", {"family": "poisson"}),
        ("Surv(time, event) ~", {"family": "cox", "counts": "k"}),
        ("Surv(k - 1, time + k, event) ~ strata(sick) +", {"family": "cox", "ties": "breslow"}),
        ("time ~", {"family": "gamma", "weights": "w"}),
        ("count ~", {"family": "tweedie", "power": 1.3}),
        ("time ~ offset(log(w)) +", {"family": "negbin"}),
        ("k ~ offset(w) +", {"family": "ordinal"}),
    ],
)
def test_it_has_the_same_rows_names_and_coefficients(left, options):
    fit = hiersel.forward(f"{left} {MODEL}", frame(), force=MODEL, squares=False, **options)
    theirs = fit.to_statsmodels()
    params = pd.Series(np.asarray(theirs.params), theirs.model.exog_names).drop(
        ["1/2", "2/3"], errors="ignore"
    )
    assert len(theirs.model.endog) == fit.nobs
    assert sorted(params.index) == sorted(fit.params.index)
    np.testing.assert_allclose(params[fit.params.index], fit.params, rtol=1e-5, atol=1e-6)


def test_it_predicts_from_raw_rows_and_takes_diagnostics():
    data = frame()
    fit = hiersel.forward(f"y ~ {MODEL}", data, force=MODEL, squares=False)
    theirs, new = fit.to_statsmodels(), data.tail(3).astype({"g": str})
    np.testing.assert_allclose(theirs.predict(new), fit.predict(new))
    pd.testing.assert_series_equal(theirs.resid, fit.resid)
    assert theirs.llf == pytest.approx(fit.llf)
    assert theirs.get_influence().hat_matrix_diag.sum() == pytest.approx(len(fit.params))
    assert sm.stats.anova_lm(theirs).loc["g:a", "df"] == 2


def test_a_product_without_its_parents_keeps_its_centring():
    data = hiersel.simulate.quadratic(200, 4, {"x1": 2, "x1:x2": 2}).data.assign(x2=lambda d: d.x2 + 5)
    fit = hiersel.forward("y ~ .^2", data, hierarchy="weak")
    assert fit.terms == ["x1", "x1:x2"]
    np.testing.assert_allclose(fit.to_statsmodels().predict(data.head()), fit.predict(data.head()))


def test_a_multinomial_model():
    data = frame()
    fit = hiersel.forward("g ~ a * sick", data, family="multinomial", force="a * sick")
    theirs = fit.to_statsmodels()
    np.testing.assert_allclose(theirs.params.loc[fit.params.index], fit.params, atol=1e-6)
    np.testing.assert_allclose(theirs.predict(data.head()), fit.predict(data.head()), atol=1e-6)


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("y", "gaussian"),
        ("sick", "binomial"),
        ("Surv(time, event)", "cox"),
        ("k", "ordinal"),
        ("k", "multinomial"),
    ],
)
def test_groups_give_cluster_robust_errors(response, family):
    data = frame().assign(id=np.arange(200))
    once, four = (
        hiersel.forward(f"{response} ~ I", each, family=family, force="I", groups=groups).to_statsmodels()
        for each, groups in ((data, None), (pd.concat([data] * 4), "id"))
    )
    # Four copies would halve errors that took the rows to be independent.
    np.testing.assert_allclose(four.bse, once.bse, rtol=0.2)


def test_a_model_without_terms():
    assert hiersel.forward("y ~ 1", frame()).to_statsmodels().params.item() == pytest.approx(frame().y.mean())


def test_what_statsmodels_cannot_repeat_is_named():
    with pytest.warns(HierselWarning, match="shrunk by the penalty"):
        hiersel.lasso("y ~ a + g", frame(), refit=False).to_statsmodels()
    with pytest.raises(HierselError, match="no weighted cox model"):
        hiersel.forward("Surv(time, event) ~ a", frame(), family="cox", weights="w").to_statsmodels()
