"""The convex method against recorded hierNet fits, against cvxpy, and against its optimality conditions."""

import itertools
import json
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel.search.convex import optimality, working_set
from hiersel.search.convex import quadratic as subproblems
from hiersel.simulate import quadratic

DATA = Path(__file__).parents[1] / "data"
RECORDED = json.loads((DATA / "hiernet_fits.json").read_text())["fits"]


def standardised(frame):
    return (frame - frame.mean()) / frame.std()


def coefficients(fit, names):
    """Main effects, and the symmetric matrix of the coefficients of products and squares."""
    params, product = fit.params, np.zeros((len(names), len(names)))
    for name in params.index:
        if ":" in name or name.startswith("I("):
            j, k = (names.index(part) for part in (name.split(":") if ":" in name else [name[2:-3]] * 2))
            product[j, k] = product[k, j] = params[name]
    return params.reindex(names, fill_value=0).to_numpy(), product


def least_penalty(main, product, hierarchy):
    """hierNet's penalty, with the best split of each product between its parents."""
    theta = cp.Variable(product.shape, symmetric=hierarchy == "strong")
    bounds = cp.maximum(np.abs(main), cp.sum(cp.abs(theta), axis=1))
    size = cp.sum(bounds) + (cp.sum(cp.abs(theta)) + cp.sum(cp.abs(cp.diag(theta)))) / 2
    return cp.Problem(cp.Minimize(size), [(theta + theta.T) / 2 == product]).solve(cp.CLARABEL)


@pytest.mark.parametrize(
    "record", RECORDED, ids=lambda r: f"{r['family']}-{r['hierarchy']}-{r['squares']}-{r['lam']}"
)
def test_reproduces_hiernet(record):
    raw, names = pd.read_csv(DATA / "hiernet_input.csv"), [f"x{j}" for j in range(1, 9)]
    data = standardised(raw[names]).assign(y=raw["y" if record["family"] == "gaussian" else "event"])
    options = {name: record[name] for name in ("family", "hierarchy", "squares")}
    fit = hiersel.convex("y ~ .^2", data, lambdas=[record["lam"] / len(data)], criterion="bic", **options)
    main, product = coefficients(fit, names)
    np.testing.assert_allclose(main, record["main"], atol=2e-3)
    np.testing.assert_allclose(product, record["product"], atol=2e-3)
    if record["family"] == "gaussian":
        objective = fit.resid @ fit.resid / 2 + record["lam"] * least_penalty(
            main, product, record["hierarchy"]
        )
        assert objective <= record["objective"] * (1 + 1e-5)


def mixed_data(seed, family, n=90):
    """Three correlated numbers, two factors and a switch, with weights and an offset."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 3)) + rng.normal(size=(n, 1)), columns=list("abc"))
    cells = np.array([cell for cell in itertools.product("pqr", "stu", "vw") if cell[:2] != ("r", "u")])
    data[["g", "h", "s"]] = cells[
        np.append(np.arange(80) % len(cells), rng.integers(len(cells), size=n - 80))
    ]
    eta = (
        data.a / 2 + data.b * (data.g == "q") - data.a * data.c / 3 + (data.g == "p") * (data.h == "t") - 0.5
    )
    data["w"], data["o"] = rng.uniform(0.5, 2, n), rng.normal(size=n) / 4
    data["event"], eta = rng.random(n) < 0.7, np.clip(eta + data.o, -3, 3)
    data["y"] = {
        "gaussian": lambda: eta + rng.normal(size=n),
        "binomial": lambda: 1.0 * (rng.logistic(size=n) < eta),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "cox": lambda: rng.exponential(np.exp(-eta)),
    }[family]()
    return data


def by_cvxpy(data, lam, family, hierarchy, mains, pairs, forced=()):
    """The linear predictor at the optimum of the problem as docs/convex.md states it."""
    w, y, blocks = data.w.to_numpy(), data.y.to_numpy(), {}
    n = len(w)
    share = w / w.sum()
    for name in {*mains, *itertools.chain(*pairs)}:
        X = (data[[name]] if name in "abc" else pd.get_dummies(data[name], drop_first=True)).to_numpy(float)
        X = X - share @ X
        blocks[name] = X @ np.linalg.inv(np.linalg.cholesky((X.T * share) @ X * n / (n - 1))).T

    def part(*names):
        X = blocks[names[0]]
        if len(names) == 2:
            X = np.einsum("ia,ib->iab", X, blocks[names[1]]).reshape(len(X), -1)
        coefs = cp.Variable(X.shape[1])
        return X @ coefs, np.sqrt(X.shape[1]) * cp.norm(coefs)

    eta, penalty, rows, own = data.o.to_numpy() + cp.Variable(), 0, dict.fromkeys(mains, 0), {}
    for name in mains:
        effect, own[name] = part(name)
        eta += effect
    for j, k in pairs:
        payers = (
            [[j]] if j == k else [[j, k]] if hierarchy == "strong" else [[m, m] for m in (j, k) if m in mains]
        )
        for payer in payers:
            effect, size = part(j, k)
            eta, penalty = eta + effect, penalty + size * ((j, k) not in forced)
            for name in payer:
                rows[name] += size
    penalty += sum(cp.maximum(own[name], rows[name]) for name in mains if name not in forced)
    link = cp.Variable(len(y))
    loss = {
        "gaussian": lambda: w @ (y - link) ** 2 / 2,
        "binomial": lambda: w @ cp.logistic(link) - (w * y) @ link,
        "poisson": lambda: w @ cp.exp(link) - (w * y) @ link,
        "cox": lambda: sum(
            w[i] * (cp.log_sum_exp((link + np.log(w))[y >= y[i]]) - link[i])
            for i in np.flatnonzero(data.event)
        ),
    }[family]()
    cp.Problem(cp.Minimize(loss + w.sum() * lam * penalty), [link == eta]).solve(cp.CLARABEL)
    return link.value


EVERY_PAIR = [*itertools.combinations("abcghs", 2), *zip("abc", "abc")]
EVERYTHING = "(a + b + c + g + h + s)^2"


def assert_agrees(data, right, family, hierarchy, mains, pairs, forced=(), force=None):
    formula = f"{'Surv(y, event)' if family == 'cox' else 'y'} ~ {right} + offset(o)"
    options = {"family": family, "hierarchy": hierarchy, "weights": "w", "force": force, "criterion": "bic"}
    fit = hiersel.convex(formula, data, **options)
    for step in (0, 5, 14):
        theirs = by_cvxpy(data, fit.path.table["lambda"][step], family, hierarchy, mains, pairs, forced)
        difference = fit.at(step).predict(data, type="link") - theirs
        np.testing.assert_allclose(difference, difference.mean() if family == "cox" else 0, atol=3e-3)


@pytest.mark.parametrize("hierarchy", ["strong", "weak"])
@pytest.mark.parametrize(
    ("seed", "family"), list(enumerate(["gaussian", "gaussian", "binomial", "poisson", "cox"]))
)
def test_agrees_with_cvxpy(seed, family, hierarchy):
    assert_agrees(mixed_data(seed, family), EVERYTHING, family, hierarchy, "abcghs", EVERY_PAIR)


@pytest.mark.parametrize("hierarchy", ["strong", "weak"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_forced_terms_are_free(family, hierarchy):
    forced = ["a", "g", "s", ("a", "s")]
    assert_agrees(
        mixed_data(7, family), EVERYTHING, family, hierarchy, "abcghs", EVERY_PAIR, forced, "g + a:s"
    )


@pytest.mark.parametrize(
    ("right", "hierarchy", "mains", "pairs"),
    [
        ("g * (h + s) + a + b + b:g", "strong", "abghs", ["gh", "gs", "bg", "bb"]),
        ("g + h + g:h + g:s", "weak", "gh", ["gh", "gs"]),
        ("a + b + g", "strong", "abg", []),
    ],
)
def test_only_offered_terms_enter(right, hierarchy, mains, pairs):
    assert_agrees(mixed_data(8, "gaussian"), right, "gaussian", hierarchy, mains, pairs)


def assert_optimal(fit, data, hierarchy):
    """The optimality conditions of every step, from all the pairs in float64."""
    X = data.drop(columns="y")
    names, X = list(X), X.to_numpy()
    for step, lam in enumerate(fit.path.table["lambda"]):
        at = fit.at(step)
        g = at.resid.to_numpy() / len(X)
        mains, pairs = np.abs(g @ X), np.abs((X.T * g) @ X)
        parents = mains[:, None] + mains if hierarchy == "strong" else 2 * np.maximum(mains[:, None], mains)
        entries = (pairs + parents) / 3
        np.fill_diagonal(entries, (np.diag(pairs) + mains) / 2)
        assert max(mains.max(), entries.max()) == pytest.approx(lam, rel=2e-6)

        main, product = coefficients(at, names)
        np.testing.assert_allclose(entries[product != 0], lam, rtol=1e-4)
        is_in = np.isin(names, at.terms)
        assert np.all(np.abs(main[is_in]) > 1e-12)
        has_parents = (np.logical_and if hierarchy == "strong" else np.logical_or).outer(is_in, is_in)
        assert np.all(has_parents[product != 0])


@pytest.mark.parametrize("hierarchy", ["strong", "weak"])
@pytest.mark.parametrize(
    ("n", "p", "options"),
    [(60, 400, {}), (50, 25, {"rho": 0.999}), (80, 60, {"predictors": "lognormal"}), (12, 15, {})],
    ids=["wide", "collinear", "heavy tails", "saturated"],
)
def test_every_step_is_optimal_against_all_pairs(n, p, options, hierarchy):
    data = standardised(quadratic(n, p, **options).data)
    assert_optimal(hiersel.convex("y ~ .^2", data, hierarchy=hierarchy, criterion="bic"), data, hierarchy)


def test_the_bound_spares_scans_and_misses_nothing(monkeypatch):
    scans, scan = [], optimality.LinkCheck._scan
    monkeypatch.setattr(optimality.LinkCheck, "_scan", lambda *args: scans.append(1) or scan(*args))
    data = standardised(quadratic(400, 500, {"x1": 3, "x2": 1, "x1:x2": 1, "x7:x9": 2}, sigma=0.1).data)
    fit = hiersel.convex("y ~ .^2", data, criterion="bic")
    assert len(scans) < 20
    assert_optimal(fit, data, "strong")


def test_lambdas_in_any_order_and_far_apart_give_the_same_fits():
    data = quadratic(80, 30).data
    path = hiersel.convex("y ~ .^2", data, criterion="bic")
    lambdas = path.path.table["lambda"][[19, 2]].tolist()
    fit = hiersel.convex("y ~ .^2", data, lambdas=[*lambdas, 1e3], criterion="bic")
    for own, step in enumerate([19, 2, 0]):
        assert fit.at(own).terms == path.at(step).terms
        np.testing.assert_allclose(fit.at(own).fittedvalues, path.at(step).fittedvalues, atol=1e-4)


@pytest.mark.parametrize("hierarchy", ["strong", "weak"])
def test_recoding_changes_nothing(hierarchy):
    data = mixed_data(9, "gaussian")
    recoded = data.assign(a=5 - 3 * data.a, g=data.g.map({"p": "z", "q": "x", "r": "y"}), y=data.y * 1e6)
    first, second = (
        hiersel.convex(f"y ~ {EVERYTHING}", each, hierarchy=hierarchy, criterion="bic")
        for each in (data, recoded)
    )
    for step in (3, 9, 19):
        assert first.at(step).terms == second.at(step).terms
        np.testing.assert_allclose(first.at(step).fittedvalues, second.at(step).fittedvalues / 1e6, atol=1e-4)


def test_a_pure_interaction_in_a_balanced_design_brings_its_parents():
    data = pd.DataFrame(list(itertools.product([-1.0, 1.0], repeat=4)), columns=list("abcd"))
    fit = hiersel.convex("y ~ .^2", data.assign(y=data.a * data.b), criterion="bic")
    assert fit.at(10).terms == ["a", "b", "a:b"]


def test_cross_validation_finds_the_true_terms():
    data, truth = quadratic(200, 20, seed=1)
    assert set(truth) <= set(hiersel.convex("y ~ .^2", data).terms)


def test_the_default_path_goes_on_when_one_effect_dwarfs_the_rest():
    data, truth = quadratic(300, 8, {"x1": 500, "x2": 1, "x2:x3": 1})
    assert set(truth) <= set(hiersel.convex("y ~ .^2", data, folds=3).terms)
    assert len(hiersel.convex("y ~ .^2", quadratic(300, 10).data, criterion="bic").path.table) == 20


def test_the_default_path_ends_when_it_is_plainly_overgrown():
    data = quadratic(1000, 50, {"x1": 0.2}).data
    fit = hiersel.convex("y ~ .^2", data, criterion="bic")
    steps = len(fit.path.table)
    assert steps < 20
    assert len(fit.at(steps - 2).terms) <= 400 < len(fit.at(steps - 1).terms)


def test_lambda_zero_is_least_squares():
    data = quadratic(60, 4, {"x1": 1}).data
    fit = hiersel.convex("y ~ .^2", data, lambdas=[0], criterion="bic")
    assert len(fit.terms) == 14
    np.testing.assert_allclose(fit.resid @ fit.design(data), 0, atol=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_with_nothing_to_penalise_there_is_one_step(family):
    data = quadratic(100, 2, {"x1": 1}, family=family).data
    fit = hiersel.convex("y ~ x1 * x2", data, family=family, force="x1 * x2", squares=False)
    assert len(fit.path.table) == 1
    assert fit.terms == ["x1", "x2", "x1:x2"]


def test_wide_products_join_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(working_set, "MAX_COLUMNS", 1000)
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.choice(list("abcdefgh"), (1500, 10)), columns=[f"g{j}" for j in range(10)])
    data["y"] = (data.g0 == data.g1) + rng.normal(size=1500) / 10
    fit = hiersel.convex("y ~ .^2", data, lambdas=[0.005], criterion="bic")
    assert [term for term in fit.terms if ":" in term] == ["g0:g1"]


def test_refit_is_least_squares_on_the_same_terms():
    data = quadratic(100, 10).data
    shrunken, refitted = (
        hiersel.convex("y ~ .^2", data, criterion="bic", refit=r).at(6) for r in (False, True)
    )
    assert refitted.terms == shrunken.terms
    np.testing.assert_allclose(refitted.resid @ refitted.design(data), 0, atol=1e-8)


def test_a_fit_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr(subproblems, "MAX_ROUNDS", 1)
    monkeypatch.setattr(subproblems, "SWEEPS", 1)
    monkeypatch.setattr(subproblems, "SMALL_CELLS", 0)
    monkeypatch.setattr(subproblems, "newton_step", lambda *_: None)
    with pytest.warns(UserWarning, match="converge"):
        hiersel.convex("y ~ .^2", quadratic(50, 10, rho=0.9).data, lambdas=[0.05], criterion="bic")


def test_the_limit_on_columns(monkeypatch):
    monkeypatch.setattr(working_set, "MAX_COLUMNS", 120)
    data = quadratic(100, 40).data
    with pytest.warns(UserWarning, match="path ends after"):
        assert len(hiersel.convex("y ~ .^2", data, criterion="bic").path.table) < 20
    with pytest.raises(hiersel.HierselError, match="limit for these rows is 120"):
        hiersel.convex("y ~ .^2", data, lambdas=[0.001], criterion="bic")


@pytest.mark.parametrize(
    ("formula", "hierarchy", "message"), [("y ~ .^3", "strong", "order 3"), ("y ~ .^2", "none", "hierarchy")]
)
def test_refusals(formula, hierarchy, message):
    with pytest.raises(hiersel.HierselError, match=message):
        hiersel.convex(formula, quadratic(50, 10).data, hierarchy=hierarchy)
