"""Calls in a formula against live R, on the training rows and on new rows outside their range."""

import json

import numpy as np
import pandas as pd
import pytest

from hiersel.data.table import Table
from hiersel.data.variables import learn
from hiersel.errors import HierselError
from hiersel.formula.expressions import parse_expression

CALLS = [
    *("log(a)", "log(a, 2)", "log(a, base = 10)", "log1p(a)", "sqrt(a)", "exp(-b)", "abs(b)", "asinh(b)"),
    *("I(k^3)", "I(k**3)", "I(-a^2)", "I(2^-b)", "I(1 / a)", "I(k %% 3)", "I(k %/% 2)", "I(a * pi)"),
    *("I(b > 0)", "I(b > 0 & k != 2)", "I(!b > 0 | k == 1L)", "I((b > 0) + (k > 2))"),
    *("I(g == 'u')", "I(g %in% c('u', 'W'))", "I(k %in% 2:4)", "I(k %% 2 * 3)"),
    *("I(2 * (k %% 3))", "I(-k %% 3)", "ifelse(b > 0, a, 0)", "pmin(a, 2)", "pmax(a, b, 1)", "round(b, 1)"),
    *("scale(a)", "scale(a, scale = FALSE)", "scale(a, center = FALSE)", "scale(a, center = 1, scale = 2)"),
    *("poly(a, 3)", "poly(a, degree = 3, raw = TRUE)", "poly(a + 1e6, 3)", "poly(log(a), 1)"),
    *("bs(a)", "bs(a, 5)", "bs(a, df = 4, degree = 1)", "bs(a, knots = c(1, 2))", "bs(tied, 6)"),
    *("ns(a, 1)", "ns(a, 4)", "ns(a, knots = 2, Boundary.knots = c(1, 3))", "ns(tied, 4)"),
    *("factor(k)", "factor(g)", "as.factor(k)", "factor(k, levels = c(5, 4, 3, 2, 1))", "factor(b > 0)"),
    *("relevel(factor(g), ref = 'v')", "relevel(factor(k), '3')", "relevel(factor(2 * k), 3)"),
    *("cut(b, c(-Inf, 0, 1, Inf))", "cut(k, c(1, 3, 5), include.lowest = TRUE)", "as.numeric(b > 0)"),
    *("cut(k, c(1, 3, 6), right = FALSE)", "as.integer(a)", "I(a - min(1, 2))"),
    *(f"ns(a, knots = 2:3, Boundary.knots = c(-1e-05, 9))[, {k}]" for k in ("-1", "2", "-c(1, 3)", "2:3")),
    *("ns(a, 3, intercept = FALSE)", "bs(a, 4, intercept = FALSE)", "cut(b, c(-9, 0, 1, 9), labels = FALSE)"),
    *("cut(k, breaks = seq(0, 6, 2))", "cut(k, seq(from = 0, to = 5, length.out = 3), dig.lab = 4)"),
    *("I(k %in% seq(3))", "ns(a, knots = seq(1.5, by = 0.5, length.out = 3))", "I(k %in% seq(5, 3))"),
    *("poly(a, b, degree = 2)", "poly(a, b, k, degree = 3, raw = TRUE)", "poly(a, b)"),
    "cbind(a, b, k)[, -2, drop = FALSE]",
]


def rows(n, spread, seed):
    rng = np.random.default_rng(seed)
    columns = {"a": 2 * np.exp(spread * rng.normal(size=n)), "b": rng.normal(size=n)}
    columns |= {"k": np.arange(n) % 5 + 1, "g": np.resize(["u", "v", "W"], n)}
    return pd.DataFrame(columns).assign(tied=lambda d: np.maximum(d.b * spread, 0))


@pytest.mark.r
def test_each_call_gives_rs_columns(rscript, tmp_path):
    old, new = rows(60, 0.5, 0), rows(30, 1.5, 1)
    old.to_csv(tmp_path / "old.csv", index=False)
    new.to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "calls").write_text("\n".join(CALLS) + "\n")
    answers = rscript("""
        library(splines)
        old <- read.csv("old.csv"); new <- read.csv("new.csv")
        for (set in c("old", "new")) assign(set, within(get(set), g <- factor(g, c("u", "v", "W"))))
        for (call in readLines("calls")) {
            learnt <- terms(model.frame(reformulate(call), old))
            cat(format(rbind(model.matrix(learnt, old), model.matrix(learnt, new))[, -1], digits = 17), "\\n")
        }
    """)
    wrong = []
    for call, answer in zip(CALLS, answers, strict=True):
        variable = learn(parse_expression(call, old), Table.of(old), {}, True)[0]
        assert variable.source.is_listed
        assert json.loads(json.dumps(variable.state, allow_nan=False)) == variable.state
        ours = np.hstack([variable.replay(Table.of(frame), {}) for frame in (old, new)]).ravel()
        theirs = np.array(answer.split(), dtype=float)
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=1e-6, atol=1e-8):
            wrong.append(call)
    assert wrong == []


@pytest.mark.parametrize(
    "call", ["I(a - mean(a))", "I(a / sd(a, na.rm = TRUE))", "I(a > median(a))", "cut(a, 3)", "np.log(a)"]
)
def test_a_summary_keeps_its_training_value(call):
    table = Table.of(rows(60, 0.5, 0))
    variable = learn(parse_expression(call, table.position), table, {}, True)[0]
    first = variable.replay(table.take(np.array([0])), {})
    np.testing.assert_array_equal(first, variable.replay(table, {})[:, :1])


@pytest.mark.parametrize("call", ["a.rank()", "a.cumsum()", "rank(a)"])
def test_a_function_of_the_other_rows_is_refused(call):
    table = Table.of(rows(60, 0.5, 0))
    with pytest.raises(HierselError, match="depends on the other rows"):
        learn(parse_expression(call, table.position), table, {"rank": pd.Series.rank}, True)


@pytest.mark.parametrize("call", ["I(2 * k %% 3)", "I(2 * k % 3)", "I(a + k %in% 1:2)", "I(k %in% 1:2 * a)"])
def test_what_r_and_python_group_differently_is_refused(call):
    with pytest.raises(HierselError, match="Add brackets"):
        parse_expression(call, None)
