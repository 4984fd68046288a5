"""What a solver may ask of a family."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from hiersel.arrays import Floats, Ints, pieces


@dataclass(frozen=True, eq=False)
class Response:
    """`y` is a value, a count, a share of successes, or an event indicator at `time`.

    The weights are R's prior weights, so a binomial row's include its `trials`.
    """

    y: Floats
    weights: Floats
    offset: Floats
    time: Floats | None = None
    trials: Floats | None = None

    def take(self, rows: Ints) -> "Response":
        return Response(*(None if each is None else each[rows] for each in vars(self).values()))  # type: ignore[arg-type]


class Quadratic(NamedTuple):
    """Half the deviance near a point, in the coefficients of some columns, with the intercept at its best.

    A change δ in the coefficients changes it by δᵀ·information·δ/2 − slopeᵀδ, and moves the intercept by
    `shift` − centreᵀδ. `g` and `h` are the rows' slopes and curvatures.
    """

    slope: Floats
    information: Floats
    centre: Floats
    shift: float
    g: Floats
    h: Floats

    def moved(self, X: Floats, g: Floats) -> "Quadratic":
        """The expansion at a point nearby, whose rows have the slopes g, with the curvature left as it is."""
        total = float(g.sum())
        return self._replace(slope=X @ g - self.centre * total, shift=total / float(self.h.sum()), g=g)


class Family(ABC):
    """A family bound to its response.

    `eta` is always the linear predictor without the offset and without `origin`, a constant that keeps a
    response near 1e12 accurate. The loss that λ is weighed against is deviance / (2·total).

    Weights that are whole numbers count observations, of which each row stands for `repeats`. Any others
    are relative: they are divided by their mean, `unit`, so that their scale cannot decide the model.
    """

    name: ClassVar[str]
    has_intercept: ClassVar[bool] = True
    is_quadratic: ClassVar[bool] = False
    is_unbounded: ClassVar[bool] = False
    """Whether one row's residual can be large enough to carry a product by itself."""
    origin = 0.0

    def __init__(self, response: Response) -> None:
        self.response, self.y, self.offset = response, response.y, response.offset
        given = response.weights if response.trials is None else response.weights / response.trials
        are_counts = self._are_counts(given)
        self.unit = 1.0 if are_counts else float(given.mean())
        self.weights = response.weights / self.unit
        self.repeats = given if are_counts else np.ones(len(given))

    def _are_counts(self, weights: Floats) -> bool:
        return bool(np.abs(weights - np.round(weights)).max() < 1e-9 <= weights.min())

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def n(self) -> float:
        """The sample size that the criteria use."""
        return len(self.y)

    @staticmethod
    @abstractmethod
    def mean(link: Floats) -> Floats:
        """The inverse link."""

    def start(self) -> float:
        """A good first intercept."""
        return 0.0

    @abstractmethod
    def deviance(self, eta: Floats) -> float: ...

    @abstractmethod
    def slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        """For each row, minus the first derivative of half the deviance, and its curvature."""

    @abstractmethod
    def log_likelihood(self, deviance: float) -> float:
        """As R reports it, under the weights as they were given."""

    def as_given(self, deviance: float) -> float:
        """The deviance under the weights as they were given."""
        return deviance * self.unit

    @abstractmethod
    def misfit(self, deviance: float, eta: Floats | None) -> float:
        """The first part of a criterion: −2·log-likelihood. A quadratic family does without `eta`."""

    def misfit_change(self, deviance: float, change: Floats, dispersion: float) -> Floats:
        """What changes in the deviance would do to the misfit: exactly if quadratic, else roughly."""
        return change / dispersion

    def dispersion(self, deviance: float, eta: Floats | None, rank: int) -> float:
        """The variance of a row, over what the family alone would give it."""
        return 1.0

    def is_exact(self, deviance: float) -> bool:
        """Whether nothing is left to explain."""
        return deviance < 1e-4 * self.total / len(self.y)

    def quadratic(self, X: Floats, eta: Floats) -> Quadratic:
        """The second-order expansion in the columns `X`, which are (d, n)."""
        g, h = self.slopes(eta)
        centre, root = X @ h / h.sum(), np.sqrt(h)
        information = np.zeros((len(X), len(X)))
        for rows in pieces(len(g), min(len(X), 256), 2**18):
            scaled = X[:, rows] - centre[:, None]
            scaled *= root[rows]
            information += scaled @ scaled.T
        return Quadratic(centre, information, centre, 0.0, g, h).moved(X, g)

    def by_row(self, X: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """For columns X: each row's part of the score, and a root of its part of the information."""
        g, h = self.slopes(eta)
        return X * g, X * np.sqrt(h)

    def firth(self, whitened: Floats, eta: Floats, h: Floats) -> Floats:
        """The derivative in `eta` of ½·log det(information), for centred columns of unit information."""
        raise NotImplementedError(f"a {self.name} response cannot be separated")

    def held_out_losses(self, links: Floats, held: Ints) -> Floats:
        """The deviance of some rows, under R's weights, for each row of their `links` (origin included)."""
        part = type(self)(self.response.take(held))
        return np.array([part.as_given(part.deviance(link - part.origin)) for link in links])


def leverage(whitened: Floats, h: Floats, total: float) -> Floats:
    """The diagonal of the hat matrix, from centred columns of unit information. `total` is all rows' Σh."""
    return h * (np.einsum("ij,ij->j", whitened, whitened) + 1 / total)
