"""Rubin's rules: one model's estimates and tests, from its fits to several imputations."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from hiersel.arrays import Floats, Ints
from hiersel.data.sample import Sample
from hiersel.data.variables import Variable
from hiersel.model.contrasts import Question
from hiersel.model.model import Model
from hiersel.resampling.estimation import Estimates, Fitted, estimate, with_quantiles
from hiersel.resampling.sandwich import UNTESTABLE, Test
from hiersel.search.algebra import inverse_root, unit_scale
from hiersel.terms.marginality import Term, in_order, variables_in, with_ancestors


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


def pooled_estimates(each: Sequence[Estimates]) -> Estimates:
    if len(each) == 1:
        return each[0]
    values, variances, df = np.array(each).transpose(1, 2, 0)
    found = np.full((3, len(values)), np.nan)
    for i in np.flatnonzero(~np.isnan(values).any(axis=1)):
        mean, variance, test = pooled_test(values[i, :, None], variances[i, :, None, None], df[i].mean())
        found[:, i] = mean[0], variance[0], test.error_df
    return Estimates(*found)


@dataclass(frozen=True, eq=False)
class Pooled:
    """Answers as a `Fitted` does, from one or more. What some imputation cannot test is not tested."""

    fits: Sequence[Fitted]

    @classmethod
    def of(
        cls, sample: Sample, variables: Mapping[int, Variable], terms: Collection[Term], rows: Ints
    ) -> "Pooled | None":
        """Some terms and their parents, on those of some rows that have their variables, if they suffice.

        Without its parents a product would be tested at one arbitrary centring.
        """
        rows = rows[sample.complete(variables_in(terms))[rows]]
        if not terms or not sample.family.can_fit(rows):
            return None
        whole, part = in_order(with_ancestors(terms)), sample.take(rows)
        return cls([estimate(each, variables, whole, part.units, part) for each in (part, *part.imputations)])

    @property
    def first(self) -> Fitted:
        return self.fits[0]

    @property
    def is_separated(self) -> bool:
        return any(fit.regression.is_separated for fit in self.fits)

    @property
    def converged(self) -> bool:
        return all(fit.regression.converged for fit in self.fits)

    def _test(self, places: Sequence[int], tests: Sequence[Test]) -> Test:
        if len(tests) == 1:
            return tests[0]
        if any(test.df < len(places) for test in tests):
            return UNTESTABLE
        estimates, covariances = map(np.array, zip(*(fit.raw(places) for fit in self.fits)))
        return pooled_test(estimates, covariances, float(np.mean([test.error_df for test in tests])))[2]

    def test_term(self, term: Term) -> Test:
        return self._test(self.first.places(term), [fit.test_term(term) for fit in self.fits])

    def test_variable(self, j: int) -> Test:
        return self._test(self.first.places_of(j), [fit.test_variable(j) for fit in self.fits])

    def coefficients(self, term: Term) -> Estimates:
        return pooled_estimates([fit.coefficients(term) for fit in self.fits])

    def effects(self, question: Question, data: object = None) -> Estimates:
        return pooled_estimates([fit.effects(question, data) for fit in self.fits])

    def link(self, standard: Mapping[int, Floats], n: int) -> Estimates:
        """At variables that are standardised as in the first imputation."""
        return pooled_estimates([fit.link(self._recoded(standard, fit), n) for fit in self.fits])

    def _recoded(self, standard: Mapping[int, Floats], fit: Fitted) -> Mapping[int, Floats]:
        old, new = self.first.model.coding.bases, fit.model.coding.bases
        return standard if new is old else {j: new[j,].apply(old[j,].restore(standard[j])) for j in standard}

    def reporting(self, terms: Collection[Term]) -> "Pooled":
        return Pooled([fit.reporting(terms) for fit in self.fits])

    def model(self) -> Model:
        """With its covariance, and in the coding of the first imputation."""
        first, coefs, covariances = self.first, [], []
        for fit in self.fits:
            turn = np.eye(len(fit.to_raw)) if fit is first else np.linalg.solve(first.to_raw, fit.to_raw)
            rows = turn @ fit.regression.to_turned
            coefs.append(turn @ fit.model.coefs)
            covariances.append(rows @ fit.regression.sandwich.covariance @ rows.T)
        between = (1 + 1 / len(coefs)) * np.cov(np.transpose(coefs)) if len(coefs) > 1 else 0
        coding = with_quantiles(first.model.coding, first.sample)
        model = replace(first.model, coding=coding, coefs=np.mean(coefs, axis=0), intercept=0.0)
        middle = {j: np.zeros((len(block), 1)) for j, block in first.standard.items()}
        links = [fit.model.link(self._recoded(middle, fit), 1) for fit in self.fits]
        level = np.mean(links - model.link(middle, 1), axis=0).ravel()
        ancillary = np.mean([fit.model.ancillary for fit in self.fits], axis=0)
        if model.family.has_parts:
            level, ancillary = np.zeros(1), ancillary + level
        covariance = np.mean(covariances, axis=0) + between
        return replace(model, intercept=level.item(), covariance=covariance, ancillary=tuple(ancillary))
