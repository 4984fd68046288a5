"""A way onto the lasso path for a variable that acts mostly through a product with one already in."""

import numpy as np

from hiersel.criteria import Charges
from hiersel.solvers.moves import additions
from hiersel.solvers.refit import Estimate
from hiersel.terms import Model, main_variables, with_ancestors


class Host:
    """Looks for such a variable whenever the path has grown past its best model without improving on it.

    The variable is then a guest for two steps, unpenalised: the first admits its products, and in the second
    one may enter. After that it stays only as a parent, or on its own merit.
    """

    def __init__(self, charges: Charges) -> None:
        self.charges, self.lowest = charges, np.inf
        self.unsearched: Estimate | None = None
        self.visits: list[Model] = []

    def guests(self) -> Model:
        """The guests of the next step."""
        return self.visits.pop() if self.visits else frozenset()

    def see(self, estimate: Estimate, value: float) -> None:
        if value < self.lowest - 1e-7:
            self.lowest, self.unsearched = value, estimate
        elif self.unsearched and estimate.model != self.unsearched.model and not self.visits:
            self.visits, self.unsearched = [_invited(self.unsearched, self.charges)] * 2, None


def _invited(estimate: Estimate, charges: Charges) -> Model:
    """The absent parent of the one such product that most improves the criterion, if any does."""
    problem, model = estimate.problem, estimate.model
    active, everything = main_variables(model), np.arange(len(problem.graph.classes))
    if estimate.is_exact or len(active) == problem.graph.counts[1]:
        return frozenset()
    pairs = problem.scanner.pairs(active, everything, estimate.gradient, 8 + len(active)).terms
    entries = [sorted(with_ancestors([term]) - model, key=len) for term in pairs]

    def value(model: Model, change: float, rank: int) -> float:
        return change + charges.penalty(problem.criterion, charges.size(model), estimate.rank + rank)

    moves = additions(estimate, [entry for entry in entries if len(entry) == 2], "look-ahead")
    lowest, best = min(((value(*move[:3]), move.model) for move in moves), default=(np.inf, model))
    return frozenset(term for term in best - model if len(term) == 1 and lowest < value(model, 0, 0))
