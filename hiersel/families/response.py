"""A response as numbers, and what a family may ask of the response as the data has it."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.errors import HierselError

Level = str | int | float | bool


@dataclass(frozen=True, eq=False)
class Response:
    """`y` is a value, a count, a share of `trials`, or a class's number, or an event indicator at `time`.

    `classes` are the labels; of a binary response, the event is second. A row is at risk after its `entry`,
    and within its stratum. `power` and `ties` are the options of the Tweedie and the Cox family.
    `weights` are relative, and a row
    stands for `counts` copies of itself. Rows with one number in `groups` are not independent.
    """

    y: Floats
    weights: Floats
    offset: Floats
    time: Floats | None = None
    trials: Floats | None = None
    classes: tuple[Level, ...] | None = None
    counts: Floats | None = None
    groups: Ints | None = None
    entry: Floats | None = None
    strata: Ints | None = None
    power: float = 1.5
    ties: str = "efron"

    @classmethod
    def of(cls, y: Floats, weights: Floats | None, **parts: Any) -> "Response":
        """Without an offset."""
        return cls(y, np.ones(len(y)) if weights is None else weights, np.zeros(len(y)), **parts)

    @property
    def repeats(self) -> Floats:
        return np.ones(len(self.y)) if self.counts is None else self.counts

    @property
    def observations(self) -> Floats:
        return self.repeats if self.trials is None else self.repeats * self.trials

    @property
    def prior_weights(self) -> Floats:
        """As R's glm has them: a row's include its trials and its counts."""
        return self.weights * self.observations

    def take(self, rows: Ints) -> "Response":
        parts: dict[str, Any] = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **parts)


class Observed(Protocol):
    """An evaluated response. A reading that does not suit it is refused, with the family that would."""

    @property
    def label(self) -> str: ...
    @property
    def is_factor(self) -> bool: ...
    @property
    def is_logical(self) -> bool: ...
    @property
    def is_ordered(self) -> bool: ...
    def numbers(self) -> Floats: ...
    def classes(self) -> tuple[Ints, tuple[Level, ...]]: ...
    def columns(self) -> list[Self]: ...
    def survival(self) -> tuple[Self | None, Self, Self]: ...
    def row(self, position: int) -> Any: ...


def read_counts(observed: Observed, what: str = "a count") -> Floats:
    if (y := observed.numbers()).min() < 0:
        raise HierselError(
            f"{observed.label} is negative ({y.min():g}) in row {observed.row(int(y.argmin()))}, and {what} "
            "cannot be. Correct it, or use family='gaussian'."
        )
    return y
