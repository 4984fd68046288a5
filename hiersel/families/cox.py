"""Cox's partial likelihood, with strata and late entry."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Floats, Ints, pieces
from hiersel.errors import HierselError, counted
from hiersel.families.base import Baseline, Family, Quadratic, RowWise
from hiersel.families.counts import Poisson
from hiersel.families.response import Level, Observed, Response
from hiersel.families.risk_sets import RiskSets

NEARLY = np.finfo(float).eps ** 0.5


class _Ties(NamedTuple):
    """The risk `sets` with several deaths; those `deaths` and their `rows`, each with its place among those
    sets and with where each set's begin; and the share of its set's deaths that each death does not see."""

    sets: Ints
    deaths: Ints
    of_death: Ints
    first_deaths: Ints
    rows: Ints
    of_row: Ints
    first_rows: Ints
    gone: Floats

    @classmethod
    def of(cls, sets: RiskSets, tie: Ints, counts: Ints, is_efron: bool) -> "_Ties":
        def members(owners: Ints) -> tuple[Ints, Ints, Ints]:
            at = np.flatnonzero(counts[owners] > 1)
            return at, (places := tied.searchsorted(owners[at])), places.searchsorted(np.arange(len(tied)))

        tied = np.flatnonzero(counts > 1)
        (deaths, places, firsts), (rows, *rest) = members(tie), members(sets.of_death)
        gone = is_efron * (np.arange(len(deaths)) - firsts[places]) / counts[tied][places]
        return cls(tied, deaths, places, firsts, sets.died[rows], rest[0], rest[1], gone)


class Cox(Family):
    """The deviance is −2·log partial likelihood.

    By Efron's rule, of d deaths at one time the one numbered l (from 0) sees the risk set less l/d of those
    who die then. By Breslow's, each sees all of it.
    """

    name, link, ratio, scale = "cox", "log", "hazard", "the log hazard"
    predictions = ("response", "link", "survival")
    has_intercept, has_firth = False, True

    @classmethod
    def read(cls, observed: Observed, weights: Floats | None) -> Response:
        label, (entries, times, events) = observed.label, observed.survival()
        if events.is_factor:
            raise HierselError(
                f"The event in {label} holds labels. Say which is the event: "
                f"Surv(time, status == {events.classes()[1][0]!r})."
            )
        time, event = times.numbers(), events.numbers()
        if event.min() >= 1 and event.max() == 2:  # R's other coding: 1 is censored and 2 an event
            event = event - 1
        if not np.isin(event, (0, 1)).all():
            raise HierselError(
                f"The event in {label} must be 0/1, 1/2 or true/false. Say which value is the event, as in "
                "Surv(time, status == 2)."
            )
        if entries is None:
            if time.min() < 0:
                row = observed.row(int(time.argmin()))
                raise HierselError(f"The time in {label} is negative in row {row}. Correct it.")
            return Response.of(event, weights, time=_tied(time))
        entry, time = _tied(np.array([entries.numbers(), time]))
        if (wrong := time <= entry).any():
            raise HierselError(
                f"In {label} the stop is not after the start in row {observed.row(int(wrong.argmax()))}. "
                "Correct it, or drop intervals of no length."
            )
        return Response.of(event, weights, time=time, entry=entry)

    def check(self, label: str) -> None:
        if not self.y.any():
            raise HierselError(
                f"{label} has no events, so there is nothing to fit. Check how the event is coded."
            )

    def strata(self) -> Ints:
        return self.y.astype(np.intp)

    def can_fit(self, rows: Ints) -> bool:
        return super().can_fit(rows) and bool(self.y[rows].any())

    @classmethod
    def axis(cls, response: str, classes: Sequence[Level] | None) -> str:
        return "Relative hazard"

    @classmethod
    def describe_sample(cls, n: float) -> str:
        return f"; {counted(int(n), 'event')}"

    @classmethod
    def statistics(cls, deviance: float, null: float, dispersion: float) -> tuple[dict[str, float], str]:
        return {}, f"log partial likelihood {-deviance / 2:.3f} (null {-null / 2:.3f})"

    def __init__(self, response: Response) -> None:
        super().__init__(response)
        self.sets = sets = RiskSets(response)
        # From here a row that is repeated counts as so many deaths. `tie` is the risk set of each.
        self.tie = np.repeat(sets.of_death, self.repeats[sets.died].astype(np.intp))
        counts = np.bincount(self.tie)
        self.firsts = np.cumsum(counts) - counts
        self.death_weights = (np.bincount(sets.of_death, self.weights[sets.died]) / counts)[self.tie]
        self.ties = (
            _Ties.of(sets, self.tie, counts, response.ties == "efron") if counts.max(initial=0) > 1 else None
        )
        self.events = self.weights * self.y

    @property
    def n(self) -> float:
        return len(self.tie)

    def _risk(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """The linear predictor less its maximum, each row's risk, and each risk set's."""
        link = eta + self.offset
        link = link - link.max()
        # One outlying row can make every other risk underflow. Long doubles have a far wider range.
        wide = link if link.min() > -600 else link.astype(np.longdouble)
        risk = self.weights * np.exp(np.maximum(wide, 0.85 * np.log(np.finfo(wide.dtype).tiny)))
        return link, risk, self._over_risk_sets(np.ones(1), risk)

    def _over_risk_sets(self, values: Floats, risk: Floats) -> Floats:
        """For each death, the sum of the values times the risks over those that it sees."""
        sums = self.sets.sums(values, risk)
        if ties := self.ties:
            sums = sums.take(self.tie, axis=-1)
            dying = np.add.reduceat((values * risk).take(ties.rows, axis=-1), ties.first_rows, axis=-1)
            sums[..., ties.deaths] -= ties.gone * dying.take(ties.of_death, axis=-1)
        return sums

    def _spread(self, values: Floats, risk: Floats, totals: Floats) -> Floats:
        """For each row, Σ over deaths of its share of that risk set times the death's weight and value."""
        each = values * self.death_weights / totals
        if not (ties := self.ties):
            return (self.sets.by_row(each, totals) * risk).astype(float, copy=False)
        by_set, tied = each.take(self.firsts, axis=-1), each.take(ties.deaths, axis=-1)
        by_set[..., ties.sets] = np.add.reduceat(tied, ties.first_deaths, axis=-1)
        sums = self.sets.by_row(by_set, totals[self.firsts])
        sums[..., ties.rows] -= np.add.reduceat(tied * ties.gone, ties.first_deaths, axis=-1)[
            ..., ties.of_row
        ]
        return (sums * risk).astype(float, copy=False)

    def _risk_means(self, X: Floats, risk: Floats, totals: Floats) -> Floats:
        means = np.empty((len(X), len(totals)))
        for some in pieces(len(X), len(risk)):
            means[some] = self._over_risk_sets(X[some], risk) / totals
        return means

    def deviance(self, eta: Floats) -> float:
        link, _, totals = self._risk(eta)
        return 2 * float(self.death_weights @ np.log(totals) - self.events @ link)

    def slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        """The martingale residuals, and the expected events, which bound the curvature."""
        _, risk, totals = self._risk(eta)
        expected = np.maximum(self._spread(np.ones(1), risk, totals), 1e-300)
        return self.events - expected, expected

    def quadratic(self, X: Floats, eta: Floats) -> Quadratic:
        bound = super().quadratic(X, eta)
        means = self._risk_means(X, *self._risk(eta)[1:]) - bound.centre[:, None]
        means *= np.sqrt(self.death_weights)
        return bound._replace(information=bound.information - means @ means.T)

    def by_row(self, X: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The score residuals, and each row's departure from its risk sets, weighted by its curvature."""
        _, risk, totals = self._risk(eta)
        means, expected = self._risk_means(X, risk, totals), self.slopes(eta)[1]
        departures = X * expected - self._spread(means, risk, totals)
        at_death = np.add.reduceat(means, self.firsts, axis=1) / np.bincount(self.tie)
        scores, died = -departures, self.sets.died
        scores[:, died] += self.events[died] * (X[:, died] - at_death[:, self.sets.of_death])
        return scores, departures / np.sqrt(expected)

    def frozen(self, eta: Floats) -> RowWise:
        """With the baseline hazard fixed, the events are Poisson counts."""
        return Poisson(replace(self.response, offset=np.log(self.slopes(eta)[1] / self.weights) - eta))

    def firth(self, whitened: Floats, eta: Floats, h: Floats) -> Floats:
        _, risk, totals = self._risk(eta)
        squares = np.einsum("ij,ij->j", whitened, whitened)
        means = self._risk_means(whitened, risk, totals)
        level = 2 * np.einsum("ij,ij->j", means, means) - self._risk_means(squares[None], risk, totals)[0]
        cross = np.einsum("ij,ij->j", whitened, self._spread(means, risk, totals))
        return (h * squares - 2 * cross + self._spread(level, risk, totals)) / 2

    def misfit(self, deviance: float) -> float:
        """Without the constant that the weights' scale adds to a partial likelihood."""
        return deviance / self.overdispersion

    def log_likelihood(self, deviance: float) -> float:
        return -self.as_given(deviance) / 2

    def as_given(self, deviance: float) -> float:
        return self.unit * (deviance + 2 * float(self.events.sum() * np.log(self.unit)))

    def residuals(self, link: Floats) -> Floats:
        """The martingale residuals."""
        return self.slopes(link - self.offset)[0] / self.weights

    def held_out_losses(
        self, links_of: Callable[[Ints], Floats], held: Ints, ancillaries: Sequence[Sequence[float]]
    ) -> Floats:
        """Verweij and van Houwelingen's: the deviance of all rows less the rest's."""
        rest = np.delete(np.arange(len(self.y)), held)
        fitted = type(self)(self.response.take(rest))
        return np.array(
            [
                self.as_given(self.deviance(link)) - fitted.as_given(fitted.deviance(link[rest]))
                for link in links_of(np.arange(len(self.y)))
            ]
        )

    def baseline(self, eta: Floats) -> Baseline:
        steps = np.add.reduceat(self.death_weights / self._risk(eta)[2], self.firsts)
        parts = np.split(np.arange(len(steps)), np.flatnonzero(np.diff(self.sets.strata)) + 1)
        hazard = np.concatenate([np.cumsum(steps[part[::-1]]) for part in parts])
        times = np.concatenate([self.sets.times[part[::-1]] for part in parts])
        return Baseline(self.sets.strata, times, np.log(hazard).astype(float) - (eta + self.offset).max())


def _tied(times: Floats) -> Floats:
    """Times that differ only by rounding take the earliest's value, by the rule of R's coxph.

    Its absolute tolerance is waived for times in a unit so large that it would tie real differences.
    """
    distinct, which = np.unique(times, return_inverse=True)
    usual = np.abs(distinct).mean()
    is_first = np.diff(distinct, prepend=-np.inf) > NEARLY * (max(usual, 1) if usual > 1e-3 else usual)
    return distinct[is_first][np.cumsum(is_first) - 1][which].reshape(times.shape)
