"""The lasso at one λ: solved over the terms held, then checked against every other candidate."""

from collections.abc import Iterable

import numpy as np

from hiersel.arrays import Floats, sum_by_block
from hiersel.search.lasso.factor import Factor
from hiersel.search.lasso.optimality import OptimalityCheck
from hiersel.search.lasso.penalties import GroupPenalty
from hiersel.search.penalised import Solution, minimise
from hiersel.search.pool import Pool
from hiersel.search.problem import Problem
from hiersel.search.refit import refit
from hiersel.terms.marginality import Term, TermSet, is_admitted, parents

BATCH = 100
"""The most terms that join the working set at once, until it is larger than this."""


class WorkingSet:
    """`model` is the last solution's terms, with the parents that the hierarchy needs.

    The terms of `free` are always in, unpenalised, and `exempt` are so for one step. The
    flags say which other terms are candidates. If it `settles`, a parent that has gone free stays so.
    """

    def __init__(
        self,
        problem: Problem,
        penalty: str,
        free: TermSet,
        mains: bool = True,
        products: bool = True,
        settles: bool = False,
    ) -> None:
        self.problem, self.penalty, self.free = problem, penalty, free
        self.mains, self.products = mains, products and problem.graph.n_products > 0
        self.model, self.added_parents, self.exempt = free, frozenset[Term](), frozenset[Term]()
        start = refit(problem, free)
        self.solution, self.is_exact, self.scale = Solution.of(start), start.is_exact, 0.0
        self.factor = Factor()
        self.settles, self._freed = settles, frozenset[Term]()
        # For the terms held: √width if a candidate, zero if free, or else inf; and each one's position.
        self._weights = np.zeros(0)
        self._position: dict[Term, int] = {}
        self._held_products: set[Term] = set()
        self._barred: tuple[TermSet | None, int, list[int]] = None, 0, []
        self.optimality = OptimalityCheck(problem, problem.graph.mains & mains, self.products)
        self.optimality.scales = Pool(problem).spreads()
        self._hold([])

    def largest_lambda(self) -> float:
        """The least λ at which no candidate enters."""
        if not self.is_exact:
            g, design = self.solution.gradient, self.problem.design
            held = [term for term, weight in zip(self._position, self._held_weights()) if 0 < weight < np.inf]
            self.scale = max([self.optimality.strongest(g, self.model), *design.strengths(held, g).tolist()])
        return self.scale

    def solve(self, lam: float, following: float, exempt: TermSet) -> None:
        """Move to λ. A product that has just entered frees its parents, and may then leave again."""
        self._solve(lam, following, exempt)
        while self.settles and not self._parents() <= self._freed:
            self._solve(lam, None, exempt)

    def _parents(self) -> TermSet:
        products = () if self.problem.hierarchy == "none" else self.model & self._held_products
        return self.model & {parent for term in products for parent in parents(term)}

    def _solve(self, lam: float, following: float | None, exempt: TermSet) -> None:
        """Terms that the strong rule expects at the `following` λ are held in advance.

        Without that λ, only the terms that are held are solved for.
        """
        self._freed = self._parents().union(self._freed if self.settles else ())
        store, previous, self.exempt = self.problem.store, self.model, exempt
        self._hold(exempt)
        tolerance = 1e-8 * lam + 1e-12 * self.scale + 1e-300
        while True:
            weights = self._held_weights()
            levels = weights * lam if lam else np.where(weights < np.inf, 0, np.inf)
            factor = self.factor if self.problem.family.is_quadratic else None
            starts = store.starts * self.problem.family.predictors
            penalty = GroupPenalty(self.penalty, starts, levels, tolerance, factor)
            self.solution = minimise(self.solution, penalty)
            if following is None:
                break
            floor, count = max(2 * following - lam, 0.8 * lam), max(BATCH, len(weights))
            others = self.optimality.check(self.solution.gradient, self.model, lam + tolerance, floor, count)
            self._hold(others)
            if max(others.values(), default=0) <= lam + tolerance:
                break
        nonzero = penalty.sizes(self.solution.coefs).nonzero()[0].tolist()
        lifted = [term for term in exempt if len(term) == 1]  # a parent admits even if its own effect is nil
        active = self.free.union(lifted, map(store.terms.__getitem__, nonzero))
        self.model = self._completed(active, previous)
        self.added_parents, self._penalty = self.model - active, penalty

    @property
    def unpenalised(self) -> TermSet:
        """The terms of the last solution on which the penalty has no hold."""
        rates = self._penalty.rates(self._penalty.sizes(self.solution.coefs))
        return frozenset(term for term in self.model if not rates[self._position[term]])

    def _hold(self, terms: Iterable[Term]) -> None:
        store = self.problem.store
        store.add(terms)
        if new := store.terms[len(self._position) :]:
            is_open = [self.mains if len(term) == 1 else self.products for term in new]
            # Each column has a variance of one, less what random intercepts take of it.
            sizes = sum_by_block(store.gram.diagonal(), store.starts)[len(self._position) :]
            roots = np.where(is_open, np.sqrt(sizes.round(12)), np.inf)
            self._weights = np.append(self._weights, [0 if t in self.free else r for t, r in zip(new, roots)])
            self._position.update(zip(new, range(len(self._position), len(store.terms))))
            self._held_products.update(term for term in new if len(term) > 1)
            self.optimality.mains[[term[0] for term in new if len(term) == 1]] = False

    def _completed(self, active: TermSet, previous: TermSet) -> TermSet:
        """An active product was admitted by the previous model, which therefore has the parents it needs."""
        while orphans := self._not_admitted(active & self._held_products, active):
            active = active.union(*(previous.intersection(parents(term)) for term in orphans))
        return active

    def _not_admitted(self, products: Iterable[Term], model: TermSet) -> list[Term]:
        hierarchy = self.problem.hierarchy
        return [] if hierarchy == "none" else [t for t in products if not is_admitted(t, model, hierarchy)]

    def _held_weights(self) -> Floats:
        """The multiple of λ that each held term is charged now: a parent in the model goes free."""
        weights = self._weights.copy()
        for term in self.exempt:
            weights[self._position[term]] = 0
        if self.problem.hierarchy != "none" and self._held_products:
            weights[[self._position[term] for term in self._freed]] = 0
            weights[self._barred_places()] = np.inf
        return weights

    def _barred_places(self) -> list[int]:
        """Of the held products that the model does not admit. While it only grows, few need a new look."""
        terms, admitting, (before, count, barred) = (
            self.problem.store.terms,
            self.problem.admitting(self.model),
            self._barred,
        )
        if before is None or not admitting >= before:
            count, barred = 0, []
        doubtful = [*barred, *range(count, len(self._position))]
        barred = [i for i in doubtful if not is_admitted(terms[i], self.model, self.problem.hierarchy)]
        self._barred = admitting, len(self._position), barred
        return barred
