"""Terms and their parents.

A term is a sorted tuple of variable numbers: (3,), (3, 7), and (3, 3) for a square.
"""

import itertools
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Literal

import numpy as np

from hiersel.arrays import Ints

Term = tuple[int, ...]
TermSet = frozenset[Term]
Hierarchy = Literal["strong", "weak", "none"]


@lru_cache(maxsize=2**16)
def parents(term: Term) -> tuple[Term, ...]:
    """The terms one order lower. A main effect has none."""
    return tuple(dict.fromkeys(itertools.combinations(term, len(term) - 1))) if len(term) > 1 else ()


def with_ancestors(terms: Iterable[Term]) -> TermSet:
    """The smallest strongly hierarchical model that holds the terms."""
    return frozenset(
        part for term in terms for k in range(1, len(term) + 1) for part in itertools.combinations(term, k)
    )


def in_order(terms: Iterable[Term]) -> tuple[Term, ...]:
    """Parents first, then formula order, with squares after the other products of their order."""
    return tuple(sorted(terms, key=_position))


@lru_cache(maxsize=2**16)
def _position(term: Term) -> tuple[int, int, Term]:
    return len(term), -len(set(term)), term


def is_admitted(term: Term, model: TermSet | set[Term], hierarchy: Hierarchy) -> bool:
    """Whether the model has the parents that the term needs."""
    if len(term) == 1 or hierarchy == "none":
        return True
    return model.issuperset(parents(term)) if hierarchy == "strong" else not model.isdisjoint(parents(term))


def without(model: TermSet, dropped: Collection[Term], hierarchy: Hierarchy) -> TermSet:
    """The model less some terms, and less the products that are then left without their parents."""
    rest = model.difference(dropped)
    orphans = [term for term in rest if len(term) > 1 and not is_admitted(term, rest, hierarchy)]
    return without(rest, orphans, hierarchy) if orphans else rest


def main_variables(model: Iterable[Term]) -> Ints:
    """The variables whose main effects are in the model, in order."""
    return np.array(sorted(term[0] for term in model if len(term) == 1), dtype=np.intp)


def variables_in(terms: Iterable[Term]) -> list[int]:
    return sorted({j for term in terms for j in term})
