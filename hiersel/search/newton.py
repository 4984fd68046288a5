"""The damped Newton loop behind every fit of a family that is not quadratic, with or without a penalty."""

from typing import NamedTuple, Protocol

import numpy as np

from hiersel.arrays import Floats
from hiersel.families.base import Family
from hiersel.search.algebra import inverse_root

MAX_ITERATIONS = 100
DAMPING = 1e-9
OVERFLOW = 600
LONG = 30
"""No step moves the linear predictor by more than this, or than its own range."""


class Penalty(Protocol):
    def value(self, coefs: Floats) -> float:
        """What is added to deviance / (2·total weight)."""

    def solve(self, hessian: Floats, slope: Floats, coefs: Floats, /) -> tuple[Floats, bool]:
        """The minimiser of a quadratic about `coefs` plus the penalty, and whether it was reached."""


class Optimum(NamedTuple):
    """Without a penalty, rootᵀ·root is the covariance, and `runaway` the direction of any separation."""

    coefs: Floats
    intercept: float
    eta: Floats
    root: Floats
    runaway: Floats | None
    converged: bool


def newton(
    family: Family, X: Floats, coefs: Floats, intercept: float, penalty: Penalty | None = None
) -> Optimum:
    """Minimise the deviance over the columns X, halving a step that does not lower it."""
    eta = family.linear(coefs, X) + intercept
    total, unit = family.total, family.overdispersion * family.total / family.rows

    def objective(eta: Floats, coefs: Floats) -> float:
        return family.deviance(eta) + (2 * total * penalty.value(coefs) if penalty else 0)

    value, local, root = objective(eta, coefs), family.quadratic(X, eta), X[:0]
    before, solved = 0.0, True
    for _ in range(MAX_ITERATIONS):
        if penalty:
            # A row that is fitted almost exactly gives no curvature, and a column of it alone would fly off.
            hessian = local.information / total
            hessian.flat[:: len(hessian) + 1] += DAMPING * local.h.sum() / total
            target, solved = penalty.solve(hessian, local.slope / total, coefs.copy())
        else:
            root = inverse_root(local.information, 1e-13 * max(local.information.max(initial=0), unit))
            target = coefs + root @ local.slope @ root
        step = target - coefs
        shift = local.shift - float(local.centre @ step) if family.has_intercept else 0.0
        change = family.linear(step, X) + shift
        reach, promised = np.abs(change).max(), float(np.vdot(local.g, change))
        size = 1.0 if reach < LONG else min(max(LONG, np.ptp(eta)) / reach, 1.0)
        # Under separation each step moves some rows by about one, however little it gains.
        if not penalty and reach > 0.5 and (promised < 1e-7 * unit or family.is_exact(value)):
            return Optimum(coefs, intercept, eta, root, step, True)
        while not (lower := objective(eta + size * change, coefs + size * step)) <= value + 1e-12 * (
            abs(value) + unit
        ):
            if size * reach < 1e-8:
                is_close = reach < 1e-3 if penalty else promised < 1e-6 * (value + unit)
                # Times in perfect order, some of them close, drive the risks beyond what a float can hold.
                if not penalty and not is_close and np.ptp(eta) > OVERFLOW:
                    return Optimum(coefs, intercept, eta, root, coefs, True)
                return Optimum(coefs, intercept, eta, root, None, solved and is_close)
            size /= 2
        coefs = target if size == 1 else coefs + size * step
        intercept, eta = intercept + size * shift, eta + size * change
        # With an old curvature, steps shrink by a steady ratio at worst, which tells how far the next would
        # go. An unpenalised term that separates the data never settles, but soon gains nothing more.
        is_spent = size == 1 and value - lower < 1e-14 * (abs(value) + 0.2 * total)
        is_spent |= reach > 0.1 and family.is_exact(lower)
        if (reach**2 < 1e-7 * max(before, 1e-7) or is_spent) if penalty else reach < 3e-5:
            return Optimum(coefs, intercept, eta, root, None, solved)
        is_brisk = penalty and size == 1 and (reach < 0.15 * before or not before)  # the curvature is dear
        local = local.moved(X, family.slopes(eta)[0]) if is_brisk else family.quadratic(X, eta)
        value, before = lower, reach
    # Times that a predictor puts in perfect order leave gaps that no finite coefficient closes.
    is_runaway = not penalty and reach > 0.5
    return Optimum(coefs, intercept, eta, root, step if is_runaway else None, is_runaway)
