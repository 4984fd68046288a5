"""Penalised fits of any family over the store's columns, as a sequence of penalised quadratics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hiersel.arrays import Floats
from hiersel.criteria import Charges
from hiersel.solvers.problem import Problem, Step
from hiersel.solvers.refit import MAX_ITERATIONS, Estimate
from hiersel.terms import Term

DAMPING = 1e-9

QuadraticSolver = Callable[[Floats, Floats, Floats], tuple[Floats, bool]]
"""From a Hessian, minus the gradient at some coefficients, and those coefficients, to the minimiser of that
quadratic plus the penalty, and whether it was reached."""


@dataclass(frozen=True, eq=False)
class Solution:
    """Coefficients for the store's first slots."""

    problem: Problem
    coefs: Floats
    intercept: float
    converged: bool = True

    @classmethod
    def of(cls, estimate: Estimate) -> "Solution":
        coefs = np.zeros(len(estimate.problem.store))
        coefs[estimate.slots] = estimate.coefs
        return cls(estimate.problem, coefs, estimate.intercept)

    @cached_property
    def eta(self) -> Floats:
        return self.coefs @ self.problem.store.values[: len(self.coefs)] + self.intercept

    @cached_property
    def gradient(self) -> Floats:
        """g such that a column's product with it is minus the derivative of the loss in its coefficient."""
        return self.problem.family.slopes(self.eta)[0] / self.problem.family.total

    @cached_property
    def deviance(self) -> float:
        return self.problem.family.deviance(self.eta)

    def padded(self) -> Floats:
        """The coefficients, with zeros for the columns that the store has gained."""
        return np.concatenate([self.coefs, np.zeros(len(self.problem.store) - len(self.coefs))])

    def step(self, terms: Sequence[Term], charges: Charges, scored: Estimate | None, **details: Any) -> Step:
        """The step with these coefficients. Its scores are those of a refit, if one is given."""
        family, coefs = self.problem.family, self.padded()[self.problem.store.slots(terms)[0]]
        rank = len(coefs) if scored is None else scored.rank
        misfit = family.misfit(self.deviance, self.eta) if scored is None else scored.misfit
        return Step(
            tuple(terms),
            coefs,
            family.origin + self.intercept,
            self.deviance,
            family.log_likelihood(self.deviance),
            rank,
            charges.scores(misfit, frozenset(terms), rank),
            dispersion=family.dispersion(self.deviance, self.eta, rank),
            refitted=False,
            converged=self.converged,
            **details,
        )


def minimise(start: Solution, solve: QuadraticSolver, penalty: Callable[[Floats], float]) -> Solution:
    """Minimise deviance / (2·total weight) + penalty(coefs) by proximal Newton steps."""
    problem, coefs, intercept = start.problem, start.padded(), start.intercept
    store, family = problem.store, problem.family
    if family.is_quadratic:
        coefs, converged = solve(store.gram, store.response - store.gram @ coefs, coefs)
        return Solution(problem, coefs, 0.0, converged)

    X, eta = store.values, start.eta
    value = start.deviance / (2 * family.total) + penalty(coefs)
    local, before = family.quadratic(X, eta), 0.0
    for _ in range(MAX_ITERATIONS):
        # A row that is fitted almost exactly gives no curvature, and a column of it alone would fly off.
        hessian = local.information / family.total
        hessian.flat[:: len(hessian) + 1] += DAMPING * local.h.sum() / family.total
        target, converged = solve(hessian, local.slope / family.total, coefs.copy())
        step = target - coefs
        shift = local.shift - float(local.centre @ step) if family.has_intercept else 0.0
        change = step @ X + shift
        reach, size = np.abs(change).max(), 1.0
        while not (
            lower := family.deviance(eta + size * change) / (2 * family.total) + penalty(coefs + size * step)
        ) <= value + 1e-12 * abs(value):
            if size * reach < 1e-8:
                return Solution(problem, coefs, intercept, converged and reach < 1e-3)
            size /= 2
        coefs, intercept = target if size == 1 else coefs + size * step, intercept + size * shift
        # Steps shrink by a steady ratio at worst, which tells how far the next would go. An unpenalised
        # term that separates the data never settles, but soon gains nothing more.
        if reach * reach < 1e-7 * max(before, 1e-7) or (
            size == 1 and value - lower < 1e-14 * (abs(value) + 0.1)
        ):
            return Solution(problem, coefs, intercept, converged)
        eta, value = eta + size * change, lower
        is_brisk = size == 1 and (reach < 0.15 * before or not before)  # the curvature is the dear part
        local = local.moved(X, family.slopes(eta)[0]) if is_brisk else family.quadratic(X, eta)
        before = reach
    return Solution(problem, coefs, intercept, False)
