"""Responses of several classes, ordered or not. Their deviance is −2·log-likelihood."""

import itertools
from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np
from scipy.linalg import helmert
from scipy.linalg.lapack import dpotrf, dpotrs
from scipy.special import expit, logit, softmax

from hiersel.arrays import Bools, Floats, Ints, pieces
from hiersel.errors import HierselError, listing
from hiersel.families.base import Quadratic
from hiersel.families.profiled import Point, Profiled
from hiersel.families.response import Level, Observed, Response

MAX_CLASSES = 50


class _Classes(Profiled):
    """`y` numbers each row's class from 0. The further parameters take the place of an intercept."""

    link, ratio = "logit", "odds"
    has_intercept, has_classes = False, True

    @classmethod
    def read(cls, observed: Observed, weights: Floats | None) -> Response:
        codes, levels = observed.classes()
        if len(levels) > MAX_CLASSES:
            raise HierselError(
                f"{observed.label} has {len(levels):,} different values, and family={cls.name!r} takes "
                f"{MAX_CLASSES} classes at most. Merge classes, or use a family for numbers."
            )
        return Response.of(codes.astype(float), weights, classes=levels)

    def __init__(self, response: Response) -> None:
        super().__init__(response)
        self.codes, self.classes = self.y.astype(np.intp), response.classes or ()
        self.sizes = self._by_class(self.weights)

    def _by_class(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values, len(self.classes)).astype(float, copy=False)

    def check(self, label: str) -> None:
        super().check(label)
        if lone := [repr(each) for each, rows in zip(self.classes, self._by_class(self.repeats)) if rows < 2]:
            raise HierselError(
                f"{label} has just one row of {listing(lone)}, which is too little to model a class. Merge "
                "it with another, or drop the row."
            )

    def strata(self) -> Ints:
        return self.codes

    def can_fit(self, rows: Ints) -> bool:
        return super().can_fit(rows) and len(np.unique(self.codes[rows])) == len(self.classes)

    @classmethod
    def axis(cls, response: str, classes: Sequence[Level] | None) -> str:
        return f"Probability of {response}"

    def residuals(self, link: Floats) -> Floats:
        """For each class, its indicator less its probability."""
        indicators = self.codes == np.arange(len(self.classes))[:, None]
        return indicators - self.mean(link, self.ancillary(link - self.offset))


def _solver(information: Floats, total: float) -> Callable[[Floats], Floats]:
    """What divides rows by the information. Under separation a parameter has next to none."""
    information.flat[:: len(information) + 1] += 1e-13 * total
    factor = dpotrf(information)[0]
    return lambda totals: dpotrs(factor, totals.T)[0].T if totals.size else totals


class Ordinal(_Classes):
    """The log odds of class k or a lower one are threshold k less the linear predictor, as in R's polr."""

    name, scale = "ordinal", "the log odds of a higher {}"

    @classmethod
    def read(cls, observed: Observed, weights: Floats | None) -> Response:
        response, label = super().read(observed, weights), observed.label
        if not observed.is_ordered:
            raise HierselError(
                f"The classes of {label} have no order: {listing(list(map(repr, response.classes or ())))}. "
                f"Give one, as in ordered({label}, levels = c('low', 'high')) or an ordered "
                "pandas.Categorical, or use family='multinomial'."
            )
        return response

    @classmethod
    def describe_classes(cls, classes: Sequence[Level]) -> str:
        return " < ".join(map(str, classes))

    @classmethod
    def name_ancillary(cls, classes: Sequence[Level] | None) -> list[str]:
        return [f"{low}|{high}" for low, high in itertools.pairwise(classes or ())]

    @classmethod
    def mean(cls, link: Floats, ancillary: Sequence[float] = ()) -> Floats:
        return np.diff(expit(np.subtract.outer([-np.inf, *ancillary, np.inf], link)), axis=0)

    def first_guess(self, eta: Floats) -> Floats:
        """The quantiles of the latent variable, were it logistic with its variance."""
        mean = self.weights @ (link := eta + self.offset) / self.total
        spread = np.sqrt(1 + self.weights @ (link - mean) ** 2 / (self.total * np.pi**2 / 3))
        return mean + spread * logit(np.cumsum(self.sizes)[:-1] / self.total)

    def advance(self, parameters: Floats, step: Floats) -> Floats:
        """No gap between thresholds may lose over half of its width."""
        return parameters + step / max(2 * np.max(-np.diff(step) / np.diff(parameters), initial=0), 1)

    def _tails(self, eta: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
        """The odds of a class above each row's own, and of one below it."""
        link, edges = eta + self.offset, np.concatenate([[-np.inf], thresholds, [np.inf]])
        return (
            np.exp(np.minimum(link - edges[1:][self.codes], 300)),
            np.exp(np.minimum(edges[self.codes] - link, 300)),
        )

    def point(self, eta: Floats, parameters: Floats) -> Point:
        """A class's chance is P(not above)·P(not below)·(1 − exp(−gap)): a product of three."""
        over, under = self._tails(eta, parameters)
        not_above, not_below = 1 / (1 + over), 1 / (1 + under)
        above, below = self.weights * over * not_above, self.weights * under * not_below
        upper, lower = above * not_above, below * not_below
        odds, inner = 1 / np.expm1(np.minimum(np.diff(parameters), 700)), self.sizes[1:-1]
        gaps = np.diff(np.eye(len(parameters)), axis=0)
        information = np.diag(self._by_class(upper)[:-1] + self._by_class(lower)[1:])
        solve = _solver(information + gaps.T * (inner * odds * (1 + odds)) @ gaps, self.total)

        def couple(X: Floats) -> Floats:
            return -X @ (self._members[:-1] * upper + self._members[1:] * lower).T

        def spread(step: Floats) -> Floats:
            return -upper * np.append(step, 0)[self.codes] - lower * np.append(0, step)[self.codes]

        return Point(
            lambda: 2 * float(self.weights @ np.log1p(over + under + over * under) + inner @ np.log1p(odds)),
            below - above,
            upper + lower + 1e-300,
            self._by_class(above)[:-1] - self._by_class(below)[1:] + (inner * odds) @ gaps,
            couple,
            solve,
            spread,
        )

    @cached_property
    def _members(self) -> Bools:
        return self.codes == np.arange(len(self.classes))[:, None]

    def by_row(self, X: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The scores are net of the thresholds' own."""
        best, point = self.best(eta), self.best(eta).point
        over, under = self._tails(eta, best.parameters)
        gap = np.pad(1 / np.expm1(np.minimum(np.diff(best.parameters), 700)), 1)[self.codes]
        shifts = np.pad(point.solve(point.couple(X)), ((0, 0), (1, 1)))
        upper, lower = X + shifts[:, 1:][:, self.codes], X + shifts[:, self.codes]
        above, below = over / (1 + over), under / (1 + under)
        scores = (lower * (below + gap) - upper * (above + gap)) * self.weights
        roots = upper * above / (1 + over) + lower * below / (1 + under)
        return scores, roots * self.weights / np.sqrt(point.h)


@cache
def contrasts(classes: int) -> Floats:
    """Orthonormal columns that take the linear predictors to the classes' logits, and favour no class."""
    return helmert(classes).T


class Multinomial(_Classes):
    """A column has a coefficient for each linear predictor, side by side. The parameters are intercepts."""

    name, scale = "multinomial", "the log odds between the classes of {}"
    has_parts = True

    def __init__(self, response: Response) -> None:
        super().__init__(response)
        self.predictors = max(len(self.classes) - 1, 1)
        self._contrasts = contrasts(self.predictors + 1)
        self._observed = self._contrasts.T.take(self.codes, axis=1) * self.weights
        self._pairs = np.triu_indices(self.predictors)

    def check(self, label: str) -> None:
        super().check(label)
        if self.offset.any():
            raise HierselError(
                "An offset would raise every class of a multinomial response alike, and so do nothing. Make "
                "it a predictor, and force it in."
            )

    @classmethod
    def describe_classes(cls, classes: Sequence[Level]) -> str:
        return f"{len(classes)} classes, with odds against {classes[0]!r}"

    @classmethod
    def mean(cls, link: Floats, ancillary: Sequence[float] = ()) -> Floats:
        return softmax(contrasts(len(link) + 1) @ (link + np.reshape(ancillary, (-1, 1))), axis=0)

    def linear(self, coefs: Floats, X: Floats) -> Floats:
        return coefs.reshape(len(X), self.predictors).T @ X

    def first_guess(self, eta: Floats) -> Floats:
        return np.log(self.sizes) @ self._contrasts - eta @ self.weights / self.total

    def _chances(self, link: Floats) -> tuple[Floats, Floats, Floats]:
        """Of each class; the mean of their contrasts; and the logarithm of what normalised them."""
        chances = self._contrasts @ link
        chances -= (largest := chances.max(axis=0))
        # Far smaller chances add nothing, and their products are slow to compute with.
        totals = np.exp(np.maximum(chances, -60, out=chances), out=chances).sum(axis=0)
        chances *= 1 / totals
        return chances, self._contrasts.T @ chances, largest + np.log(totals)

    def point(self, eta: Floats, parameters: Floats) -> Point:
        C, link = self._contrasts, eta + parameters[:, None]
        chances, means, logs = self._chances(link)
        weighted = means * self.weights
        solve = _solver(C.T * (chances @ self.weights) @ C - weighted @ means.T, self.total)
        g, deviance = (
            self._observed - weighted,
            2 * float(self.weights @ logs - np.vdot(self._observed, link)),
        )

        def curved(change: Floats) -> Floats:
            """Each row's curvature times a change in its predictors."""
            logits = C @ change * chances
            return C.T @ logits * self.weights - weighted * logits.sum(axis=0)

        return Point(
            lambda: deviance,
            g,
            self.weights * (1 + 1e-15 - np.einsum("kn,kn->n", chances, chances)) / self.predictors,
            g.sum(axis=1),
            lambda change: curved(change).sum(axis=1),
            solve,
            lambda step: curved(step[:, None]),
        )

    def quadratic(self, X: Floats, eta: Floats) -> Quadratic:
        """Each pair of predictors has a curvature for each row, and so a block of the information."""
        best, C, m, d = self.best(eta), self._contrasts, self.predictors, len(X)
        (chances, means, _), (a, b) = self._chances(eta + best.parameters[:, None]), self._pairs
        h = ((C[:, a] * C[:, b]).T @ chances - means[a] * means[b]) * self.weights
        blocks, information, mixed = np.zeros((len(a), d, d)), np.empty((m, m, d, d)), np.empty((m, m, d))
        for rows in pieces(h.shape[1], min(len(a) * d, 512), 2**18):
            blocks += (h[:, None, rows] * X[:, rows]) @ X[:, rows].T
        information[a, b] = information[b, a] = blocks
        mixed[a, b] = mixed[b, a] = h @ X.T
        coupled, own = mixed.T.reshape(d * m, m), np.empty((m, m))
        own[a, b] = own[b, a] = h.sum(axis=1)
        taken = _solver(own, self.total)(coupled) @ coupled.T
        net = information.transpose(2, 0, 3, 1).reshape(d * m, d * m) - taken
        return Quadratic((X @ best.g.T).ravel(), net, np.zeros(d * m), 0.0, best.g, best.point.h)

    def by_row(self, X: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Net of the intercepts. The roots have a column for each class and row, with the rows fastest."""
        best, (d, n) = self.best(eta), X.shape
        chances, means, _ = self._chances(eta + best.parameters[:, None])
        own = (self._contrasts.T[:, :, None] - means[:, None]) * np.sqrt(chances * self.weights)
        roots = (X[:, None, None] * own).reshape(d * self.predictors, len(chances) * n)
        own = own.reshape(self.predictors, -1)
        shifts = best.point.solve(roots @ own.T)
        return (X[:, None] * best.g).reshape(-1, n) - shifts @ best.g, roots - shifts @ own
