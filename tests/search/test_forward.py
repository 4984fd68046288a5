from math import comb, lgamma

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import hiersel
from hiersel import simulate
from hiersel.search import pool
from hiersel.search.policy import Policy
from tests.reference import all_terms, is_admitted, matrix, mixed_frame

HIERARCHIES = ["strong", "weak", "none"]


def rss(data, terms):
    return sm.OLS(data["y"], matrix(data, terms)).fit().ssr


@pytest.mark.parametrize("hierarchy", HIERARCHIES)
def test_every_step_is_least_squares(hierarchy):
    data = mixed_frame(1)
    fit = hiersel.forward(
        "y ~ .^3 + offset(o)", data, weights="w", hierarchy=hierarchy, force="d", curves=False
    )
    assert len(fit.path) > 8
    for step in map(fit.at, range(len(fit.path))):
        expected = sm.WLS(data["y"] - data["o"], matrix(data, step.terms, data["w"]), data["w"]).fit()
        np.testing.assert_allclose(step.fittedvalues, expected.fittedvalues + data["o"], atol=1e-8)
        np.testing.assert_allclose(step.design(data) @ step.params, expected.fittedvalues, atol=1e-8)
        assert step.llf == pytest.approx(expected.llf)
        assert "d" in step.terms


@pytest.mark.parametrize("pooled", [True, False])
@pytest.mark.parametrize("hierarchy", HIERARCHIES)
def test_iform_adds_what_brute_force_adds(hierarchy, pooled, monkeypatch):
    monkeypatch.setattr(pool, "MAX_POOL_TERMS", 3000 * pooled)
    monkeypatch.setattr(pool, "FEW_PRODUCTS", 0)
    data = mixed_frame(2, p=6).drop(columns=["g", "w", "o"])
    fit = hiersel.forward("y ~ .^2", data, hierarchy=hierarchy, lookahead=False, prune=False)
    model = []
    for step in range(1, len(fit.path)):
        candidates = [t for t in all_terms("abcdef") if t not in model and is_admitted(t, model, hierarchy)]
        model.append(min(candidates, key=lambda term: rss(data, [*model, term])))
        assert set(fit.at(step).terms) == set(model)
    assert len(model) > 8


def test_the_criteria_follow_their_formulas():
    data = mixed_frame(3).drop(columns=["w", "o"])
    fit = hiersel.forward("y ~ .^2", data, curves=False)
    n, p, P, offered = 120, 6, 26, all_terms("abcde", "g")
    gamma = np.log(P) / np.log(n) - 0.5
    for row in fit.path.table.itertuples():
        terms = fit.at(row.step).terms
        misfit, d = -2 * sm.OLS(data["y"], matrix(data, terms)).fit().llf, matrix(data, terms).shape[1] - 1
        m = sum(len(term) == 1 for term in terms)
        k, K = len(terms) - m, sum(len(t) > 1 and is_admitted(t, terms, "strong") for t in offered)
        search = m * np.log(p) - lgamma(m + 1) / 2 + k * np.log(max(K, 1)) - lgamma(k + 1)
        luck = (d > 0) * (2 * np.log(comb(p, m) * comb(K, k)) + 6) * (d + 2) / (n - d - 2)
        assert row.ebic == pytest.approx(misfit + d * np.log(n) + 2 * gamma * search + luck)
        assert row.bic == pytest.approx(misfit + (d + 1) * np.log(n))
        assert row.aic == pytest.approx(misfit + 2 * (d + 1))
        assert row.gic == pytest.approx(misfit + d * np.log(np.log(n)) * np.log(P))


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from(["strong", "weak"]), st.sampled_from(["forward", "lasso"]))
def test_every_step_is_hierarchical_and_invariant(seed, hierarchy, method):
    data, rng = mixed_frame(seed).drop(columns=["w", "o"]), np.random.default_rng(seed)
    other = data.assign(**{x: rng.normal(0, 9) * (data[x] - rng.normal(0, 99)) for x in "abcde"})
    other = other.assign(g=data["g"].map({"p": "z", "q": "a", "r": "m"})).sample(frac=1, random_state=0)
    fits = [
        getattr(hiersel, method)("y ~ .^2", each, hierarchy=hierarchy) for each in (data, other.iloc[:, ::-1])
    ]
    assert len(fits[0].path) == len(fits[1].path)
    for step in range(len(fits[0].path)):
        one, two = (fit.at(step) for fit in fits)
        assert all(is_admitted(term, one.terms, hierarchy) for term in one.terms)
        assert {frozenset(t.split(":")) for t in one.terms} == {frozenset(t.split(":")) for t in two.terms}
        np.testing.assert_allclose(one.fittedvalues, two.fittedvalues.sort_index(), atol=1e-7)


def test_only_the_look_ahead_finds_a_product_whose_parents_do_nothing():
    data, truth = simulate.quadratic(200, 300, {"x1": 1, "x50:x200": 1})
    fit = hiersel.forward("y ~ .^2", data)
    assert fit.terms == truth
    reasons = {fit.path.coding.label(change.term): change.reason for change in fit.path.changes(fit.step)}
    assert reasons == {"x50": "parent", "x200": "parent", "x50:x200": "look-ahead"}
    assert hiersel.forward("y ~ .^2", data, lookahead=False).terms == ["x1"]
    assert hiersel.forward("y ~ .^2", data, hierarchy="none").at(2).terms == ["x1", "x50:x200"]


def test_the_bounded_look_ahead_says_so_and_keeps_to_active_parents(monkeypatch):
    monkeypatch.setattr("hiersel.pipeline.options.POLICY", Policy(scan_budget=1))
    data = simulate.quadratic(300, 2000, {"x1": 1, "x1:x9": 1, "I(x7^2)": 1, "x50:x200": 1}).data
    fit = hiersel.forward("y ~ .^2", data)
    assert fit.terms == ["x1", "x7", "x9", "x1:x9", "I(x7^2)"]
    assert "lookahead=True" in fit.summary()
    assert "x50:x200" in hiersel.forward("y ~ .^2", data, lookahead=True).terms


def test_beyond_the_budget_the_look_ahead_races_and_says_what_it_would_catch(monkeypatch):
    monkeypatch.setattr("hiersel.pipeline.options.POLICY", Policy(scan_budget=150 * 600**2))
    data = simulate.quadratic(1500, 600, {"x1": 1, "x50:x200": 0.3}).data
    data.loc[:9, "x50"] = np.nan
    fit = hiersel.forward("y ~ .^2", data)
    assert fit.terms == ["x1", "x50", "x200", "x50:x200"]
    words = " ".join(fit.summary().split())
    assert "raced all pairs on 150 of the 1,500 rows" in words
    assert "6 standard errors strong" in words


def test_two_stages_choose_products_among_the_chosen_main_effects():
    data, truth = simulate.quadratic(300, 30, {"x1": 1, "x2": 1, "x1:x2": 1, "x1:x3": 1})
    assert hiersel.forward("y ~ .^2", data, two_stage=True).terms == ["x1", "x2", "x1:x2"]
    assert hiersel.lasso("y ~ .^2", data, two_stage=True).terms == ["x1", "x2", "x1:x2"]
    assert hiersel.forward("y ~ .^2", data).terms == truth


@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso])
def test_a_product_that_rests_on_one_row_is_doubted(method):
    data = simulate.quadratic(200, 5, {"x1": 1, "x2": 1}).data
    data.loc[0, ["x1", "x2", "y"]] = 7, 7, 30
    assert any(len(term) > 2 for term in method("y ~ .^2", data, prune=False).terms)
    assert method("y ~ .^2", data).terms == ["x1", "x2"]


@pytest.mark.parametrize("method", [hiersel.forward, hiersel.lasso])
@pytest.mark.parametrize("most", [0, 1, 4])
def test_max_terms_holds_at_every_step(method, most):
    fit = method(
        "y ~ .^2",
        simulate.quadratic(200, 20).data,
        max_terms=most,
    )
    assert fit.path.table["terms"].max() == most
    assert ("Raise max_terms" in " ".join(str(fit.summary()).split())) == (len(fit.terms) == most)


def test_ties_go_by_formula_order():
    a, b = np.tile([-1.0, 1, -1, 1], 5), np.tile([-1.0, -1, 1, 1], 5)
    data = {"a": a, "b": b, "y": a + b + a * b / 9}
    assert hiersel.forward("y ~ a + b", data).at(1).terms == ["a"]
    assert hiersel.forward("y ~ b + a", data).at(1).terms == ["b"]


def test_progress_is_shown_on_request(capsys):
    data = simulate.quadratic(50, 10).data
    hiersel.forward("y ~ .^2", data, progress=False)
    assert not capsys.readouterr().err
    hiersel.forward("y ~ .^2", data, progress=True)
    assert "forward" in capsys.readouterr().err
