"""Missing values, and the index that results keep."""

import numpy as np
import pandas as pd
import pytest

from hiersel import HierselError, HierselWarning


def test_one_set_of_rows_serves_the_whole_path(study):
    data = study.data().astype({"k": "Int64", "flag": object, "y": float}).assign(unused=np.nan)
    data.loc[:4, "c"], data.loc[5, "g"], data.loc[6, "k"] = np.nan, None, pd.NA
    data.loc[7, "flag"], data.loc[8, "y"] = None, np.nan
    with pytest.warns(HierselWarning, match=r"9 rows of 240 dropped .* 'c' \(5\)"):
        fit = study.fit("a * b + c + g + k + flag", data)
    assert fit.nobs == fit.at(0).nobs == 231
    assert "9 rows" in str(fit.summary())
    study.assert_alike(study.fit("a * b + c + g + k + flag", data[9:]), data[9:], fit, data[9:])


@pytest.mark.parametrize("call", ["scale(a)", "I(a > 0)", "poly(a, 3)", "ns(a, 3)", "factor(a > 0)"])
def test_a_call_loses_only_the_incomplete_row(study, call):
    data = study.data()
    data.loc[3, "a"] = np.nan
    with pytest.warns(HierselWarning, match="1 row of 240"):
        fit = study.fit(call, data)
    assert fit.terms == [call]
    assert fit.fittedvalues.index.equals(data.index.drop(3))
    assert fit.predict(data).isna().tolist() == data.a.isna().tolist()


def test_losing_over_half_the_rows_is_refused(study):
    data = study.data()
    data.loc[:99, "c"], data.loc[100:129, "a"] = np.nan, np.nan
    with pytest.raises(HierselError, match=r"130 of 240, over half.*'c' \(100\), 'a' \(30\)"):
        study.fit(".", data)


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
    fit = study.fit("scale(a) + g", indexed, weights=indexed.k)
    assert fit.fittedvalues.index.equals(index)
    assert fit.resid.index.equals(index)
    assert fit.predict(indexed).index.equals(index)
    pd.testing.assert_series_equal(fit.params, study.fit("scale(a) + g", data, weights="k").params)
