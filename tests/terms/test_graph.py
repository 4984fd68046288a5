"""The implicit term graph against brute force on its listed terms."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hiersel.formula.specification import specify
from hiersel.terms.marginality import in_order, is_admitted, parents, with_ancestors, without

sums = st.lists(st.sampled_from("abcdef"), min_size=1, max_size=5).map(lambda names: f"({'+'.join(names)})")
pieces = st.one_of(
    sums,
    st.builds("{}^{}".format, sums, st.integers(2, 4)),
    st.builds("{}*{}".format, sums, sums),
    st.builds("{}*I({}^2)".format, sums, st.sampled_from("ab")),
)
formulas = st.builds(
    lambda kept, gone: " - ".join(["+".join(kept), *gone]),
    st.lists(pieces, min_size=1, max_size=3),
    st.lists(st.sampled_from(["a:b", "c:d", "a:b:c", "e"]), max_size=2),
)
hierarchies = st.sampled_from(["strong", "weak", "none"])


def has_its_parents(term, model, hierarchy):
    lower = [term[:i] + term[i + 1 :] in model for i in range(len(term))]
    return len(term) == 1 or hierarchy == "none" or (all if hierarchy == "strong" else any)(lower)


def random_model(terms, hierarchy, random):
    model = set()
    for term in terms:
        if has_its_parents(term, model, hierarchy) and random.random() < 0.7:
            model.add(term)
    return frozenset(model)


def test_parents_and_order():
    assert parents((1,)) == ()
    assert parents((1, 1)) == ((1,),)
    assert set(parents((1, 1, 2))) == {(1, 1), (1, 2)}
    assert in_order(with_ancestors([(1, 1), (1, 2)])) == ((1,), (2,), (1, 2), (1, 1))


@given(formulas, hierarchies, st.booleans())
def test_counts_membership_and_pairs_agree_with_the_list(formula, hierarchy, squares):
    graph = specify(formula, None, hierarchy=hierarchy, squares=squares).graph
    terms, variables = list(graph.terms()), range(len(graph.classes))
    assert len(set(terms)) == len(terms) == graph.size
    possible = [t for k in range(1, 7) for t in itertools.combinations_with_replacement(variables, k)]
    assert {term for term in possible if term in graph} == set(terms)
    assert all(has_its_parents(term, set(terms), hierarchy) for term in terms)
    offered = graph.offers_pairs(np.array(variables, dtype=int), np.array(variables, dtype=int))
    assert offered.tolist() == [[(min(j, k), max(j, k)) in terms for k in variables] for j in variables]
    assert all(set(term) & set(graph.hubs) for term in terms if len(term) == len(set(term)) == 2)
    for term in terms[:3]:
        assert set(graph.children(term)) == {child for child in terms if term in parents(child)}


@given(formulas, hierarchies, st.booleans(), st.integers(0, 1000))
def test_what_a_model_admits(formula, hierarchy, squares, seed):
    graph = specify(formula, None, hierarchy=hierarchy, squares=squares).graph
    model = random_model(in_order(graph.terms()), hierarchy, np.random.default_rng(seed))
    expected = [term for term in graph.terms(2) if has_its_parents(term, model, hierarchy)]
    assert sorted(graph.admitted(model, hierarchy)) == sorted(expected)
    assert graph.count_admitted(model, hierarchy) == len(expected)
    rest = without(model, in_order(model)[:1], hierarchy)
    assert all(has_its_parents(term, rest, hierarchy) for term in rest)
    assert not any(is_admitted(term, rest, hierarchy) for term in model - rest - set(in_order(model)[:1]))


@given(formulas, st.lists(st.integers(0, 2), min_size=6, max_size=6))
def test_restriction_by_kind_filters_the_list(formula, kinds):
    graph = specify(formula, None).graph

    def allows(parts):
        return sum(kind * power for kind, power in parts) < 3

    expected = {t for t in graph.terms() if allows([(kinds[j], t.count(j)) for j in set(t)])}
    restricted = graph.restricted(np.array(kinds[: len(graph.classes)], dtype=int), allows)
    assert set(restricted.terms()) == expected
    assert restricted.size == len(expected)


@pytest.mark.parametrize(("hierarchy", "count"), [("strong", 3), ("weak", 199_999), ("none", 5_000_050_000)])
def test_five_billion_pairs_are_counted_without_a_list(hierarchy, count):
    graph = specify("(x1 + ... + x100000)^2", None).graph
    assert graph.count_admitted(frozenset({(0,), (7,)}), hierarchy) == count
