"""Amounts, classes and full Cox models, refitted by R and statsmodels from `fit.formula`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import hiersel
from benchmarks.families import respond
from hiersel.r import session

pytestmark = pytest.mark.r
MODEL = "a * b + g"


@pytest.fixture
def data():
    rng, n = np.random.default_rng(2), 400
    z = rng.normal(size=(2, n))
    data = pd.DataFrame({"a": 1 + 2 * z[0], "b": z[1] - 0.5, "g": rng.choice(list("pqr"), n)})
    data = data.assign(w=rng.uniform(0.5, 3, n), o=rng.normal(0, 0.3, n), s=rng.integers(1, 4, n))
    for family in ("gamma", "tweedie", "negbin", "ordinal", "multinomial"):
        data[family] = respond(family, z[0], z[0] * z[1], rng)
    start, wait = rng.integers(0, 10, n) / 10, np.ceil(10 * rng.exponential(np.exp(-z[0] * z[1] / 2))) / 10
    # The stops are tied, but only to within rounding.
    return data.assign(start=start, stop=start + wait, event=rng.binomial(1, 0.8, n))


@pytest.fixture
def in_r(data, tmp_path):
    def refit(fit, weighted, ties="efron"):
        data.to_csv(file := tmp_path / "data.csv", index=False, float_format="%.17g")
        options = {"family": fit.family, "weighted": weighted, "ties": ties, "times": np.array([1.05, 2.05])}
        script = Path(__file__).with_name("families.R")
        return session.call(script, "refit", formula=fit.formula, file=str(file), **options)

    return refit


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("family", ["gamma", "negbin", "ordinal", "multinomial"])
def test_glm_glm_nb_polr_and_multinom(data, in_r, family, weighted):
    formula = f"{family} ~ {MODEL}" + " + offset(o)" * (weighted and family != "multinomial")
    fit = hiersel.forward(
        formula, data, family=family, force=MODEL, squares=False, weights="w" if weighted else None
    )
    theirs = in_r(fit, weighted)
    np.testing.assert_allclose(np.ravel(fit.params), theirs["coefficients"], atol=1e-5)
    np.testing.assert_allclose(fit.ancillary, theirs["ancillary"], atol=1e-5)
    np.testing.assert_allclose(fit.predict(data), theirs["fitted"], 1e-5, 1e-5)
    assert fit.llf == pytest.approx(theirs["log_likelihood"][0], abs=1e-5)
    assert fit.record.dispersion == pytest.approx(theirs["dispersion"][0], rel=1e-5)


@pytest.mark.parametrize("power", [1.2, 1.5, 1.9])
def test_tweedie_in_statsmodels(data, power):
    fit = hiersel.lasso(f"tweedie ~ {MODEL} + offset(o)", data, family="tweedie", power=power, weights="w")
    family = sm.families.Tweedie(var_power=power)
    theirs = sm.GLM(data.tweedie, fit.design(), family, offset=data.o, var_weights=data.w).fit(tol=1e-13)
    assert "a:b" in fit.terms
    np.testing.assert_allclose(fit.params, theirs.params, atol=1e-5)
    assert (fit.record.deviance, fit.record.dispersion) == pytest.approx((theirs.deviance, theirs.scale))


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("strata", ["", " + strata(s)"])
@pytest.mark.parametrize("response", ["Surv(stop, event)", "Surv(start, stop, event)"])
def test_coxph(data, in_r, response, strata, ties, tmp_path):
    options = {"family": "cox", "force": MODEL, "squares": False, "weights": "w", "ties": ties}
    fit = hiersel.forward(f"{response} ~ {MODEL}{strata}", data, **options)
    theirs = in_r(fit, True, ties)
    np.testing.assert_allclose(fit.params, theirs["coefficients"], atol=1e-7)
    assert fit.llf == pytest.approx(theirs["log_likelihood"][0], abs=1e-6)
    np.testing.assert_allclose(fit.resid, theirs["residuals"], atol=1e-6)
    scores = fit.path.training.sample.family.by_row(
        fit.design().to_numpy().T, fit.predict(type="link").to_numpy()
    )[0]
    np.testing.assert_allclose(scores.T * data.w.mean(), theirs["scores"], atol=1e-5)
    fit.save(tmp_path / "model.json")
    survival = hiersel.load(tmp_path / "model.json").predict(data[:3], "survival", times=[1.05, 2.05])
    np.testing.assert_allclose(np.ravel(survival), theirs["survival"], atol=1e-6)
