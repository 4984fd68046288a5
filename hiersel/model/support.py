"""What an effect plot shows of the rows: where they lie, and their residuals. All of it is binned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Bools, Floats, Ints
from hiersel.model.model import Model
from hiersel.model.path import Training
from hiersel.model.settings import Setting

LEAST_ROWS = 5
"""In a bin, so that a plot holds no row of the data."""
MOST_BINS, MOST_BARS = 8, 20
STRAY = 0.01
"""A line leaves out this share of its rows at either end."""


class Bar(NamedTuple):
    """So many rows are nearest to the places from `first` to `last` of an axis."""

    first: int
    last: int
    rows: int


class Bins(NamedTuple):
    """The mean place of each bin, its residual on the scale of each linear predictor, and its size."""

    x: Floats
    residuals: Floats
    rows: Ints


def merge(rows: Floats, mass: Floats, most: int) -> list[slice]:
    """Runs of neighbouring cells, each with enough rows and about 1 / `most` of the mass or more."""
    occupied, runs, start = np.flatnonzero(rows).tolist(), list[slice](), None
    for cell in occupied:
        run = slice(start := cell if start is None else start, cell + 1)
        if rows[run].sum() >= LEAST_ROWS and mass[run].sum() >= 0.8 * mass.sum() / most:
            runs.append(run)
            start = None
    if start is not None:
        is_enough = rows[run].sum() >= LEAST_ROWS and mass[run].sum() >= 0.4 * mass.sum() / most
        runs[len(runs) - (not is_enough) :] = (
            [run] if is_enough else [slice(r.start, run.stop) for r in runs[-1:]]
        )
    return runs


@dataclass(frozen=True, eq=False)
class Support:
    """The training rows. Each stands for `repeats`, and has a slope `g` and a curvature `h` in the fit."""

    repeats: Floats
    g: Floats
    h: Floats

    @classmethod
    def of(cls, model: Model, training: Training) -> "Support":
        family = training.sample.family
        g, h = family.slopes(model.link(training.standard, len(training.sample)) - family.origin)
        return cls(family.repeats, g, h)

    def _total(self, along: Setting, rows: Bools, values: Floats) -> Floats:
        rows = rows & (along.cells >= 0)
        return np.bincount(along.cells[rows], values[rows], len(along.x)).astype(float)

    def _runs(self, along: Setting, rows: Floats, mass: Floats, most: int) -> list[slice]:
        if along.axis.discrete:
            return [slice(k, k + 1) for k in np.flatnonzero(rows >= LEAST_ROWS).tolist()]
        return merge(rows, mass, most)

    def rug(self, along: Setting) -> list[Bar]:
        if along.values is None:
            return []
        rows = self._total(along, along.cells >= 0, self.repeats)
        runs = self._runs(along, rows, rows, MOST_BARS)
        return [Bar(run.start, run.stop - 1, int(rows[run].sum())) for run in runs]

    def _rows(self, others: Sequence[tuple[Setting, int]], is_close: bool) -> Bools:
        known = [other.members[is_close] == mark for other, mark in others if other.values is not None]
        return np.all([self.repeats > 0, *known], axis=0)

    def reach(self, along: Setting, others: Sequence[tuple[Setting, int]]) -> Bools:
        """The places of an axis at which rows occur, of those with the other variables at these marks."""
        if along.values is None:
            return np.ones(len(along.x), dtype=bool)
        rows = self._total(along, self._rows(others, is_close=True), self.repeats)
        if along.axis.discrete:
            return rows > 0
        stray = STRAY * rows.sum() * bool(others)
        return (np.cumsum(rows) > stray) & (np.cumsum(rows[::-1]) > stray)[::-1]

    def bins(self, along: Setting, others: Sequence[tuple[Setting, int]], reach: Bools) -> Bins:
        """A residual is the mean of its rows' working residuals, weighted as in the fit."""
        if along.values is None:
            return Bins(np.zeros(0), np.zeros((1, 0)), np.zeros(0, dtype=int))
        own = self._rows(others, is_close=False) & reach[along.cells]
        parts = (self.repeats, self.h, self.h * along.values, self.g)
        totals = np.array([self._total(along, own, part) for part in parts])
        runs = self._runs(along, totals[0], totals[1], MOST_BINS)
        sums = np.array([totals[:, run].sum(axis=1) for run in runs]).reshape(-1, len(totals))
        rows, h, x, g = sums[sums[:, 1] > 1e-12].T
        return Bins((x / h).clip(along.x[0], along.x[-1]), (g / h)[None], rows.round().astype(int))
