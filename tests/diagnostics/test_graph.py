"""term_graph as an analyst uses it."""

import itertools
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from hiersel.diagnostics.graph import term_graph
from hiersel.errors import HierselError


def test_terms_parents_and_children():
    graph = term_graph("y ~ a * log(b) + c")
    assert graph.terms == ["a", "log(b)", "c", "a:log(b)", "I(a^2)", "I(log(b)^2)"]
    assert len(graph) == graph.size == 6
    assert graph.parents("log(b):a") == ["a", "log(b)"]
    assert graph.parents("I(a**2)") == ["a"]
    assert graph.children("c") == []
    assert [term in graph for term in ("log( b ):a", "a:c", "d")] == [True, False, False]
    with pytest.raises(HierselError, match="does not offer a:c"):
        graph.parents("a:c")
    with pytest.raises(HierselError, match="not one term"):
        graph.children("a + c")


def test_the_data_decide_which_variables_have_a_square():
    late = np.r_[np.nan, np.arange(69_998) % 2, 7]
    data = pd.DataFrame({"y": 0, "late": late, "two": late % 7, "g": np.resize(list("uvw"), len(late))})
    graph = term_graph("y ~ (. + sqrt(late) + bs(late, 3))^2", data)
    assert [term for term in graph.terms if term.startswith("I(")] == ["I(late^2)", "I(sqrt(late)^2)"]


def test_missing_parents_of_any_model():
    graph = term_graph("y ~ (x1 + ... + x5000)^2 - x7")
    assert graph.missing_parents() == ["x7"]
    assert "adds x7" in repr(graph)
    assert graph.missing_parents("y ~ a + b + a:b:c") == ["c", "a:b", "a:c", "b:c"]
    assert graph.is_hierarchical([])
    assert graph.is_hierarchical(["x1", "x1:x2"], "weak")
    assert not graph.is_hierarchical(["x1", "x1:x2"])


@pytest.mark.parametrize("hierarchy", ["strong", "weak"])
def test_submodels_are_the_subsets_that_keep_the_hierarchy(hierarchy):
    graph = term_graph("a * b * c + I(a^2)", squares=False)
    subsets = [list(each) for k in range(9) for each in itertools.combinations(graph.terms, k)]
    assert graph.submodels(hierarchy) == [each for each in subsets if graph.is_hierarchical(each, hierarchy)]


def test_three_crossed_variables_have_dedekinds_19_models():
    assert len(term_graph("a * b * c", squares=False).submodels()) == 19


def test_lists_have_limits():
    with pytest.raises(HierselError, match="12,507,500 terms"):
        _ = term_graph("(x1 + ... + x5000)^2").terms
    for p in (8, 5000):
        with pytest.raises(HierselError, match="100,000 sub-models"):
            term_graph(f"(x1 + ... + x{p})^2").submodels()


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        ("`<script>&\x01` * b", "`<script>& `"),
        ("a:b", "Dashed: a parent that the formula leaves out"),
        ("(x1 + ... + x5000)^3", "Shown: the terms of the first 4 of 5,000 variables"),
        ("y ~ 1", "0 terms: only the intercept"),
    ],
)
def test_the_picture_is_well_formed_and_names_stay_text(formula, text):
    assert text in ElementTree.fromstring(term_graph(formula)._repr_svg_()).itertext()
