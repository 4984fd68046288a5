"""Sandwich tests and standard errors that allow for few rows, few groups and rare levels. Arrays only.

The covariance is Bell and McCaffrey's (HC2, or CR2 for groups), with Satterthwaite degrees of freedom.
A test of several coefficients inverts it, and is referred to Hotelling's T² (Pustejovsky and Tipton). That
would reject far too often when a factor has a level of a few rows. There the test is Rao and Scott's: the
model's own Wald statistic, referred to the distribution that the sandwich gives it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from hiersel.arrays import Floats, Ints

EXACT, NEGLIGIBLE = 1 - 1e-6, 1e-3
"""Leverages. A unit of the first is fitted exactly, so that its residual says nothing."""
STEADY = 0.21
"""A covariance is inverted only if each of its directions rests on five units or more, and if it has twice
as many degrees of freedom as entries. Short of that, simulated 5% tests reject in up to 9% of draws."""


class Test(NamedTuple):
    """`df` counts the contrasts that the data can test. `error_df` is the F or t distribution's own."""

    df: int
    error_df: float
    p_value: float


UNTESTABLE = Test(0, np.nan, np.nan)


class _Units(NamedTuple):
    """Units of one size. The information of each has the eigenvectors `directions` and values `leverages`."""

    directions: Floats
    leverages: Floats

    @property
    def inflation(self) -> Floats:
        """What undoes the shrinking of the residuals by the fit."""
        return np.where(self.leverages < EXACT, 1 - self.leverages, 1) ** -0.5


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The covariance of coefficients whose information is the identity.

    `blind` spans the directions that rest on one unit alone.
    """

    covariance: Floats
    blind: Floats
    stacks: list[_Units]

    @classmethod
    def of(cls, scores: Floats, roots: Floats, units: Ints) -> "Sandwich":
        """From the results of `Family.by_row`, and the number of each row's unit."""
        d = len(scores)
        covariance, blind, stacks = np.zeros((d, d)), np.zeros((d, d)), []
        for rows in _by_size(units):
            _, lengths, directions = np.linalg.svd(roots.T[rows], full_matrices=False)
            stacks.append(stack := _Units(directions, lengths**2))
            total = scores.T[rows].sum(axis=1)
            growth = np.einsum("umd,ud->um", directions, total) * (stack.inflation - 1)
            total += np.einsum("um,umd->ud", growth, directions)
            covariance += total.T @ total
            exact = directions[stack.leverages >= EXACT]
            blind += exact.T @ exact
        values, vectors = np.linalg.eigh(blind)
        return cls(covariance, vectors[:, values > 1e-8].T, stacks)

    def test(self, contrasts: Floats, coefs: Floats) -> Test:
        """Test that `contrasts @ coefs` is zero, in those directions that can be judged."""
        basis = orthogonal_part(contrasts, self.blind)
        if not len(basis):
            return UNTESTABLE
        covariance, parts, q = basis @ self.covariance @ basis.T, basis @ coefs, len(basis)
        variances, turn = np.linalg.eigh(covariance)
        variances = np.maximum(variances, max(1e-12 * variances[-1], 1e-300))
        pooled_df, wishart_df, largest_share = self._steadiness(basis)
        if largest_share <= STEADY and wishart_df >= q * (q + 1):
            df, error_df = float(q), wishart_df - q + 1
            statistic = np.mean((parts @ turn) ** 2 / variances) * error_df / wishart_df
        else:
            df = 1 / np.sum((variances / variances.sum()) ** 2)
            error_df, statistic = max(pooled_df * df / q, 1), parts @ parts / variances.sum()
        return Test(q, float(error_df), float(fdtrc(df, error_df, statistic)))

    def _steadiness(self, basis: Floats) -> tuple[float, float, float]:
        """How well the covariance is known over an orthonormal basis C, if the model is right.

        That is the degrees of freedom of its trace and of the matrix, and the largest share that one unit has
        of the information in any direction. With Sᵢ the information of unit i and Fᵢ = Sᵢ(I − Sᵢ)^−½·Cᵀ, the
        trace has variance 2Σ‖C·Sᵢ·Cᵀ‖² + 2Σ_{i≠j}‖FᵢᵀFⱼ‖². The second sum, for the correlation of the
        residuals, leaves out units of negligible leverage.
        """
        squares = traces = repeated = largest = 0.0
        crossed, q = np.zeros_like(self.covariance), len(basis)
        for stack in self.stacks:
            parts = np.tensordot(stack.directions, basis, (2, 1))
            shares = np.linalg.eigvalsh(_outer(parts * np.sqrt(stack.leverages)[:, :, None]))
            squares += float(np.sum(shares**2))
            traces += float(np.sum(shares.sum(axis=1) ** 2))
            largest = max(largest, float(shares.max()))
            tied = stack.leverages[:, 0] > NEGLIGIBLE
            own = _outer(parts[tied] * (stack.leverages * stack.inflation)[tied, :, None])
            crossed += np.tensordot(stack.directions[tied], own @ stack.directions[tied], ((0, 1), (0, 1)))
            repeated += float(np.sum(own**2))
        total = squares + max(float(np.sum(crossed**2)) - repeated, 0)
        return q * q / total, q * (q + 1) / (total * (1 + traces / squares)), largest


def _outer(stack: Floats) -> Floats:
    return np.einsum("uaq,ubq->uab", stack, stack)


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
