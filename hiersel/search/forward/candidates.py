"""The terms that forward selection may add to a model as it stands."""

import numpy as np

from hiersel.search.moves import Move, additions, affordable, strongest
from hiersel.search.pool import Pool, ProductPool
from hiersel.search.problem import Problem
from hiersel.search.refit import Estimate
from hiersel.terms.marginality import Curve, Term, TermSet, main_variables

MAX_POOL_CELLS = 3 * 10**7


class Candidates:
    """Proposes the best main effects, and the best products that a model admits.

    All are scored exactly while the products fit in a pool. Beyond that, the scan draws up a shortlist.
    """

    def __init__(self, problem: Problem, per_column: float) -> None:
        self.problem, self.per_column = problem, per_column
        self.main_pool, self.product_pool = Pool(problem), ProductPool(problem)
        self.count = 3 if problem.family.is_quadratic else affordable(problem, 12)

    def mains(self, estimate: Estimate) -> list[Move]:
        is_open = self.problem.graph.mains.copy()
        is_open[main_variables(estimate.model.union(self.problem.rejected))] = False
        best = self.main_pool.best(estimate, is_open, self.count, self.per_column)
        return self._moves(estimate, [((j,), fall, rank) for j, fall, rank in best])

    def are_pooled(self, model: TermSet) -> bool:
        """Whether the products that the model admits are few enough to be held."""
        return self.product_pool.can_hold(model, MAX_POOL_CELLS)

    def _barred(self, model: TermSet) -> TermSet:
        """A variable that has a curve gets no square beside it."""
        return model.union(self.problem.rejected, (tuple(term) for term in model if isinstance(term, Curve)))

    def products(self, estimate: Estimate) -> list[Move]:
        model, pool = estimate.model, self.product_pool
        if not self.are_pooled(model):
            return additions(estimate, [[term] for term in self._shortlist(estimate)], "candidate")
        best = pool.best(estimate, pool.open(model, but=self._barred(model)), self.count, self.per_column)
        return self._moves(estimate, [(pool.terms[i], fall, rank) for i, fall, rank in best])

    def _shortlist(self, estimate: Estimate) -> list[Term]:
        problem, model, g = self.problem, estimate.model, estimate.gradient
        left, right = problem.graph.pairs_admitted(model, problem.hierarchy)
        barred = self._barred(model)
        count = affordable(problem, problem.policy.shortlist)
        if problem.hierarchy == "none":
            terms = problem.scanner.all_pairs(g, 4 * count + len(barred)).terms
            terms += problem.scanner.squares(left, g, 5 + len(barred)).terms
        else:  # these scores are strengths already, or for blocks bounds, of which more must be checked
            wanted = count * (4 if problem.design.columns.has_blocks else 1)
            hits = problem.scanner.pairs(left, right, g, wanted + len(barred), bounded=True, squares=True)
            terms = [term for term in hits.terms if term not in barred][:wanted]
        terms += problem.graph.higher_admitted(model, problem.hierarchy)
        terms = [term for term in terms if term not in barred]
        return terms if len(terms) <= count else strongest(estimate, terms, count)

    def _moves(self, estimate: Estimate, best: list[tuple[Term, float, int]]) -> list[Move]:
        if not self.problem.family.is_quadratic:
            return additions(estimate, [[term] for term, _, _ in best], "candidate")
        changes = estimate.misfit_change(-np.array([fall for _, fall, _ in best])).tolist()
        return [
            Move(estimate.model | {term}, change, rank, "candidate")
            for (term, _, rank), change in zip(best, changes)
        ]
