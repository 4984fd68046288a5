"""s(x), and variables that are functions of the same columns."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import hiersel
from hiersel.data.table import Table
from hiersel.formula.specification import specify
from hiersel.terms.marginality import Curve

DATA = pd.DataFrame(np.random.default_rng(0).uniform(1, 4, (80, 4)), columns=["y", "x", "z", "a b"])


def terms(formula, data=DATA):
    return hiersel.term_graph(formula, data, squares=False).terms


@pytest.mark.parametrize(
    ("formula", "plain", "curved", "uncurved"),
    [
        ("s(x)", "x", ["x"], []),
        ("s(log(x)) + s( `a b` )", "log(x) + `a b`", ["log(x)", "`a b`"], []),
        ("s(x) * z", "x * z", ["x"], []),
        ("(s(x) + z)^2", "x * z", ["x"], []),
        ("x * z - s(x)", "x * z", [], ["x"]),
        ("s(x) + z - (s(x) + s(z))", "x + z", [], ["x", "z"]),
        ("x - s(x) + s(x)", "x", ["x"], []),
        ("x * z - s(x):z", "x + z", [], []),
        ("s(x) + z - x", "z", [], []),
    ],
)
def test_a_curve_is_crossed_as_its_variable_and_removed_alone(formula, plain, curved, uncurved):
    ours, theirs = (specify(f"y ~ {each}", Table.of(DATA)) for each in (formula, plain))
    assert (ours.labels, set(ours.graph.terms())) == (theirs.labels, set(theirs.graph.terms()))
    assert [ours.labels[j] for j in sorted(ours.curved)] == curved
    assert [ours.labels[j] for j in sorted(ours.uncurved)] == uncurved


def test_a_forced_curve_brings_its_line_and_is_never_the_callers_function():
    specification = specify("y ~ z - s(x)", Table.of(DATA), force=["s(x)"], scope={"s": np.sin})
    assert specification.labels == ["z", "x"]
    assert specification.forced == {(1,), Curve(1)}
    assert (specification.curved, specification.uncurved, specification.functions) == ({1}, set(), {})


def test_the_term_graph_knows_curves():
    graph = hiersel.term_graph("y ~ s(x) * z", squares=False)
    assert (graph.terms, graph.size) == (["x", "z", "x:z", "s(x)"], 4)
    assert (graph.parents("s(x)"), graph.children("x"), graph.children("s(x)")) == (
        ["x"],
        ["x:z", "s(x)"],
        [],
    )
    assert "s(z)" not in graph
    assert hiersel.term_graph("1").is_hierarchical(graph.terms)
    assert not hiersel.term_graph("1").is_hierarchical(["x", "s(x)", "x:z"])


def test_a_spline_less_its_first_column_spans_the_spline_beside_the_line():
    spline = "splines::ns(x, knots = c(1.5, 2.5), Boundary.knots = c(-1e-05, 9))"
    whole, split = (hiersel.forward("y ~ 1", DATA, force=each) for each in (spline, f"x + {spline}[, -1]"))
    assert len(split.params) == 4
    np.testing.assert_allclose(split.fittedvalues, whole.fittedvalues)


@pytest.mark.parametrize("power", [2, 3, 4])
def test_functions_of_the_same_columns_are_never_crossed(power):
    reads = {"x": "x", "ns(x, 4)": "x", "log(x)": "x", "z": "z", "I(x/z)": "xz", "pmax(z, x)": "xz"}
    expected = [
        ":".join(term)
        for order in range(1, power + 1)
        for term in combinations(reads, order)
        if len({reads[name] for name in term}) == order
    ]
    assert terms(f"y ~ ({' + '.join(reads)})^{power}") == expected


def test_the_summary_names_them_and_a_forced_product_stays():
    formula = "y ~ (x + log(x) + sqrt(x))^2"
    fit = hiersel.forward(formula, DATA, force="x:log(x)", squares=False)
    assert "x:log(x)" in fit.terms
    assert fit.path.metadata.offered[:2] == (3, 1)
    assert "x with log(x) with sqrt(x)" in specify(formula, None).notes[0]
    assert specify("y ~ x * z + log(x)", None).notes == ()


def test_the_columns_of_a_matrix_are_different_variables():
    assert terms("I(m[, 1]) * I(m[, 2])", {"m": DATA.to_numpy()})[-1] == "I(m[, 1]):I(m[, 2])"
