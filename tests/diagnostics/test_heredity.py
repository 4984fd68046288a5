"""Heredity in a coding, against statsmodels' Wald tests."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import hiersel
from hiersel import HierselError
from hiersel.simulate import quadratic, turlach


def holds(result):
    assert type(result.strong) is type(result.weak) is bool
    return result.strong, result.weak


@pytest.mark.parametrize("sigma", [0.1, 0])
def test_turlach(sigma):
    fit = hiersel.forward("y ~ .^2", turlach(sigma=sigma).data)
    assert holds(fit.heredity()) == holds(fit.heredity({"x1": 0})) == holds(fit.heredity(1)) == (True, True)
    assert holds(fit.heredity(shift={"x1": 0.5})) == (False, False)
    assert "x1 (a parent of I(x1^2))" in fit.heredity(0.5).verdict


@pytest.mark.parametrize("hierarchy", ["strong", "weak", "none"])
def test_one_zero_parent_is_weak_heredity_whether_or_not_it_was_selected(hierarchy):
    found = []
    for seed in range(10):
        data = quadratic(300, 6, {"x1": 2, "x1:x2": 2}, seed=seed).data
        fit = hiersel.forward("y ~ .^2", data, hierarchy=hierarchy)
        found.append([holds(fit.heredity(shift)) for shift in ({}, {"x1": 1}, {"x2": -1})])
    assert found.count([(False, True), (True, True), (False, False)]) >= 6


def test_statistics_are_those_of_statsmodels(mixed, family, response):
    data = mixed(lambda d: 0.4 * d.a * d.b + 0.6 * d.a * (d.g == "q"))
    fit = hiersel.forward(f"{response} ~ a * (b + g)", data, family=family, squares=False, force="a:b + a:g")
    ours = fit.heredity({"a": 0.7, "b": -0.2, "g": "q"}).table.drop_duplicates("parent").set_index("parent")

    data = data.assign(a=data.a - 0.7, b=data.b + 0.2, g=pd.Categorical(data.g, ["q", "p", "r"]))
    if family == "cox":
        theirs = smf.phreg("time ~ a * (b + g)", data, status=data.event).fit()
    else:
        model = smf.glm("y ~ a * (b + g)", data, family=getattr(sm.families, family.capitalize())())
        theirs = model.fit(scale="X2" if family == "poisson" and fit.record.dispersion > 1 else None)
    coefs, V = np.asarray(theirs.params), np.asarray(theirs.cov_params())
    for parent, names in {"a": ["a"], "b": ["b"], "g": ["g[T.p]", "g[T.r]"]}.items():
        at = [theirs.model.exog_names.index(name) for name in names]
        wald = coefs[at] @ np.linalg.solve(V[np.ix_(at, at)], coefs[at])
        assert ours.loc[parent, ["statistic", "df"]].tolist() == pytest.approx([wald, len(at)], rel=1e-3)


def test_a_shrunken_fit_is_refitted_and_its_noise_products_need_no_parents():
    data = quadratic(300, 8, {"x1": 2, "x2": 2, "x1:x2": 2}).data
    fit = hiersel.convex("y ~ .^2", data, lambdas=[0.04], criterion="bic")
    assert sum(":" in term for term in fit.terms) > 1
    assert holds(fit.heredity()) == (True, True)
    assert fit.heredity().table["estimate"].tolist() == pytest.approx([2, 2], abs=0.2)


def test_without_products_it_holds(turlach_fit):
    result = turlach_fit.at(2).heredity()
    assert holds(result) == (True, True)
    assert "no product" in repr(result)


def test_a_loaded_fit_takes_its_rows(turlach_fit, tmp_path):
    turlach_fit.save(tmp_path / "fit.json")
    loaded = hiersel.load(tmp_path / "fit.json")
    with pytest.raises(HierselError, match="data="):
        loaded.heredity()
    pd.testing.assert_frame_equal(loaded.heredity(data=turlach().data).table, turlach_fit.heredity().table)


def test_refusals(turlach_fit):
    with pytest.raises(HierselError, match="alpha=5"):
        turlach_fit.heredity(alpha=5)
    data = turlach(100).data.assign(y=lambda d: d.x1 > 0.5)
    with pytest.warns(hiersel.HierselWarning, match="separated"):
        fit = hiersel.forward("y ~ x1 * x2", data, family="binomial", force="x1:x2")
    with pytest.raises(HierselError, match="separated"):
        fit.heredity()
