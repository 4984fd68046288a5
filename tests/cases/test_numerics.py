"""Data that strain floating point."""

import numpy as np
import pandas as pd
import pytest

import hiersel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::hiersel.HierselWarning")


def assert_sound(fit, data):
    for step in fit.path.table.index:
        assert np.isfinite(fit.at(step).params).all()
    assert np.isfinite(fit.predict(data, type="link")).all()
    assert hiersel.term_graph("1").is_hierarchical(fit.terms)


def test_predictors_correlated_at_four_nines(study):
    data = study.data()
    data["c"] = 0.9999 * data.a + np.sqrt(1 - 0.9999**2) * data.c
    fit = study.fit("(a + b + c + g)^2", data)
    assert_sound(fit, data)
    assert np.corrcoef(study.link(fit, data), study.link(study.fit("a * b + g", data), data))[0, 1] > 0.97


def test_an_exact_fit(studies):
    study = studies["gaussian"]
    data = study.data().assign(y=lambda d: 1 + d.a - 2 * d.b + 3 * d.a * d.b)
    fit = study.fit("(a + b + c + g)^2", data, **({"refit": True} if study.solver == "convex" else {}))
    assert fit.terms == ["a", "b", "a:b"]
    np.testing.assert_allclose(fit.params, [1, 1, -2, 3])
    assert str(fit.summary())


def test_five_rows(study):
    data = study.data(5)
    assert_sound(study.fit("(a + b + c)^2", data), data)


@pytest.mark.parametrize("size", [1e6, 1e30])
def test_one_huge_outlier_in_a_noise_column(study, size):
    data = study.data()
    data.loc[0, "c"] = size
    fit = study.fit("(a + b + c + g)^2", data)
    assert_sound(fit, data)
    assert {"a", "b", "g", "a:b"} <= set(fit.terms)


def test_dummies_that_are_nearly_all_zero(study):
    data = study.data()[["a", "b", *study.outcome]]
    dummies = pd.DataFrame(np.random.default_rng(2).random((len(data), 30)) < 0.01).add_prefix("d")
    data = data.join(dummies.astype(int))
    fit = study.fit(".^2", data, max_terms=12)
    assert_sound(fit, data)
    assert {"a", "b"} <= set(fit.terms)


@pytest.mark.parametrize(("shift", "unit"), [(1e12, 1), (0, 1e12), (0, 1e60), (0, 1e-60)])
def test_the_size_of_the_response_does_not_reach_the_single_precision_scan(studies, shift, unit):
    study = studies["gaussian"]
    data = hiersel.simulate.quadratic(200, 150, {"x1": 1, "x7:x90": 2}).data
    plain, moved = (
        study.fit(".^2", each, max_terms=10) for each in (data, data.assign(y=shift + unit * data.y))
    )
    assert moved.terms == plain.terms
    assert "x7:x90" in plain.terms or study.solver != "forward"
    np.testing.assert_allclose((moved.fittedvalues - shift) / unit, plain.fittedvalues, atol=5e-3)
