import cvxpy as cp
import numpy as np
import pytest
from sklearn.linear_model import Lasso

import hiersel
from hiersel import simulate
from tests.reference import all_terms, columns, is_admitted, matrix, mixed_frame, variables

RATES = {
    "lasso": lambda t, lam: lam,
    "mcp": lambda t, lam: max(lam - t / 2.7, 0),
    "scad": lambda t, lam: lam if t <= lam else max(3.7 * lam - t, 0) / 2.7,
}


def levels(offered, previous, hierarchy, blocks):
    """The candidates after a model, each with the multiple of λ that it is charged."""
    parents = {name for term in previous if len(term) > 1 for name in variables(term)}.intersection(previous)
    free = set() if hierarchy == "none" else parents
    return {
        t: (t not in free) * blocks[t].shape[1] ** 0.5 for t in offered if is_admitted(t, previous, hierarchy)
    }


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize(("penalty", "pooled"), [("lasso", False), ("mcp", True), ("scad", False)])
@pytest.mark.parametrize("hierarchy", ["strong", "weak", "none"])
def test_kkt_conditions_hold_on_each_steps_candidates(hierarchy, penalty, pooled, family, monkeypatch):
    monkeypatch.setattr("hiersel.search.pool.MAX_POOL_TERMS", 3000 * pooled)
    data = mixed_frame(4, n=300)
    data["y"] = {"gaussian": data["y"], "binomial": data["y"] > 1.5, "poisson": (data["y"] // 2).clip(0)}[
        family
    ]
    options = {"family": family, "hierarchy": hierarchy, "penalty": penalty, "weights": "w"}
    fit = hiersel.lasso("y ~ .^2 + offset(o)", data, refit=False, **options)
    offered, share = all_terms("abcde", "g"), (data["w"] / data["w"].sum()).to_numpy()
    blocks = {term: columns(data, term, share) for term in offered}
    assert len(fit.at(-1).terms) > 12
    for i in range(1, len(fit.path), 4):
        step, lam = fit.at(i), fit.path.steps[i].lam
        link = step.predict(type="link") - data["o"]
        coefs = np.linalg.lstsq(np.hstack([blocks[t] for t in step.terms]), link - share @ link, rcond=None)[
            0
        ]
        sizes = np.cumsum([blocks[term].shape[1] for term in step.terms])
        coefs = dict(zip(step.terms, np.split(coefs, sizes[:-1])))
        g = share * step.resid.to_numpy()
        for term, weight in levels(offered, fit.at(i - 1).terms, hierarchy, blocks).items():
            slope, size = g @ blocks[term], np.linalg.norm(coefs.get(term, 0))
            rate = RATES[penalty](size, lam * weight)
            if size > 1e-9:
                np.testing.assert_allclose(slope, rate * coefs[term] / size, atol=1e-6)
            else:
                assert np.linalg.norm(slope) <= rate + 1e-6


@pytest.mark.parametrize("hierarchy", ["strong", "weak"])
def test_steps_agree_with_cvxpy(hierarchy):
    data = mixed_frame(5).drop(columns=["w", "o"])
    fit, offered = hiersel.lasso("y ~ .^2", data, refit=False, hierarchy=hierarchy), all_terms("abcde", "g")
    blocks = {term: columns(data, term) for term in offered}
    for i in (15, 40, 65):
        weights = levels(offered, fit.at(i - 1).terms, hierarchy, blocks)
        coefs = {term: cp.Variable(blocks[term].shape[1]) for term in weights}
        fitted = data["y"].mean() + sum(blocks[term] @ coefs[term] for term in weights)
        penalty = fit.path.steps[i].lam * sum(weights[term] * cp.norm(coefs[term]) for term in weights)
        cp.Problem(cp.Minimize(cp.sum_squares(data["y"].to_numpy() - fitted) / 240 + penalty)).solve(
            cp.CLARABEL
        )
        np.testing.assert_allclose(fit.at(i).fittedvalues, fitted.value, atol=2e-3)


@pytest.mark.parametrize(("n", "p", "rho", "power"), [(60, 16, 0.3, 2), (200, 8, 0.95, 2), (70, 900, 0.5, 1)])
def test_without_hierarchy_it_is_scikit_learns_lasso(n, p, rho, power):
    data = simulate.quadratic(n, p, {"x1": 2, "x2:x3": 1}, rho=rho, predictors="lognormal").data
    names = list(data.columns[:-1])
    X, lambdas = matrix(data, all_terms(names) if power == 2 else names)[:, 1:], [0.1, 2.0, 0.01, 0.5]
    fit = hiersel.lasso(f"y ~ .^{power}", data, hierarchy="none", refit=False, lambdas=lambdas)
    assert fit.path.table["lambda"].tolist() == lambdas
    for i, lam in enumerate(lambdas):
        expected = Lasso(lam, tol=1e-13, max_iter=10**6).fit(X, data["y"]).predict(X)
        np.testing.assert_allclose(fit.at(i).fittedvalues, expected, atol=1e-6 * data["y"].std())


@pytest.mark.parametrize("hierarchy", ["strong", "weak", "none"])
def test_checks_that_are_skipped_on_tall_data_would_have_found_nothing(hierarchy, monkeypatch):
    data = mixed_frame(7, n=4000)
    skipping = hiersel.lasso("y ~ .^2", data, refit=False, hierarchy=hierarchy)
    monkeypatch.setattr("hiersel.search.lasso.optimality.TALL", 10**9)
    checking = hiersel.lasso("y ~ .^2", data, refit=False, hierarchy=hierarchy)
    assert skipping.path.table["entered"].tolist() == checking.path.table["entered"].tolist()
    np.testing.assert_allclose(skipping.path.table["deviance"], checking.path.table["deviance"])


def test_a_variable_that_acts_only_through_a_product_is_invited():
    data, truth = simulate.quadratic(300, 500, {"x1": 1, "x1:x400": 1})
    assert hiersel.lasso("y ~ .^2", data).terms == truth
    assert "x400" not in hiersel.lasso("y ~ .^2", data, prune=False).terms


def test_given_lambdas_are_reached_along_the_default_grid():
    data = simulate.quadratic(150, 40).data
    whole, chosen = hiersel.lasso("y ~ .^2", data, refit=False), [45, 20]
    some = hiersel.lasso("y ~ .^2", data, refit=False, lambdas=[whole.path.steps[i].lam for i in chosen])
    for i, step in enumerate(chosen):
        np.testing.assert_allclose(some.at(i).params, whole.at(step).params, atol=1e-6)


def test_pruning_leaves_only_products_that_gain_log_n():
    data = mixed_frame(6, n=200).drop(columns=["g", "w", "o"])
    fit, whole = hiersel.lasso("y ~ .^2", data), hiersel.lasso("y ~ .^2", data, prune=False)
    assert len(whole.at(80).terms) > len(fit.at(80).terms)

    def misfit(terms):
        return 200 * np.log(np.linalg.lstsq(matrix(data, terms), data["y"], rcond=None)[1][0])

    for terms in {tuple(fit.at(i).terms) for i in range(len(fit.path))}:
        for product in (term for term in terms if len(term) > 1):
            assert misfit([term for term in terms if term != product]) - misfit(terms) >= np.log(200)


def test_a_fit_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr("hiersel.search.newton.MAX_ITERATIONS", 1)
    data = simulate.quadratic(100, 10, family="binomial").data
    with pytest.warns(hiersel.HierselWarning, match="did not converge"):
        fit = hiersel.lasso("y ~ .", data, family="binomial", refit=False)
    assert not fit.path.table["converged"].all()


def test_the_path_goes_on_when_one_effect_dwarfs_the_rest():
    terms = {"x1": 1e6, "x2": 1, "x3": 1, "x2:x3": 1}
    found = [
        hiersel.lasso("y ~ .^2", simulate.quadratic(200, 5, terms, seed=seed).data).terms for seed in range(8)
    ]
    assert all(terms.keys() <= set(each) for each in found)
    assert found.count(list(terms)) >= 5


@pytest.mark.parametrize("options", [{"penalty": "mcp"}, {"force": "x1"}, {"lambdas": [0]}])
def test_separation_that_the_penalty_does_not_hold_gets_firths_coefficients(options):
    data = simulate.quadratic(200, 5, {}).data.assign(y=lambda data: data["x1"] > 0)
    with pytest.warns(hiersel.HierselWarning, match="separated.*x1"):
        fit = hiersel.lasso("y ~ .", data, family="binomial", refit=False, **options)
    assert fit.params.abs().max() < 100


def test_separation_that_the_penalty_holds_is_named_too():
    data = simulate.quadratic(200, 5, {}).data.assign(y=lambda data: data["x1"] > 0)
    with pytest.warns(hiersel.HierselWarning, match="separated.*by x1[.].*only the penalty"):
        hiersel.convex("y ~ .^2", data, family="binomial", folds=3)
