"""The lasso at one λ: solved over the terms held, then checked against every other candidate."""

import numpy as np

from hiersel.arrays import Floats
from hiersel.solvers.penalties import Penalty
from hiersel.solvers.problem import Problem
from hiersel.solvers.proximal import Solution, minimise
from hiersel.solvers.refit import refit
from hiersel.terms import Model, Term, is_admitted, parents, with_ancestors

BATCH = 100
"""The most terms that join the working set at once, until it is larger than this."""


class WorkingSet:
    """`model` is the last solution's terms, with the parents that the hierarchy needs.

    The terms of `free` are always in, unpenalised. The flags say which other terms are candidates.
    """

    def __init__(
        self, problem: Problem, penalty: str, free: Model, mains: bool = True, products: bool = True
    ) -> None:
        self.problem, self.penalty, self.free, self.mains, self.products = (
            problem,
            penalty,
            free,
            mains,
            products,
        )
        self.model, self.added_parents = free, frozenset[Term]()
        start = refit(problem, free)
        self.solution = Solution.of(start)
        self.is_exact, self.scale = start.is_exact, 0.0
        self._weights: tuple[Model | None, list[float]] = None, []

    def largest_lambda(self) -> float:
        """The least λ at which no candidate enters."""
        if not self.is_exact:
            g, store = self.solution.gradient, self.problem.store
            outside = self._outside_mains(g, 0, 5) | self._outside_products(g, 0, 5)
            held = [term for term, weight in zip(store.terms, self._held_weights()) if 0 < weight < np.inf]
            self.scale = max([0.0, *outside.values(), *self.problem.design.strengths(held, g).tolist()])
        return self.scale

    def solve(self, lam: float, following: float) -> None:
        """Move to λ. Terms that the strong rule expects at the `following` λ are held in advance."""
        store, previous = self.problem.store, self.model
        floor = max(2 * following - lam, 0.8 * lam)
        while True:
            weights = np.array(self._held_weights())
            levels = np.where(weights < np.inf, lam, 1) * weights
            penalty = Penalty(self.penalty, store.starts, levels, 1e-8 * lam + 1e-12 * self.scale + 1e-300)
            start = self.solution
            if start.coefs[
                (barred := np.repeat(weights == np.inf, np.diff(store.starts))[: len(start.coefs)])
            ].any():
                start = Solution(self.problem, np.where(barred, 0, start.coefs), start.intercept)
            self.solution = minimise(start, penalty.solve, penalty.value)
            g, count, limit = self.solution.gradient, max(BATCH, len(weights)), lam + penalty.tolerance
            outside = self._outside_products(g, floor, count)
            if max(outside.values(), default=0) <= limit:  # the products are the cheaper check
                outside |= self._outside_mains(g, floor, count)
            held = len(store.terms)
            store.add(outside)
            if max(outside.values(), default=0) <= limit:
                break
        nonzero = np.flatnonzero(penalty.sizes(self.solution.coefs)[:held]).tolist()
        active = self.free.union([store.terms[i] for i in nonzero])
        self.model = self._completed(active, previous)
        self.added_parents = self.model - active

    def _completed(self, active: Model, previous: Model) -> Model:
        """An active product was admitted by the previous model, which therefore has the parents it needs."""
        hierarchy = self.problem.hierarchy
        while orphans := [
            term for term in active if len(term) > 1 and not is_admitted(term, active, hierarchy)
        ]:
            active = active.union(*(previous.intersection(parents(term)) for term in orphans))
        return active

    def _held_weights(self) -> list[float]:
        """√width for each held candidate, zero for a parent in the model, and inf for what is barred."""
        store, hierarchy, model = self.problem.store, self.problem.hierarchy, self.model
        weights = self._weights[1] if self._weights[0] == model else []
        if len(weights) < len(store.terms):
            free = self.free
            if hierarchy != "none":
                free |= model & with_ancestors(parent for term in model for parent in parents(term))
            for term in store.terms[len(weights) :]:
                is_open = (
                    self.mains if len(term) == 1 else self.products and is_admitted(term, model, hierarchy)
                )
                weights.append(
                    0.0 if term in free else len(store.slots_of[term]) ** 0.5 if is_open else np.inf
                )
        self._weights = model, weights
        return weights

    def _outside_mains(self, g: Floats, floor: float, count: int) -> dict[Term, float]:
        """The strongest main effects above `floor` that are not held."""
        graph, held = self.problem.graph, self.problem.store.slots_of
        if not self.mains or (
            len(held) >= graph.counts[1] and sum(len(t) == 1 for t in held) >= len(graph.classes)
        ):
            return {}
        strengths = self.problem.design.main_strengths(g)
        above = np.flatnonzero((strengths > floor) & graph.mains)
        above = above[np.argsort(-strengths[above], kind="stable")[: count + len(held)]]
        found = [
            ((j,), value) for j, value in zip(above.tolist(), strengths[above].tolist()) if (j,) not in held
        ]
        return dict(found[:count])

    def _outside_products(self, g: Floats, floor: float, count: int) -> dict[Term, float]:
        """The strongest products above `floor` that the model admits and that are not held."""
        problem, model = self.problem, self.model
        graph, scanner, held = problem.graph, problem.scanner, problem.store.slots_of
        if not self.products or not graph.count_admitted(model, problem.hierarchy):
            return {}
        left, right = graph.pairs_admitted(model, problem.hierarchy)
        # The scan has float32's accuracy, and for blocks gives bounds, so that any may turn out weaker.
        lower, most = floor * 0.999, 2**62 if problem.design.has_blocks else count + len(held)
        if problem.hierarchy == "none":
            pairs = scanner.all_pairs(g, most, floor=lower, bounded=True)
        else:
            pairs = scanner.pairs(left, right, g, most, floor=lower, bounded=True)
        terms = pairs.terms + scanner.squares(left, g, most, floor=lower).terms
        terms = [term for term in terms + graph.higher_admitted(model, problem.hierarchy) if term not in held]
        strengths = problem.design.strengths(terms, g)
        return {
            terms[i]: strengths[i] for i in np.argsort(-strengths)[:count].tolist() if strengths[i] > floor
        }
