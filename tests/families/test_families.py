import numpy as np
import pytest
import statsmodels.api as sm

import hiersel
from hiersel import simulate
from hiersel.families import FAMILIES
from hiersel.families.response import Response


def set_up(name, n=40):
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 6, n).astype(float)
    y = {
        "gaussian": rng.normal(size=n),
        "poisson": rng.negative_binomial(1, 0.3, n),
        "cox": rng.random(n) < 0.7,
    }
    y["binomial"] = rng.binomial(weights.astype(int), rng.beta(0.5, 0.5, n)) / weights
    response = Response(
        y[name].astype(float), weights, rng.normal(0, 0.3, n), rng.integers(1, 12, n).astype(float)
    )
    return FAMILIES[name](response), rng.standard_normal((3, n)), rng.normal(0, 0.5, n)


def derivative(function, directions, h=1e-5):
    return np.array([(function(h * each) - function(-h * each)) / (2 * h) for each in directions])


@pytest.mark.parametrize("name", ["gaussian", "binomial", "poisson", "cox"])
def test_the_expansion_matches_differences_of_the_deviance(name):
    family, X, eta = set_up(name)
    local = family.quadratic(X, eta)
    centred = X - local.centre[:, None]
    slope = derivative(lambda change: -family.deviance(eta + change) / 2, centred)
    information = derivative(lambda change: -centred @ family.slopes(eta + change)[0], centred)
    np.testing.assert_allclose(local.slope, slope, rtol=1e-6)
    np.testing.assert_allclose(local.information, information, rtol=1e-6)


@pytest.mark.parametrize("name", ["binomial", "poisson", "cox"])
def test_firths_term_is_the_derivative_of_the_log_determinant(name):
    family, X, eta = set_up(name)

    def half_log_det(change):
        local = family.quadratic(X, eta + change)
        return (np.linalg.slogdet(local.information)[1] + family.has_intercept * np.log(local.h.sum())) / 2

    local = family.quadratic(X, eta)
    whitened = np.linalg.solve(np.linalg.cholesky(local.information), X - local.centre[:, None])
    np.testing.assert_allclose(
        family.firth(whitened, eta, local.h), derivative(half_log_det, np.eye(40)), atol=1e-7
    )


def test_firth_adds_a_half_to_each_cell_of_a_separated_table():
    data = {"x": [0] * 12 + [1] * 8, "y": [0] * 12 + [1] * 8}
    with pytest.warns(hiersel.HierselWarning, match="separated.*by x"):
        fit = hiersel.forward("y ~ x", data, family="binomial")
    np.testing.assert_allclose(fit.params, [np.log(0.5 / 12.5), np.log(8.5 / 0.5 * 12.5 / 0.5)], atol=1e-5)


@pytest.mark.parametrize("name", ["binomial", "poisson"])
def test_overdispersed_counts_are_scored_by_the_dispersion_of_the_whole_model(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    eta = 0.4 * X[:, 0] + rng.normal(0, 0.4, 400)
    if name == "poisson":
        y = response = rng.poisson(np.exp(3 + eta))
        family, formula = sm.families.Poisson(), "y ~ a + b + c"
    else:
        y = rng.binomial(100, 1 / (1 + np.exp(-eta)))
        response, family, formula = np.c_[y, 100 - y], sm.families.Binomial(), "cbind(y, f) ~ a + b + c"
    fit = hiersel.forward(formula, {**dict(zip("abc", X.T)), "y": y, "f": 100 - y}, family=name)
    null, chosen, whole = (sm.GLM(response, np.c_[np.ones(400), X[:, :k]], family).fit() for k in (0, 1, 3))
    assert fit.terms == ["a"]
    gain = fit.path.values("aic")[0] - fit.path.values("aic")[fit.step] + 2
    assert (null.deviance - chosen.deviance) / gain == pytest.approx(whole.pearson_chi2 / 396, rel=0.2)
    assert "overdispersion" in fit.summary()


@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso])
def test_cox_is_statsmodels_with_efrons_ties(method):
    data, truth = simulate.quadratic(300, 8, {"x1": 0.8, "x2": 0.6, "x1:x2": 0.6}, family="cox")
    data["time"] = data["time"].rank(pct=True).round(1)
    fit = method("Surv(time, event) ~ .^2", data, family="cox")
    assert fit.terms == truth
    expected = sm.PHReg(data["time"], fit.design(data), data["event"], ties="efron").fit()
    np.testing.assert_allclose(fit.params, expected.params, atol=1e-7)
    np.testing.assert_allclose(fit.predict(data, "link"), fit.design(data) @ fit.params, atol=1e-10)
    assert fit.llf == pytest.approx(expected.llf)


def test_cox_survival_is_breslows_estimate_without_ties():
    data = simulate.quadratic(80, 3, {"x1": 1}, family="cox").data
    fit = hiersel.forward("Surv(time, event) ~ .", data, family="cox")
    risk, times = fit.predict(data), [0, *data["time"].quantile([0.3, 0.8])]
    jumps = {t: 1 / risk[data["time"] >= t].sum() for t in data["time"][data["event"] == 1]}
    hazard = [sum(jump for t, jump in jumps.items() if t <= time) for time in times]
    np.testing.assert_allclose(fit.predict(data, "survival", times=times), np.exp(-np.outer(risk, hazard)))
    assert fit.resid.sum() == pytest.approx(0, abs=1e-9)


def test_one_outlying_row_does_not_underflow_the_other_risks():
    data = simulate.quadratic(300, 1, {"x1": 1}, family="cox").data.assign(event=1).sort_values("time")
    rest = hiersel.forward("Surv(time, event) ~ x1", data.iloc[1:], family="cox")
    data.iloc[0, 0] = 999  # its own risk set then adds nothing, and no other holds it
    assert hiersel.forward("Surv(time, event) ~ x1", data, family="cox").params["x1"] == pytest.approx(
        rest.params["x1"], 1e-5
    )
