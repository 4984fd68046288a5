"""The terms that a formula offers, against formulaic's own expansion and against R's."""

import random

import pandas as pd
import pytest
from formulaic import Formula
from hypothesis import given, settings
from hypothesis import strategies as st

from hiersel.data.table import Table
from hiersel.errors import HierselError
from hiersel.formula.specification import specify
from hiersel.formula.spelling import spell_term
from hiersel.terms.marginality import in_order

TABLE = Table.of(pd.DataFrame(0.0, index=[0], columns=list("yabcde")))


def offered(formula, hierarchy="none", squares=False, **options):
    specification = specify(formula, TABLE, hierarchy=hierarchy, squares=squares, **options)
    return [spell_term(term, specification.labels) for term in in_order(specification.graph.terms())]


def unordered(terms):
    return sorted(sorted(term.split(":")) for term in terms)


formulas = st.recursive(
    st.sampled_from([*"abcde", "log(y)", "(a + b + c)", "(b + c + d + e)"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("++-*:"), inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from("++-*:"), inner)
        | st.builds("(({})^{})".format, inner, st.integers(1, 3))
    ),
    max_leaves=7,
)


@settings(max_examples=200)
@given(formulas)
def test_the_graph_lists_formulaics_own_expansion(formula):
    expected = [str(term) for term in Formula(formula) if str(term) != "1"]
    assert unordered(offered(f"y ~ {formula}")) == unordered(expected)


def random_formula(rng, depth):
    if depth == 0:
        return rng.choice([*"abcde", ".", "log (y)", "(a + b)"])
    text = random_formula(rng, depth - 1)
    for _ in range(rng.randint(1, 2)):
        sign = rng.choice(["+", "+", "*", ":", "/", "%in%"])
        text += f" {sign} {random_formula(rng, rng.randrange(depth))}"
    # A new variable keeps the difference from being empty, which R crosses in a way of its own.
    return rng.choice(["{}", "({})", "({})^2", "({} + exp(a/e) - a - b:c)", "(+{} + + a)"]).format(text)


@pytest.mark.r
def test_the_graph_lists_rs_terms(rscript, tmp_path):
    rng = random.Random(0)
    written = [f"y ~ {random_formula(rng, 2)}" for _ in range(400)]
    (tmp_path / "formulas").write_text("\n".join(written) + "\n")
    answers = rscript("""
        d <- data.frame(y = 0, a = 0, b = 0, c = 0, d = 0, e = 0)
        for (f in readLines("formulas")) cat(labels(terms(as.formula(f), data = d)), "\\n")
    """)
    for formula, answer in zip(written, answers, strict=True):
        assert unordered(offered(formula)) == unordered(answer.split()), formula


@pytest.mark.parametrize(
    ("formula", "squares"),
    [
        ("a + b", ""),
        ("a * b + c", "ab"),
        ("a * b + I(a^2)", "ab"),
        ("a * b - I(a^2)", "b"),
        ("a * b - I(a^2) + I(a**2)", "ab"),
        ("a * b - I(a^2):b", "ab"),
        ("a * b - a:b", ""),
        ("a + poly(b, 2)", "b"),
        (".^2 - I(c^2)", "abde"),
    ],
)
def test_which_squares_are_offered(formula, squares):
    terms = offered(f"y ~ {formula}", "strong", squares=True)
    assert sorted(term for term in terms if term.startswith("I(")) == [f"I({name}^2)" for name in squares]


def test_missing_parents_are_added_only_as_the_hierarchy_needs():
    assert offered("y ~ a + a:b", "strong") == ["a", "b", "a:b"]
    assert offered("y ~ a + a:b", "weak", squares=True) == ["a", "a:b", "I(a^2)"]
    assert offered("y ~ a:b", "weak") == ["a", "b", "a:b"]
    assert offered("y ~ a:b", "none") == ["a:b"]


def test_forced_terms_are_offered_with_their_parents():
    assert offered("y ~ a", force="b:c") == ["a", "b", "c", "b:c"]
    assert specify("y ~ a", TABLE, force=["a", "b:c"]).forced == {(0,), (1,), (2,), (1, 2)}


def test_a_list_of_forced_columns_needs_no_backticks():
    table = Table.of({"y": [0], "body mass": [0], "b": [0]})
    assert specify("y ~ 1", table, force=pd.Index(["body mass", "b"])).labels == ["`body mass`", "b"]


def test_patsys_spellings_are_read_and_given_back_in_rs():
    name, factor, call = specify("Q('a b') + C(g, Treatment('v')) + np.log(Q('a b'))", None).sources
    assert (name, factor.r_code, call.r_code) == ("a b", "factor(g)", "log(`a b`)")


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("x8 + ... + x11", ["x8", "x9", "x10", "x11"]),
        ("g08 + … + g10", ["g08", "g09", "g10"]),
        ("`q 1a` + ... + `q 3a`", ["q 1a", "q 2a", "q 3a"]),
        ("x1 + ... + x6 - x2 - ... - x5", ["x1", "x6"]),
    ],
)
def test_ranges(formula, names):
    assert specify(formula, None).sources == names


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "no terms"),
        ("y ~", "no terms"),
        ("y ~ a ~ b", "more than one ~"),
        ("y ~ a b", "backticks"),
        ("y ~ (a + b", "lacks a closing"),
        ("y ~ (a + b]", "closes nothing"),
        ("y ~ a +", "could not be read"),
        ("y ~ `a", "never closed"),
        ("y ~ a:--b", "no use for"),
        ("y ~ a + (1 | b)", "random intercept.*groups='b'"),
        ("y ~ a^0.5", "whole number"),
        ("y ~ 2 * a", "the number 2"),
        ("y ~ 'a'", "backticks"),
        ("y ~ a + ... + b", "rising number"),
        ("y ~ y + a", "also a predictor"),
        ("y ~ nosuch(a)", "not defined"),
        ("y ~ log(a +)", "not a valid expression"),
        ("y ~ s(a, k = 5)", r"s\(a, k = 5\) is not supported.*ns\(x, df\)"),
        ("y ~ s(a, b)", "takes one variable"),
        ("y ~ s()", "takes one variable"),
        ("y ~ s(a + b)", r"inside I\(\)"),
        ("y ~ a - s(nosuch)", "no column 'nosuch'"),
        ("y ~ a + (a | b)", "random slopes.*outermost"),
        ("y ~ a + (1 | b/c)", "nested.*outermost"),
        ("y ~ a * survival::strata(b)", r"strata\(b\) can only be added"),
        ("y ~ a + cluster(b) + cluster(c)", r"cluster\(c\) can only be added"),
        ("y ~ a + frailty(b)", r"frailty\(b\) is not supported.*groups="),
        ("y ~ C(a, Sum)", "not supported.*relevel"),
        ("y ~ C(a, contr.helmert(3))", "not supported.*relevel"),
        (None, "must be text"),
    ],
)
def test_a_malformed_formula_is_explained(formula, message):
    with pytest.raises(HierselError, match=message):
        specify(formula, TABLE)
