"""Finite coefficients for a model whose maximum-likelihood ones are infinite."""

from typing import NamedTuple

import numpy as np

from hiersel.arrays import Floats
from hiersel.families import Family
from hiersel.search.newton import newton


def finite_fit(family: Family, X: Floats, prior_spread: float) -> tuple[Floats, float]:
    """The coefficients of orthonormal columns, and the intercept: Firth's, or else under a normal prior."""
    if family.has_firth:
        return _firth(family, X)
    prior = _Ridge(family.overdispersion / (prior_spread**2 * family.total))
    return newton(family, X, np.zeros(len(X) * family.predictors), family.start(), prior)[:2]


class _Ridge(NamedTuple):
    weight: float

    def value(self, coefs: Floats) -> float:
        return self.weight * float(coefs @ coefs) / 2

    def solve(self, hessian: Floats, slope: Floats, coefs: Floats, /) -> tuple[Floats, bool]:
        return coefs + np.linalg.solve(
            hessian + self.weight * np.eye(len(coefs)), slope - self.weight * coefs
        ), True


def _firth(family: Family, X: Floats) -> tuple[Floats, float]:
    """The mode under Jeffreys' prior."""
    from scipy.optimize import minimize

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
    return point[1:], float(point[0])
