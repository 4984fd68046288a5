"""Curves: what is selected, and how it behaves."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

import hiersel

METHODS = [hiersel.forward, hiersel.lasso]


def draw(mean, seed=0, n=400):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 3)) + 0.7 * rng.normal(size=(n, 1)), columns=list("abc"))
    return data.assign(y=mean(data) + rng.normal(0, 0.5, n))


def bent(d):
    return 3 * np.tanh(2 * d.a) + d.b


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("mean", "truth"),
    [
        (bent, ["a", "b", "s(a)"]),
        (lambda d: d.a**2 + d.b, ["a", "b", "I(a^2)"]),
        (lambda d: bent(d) + d.a * d.b, ["a", "b", "a:b", "s(a)"]),
    ],
)
def test_a_curve_a_parabola_and_a_product_are_told_apart(method, mean, truth):
    assert sum(set(method("y ~ .^2", draw(mean, seed)).terms) == set(truth) for seed in range(6)) >= 4


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e3, -0.02])
def test_a_curve_is_the_same_in_any_coding(method, scale):
    data, new = draw(bent).round(1), draw(bent, 1, 20)
    one, other = method("y ~ .^2", data), method("y ~ .^2", data.assign(a=scale * (data.a - 70)))
    assert "s(a)" in one.terms == other.terms
    np.testing.assert_allclose(other.predict(new.assign(a=scale * (new.a - 70))), one.predict(new), atol=1e-7)


@pytest.mark.filterwarnings("ignore:The model's columns put")
def test_a_curve_is_the_best_natural_spline_and_straight_beyond_the_data():
    data = draw(bent)
    fit = hiersel.forward("y ~ s(a) + b", data)
    knots = fit.path.coding.knots[fit.record.terms[-1]]
    splines = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    coefs = np.linalg.lstsq(np.c_[splines(data.a), data.b], data.y)[0]
    np.testing.assert_allclose(fit.fittedvalues, np.c_[splines(data.a), data.b] @ coefs, atol=1e-8)
    for end, beyond in (knots[0], -np.arange(4.0)), (knots[-1], np.arange(4.0)):
        line = (splines(end) + np.outer(beyond, splines(end, 1))) @ coefs[:-1]
        np.testing.assert_allclose(fit.predict({"a": end + beyond, "b": 0 * beyond}), line, atol=1e-8)


@pytest.mark.parametrize("method", [*METHODS, hiersel.convex])
@pytest.mark.parametrize("formula", ["y ~ .^2", "y ~ s(a) + b * c"])
def test_a_forced_curve_is_in_every_step(method, formula):
    data = draw(bent)
    fit = method(formula, data, force="s(a)", folds=3)
    assert all({"a", "s(a)"} <= set(fit.at(step).terms) for step in range(len(fit.path)))
    assert (fit.fittedvalues - bent(data)).std() < 0.25
    np.testing.assert_allclose(fit.design() @ fit.params, fit.fittedvalues, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "options", [{"curves": False}, {"squares": False}, {"prune": False}, {"two_stage": True}]
)
def test_some_searches_have_no_curves(method, options):
    fit = method("y ~ .^2", draw(bent), **options)
    assert "a" in fit.terms
    assert not fit.path.table["entered"].str.contains("s(", regex=False).any()


@pytest.mark.parametrize("most", [1, 2, 3, 4])
def test_curves_do_not_take_the_lasso_past_max_terms(most):
    fit = hiersel.lasso("y ~ .^2", draw(lambda d: bent(d) + np.abs(d.c) + d.a * d.b), max_terms=most)
    assert 0 < fit.path.table["terms"].max() <= most


def test_the_other_tools_take_a_curve():
    data = draw(lambda d: bent(d) + d.a * d.b)
    fit = hiersel.forward("y ~ .^2", data)
    assert fit.terms == ["a", "b", "a:b", "s(a)"]
    assert hiersel.stability("y ~ .^2", data, resamples=5).table.loc["s(a)", "frequency"] == 1
    assert hiersel.infer("y ~ .^2", data).table.loc["s(a)", "p_value"] < 1e-6
    recoded = hiersel.forward("y ~ .^2", data.assign(a=-3 * (data.a - 2), b=data.b - 1))
    np.testing.assert_allclose(
        fit.recode({"a": 2, "b": 1}, {"a": 3}),
        hiersel.forward("y ~ .^2", data.assign(a=3 * (data.a - 2), b=data.b - 1)).params,
        atol=1e-8,
    )
    found = fit.recode({"a": 2, "b": 1}, {"a": -3})
    np.testing.assert_allclose(found["a:b"], recoded.params["a:b"])
    assert fit.heredity().strong
    assert fit.importance().loc["a"].tolist() == [True, ["a", "b"], {"b": 1}]
