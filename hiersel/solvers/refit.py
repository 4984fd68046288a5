"""The unpenalised fit of one model, and its record as a step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.criteria import Charges
from hiersel.design.columns import sum_by_block
from hiersel.families import Family, Gaussian
from hiersel.solvers.algebra import inverse_root
from hiersel.solvers.problem import Problem, Step
from hiersel.terms import Model, Term, in_order

MAX_ITERATIONS = 100


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fitted model. Its columns are the store's `slots`, with term i's from `starts[i]`.

    `whitening` makes those columns orthonormal, and `root` does so under the family's information: rootᵀ·root
    is the coefficients' covariance. Under separation all is as in the limit, and `runaway` is the direction
    in which the coefficients grow. `linear` is the linear predictor, if the fit needed it.
    """

    problem: Problem
    model: Model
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

    @property
    def rank(self) -> int:
        return len(self.whitening)

    @property
    def is_exact(self) -> bool:
        return self.problem.family.is_exact(self.deviance)

    @cached_property
    def eta(self) -> Floats:
        return self.problem.store.combine(self.slots, self.coefs) if self.linear is None else self.linear

    @cached_property
    def gradient(self) -> Floats:
        """The rows' slopes: weighted residuals."""
        return self.problem.family.slopes(self.eta)[0]

    @cached_property
    def misfit(self) -> float:
        return self.problem.family.misfit(self.deviance, self.linear)

    @cached_property
    def dispersion(self) -> float:
        return self.problem.family.dispersion(self.deviance, self.linear, self.rank)

    @cached_property
    def columns_of(self) -> dict[Term, range]:
        ends = self.starts.tolist()
        return dict(zip(self.terms, map(range, ends, ends[1:])))

    def misfit_change(self, change: Floats) -> Floats:
        """What changes in the deviance would do to the misfit."""
        return self.problem.family.misfit_change(self.deviance, change, max(self.dispersion, 1))


def refit(problem: Problem, model: Model, near: Estimate | None = None) -> Estimate:
    """Fit a model by maximum likelihood, starting from a similar one. Aliased columns share their effect."""
    store, family, terms = problem.store, problem.family, in_order(model)
    store.add(terms)
    slots, starts = store.slots(terms)
    whitening = inverse_root(store.gram.take(slots, axis=0).take(slots, axis=1))
    columns = problem, model, terms, slots, starts, whitening
    if isinstance(family, Gaussian):
        parts = whitening @ store.response[slots]
        coefs, deviance = parts @ whitening, family.null_deviance - family.total * float(parts @ parts)
        # The Gram matrix loses digits when the fit is close or the columns are nearly aliased.
        if deviance < 1e-5 * max(family.null_deviance, family.total * float(coefs @ coefs)):
            for _ in range(2):
                residual = problem.design.share * (family.y - store.combine(slots, coefs))
                coefs = coefs + whitening @ (store.values @ residual)[slots] @ whitening
            deviance = family.deviance(store.combine(slots, coefs))
        return Estimate(*columns, whitening / family.total**0.5, coefs, 0.0, deviance)

    X = whitening @ store.values[slots]
    fit = _newton(family, X, None if near is None or near.runaway is not None else near.eta)
    runaway = None if fit.runaway is None else fit.runaway @ whitening
    return Estimate(
        *columns, fit.root @ whitening, fit.coefs @ whitening, fit.intercept, fit.deviance, fit.eta, runaway,
        fit.converged,
    )  # fmt: skip


class _Newton(NamedTuple):
    coefs: Floats
    intercept: float
    eta: Floats
    deviance: float
    root: Floats
    runaway: Floats | None
    converged: bool


def _newton(family: Family, X: Floats, guess: Floats | None) -> _Newton:
    """Newton's method on orthonormal columns, halving a step that does not lower the deviance."""
    starts = [(np.zeros(len(X)), family.start())]
    if guess is not None:
        weighted = guess * family.weights / family.total
        starts.append((X @ weighted, float(weighted.sum())))
    deviance, coefs, intercept = min(
        ((family.deviance(b @ X + a), b, a) for b, a in starts), key=lambda s: s[0]
    )
    eta, unit = coefs @ X + intercept, family.total / len(family.y)
    for _ in range(MAX_ITERATIONS):
        local = family.quadratic(X, eta)
        root = inverse_root(local.information, 1e-13 * max(local.information.max(initial=0), unit))
        parts = root @ local.slope
        step = parts @ root
        shift = local.shift - float(local.centre @ step) if family.has_intercept else 0.0
        change = step @ X + shift
        reach, promised = np.abs(change).max(), float(local.g @ change)
        # Under separation each step moves some rows by about one, however little it gains.
        if reach > 0.5 and (promised < 1e-7 * unit or family.is_exact(deviance)):
            return _Newton(coefs, intercept, eta, deviance, root, step, True)
        size = 1.0
        while not (lower := family.deviance(eta + size * change)) <= deviance + 1e-11 * (
            abs(deviance) + unit
        ):
            if size * reach < 1e-7:
                return _Newton(
                    coefs, intercept, eta, deviance, root, None, promised < 1e-6 * (deviance + unit)
                )
            size /= 2
        coefs, intercept, eta, deviance = (
            coefs + size * step,
            intercept + size * shift,
            eta + size * change,
            lower,
        )
        if reach < 3e-5:
            return _Newton(coefs, intercept, eta, deviance, root, None, True)
    return _Newton(coefs, intercept, eta, deviance, root, None, False)


def _firth(estimate: Estimate) -> tuple[Floats, float, float]:
    """Coefficients, intercept and deviance under Jeffreys' prior, which keeps them finite."""
    from scipy.optimize import minimize

    family = estimate.problem.family
    X = estimate.whitening @ estimate.problem.store.values[estimate.slots]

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


def refitted_step(estimate: Estimate, charges: Charges, **details: Any) -> Step:
    """The step of an unpenalised fit. A separated model is scored by its limit, with Firth's coefficients."""
    family = estimate.problem.family
    coefs, intercept, deviance, separated = estimate.coefs, estimate.intercept, estimate.deviance, []
    if estimate.runaway is not None:
        coefs, intercept, deviance = _firth(estimate)
        growth = sum_by_block(estimate.runaway**2, estimate.starts)
        separated = [estimate.terms[i] for i in np.argsort(-growth) if growth[i] > 0.1 * growth.max()]
    return Step(
        estimate.terms,
        coefs,
        family.origin + intercept,
        deviance,
        family.log_likelihood(deviance),
        estimate.rank,
        charges.scores(estimate.misfit, estimate.model, estimate.rank),
        dispersion=estimate.dispersion,
        separated=tuple(separated),
        converged=estimate.converged,
        **details,
    )
