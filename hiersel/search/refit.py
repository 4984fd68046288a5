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
from hiersel.terms.marginality import Term, TermSet, in_order


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fitted model. Its columns are the store's `slots`, with term i's from `starts[i]`.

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
        return len(self.whitening)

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
        """The rows' slopes: weighted residuals."""
        return self.problem.family.slopes(self.eta)[0] if self.tamed is None else self.tamed

    def with_tame_residuals(self) -> "Estimate":
        """The estimate whose `gradient` has its outliers clipped, for proposing terms that are not theirs."""
        family, values = self.problem.family, self.problem.store.values
        if family.groups:  # clipping would leave something in each group's total
            return self
        g, h = family.slopes(self.eta)
        limits = self.problem.policy.residual_limit * np.sqrt(h * family.repeats * self.noise)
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
    columns = problem, model, terms, slots, starts, whitening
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

    X, guesses = whitening @ store.values[slots], [(np.zeros(len(whitening)), family.start())]
    if near is not None and near.runaway is None:
        share = problem.design.share
        guesses.append((X @ (family.net(near.eta) * share), float(near.eta @ share)))
    fit = newton(family, X, *min(guesses, key=lambda start: family.deviance(start[0] @ X + start[1])))
    deviance = family.deviance(fit.eta)
    runaway = None if fit.runaway is None else fit.runaway @ whitening
    return Estimate(
        *columns, fit.root @ whitening, fit.coefs @ whitening, fit.intercept, deviance, fit.eta, runaway,
        fit.converged,
    )  # fmt: skip


def _rescued(problem: Problem, slots: Ints, whitening: Floats) -> Floats:
    """Add the directions that only look aliased in the Gram matrix, which squares their small size."""
    share, values = problem.design.share, problem.store.values
    directions = np.linalg.qr(whitening.T, mode="complete")[0][:, len(whitening) :].T
    for _ in range(2):
        columns = np.array([problem.store.combine(slots, each) for each in directions])
        directions = directions - ((columns * share) @ values.T)[:, slots] @ whitening.T @ whitening
    # As in R's lm, a column is aliased when less than 1e-7 of its length is its own.
    return np.vstack([whitening, inverse_root((columns * share) @ columns.T, 1e-14) @ directions])


def _firth(estimate: Estimate) -> tuple[Floats, float, float]:
    """Coefficients, intercept and deviance under Jeffreys' prior, which keeps them finite."""
    from scipy.optimize import minimize

    family = estimate.problem.family
    X = estimate.whitened()

    def objective(point: Floats) -> tuple[float, Floats]:
        eta = point[1:] @ X + point[0]
        local = family.quadratic(X, eta)
        values, vectors = np.linalg.eigh(local.information)
        values = np.maximum(values, 1e-12 * values.max(initial=0) + 1e-200)
        whitened = (vectors / np.sqrt(values)).T @ (X - local.centre[:, None])
        g = local.g + family.firth(whitened, eta, local.h)
        log_det = np.log(values).sum() + family.has_intercept * np.log(local.h.sum())
        return (family.deviance(eta) - log_det) / 2, -np.append(family.has_intercept * g.sum(), X @ g)

    start = np.append(family.start(), np.zeros(len(X)))
    options = {"ftol": 1e-15, "gtol": 1e-8, "maxcor": 50, "maxiter": 1000}
    point = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    return point[1:] @ estimate.whitening, float(point[0]), family.deviance(point[1:] @ X + point[0])


def refitted_step(estimate: Estimate, criteria: Criteria, **details: Any) -> Step:
    """The step of an unpenalised fit. A separated model is scored by its limit, with Firth's coefficients."""
    family = estimate.problem.family
    coefs, intercept, deviance, separated = estimate.coefs, estimate.intercept, estimate.deviance, []
    if estimate.runaway is not None:
        coefs, intercept, deviance = _firth(estimate)
        growth = sum_by_block(estimate.runaway**2, estimate.starts)
        separated = [estimate.terms[i] for i in np.argsort(-growth) if growth[i] > 0.1 * growth.max()]
    return Step.of(
        *(family, estimate.terms, coefs, intercept, deviance),
        rank=estimate.rank,
        scores=criteria.scores(estimate.misfit, estimate.model, estimate.rank),
        dispersion=estimate.dispersion,
        separated=tuple(separated),
        converged=estimate.converged,
        **details,
    )
