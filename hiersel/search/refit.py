"""The unpenalised fit of one model, and its record as a step."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hiersel.arrays import Floats, Ints, ranges_of, sum_by_block
from hiersel.search.algebra import inverse_root
from hiersel.search.criteria import Criteria
from hiersel.search.newton import newton
from hiersel.search.problem import Problem, Step
from hiersel.search.separation import finite_fit
from hiersel.terms.marginality import Term, TermSet, in_order


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fitted model. Its columns are the store's `slots`, and term i's `coefs` are from `starts[i]`.

    `whitening` makes those columns orthonormal, and `root` does so under the family's information: rootᵀ·root
    is the coefficients' covariance. Under separation all is as in the limit, and `runaway` is the direction
    in which the coefficients grow. `linear` is the linear predictor, if the fit needed it.
    """

    problem: Problem
    model: TermSet
    terms: tuple[Term, ...]
    slots: Ints
    starts: Ints
    whitening: Floats
    root: Floats
    coefs: Floats
    intercept: float
    deviance: float
    linear: Floats | None = None
    runaway: Floats | None = None
    converged: bool = True
    tamed: Floats | None = None

    @property
    def rank(self) -> int:
        return len(self.whitening) * self.problem.family.predictors

    @property
    def is_exact(self) -> bool:
        return self.problem.family.is_exact(self.deviance)

    @cached_property
    def eta(self) -> Floats:
        return self.problem.store.combine(self.slots, self.coefs) if self.linear is None else self.linear

    def whitened(self) -> Floats:
        """Its columns, made orthonormal."""
        return self.whitening @ self.problem.store.values[self.slots]

    @cached_property
    def gradient(self) -> Floats:
        """The rows' slopes: weighted residuals. Several predictors' are made uncorrelated and of one size."""
        g = self.problem.family.slopes(self.eta)[0] if self.tamed is None else self.tamed
        if g.ndim == 1:
            return g
        size = float(np.vdot(g, g)) / len(g) or 1.0
        return inverse_root(g @ g.T / size + 1e-6 * np.eye(len(g))) @ g

    def with_tame_residuals(self) -> "Estimate":
        """The estimate whose `gradient` has its outliers clipped, for proposing terms that are not theirs."""
        family, values = self.problem.family, self.problem.store.values
        if family.groups:  # clipping would leave something in each group's total
            return self
        g, h = family.slopes(self.eta)
        limits = self.problem.policy.residual_limit * np.sqrt(
            family.variances(self.eta) * family.repeats * self.noise
        )
        g = np.clip(g, -limits, limits)
        g -= h * g.sum() / h.sum()
        moved = self.problem.store.combine(self.slots, self.root @ (values @ g)[self.slots] @ self.root)
        return replace(self, tamed=g - h * (moved - h @ moved / h.sum()))

    @cached_property
    def misfit(self) -> float:
        return self.problem.family.misfit(self.deviance)

    @cached_property
    def dispersion(self) -> float:
        return self.problem.family.dispersion(self.deviance, self.linear, self.rank)

    @property
    def noise(self) -> float:
        """What the information is divided by in a test."""
        return self.dispersion if self.problem.family.is_quadratic else self.problem.family.overdispersion

    @cached_property
    def columns_of(self) -> dict[Term, range]:
        return dict(zip(self.terms, ranges_of(self.starts)))

    def misfit_change(self, change: Floats) -> Floats:
        """What changes in the deviance would do to the misfit."""
        return self.problem.family.misfit_change(self.deviance, change)


def refit(problem: Problem, model: TermSet, near: Estimate | None = None) -> Estimate:
    """Fit a model by maximum likelihood, starting from a similar one. Aliased columns share their effect."""
    store, family, terms = problem.store, problem.family, in_order(model)
    store.add(terms)
    slots, starts = store.slots(terms)
    whitening = inverse_root(store.gram.take(slots, axis=0).take(slots, axis=1))
    if len(whitening) < len(slots) and len(problem.forced) > 1:  # no search would add such a column
        whitening = _rescued(problem, slots, whitening)
    columns = problem, model, terms, slots, starts * family.predictors, whitening
    if family.is_quadratic:
        parts = whitening @ store.response[slots]
        coefs, deviance = parts @ whitening, family.null_deviance - family.total * float(parts @ parts)
        # The Gram matrix loses digits when the fit is close or the columns are nearly aliased.
        if deviance < 1e-5 * max(family.null_deviance, family.total * float(coefs @ coefs)):
            for _ in range(2):
                residual = family.slopes(store.combine(slots, coefs))[0] / family.total
                coefs = coefs + whitening @ (store.values @ residual)[slots] @ whitening
            deviance = family.deviance(store.combine(slots, coefs))
        return Estimate(*columns, whitening / family.total**0.5, coefs, 0.0, deviance)

    X, lifted = whitening @ store.values[slots], family.lifted(whitening)
    guess = np.zeros(len(lifted)), family.start()
    if near is not None and near.runaway is None:
        share, bar = problem.design.share, problem.start_deviance
        closer = (X @ (family.net(near.eta) * share).T).ravel(), float(np.mean(near.eta @ share))
        guess = closer if family.deviance(family.linear(closer[0], X) + closer[1]) < bar else guess
    fit = newton(family, X, *guess)
    deviance, runaway = family.deviance(fit.eta), None if fit.runaway is None else fit.runaway @ lifted
    root, coefs = fit.root @ lifted, fit.coefs @ lifted
    return Estimate(*columns, root, coefs, fit.intercept, deviance, fit.eta, runaway, fit.converged)


def _rescued(problem: Problem, slots: Ints, whitening: Floats) -> Floats:
    """Add the directions that only look aliased in the Gram matrix, which squares their small size."""
    share, values = problem.design.share, problem.store.values
    directions = np.linalg.qr(whitening.T, mode="complete")[0][:, len(whitening) :].T
    for _ in range(2):
        columns = np.array([problem.store.combine(slots, each) for each in directions])
        directions = directions - ((columns * share) @ values.T)[:, slots] @ whitening.T @ whitening
    # As in R's lm, a column is aliased when less than 1e-7 of its length is its own.
    return np.vstack([whitening, inverse_root((columns * share) @ columns.T, 1e-14) @ directions])


def refitted_step(estimate: Estimate, criteria: Criteria, **details: Any) -> Step:
    """The step of an unpenalised fit. A separated model is scored by its limit, with finite coefficients."""
    family = estimate.problem.family
    coefs, intercept, deviance, separated = estimate.coefs, estimate.intercept, estimate.deviance, []
    eta = estimate.linear
    if estimate.runaway is not None:
        coefs, intercept = finite_fit(family, X := estimate.whitened(), estimate.problem.policy.prior_spread)
        eta, coefs = family.linear(coefs, X) + intercept, coefs @ family.lifted(estimate.whitening)
        deviance = family.deviance(eta)
        growth = sum_by_block(estimate.runaway**2, estimate.starts)
        separated = [estimate.terms[i] for i in np.argsort(-growth) if growth[i] > 0.1 * growth.max()]
    return Step.of(
        *(family, estimate.terms, coefs, intercept, deviance),
        rank=estimate.rank,
        scores=criteria.scores(estimate.misfit, estimate.model, estimate.rank),
        dispersion=estimate.dispersion,
        separated=tuple(separated),
        ancillary=() if eta is None else family.ancillary(eta),
        converged=estimate.converged,
        **details,
    )
