"""Rows that come in groups."""

import copy
from functools import cached_property

import numpy as np
from scipy import sparse

from hiersel.arrays import Floats, Ints, pieces


class Groups:
    """`codes` number each row's group from 0, without gaps."""

    def __init__(self, labels: Ints) -> None:
        occurs = np.bincount(labels) > 0
        self.codes, self.count = (np.cumsum(occurs) - 1)[labels], int(occurs.sum())

    @cached_property
    def _indicators(self) -> sparse.csc_array | sparse.csr_array:
        """Rows that lie together are summed faster group by group."""
        n = len(self.codes)
        by_row = sparse.csc_array((np.ones(n), self.codes, np.arange(n + 1)), shape=(self.count, n))
        return by_row.tocsr() if np.all(np.diff(self.codes) >= 0) else by_row

    def sums(self, values: Floats, weights: Floats | None = None) -> Floats:
        """The weighted total in each group: of a vector, or of each row of a matrix."""
        if values.ndim == 1:
            return self._indicators @ (values if weights is None else values * weights)
        summing, totals = copy.copy(self._indicators), np.empty((len(values), self.count))
        summing.data = summing.data if weights is None else weights
        for piece in pieces(len(values), len(self.codes), 2**16):
            totals[piece] = (summing @ values[piece].T).T
        return totals

    def correlation(self, residuals: Floats, weights: Floats, rows: float) -> float:
        """The intraclass correlation by one-way analysis of variance, pooled over rows of residuals.

        As is usual, it is not taken below zero.
        """
        sizes, residuals = self.sums(weights), np.atleast_2d(residuals)
        residuals = residuals - (residuals @ weights / sizes.sum())[:, None]
        explained = float(np.sum(self.sums(residuals, weights) ** 2 / sizes))
        between = explained / max(self.count - 1, 1)
        within = (float(np.sum(residuals**2 @ weights)) - explained) / max(rows - self.count, 1)
        size = (sizes.sum() - sizes @ sizes / sizes.sum()) / max(self.count - 1, 1)
        return float(max(between - within, 0) / max(between + (size - 1) * within, 1e-300))
