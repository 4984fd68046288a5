"""The search of grouped rows: random intercepts guide it, and the ordinary fit is reported."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Floats, pieces
from hiersel.families import Family
from hiersel.families.groups import Groups
from hiersel.families.mixed import RandomIntercepts, shrunk_means
from hiersel.search.algebra import inverse_root
from hiersel.search.dispersion import pilot_search, with_overdispersion
from hiersel.search.problem import Problem, Step
from hiersel.search.refit import Estimate, refit, refitted_step
from hiersel.terms.marginality import TermSet

MAX_PILOTS, MAX_ITERATIONS = 3, 25
SETTLED, SAME_RIDGE = 0.05, 1.5
"""The change in the linear predictor at which a fit ends, and the ratio within which two ridges are alike."""


def with_random_intercepts(problem: Problem) -> Problem:
    """The problem whose family has a random intercept for each group, if the rows can show one.

    Their variance is that left by a pilot search, which is repeated while the variance changes.
    """
    family, model = problem.family, problem.forced
    if not family.groups or family.groups.count == family.rows or family.predictors > 1:
        return with_overdispersion(problem)
    start = refit(problem, model)
    if start.is_exact:
        return problem
    mixed, eta = _fit(problem, model, start.eta if start.runaway is None else np.zeros(problem.design.n))
    straight = np.zeros_like(problem.curved)
    for _ in range(MAX_PILOTS):
        if (found := pilot_search(replace(problem, family=mixed, curved=straight), model)) == model:
            break
        before, model, (mixed, eta) = mixed, found, _fit(problem, found, eta)
        change = math.log(mixed.ridge / before.ridge), math.log(mixed.overdispersion / before.overdispersion)
        if max(map(abs, change)) < math.log(SAME_RIDGE):
            break
    return replace(problem, family=mixed)


def _fit(problem: Problem, model: TermSet, eta: Floats) -> tuple[RandomIntercepts, Floats]:
    """Breslow and Clayton's iteration from a linear predictor, which here includes the groups' intercepts."""
    family, groups, X = problem.family, problem.family.groups, refit(problem, model).whitened()
    assert groups is not None
    for _ in range(MAX_ITERATIONS):
        g, h = family.slopes(eta)[0], family.variances(eta)
        working = _Working.of(family, groups, np.vstack([X, eta + g / np.maximum(h, 1e-8 * h.mean())]), h)
        ridge = working.best_ridge()
        step = working.fitted(ridge) - eta
        eta = eta + (step if family.is_quadratic else np.sign(step) * np.log1p(np.abs(step)))
        if family.is_quadratic or h @ (step - h @ step / h.sum()) ** 2 < SETTLED**2 * h.sum():
            break
    overdispersion = 1.0 if family.is_quadratic else working.restricted(ridge)[1]
    return RandomIntercepts(family, family.frozen(eta), ridge, h.sum() / family.total, overdispersion), eta


class _Working(NamedTuple):
    """A linear mixed model. The last of its `columns` is the response, and `gram` has their products."""

    family: Family
    groups: Groups
    columns: Floats
    gram: Floats
    totals: Floats
    sizes: Floats

    @classmethod
    def of(cls, family: Family, groups: Groups, columns: Floats, h: Floats) -> "_Working":
        gram = np.zeros((len(columns), len(columns)))
        for rows in pieces(len(h), len(columns), 2**18):
            gram += (columns[:, rows] * h[rows]) @ columns[:, rows].T
        return cls(family, groups, columns, gram, groups.sums(columns, h), groups.sums(h))

    def _solved(self, ridge: float) -> tuple[Floats, Floats, float]:
        """The columns' information, their coefficients, and the penalised sum of squares."""
        net = self.gram - shrunk_means(self.totals, self.sizes, ridge) @ self.totals.T
        root = inverse_root(net[:-1, :-1], 1e-13 * self.sizes.sum())
        parts = root @ net[:-1, -1]
        return net[:-1, :-1], parts @ root, max(net[-1, -1] - parts @ parts, 1e-14 * self.gram[-1, -1])

    def restricted(self, ridge: float) -> tuple[float, float]:
        """−2 times the restricted log-likelihood, and the dispersion at which that is least."""
        family, (information, coefs, squares) = self.family, self._solved(ridge)
        df, dispersion = max(family.rows - len(coefs) - 1, 1), family.overdispersion
        if family.is_quadratic or family.least_dispersion is not None:
            dispersion = max(squares / df, family.least_dispersion or 0)
        spread = np.log1p(self.sizes / ridge).sum() + np.log(self.sizes @ (ridge / (self.sizes + ridge)))
        return spread + np.linalg.slogdet(information)[1] + squares / dispersion + df * math.log(
            dispersion
        ), dispersion

    def best_ridge(self) -> float:
        from scipy.optimize import minimize_scalar

        usual = float(self.sizes.mean())
        found = minimize_scalar(
            lambda power: self.restricted(usual * math.exp(power))[0],
            bounds=(-14, 8),
            method="bounded",
            options={"xatol": 0.05},
        )
        return usual * math.exp(found.x)

    def fitted(self, ridge: float) -> Floats:
        coefs = self._solved(ridge)[1]
        intercepts = shrunk_means(np.append(-coefs, 1) @ self.totals, self.sizes, ridge)
        return coefs @ self.columns[:-1] + intercepts[self.groups.codes]


def refitted_as(plain: Problem, steps: Sequence[Step]) -> list[Step]:
    """The steps of a search under random intercepts, with their own scores and the ordinary fits."""
    fits: dict[TermSet, Step] = {}
    near: Estimate | None = None
    for model in dict.fromkeys(frozenset(step.terms) for step in steps):
        fits[model] = refitted_step(near := refit(plain, model, near), plain.criteria())
    kept = ("scores", "lam", "move", "reasons", "eligible", "holds")
    return [
        replace(fits[frozenset(step.terms)], **{key: getattr(step, key) for key in kept}) for step in steps
    ]


def scored_as(mixed: Problem, steps: Sequence[Step]) -> list[Step]:
    """Ordinary steps with the scores of their terms under random intercepts. Far too large ones have none."""
    criteria, (times, more) = mixed.criteria(), mixed.policy.overgrowth
    best, near, scores = (math.inf, 0), None, {}
    for model in sorted(dict.fromkeys(frozenset(step.terms) for step in steps), key=len):
        if best[0] < math.inf and len(model) > times * best[1] + more:
            scores[model] = dict.fromkeys(steps[0].scores, math.inf)
            continue
        near = refit(mixed, model, near)
        scores[model] = criteria.scores(near.misfit, model, near.rank)
        best = min(best, (scores[model][mixed.criterion], len(model)))
    return [replace(step, scores=scores[frozenset(step.terms)]) for step in steps]
