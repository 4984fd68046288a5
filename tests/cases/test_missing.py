"""Missing values, and the index that results keep."""

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel import HierselError, HierselWarning


def test_dropping_leaves_one_set_of_rows_for_the_whole_path(study):
    data = study.data().astype({"k": "Int64", "flag": object, "y": float}).assign(unused=np.nan)
    data.loc[:4, "c"], data.loc[5, "g"], data.loc[6, "k"] = np.nan, None, pd.NA
    data.loc[7, "flag"], data.loc[8, "y"] = None, np.nan
    with pytest.warns(HierselWarning, match=r"9 rows of 240 dropped .* 'c' \(5\)"):
        fit = study.fit("a * b + c + g + k + flag", data, missing="drop")
    assert fit.nobs == fit.at(0).nobs == 231
    assert "9 rows" in str(fit.summary())
    study.assert_alike(study.fit("a * b + c + g + k + flag", data[9:]), data[9:], fit, data[9:])


def test_gaps_cost_rows_only_in_the_variables_of_the_model(study, tmp_path):
    data = study.data(500).astype({"k": float})
    data.loc[:299, "c"], data.loc[200:, "k"], data.loc[:9, "a"], data.loc[10:14, "g"] = (
        np.nan,
        np.nan,
        np.nan,
        None,
    )
    fit = study.fit("a * b + c + g + k + flag", data)
    assert {"a", "b", "g", "a:b"} <= set(fit.terms)
    assert fit.fittedvalues.index.equals(data.index[15:])
    assert "485 of 500 rows" in fit.summary()
    assert "a (10), g (5)" in " ".join(fit.summary().split())
    fit.save(tmp_path / "model.json")
    pd.testing.assert_series_equal(hiersel.load(tmp_path / "model.json", data).resid, fit.resid)


def test_a_call_sees_the_gaps(study):
    data = study.data(400)
    data = study.respond(data, data.a + 2 * (data.index % 3 == 0))
    data.loc[::3, "a"] = np.nan
    fit = study.fit("ifelse(is.na(a), 0, a) + is.na(a) + c", data)
    assert fit.nobs == 400
    assert {"ifelse(is.na(a), 0, a)", "is.na(a)"} <= set(fit.terms)


@pytest.mark.parametrize("call", ["scale(a)", "I(a > 0)", "poly(a, 3)", "ns(a, 3)", "factor(a > 0)"])
def test_a_call_loses_only_the_incomplete_row(study, call):
    data = study.data()
    data.loc[3, "a"] = np.nan
    fit = study.fit(call, data)
    assert "239 of 240 rows" in fit.summary()
    assert fit.terms == [call]
    assert fit.fittedvalues.index.equals(data.index.drop(3))
    assert fit.predict(data).isna().tolist() == data.a.isna().tolist()


def test_losing_over_half_the_rows_is_refused(study):
    data = study.data()
    data.loc[:99, "c"], data.loc[100:129, "a"] = np.nan, np.nan
    with pytest.raises(HierselError, match=r"130 of 240, over half.*'c' \(100\), 'a' \(30\)"):
        study.fit(".", data, missing="drop")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["p", "q"] * 120),
        pd.RangeIndex(240, 0, -1),
        pd.MultiIndex.from_product([range(80), [*"xyz"]]),
    ],
)
def test_results_keep_the_index(study, index):
    data = study.data()
    indexed = data.set_axis(index)
    fit = study.fit("scale(a) + g", indexed, weights=indexed.k / 3)
    assert fit.fittedvalues.index.equals(index)
    assert fit.resid.index.equals(index)
    assert fit.predict(indexed).index.equals(index)
    pd.testing.assert_series_equal(
        fit.params, study.fit("scale(a) + g", data.assign(k=data.k / 3), weights="k").params
    )
