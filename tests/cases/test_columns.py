"""Stack as people store them."""

import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hiersel
from hiersel import HierselError, HierselWarning
from hiersel.data.table import Table
from hiersel.formula.specification import specify

STORES = {
    "string": lambda d: d.astype({"g": "string"}),
    "category": lambda d: d.astype({"g": "category"}),
    "unused categories": lambda d: d.assign(g=pd.Categorical(d.g, ["t", "u", "v", "w", "x"])),
    "object": lambda d: d.astype(object),
    "nullable": lambda d: d.convert_dtypes(),
    "Arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "Arrow dictionary": lambda d: d.astype({"g": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))}),
    "polars": pl.from_pandas,
    "polars categorical": lambda d: pl.from_pandas(d).cast({"g": pl.Categorical}),
    "polars enum": lambda d: pl.from_pandas(d).cast({"g": pl.Enum(["u", "v", "w"])}),
    "dict": lambda d: {name: np.asarray(column) for name, column in d.items()},
    "csv": lambda d: pd.read_csv(io.StringIO(d.to_csv(index=False))),
}


def test_every_way_of_storing_gives_the_same_fit(study):
    data, options = study.data(), {"force": "k + flag", "max_terms": 6}
    plain = study.fit("a * b + g", data, **options)
    for name, store in STORES.items():
        fit = study.fit("a * b + g", store(data), **options)
        pd.testing.assert_series_equal(fit.params, plain.params, obj=name)
        np.testing.assert_allclose(plain.predict(store(data)), plain.fittedvalues, err_msg=name)


@pytest.mark.parametrize(("dtype", "unit"), [("int8", 70), ("int64", 1e15)])
def test_integer_products_do_not_overflow(study, dtype, unit):
    data = study.data()
    whole = data.assign(a=(data.a * unit).astype(dtype), b=(data.b * unit).astype(dtype))
    real = whole.astype({"a": float, "b": float})
    for terms in ("a * b", "I(a * b)"):
        study.assert_alike(study.fit(terms, real), real, study.fit(terms, whole), whole)


def test_huge_and_tiny_values_select_as_standard_ones(study):
    data = study.data()
    moved = data.assign(a=1e9 + data.a, b=1e-9 * data.b, c=1e9 + 10 * data.c)
    study.assert_alike(study.fit("(a + b + c)^2", data), data, study.fit("(a + b + c)^2", moved), moved)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda d: d.c.round(1).astype(str).str.replace(".", ","),
            r"numbers stored as text, such as '-?\d,\d'",
        ),
        (lambda d: d.c.astype(object).mask(d.index == 3, "n/a"), "numbers stored as text, such as 'n/a'"),
        (lambda d: d.k.astype(str), r"numbers stored as text, such as '1'.*factor\(c\)"),
        (lambda d: d.k.astype(str) + "%", "numbers stored as text, such as '1%'"),
        (
            lambda d: pd.Categorical(d.index % 50).rename_categories({7: "refused"}),
            "as text, such as 'refused'",
        ),
        (lambda d: d.c.astype(str).astype("category"), "numbers stored as text"),
        (lambda d: d.c.mask(d.index == 7, np.inf), "is inf in row 7"),
    ],
)
def test_a_column_that_is_not_what_it_seems_is_refused(study, spoil, message):
    with pytest.raises(HierselError, match=f"'c' .*{message}"):
        study.fit(".^2", study.data().assign(c=spoil))


@pytest.mark.parametrize(
    ("spoil", "note", "refusal"),
    [
        (
            lambda d: "id" + d.index.astype(str),
            "identifiers or free text: c",
            r"'id0'.*identifier.*\(\. - c\)",
        ),
        (lambda d: pd.Categorical(d.index), "identifiers or free text: c", "identifier"),
        (lambda d: "s" + (d.index // 2).astype(str), "over 100 levels: c.*factor", r"factor\(c\)"),
        (lambda d: d.k.astype(str) + "/3/2021", "dates: c.*to_datetime", "/3/2021.*to_datetime"),
        (lambda d: "2021-02-" + (26 + d.k).astype(str), "dates: c", "2021-02-(29|30)"),
        (lambda d: np.nan, "empty: c", "is empty"),
        (lambda d: None, "empty: c", "is empty"),
    ],
)
def test_the_dot_leaves_out_what_is_refused_by_name(spoil, note, refusal, tmp_path):
    clean = hiersel.simulate.quadratic(240, 2, {"x1": 2, "x1:x2": 2}).data.assign(k=np.arange(240) % 4 + 1)
    data = clean.assign(c=spoil)
    fit = hiersel.forward("y ~ .^2", data)
    pd.testing.assert_series_equal(fit.params, hiersel.forward("y ~ .^2", clean).params)
    assert re.search(note, specify("y ~ .^2", Table.of(data)).notes[0])
    assert specify("y ~ (. - c)^2", Table.of(data)).notes == ()
    fit.save(tmp_path / "fit.json")
    pd.testing.assert_series_equal(hiersel.load(tmp_path / "fit.json", data).resid, fit.resid)
    with pytest.raises(HierselError, match=f"'c' .*{refusal}"):
        hiersel.forward("y ~ . + c", data)


def test_codes_with_leading_zeros_are_a_factor(study):
    fit = study.fit("g", study.data().replace({"u": "00", "v": "04", "w": "40"}))
    assert list(fit.params.index[-2:]) == ["g[T.04]", "g[T.40]"]


def test_a_label_of_many_levels_is_offered_inside_factor():
    data = pd.DataFrame({"y": 0, "c": [f"s{i // 3}" for i in range(360)]})
    assert hiersel.term_graph("y ~ . + factor(c)", data).terms == ["factor(c)"]


def test_a_predictor_named_intercept_has_a_name_of_its_own(study):
    fit = study.fit("Intercept * b", study.data().rename(columns={"a": "Intercept"}))
    assert "`Intercept`" in fit.params
    assert fit.params.index.is_unique


def test_the_log_of_zero_names_the_row(study):
    data = study.data().set_axis([f"r{i}" for i in range(240)])
    data.loc["r5", "k"] = 0
    with pytest.raises(HierselError, match=r"log\(k\) is -inf in row 'r5'"):
        study.fit("log(k)", data)


def test_duplicate_column_names_are_named(study):
    with pytest.raises(HierselError, match="more than one column named 'a'"):
        study.fit(".", study.data().rename(columns={"c": "a"}))


def test_levels_that_differ_by_case_or_spaces_stay_apart(study):
    with pytest.warns(HierselWarning, match="'u', 'U '"):
        fit = study.fit("g", study.data().replace({"w": "U "}))
    assert list(fit.params.index[-2:]) == ["g[T.U ]", "g[T.v]"]


def test_constants_and_duplicates_are_listed_and_never_selected(study):
    data = study.data()[["a", "b", "g", *study.outcome]]
    more = data.assign(
        fixed=0.1, single="1927", twin=data.a, mirror=3 - 2 * data.b, relabelled=data.g.str.upper()
    )
    fit = study.fit(".^2", more)
    for name in ("fixed", "single", "twin", "mirror", "relabelled"):
        assert name in str(fit.summary())
        assert name not in fit.formula
    assert {"a", "b", "g", "a:b"} <= set(fit.terms)


def test_an_empty_cell_costs_no_degree_of_freedom(study):
    data = study.data()
    known = data[(data.g != "w") | data.flag]
    fit = study.fit("a", known.assign(flag=known.flag.astype("category")), force="a + g * flag")
    assert fit.glance()["df"].item() == 5
    assert np.isfinite(fit.fittedvalues).all()
    if study.solver == "convex":  # the penalty settles the cell
        assert np.isfinite(fit.params).all()
        assert np.isfinite(fit.predict(data)).all()
    else:
        assert fit.params.isna().sum() == 1
        with pytest.warns(hiersel.HierselWarning, match="No training row"):
            assert (
                fit.predict(data).index[fit.predict(data).isna()].equals(data.index.difference(known.index))
            )


@pytest.mark.parametrize("hierarchy", ["strong", "weak"])
def test_a_rare_level_gives_no_wild_prediction(study, hierarchy):
    data = study.data()
    data.loc[:1, ["g", "a"]] = [["rare", 0.5], ["rare", 0.5001]]
    data = study.respond(data, data.a * (1 + 2 * (data.g == "v")) + 3 * (data.index == 0))
    fit = study.fit("a * g", data, hierarchy=hierarchy)
    assert "a:g" in fit.terms
    assert "a rare level" in " ".join(str(fit.summary()).split())
    assert np.abs(study.link(fit, data.assign(g="rare"))).max() < 20


def test_a_two_valued_column_has_no_square(study):
    data = study.data().assign(two=lambda d: 3.5 + 4 * d.flag)
    fit = study.fit("two * a", study.respond(data, data.two * data.a / 4))
    assert not any("I(two^2)" in fit.at(step).terms for step in fit.path.table.index)


@pytest.mark.parametrize("hierarchy", ["strong", "weak"])
def test_every_step_survives_recoding_and_reordering(study, hierarchy):
    data = study.data()[["a", "b", "c", "g", *study.outcome]]
    other = data.assign(a=7 - 3 * data.a, b=(data.b + 40) / 1000, g=pd.Categorical(data.g, ["w", "u", "v"]))
    unit = 50 if study.family == "gaussian" else 1
    other = other.assign(y=data.y * unit).iloc[::-1, ::-1]
    fit, again = (study.fit(".^2", each, hierarchy=hierarchy, max_terms=7) for each in (data, other))
    assert len(fit.path.table) == len(again.path.table) > 3
    for step in fit.path.table.index:
        one, two = fit.at(step), again.at(step)
        assert sorted(sorted(t.split(":")) for t in one.terms) == sorted(
            sorted(t.split(":")) for t in two.terms
        )
        np.testing.assert_allclose(study.link(two, other)[::-1] / unit, study.link(one, data), atol=2e-3)


def test_a_factor_and_its_product_enter_whole(study):
    data = study.data()
    fit = study.fit("g * a", study.respond(data, data.a * (2.5 * (data.g == "v") - 0.5)), squares=False)
    assert fit.terms == ["g", "a", "g:a"]
    assert list(fit.params.index[-5:]) == ["g[T.v]", "g[T.w]", "a", "g[T.v]:a", "g[T.w]:a"]


def test_the_callers_data_is_never_changed(study):
    data = study.data()
    data.loc[4, "a"] = np.nan
    weights, before = np.linspace(1, 2, len(data)), data.copy(deep=True)
    study.fit("a * b + g + offset(c)", data, weights=weights).predict(data)
    pd.testing.assert_frame_equal(data, before, check_exact=True)
    np.testing.assert_array_equal(weights, np.linspace(1, 2, len(data)))
