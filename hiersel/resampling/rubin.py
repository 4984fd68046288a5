"""Rubin's rules: one model's estimates and tests, from its fits to several imputations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from hiersel.arrays import Floats
from hiersel.resampling.estimation import Coefficient, Fitted
from hiersel.resampling.sandwich import UNTESTABLE, Test
from hiersel.search.algebra import inverse_root, unit_scale
from hiersel.terms.marginality import Term


def pooled_test(estimates: Floats, covariances: Floats, error_df: float) -> tuple[Floats, Floats, Test]:
    """The mean of the rows of `estimates`, its variances, and the test that it is zero.

    That is the D₁ of Li, Raghunathan and Rubin, with Barnard and Rubin's degrees of freedom. `error_df` are
    those of complete data.
    """
    m, mean, within = len(estimates), estimates.mean(axis=0), covariances.mean(axis=0)
    between = (1 + 1 / m) * np.atleast_2d(np.cov(estimates.T))
    scale = unit_scale(within.diagonal())
    root = inverse_root(within * scale * scale[:, None]) * scale
    if not (k := len(root)):
        return mean, mean * np.nan, UNTESTABLE
    rise = float(np.trace(root @ between @ root.T)) / k
    lost = rise / (1 + rise)
    df = 1 / (lost**2 / (k * (m - 1)) + (error_df + 3) / ((error_df + 1) * error_df * (1 - lost)))
    statistic = np.sum((root @ mean) ** 2) / (k * (1 + rise))
    return mean, (within + between).diagonal(), Test(k, df, float(fdtrc(k, df, statistic)))


@dataclass(frozen=True, eq=False)
class Pooled:
    """Answers as one `Fitted` does. What some imputation cannot test is not tested."""

    fits: Sequence[Fitted]

    @property
    def is_separated(self) -> bool:
        return any(fit.is_separated for fit in self.fits)

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.fits)

    def _pool(self, places: Sequence[int], tests: Sequence[Test]) -> tuple[Floats, Floats, Test]:
        if any(test.df < len(places) for test in tests):
            return np.full(len(places), np.nan), np.full(len(places), np.nan), UNTESTABLE
        estimates, covariances = map(np.array, zip(*(fit.raw(places) for fit in self.fits)))
        return pooled_test(estimates, covariances, float(np.mean([test.error_df for test in tests])))

    def test_term(self, term: Term) -> Test:
        return self._pool(self.fits[0].columns_of[term], [fit.test_term(term) for fit in self.fits])[2]

    def test_variable(self, j: int) -> Test:
        return self._pool(self.fits[0].places_of(j), [fit.test_variable(j) for fit in self.fits])[2]

    def coefficients(self, term: Term) -> list[Coefficient]:
        found = []
        for place, own in zip(
            self.fits[0].columns_of[term], zip(*(fit.coefficients(term) for fit in self.fits))
        ):
            mean, variance, test = self._pool([place], [each.test for each in own])
            found.append(Coefficient(own[0].name, float(mean[0]), float(variance[0] ** 0.5), test))
        return found
