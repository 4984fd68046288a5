"""Calls on columns with missing values, against R."""

import numpy as np
import pandas as pd
import pytest

from hiersel.data.table import Table
from hiersel.data.variables import gaps, learn
from hiersel.errors import HierselError
from hiersel.formula.expressions import parse_expression

CALLS = [
    *("is.na(x)", "I(!is.na(g))", "ifelse(is.na(x), 0, x)", "ifelse(is.na(x), z, x)", "ifelse(z > 2, x, 0)"),
    *("ifelse(is.na(x), mean(x, na.rm = TRUE), x)", "ifelse(is.na(x), 0, z > 2)", "ifelse(flag, 1, x)"),
    *("I(x > 2)", "I(x > 2 & z > 2)", "I(x > 2 | !flag)", "I(is.na(x) | x > 2)", "I((x > 2) + flag)"),
    *("I(g == 'u')", "I(g != 'u')", "I(g %in% c('u', 'v'))", "log(x)", "pmax(x, z)", "I(x^0.5 * z)"),
    *("scale(x)", "I(z - median(x, na.rm = TRUE))", "ns(x, 3)", "bs(x, 4)[, -1]", "as.numeric(flag)"),
    *("scale(ifelse(is.na(x), 0, x))", "factor(g)", "factor(flag)", "factor(x > 2)", "cut(x, 3)"),
    *("ifelse(is.na(g), 'none', g)", "ifelse(x > 2, 'b', 'a')", "relevel(factor(g), 'v')"),
]
IN_R = {
    **{call: call for call in CALLS},
    "x.isna()": "is.na(x)",
    "x.fillna(0)": "ifelse(is.na(x), 0, x)",
    "x.fillna(z.mean())": "ifelse(is.na(x), mean(z, na.rm = TRUE), x)",
    "g.fillna('none')": "ifelse(is.na(g), 'none', g)",
    "x.between(2, 3)": "I(x >= 2 & x <= 3)",
    "is_high(x)": "I(x > 2)",
}
FUNCTIONS = {"is_high": lambda x: x > 2}


def rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(1, 4, (80, 2)), columns=["x", "z"])
    data = data.assign(g=rng.choice(list("uvw"), 80), flag=pd.array(rng.random(80) < 0.5))
    return data.mask(rng.random(data.shape) < 0.25)


@pytest.mark.r
def test_a_call_is_missing_where_rs_is_and_has_rs_values_elsewhere(rscript, tmp_path):
    data = rows()
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "calls").write_text("\n".join(IN_R.values()) + "\n")
    answers = rscript("""
        library(splines); options(na.action = "na.pass")
        d <- read.csv("data.csv", na.strings = ""); d$flag <- as.logical(d$flag)
        for (call in readLines("calls"))
            cat(format(model.matrix(reformulate(call), d)[, -1], digits = 17), "\\n")
    """)
    table = Table.of(data)
    for call, answer in zip(IN_R, answers, strict=True):
        source = parse_expression(call, data)
        variable, values = learn(source, table, FUNCTIONS, True)
        theirs = np.array(answer.replace("NA", "nan").split(), dtype=float).reshape(-1, len(data))
        if variable.levels is not None:
            values = np.where(values < 0, np.nan, variable.indicators(values))
        singly = [variable.replay(Table.of(data.iloc[[i]]), FUNCTIONS) for i in range(12)]
        np.testing.assert_allclose(values, theirs, atol=1e-9, err_msg=call)
        np.testing.assert_allclose(variable.replay(table, FUNCTIONS), theirs, atol=1e-9, err_msg=call)
        np.testing.assert_allclose(np.hstack(singly), theirs[:, :12], atol=1e-9, err_msg=call)
        np.testing.assert_array_equal(gaps(source, table, FUNCTIONS), np.isnan(theirs[0]), err_msg=call)


def test_columns_keep_their_gaps_and_logical_levels_their_names():
    data = rows()
    np.testing.assert_array_equal(learn("x", Table.of(data), {}, True)[1][0], data.x)
    np.testing.assert_array_equal(learn("g", Table.of(data), {}, True)[1], pd.Categorical(data.g).codes)
    variable = learn(parse_expression("factor(flag)", data), Table.of(data), {}, True)[0]
    assert variable.column_names == ["factor(flag)[T.True]"]


@pytest.mark.parametrize(("call", "value"), [("log(x)", "nan"), ("I(1 / (x + 1))", "inf")])
def test_a_value_that_cannot_be_computed_is_no_gap(call, value):
    table, source = Table.of({"x": [np.nan, 2, -1]}), parse_expression(call, None)
    assert gaps(source, table, {}).tolist() == [True, False, False]
    with pytest.raises(HierselError, match=f"is {value} in row 2"):
        learn(source, table, {}, True)
