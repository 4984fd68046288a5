"""Definition 1, and its invariance."""

import pickle

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel.simulate import quadratic, turlach


def important(fit):
    table = fit.importance()
    return table.index[table["important"]].tolist()


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (0.5, 1), (1, 1), (-300, 1e-4)])
def test_turlach_has_five_important_variables_in_every_coding(turlach_fit, shift, scale):
    data = turlach().data
    data.iloc[:, :10] = scale * (data.iloc[:, :10] - shift)
    fit = hiersel.forward("y ~ .^2", data)
    assert important(fit) == ["x1", "x2", "x3", "x4", "x5"]
    assert fit.importance().loc["x1"].tolist() == [True, ["x1"], {"x1": 1}]
    pd.testing.assert_frame_equal(fit.importance(), turlach_fit.importance())


def test_every_variable_has_a_row_and_the_result_is_an_ordinary_frame(turlach_fit):
    table = turlach_fit.importance()
    assert table.index.tolist() == [f"x{j}" for j in range(1, 11)]
    assert type(table.table) is type(table[table.important]) is pd.DataFrame
    assert repr(table).startswith("5 of 10 variables are important: x1, x2, x3, x4, x5.")
    assert repr(pickle.loads(pickle.dumps(table))) == repr(table)
    table["note"] = "mine"
    assert "mine" in repr(table)


def test_only_a_pair_of_numbers_has_a_sign(mixed, family, response):
    data = mixed(lambda d: -0.6 * d.a * d.b + 0.6 * d.a * (d.g == "q"))
    table = hiersel.forward(f"{response} ~ .^2", data, family=family, force="a:b + a:g").importance()
    assert table.loc["a"].tolist() == [True, ["b", "g"], {"b": -1}]
    assert table.loc["g"].tolist() == [True, ["a"], {}]
    assert table.loc["c"].tolist() == [False, [], {}]


def test_a_pair_under_a_higher_term_has_no_sign():
    data = quadratic(300, 4, {"x1:x2:x3": 2, "x1:x4": 2}).data
    table = hiersel.forward("y ~ x1 * x2 * x3 + x1 * x4", data, force="x1:x2:x3").importance()
    assert table.loc["x1"].tolist() == [True, ["x2", "x3", "x4"], {"x4": 1}]


def test_a_variable_counts_without_its_main_effect():
    draws = [quadratic(300, 8, {"x1": 2, "x1:x5": 2}, seed=seed).data for seed in range(8)]
    fits = [hiersel.forward("y ~ .^2", data, hierarchy="weak") for data in draws]
    exact = [fit for fit in fits if fit.terms == ["x1", "x1:x5"]]
    assert len(exact) >= 5
    assert all(important(fit) == ["x1", "x5"] for fit in exact)


def test_a_loaded_fit_names_the_variables_that_it_knows(tmp_path):
    fit = hiersel.forward("y ~ .^2", quadratic(200, 100, {"x50:x70": 3}).data)
    fit.save(tmp_path / "fit.json")
    table = hiersel.load(tmp_path / "fit.json").importance()
    pd.testing.assert_frame_equal(table.table, fit.importance().loc[table.index])
    assert table.verdict == fit.importance().verdict


def test_names_are_the_columns_own_and_stay_text():
    data = quadratic(200, 3, {"x1:x2": 2}).data.rename(columns={"x1": "<b>dose mg"})
    table = hiersel.forward("y ~ .^2", data).importance()
    assert table.loc["x2", "partners"] == ["<b>dose mg"]
    assert "<b>" not in table._repr_html_()


def test_empty_model():
    table = hiersel.forward("y ~ .^2", turlach(100).data, max_terms=0).importance()
    assert not np.any(table.important)
    assert repr(table) == "No variable is important in this model."
