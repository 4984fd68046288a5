"""Families with further parameters, which are set to their best for each linear predictor."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Floats
from hiersel.families.base import Family, Quadratic, RowWise

MAX_ITERATIONS, REMEMBERED = 100, 3
CLOSE, NO_GAIN = 5e-4, 1e-10
SHORT = 0.5
"""Curvatures change no faster than exponentially, so a step as short as this always gains."""


class Point(NamedTuple):
    """The loss at a linear predictor and some parameters: the rows' `g` and `h`, and the parameters' `slope`.

    With B the mixed second derivatives and M the parameters' own, `couple` gives X·B for rows X, `solve`
    gives C·M⁻¹ for rows C, and `spread` gives B·δ.
    """

    deviance: Callable[[], float]
    g: Floats
    h: Floats
    slope: Floats
    couple: Callable[[Floats], Floats]
    solve: Callable[[Floats], Floats]
    spread: Callable[[Floats], Floats]


class Best(NamedTuple):
    """The best parameters at `eta`, with the deviance and slopes there, and a `point` next to them."""

    eta: Floats
    parameters: Floats
    deviance: float
    g: Floats
    point: Point


class Profiled(Family):
    """The deviance is the least over the parameters, so solvers see only the linear predictor."""

    _recent: tuple[Best, ...] = ()

    @abstractmethod
    def first_guess(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def point(self, eta: Floats, parameters: Floats) -> Point: ...

    def advance(self, parameters: Floats, step: Floats) -> Floats:
        """The parameters after a step, or after as much of it as keeps them valid."""
        return parameters + step

    def best(self, eta: Floats) -> Best:
        """Newton's method, with long steps held to a radius that grows while they succeed."""
        for known in self._recent:
            if known.eta.flat[0] == eta.flat[0] and np.array_equal(known.eta, eta):
                return known
        (parameters, point), radius = self._start(eta), 2.0
        for _ in range(MAX_ITERATIONS):
            longest = np.abs(step := point.solve(point.slope)).max()
            if (is_close := self.is_quadratic or longest < CLOSE) or step @ point.slope < NO_GAIN:
                break
            following = self.advance(parameters, step * min(radius / longest, 1))
            there = self.point(eta, following)
            if (length := min(longest, radius)) <= SHORT or there.deviance() < point.deviance():
                parameters, point, radius = following, there, max(radius, 2 * length)
            else:
                radius = length / 4
        step *= is_close
        # The last step is taken on the second-order expansion, which saves a pass over the rows.
        deviance = point.deviance() - float(step @ point.slope)
        found = Best(eta.copy(), parameters + step, deviance, point.g - point.spread(step), point)
        self._recent = (found, *self._recent[: REMEMBERED - 1])
        return found

    def _start(self, eta: Floats) -> tuple[Floats, Point]:
        """Where the nearest known optimum is expected to have moved, or a fresh guess if that is better."""
        starts, some = [], slice(None, None, eta.shape[-1] // 200 + 1)
        if self._recent and not self.is_quadratic:
            near = min(self._recent, key=lambda known: np.abs(known.eta[..., some] - eta[..., some]).sum())
            step = near.point.solve(near.point.couple(near.eta - eta))
            starts.append(self.advance(near.parameters, step))
        if not starts or np.abs(step).max() > 4 * SHORT or np.ptp(eta[..., some] - near.eta[..., some]) > 10:
            starts.append(self.first_guess(eta))
        points = [(start, self.point(eta, start)) for start in starts]
        return points[0] if len(points) == 1 else min(points, key=lambda each: each[1].deviance())

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_recent": ()}

    def deviance(self, eta: Floats) -> float:
        return self.best(eta).deviance

    def slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        return (best := self.best(eta)).g, best.point.h

    def ancillary(self, eta: Floats) -> tuple[float, ...]:
        return tuple(self.best(eta).parameters.tolist())

    def deviance_given(self, eta: Floats, ancillary: Sequence[float]) -> float:
        return self.point(eta, np.array(ancillary)).deviance()

    def frozen(self, eta: Floats) -> RowWise:
        return _Frozen(self, self.best(eta).parameters)

    def log_likelihood(self, deviance: float) -> float:
        return -self.as_given(deviance) / 2

    @classmethod
    def statistics(cls, deviance: float, null: float, dispersion: float) -> tuple[dict[str, float], str]:
        return {}, f"log-likelihood {-deviance / 2:.3f} (null {-null / 2:.3f})"

    def quadratic(self, X: Floats, eta: Floats) -> Quadratic:
        local, point = super().quadratic(X, eta), self.best(eta).point
        coupled = point.couple(X) - np.outer(local.centre, point.couple(np.ones(X.shape[1])))
        return local._replace(information=local.information - point.solve(coupled) @ coupled.T)


class _Frozen(NamedTuple):
    family: Profiled
    parameters: Floats

    def deviance(self, eta: Floats) -> float:
        return self.family.point(eta, self.parameters).deviance()

    def slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        return (point := self.family.point(eta, self.parameters)).g, point.h
