"""Penalised fits of any family over the store's columns, as a sequence of penalised quadratics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hiersel.arrays import Floats
from hiersel.search.criteria import Criteria
from hiersel.search.newton import Penalty, newton
from hiersel.search.problem import Problem, Step
from hiersel.search.refit import Estimate
from hiersel.terms.marginality import Term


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

    def step(
        self, terms: Sequence[Term], criteria: Criteria, scored: Estimate | None, **details: Any
    ) -> Step:
        """The step with these coefficients. Its scores are those of a refit, if one is given."""
        family, coefs = self.problem.family, self.padded()[self.problem.store.slots(terms)[0]]
        rank = len(coefs) if scored is None else scored.rank
        misfit = family.misfit(self.deviance) if scored is None else scored.misfit
        return Step.of(
            *(family, terms, coefs, self.intercept, self.deviance),
            rank=rank,
            scores=criteria.scores(misfit, frozenset(terms), rank),
            dispersion=family.dispersion(self.deviance, self.eta, rank),
            refitted=False,
            converged=self.converged,
            **details,
        )


def minimise(start: Solution, penalty: Penalty) -> Solution:
    """Minimise deviance / (2·total weight) plus the penalty."""
    problem, coefs = start.problem, start.padded()
    store, family = problem.store, problem.family
    if family.is_quadratic:
        coefs, converged = penalty.solve(store.gram, store.response - store.gram @ coefs, coefs)
        return Solution(problem, coefs, 0.0, converged)
    fit = newton(family, store.values, coefs, start.intercept, penalty)
    return Solution(problem, fit.coefs, fit.intercept, fit.converged)
