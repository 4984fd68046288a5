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
    """The training rows. Each stands for `repeats`, and has a slope `g` and a curvature `h` in the fit.

    For a multinomial response, `g` has the observed and then the expected weight of each class.
    """

    repeats: Floats
    g: Floats
    h: Floats

    @classmethod
    def of(cls, model: Model, training: Training) -> "Support":
        family = training.sample.family
        eta = model.link(training.standard, len(training.sample)) - family.origin
        if not family.has_parts:
            return cls(family.repeats, family.slopes(eta)[0][None], family.variances(eta))
        expected = model.mean(eta)
        observed = family.y == np.arange(len(expected))[:, None]
        return cls(family.repeats, np.vstack([observed, expected]) * family.weights, family.weights)

    def beyond(self, along: Setting) -> int:
        """How many rows are off an axis."""
        return (
            0
            if along.values is None
            else int(self.repeats[(along.cells < 0) & ~np.isnan(along.values)].sum())
        )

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
        assert along.values is not None
        own = self._rows(others, is_close=False) & reach[along.cells]
        parts = (self.repeats, self.h, self.h * along.values, *self.g)
        totals = np.array([self._total(along, own, part) for part in parts])
        runs = self._runs(along, totals[0], totals[1], MOST_BINS)
        sums = np.array([totals[:, run].sum(axis=1) for run in runs]).reshape(-1, len(totals))
        (rows, h, x), g = np.split(sums[sums[:, 1] > 1e-12].T, [3])
        if len(g) > 1:  # half a row more of each keeps the log odds finite where a class is absent
            observed, expected = np.split(np.log(g + 0.5), 2)
            residuals = (observed - expected)[1:] - (observed - expected)[0]
        else:
            residuals = g / h
        return Bins((x / h).clip(along.x[0], along.x[-1]), residuals, rows.round().astype(int))
