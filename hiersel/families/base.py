"""All that the rest of the package may ask of a family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from hiersel.arrays import Bools, Floats, Ints, pieces
from hiersel.errors import HierselError
from hiersel.families.groups import Groups
from hiersel.families.response import Level, Observed, Response

MIN_ROWS = 3

FAMILIES: dict[str, type["Family"]] = {}
"""Every subclass of `Family` that has a `name`."""

INVERSE_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": np.asarray,
    "log": lambda link: np.exp(np.minimum(link, 700)),
    "logit": expit,
}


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
        return self._replace(
            slope=(X @ g.T).ravel() - self.centre * total, shift=total / float(self.h.sum()), g=g
        )


class Baseline(NamedTuple):
    """The event times, stratum by stratum, and the log cumulative hazard then of a row whose link is zero."""

    strata: Ints
    times: Floats
    log_hazard: Floats

    def at(self, strata: Ints, times: Floats) -> Floats:
        """The log cumulative hazard, as (strata, times). Complex numbers sort as pairs do."""
        wanted = strata[:, None] + 1j * np.minimum(times, self.times.max()).clip(min=-1e300)
        last = np.searchsorted(self.strata + 1j * self.times, wanted, side="right") - 1
        return np.where((last >= 0) & (self.strata[last] == strata[:, None]), self.log_hazard[last], -np.inf)


class RowWise(Protocol):
    """A loss that is a sum over the rows."""

    def deviance(self, eta: Floats) -> float: ...
    def slopes(self, eta: Floats) -> tuple[Floats, Floats]: ...


class Family(ABC):
    """A family bound to its response.

    `eta` is always the linear predictor without the offset and without `origin`, a constant that keeps a
    response near 1e12 accurate. The loss that λ is weighed against is deviance / (2·total).

    The weights are divided by their mean, `unit`, so that their scale cannot decide the model. The criteria
    divide the deviance by `overdispersion`: the variance of a slope over its curvature.
    """

    name: ClassVar[str]
    link: ClassVar[str] = "identity"
    ratio: ClassVar[str | None] = None
    """What the exponential of a coefficient is a ratio of."""
    scale: ClassVar[str] = "{}"
    """The linear predictor in words, given the response's name."""
    loss: ClassVar[str] = "mean deviance"
    predictions: ClassVar[tuple[str, ...]] = ("response", "link")
    exposure: ClassVar[str] = "exposure"
    """What the rows that `void_rows` finds lack."""
    has_intercept: ClassVar[bool] = True
    has_classes: ClassVar[bool] = False
    """Whether its mean is a probability for each class, as (classes, n)."""
    has_parts: ClassVar[bool] = False
    """Whether it has a linear predictor for each class but one."""
    has_firth: ClassVar[bool] = False
    is_quadratic = False
    is_unbounded = False
    """Whether one row's residual can be large enough to carry a product by itself."""
    origin = 0.0
    predictors = 1
    """How many linear predictors a row has. With several, `eta` is (predictors, n)."""
    null_deviance: float
    """Only for a family that `is_quadratic`."""
    least_dispersion: float | None = None
    """If the response may vary more than the family allows, the `overdispersion` when it does not."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    def __init__(self, response: Response) -> None:
        self.response, self.y, self.offset = response, response.y, response.offset
        self.repeats, self.rows = response.repeats, float(response.repeats.sum())
        self.unit = float(self.repeats @ response.weights) / self.rows
        self.weights = response.prior_weights / self.unit
        self.overdispersion = float(self.weights @ response.weights) / (self.unit * self.total)

    @cached_property
    def groups(self) -> Groups | None:
        return None if self.response.groups is None else Groups(self.response.groups)

    # Reading and splitting the response

    @classmethod
    def read(cls, observed: Observed, weights: Floats | None) -> Response:
        return Response.of(observed.numbers(), weights)

    @classmethod
    def void_rows(cls, response: Response) -> Bools:
        """The rows that carry no information."""
        return np.zeros(len(response.y), dtype=bool)

    def check(self, label: str) -> None:
        """Refuse a response that leaves nothing to fit."""
        is_flat = np.ptp(self.response.y) == 0 and np.ptp(self.offset) == 0
        if is_flat or not self.can_fit(np.arange(len(self.y))):
            raise HierselError(
                f"The response {label} is constant, so there is nothing to explain. Check the column."
            )

    def strata(self) -> Ints:
        """What a split must spread evenly: the classes, the events, or the counts above zero."""
        return np.zeros(len(self.y), dtype=np.intp)

    def can_fit(self, rows: Ints) -> bool:
        return bool(self.repeats[rows].sum() >= MIN_ROWS)

    # Words

    @classmethod
    def axis(cls, response: str, classes: Sequence[Level] | None) -> str:
        """What the mean is called."""
        return response

    @classmethod
    def describe_classes(cls, classes: Sequence[Level]) -> str:
        return f"the event is {classes[-1]!r}"

    @classmethod
    def name_ancillary(cls, classes: Sequence[Level] | None) -> list[str]:
        """The names of the further parameters that a summary shows."""
        return []

    @classmethod
    def describe_sample(cls, n: float) -> str:
        """What a summary adds to the number of rows."""
        return ""

    @classmethod
    def statistics(cls, deviance: float, null: float, dispersion: float) -> tuple[dict[str, float], str]:
        """The family's own measures of a fit: by name, and in words."""
        words = f"deviance {deviance:.6g} (null {null:.6g})"
        return {"dispersion": dispersion}, words + (
            "" if dispersion == 1 else f", dispersion {dispersion:.3g}"
        )

    # The loss

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @property
    def n(self) -> float:
        """The sample size that the criteria use."""
        return self.rows

    @classmethod
    def mean(cls, link: Floats, ancillary: Sequence[float] = ()) -> Floats:
        return INVERSE_LINKS[cls.link](link)

    def linear(self, coefs: Floats, X: Floats) -> Floats:
        """The linear predictor of some columns."""
        return coefs @ X

    def lifted(self, matrix: Floats) -> Floats:
        """A map of columns, as a map of their coefficients."""
        return matrix if self.predictors == 1 else np.kron(matrix, np.eye(self.predictors))

    def start(self) -> float:
        """A good first intercept."""
        return 0.0

    @abstractmethod
    def deviance(self, eta: Floats) -> float: ...

    @abstractmethod
    def slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        """For each row, minus the first derivative of half the deviance, and its curvature."""

    def variances(self, eta: Floats) -> Floats:
        """The rows' expected curvatures."""
        return self.slopes(eta)[1]

    def ancillary(self, eta: Floats) -> tuple[float, ...]:
        """The further parameters that are best for `eta`, such as thresholds."""
        return ()

    def deviance_given(self, eta: Floats, ancillary: Sequence[float]) -> float:
        return self.deviance(eta)

    @abstractmethod
    def log_likelihood(self, deviance: float) -> float:
        """As R reports it, under the weights as they were given."""

    def as_given(self, deviance: float) -> float:
        """The deviance under the weights as they were given."""
        return deviance * self.unit

    def misfit(self, deviance: float) -> float:
        """The first part of a criterion: −2·log-likelihood, over any overdispersion."""
        return -2 * self.log_likelihood(deviance) / (self.unit * self.overdispersion)

    def misfit_change(self, deviance: float, change: Floats) -> Floats:
        """What changes in the deviance would do to the misfit."""
        return change / self.overdispersion

    def dispersion(self, deviance: float, eta: Floats | None, rank: int) -> float:
        """The variance of a row, over what the family alone would give it."""
        return 1.0

    def is_exact(self, deviance: float) -> bool:
        """Whether nothing is left to explain."""
        return deviance < 1e-4 * self.overdispersion * self.total / self.rows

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

    def frozen(self, eta: Floats) -> RowWise:
        """The loss when any further parameters stay where they are best for `eta`."""
        return self

    def net(self, X: Floats) -> Floats:
        """Centred columns, less what random intercepts would take of them if all rows had one curvature."""
        return X

    def absorbed(self, X: Floats) -> tuple[Floats, Floats]:
        """A and B such that A·Bᵀ is what `net` takes from the columns' mean products."""
        return X[:, :0], X[:, :0]

    def firth(self, whitened: Floats, eta: Floats, h: Floats) -> Floats:
        """The derivative in `eta` of ½·log det(information), for centred columns of unit information."""
        raise NotImplementedError(f"a {self.name} response cannot be separated")

    def held_out_losses(
        self, links_of: Callable[[Ints], Floats], held: Ints, ancillaries: Sequence[Sequence[float]]
    ) -> Floats:
        """The deviance of some rows under each of some models. Their links include the origin."""
        part, models = type(self)(self.response.take(held)), zip(links_of(held), ancillaries)
        return np.array([part.as_given(part.deviance_given(link - part.origin, own)) for link, own in models])

    def residuals(self, link: Floats) -> Floats:
        """`link` is whole here: with the origin and the offset."""
        return self.response.y - self.mean(link)

    def baseline(self, eta: Floats) -> Baseline:
        raise NotImplementedError(f"a {self.name} response has no hazard")


def leverage(whitened: Floats, h: Floats, total: float) -> Floats:
    """The diagonal of the hat matrix, from centred columns of unit information. `total` is all rows' Σh."""
    return h * (np.einsum("ij,ij->j", whitened, whitened) + 1 / total)
