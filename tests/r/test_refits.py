"""`fit.formula`, refitted by R's lm, glm and coxph, gives hiersel's fit."""

import numpy as np
import pandas as pd
import pytest

import hiersel

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("ignore:The weights are whole numbers")]


@pytest.fixture
def check_path(oracle, tmp_path):
    """Compares every step without separation, and returns the formulas that it tried."""

    def check(fit, data, tolerance, weights=None):
        data.to_csv(tmp_path / "data.csv", index=False)
        steps = {
            each.formula: each for each in map(fit.at, range(len(fit.path))) if not each.record.separated
        }
        for formula, step in steps.items():
            expected = oracle(
                "refit", formula=formula, file=str(tmp_path / "data.csv"), family=fit.family, weights=weights
            )
            gap = step.predict(data, type="link") - expected["link"]
            gap -= gap.mean() * (fit.family == "cox")  # a Cox model's level is arbitrary
            assert np.abs(gap).max() < tolerance, formula
            assert step.llf == pytest.approx(expected["log_likelihood"][0], abs=1e-6), formula
            if "I((" not in formula and not np.isnan(expected["coefficients"]).any():
                np.testing.assert_allclose(
                    np.sort(step.params), np.sort(expected["coefficients"]), 1e-6, 1e-9, err_msg=formula
                )
        return list(steps)

    return check


@pytest.fixture
def awkward():
    rng = np.random.default_rng(3)
    a, b, c, d = rng.normal(size=(4, 240))
    group, arm = rng.choice(["a b", 'say "c"', "d\\e"], 240), rng.choice(["new", "old"], 240)
    y = (
        a
        + a * b
        + 0.7 * c**2
        + d * (group == "a b")
        + (arm == "old") * (1 + (group == "a b"))
        + a * (arm == "old")
    )
    columns = {"dose (mg)": 3 * a + 10, "x.1": b - 4, "größe": c + 2, "if": d, "my`group": group, "C": arm}
    return pd.DataFrame({"my y": y + rng.normal(size=240) / 2, **columns})


@pytest.mark.parametrize("hierarchy", ["strong", "weak", "none"])
@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso])
def test_lm_with_factors_squares_and_awkward_names(check_path, awkward, method, hierarchy):
    formulas = check_path(method("`my y` ~ .^2", awkward, hierarchy=hierarchy), awkward, 1e-8)
    assert any("I((" in formula for formula in formulas) == (hierarchy != "strong")
    assert any("`my\\`group`" in formula and "größe" in formula for formula in formulas)


def test_lm_with_transforms_splines_and_three_way_terms(check_path, awkward):
    formula = "`my y` ~ (log(abs(`dose (mg)`)) + ns(größe, 3) + scale(x.1) + factor(C))^3"
    fit = hiersel.forward(
        formula, awkward, force="log(abs(`dose (mg)`)):scale(x.1):factor(C)", criterion="aic"
    )
    assert any("ns(größe, 3)" in formula for formula in check_path(fit, awkward, 1e-8))


@pytest.mark.parametrize("hierarchy", ["strong", "weak"])
@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_every_family_with_weights_an_offset_and_ties(check_path, responses, family, method, hierarchy):
    data = responses.assign(time=responses["time"].round(1) + 0.1, g=np.resize(list("pqr"), 200))
    response = "Surv(time, event)" if family == "cox" else family
    formula = f"{response} ~ (a + b + c + g)^2 + offset(o)"
    fit = method(formula, data, family=family, hierarchy=hierarchy, weights="w")
    assert len(check_path(fit, data, 1e-6, data["w"].to_numpy())) > 3


def test_labels_and_counts_as_a_binomial_response(check_path, responses):
    data = responses.assign(label=np.where(responses["binomial"], "yes", "no"), misses=responses["w"])
    for response in ("label", "cbind(poisson, misses)"):
        assert (
            len(check_path(hiersel.forward(f"{response} ~ a * c", data, family="binomial"), data, 1e-6)) > 2
        )


def whole_model(formula, data, family):
    terms = formula.partition("~")[2].removesuffix("+ offset(log(service))")
    return hiersel.forward(formula, data, family=family, force=terms, squares=False)


def test_birthwt(check_path, r_data):
    data = r_data("MASS", "birthwt")
    fit = whole_model("bwt ~ factor(race) * smoke + lwt", data, "gaussian")
    assert fit.record.deviance == pytest.approx(83527636, abs=0.5)
    fit = whole_model("low ~ lwt + factor(race) + smoke + ht", data, "binomial")
    assert fit.record.deviance == pytest.approx(208.2474, abs=5e-5)
    searched = hiersel.forward(
        "low ~ (age + lwt + factor(race) + smoke + ht + ui)^2", data, family="binomial"
    )
    assert len(check_path(searched, data, 1e-6)) > 3


def test_ships(check_path, r_data):
    data = r_data("MASS", "ships")
    with pytest.warns(hiersel.HierselWarning, match="6 rows"):
        fit = whole_model(
            "incidents ~ type + factor(year) + factor(period) + offset(log(service))", data, "poisson"
        )
    assert fit.record.deviance == pytest.approx(38.69505, abs=5e-6)
    assert fit.nobs - len(fit.params) == 25
    assert check_path(fit, data[data["service"] > 0], 1e-6)


def test_gbsg(check_path, r_data):
    data = r_data("survival", "gbsg")
    fit = whole_model("Surv(rfstime, status) ~ hormon + nodes * pgr", data, "cox")
    assert fit.llf == pytest.approx(-1743.664, abs=5e-4)
    assert fit.params["hormon"] == pytest.approx(-0.3417342, abs=5e-8)
    searched = hiersel.forward("Surv(rfstime, status) ~ (. - pid)^2", data, family="cox")
    assert len(check_path(searched, data, 1e-6)) > 3


@pytest.mark.filterwarnings("ignore:The outcome is perfectly separated")
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
@pytest.mark.parametrize("kind", ["curve", "rare level", "empty cell", "empty reference cell", "empty slope"])
def test_curves_rare_levels_and_empty_cells(oracle, tmp_path, family, kind):
    rng, n = np.random.default_rng(0), 900
    data = pd.DataFrame(
        {"x": rng.normal(size=n), "g": rng.choice(list("uvw"), n), "h": rng.choice(list("pqr"), n)}
    )
    if kind == "curve":
        eta, term = 1.5 * np.sin(2 * data.x) + (data.g == "v"), "s(x)"
    elif kind == "rare level":
        eta, term = data.x * np.where(data.g == "v", 1, -0.5), "x:g"
        data.loc[:3, "g"] = "a"
    else:
        data = data[data.g + data.h != ("up" if "reference" in kind else "vr")].reset_index(drop=True)
        eta, term, n = 2.0 * ((data.g == "v") == (data.h == "q")) - 1, "g:h", len(data)
        eta, term = (eta * (0.5 + data.x), "x:g:h") if "slope" in kind else (eta, term)
    outcomes = {
        "gaussian": eta + rng.normal(size=n),
        "binomial": np.where(data.index < 4, data.index % 2, rng.logistic(size=n) < eta),
        "poisson": rng.poisson(np.exp(1 + eta)),
        "cox": rng.exponential(np.exp(-eta)),
    }
    data = data.assign(x=5 - 3 * data.x, y=outcomes[family], event=1)
    response = "Surv(y, event)" if family == "cox" else "y"
    data.to_csv(file := tmp_path / "data.csv", index=False)
    for method, hierarchy in (hiersel.forward, "strong"), (hiersel.lasso, "weak"):
        fit = method(
            f"{response} ~ (x + g + h)^{2 + ('slope' in kind)}", data, family=family, hierarchy=hierarchy
        )
        assert term in fit.terms
        # glm's test of aliasing is tied to its epsilon, and fails at a smaller one.
        expected = oracle(
            "refit", formula=fit.formula, file=str(file), family=family, weights=None, epsilon=1e-9
        )
        link = fit.predict(type="link")
        assert np.ptp(link - expected["link"]) < 1e-6
        assert fit.llf == pytest.approx(expected["log_likelihood"][0])
        np.testing.assert_allclose(fit.design() @ fit.params.fillna(0), link, atol=1e-7)
        assert fit.params.isna().sum() == ("empty" in kind) + ("slope" in kind)
        if "I((" not in fit.formula:
            np.testing.assert_allclose(fit.params, expected["coefficients"], atol=1e-5)
        fit.save(tmp_path / "fit.json")
        loaded = hiersel.load(tmp_path / "fit.json")
        assert loaded.formula == fit.formula
        pd.testing.assert_series_equal(loaded.params, fit.params)
        np.testing.assert_allclose(loaded.predict(data, type="link"), link, atol=1e-10)
