"""The bridge to hierNet: its conversion on recorded fits, and where hierNet is installed, all of it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel import HierselError
from hiersel.r import session

FOLDER = Path(__file__).parents[1] / "data"
DATA = pd.read_csv(FOLDER / "hiernet_input.csv")
RECORDED = json.loads((FOLDER / "hiernet_fits.json").read_text())["fits"]
X = DATA.filter(like="x")


def name_of(recorded):
    return "{family}-{hierarchy}-{squares}-{lam}".format(**recorded)


def fit_like(recorded, **arguments):
    response = "y" if recorded["family"] == "gaussian" else "event"
    options = {name: recorded[name] for name in ("family", "hierarchy", "squares")}
    formula, lambdas = f"{response} ~ (x1 + ... + x8)^2", [recorded["lam"] / len(DATA)]
    return hiersel.r.hiernet(formula, DATA, lambdas=lambdas, criterion="bic", **options, **arguments)


def centred_link(main, product, columns=X):
    """hierNet's linear predictor without its intercept, as its paper defines it."""
    z, product = ((columns - columns.mean()) / columns.std()).to_numpy(), np.array(product)
    link = z @ main + np.einsum("ij,jk,ik->i", z, (product + np.diag(product.diagonal())) / 2, z)
    return link - link.mean()


@pytest.fixture
def replay(monkeypatch):
    """Makes R answer with given coefficients."""

    def answer_with(main, product):
        answer = {
            "main": np.array(main)[:, None],
            "product": np.array(product)[:, :, None],
            "intercepts": [0.25],
        }
        monkeypatch.setattr(
            session, "call", lambda *_, **__: answer | {"version": ["1.9"], "lams": np.ones(1)}
        )

    return answer_with


@pytest.mark.parametrize("recorded", RECORDED, ids=name_of)
def test_recorded_output_converts_to_the_data_scale(replay, recorded):
    product = np.array(recorded["product"])
    replay(recorded["main"], 2 * np.tril(product, -1) + np.diag(product.diagonal()))  # a weak fit is lopsided
    fit = fit_like(recorded)
    expected = recorded.get("fitted") or 0.25 + centred_link(recorded["main"], product)
    np.testing.assert_allclose(fit.design(DATA) @ fit.params, expected, rtol=0, atol=2e-6)
    pairs = np.argwhere(np.abs(np.triu(product)) > 1e-6) + 1
    assert {f"x{j}:x{k}" if j < k else f"I(x{j}^2)" for j, k in pairs} <= set(fit.terms)
    assert len(fit.terms) <= np.count_nonzero(recorded["main"]) + np.count_nonzero(np.triu(product))


def test_the_square_of_a_two_valued_column_joins_its_main_effect(replay):
    data = DATA[["y", "x1"]].assign(rare=DATA["x2"] > 7)
    main, product = [1.0, 0.5], [[0.3, 0.2], [0.2, 0.4]]
    replay(main, product)
    fit = hiersel.r.hiernet("y ~ .^2", data, criterion="bic")
    assert fit.terms == ["x1", "rare", "x1:rare", "I(x1^2)"]
    expected = centred_link(main, product, data[["x1", "rare"]].astype(float))
    np.testing.assert_allclose(fit.fittedvalues, data["y"].mean() + expected, atol=1e-10)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("event ~ x1 * x2", {"family": "poisson"}, "no family='poisson'"),
        ("y ~ x1 * x2", {"weights": np.arange(1, 121)}, "no weights"),
        ("y ~ x1 * x2 + offset(x3)", {}, "no offsets"),
        ("y ~ x1 * x2", {"force": "x1"}, "no forced terms"),
        ("y ~ x1 * (x2 + x3)", {}, "every pair"),
        ("y ~ x1 * x2 * x3", {}, "no higher term"),
        ("y ~ x1 * cut(x2, 3)", {}, "no factors of over two levels"),
        ("y ~ x1 * x2 + I(x1^2)", {"squares": False}, "squares of all"),
    ],
)
def test_what_hiernet_lacks_is_refused(replay, formula, options, message):
    replay([0, 0], [[0, 0], [0, 0]])
    with pytest.raises(HierselError, match=message):
        hiersel.r.hiernet(formula, DATA, **options)


@pytest.mark.cran
@pytest.mark.parametrize("recorded", RECORDED, ids=name_of)
def test_live_hiernet_reproduces_the_recorded_fits(recorded):
    link = fit_like(recorded, tol=1e-10, maxiter=100_000, rho=10, niter=300, sym_eps=1e-6).predict(
        type="link"
    )
    expected = centred_link(recorded["main"], recorded["product"])
    np.testing.assert_allclose(link - link.mean(), expected, rtol=0, atol=1e-4)


@pytest.mark.cran
@pytest.mark.parametrize("hierarchy", ["weak", "strong"])
@pytest.mark.parametrize(("family", "response"), [("gaussian", "y"), ("binomial", "event")])
def test_predictions_and_tuning_are_hiernets_own(oracle, family, response, hierarchy):
    columns, folds = X.iloc[:, :4].assign(flag=(X["x6"] > 0) * 1.0), np.arange(90) % 3
    data, new = columns[:90].assign(y=DATA[response]), columns[90:]
    expected = oracle(
        "raw_hiernet",
        x=columns[:90].to_numpy(),
        newx=new.to_numpy(),
        y=data["y"].to_numpy(),
        family=family,
        strong=hierarchy == "strong",
        folds=folds,
    )
    fit = hiersel.r.hiernet("y ~ .^2", data, family=family, hierarchy=hierarchy, folds=folds, nlam=5)
    predictions = np.column_stack([fit.at(k).predict(new) for k in range(5)])
    np.testing.assert_allclose(predictions, expected["predictions"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(fit.path.table["cv"], expected["loss"], rtol=1e-6)
    assert fit.record.lam * 90 == pytest.approx(expected["best"][0])
