"""A way onto the lasso path for a strong product that the penalty, or an absent parent, keeps out."""

import numpy as np

from hiersel.criteria import Charges
from hiersel.solvers.moves import additions
from hiersel.solvers.refit import Estimate
from hiersel.terms import Model, in_order, main_variables, with_ancestors


class Host:
    """Looks for such a product whenever the path has grown past its best model without improving on it.

    Its absent parent, or else the product itself, is then a guest for two steps, unpenalised: a parent admits
    the product in the first, which may enter in the second. After that a guest stays only on its merits.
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
    """What keeps out the product with a parent in the model that most improves the criterion, if any does."""
    problem, model = estimate.problem, estimate.model
    active, everything = main_variables(model), np.arange(len(problem.graph.classes))
    if estimate.is_exact:
        return frozenset()
    pairs = problem.scanner.pairs(active, everything, estimate.gradient, 8 + len(active)).terms
    entries = [sorted(with_ancestors([term]) - model, key=len) for term in pairs]

    def value(model: Model, change: float, rank: int) -> float:
        return change + charges.penalty(problem.criterion, charges.size(model), estimate.rank + rank)

    moves = additions(estimate, [entry for entry in entries if entry], "look-ahead")
    lowest, best = min(((value(*move[:3]), move.model) for move in moves), default=(np.inf, model))
    return frozenset(in_order(best - model)[:1] if lowest < value(model, 0, 0) else ())
