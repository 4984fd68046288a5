"""The convex method at one λ: solved over a few terms, then checked against all the others."""

import math
from dataclasses import replace

import numpy as np

from hiersel.arrays import Floats, Ints, starts_of
from hiersel.errors import HierselError
from hiersel.search.convex.coordinates import Coordinates
from hiersel.search.convex.optimality import LinkCheck
from hiersel.search.convex.penalty import HierarchicalPenalty
from hiersel.search.convex.quadratic import Subproblem
from hiersel.search.penalised import Solution, minimise
from hiersel.search.problem import Problem
from hiersel.search.refit import refit
from hiersel.terms.marginality import Term, in_order

TOLERANCE = 1e-6
"""The error allowed in the conditions for an optimum, as a share of λ."""
ROUNDING = 1e-11
"""The least error that is asked for, as a share of the largest λ."""
LEAST_LAMBDA = 1e-8
"""A smaller share of the largest λ, such as zero, is solved as this."""
LONGEST_STRIDE = 10
"""From further off than this ratio of λ, stops on the way cost less than they save."""
BATCH, BATCH_COLUMNS = 30, 300
"""How many variables and links join at once, and with how many columns, beyond half of those already in."""
MAX_COLUMNS, MAX_CELLS = 6000, 2**28
MAX_ATTEMPTS = 5


class TooManyColumns(HierselError):
    """The working set would pass its limit."""


class LinkSet:
    """The `variables` and `links` (see `optimality`) that are free to move.

    `model` is the solution's terms, and `degrees` an estimate of its degrees of freedom.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.coordinates, self.optimality = problem, Coordinates(problem), LinkCheck(problem)
        self.most_columns = min(
            MAX_COLUMNS, max(MAX_CELLS // problem.design.n, 3 * len(problem.design.columns))
        )
        self.model, self.added_parents, self.unpenalised = problem.forced, frozenset[Term](), problem.forced
        start = refit(problem, problem.forced)
        self.solution = Solution.of(start)
        largest, self.found = self.optimality.largest_lambda(self.solution.gradient)
        is_rounding = start.is_exact or largest < 1e-9 * np.abs(self.solution.gradient).sum()
        self.largest_lambda = self.lam = 0.0 if is_rounding else largest

        forced = self.coordinates.hold([term for term in in_order(problem.forced) if len(term) > 1])
        self.forced_products = forced[self.coordinates.widths(forced) > 0]
        self.always = np.flatnonzero(self.optimality.is_forced & self.optimality.can_pay)
        self.variables, self.links = self.always, np.zeros((0, 2), dtype=np.intp)
        self.numbers = np.zeros(0, dtype=np.intp)
        self.shares: Floats = np.zeros(0)
        self.degrees = float(start.rank)

    def solve(self, lam: float) -> None:
        """Move to a λ that is lower than the last."""
        lam = max(lam, LEAST_LAMBDA * self.largest_lambda)
        while lam < self.lam:
            self.lam = max(lam, self.lam / LONGEST_STRIDE)
            self._solve_at(self.lam)

    def _solve_at(self, lam: float) -> None:
        tolerance = TOLERANCE + ROUNDING * self.largest_lambda / lam
        if not self._grow(lam) and not len(self.variables):
            return
        while True:
            subproblem = self._subproblem(lam, tolerance)
            converged, scores = self._minimise(subproblem)
            self.found = self.optimality.check(self.solution.gradient, lam, self.links)
            if not self._grow(lam):
                break
        if converged != self.solution.converged:
            self.solution = replace(self.solution, converged=converged)
        curvature = self.problem.family.slopes(self.solution.eta)[1].sum() / self.problem.family.total
        self.degrees = subproblem.penalty.degrees(subproblem.lift(self.solution.coefs), scores / curvature)
        self._keep_active(subproblem)

    def _minimise(self, subproblem: Subproblem) -> tuple[bool, Floats]:
        """Solve over the working set until the family's own scores say that it is done. Return those too."""
        for _ in range(MAX_ATTEMPTS):
            self.solution = solution = minimise(self.solution, subproblem)
            scores = subproblem.matrix @ (self.problem.store.values @ solution.gradient)
            error = subproblem.penalty.error(subproblem.lift(solution.coefs), scores)
            if converged := error <= subproblem.tolerance:
                break
        self.shares = subproblem.shares[len(subproblem.penalty.caps) :]
        return converged, scores

    def _strongest(self, lam: float) -> tuple[Ints, Ints]:
        """A batch of the variables and links outside that would enter at λ."""
        found, ranks = self.found, self.problem.design.columns.ranks
        outside = found.mains.copy()
        outside[self.variables] = 0
        mains, places = np.flatnonzero(outside > lam), self.optimality.newcomers(found, lam, self.links)
        links = found.links[places]
        order = np.argsort(-np.append(outside[mains], found.entries[places]), kind="stable")
        order = order[: BATCH + (len(self.variables) + len(self.links)) // 2]
        columns_before = starts_of(np.append(ranks[mains], ranks[links].prod(axis=1))[order])[:-1]
        order = order[columns_before < BATCH_COLUMNS + len(self.problem.store) // 2]
        return mains[order[order < len(mains)]], links[order[order >= len(mains)] - len(mains)]

    def _grow(self, lam: float) -> bool:
        """Add a batch, and return whether there was one."""
        mains, links = self._strongest(lam)
        if not (len(mains) or len(links)):
            return False
        self.variables = np.union1d(self.variables, np.append(mains, links[self.optimality.loads(links) > 0]))
        terms = [*zip(self.variables.tolist()), *map(tuple, np.sort(links, axis=1).tolist())]
        self._check_room(terms, lam)
        numbers = self.coordinates.hold(terms)[len(self.variables) :]
        varies = self.coordinates.widths(numbers) > 0
        self.links = np.vstack([self.links, links[varies]])
        self.numbers = np.append(self.numbers, numbers[varies])
        # A new link starts with none of its product's coefficients.
        self.shares = np.append(self.shares, np.zeros(varies.sum()))
        return True

    def _check_room(self, terms: list[Term], lam: float) -> None:
        store, ranks = self.problem.store, self.problem.design.columns.ranks
        new = (term for term in terms if term not in store.slots_of)
        columns = len(store) + sum(math.prod(ranks[j] for j in term) for term in new)
        if columns > self.most_columns:
            raise TooManyColumns(
                f"At lambda={lam:.3g} the convex method would hold {columns:,} columns, and the limit for "
                f"these rows is {self.most_columns:,}. Use larger `lambdas`, or offer fewer terms."
            )

    def _subproblem(self, lam: float, tolerance: float) -> Subproblem:
        mains = self.coordinates.hold([(j,) for j in self.variables.tolist()])
        numbers = np.concatenate([mains, self.forced_products, self.numbers])
        caps = np.append(
            lam * ~self.optimality.is_forced[self.variables], np.zeros(len(self.forced_products))
        )
        loads = self.optimality.loads(self.links)
        parents = np.searchsorted(self.variables, np.where(loads > 0, self.links, self.links[:, :1]))
        penalty = HierarchicalPenalty(lam, caps, starts_of(self.coordinates.widths(numbers)), parents, loads)
        shares = np.append(np.ones(len(caps)), self.shares)
        return Subproblem(penalty, self.coordinates.matrix(numbers), shares, numbers, tolerance)

    def _keep_active(self, subproblem: Subproblem) -> None:
        """Let go of what is zero. A parent that pays for a product stays, whatever its own coefficient."""
        penalty, count = subproblem.penalty, len(self.variables)
        sizes = penalty.norms(subproblem.lift(self.solution.coefs))
        is_own, is_paying = sizes[:count] > 0, penalty.demands(sizes)[:count] > 0
        self.added_parents = frozenset((j,) for j in self.variables[is_paying & ~is_own].tolist())
        self.variables = np.union1d(self.always, self.variables[is_own | is_paying])
        active = sizes[len(penalty.caps) :] > 0
        self.links, self.numbers, self.shares = self.links[active], self.numbers[active], self.shares[active]
        terms = self.problem.store.terms
        self.model = self.problem.forced.union(
            [(j,) for j in self.variables.tolist()], [terms[i] for i in self.numbers.tolist()]
        )
