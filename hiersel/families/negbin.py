"""The negative binomial family, with the log link and θ estimated for each model."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import digamma, gammaln, zeta

from hiersel.arrays import Floats
from hiersel.errors import HierselError
from hiersel.families.base import Family, Quadratic
from hiersel.families.counts import NonNegative
from hiersel.families.profiled import Point, Profiled
from hiersel.families.response import Level, Observed, Response, read_counts

MOST_THETA = 1e5
"""In units of the mean count plus one. The family is then Poisson's to five digits."""


class NegativeBinomial(Profiled, NonNegative):
    """The variance is μ + μ²/θ, and the deviance is −2·log-likelihood. The one parameter is log θ."""

    name, link, ratio, scale = "negbin", "log", "rate", "the log rate of {}"
    is_unbounded = True

    @classmethod
    def read(cls, observed: Observed, weights: Floats | None) -> Response:
        if (odd := (y := read_counts(observed)) % 1 > 0).any():
            raise HierselError(
                f"{observed.label} is {y[odd][0]:g} in row {observed.row(int(odd.argmax()))}, and a negative "
                "binomial count is a whole number. Give a rate as its count with offset(log(exposure)), or "
                "use family='tweedie'."
            )
        return Response.of(y, weights)

    @classmethod
    def name_ancillary(cls, classes: Sequence[Level] | None) -> list[str]:
        return ["theta"]

    def __init__(self, response: Response) -> None:
        super().__init__(response)
        self._values, which = np.unique(self.y, return_inverse=True)
        self._tallies, self._events = np.bincount(which, self.weights), self.weights * self.y
        self._most = math.log(MOST_THETA * (1 + self._events.sum() / self.total))

    def first_guess(self, eta: Floats) -> Floats:
        return np.zeros(1)

    def advance(self, parameters: Floats, step: Floats) -> Floats:
        return np.clip(parameters + step, -30, self._most)

    def point(self, eta: Floats, parameters: Floats) -> Point:
        theta, means, values, tallies = math.exp(parameters[0]), self._means(eta), self._values, self._tallies
        share, logs = means / (theta + means), np.log1p(means / theta)
        sizes = self._events + theta * self.weights
        g, rest = self._events - sizes * share, 1 - share
        # In log θ: the slope, and minus the second derivative, whose size serves where its sign is wrong.
        slope = theta * (tallies @ (digamma(values + theta) - digamma(theta)) - self.weights @ logs) - g.sum()
        bend = theta**2 * tallies @ (zeta(2, theta) - zeta(2, values + theta))
        bend -= theta * self.weights @ share + g @ rest + slope
        is_bound = parameters[0] >= self._most and slope > 0

        def deviance() -> float:
            orderings = gammaln(values + theta) - gammaln(theta) - gammaln(values + 1)
            return -2 * float(tallies @ orderings + self._events @ np.log(means / theta) - sizes @ logs)

        mixed = -g * share
        return Point(
            deviance,
            g,
            sizes * share * rest,
            np.array([0.0 if is_bound else slope]),
            lambda X: (X @ mixed)[..., None],
            lambda totals: totals / max(abs(float(bend)), 1e-300),
            lambda step: mixed * step,
        )

    def quadratic(self, X: Floats, eta: Floats) -> Quadratic:
        """In expectation θ is orthogonal to the coefficients, so the information takes it as known."""
        return Family.quadratic(self, X, eta)

    def variances(self, eta: Floats) -> Floats:
        return self.weights / (1 / self._means(eta) + 1 / self.ancillary(eta)[0])

    def ancillary(self, eta: Floats) -> tuple[float, ...]:
        return (math.exp(self.best(eta).parameters[0]),)

    def deviance_given(self, eta: Floats, ancillary: Sequence[float]) -> float:
        return self.point(eta, np.log(ancillary)).deviance()
