"""Least squares."""

import math
from functools import cached_property

import numpy as np

from hiersel.arrays import Floats
from hiersel.families.base import Family
from hiersel.families.response import Response


class Gaussian(Family):
    name, loss = "gaussian", "mean squared error"
    is_quadratic = is_unbounded = True

    def __init__(self, response: Response) -> None:
        super().__init__(response)
        self.overdispersion = 1.0
        target = response.y - response.offset
        self.origin = float(target[0] + self.weights @ (target - target[0]) / self.total)
        self.y = target - self.origin
        self.y -= self.weights @ self.y / self.total  # what the origin's own rounding left
        self.null_deviance = float(self.weights @ self.y**2)
        # Below the rounding of the response, models differ only by noise of the arithmetic.
        rounding = self.weights @ (4e-16 * (np.abs(response.y) + np.abs(response.offset))) ** 2
        self.floor = max(1e-20 * self.null_deviance, float(rounding), 1e-300)

    @classmethod
    def statistics(cls, deviance: float, null: float, dispersion: float) -> tuple[dict[str, float], str]:
        explained, sigma = 1 - deviance / null if null > 0 else 0.0, dispersion**0.5
        return {
            "r_squared": explained,
            "sigma": sigma,
        }, f"R² {explained:.4f}, residual standard deviation {sigma:.4g}"

    def deviance(self, eta: Floats) -> float:
        return float(self.weights @ (self.y - eta) ** 2)

    def slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        return self.weights * (self.y - eta), self.weights

    @cached_property
    def _constant(self) -> float:
        return self.n * math.log(2 * math.pi * math.e) - float(
            self.repeats @ np.log(self.weights / self.repeats)
        )

    def log_likelihood(self, deviance: float) -> float:
        return -self.misfit(deviance) / 2

    def misfit(self, deviance: float) -> float:
        return self.n * math.log(max(deviance, self.floor) / self.n) + self._constant

    def misfit_change(self, deviance: float, change: Floats) -> Floats:
        return self.n * np.log(np.maximum(deviance + change, self.floor) / max(deviance, self.floor))

    def dispersion(self, deviance: float, eta: Floats | None, rank: int) -> float:
        return max(deviance, self.floor) / max(self.n - rank - 1, 1)

    def is_exact(self, deviance: float) -> bool:
        return deviance <= self.floor
