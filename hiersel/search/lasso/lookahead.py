"""A way onto the lasso path for a strong product that the penalty, or an absent parent, keeps out."""

from collections import Counter

import numpy as np

from hiersel.search.criteria import Criteria
from hiersel.search.moves import additions
from hiersel.search.refit import Estimate
from hiersel.terms.marginality import TermSet, in_order, main_variables, with_ancestors


class Exemptions:
    """Looks for such a product whenever the path has grown past its best model without improving on it.

    It also looks when the path has long stood still, as it does if a parent's margins are exactly even.
    The absent parent, or else the product itself, is then exempt from the penalty for two steps: a parent
    admits the product in the first, which may enter in the second. After that it stays only on its merits.
    """

    def __init__(self, criteria: Criteria) -> None:
        self.criteria, self.lowest = criteria, np.inf
        self.unsearched: Estimate | None = None
        self.pending: list[TermSet] = []
        self.visits: Counter[TermSet] = Counter()

    def exempt(self) -> TermSet:
        """The terms that the next step does not penalise."""
        return self.pending.pop() if self.pending else frozenset()

    def see(self, estimate: Estimate, value: float) -> None:
        self.visits[estimate.model] += 1
        if value < self.lowest - 1e-7:
            self.lowest, self.unsearched = value, estimate
        elif self.unsearched and estimate.model != self.unsearched.model and not self.pending:
            self.pending = [_obstacle(self.unsearched, self.criteria)] * self.criteria.policy.exempt_steps
            self.unsearched = None
        elif self.visits[estimate.model] == self.criteria.policy.still_steps:
            self.pending = [_obstacle(estimate, self.criteria)] * self.criteria.policy.exempt_steps


def _obstacle(estimate: Estimate, criteria: Criteria) -> TermSet:
    """What keeps out the product with a parent in the model that most improves the criterion, if any does."""
    problem, model = estimate.problem, estimate.model
    active, everything = main_variables(model), np.arange(len(problem.graph.classes))
    if estimate.is_exact:
        return frozenset()
    pairs = problem.scanner.pairs(active, everything, estimate.gradient, 8 + len(active)).terms
    entries = [sorted(with_ancestors([term]) - model, key=len) for term in pairs]

    def value(model: TermSet, change: float, rank: int) -> float:
        return criteria.value(problem.criterion, model, change, estimate.rank + rank)

    moves = additions(estimate, [entry for entry in entries if entry], "look-ahead")
    lowest, best = min(((value(*move[:3]), move.model) for move in moves), default=(np.inf, model))
    return frozenset(in_order(best - model)[:1] if lowest < value(model, 0, 0) else ())
