"""Any family with a random intercept for each group, which is what a search of grouped rows is guided by."""

import numpy as np

from hiersel.arrays import Floats
from hiersel.families.base import Family, RowWise
from hiersel.families.groups import Groups
from hiersel.families.profiled import Point, Profiled


def shrunk_means(totals: Floats, sizes: Floats, ridge: float) -> Floats:
    """For rows of the groups' totals: their means, each drawn towards the common one by the ridge."""
    inverse = 1 / (sizes + ridge)
    common = totals @ inverse / max(float(sizes @ inverse), 1e-300)
    return (totals + ridge * common[..., None]) * inverse


class RandomIntercepts(Profiled):
    """The deviance is the least, over an intercept a for each group, of the family's plus ridge·Σ(a − ā)².

    The ridge is the dispersion over the intercepts' variance. For least squares this is generalised least
    squares, and otherwise penalised quasi-likelihood. `rowwise` has the family's own further parameters,
    such as a baseline hazard, held fixed. `curvature` is that of an average row.
    """

    has_intercept = False
    groups: Groups

    def __init__(
        self, family: Family, rowwise: RowWise, ridge: float, curvature: float, overdispersion: float
    ) -> None:
        super().__init__(family.response)
        self.family, self.rowwise, self.ridge = family, rowwise, ridge
        self.y, self.origin, self.overdispersion = family.y, family.origin, overdispersion
        self.is_quadratic, self.is_unbounded = family.is_quadratic, family.is_unbounded
        self._sizes, self._even_ridge = self.groups.sums(self.weights), ridge / curvature
        if self.is_quadratic:
            self.null_deviance = float(self.weights @ (self.y * self.net(self.y)))

    @property
    def n(self) -> float:
        return self.family.n

    def first_guess(self, eta: Floats) -> Floats:
        return np.full(self.groups.count, self.family.start())

    def advance(self, parameters: Floats, step: Floats) -> Floats:
        """Each group's step is damped by itself, so that none overshoots."""
        return parameters + np.sign(step) * np.log1p(np.abs(step))

    def ancillary(self, eta: Floats) -> tuple[float, ...]:
        return ()

    def point(self, eta: Floats, parameters: Floats) -> Point:
        groups, link, apart = self.groups, eta + parameters[self.groups.codes], parameters - parameters.mean()
        g, h = self.rowwise.slopes(link)
        sizes = self._sizes if self.is_quadratic else groups.sums(h)
        return Point(
            lambda: self.rowwise.deviance(link) + self.ridge * float(apart @ apart),
            g,
            h,
            groups.sums(g) - self.ridge * apart,
            lambda X: groups.sums(X, h),
            lambda totals: shrunk_means(totals, sizes, self.ridge),
            lambda step: h * step[groups.codes],
        )

    def net(self, X: Floats) -> Floats:
        means = shrunk_means(self.groups.sums(X, self.weights), self._sizes, self._even_ridge)
        return X - means.take(self.groups.codes, axis=-1)

    def absorbed(self, X: Floats) -> tuple[Floats, Floats]:
        totals = self.groups.sums(X, self.weights)
        return totals, shrunk_means(totals, self._sizes, self._even_ridge) / self.total

    def by_row(self, X: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """A group's rows give its score and its information only together."""
        best, codes = self.best(eta), self.groups.codes
        totals, sizes = best.point.couple(X), self.groups.sums(best.point.h)
        common = best.point.solve(totals).mean(axis=1, keepdims=True)
        taken = 1 - np.sqrt(self.ridge / (sizes + self.ridge))
        means = common + taken * (totals / np.maximum(sizes, 1e-300) - common)
        return (X - common) * best.g, (X - means.take(codes, axis=1)) * np.sqrt(best.point.h)

    def log_likelihood(self, deviance: float) -> float:
        return -self.misfit(deviance) / 2

    def misfit(self, deviance: float) -> float:
        return self.family.misfit(deviance) if self.is_quadratic else deviance / self.overdispersion

    def misfit_change(self, deviance: float, change: Floats) -> Floats:
        return (
            self.family.misfit_change(deviance, change) if self.is_quadratic else change / self.overdispersion
        )

    def dispersion(self, deviance: float, eta: Floats | None, rank: int) -> float:
        return self.family.dispersion(deviance, None, rank)

    def is_exact(self, deviance: float) -> bool:
        return self.family.is_exact(deviance)
