"""Sandwich tests and standard errors that allow for few rows, few groups and rare levels. Arrays only.

The covariance is Bell and McCaffrey's (HC2, or CR2 for groups), with Satterthwaite degrees of freedom.
A test of several coefficients inverts it, and is referred to Hotelling's T² (Pustejovsky and Tipton). That
would reject far too often when a factor has a level of a few rows. There the test is Rao and Scott's: the
model's own Wald statistic, referred to the distribution that the sandwich gives it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from hiersel.arrays import Floats, Ints

EXACT, NEGLIGIBLE = 1 - 1e-6, 1e-3
"""Leverages. A unit of the first is fitted exactly, so that its residual says nothing."""
STEADY = 0.21
"""A covariance is inverted only if each of its directions rests on five units or more, and if it has twice
as many degrees of freedom as entries. Short of that, simulated 5% tests reject in up to 9% of draws."""
SKEWED = (0.25, 0.6)
"""The mean of a few skewed values is low just when their spread is, so its own spread misleads. As the
estimate's skewness goes from the first of these to the second, its floor rises to half the model's."""
WIDE = 32
"""With more coefficients than this, exact degrees of freedom for each would cost more than the fit."""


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

    @classmethod
    def of(cls, roots: Floats) -> "_Units":
        """From roots of the information, as (units, rows, coefficients)."""
        if roots.shape[1] == 1:
            lengths = np.sqrt(np.einsum("umd,umd->um", roots, roots))
            return cls(roots / np.where(lengths > 0, lengths, 1)[:, :, None], lengths**2)
        _, lengths, directions = np.linalg.svd(roots, full_matrices=False)
        return cls(directions, lengths**2)

    @property
    def inflation(self) -> Floats:
        """What undoes the shrinking of the residuals by the fit."""
        return np.where(self.leverages < EXACT, 1 - self.leverages, 1) ** -0.5


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The covariance of coefficients whose information is the identity.

    `influence` has a row for each unit, and `blind` spans the directions that rest on one unit alone. No
    variance is below `least`. `noise` is the variance that the model itself gives every direction, and
    `skewness` is that of the residuals. The degrees of freedom, which take the model to be right, are
    multiplied by `df_share`.
    """

    influence: Floats
    blind: Floats
    stacks: list[_Units]
    least: float = 0.0
    noise: float = 0.0
    skewness: float = 0.0
    df_share: float = 1.0

    @classmethod
    def of(cls, scores: Floats, roots: Floats, units: Ints) -> "Sandwich":
        """From the results of `Family.by_row`, and the number of each row's unit.

        A row may have several roots, each `len(units)` columns after the last.
        """
        d, layers = len(scores), np.arange(0, roots.shape[1], len(units))
        influence, blind, stacks = np.zeros((units.max() + 1, d)), np.zeros((d, d)), []
        for rows in _by_size(units):
            stacks.append(stack := _Units.of(roots.T[np.add.outer(rows, layers).reshape(len(rows), -1)]))
            total = scores.T[rows[:, 0]] if rows.shape[1] == 1 else scores.T[rows].sum(axis=1)
            growth = np.einsum("umd,ud->um", stack.directions, total) * (stack.inflation - 1)
            influence[units[rows[:, 0]]] = np.einsum("um,umd->ud", growth, stack.directions) + total
            exact = stack.directions[stack.leverages >= EXACT]
            blind += exact.T @ exact
        values, vectors = np.linalg.eigh(blind)
        return cls(influence, vectors[:, values > 1e-8].T, stacks)

    def given_residuals(self, g: Floats, h: Floats) -> "Sandwich":
        """With the `noise` and `skewness` of rows that have these slopes and curvatures."""
        if not (squares := float(np.sum(g * g))) > 0:
            return self
        skewness = float(np.mean((g / np.sqrt(squares / g.size)) ** 3))
        return replace(self, noise=squares / float(h.sum()), skewness=skewness)

    @cached_property
    def covariance(self) -> Floats:
        covariance = self.influence.T @ self.influence
        if not self.least:
            return covariance
        values, vectors = np.linalg.eigh(covariance)
        return vectors * np.maximum(values, self.least) @ vectors.T

    def _floor(self, df: Floats | float) -> Floats:
        """The least variance of an estimate that rests on so many rows."""
        return self.noise * np.interp(abs(self.skewness) / np.sqrt(df), SKEWED, (0, 0.5))

    def each(self, contrasts: Floats, extra: Floats | None = None) -> tuple[Floats, Floats]:
        """The variance of each contrast and its degrees of freedom, or NaN if it cannot be judged.

        `extra` is a further influence of each unit on each, as (contrasts, units).
        """
        lengths = np.linalg.norm(contrasts, axis=1)
        basis = contrasts / np.where(lengths > 0, lengths, 1)[:, None]
        known = (lengths > 0) & (np.linalg.norm(basis @ self.blind.T, axis=1) < 1e-6)
        df = np.full(len(basis), np.nan)
        if basis.shape[1] > WIDE:
            df[known] = self._least_df(basis[known])
        else:
            df[known] = [self._steadiness(row[None])[0] for row in basis[known]]
        df = np.maximum(df * self.df_share, 1)
        variances = np.maximum(np.sum(basis @ self.covariance * basis, axis=1), self._floor(df)) * lengths**2
        if extra is not None:
            variances += np.sum(extra * (extra + 2 * contrasts @ self.influence.T), axis=1)
        return np.maximum(variances, 1e-300), df

    def test(self, contrasts: Floats, coefs: Floats) -> Test:
        """Test that `contrasts @ coefs` is zero, in those directions that can be judged."""
        basis = orthogonal_part(contrasts, self.blind)
        if not (q := len(basis)):
            return UNTESTABLE
        parts = basis @ coefs
        if q == 1:
            (variance,), (error_df,) = self.each(basis)
            return Test(1, float(error_df), float(fdtrc(1, error_df, parts[0] ** 2 / variance)))
        variances, turn = np.linalg.eigh(basis @ self.covariance @ basis.T)
        pooled_df, wishart_df, largest_share = self._steadiness(basis)
        pooled_df, wishart_df = pooled_df * self.df_share, wishart_df * self.df_share
        variances = np.maximum(variances, max(1e-12 * variances[-1], self._floor(pooled_df / q), 1e-300))
        if largest_share <= STEADY and wishart_df >= q * (q + 1):
            df, error_df = float(q), wishart_df - q + 1
            statistic = np.mean((parts @ turn) ** 2 / variances) * error_df / wishart_df
        else:
            df = 1 / np.sum((variances / variances.sum()) ** 2)
            error_df, statistic = max(pooled_df * df / q, 1), parts @ parts / variances.sum()
        return Test(q, float(error_df), float(fdtrc(df, error_df, statistic)))

    def _least_df(self, basis: Floats) -> Floats:
        """A lower bound on each direction's degrees of freedom, which a one-way layout attains.

        It takes the units whose residuals are correlated to have equal shares.
        """
        total = np.zeros(len(basis))
        for stack in self.stacks:
            shares = np.tensordot(stack.directions, basis, (2, 1)) ** 2
            own, inflated = (
                np.einsum("umq,um->uq", shares, stack.leverages * each) for each in (1, stack.inflation**2)
            )
            total += np.einsum("uq,uq->q", own, inflated)
        return 1 / total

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
