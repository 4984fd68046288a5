import pickle
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import linalg, stats

import hiersel
from hiersel import HierselError, HierselWarning
from hiersel.families.cox import Cox
from hiersel.families.response import Response
from hiersel.resampling.inference import combine

MODEL = "a * b + g * a"


def frame(n=240, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.normal(3, 1, n), "b": rng.normal(-1, 2, n), "noise": rng.normal(size=n)})
    data["g"], data["w"] = rng.choice(list("pqr"), n), rng.uniform(0.5, 2, n)
    data["id"] = np.sort(rng.integers(0, n // 4, n))
    link = 0.5 * (data.a - 3) + 0.2 * (data.a - 3) * data.b + 0.6 * (data.g == "q")
    data["y"] = 3 * link + rng.normal(size=n) * data.w
    data["sick"], data["count"] = rng.random(n) < stats.logistic.cdf(link), rng.poisson(data.w * np.exp(link))
    data["time"], data["event"] = np.ceil(8 * rng.exponential(np.exp(-link))), rng.random(n) < 0.7
    return data.set_axis(np.arange(n)[::-1] + 1000)


def given(response, data, model=MODEL, **options):
    """Inference for a model that is fixed beforehand, which uses all the rows."""
    return hiersel.infer(f"{response} ~ {model}", data, force=model, squares=False, **options)


def reordered(values):
    return values.rename(lambda name: ":".join(sorted(name.split(":"))))


def bell_mccaffrey(X, residuals, groups):
    """CR2 standard errors and their exact degrees of freedom, from the n × n definitions."""
    bread = np.linalg.inv(X.T @ X)
    rest = np.eye(len(X)) - X @ bread @ X.T
    parts = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    adjusted = [linalg.fractional_matrix_power(rest[np.ix_(i, i)], -0.5).real @ X[i] @ bread for i in parts]
    errors = np.sqrt(sum((residuals[i] @ each) ** 2 for i, each in zip(parts, adjusted)))
    P = np.array([rest[:, i] @ each for i, each in zip(parts, adjusted)])
    grams = np.einsum("ink,jnk->kij", P, P)
    return errors, np.trace(grams, axis1=1, axis2=2) ** 2 / (grams**2).sum(axis=(1, 2))


@pytest.mark.parametrize(("force", "rows"), [(MODEL, 240), (None, 120)])
def test_gaussian_estimates_and_errors_equal_statsmodels(force, rows):
    data = frame()
    data["y"] += 3 * data.a * (data.g == "r")
    result = hiersel.infer(f"y ~ {MODEL}", data, force=force, squares=False, weights="w")
    held = data.loc[result.held_out]
    peer = smf.wls(f"y ~ {MODEL}", held, weights=held.w).fit(cov_type="HC2")
    ours = result.coefficients
    assert len(held) == rows
    np.testing.assert_allclose(ours.estimate, reordered(peer.params)[ours.index], rtol=1e-9)
    np.testing.assert_allclose(ours.std_error, reordered(peer.bse)[ours.index], rtol=1e-9)
    t = stats.t(ours.error_df)
    np.testing.assert_allclose(ours.p_value, 2 * t.sf(np.abs(ours.estimate / ours.std_error)), rtol=1e-7)
    np.testing.assert_allclose(ours.conf_high, ours.estimate + t.ppf(0.975) * ours.std_error)
    assert result.table.df.to_dict() == {"a": 1, "b": 1, "g": 2, "a:b": 1, "a:g": 2}
    assert result.variables.df.to_dict() == {"a": 4, "b": 2, "g": 4}
    assert result.table.loc["a:b", "conf_low"] == ours.loc["a:b", "conf_low"]
    assert np.isnan(result.table.loc["g", "estimate"])


@pytest.mark.parametrize("groups", [None, "id"])
@pytest.mark.parametrize(
    ("family", "response"), [("gaussian", "y"), ("binomial", "I(1 * sick)"), ("poisson", "count")]
)
def test_errors_and_degrees_of_freedom_follow_bell_and_mccaffrey(family, response, groups):
    data = frame()
    offset = " + offset(log(w))" * (family == "poisson")
    result = hiersel.infer(
        f"{response} ~ {MODEL}{offset}", data, force=MODEL, squares=False, family=family, groups=groups
    )
    held, ours = data.loc[result.held_out], result.coefficients
    peer = smf.glm(
        f"{response} ~ {MODEL}",
        held,
        family=getattr(sm.families, family.capitalize())(),
        offset=np.log(held.w) * (family == "poisson"),
    ).fit(tol=1e-12)
    X = peer.model.exog * np.sqrt(peer.family.variance(np.asarray(peer.mu)))[:, None]
    units = held.index if groups is None else held[groups]
    found = bell_mccaffrey(X, peer.resid_pearson.to_numpy(), units.to_numpy())
    errors, df = (reordered(pd.Series(each, peer.params.index))[ours.index] for each in found)
    np.testing.assert_allclose(ours.estimate, reordered(peer.params)[ours.index], rtol=1e-6)
    np.testing.assert_allclose(ours.std_error, errors, rtol=1e-6)
    np.testing.assert_allclose(ours.error_df, df, rtol=1e-3)


@pytest.mark.r
def test_cox_agrees_with_the_survival_package(tmp_path):
    data = frame(600)
    result = given("Surv(time, event)", data, "a * b", family="cox", weights="w", groups="id")
    held = data.loc[result.held_out]
    held.assign(event=1 * held.event).to_csv(tmp_path / "held.csv")
    script = """library(survival); d <- read.csv("held.csv")
        f <- coxph(Surv(time, event) ~ a * b, d, weights = w, cluster = id, eps = 1e-11)
        found <- rbind(coef(f), sqrt(diag(vcov(f))), d$w * resid(f, "score"))
        write.csv(found, "out.csv", row.names = FALSE)"""
    subprocess.run(["Rscript", "-e", script], cwd=tmp_path, check=True)
    coefs, errors, *scores = pd.read_csv(tmp_path / "out.csv").to_numpy()
    X = np.array([held.a, held.b, held.a * held.b])
    family = Cox(Response(1.0 * held.event.to_numpy(), held.w.to_numpy(), 0 * X[0], held.time.to_numpy()))
    np.testing.assert_allclose(family.unit * family.by_row(X, coefs @ X)[0].T, scores, atol=1e-8)
    np.testing.assert_allclose(result.table.estimate, coefs, rtol=1e-6)
    # R does not correct for leverage, so its errors are a little smaller.
    assert (result.table.std_error / errors).between(1, 1.1).all()


def test_a_joint_test_is_near_the_f_test_when_the_model_is_right():
    data = frame(3000).assign(y=np.random.default_rng(3).normal(size=3000))
    result = given("y", data)
    held = data.loc[result.held_out]
    full = smf.ols(f"y ~ {MODEL}", held).fit()
    for variable, rest in {"a": "b + g", "b": "g * a", "g": "a * b"}.items():
        expected = full.compare_f_test(smf.ols(f"y ~ {rest}", held).fit())[1]
        assert result.variables.loc[variable, "p_value"] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("uneven", [False, True])
def test_a_factor_with_rare_levels_is_not_rejected_too_often(uneven):
    rng = np.random.default_rng(1)
    g = np.repeat([f"level {k}" for k in range(10)], [50, 30, 8, 6, 5, 5, 4, 4, 4, 4])
    spread = np.where(g == "level 0", 0.3, 1) if uneven else 1
    p_values = np.array(
        [
            given("y", {"g": g, "y": spread * rng.normal(size=120)}, "g", seed=seed).table.p_value["g"]
            for seed in range(100)
        ]
    )
    assert np.mean(p_values < 0.05) < 0.09
    assert np.mean(p_values < 0.5) > 0.35


def test_a_variables_test_sees_a_change_within_groups_through_the_noise_between_them():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"id": np.arange(300) // 5, "visit": np.arange(300) % 5 - 2.0})
    data["arm"] = data.id % 2
    data["y"] = 6 * rng.normal(size=60)[data.id] + 0.8 * data.arm * data.visit + rng.normal(size=300)
    assert given("y", data, "arm * visit", groups="id").variables.p_value["arm"] < 1e-5
    assert given("y", data, "arm * visit").variables.p_value["arm"] > 1e-5


def test_selected_noise_is_not_significant():
    p_values = pd.concat(
        hiersel.infer("y ~ .", hiersel.simulate.quadratic(120, 40, {}, seed=seed).data, criterion="aic").table
        for seed in range(40)
    ).p_value
    assert len(p_values) > 200
    assert 0.015 < np.mean(p_values < 0.05) < 0.085


@pytest.mark.parametrize(("family", "response"), [("gaussian", "y"), ("cox", "Surv(time, event)")])
def test_recoding_changes_neither_a_variables_test_nor_a_products(family, response):
    data = frame()
    recoded = data.assign(a=1e9 - 40 * data.a, b=1e-9 * data.b, g=pd.Categorical(data.g, list("rqp")))
    before, after = (given(response, each, family=family) for each in (data, recoded))
    np.testing.assert_allclose(after.variables, before.variables, rtol=1e-5)
    np.testing.assert_allclose(
        after.table.p_value[["a:b", "a:g"]], before.table.p_value[["a:b", "a:g"]], 1e-5
    )
    assert after.table.p_value.notna().all()
    assert after.table.p_value["b"] != pytest.approx(before.table.p_value["b"])


@pytest.mark.parametrize("method", ["forward", "lasso", "convex"])
def test_the_model_is_that_of_the_other_rows_alone(method):
    data = hiersel.simulate.quadratic(200, 6, {"x1": 1, "x2": 1, "x1:x2": 0.5, "x3": 0.2}).data
    result = hiersel.infer("y ~ .^2", data, method=method, criterion="aic", fraction=0.3)
    assert len(result.held_out) == 140
    alone = getattr(hiersel, method)("y ~ .^2", data.drop(result.held_out), criterion="aic")
    assert result.table.index.tolist() == alone.terms


def test_a_product_is_fitted_with_its_parents():
    data = hiersel.simulate.quadratic(300, 6, {"x1": 2, "x1:x2": 2}).data
    result = hiersel.infer("y ~ .^2", data, hierarchy="weak")
    assert result.table.index.tolist() == ["x1", "x2", "x1:x2"]
    assert "fitted as parents of selected terms: x2." in repr(result)


def test_groups_stay_whole_and_out_of_the_dot():
    data = frame()[["y", "a", "b", "id"]]
    data = data.assign(y=data.y + data.id, id=data.id * 2.0)
    result = hiersel.infer("y ~ .", data, groups="id", force="a")
    assert set(data.id[result.held_out]).isdisjoint(data.id.drop(result.held_out))
    assert "id" not in result.table.index
    assert "cluster-robust" in repr(result)


def test_copying_every_row_within_its_group_changes_nothing():
    data = frame()
    once = given("y", data, groups=np.arange(240))
    thrice = given("y", data.loc[data.index.repeat(3)], groups=np.arange(240).repeat(3))
    np.testing.assert_allclose(thrice.table, once.table, rtol=1e-7)


def test_levels_that_the_held_out_rows_cannot_judge_get_no_estimate():
    data = frame()
    held = hiersel.infer("y ~ g + a", data).held_out
    data.loc[data.index.difference(held)[:2], "g"] = "unseen there"
    data.loc[held[0], "g"] = "single"
    data.loc[held[1:9], "g"] = "unseen here"
    data["y"] += 9 * (data.g == "q") + 3 * data.a
    result = hiersel.infer("y ~ g + a", data)
    ours, peer = result.coefficients, smf.ols("y ~ g + a", data.loc[held[1:]]).fit(cov_type="HC2")
    assert ours.index[ours.estimate.isna()].tolist() == ["g[T.single]", "g[T.unseen there]"]
    np.testing.assert_allclose(ours.std_error.dropna(), peer.bse[ours.dropna().index])
    assert result.table.df["g"] == 3
    assert "No estimate for g[T.single], g[T.unseen there]" in repr(result)


def test_a_factor_is_tested_although_its_reference_level_is_not_held_out():
    data = frame()
    data["y"] += 9 * data.a * (data.g == "r")
    before = hiersel.infer(f"y ~ {MODEL}", data, squares=False)
    data.loc[data.index[data.g == "p"].difference(before.held_out)[:9], "g"] = "first"
    after = hiersel.infer(f"y ~ {MODEL}", data, squares=False)
    np.testing.assert_allclose(after.variables, before.variables, rtol=1e-7)
    np.testing.assert_allclose(after.table.p_value[["g", "a:g"]], before.table.p_value[["g", "a:g"]], 1e-7)
    assert np.isnan(after.table.estimate["a"])  # the slope in a level that is not there


def test_a_separated_cell_of_a_few_rows_is_not_a_finding():
    data = frame()
    data["rare"] = data.index.isin(data.index[~data.sick][:3])
    result = given("sick", data, "a + rare", family="binomial")
    assert result.table.p_value.iloc[1] > 0.1
    assert result.table.std_error.iloc[1] > 1
    assert "Firth" in repr(result)


def test_rounding_is_not_a_finding_when_the_fit_is_exact():
    data = frame()
    p_values = given("y", data.assign(y=1e-90 * data.a), "a + b + noise + w").table.p_value
    assert p_values["a"] < 1e-100
    assert (p_values.drop("a") > 0.99).all()


def test_a_model_with_as_many_columns_as_rows_gets_no_tests():
    data = hiersel.simulate.quadratic(11, 10, {}).data
    result = given("y", data, "x1 + ... + x10")
    assert result.table.p_value.isna().all()
    assert (result.variables.df == 0).all()


@pytest.mark.parametrize("count", [2, 7, 20, 50])
def test_the_rule_for_many_splits_is_the_published_one(count):
    p_values = np.minimum(np.random.default_rng(count).exponential(0.05, count) ** 2, 1)
    gammas = np.linspace(0.05 + 1e-9, 1, 20_001)
    quantiles = np.quantile(p_values, gammas, method="inverted_cdf")
    assert combine(p_values) == pytest.approx((1 - np.log(0.05)) * (quantiles / gammas).min(), rel=2e-3)


def test_many_splits_find_the_truth_and_nothing_else():
    data, truth = hiersel.simulate.quadratic(200, 8, {"x1": 1, "x2": 1, "x1:x2": 1})
    result = hiersel.infer("y ~ .^2", data, splits=12, criterion="aic")
    assert list(result.table.columns) == ["frequency", "p_value"]
    assert len(result.table) > 10
    assert set(result.table.query("p_value < 0.05").index) == set(truth)
    assert set(result.variables.query("p_value < 0.05").index) == {"x1", "x2"}
    assert result.coefficients is None
    assert "no estimates or intervals" in repr(result)


@pytest.mark.parametrize("splits", [1, 3])
def test_nothing_selected_is_a_result(splits):
    result = hiersel.infer("y ~ 1", frame(), splits=splits)
    assert result.table.empty
    assert result.table.p_value.dtype == float
    assert "No term was selected" in repr(result)


def test_the_printout_says_what_the_intervals_are_for_and_keeps_text_as_text():
    data = frame().rename(columns={"a": "<b>$a$"})
    data.iloc[0, 0], data["g"] = np.nan, data.g + "<script>"
    with pytest.warns(HierselWarning, match="missing"):
        result = hiersel.infer("y ~ `<b>$a$` * g", data, force="g", level=0.9, missing="drop")
    text, page = " ".join(repr(pickle.loads(pickle.dumps(result))).split()), result._repr_html_()
    assert "The 90% intervals and the p-values are for the coefficients of this model" in text
    assert "1 row of 240 dropped" in text
    assert "<script>" not in page
    assert "<b>" not in page
    assert "g[T.q&lt;script&gt;]" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"splits": 0}, "splits=0"),
        ({"splits": 10**9}, "limit"),
        ({"fraction": 1}, "fraction=1"),
        ({"fraction": 0.001}, "too small to split"),
        ({"level": 95}, "level=95"),
        ({"method": "ridge"}, "method='ridge'"),
        ({"penalty": "mcp"}, "no option 'penalty'"),
        ({"groups": "idd"}, "Did you mean 'id'"),
        ({"groups": "g"}, "3 values"),
        ({"groups": [1, 2]}, "one value for each"),
        ({"groups": [None, *range(239)]}, "missing in row 1239"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(HierselError, match=message):
        hiersel.infer("y ~ a * b", frame(), **options)
