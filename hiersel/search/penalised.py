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
        coefs = np.zeros(len(store := estimate.problem.store) * estimate.problem.family.predictors)
        coefs[store.places(estimate.slots)] = estimate.coefs
        return cls(estimate.problem, coefs, estimate.intercept)

    @cached_property
    def eta(self) -> Floats:
        family = self.problem.family
        columns = self.problem.store.values[: len(self.coefs) // family.predictors]
        return family.linear(self.coefs, columns) + self.intercept

    @cached_property
    def gradient(self) -> Floats:
        """g such that a column's product with it is minus the derivative of the loss in its coefficient.

        For several linear predictors, the root mean square of those products is the derivative's length.
        """
        family = self.problem.family
        return family.slopes(self.eta)[0] * (family.predictors**0.5 / family.total)

    @cached_property
    def deviance(self) -> float:
        return self.problem.family.deviance(self.eta)

    def padded(self) -> Floats:
        """The coefficients, with zeros for the columns that the store has gained."""
        size = len(self.problem.store) * self.problem.family.predictors
        return np.concatenate([self.coefs, np.zeros(size - len(self.coefs))])

    def step(
        self, terms: Sequence[Term], criteria: Criteria, scored: Estimate | None, **details: Any
    ) -> Step:
        """The step with these coefficients. Its scores are those of a refit, if one is given."""
        family, store = self.problem.family, self.problem.store
        coefs = self.padded()[store.places(store.slots(terms)[0])]
        rank = len(coefs) if scored is None else scored.rank
        misfit = family.misfit(self.deviance) if scored is None else scored.misfit
        return Step.of(
            *(family, terms, coefs, self.intercept, self.deviance),
            rank=rank,
            scores=criteria.scores(misfit, frozenset(terms), rank),
            dispersion=family.dispersion(self.deviance, self.eta, rank),
            refitted=False,
            ancillary=family.ancillary(self.eta),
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
