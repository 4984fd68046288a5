"""Families with further parameters, which are set to their best for each linear predictor."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Floats
from hiersel.families.base import Family, Quadratic, RowWise

MAX_ITERATIONS, CLOSE, REMEMBERED = 100, 5e-4, 3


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
        """Curvatures change no faster than exponentially, so a step that is damped thus cannot overshoot."""
        longest = float(np.abs(step).max())
        return parameters + step * (np.log1p(longest) / longest if longest else 0)

    def best(self, eta: Floats) -> Best:
        """Newton's method, from where the last optimum is expected to have moved."""
        for known in self._recent:
            if known.eta.flat[0] == eta.flat[0] and np.array_equal(known.eta, eta):
                return known
        if self._recent and not self.is_quadratic and np.ptp(eta - (last := self._recent[0]).eta) < 20:
            parameters = self.advance(last.parameters, last.point.solve(last.point.couple(last.eta - eta)))
        else:
            parameters = self.first_guess(eta)
        for _ in range(MAX_ITERATIONS):
            step = (point := self.point(eta, parameters)).solve(point.slope)
            if (is_close := self.is_quadratic or np.abs(step).max() < CLOSE) or step @ point.slope < 1e-12:
                break
            parameters = self.advance(parameters, step)
        step *= is_close
        # The last step is taken on the second-order expansion, which saves a pass over the rows.
        deviance = point.deviance() - float(step @ point.slope)
        found = Best(eta.copy(), parameters + step, deviance, point.g - point.spread(step), point)
        self._recent = (found, *self._recent[: REMEMBERED - 1])
        return found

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
