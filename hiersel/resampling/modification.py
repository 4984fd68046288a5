"""Score tests that covariates change a treatment's effect, and their adjustment. Arrays only.

One model without any such product is fitted. Each covariate's product with the treatment is then tested
beside that model, the covariate itself and its curve, by one Newton step.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri
from scipy.stats import rankdata

from hiersel.arrays import Bools, Floats, Ints
from hiersel.families import Family
from hiersel.resampling.sandwich import UNTESTABLE, Sandwich, Test
from hiersel.search.algebra import ALIASED

UNEVEN = 1.0
"""A robust variance is noisy, which costs power. So without groups it is used only where it is so many of
its own standard errors above the model's."""
FARTHEST = 3.0
"""Under a link, a far row's score is too skewed for the test. So in its product a number is drawn in to
about so many standard deviations."""
CURVED = 2.0
"""A covariate's own curve is adjusted for if it gains so much for each column, as AIC asks."""
DRAWS, MOST_DRAWN = 4000, 2000
"""The draws of the least p-value, and the most columns for which they are made."""


class _Block(NamedTuple):
    """Some columns as `Family.by_row` gives them: (columns, n), or a stack with those of each covariate."""

    scores: Floats
    roots: Floats

    def less(self, other: "_Block") -> "_Block":
        """What a block of unit information does not explain."""
        shared = self.roots @ other.roots.swapaxes(-1, -2)
        return _Block(self.scores - shared @ other.scores, self.roots - shared @ other.roots)

    def whitened(self, least: float) -> "_Block":
        """With unit information. A direction that had less than `least` becomes a column of zeros."""
        values, vectors = np.linalg.eigh(self.roots @ self.roots.swapaxes(-1, -2))
        root = vectors.swapaxes(-1, -2) / np.sqrt(np.where(values > least, values, np.inf))[..., None]
        return _Block(root @ self.scores, root @ self.roots)

    def part(self, which: Any) -> "_Block":
        return _Block(self.scores[which], self.roots[which])

    @property
    def gain(self) -> Floats:
        return np.sum(self.scores.sum(axis=-1) ** 2, axis=-1)

    @property
    def step(self) -> Floats:
        """What a Newton step takes from each row's residual."""
        return np.einsum("...k,...kn->...n", self.scores.sum(axis=-1), self.roots)

    @property
    def leverages(self) -> Floats:
        return np.einsum("...kn,...kn->...n", self.roots, self.roots)


@dataclass(frozen=True, eq=False)
class NullModel:
    """A model with the linear predictor `eta`, whose standardised `columns` include the `treatment`'s."""

    family: Family
    eta: Floats
    columns: Floats
    treatment: Floats
    units: Ints

    def _block(self, columns: Floats) -> _Block:
        parts = self.family.by_row(columns.reshape(-1, len(self.eta)), self.eta)
        return _Block(*(each.reshape(columns.shape) for each in parts))

    @cached_property
    def _slopes(self) -> tuple[Floats, Floats]:
        return self.family.slopes(self.eta)

    @property
    def _least(self) -> float:
        return ALIASED * float(self._slopes[1].sum())

    @cached_property
    def _fitted(self) -> _Block:
        ones = np.ones((int(self.family.has_intercept), len(self.eta)))
        return self._block(np.vstack([ones, self.columns])).whitened(self._least)

    def _noise(self, step: Floats, leverages: Floats) -> tuple[Floats, Floats]:
        """The variance of a score of unit information, and its degrees of freedom.

        The arms may differ in noise, so each row counts as it does in a contrast of the arms.
        """
        family, (g, h) = self.family, self._slopes
        if not (family.is_unbounded or family.least_dispersion or np.ptp(family.weights)):
            return np.ones(len(step)), np.full(len(step), 1e9)
        say = np.sum(self.treatment**2, axis=0)
        spare = say * h * np.maximum(1 - leverages, 1e-9)
        total = spare.sum(axis=1)
        return (g - np.sqrt(h) * step) ** 2 @ say / total + 1e-300, total**2 / (spare @ (say * h))

    @cached_property
    def _correlation(self) -> float:
        g, h = self._slopes
        assert self.family.groups
        return float(np.clip(self.family.groups.correlation(g / (h + 1e-300), h / h.mean(), len(g)), 0, 1))

    def _df_share(self, roots: Floats) -> float:
        """Correlated rows give more say to groups with extreme means, and so leave fewer degrees of freedom.

        Imbens and Kolesár count them so, under one correlation within all groups.
        """
        if not (groups := self.family.groups):
            return 1.0
        apart = groups.sums(np.sum(roots**2, axis=0))
        together = apart + self._correlation * (np.sum(groups.sums(roots) ** 2, axis=0) - apart)
        return min(float(np.sum((apart / apart.sum()) ** 2) / np.sum((together / together.sum()) ** 2)), 1)

    def tests(self, covariates: Floats, are_numbers: bool) -> Iterator[tuple[Test, Floats]]:
        """For each of a stack of covariates, NaN at their gaps: its test, and the roots of its information.

        The rows with a gap get a mean and an effect of their own, so they add nothing to the test.
        """
        seen = ~np.isnan(covariates[:, :1])
        x = tame = _standardised(np.nan_to_num(covariates), seen)
        is_tamed = are_numbers and not self.family.is_quadratic
        for _ in range(3 * is_tamed):
            tame = _standardised(np.clip(tame, -FARTHEST, FARTHEST), seen)
        gaps = [] if seen.all() else [~seen, self.treatment * ~seen]
        own, bends, product = (
            self._block(columns).less(self._fitted)
            for columns in (
                np.concatenate([x, *[tame] * is_tamed, *gaps], axis=1),
                _bends(x[:, 0]) * seen if are_numbers else 0 * x[:, :1],
                (tame[:, :, None] * self.treatment).reshape(len(x), -1, x.shape[2]),
            )
        )
        own = own.whitened(self._least)
        bends, product = bends.less(own).whitened(self._least), product.less(own).whitened(self._least)
        step, leverages = own.step, own.leverages + self._fitted.leverages
        curve, noise = bends.less(product).whitened(ALIASED), self._noise(step + product.step, leverages)[0]
        is_curved = curve.gain > CURVED * curve.leverages.sum(axis=1) * noise
        bends = _Block(*(each * is_curved[:, None, None] for each in bends))
        product = product.less(bends).whitened(ALIASED)

        shares = product.leverages
        step, leverages = step + bends.step + product.step, leverages + bends.leverages + shares
        noise, error_df = self._noise(step, leverages)
        df = np.rint(shares.sum(axis=1)) * (leverages.sum(axis=1) < len(self.eta) - 1.5)
        p_values = fdtrc(df, error_df, product.gain / (np.maximum(df, 1) * noise))
        squares = np.sum((product.scores - product.roots * step[:, None]) ** 2, axis=1)
        robust = np.sum(squares / np.maximum(1 - leverages, 1e-9), axis=1)
        is_uneven = robust > noise * (df + UNEVEN * np.sqrt(2 * np.sum(shares**2, axis=1)))
        is_grouped = self.units.max() + 1 < len(self.units)
        for i in range(len(x)):
            test, tested = (
                Test(int(df[i]), error_df[i], p_values[i]),
                product.part((i, product.roots[i].any(axis=1))),
            )
            if test.df and (is_grouped or is_uneven[i]):
                scores, roots = map(np.concatenate, zip(self._fitted, own.part(i), bends.part(i), tested))
                sandwich = Sandwich.of(scores - roots * step[i], roots, self.units)
                sandwich = replace(sandwich, df_share=self._df_share(tested.roots))
                other = sandwich.test(np.eye(len(roots))[-test.df :], scores.sum(axis=1))
                test = test if not is_grouped and other.p_value <= test.p_value else other
            yield test if test.df else UNTESTABLE, tested.roots


def _standardised(x: Floats, seen: Bools) -> Floats:
    """Over the rows that are seen. The others, which must be zero, stay so."""
    count = np.maximum(seen.sum(axis=2, keepdims=True), 1)
    x = (x - x.sum(axis=2, keepdims=True) / count) * seen
    return x / (np.sqrt(np.sum(x * x, axis=2, keepdims=True) / count) + 1e-300)


def _bends(x: Floats) -> Floats:
    """The square follows a tail, and a parabola in the ranks follows the bulk of a skewed variable."""
    ranks = (2 * rankdata(x, axis=1) - 1) / x.shape[1] - 1
    return np.stack([x * x / np.abs(x).max(axis=1, keepdims=True, initial=1), ranks, ranks**2], axis=1)


def adjusted(p_values: Floats, roots: Sequence[Floats] | None, seed: int | None) -> Floats:
    """Westfall and Young's step-down p-values, which are never above Holm's. An untested one stays NaN.

    The least p-value is drawn from normal scores that are correlated as the tests' `roots` are. Without
    those, or with very many, the p-values are Holm's.
    """
    order = np.argsort(p_values, kind="stable")[: np.count_nonzero(~np.isnan(p_values))]
    ordered = p_values[order]
    steps = ordered * np.arange(len(order), 0, -1)
    if roots is not None and len(order) > 1 and sum(map(len, roots)) <= MOST_DRAWN:
        stacked, widths = np.concatenate([roots[i] for i in order]), np.array([len(roots[i]) for i in order])
        root = np.asarray(np.linalg.qr(stacked.T, mode="r"), np.float32)
        z = root.T @ np.random.default_rng(seed).standard_normal((len(root), DRAWS), np.float32)
        largest = np.zeros(DRAWS)
        for k, block in reversed(list(enumerate(np.split(z * z, np.cumsum(widths)[:-1])))):
            # Each statistic is put on the scale of a test of one column.
            own = block[0] if len(block) == 1 else ndtri(chdtrc(len(block), block.sum(axis=0)) / 2) ** 2
            largest = np.maximum(largest, own)
            drawn = (1 + np.count_nonzero(largest >= ndtri(ordered[k] / 2) ** 2)) / (DRAWS + 1)
            steps[k] = min(max(drawn, ordered[k]), steps[k])
    found = np.full(len(p_values), np.nan)
    found[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return found
