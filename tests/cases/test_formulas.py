"""Formulas as people write them."""

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel import HierselError


def test_a_square_by_name_is_a_child_and_not_an_exclusive_or(study):
    data = study.data().drop(columns="a")
    data = study.respond(data, 1.5 * (data.k - 2.5) ** 2 - 2)
    fit = study.fit("I(k^2)", data)
    assert fit.terms == ["k", "I(k^2)"]
    assert np.ptp(fit.design(data)["I(k^2)"] - data.k * data.k) < 1e-9
    pd.testing.assert_series_equal(study.fit("I(k**2)", data).params, fit.params)


def test_calls_are_the_columns_that_they_compute(study):
    data = study.data()
    fit = study.fit(
        "scale(a) * log1p(b + 2) + factor(k) + relevel(g, 'v') + I(flag == TRUE)", data, squares=False
    )
    made = data.assign(b=np.log(data.b + 3), k=pd.Categorical(data.k))
    plain = study.fit("a * b + k + g + flag", made, squares=False)
    names = {"scale(a)": "a", "log1p(b + 2)": "b", "factor(k)": "k", 'relevel(g, "v")': "g"}
    study.assert_alike(plain, made, fit, data, names | {"I(flag == TRUE)": "flag"})


def test_the_dot_leaves_out_the_response_the_weights_and_the_offset(study):
    data = study.data()
    plain = study.fit(".", data)
    more = data.assign(w=1.0 + (data.index == 0) * 1e-9, t=1e-9 * (data.c + data.y)).rename(
        columns={"y": "y.1"}
    )
    fit = study.call(f"{study.response.replace('y', 'I(`y.1`)')} ~ . + offset(t)", more, weights="w")
    study.assert_alike(plain, data, fit, more)
    assert hiersel.term_graph("log(`y.1`) ~ . + offset(t)", more[["y.1", "t", "a"]]).terms == ["a"]


def test_subtraction_removes_just_those_terms(study):
    data = study.data()[["a", "b", "g", *study.outcome]]
    with_id = data.assign(id=[f"s{i}" for i in data.index])
    study.assert_alike(study.fit(".^2", data), data, study.fit("(. - id)^2", with_id), with_id)
    terms = study.fit(".^2 - a:b", data).terms
    assert {"a", "b"} <= set(terms)
    assert "a:b" not in terms


@pytest.mark.parametrize("terms", [". - flags", "flags", "log(flags)", "a + offset(flags)"])
def test_an_unknown_name_gets_the_nearest_column_and_never_a_local_variable(study, terms):
    data = study.data()
    flags = data.a + 2  # noqa: F841
    with pytest.raises(HierselError, match=r"no column 'flags'. Did you mean 'flag'\?"):
        getattr(hiersel, study.solver)(f"{study.response} ~ {terms}", data, family=study.family)


@pytest.mark.parametrize(
    ("a", "b", "g"),
    [
        ("a.1", "body mass", "größe"),
        ("C", "I", "class"),
        (0, 1, 2),
        ("体重", "if", "x`y\\z"),
        ("Intercept", "log", "."),
    ],
)
def test_awkward_names_work_inside_calls_and_the_formula_parses_again(study, a, b, g):
    data = study.data()[["a", "b", "g", *study.outcome]].rename(columns={"a": a, "b": b, "g": g})
    fit = study.fit(f".^2 + pmax(`{b}`, 0)", data, squares=False, force=f"pmax(`{b}`, 0)")
    assert len(fit.terms) >= 5
    assert hiersel.term_graph(fit.formula, data, squares=False).terms == fit.terms
    np.testing.assert_allclose(fit.design(data) @ fit.params, fit.predict(data, type="link"), atol=1e-8)


@pytest.mark.parametrize(("terms", "selected"), [("a", ["a"]), ("1", []), ("c", [])])
def test_the_smallest_models_are_fits_that_predict(study, terms, selected):
    data = study.data()
    fit = study.fit(terms, data)
    assert fit.terms == selected
    np.testing.assert_allclose(fit.predict(data[["a"]]), fit.fittedvalues)
    assert str(fit.summary())
    assert len(fit.tidy()) == len(fit.params)


@pytest.mark.parametrize("terms", ["a + b - 1", "0 + a", "-1 + a"])
def test_a_model_without_an_intercept_is_refused(study, terms):
    with pytest.raises(HierselError, match="removes the intercept"):
        study.fit(terms, study.data())


def test_twenty_thousand_names_written_out():
    data = hiersel.simulate.quadratic(60, 20_000, {"x19999": 5}).data
    formula = f"y ~ ({' + '.join(data.columns[:-1])})^2"
    assert hiersel.forward(formula, data, lookahead=False).terms == ["x19999"]


def test_names_and_levels_are_never_evaluated(study, tmp_path):
    trap = f"open({str(tmp_path / 'sprung')!r}, 'w')"
    data = study.data()[["a", "g", *study.outcome]].replace({"v": trap}).rename(columns={"a": trap})
    fit = study.fit(".^2", data)
    fit.save(tmp_path / "fit.json")
    np.testing.assert_allclose(hiersel.load(tmp_path / "fit.json").predict(data), fit.predict(data))
    assert hiersel.term_graph(fit.formula, data).variables == [f"`{trap}`", "g"]
    assert not (tmp_path / "sprung").exists()


def test_the_callers_function_is_found_but_a_loaded_model_must_be_handed_it(study, tmp_path):
    def twice(x):
        return 2 * x

    data = study.data()
    fit = getattr(hiersel, study.solver)(
        f"{study.response} ~ twice(a)", data, family=study.family, criterion="bic"
    )
    fit.save(tmp_path / "fit.json")
    with pytest.raises(HierselError, match="twice"):
        hiersel.load(tmp_path / "fit.json").predict(data)
    loaded = hiersel.load(tmp_path / "fit.json", functions={"twice": twice})
    np.testing.assert_allclose(loaded.predict(data), fit.predict(data))
