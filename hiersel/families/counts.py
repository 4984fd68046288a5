"""The binomial and Poisson families."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy.special import betaln, expit, gammaln, xlogy

from hiersel.arrays import Bools, Floats, Ints
from hiersel.errors import HierselError, listing
from hiersel.families.base import Family, leverage
from hiersel.families.response import Level, Observed, Response, read_counts

_TINY = 1e-100


class _Counts(Family):
    """A family whose counts may vary more than it allows. The criteria then use a wider likelihood."""

    can_overdisperse = True

    def strata(self) -> Ints:
        return np.sign(self.y).astype(np.intp)

    def can_fit(self, rows: Ints) -> bool:
        return super().can_fit(rows) and bool(self.y[rows].any())

    @cached_property
    def _copies(self) -> Floats:
        """How many times each row's count is taken."""
        return self.weights

    def _wider(self, link: Floats) -> Callable[[float], float]:
        """The wider family's log-likelihood at these means, as a function of its precision θ."""
        raise NotImplementedError

    @cached_property
    def _saturated(self) -> float:
        raise NotImplementedError

    def log_likelihood(self, deviance: float) -> float:
        return self.unit * (self._saturated - deviance / 2)

    def misfit(self, deviance: float, eta: Floats | None) -> float:
        plain = deviance - 2 * self._saturated
        if eta is None or not self.can_overdisperse:
            return plain
        from scipy.optimize import minimize_scalar

        wider = self._wider(eta + self.offset)
        best = minimize_scalar(lambda t: -wider(math.exp(t)), bounds=(-8, 14), options={"xatol": 1e-3})
        return min(2 * float(best.fun) + math.log(max(self.n, 2)), plain)  # θ is charged as a coefficient is

    def dispersion(self, deviance: float, eta: Floats | None, rank: int) -> float:
        if eta is None or not self.can_overdisperse:
            return 1.0
        g, h = self.slopes(eta)
        return float(np.sum(g * g / h)) / max(self._copies.sum() - rank - 1, 1)


class Binomial(_Counts):
    name, link, ratio, scale, exposure = "binomial", "logit", "odds", "the log odds of {}", "trials"

    @classmethod
    def read(cls, observed: Observed, weighted: bool) -> Response:
        if len(columns := observed.columns()) == 2:
            successes, failures = map(read_counts, columns)
            trials = successes + failures
            return Response.of(successes / np.where(trials > 0, trials, 1), trials=trials)
        if not observed.is_factor:
            y = observed.numbers()
            if y.min() >= 0 and y.max() <= 1 and (weighted or np.all(y == np.round(y))):
                return Response.of(y, classes=(False, True) if observed.is_logical else (0, 1))
        label, (codes, levels) = observed.label, observed.classes()
        if len(levels) > 2:
            raise HierselError(
                f"family='binomial' needs two classes, and {label} has {len(levels):,} values: "
                f"{listing([repr(level) for level in levels], 4)}. Compare one with the rest, as in "
                f"I({label} == {levels[-1]!r}); give shares as cbind(successes, failures); or use another "
                "family."
            )
        return Response.of(codes.astype(float), classes=levels)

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
        y = self.y
        self.can_overdisperse = bool(np.any((y > 0) & (y < 1)))
        # Shares that come without their trials have them as weights.
        self.trials = (
            response.trials
            if response.trials is not None
            else self.weights
            if self.can_overdisperse
            else np.ones(len(y))
        )
        self.repeats = np.maximum(self.repeats * (1 if response.trials is None else response.trials), 1)
        self.successes, self.failures = self.weights * y, self.weights * (1 - y)
        self.entropy = float(np.sum(xlogy(self.successes, y) + xlogy(self.failures, 1 - y)))

    def _are_counts(self, weights: Floats) -> bool:
        are_trials = self.response.trials is None and bool(np.any((self.y > 0) & (self.y < 1)))
        return are_trials or super()._are_counts(weights)

    @cached_property
    def _copies(self) -> Floats:
        return self.weights / self.trials

    @cached_property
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
    def _orderings(self) -> float:
        wins, trials = self.trials * self.y, self.trials
        return float(self._copies @ (gammaln(trials + 1) - gammaln(wins + 1) - gammaln(trials - wins + 1)))

    @cached_property
    def _saturated(self) -> float:
        return self._orderings + self.entropy

    def _wider(self, link: Floats) -> Callable[[float], float]:
        a, b = expit(link) + _TINY, expit(-link) + _TINY

        def beta_binomial(theta: float) -> float:
            counts = betaln(self.trials * self.y + theta * a, self.trials * (1 - self.y) + theta * b)
            return self._orderings + float(self._copies @ (counts - betaln(theta * a, theta * b)))

        return beta_binomial


class Poisson(_Counts):
    name, link, ratio, scale = "poisson", "log", "rate", "the log rate of {}"
    is_unbounded = True

    @classmethod
    def read(cls, observed: Observed, weighted: bool) -> Response:
        return Response.of(read_counts(observed))

    @classmethod
    def void_rows(cls, response: Response) -> Bools:
        return (response.offset == -np.inf) & (response.y == 0)

    def _means(self, eta: Floats) -> Floats:
        return np.exp(np.clip(eta + self.offset, -200, 300))

    def start(self) -> float:
        return math.log((self.weights @ self.y + _TINY) / (self.weights @ self._means(np.zeros(1))))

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
    def _tally(self) -> tuple[Floats, Floats]:
        """The distinct counts, and the weight of each."""
        values, which = np.unique(self.y, return_inverse=True)
        return values, np.bincount(which, self.weights).astype(float)

    @cached_property
    def _saturated(self) -> float:
        values, weights = self._tally
        return float(weights @ (xlogy(values, values) - values - gammaln(values + 1)))

    def _wider(self, link: Floats) -> Callable[[float], float]:
        (values, weights), means = self._tally, self._means(link - self.offset)
        weighted = self.weights * self.y
        fixed = weighted @ link - weights @ gammaln(values + 1)

        def negative_binomial(theta: float) -> float:
            rising = weights @ (gammaln(values + theta) - gammaln(theta) - values * math.log(theta))
            return float(fixed + rising - (weighted + theta * self.weights) @ np.log1p(means / theta))

        return negative_binomial
