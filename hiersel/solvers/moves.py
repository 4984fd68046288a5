"""The moves of forward selection: a candidate that the model admits, or the removal of some terms."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hiersel.solvers.changes import gains, losses
from hiersel.solvers.pool import Pool, ProductPool
from hiersel.solvers.problem import Problem
from hiersel.solvers.refit import Estimate
from hiersel.terms import Model, Term, main_variables, parents, without

MAX_POOL_CELLS = 3 * 10**7
SHORTLIST = 40


class Move(NamedTuple):
    """A model next to the current one, with the change in misfit and in rank that is expected of it."""

    model: Model
    change: float
    rank: int
    kind: str


def additions(estimate: Estimate, added: Sequence[Sequence[Term]], kind: str) -> list[Move]:
    """A move for the best few sets of terms of each shape. Sets of one shape are charged much the same."""
    if not added:
        return []
    falls, ranks = gains(estimate, added)
    changes, moves = estimate.misfit_change(-falls), []
    shapes = Counter[tuple[int, ...]]()
    for i in changes.round(6).argsort(kind="stable").tolist():
        shapes[shape := (ranks[i], *map(len, added[i]))] += 1
        if ranks[i] and shapes[shape] <= 4:
            moves.append(Move(estimate.model.union(added[i]), float(changes[i]), int(ranks[i]), kind))
    return moves


def strongest(estimate: Estimate, terms: Sequence[Term], count: int) -> list[Term]:
    """The terms that go best with the residuals, in that order."""
    strengths = estimate.problem.design.strengths(terms, estimate.gradient)
    return [terms[i] for i in np.argsort(-strengths, kind="stable")[:count].tolist() if strengths[i]]


def affordable(problem: Problem, count: int) -> int:
    """How many terms to score exactly. On tall data their strengths rank them well, and columns are dear."""
    return min(count, max(2**21 // problem.design.n, 6))


class Candidates:
    """Proposes the best main effects, and the best products that a model admits.

    All are scored exactly while the products fit in a pool. Beyond that, the scan draws up a shortlist.
    """

    def __init__(self, problem: Problem, per_column: float) -> None:
        design = problem.design
        self.problem, self.per_column = problem, per_column
        self.main_pool, self.product_pool = (
            Pool(problem, design.Z, design.starts, design.ranks),
            ProductPool(problem),
        )
        self.count = 3 if problem.family.is_quadratic else affordable(problem, 12)

    def mains(self, estimate: Estimate) -> list[Move]:
        is_open = self.problem.graph.mains.copy()
        is_open[main_variables(estimate.model)] = False
        best = self.main_pool.best(estimate, is_open, self.count, self.per_column)
        return self._moves(estimate, [((j,), fall, rank) for j, fall, rank in best])

    def are_pooled(self, model: Model) -> bool:
        """Whether the products that the model admits are few enough to be held."""
        return self.product_pool.can_hold(model, MAX_POOL_CELLS)

    def products(self, estimate: Estimate) -> list[Move]:
        model, pool = estimate.model, self.product_pool
        if not self.are_pooled(model):
            return additions(estimate, [[term] for term in self._shortlist(estimate)], "candidate")
        best = pool.best(estimate, pool.open(model, but=model), self.count, self.per_column)
        return self._moves(estimate, [(pool.terms[i], fall, rank) for i, fall, rank in best])

    def _shortlist(self, estimate: Estimate) -> list[Term]:
        problem, model, g = self.problem, estimate.model, estimate.gradient
        left, right = problem.graph.pairs_admitted(model, problem.hierarchy)
        count = affordable(problem, SHORTLIST)
        if problem.hierarchy == "none":
            terms = problem.scanner.all_pairs(g, 4 * count + len(model)).terms
            terms += problem.scanner.squares(left, g, 5 + len(model)).terms
        else:  # these scores are strengths already, or for blocks bounds, of which more must be checked
            wanted = count * (4 if problem.design.has_blocks else 1)
            hits = problem.scanner.pairs(left, right, g, wanted + len(model), bounded=True, squares=True)
            terms = [term for term in hits.terms if term not in model][:wanted]
        terms += problem.graph.higher_admitted(model, problem.hierarchy)
        terms = [term for term in terms if term not in model]
        return terms if len(terms) <= count else strongest(estimate, terms, count)

    def _moves(self, estimate: Estimate, best: list[tuple[Term, float, int]]) -> list[Move]:
        if not self.problem.family.is_quadratic:
            return additions(estimate, [[term] for term, _, _ in best], "candidate")
        changes = estimate.misfit_change(-np.array([fall for _, fall, _ in best])).tolist()
        return [
            Move(estimate.model | {term}, change, rank, "candidate")
            for (term, _, rank), change in zip(best, changes)
        ]


def removals(estimate: Estimate, doubts: Mapping[Term, float]) -> list[Move]:
    """Drop a product, a product with parents that nothing else needs, or a variable with all its terms.

    A doubted product's own share of the loss is divided by its ratio.
    """
    dropped = list(dict.fromkeys(_removable(estimate)))
    if not dropped:
        return []
    rises, ranks = losses(estimate, dropped)
    changes = estimate.misfit_change(rises)
    if doubts:
        own = estimate.misfit_change(losses(estimate, [[term] for term in doubts])[0])
        relief = {term: change * (1 - 1 / doubts[term]) for term, change in zip(doubts, own)}
        changes -= [sum(relief.get(term, 0) for term in terms) for terms in dropped]
    return [
        Move(estimate.model - terms, change, -rank, "pruned")
        for terms, change, rank in zip(dropped, changes.tolist(), ranks.tolist())
    ]


def _removable(estimate: Estimate) -> Iterator[Model]:
    model, hierarchy, forced = estimate.model, estimate.problem.hierarchy, estimate.problem.forced
    children: dict[Term, list[Term]] = {term: [] for term in model}
    for term in model:
        for parent in model.intersection(parents(term)):
            children[parent].append(term)
    for term in estimate.terms:
        if term in forced:
            continue
        gone = model - without(model, [term], hierarchy) if children[term] else frozenset([term])
        yield gone
        if len(term) == 1 and children[term] and hierarchy != "strong":
            yield model - without(model, [other for other in model if term[0] in other], hierarchy)
        free = [
            parent
            for parent in parents(term)
            if parent in model and parent not in forced and gone.issuperset(children[parent])
        ]
        yield gone.union(free)
        yield from (gone | {parent} for parent in free)
