"""The values of a variable at which its effect is drawn."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.data.table import Table
from hiersel.errors import HierselError
from hiersel.formula.dates import as_days
from hiersel.formula.syntax import columns_of
from hiersel.model.axes import SCALES, Axis, spell_dates, spell_numbers
from hiersel.model.coding import QUANTILES, Coding
from hiersel.model.path import Training

GRID = 41
FEW_VALUES = 5
MOST_LINES = 6
CRAMPED = 0.25
"""An axis is trimmed, and then bent, while the middle 80% of the rows take up less of it than this."""

PERCENTILES = {0.1: "10th percentile", 0.5: "median", 0.9: "90th percentile"}
_ENDS = {0.0: "lowest", 0.5: "median", 1.0: "highest"}


class Mark(NamedTuple):
    """A value at which a variable gets a line of its own. `rank` says which percentile it is, if any."""

    value: float
    name: str
    columns: Floats
    rank: str = ""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.rank})" if self.rank else self.name


@dataclass(frozen=True, eq=False)
class Setting:
    """A variable as a plot has it: the places `x` of its axis, and its `marks`.

    `columns` gives its raw columns at any values. `values` are those of the training rows, if known,
    and NaN at a gap. `rounded` keeps as many digits of a value as a reader needs.
    """

    axis: Axis
    x: Floats
    columns: Callable[[Floats], Floats]
    marks: list[Mark]
    values: Floats | None = None
    quartiles: tuple[float, ...] = ()
    rounded: Callable[[float], float] = float
    is_dated: bool = False

    def spell(self, values: Floats) -> list[str]:
        if self.axis.discrete:
            return [self.axis.names[k] for k in np.searchsorted(self.x, values)]
        return spell_dates(values.tolist()) if self.is_dated else spell_numbers(values)

    @cached_property
    def cells(self) -> Ints:
        """For each row the nearest of `x`, or −1 if it is off the axis."""
        assert self.values is not None
        places = self.axis.place(self.x)
        borders = SCALES[self.axis.scale][1]((places[1:] + places[:-1]) / 2)
        slack = (self.x[[1, -2]] - self.x[[0, -1]]) / 2 if len(self.x) > 1 else (0.5, -0.5)
        is_on = (self.x[0] - slack[0] <= self.values) & (self.values <= self.x[-1] - slack[1])
        return np.where(is_on, np.searchsorted(borders, self.values), -1)

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        """For each row, the mark nearest in rank; and the same if it is within a tenth of the rows, or −1."""
        assert self.values is not None
        marks = np.array([mark.value for mark in self.marks])
        if self.axis.discrete:
            own = np.full(len(self.x), -1)
            own[np.searchsorted(self.x, marks)] = np.arange(len(marks))
            return (np.append(own, -1)[self.cells],) * 2
        ordered = np.sort(self.values[is_known := ~np.isnan(self.values)])
        rows, own = (
            np.searchsorted(ordered, each, "left") + np.searchsorted(ordered, each, "right")
            for each in (self.values, marks)
        )
        gaps = np.abs(rows - own[:, None]) / (2 * len(ordered))
        nearest = np.where(is_known, gaps.argmin(axis=0), -1)
        return nearest, np.where(gaps.min(axis=0) <= 0.1, nearest, -1)


def setting(coding: Coding, j: int, training: Training | None) -> Setting:
    """Without the training rows, it is made from the quantiles that the coding keeps."""
    variable, basis = coding.variables[j], coding.bases[j,]
    raw = None if training is None else basis.restore(training.standard[j])
    if raw is not None and training and ~j in training.standard:  # a shrunken model has filled these gaps
        raw = np.where(np.isnan(training.standard[~j]), raw, np.nan)
    if variable.levels is not None:
        codes = None if raw is None else np.rint(np.arange(1, len(raw) + 1) @ raw)
        columns = variable.indicators(np.arange(len(variable.levels))).astype(int)
        shares = np.append(1 - basis.centre.sum(), basis.centre)
        return _of_levels(variable.label, list(map(str, variable.levels)), columns, shares, codes)
    if variable.is_number and (raw is not None or j in coding.quantiles):
        return _of_number(coding, j, variable.label, None if raw is None else raw[0], np.atleast_2d)
    if j in coding.quantiles:  # a spline or a polynomial, drawn along the column behind it
        [name] = columns_of(variable.source)
        values = None if training is None else np.asarray(as_days(training.sample.table.column(name)), float)
        with suppress(HierselError):  # a basis need not be defined between the values that occur
            return _of_number(
                coding, j, name, values, lambda x: variable.replay(Table.of({name: x}), coding.functions)
            )
    columns = basis.centre[:, None] + np.diag(np.append(0, basis.spreads))[1:]
    names = ["means", *(f"column {k + 1} + 1 s.d." for k in range(variable.width))]
    return _of_levels(variable.label, names, columns, np.ones(len(names)), None)


def _of_levels(
    label: str, names: list[str], columns: Floats, shares: Floats, codes: Floats | None
) -> Setting:
    x = np.arange(len(names), dtype=float)
    commonest = np.sort(np.argsort(-shares.round(9), kind="stable")[:MOST_LINES]).tolist()
    marks = [Mark(k, names[k], columns[:, k]) for k in commonest]
    return Setting(
        Axis.at(label, x.tolist(), names, nominal=True),
        x,
        lambda at: columns[:, at.astype(int)],
        marks,
        codes,
    )


def _of_number(
    coding: Coding, j: int, label: str, values: Floats | None, columns: Callable[[Floats], Floats]
) -> Setting:
    variable, basis = coding.variables[j], coding.bases[j,]
    is_dated = variable.timing in ("date", "time")
    spell = spell_dates if is_dated else spell_numbers
    # Standardising and restoring leaves an error in the last digits, which would hide ties and whole numbers.
    known = coding.quantiles[j] if values is None else values
    known = known.round(_decimals(np.nanmax(known) - np.nanmin(known), 9)) + 0.0
    values, known = None if values is None else known, known[~np.isnan(known)]
    distinct = np.unique(known)
    if values is None:  # only a variable with two values has so large a variance
        bound = (basis.centre[0] - distinct[0]) * (distinct[-1] - basis.centre[0])
        is_few = variable.is_number and np.isclose(basis.spreads[0] ** 2, bound, atol=0)
    else:
        is_few = len(distinct) <= FEW_VALUES and np.diff(distinct).min() >= np.ptp(distinct) / GRID
    if is_few and len(short := _rounded(distinct, np.diff(distinct).min(), 3)) == len(distinct):
        names, own = spell(short), columns(distinct)
        marks = [Mark(*mark) for mark in zip(distinct.tolist(), names, own.T)]
        return Setting(Axis.at(label, distinct.tolist(), names), distinct, columns, marks, values)

    def at(shares: list[float]) -> Floats:
        if values is None:
            return np.interp(shares, QUANTILES, known)
        return np.quantile(known, shares, method="nearest")

    scale, ends = _extent(at, is_dated, values is None)
    low, high = _rounded(ends, ends[0] if scale == "log" else np.ptp(ends), 6)
    unit = float(not np.any(distinct % 1))
    axis = Axis.of_dates(label, low, high, unit) if is_dated else Axis.over(label, scale, low, high, unit)
    x = axis.grid(int(high - low) + 1 if unit and scale == "linear" and high - low < 2 * GRID else GRID)

    ranks = PERCENTILES if np.ptp(at([0.1, 0.9])) else _ENDS
    found = at(list(ranks))

    def rounded(value: float) -> float:
        spread = np.ptp(found) if scale == "linear" or value <= 0 else min(np.ptp(found), value)
        return _rounded([value], max(spread, 100 * unit), 2)[0]

    named = {rounded(value): rank for value, rank in zip(found, ranks.values())}
    places = list(named)
    marks = [Mark(*mark) for mark in zip(places, spell(places), columns(np.array(places)).T, named.values())]
    return Setting(axis, x, columns, marks, values, tuple(map(rounded, at([0.25, 0.75]))), rounded, is_dated)


def _extent(at: Callable[[list[float]], Floats], is_dated: bool, is_rough: bool) -> tuple[str, Floats]:
    """A scale and limits that give most of the rows room."""
    bulk, whole, most = np.ptp(at([0.1, 0.9])), at([0, 1]), at([0.01, 0.99])
    if bulk >= CRAMPED * np.ptp(whole) or not np.ptp(most):
        return "linear", whole
    if is_rough and bulk:  # the tails lie somewhere between the outer deciles and the extremes
        most = most.clip(at([0.1]) - 5 * bulk, at([0.9]) + 5 * bulk)
    if bulk >= CRAMPED * np.ptp(most) or most[0] < 0 or is_dated:
        return "linear", most
    return "log" if most[0] > 0 else "sqrt", most


def _decimals(spread: Any, digits: int) -> int:
    return digits - math.floor(math.log10(spread))


def _rounded(values: Floats | list[float], spread: Any, digits: int) -> list[float]:
    """The distinct values, with as many digits as show their spread. Adding zero turns −0 into 0."""
    return sorted({round(float(value), _decimals(spread, digits)) + 0.0 for value in values})
