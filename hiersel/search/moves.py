"""Models next to a fitted one, with what is expected of them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.search.problem import Problem
from hiersel.search.refit import Estimate
from hiersel.search.sweep import Sweep
from hiersel.terms.marginality import Term, TermSet


class Move(NamedTuple):
    """A model next to the current one, with the change in misfit and in rank that is expected of it."""

    model: TermSet
    change: float
    rank: int
    kind: str


def gains(estimate: Estimate, added: Sequence[Sequence[Term]]) -> tuple[Floats, Ints]:
    return Sweep(estimate, list(dict.fromkeys(term for each in added for term in each))).gains(added)


def additions(estimate: Estimate, added: Sequence[Sequence[Term]], kind: str) -> list[Move]:
    """A move for the best few sets of terms of each size. Sets of one size are charged much the same."""
    if not (added := [each for each in added if each[-1] not in estimate.problem.rejected]):
        return []
    falls, ranks = gains(estimate, added)
    changes, moves = estimate.misfit_change(-falls), []
    seen = Counter[tuple[int, ...]]()
    for i in changes.round(6).argsort(kind="stable").tolist():
        seen[size := (ranks[i], *map(len, added[i]))] += 1
        if ranks[i] and seen[size] <= 4:
            moves.append(Move(estimate.model.union(added[i]), float(changes[i]), int(ranks[i]), kind))
    return moves


def strongest(estimate: Estimate, terms: Sequence[Term], count: int) -> list[Term]:
    """The terms that go best with the residuals, in that order."""
    strengths = estimate.problem.design.strengths(terms, estimate.gradient)
    return [terms[i] for i in np.argsort(-strengths, kind="stable")[:count].tolist() if strengths[i]]


def affordable(problem: Problem, count: int) -> int:
    """How many terms to score exactly. On tall data their strengths rank them well, and columns are dear."""
    return min(count, max(2**21 // problem.design.n, 6))
