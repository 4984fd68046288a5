"""Empirical Bayes for any family: Newton's steps in the coefficients, by turns with steps in their prior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.families import Family
from hiersel.families.classes import contrasts
from hiersel.prediction.policy import Shrinkage
from hiersel.prediction.prior import Prior
from hiersel.prediction.ridge import Matrix, Posterior, Ridge

MAX_ROUNDS = 40
SETTLED = 0.2
"""A round that gains less log-likelihood than this is the last."""
WEIGHING_ROUND = 3


class Estimate(NamedTuple):
    """`coefs` and `eta` have a row for each of several linear predictors. The `wild` rows lost weight.

    `misfit` is −2·log marginal likelihood, up to a constant.
    """

    coefs: Floats
    intercept: float
    eta: Floats
    dfs: Floats
    correlation: float | None
    wild: Ints
    converged: bool
    misfit: float


def prior_scale(family: Family) -> float:
    """The variance that a link may be expected to have."""
    return max(family.null_deviance / family.total, 1e-200) if family.is_quadratic else 1.0


def estimate(
    family: Family,
    matrix: Matrix,
    prior: Prior,
    policy: Shrinkage,
    advance: Callable[[], None] = lambda: None,
    rounds: int | None = None,
) -> Estimate:
    """The posterior mode, under the variances that the Laplace approximation finds the most likely."""
    state = _State(family, matrix, prior)
    count, is_weighed = len(state.eta), not family.is_quadratic or matrix.groups is not None
    is_fixed, ridge = not is_weighed, None
    for turn in range(rounds or MAX_ROUNDS):
        posteriors, gain = [], 0.0
        for k in range(count):
            ridge = ridge if ridge and is_fixed else state.linearise(k)
            posteriors.append(state.solve(ridge))
            # When the rows are dear to read again, the prior takes more steps between the readings.
            for _ in range((MAX_ROUNDS if family.is_quadratic else 4) * (matrix.kept is None and count == 1)):
                is_settled, posteriors = state.learn(posteriors) < SETTLED, [state.solve(ridge)]
                if is_settled:
                    break
            gain += state.move(k, ridge, posteriors[-1])
        misfit = state.misfit(posteriors)
        is_close, gain = family.is_quadratic or gain < 10 * SETTLED, gain + state.learn(posteriors)
        advance()
        if not is_weighed and (turn == WEIGHING_ROUND or gain < SETTLED):
            is_weighed = True
            if ridge and state.weigh(ridge, posteriors[0], policy):
                ridge = None
                continue
        if gain < SETTLED or (state.dispersion == state.least and family.is_quadratic):
            break
    return state.result(posteriors, is_close, misfit)


class _State:
    """Several classes each have a link, so that none is special, and take their steps in turn."""

    def __init__(self, family: Family, matrix: Matrix, prior: Prior) -> None:
        self.family, self.matrix, self.prior = family, matrix, prior
        count = family.predictors + family.has_parts
        self.coefs = np.zeros((count, matrix.d))
        self.intercepts = np.full(count, family.start() if count == 1 else 0.0)
        self.eta = self.intercepts[:, None] + np.zeros(matrix.n)
        self.trust = np.ones(matrix.n)
        self.dispersion, self.least = family.overdispersion, family.least_dispersion
        if family.is_quadratic:
            self.dispersion, self.least = prior_scale(family) / 3, prior_scale(family) * 1e-12
        self.h = self._slopes(self.eta, 0)[1]
        self.ratios = np.full(count, 0.0 if matrix.groups is None else family.rows / self.h.sum())

    def _link(self, eta: Floats) -> Floats:
        return eta[0] if len(eta) == 1 else contrasts(len(eta)).T @ eta

    def _slopes(self, eta: Floats, k: int) -> tuple[Floats, Floats]:
        family, link = self.family, self._link(eta)
        g, h = family.slopes(link)[0], family.variances(link)
        if family.has_parts:
            chance = family.mean(link, family.ancillary(link))[k]
            g, h = contrasts(len(eta))[k] @ g, family.weights * chance * (1 - chance)
        return g, np.maximum(h, 1e-9 * h.mean() + 1e-200)

    def linearise(self, k: int) -> Ridge:
        g, self.h = self._slopes(self.eta, k)
        self.target = self.eta[k] + g / self.h
        return Ridge(self.matrix, self.target, self.h * self.trust, self.ratios[k])

    def solve(self, ridge: Ridge) -> Posterior:
        return ridge.solve(self.prior.variances / self.dispersion)

    def learn(self, posteriors: list[Posterior]) -> float:
        """Update the prior and any dispersion, and return what that gains."""
        dfs, before = self._dfs(posteriors), self.dispersion
        gain = self.prior.learn(np.sum([each.squares for each in posteriors], axis=0) / before, dfs)
        if self.least is None:
            return gain
        left = max(self.family.rows - 1 - dfs.sum(), 0.5)
        self.dispersion = max(posteriors[0].rss / left, self.least, before / 100)
        return gain + left * np.log(self.dispersion / before) ** 2 / 4

    def _dfs(self, posteriors: list[Posterior]) -> Floats:
        return np.mean([each.dfs for each in posteriors], axis=0) * self.family.predictors

    def move(self, k: int, ridge: Ridge, posterior: Posterior) -> float:
        """Step towards a solution as far as helps, and return the gain. A quadratic loss needs no search."""
        proposal = self.matrix.times(posterior.coefs) + posterior.intercept
        old, size, gain = (self.coefs[k], self.intercepts[k], self.eta[k]), 1.0, 0.0
        new = posterior.coefs, posterior.intercept, proposal
        if not self.family.is_quadratic:
            start = self._objective(k, old[0], old[2])
            for size in 0.5 ** np.arange(30):
                coefs, _, eta = (a + size * (b - a) for a, b in zip(old, new))
                if (gain := (start - self._objective(k, coefs, eta)) / 2) >= 0:
                    break
        self.coefs[k], self.intercepts[k], self.eta[k] = (a + size * (b - a) for a, b in zip(old, new))
        return abs(gain) + (
            0 if self.matrix.groups is None else self._learn_groups(k, ridge, posterior, proposal)
        )

    def _objective(self, k: int, coefs: Floats, link: Floats) -> float:
        """With groups, less what their intercepts would gain: its slope is then that of Liang and Zeger."""
        eta = self.eta.copy()
        eta[k] = link
        deviance = self.family.deviance(self._link(eta))
        if (groups := self.matrix.groups) is not None:
            sums, totals = np.bincount(groups, self._slopes(eta, k)[0]), np.bincount(groups, self.h)
            deviance -= min(float(sums**2 @ (1 / (1 / self.ratios[k] + totals))), abs(deviance))
        return deviance / self.dispersion + float(coefs**2 @ (1 / self.prior.variances))

    def misfit(self, posteriors: list[Posterior]) -> float:
        family, first = self.family, posteriors[0]
        if family.is_quadratic:
            value = (first.rss + first.squares.sum()) / self.dispersion - family.repeats @ np.log(self.trust)
        else:
            value = self._objective(0, self.coefs[0], self.eta[0])
            value += float(np.sum(self.coefs[1:] ** 2 / self.prior.variances))
        if (groups := self.matrix.groups) is not None:
            value += np.log1p(self.ratios[-1] * np.bincount(groups, self.h)).sum() * family.predictors
        value += np.mean([each.log_determinant for each in posteriors]) * family.predictors
        return float(value + (family.rows - 1) * np.log(self.dispersion))

    def _learn_groups(self, k: int, ridge: Ridge, posterior: Posterior, fitted: Floats) -> float:
        """MacKay's update of the variance of the random intercepts."""
        groups, ratio = self.matrix.groups, self.ratios[k]
        assert groups is not None
        totals = np.bincount(groups, self.h)
        weights = totals / (1 + ratio * totals)
        intercepts = ratio * weights * np.bincount(groups, self.h * (self.target - fitted)) / totals
        variances = 1 / weights.sum() + (0 if ridge.between is None else posterior.variance(ridge.between))
        df = max(float(ratio * weights @ (1 - weights * variances)), 1e-9)
        unit = self.family.rows / self.h.sum()
        self.ratios[k] = np.clip(intercepts @ intercepts / self.dispersion / df, 1e-4 * unit, 1e6 * unit)
        return df * np.log(self.ratios[k] / ratio) ** 2 / 4

    def weigh(self, ridge: Ridge, posterior: Posterior, policy: Shrinkage) -> bool:
        """Take weight from the rows with wild residuals, and say if there are any."""
        family, X, leverage = self.family, self.matrix.kept, np.zeros(1)
        own = self.h / family.repeats
        if X is not None and self.matrix.n < 20 * self.matrix.d:
            leverage = own * posterior.variance(X - ridge.centre[:, None])
        sizes = np.abs(self.target - self.eta[0]) * np.sqrt(own / np.maximum(1 - leverage, 1e-3))
        limit = policy.wild_residual * max(family.rows**0.5 / 16, 1) * (family.repeats @ sizes) / family.rows
        if not (is_wild := sizes > max(limit, 1e-4 * prior_scale(family) ** 0.5)).any():
            return False
        self.trust[is_wild] = (limit / sizes[is_wild]) ** 2
        return True

    def result(self, posteriors: list[Posterior], converged: bool, misfit: float) -> Estimate:
        family, intercept = self.family, 0.0 if self.family.has_parts else float(self.intercepts[0])
        eta = self._link(self.eta - self.intercepts[:, None])
        if family.is_quadratic:  # the wild rows count in the mean
            intercept = float((family.y - eta) @ family.weights) / family.total
        elif not (family.has_intercept or family.has_parts):
            intercept = -float(eta @ family.weights) / family.total
        between = float(self.ratios.mean() * self.h.sum() / family.rows)
        return Estimate(
            self._link(self.coefs),
            intercept,
            eta + intercept,
            self._dfs(posteriors),
            between / (1 + between) * (family.groups.count < family.rows) if family.groups else None,
            np.flatnonzero(self.trust < 1),
            converged,
            misfit,
        )
