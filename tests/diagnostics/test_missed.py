"""The products that a search did not consider, against brute force."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import hiersel
from hiersel import HierselError
from hiersel.simulate import quadratic, turlach
from tests.reference import all_terms


@pytest.mark.parametrize("seed", range(5))
def test_turlach(seed):
    hard, easy = (turlach(c=c, seed=seed).data for c in (0.5, 0.3))
    staged = hiersel.forward("y ~ .^2", hard, two_stage=True)
    assert "x1" not in staged.terms
    assert "I(x1^2)" in hiersel.forward("y ~ .^2", easy, two_stage=True).terms
    assert all("I(x1^2)" in hiersel.forward("y ~ .^2", data).terms for data in (hard, easy))
    assert staged.missed().loc[0, ["term", "stands_out", "missing_parents"]].tolist() == [
        "I(x1^2)",
        True,
        "x1",
    ]


def test_the_scan_finds_the_best_products_of_all():
    n, p, agreed = 400, 40, 0
    for seed in range(5):
        data = quadratic(n, p, {"x1": 2, "x2": 2, "x1:x30": 0.4, "x20:x21": 0.5}, rho=0.3, seed=seed).data
        fit = hiersel.forward("y ~ .^2", data, two_stage=True, max_terms=2)
        assert fit.terms == ["x1", "x2"]
        X, gains, designs = data.to_numpy()[:, :p], {}, {}
        for j, k in combinations_with_replacement(range(p), 2):
            name = f"I(x{j + 1}^2)" if j == k else f"x{j + 1}:x{k + 1}"
            designs[name] = columns = np.column_stack(
                [np.ones(n), X[:, list({0, 1, j, k})], X[:, j] * X[:, k]]
            )
            before, after = (np.linalg.lstsq(each, data.y)[1][0] for each in (columns[:, :-1], columns))
            gains[name] = (n - columns.shape[1] - 0.5) * np.log(before / after)
        found = fit.missed(count=5).set_index("term")["gain"]
        for name, gain in found.items():  # it is marked down where its robust variance is the larger
            ols = sm.OLS(data.y.to_numpy(), designs[name]).fit()
            robust = ols.HC2_se[-1] ** 2 if ":" in name else ols.HC3_se[-1] ** 2 * ols.df_resid / n
            inflation = robust / ols.bse[-1] ** 2
            assert gain == pytest.approx(
                gains[name] / (inflation if inflation > (1 if ":" in name else 1.5) else 1)
            )
        agreed += set(found.index[:2]) == set(pd.Series(gains).nlargest(2).index)
    assert agreed >= 4


def test_every_family_with_a_factor(mixed, family, response):
    data = mixed(lambda d: 0.6 * d.a + 0.7 * d.c * ((d.g == "q") * 1 - (d.g == "r")))
    table = hiersel.forward(f"{response} ~ .^2", data, family=family, max_terms=1).missed()
    assert table.loc[0, ["term", "df", "stands_out", "offered"]].tolist() == ["c:g", 2, True, True]


def test_products_that_the_formula_left_out():
    data = quadratic(300, 6, {"x1": 2, "x2": 2, "x1:x2": 1}).data
    table = hiersel.forward("y ~ .", data).missed()
    assert table.loc[0, ["term", "missing_parents", "offered"]].tolist() == ["x1:x2", "", False]
    assert "does not offer x1:x2" in table.verdict
    assert not hiersel.forward("y ~ .", data, squares=False).missed(count=50).term.str.contains("I").any()


def test_a_stand_in_for_a_better_product_does_not_stand_out():
    data = quadratic(500, 30, {"x1": 2, "x1:x20": 2, "x10:x25": 1}, rho=0.7).data
    table = hiersel.forward("y ~ .^2", data, two_stage=True).missed()
    assert table.term[table.stands_out].tolist() == ["x1:x20", "x10:x25"]
    assert (table.gain > table.threshold).sum() > 2
    assert "only stand in" in table.verdict


def test_every_product_outside_the_model_is_listed(turlach_fit):
    table = turlach_fit.missed(count=100)
    assert set(table["term"]) == set(all_terms([f"x{j}" for j in range(1, 11)])[10:]) - set(turlach_fit.terms)
    assert (table["missing_parents"] == "").sum() == 15 - 1
    assert repr(table).startswith("Nothing seems to be missed")


def test_heavy_tailed_noise_seldom_stands_out():
    alarms = 0
    for seed in range(40):
        data = quadratic(200, 30, {"x1": 2}, predictors="lognormal", sigma=0, seed=seed).data
        data["y"] += np.random.default_rng(seed + 100).standard_t(3, 200)
        alarms += hiersel.forward("y ~ .^2", data, two_stage=True).missed(count=3).stands_out.any()
    assert alarms <= 5


def test_a_partial_scan_says_so():
    fit = hiersel.forward("y ~ .^2", quadratic(300, 60, {"x1": 2, "x40:x50": 1}).data, lookahead=False)
    assert fit.missed().term[0] == "x40:x50"
    partial = fit.missed(all_pairs=False)
    assert "x40:x50" not in partial.term.tolist()
    assert "all_pairs=True" in partial.verdict


def test_an_exact_fit_leaves_nothing():
    table = hiersel.forward("y ~ .^2", turlach(sigma=0).data).missed()
    assert table.empty
    assert "term" in table.columns


def test_a_loaded_fit_takes_its_rows(turlach_fit, tmp_path):
    turlach_fit.save(tmp_path / "fit.json")
    loaded = hiersel.load(tmp_path / "fit.json")
    with pytest.raises(HierselError, match="data="):
        loaded.missed()
    with pytest.raises(HierselError, match="not the data"):
        loaded.missed(turlach(seed=1).data)
    pd.testing.assert_frame_equal(loaded.missed(turlach().data), turlach_fit.missed())


@pytest.mark.parametrize("options", [{"count": 0}, {"count": 10**6}, {"alpha": 0}, {"all_pairs": "yes"}])
def test_refusals(turlach_fit, options):
    with pytest.raises(HierselError, match=next(iter(options))):
        turlach_fit.missed(**options)
