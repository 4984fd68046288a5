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


class Curve(tuple[int, ...]):
    """`s(x)`: what a natural spline with `df` degrees of freedom adds to the line in one variable.

    It reads as (j, j), so that like the square it is a child of the variable, but it equals no other term.
    A `df` of zero stands for the curve at any fineness.
    """

    df: int

    def __new__(cls, j: int, df: int = 0) -> "Curve":
        curve = super().__new__(cls, (j, j))
        curve.df = df
        return curve

    def __getnewargs__(self) -> tuple[int, int]:
        return self[0], self.df

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Curve) and self[0] == other[0] and self.df == other.df

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self[0], -self.df - 3))

    def __repr__(self) -> str:
        return f"Curve({self[0]}, {self.df})"


def nominal(term: Term) -> Term:
    """The term as it is named, which leaves out the fineness of a curve."""
    return Curve(term[0]) if isinstance(term, Curve) else term


def is_interaction(term: Term) -> bool:
    """Whether it is a product of different variables."""
    return term[0] != term[-1]


@lru_cache(maxsize=2**16)
def parents(term: Term) -> tuple[Term, ...]:
    """The terms one order lower. A main effect has none."""
    return tuple(dict.fromkeys(itertools.combinations(term, len(term) - 1))) if len(term) > 1 else ()


def with_ancestors(terms: Iterable[Term]) -> TermSet:
    """The smallest strongly hierarchical model that holds the terms."""
    whole = frozenset(terms)
    return whole.union(part for t in whole for k in range(1, len(t)) for part in itertools.combinations(t, k))


def in_order(terms: Iterable[Term]) -> tuple[Term, ...]:
    """Parents first, then formula order, with squares and curves after the other products of their order."""
    return tuple(sorted(terms, key=_position))


@lru_cache(maxsize=2**16)
def _position(term: Term) -> tuple[int, int, Term, int]:
    return len(term), -len(set(term)), tuple(term), getattr(term, "df", -1)


def is_admitted(term: Term, model: TermSet | set[Term], hierarchy: Hierarchy) -> bool:
    """Whether the model has the parents that the term needs. A curve always needs its line."""
    if len(term) == 1 or (hierarchy == "none" and not isinstance(term, Curve)):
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


def count_products(terms: Iterable[Term]) -> int:
    """Squares count, and curves do not."""
    return sum(len(term) > 1 and not isinstance(term, Curve) for term in terms)
