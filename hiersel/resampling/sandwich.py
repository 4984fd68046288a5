"""Sandwich tests and standard errors that allow for few rows, few groups and rare levels. Arrays only.

The covariance is Bell and McCaffrey's (HC2, or CR2 for groups), with Satterthwaite degrees of freedom.
A test of several coefficients is Rao and Scott's: the model's own Wald statistic, referred to the
distribution that the sandwich gives it. Inverting the sandwich instead would reject far too often when
a factor has a level of a few rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from hiersel.arrays import Floats, Ints
from hiersel.families import Cox, Family

EXACT = 1e-8
"""A unit whose leverage is this near one is fitted exactly, and its residual says nothing."""
POWER = 0.5


class Test(NamedTuple):
    """`df` counts the contrasts that the data can test. `error_df` is the F or t distribution's own."""

    df: int
    error_df: float
    p_value: float


UNTESTABLE = Test(0, np.nan, np.nan)


class _ScoredCox(Cox):
    def by_row(self, X: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The score residuals, and each row's departure from its risk sets, weighted by its curvature."""
        _, risk, totals = self._risk(eta)
        means, expected = self._risk_means(X, risk, totals), self.slopes(eta)[1]
        departures = X * expected - self._spread(means, risk, totals)
        at_death = np.add.reduceat(means, self.firsts, axis=1) / np.bincount(self.tie)
        scores, died = -departures, self.order[self.deaths]
        scores[:, died] += self.events[died] * (X[:, died] - at_death[:, self.tie])
        return scores, departures / np.sqrt(expected)


def by_row(family: Family, X: Floats, eta: Floats) -> tuple[Floats, Floats]:
    """For columns X, as (d, n): each row's part of the score, and a root of its part of the information."""
    if isinstance(family, Cox):
        return _ScoredCox(family.response).by_row(X, eta)
    g, h = family.slopes(eta)
    return X * g, X * np.sqrt(h)


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The covariance of coefficients whose information is the identity.

    `blind` spans the directions that rest on one unit alone. `reach` has a stack (units, m, d) for
    each size of unit: its length along a direction says how much of the estimated variance the unit decides.
    """

    covariance: Floats
    blind: Floats
    reach: list[Floats]
    units: int

    @classmethod
    def of(cls, scores: Floats, roots: Floats, units: Ints) -> "Sandwich":
        """From the results of `by_row`, and the number of each row's unit."""
        d = len(scores)
        covariance, blind, reach = np.zeros((d, d)), np.zeros((d, d)), []
        for rows in _by_size(units):
            _, lengths, directions = np.linalg.svd(roots.T[rows], full_matrices=False)
            is_exact = 1 - lengths**2 < EXACT
            spare = np.where(is_exact, 1, 1 - lengths**2)
            total = scores.T[rows].sum(axis=1)
            along = np.einsum("umd,ud->um", directions, total)
            total += np.einsum("um,umd->ud", along * (spare**-POWER - 1), directions)
            covariance += total.T @ total
            blind += directions[is_exact].T @ directions[is_exact]
            # Residuals are tied to their neighbours', most of all in a cell of two rows. With this factor a
            # cell of m rows has m − 1 degrees of freedom.
            reach.append(directions * (lengths * np.maximum(spare, 0.5) ** -0.25)[:, :, None])
        values, vectors = np.linalg.eigh(blind)
        return cls(covariance, vectors[:, values > EXACT].T, reach, len(np.unique(units)))

    def test(self, contrasts: Floats, coefs: Floats) -> Test:
        """Test that `contrasts @ coefs` is zero, in those directions that can be judged."""
        basis = orthogonal_part(contrasts, self.blind)
        if not len(basis):
            return UNTESTABLE
        covariance, q = basis @ self.covariance @ basis.T, len(basis)
        total = max(float(np.trace(covariance)), 1e-150)
        effective = max(float(np.sum((covariance / total) ** 2)), 1 / q) ** -1
        noise = 0.0
        for stack in self.reach:
            part = (stack.reshape(-1, stack.shape[2]) @ basis.T).reshape(*stack.shape[:2], q)
            noise += float(np.sum(np.einsum("uaq,ubq->uab", part, part) ** 2))
        error_df = float(np.clip(effective * q / noise, 1, effective * max(self.units - 1, 1)))
        statistic = float(np.sum((basis @ coefs) ** 2)) / total
        return Test(q, error_df, float(fdtrc(effective, error_df, statistic)))


def orthogonal_part(rows: Floats, others: Floats) -> Floats:
    """An orthonormal basis of the combinations of `rows` that are orthogonal to the orthonormal `others`."""
    if not len(rows):
        return rows
    basis = np.linalg.qr(rows.T)[0].T
    if not len(others):
        return basis
    turns, cosines, _ = np.linalg.svd(basis @ others.T)
    return turns[:, np.count_nonzero(cosines > 1e-6) :].T @ basis


def _by_size(units: Ints) -> Iterator[Ints]:
    """The rows of all the units of each size, as (units, size)."""
    sizes = np.bincount(units)[units]
    order = np.lexsort((units, sizes))
    for rows in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
        yield rows.reshape(-1, sizes[rows[0]])
