"""The binomial and Poisson families."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy.special import expit, gammaln, xlogy

from hiersel.arrays import Bools, Floats, Ints
from hiersel.errors import HierselError, listing
from hiersel.families.base import Family, leverage
from hiersel.families.response import Level, Observed, Response, read_counts

_TINY = 1e-100
FEW_CELLS = 12
"""So few whole numbers may share a divisor by chance or by rounding, so it is not taken for their unit."""


class NonNegative(Family):
    """A family whose response is zero or more, and must not be zero throughout."""

    @classmethod
    def void_rows(cls, response: Response) -> Bools:
        return (response.offset == -np.inf) & (response.y == 0)

    def strata(self) -> Ints:
        return np.sign(self.y).astype(np.intp)

    def can_fit(self, rows: Ints) -> bool:
        return super().can_fit(rows) and bool(self.y[rows].any())

    def _means(self, eta: Floats) -> Floats:
        return np.exp(np.clip(eta + self.offset, -200, 300))

    def start(self) -> float:
        """For the log link."""
        return math.log((self.weights @ self.y + _TINY) / (self.weights @ self._means(np.zeros(1))))


class _Counts(NonNegative):
    """A family whose counts may vary more than it allows."""

    has_firth = True

    @cached_property
    def _saturated(self) -> float:
        raise NotImplementedError

    def log_likelihood(self, deviance: float) -> float:
        return self.unit * (self._saturated - deviance / 2)

    def dispersion(self, deviance: float, eta: Floats | None, rank: int) -> float:
        if eta is None or self.least_dispersion is None:
            return 1.0
        g, h = self.slopes(eta)
        return float(np.sum(g * g / h)) / max(self.rows - rank - 1, 1)


class Binomial(_Counts):
    name, link, ratio, scale, exposure = "binomial", "logit", "odds", "the log odds of {}", "trials"

    @classmethod
    def read(cls, observed: Observed, weights: Floats | None) -> Response:
        if len(columns := observed.columns()) == 2:
            successes, failures = map(read_counts, columns)
            trials = successes + failures
            return Response.of(successes / np.where(trials > 0, trials, 1), weights, trials=trials)
        if not observed.is_factor:
            y = observed.numbers()
            if np.isin(y, (0, 1)).all():
                return Response.of(y, weights, classes=(False, True) if observed.is_logical else (0, 1))
            if y.min() >= 0 and y.max() <= 1 and weights is not None:  # shares, with their trials as weights
                return Response.of(y, None, trials=weights)
        label, (codes, levels) = observed.label, observed.classes()
        if len(levels) > 2:
            raise HierselError(
                f"family='binomial' needs two classes, and {label} has {len(levels):,} values: "
                f"{listing([repr(level) for level in levels], 4)}. Compare one with the rest, as in "
                f"I({label} == {levels[-1]!r}); give shares as cbind(successes, failures); or use "
                "family='multinomial' or 'ordinal'."
            )
        return Response.of(codes.astype(float), weights, classes=levels)

    @classmethod
    def void_rows(cls, response: Response) -> Bools:
        return response.prior_weights == 0

    def strata(self) -> Ints:
        return super().strata() + (self.y >= 1)

    def can_fit(self, rows: Ints) -> bool:
        return super().can_fit(rows) and bool(self.y[rows].min() < 1)

    @classmethod
    def axis(cls, response: str, classes: Sequence[Level] | None) -> str:
        return f"P({response} = {classes[-1]})" if classes else "Probability of success"

    def __init__(self, response: Response) -> None:
        super().__init__(response)
        y, self.trials = self.y, np.ones(len(self.y)) if response.trials is None else response.trials
        self.successes, self.failures = self.weights * y, self.weights * (1 - y)
        self.entropy = float(np.sum(xlogy(self.successes, y) + xlogy(self.failures, 1 - y)))
        if np.any((y > 0) & (y < 1)):
            self.least_dispersion = self.overdispersion

    @property
    def n(self) -> float:
        return self.total

    def start(self) -> float:
        odds = (self.successes.sum() + _TINY) / (self.failures.sum() + _TINY)
        return float(np.clip(np.log(odds), -30, 30) - self.weights @ self.offset / self.total)

    def deviance(self, eta: Floats) -> float:
        link = eta + self.offset
        above = np.maximum(link, 0)
        loss = self.weights @ np.log1p(np.exp(-np.abs(link))) + self.failures @ above
        return 2 * float(loss + self.successes @ (above - link) + self.entropy)

    def slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        odds = np.exp(np.clip(eta + self.offset, -200, 200))
        against = 1 / (1 + odds)
        chance = odds * against
        return self.successes * against - self.failures * chance, self.weights * chance * against

    def firth(self, whitened: Floats, eta: Floats, h: Floats) -> Floats:
        return leverage(whitened, h, h.sum()) * (0.5 - expit(eta + self.offset))

    @cached_property
    def _saturated(self) -> float:
        wins, trials = self.trials * self.y, self.trials
        orderings = gammaln(trials + 1) - gammaln(wins + 1) - gammaln(trials - wins + 1)
        return float(self.weights / trials @ orderings) + self.entropy


class Poisson(_Counts):
    name, link, ratio, scale = "poisson", "log", "rate", "the log rate of {}"
    is_unbounded = True

    @classmethod
    def read(cls, observed: Observed, weights: Floats | None) -> Response:
        return Response.of(read_counts(observed), weights)

    def __init__(self, response: Response) -> None:
        super().__init__(response)
        self.events = float(self.weights @ self.y)
        # Counts in another unit, such as thousands, have that unit as their dispersion.
        is_small_table = self.rows <= FEW_CELLS and not np.any(self.y % 1)
        self.least_dispersion = self.overdispersion * (1 if is_small_table else _common_step(self.y))
        self.overdispersion = self.least_dispersion or self.events / self.total or 1.0

    @property
    def n(self) -> float:
        """A table of few cells may hold many events."""
        return max(self.rows, self.events / self.overdispersion)

    @cached_property
    def _log_y(self) -> Floats:
        return np.log(np.where(self.y > 0, self.y, 1))

    def deviance(self, eta: Floats) -> float:
        return 2 * float(self.weights @ (self.y * (self._log_y - eta - self.offset - 1) + self._means(eta)))

    def slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        means = self._means(eta)
        return self.weights * (self.y - means), self.weights * means

    def firth(self, whitened: Floats, eta: Floats, h: Floats) -> Floats:
        return leverage(whitened, h, h.sum()) / 2

    @cached_property
    def _saturated(self) -> float:
        return float(self.weights @ (xlogy(self.y, self.y) - self.y - gammaln(self.y + 1)))


def _common_step(values: Floats) -> float:
    """The largest step of which all the values are whole multiples: 1 for counts, 0 if there is none."""
    largest, parts = float(values.max()), 1
    while largest and parts < 1e7:
        multiples = values * (parts / largest)
        if (odd := np.abs(multiples - np.round(multiples))).max() < 1e-8:
            return largest / parts
        parts *= max(Fraction(odd.max()).limit_denominator(10**7 // parts).denominator, 2)
    return float(np.all(values == np.round(values)))
