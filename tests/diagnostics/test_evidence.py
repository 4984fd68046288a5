"""Each verdict of `evidence()`, on data made to deserve it."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import hiersel

pytestmark = pytest.mark.filterwarnings("ignore:The selection rests on")


def draw(response, seed=0, n=400, common=0.0):
    """`response` takes the predictors and a standard normal noise."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 3)) + common * rng.normal(size=(n, 1)), columns=list("abc"))
    return data.assign(y=response(data, rng.normal(size=n)))


def crossed(d, e):
    return d.a + d.b + d.a * d.b + e


def verdicts(response, formula="y ~ .^2", common=0.0, **options):
    fits = [hiersel.forward(formula, draw(response, seed, common=common), **options) for seed in range(5)]
    return Counter(fit.evidence()["verdict"].get("a:b") for fit in fits)


def test_a_real_product_holds_with_the_statistic_of_least_squares():
    data = draw(crossed)
    row = hiersel.forward("y ~ a * b", data, squares=False).evidence().loc["a:b"]
    assert row[["selected", "df", "holds", "verdict"]].tolist() == [True, 1, True, "holds"]
    assert row["alone"] == pytest.approx(smf.ols("y ~ a * b", data).fit().tvalues["a:b"] ** 2)


def test_a_real_product_holds_in_every_family(mixed, family, response):
    fit = hiersel.forward(f"{response} ~ .^2", mixed(lambda d: 0.5 * (d.a + d.b + d.a * d.b)), family=family)
    assert fit.evidence().loc["a:b", "verdict"] == "holds"


def test_a_curve_explains_a_product_that_a_published_method_selects():
    found = verdicts(lambda d, e: d.a**2 + d.b + e, "y ~ a * b", 1.5, squares=False, prune=False)
    assert found["a curve in a explains it"] >= 4


def test_a_product_rests_on_a_named_row():
    data = draw(lambda d, e: d.a + d.b + e).rename(lambda i: i + 1000)
    data.loc[1005, ["a", "b", "y"]] = 3.5, 3.5, 60
    fit = hiersel.forward("y ~ a * b", data, squares=False, prune=False)
    assert fit.evidence().loc["a:b", ["selected", "holds", "verdict"]].tolist() == [
        True,
        False,
        "rests on row 1005",
    ]
    assert "not to be reported" in repr(fit.evidence())


def test_uneven_noise_is_allowed_for():
    found = Counter()
    for seed in range(20):
        data = draw(lambda d, e: d.a + d.b + e * np.abs(d.a * d.b), seed, 3000)
        found.update(hiersel.forward("y ~ a * b", data, squares=False, prune=False).evidence()["verdict"])
    assert found["does not hold once uneven noise is allowed for"] >= 2
    assert found["holds"] <= 1


def test_a_forced_product_of_nothing_is_no_better_than_chance():
    found = verdicts(lambda d, e: d.a + d.b + e, force="a:b")
    assert found["is no stronger than the best of so many products would be by chance"] >= 4


def test_a_product_that_a_limit_kept_out_holds_and_is_missed():
    fit = hiersel.forward("y ~ .^2", draw(crossed), max_terms=2)
    assert fit.evidence().loc["a:b", ["selected", "holds"]].tolist() == [False, True]
    assert fit.missed().query("stands_out")["term"].tolist() == ["a:b"]


def test_a_product_that_a_curve_explains_is_not_missed():
    data = draw(lambda d, e: d.a**2 + 5 * (d.a + d.b) + e, common=1.5)
    fit = hiersel.forward("y ~ a * b", data, squares=False)
    assert fit.terms == ["a", "b"]
    assert fit.evidence().loc["a:b", "verdict"] == "a curve in a explains it"
    assert fit.missed().loc[0, ["term", "stands_out"]].tolist() == ["a:b", False]


def test_only_a_product_that_goes_vanishes_on_the_log_scale():
    vanishes = "holds, but vanishes on the log scale"
    assert verdicts(lambda d, e: np.exp((d.a + d.b + e / 2) / 3))[vanishes] >= 4
    assert verdicts(lambda d, e: 1000 + crossed(d, e))["holds"] == 5
    for strength in 0.15, 0.18:  # near the bar, where a slight fall would cross it
        assert not verdicts(lambda d, e, s=strength: 60 + d.a + d.b + s * d.a * d.b + e)[vanishes]


def test_a_separated_outcome_cannot_be_tested():
    data = draw(lambda d, e: d.a + d.b > 0, n=60)
    with pytest.warns(hiersel.HierselWarning, match="separated"):
        fit = hiersel.forward("y ~ a * b", data, family="binomial", force="a:b")
    assert "cannot be tested" in fit.evidence().loc["a:b", "verdict"]


def test_of_the_products_of_a_convex_fit_the_real_one_holds():
    exact = spurious = 0
    for seed in range(5):
        table = hiersel.convex("y ~ .^2", draw(crossed, seed), folds=3).evidence()
        exact += table.index[table["holds"]].tolist() == ["a:b"]
        spurious += table["selected"].sum() - 1
    assert exact >= 4
    assert spurious >= 3


def test_a_loaded_fit_takes_its_rows(tmp_path):
    data = draw(lambda d, e: crossed(d, e) + 3 * np.tanh(2 * d.c), common=1)
    (fit := hiersel.forward("y ~ .^2", data)).save(tmp_path / "fit.json")
    with pytest.raises(hiersel.HierselError, match="data="):
        hiersel.load(tmp_path / "fit.json").evidence()
    assert "s(c)" in fit.terms
    pd.testing.assert_frame_equal(
        hiersel.load(tmp_path / "fit.json").evidence(data).table, fit.evidence().table
    )
