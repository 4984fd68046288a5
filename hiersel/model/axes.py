"""The axes of an effect plot: their scales, limits and ticks."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from hiersel.arrays import Floats
from hiersel.formula.dates import as_dates

TICKS = 5

SCALES: dict[str, tuple[Callable[..., Floats], Callable[..., Floats]]] = {
    "linear": (np.asarray, np.asarray),
    "log": (np.log, np.exp),
    "sqrt": (np.sqrt, np.square),
    "logit": (logit, expit),
}
"""For each scale, the map from a value to its place on the axis, and back."""

_TITLES = {"log": " (log scale)", "sqrt": " (square-root scale)", "logit": " (logit scale)"}
_SECONDS = (1, 10, 30, 60, 300, 900, 3600, 10800, 21600, 43200, 86400, 172800, 604800, 1209600)
_MONTHS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200)


@dataclass(frozen=True)
class Axis:
    """`limits` and `ticks` are in the data's units, and dates in days since 1970-01-01.

    A `discrete` axis has values only at its ticks. A `nominal` one has levels, at 0, 1, 2 and so on.
    """

    label: str
    scale: str
    limits: tuple[float, float]
    ticks: list[float]
    names: list[str]
    discrete: bool = False
    nominal: bool = False

    @classmethod
    def over(cls, label: str, scale: str, low: float, high: float, least: float = 0) -> "Axis":
        """With round ticks that are at `least` so far apart."""
        ticks = [tick for tick in _curved_ticks(scale, low, high) if low <= tick <= high]
        ticks = ticks if len(ticks) > 2 else _even_ticks(low, high, least)
        return cls(label, scale, (low, high), ticks, spell_numbers(ticks))

    @classmethod
    def of_dates(cls, label: str, low: float, high: float, least: float = 0) -> "Axis":
        """With ticks at the starts of years, months, days, minutes or seconds."""
        rough = max((high - low) / TICKS, least)
        if seconds := next((k for k in _SECONDS if k >= 86400 * rough), None):
            stride, unit = seconds, "s"
            length = 10 if seconds >= 86400 else 16 if seconds >= 60 else 19
        else:
            stride, unit = next((k for k in _MONTHS if 30.5 * k >= rough), 12000), "M"
            length = 7 if stride < 12 else 4
        first, last = as_dates([low, high]).astype(f"datetime64[{unit}]").astype(np.int64).tolist()
        times = np.arange(first // stride * stride, last + 1, stride).astype(f"datetime64[{unit}]")
        days = times.astype("datetime64[s]").astype(np.int64) / 86400
        ticks = days[(low <= days) & (days <= high)].tolist()
        return cls(label, "linear", (low, high), ticks, [text[:length] for text in _iso(ticks)])

    @classmethod
    def at(cls, label: str, values: list[float], names: list[str], nominal: bool = False) -> "Axis":
        margin = (values[-1] - values[0]) / max(len(values) - 1, 1) / 2 or 0.5
        return cls(label, "linear", (values[0] - margin, values[-1] + margin), values, names, True, nominal)

    @property
    def title(self) -> str:
        return self.label + _TITLES.get(self.scale, "")

    def place(self, values: Floats | Iterable[float]) -> Floats:
        return SCALES[self.scale][0](values)

    def grid(self, count: int) -> Floats:
        """Values that are evenly spread along it."""
        low, high = self.place(self.limits)
        return SCALES[self.scale][1](np.linspace(low, high, count))


def _even_ticks(low: float, high: float, least: float) -> list[float]:
    rough = (high - low) / TICKS
    exponent = math.floor(math.log10(rough))
    stride = max(least, next(k for k in (1, 2, 5, 10) if k * 10.0**exponent >= 0.8 * rough) * 10.0**exponent)
    steps = range(math.ceil(low / stride), math.floor(high / stride) + 1)
    return [round(k * stride, -exponent) + 0.0 for k in steps]


def _curved_ticks(scale: str, low: float, high: float) -> list[float]:
    if scale == "sqrt":
        return sorted({float(f"{value:.1g}") for value in np.linspace(low**0.5, high**0.5, TICKS + 1) ** 2})
    if scale == "log":
        first, decades = math.floor(math.log10(low)), math.log10(high) - math.log10(low)
        leads = (1, 2, 5) if decades < 2.2 else (1, 3) if decades < 3.2 else (1,)
        stride = math.ceil(decades / 7)
        exponents = range(first // stride * stride, first + math.ceil(decades) + 1, stride)
        return [float(f"{lead}e{exponent}") for exponent in exponents for lead in leads]
    if scale == "logit":
        width = logit(high) - logit(low)
        tails = [0.2, 0.05] * int(width < 12) + [10.0**-k for k in range(2, 14, math.ceil(width / 16))]
        return sorted([0.5, *tails, *(1 - tail for tail in tails)])
    return []


def spell_numbers(values: Iterable[float]) -> list[str]:
    """With the digits that they have. Thousands are parted from 10,000 up, so that a year reads as one."""
    values = list(values)
    comma = "," * any(abs(value) >= 10_000 for value in values)
    return [f"{value + 0.0:{comma}.14g}".replace("-", "−", int(value < 0)) for value in values]


def spell_dates(days: list[float]) -> list[str]:
    """In ISO 8601, to the day if they are whole days, and otherwise as finely as tells them apart."""
    times = _iso(days)
    lengths = (16, 19) if any(day % 1 for day in days) else (10,)
    length = next((k for k in lengths if len({time[:k] for time in times}) == len(times)), None)
    return [time[:length] for time in times]


def _iso(days: list[float]) -> list[str]:
    return [str(time).replace("T", " ") for time in as_dates(days)]
