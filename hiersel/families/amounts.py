"""Amounts whose variance is a power of their mean: the Tweedie and gamma families, with the log link."""

import math
from functools import cached_property

import numpy as np

from hiersel.arrays import Floats
from hiersel.errors import HierselError
from hiersel.families.counts import NonNegative
from hiersel.families.response import Observed, Response, read_counts


class Tweedie(NonNegative):
    """A Poisson number of gamma amounts, so that zero has a chance. The variance is dispersion·mean^power."""

    name, link, ratio, scale = "tweedie", "log", "mean", "the log mean of {}"
    is_unbounded, least_dispersion = True, 0.0

    @classmethod
    def read(cls, observed: Observed, weights: Floats | None) -> Response:
        return Response.of(read_counts(observed, "an amount"), weights)

    def __init__(self, response: Response) -> None:
        super().__init__(response)
        # A first value in the response's own units, until a rich model gives a better one.
        self.overdispersion *= self._pearson(np.full(len(self.y), self.start())) / self.total or 1.0

    @property
    def power(self) -> float:
        return self.response.power

    def start(self) -> float:
        exposure = self._means(np.zeros(1))
        weights = self.weights * exposure ** (1 - self.power)
        return math.log((weights @ self.y + 1e-100) / (weights @ exposure))

    def _parts(self, eta: Floats) -> tuple[Floats, Floats]:
        """y·μ^(1 − power) and μ^(2 − power)."""
        link = np.clip(eta + self.offset, -300, 300)
        return self.y * np.exp((1 - self.power) * link), np.exp((2 - self.power) * link)

    @cached_property
    def _saturated(self) -> float:
        return float(self.weights @ self.y ** (2 - self.power)) / ((1 - self.power) * (2 - self.power))

    def deviance(self, eta: Floats) -> float:
        observed, expected = self._parts(eta)
        loss = self.weights @ observed / (self.power - 1) + self.weights @ expected / (2 - self.power)
        return 2 * (float(loss) + self._saturated)

    def slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        observed, expected = self._parts(eta)
        curvature = (self.power - 1) * observed + (2 - self.power) * expected
        return self.weights * (observed - expected), self.weights * curvature

    def variances(self, eta: Floats) -> Floats:
        return self.weights * self._parts(eta)[1]

    def _pearson(self, eta: Floats) -> float:
        observed, expected = self._parts(eta)
        return float(self.weights @ ((observed - expected) ** 2 / expected))

    def dispersion(self, deviance: float, eta: Floats | None, rank: int) -> float:
        squares = deviance if eta is None else self._pearson(eta)
        return self.unit * squares / max(self.rows - rank - 1, 1)

    def misfit(self, deviance: float) -> float:
        return deviance / self.overdispersion

    def log_likelihood(self, deviance: float) -> float:
        """The quasi-likelihood, since the density has no closed form."""
        return -self.misfit(deviance) / 2


class Gamma(Tweedie):
    name, power = "gamma", 2.0

    @classmethod
    def read(cls, observed: Observed, weights: Floats | None) -> Response:
        if (y := observed.numbers()).min() <= 0:
            raise HierselError(
                f"{observed.label} is {y.min():g} in row {observed.row(int(y.argmin()))}, and a gamma "
                "response "
                "must be above zero. Use family='tweedie' if zeros are real, or drop such rows."
            )
        return Response.of(y, weights)

    def _parts(self, eta: Floats) -> tuple[Floats, Floats]:
        return self.y * np.exp(np.clip(-eta - self.offset, -300, 300)), np.ones(1)

    @cached_property
    def _log_y(self) -> Floats:
        return np.log(self.y)

    def deviance(self, eta: Floats) -> float:
        return 2 * float(self.weights @ (self._parts(eta)[0] - 1 + eta + self.offset - self._log_y))

    def log_likelihood(self, deviance: float) -> float:
        shape = self.total / max(deviance, 1e-12 * self.total)
        each = shape * math.log(shape) - math.lgamma(shape) - shape - 0.5
        return self.unit * (self.total * each - float(self.weights @ self._log_y))
