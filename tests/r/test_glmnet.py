"""The bridge to glmnet, and hiersel's ordinary lasso, against glmnet called directly."""

import re

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel import HierselError

FAMILIES = ["gaussian", "binomial", "poisson", "cox"]
FOLDS = np.arange(200) % 5 + 1


def links(fit, data):
    return np.column_stack([fit.at(k).predict(data, type="link") for k in range(len(fit.path))])


@pytest.mark.r
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_bridge_gives_glmnets_path_and_tuning(all_pairs, responses, family, weighted):
    formula, options, expected = all_pairs(family, weighted, folds=FOLDS)
    fit = hiersel.r.glmnet(formula, responses, folds=FOLDS, **options)
    np.testing.assert_allclose(fit.path.table["lambda"], expected["lambdas"], rtol=1e-8)
    np.testing.assert_allclose(links(fit, responses), expected["links"], rtol=0, atol=1e-8)
    np.testing.assert_allclose(fit.path.table["cv"], expected["loss"], rtol=1e-7)
    assert [fit.step, fit.select("cv1se").step] == expected["best"].tolist()


@pytest.mark.r
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_lasso_without_hierarchy_is_glmnet(all_pairs, responses, family, weighted):
    lambdas = np.geomspace(0.3, 0.003, 12)
    formula, options, expected = all_pairs(family, weighted, lambdas, thresh=1e-14)
    fit = hiersel.lasso(formula, responses, hierarchy="none", refit=False, lambdas=lambdas, **options)
    np.testing.assert_allclose(links(fit, responses), expected["links"], rtol=0, atol=1e-4)


@pytest.mark.r
def test_forced_terms_and_given_lambdas_mean_what_they_mean_in_the_lasso(all_pairs, responses):
    formula, _, expected = all_pairs("gaussian", False, np.array([5, 0.2, 0.05]), thresh=1e-14, free=2)
    options = {"force": "a + b", "lambdas": [0.05, 5, 0.2], "criterion": "bic"}
    fit = hiersel.r.glmnet(formula, responses, control={"thresh": 1e-14}, **options)
    ours = hiersel.lasso(formula, responses, hierarchy="none", refit=False, **options)
    assert fit.at(1).terms == ["a", "b"]
    np.testing.assert_allclose(links(fit, responses), expected["links"][:, [2, 0, 1]], atol=1e-8)
    np.testing.assert_allclose(links(fit, responses), links(ours, responses), atol=1e-4)


@pytest.mark.r
def test_a_fit_with_factors_and_counts_is_an_ordinary_fit(responses, tmp_path):
    rng = np.random.default_rng(0)
    group = rng.choice(["x", 'y"); stop("', "z"], 200)
    hits = rng.binomial(5, 1 / (1 + np.exp(-responses["a"] * (group == "x"))))
    data = pd.DataFrame({"a b": responses["a"], "g": group, "s": hits, "f": 5 - hits})
    fit = hiersel.r.glmnet("cbind(s, f) ~ `a b` * g", data, family="binomial")
    assert "`a b`:g" in fit.terms
    np.testing.assert_allclose(fit.design(data) @ fit.params, fit.predict(data, type="link"), atol=1e-10)
    assert fit.fittedvalues.mean() == pytest.approx(hits.mean() / 5, abs=1e-5)
    fit.save(tmp_path / "fit.json")
    np.testing.assert_allclose(hiersel.load(tmp_path / "fit.json", data).fittedvalues, fit.fittedvalues)


@pytest.mark.r
@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("gaussian ~ a", {}, "two columns or more"),
        ("gaussian ~ a * b", {"folds": 2}, "glmnet failed in R: nfolds must be"),
        ("gaussian ~ a * b", {"alhpa": 1}, "no argument 'alhpa'"),
        ("gaussian ~ a * b", {"nfolds": 5}, "Use folds="),
        ("gaussian ~ a * b", {"hierarchy": "strong"}, "'none'"),
    ],
)
def test_refusals_leave_r_usable(responses, formula, options, message):
    with pytest.raises(HierselError, match=message):
        hiersel.r.glmnet(formula, responses, **options)
    assert "a" in hiersel.r.glmnet("gaussian ~ a * b", responses, criterion="bic").terms


@pytest.mark.r
def test_a_warning_from_r_is_ours(responses):
    with pytest.warns(hiersel.HierselWarning, match="glmnet warned: alpha >1"):
        hiersel.r.glmnet("gaussian ~ a * b", responses, alpha=2, criterion="bic")


@pytest.mark.parametrize("call", ["glmnet", "hiernet"])
def test_a_matrix_too_large_is_refused_with_its_size(call):
    data = hiersel.simulate.quadratic(100, 2000).data
    with pytest.raises(HierselError, match=r"100 rows by 2,003,000 columns, 1\.6 GB"):
        getattr(hiersel.r, call)("y ~ .^2", data)


@pytest.mark.r
def test_the_size_counts_the_columns_of_factors():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.choice(list("abcdefghij"), (2000, 40))).assign(y=rng.normal(size=2000))
    with pytest.raises(HierselError, match="2,000 rows by 63,540 columns"):
        hiersel.r.glmnet("y ~ .^2", data)


@pytest.mark.r
@pytest.mark.parametrize(("lam", "upper"), [(0.3, np.inf), (0.01, 0.3), (0.01, [0.1, 0.2, 0.3, 0.4])])
def test_dummies_and_limits_are_as_glmnets_users_have_them(oracle, r_data, tmp_path, lam, upper):
    data = r_data("datasets", "iris")
    formula = "Sepal.Length ~ Sepal.Width + Petal.Width + Species"
    expected = oracle(
        "plain_glmnet",
        formula=formula,
        file=str(tmp_path / "set.csv"),
        upper=np.array(upper),
        **{"lambda": lam},
    )["coefficients"]
    options = {"upper_limits": upper, "control": {"thresh": 1e-14}, "criterion": "bic"}
    params = hiersel.r.glmnet(formula, data, lambdas=[lam], **options).params
    names = ["Intercept", "Sepal.Width", "Petal.Width", "Species[T.versicolor]", "Species[T.virginica]"]
    np.testing.assert_allclose(params.reindex(names, fill_value=0), expected, atol=1e-6)


@pytest.mark.r
def test_a_limit_holds_for_a_product_on_the_datas_scale(responses):
    data = responses.assign(g=responses["d"] > 1, h=np.where(responses["b"] > 50, "u", "v"))
    fit = hiersel.r.glmnet(
        "gaussian ~ a * c + g * h", data, lower_limits=-0.5, lambdas=[0.001], criterion="bic"
    )
    assert fit.params["a:c"] == pytest.approx(-0.5)
    assert "at the means of its partners" in fit.summary()
    with pytest.raises(HierselError, match="one for each of the 5 columns"):
        hiersel.r.glmnet("gaussian ~ a * c", data, lower_limits=[-1, -1])


@pytest.mark.r
@pytest.mark.filterwarnings("ignore:glmnet warned")
@pytest.mark.parametrize(
    ("family", "response", "options"),
    [
        ("gamma", "time", {}),
        ("tweedie", "poisson", {"power": 1.3}),
        ("negbin", "poisson", {"theta": 2}),
        ("multinomial", "level", {}),
        ("cox", "Surv(start, stop, event)", {"ties": "breslow"}),
    ],
)
def test_the_bridge_takes_each_family_that_glmnet_has(oracle, responses, family, response, options):
    stop = np.ceil(4 * responses["time"])
    data = responses.assign(
        level=responses["poisson"].clip(0, 2), start=stop * (responses["o"] > 0) / 2, stop=stop
    )
    formula = f"{response} ~ a + b + c + d" + " + strata(w)" * (family == "cox")
    y = data[["start", "stop", "event"] if family == "cox" else response].to_numpy()
    given = {"x": data[list("abcd")].to_numpy(), "y": y, "strata": data["w"].to_numpy()}
    expected = oracle("family_glmnet", family=family, **given, **{"lambda": np.array([0.1, 0.03])})["means"]
    fit = hiersel.r.glmnet(
        formula, data, family=family, lambdas=[0.1, 0.03], folds=FOLDS, control={"thresh": 1e-12}, **options
    ).at(1)
    ratios = fit.fittedvalues.to_numpy() / expected
    np.testing.assert_allclose(ratios, ratios.mean() if family == "cox" else 1, rtol=1e-5)
    assert np.isfinite(fit.path.table["cv"]).all()


@pytest.mark.r
def test_theta_is_estimated_for_glmnet_and_its_folds_keep_groups_whole(responses):
    rng = np.random.default_rng(0)
    data = responses.assign(
        y=rng.negative_binomial(2, 2 / (2 + 5 * np.exp(responses["a"] / 2))), g=np.arange(200) % 5
    )
    fit = hiersel.r.glmnet("y ~ a + b + c", data, family="negbin", groups="g", folds=5, nlambda=8)
    theta = float(re.search(r"theta to be (\S+)\.", fit.summary())[1])
    assert 1.4 < theta < 2.8
    by_hand = hiersel.r.glmnet("y ~ a + b + c", data, family="negbin", theta=theta, folds="g", nlambda=8)
    np.testing.assert_allclose(fit.path.table["cv"], by_hand.path.table["cv"], rtol=1e-4)


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        ("glmnet", {"family": "ordinal"}, "glmnet has no family='ordinal'"),
        ("glmnet", {"theta": 2}, "for family='negbin'"),
        ("glmnet", {"cox_ties": "breslow"}, "Use ties="),
        ("hiernet", {"family": "negbin"}, "takes no family='negbin'"),
    ],
)
def test_what_a_package_lacks_is_refused(responses, call, options, message):
    with pytest.raises(HierselError, match=message):
        getattr(hiersel.r, call)("binomial ~ a * b", responses, **options)
