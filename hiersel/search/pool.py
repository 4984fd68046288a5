"""Candidates whose products with the model's columns are cached, so that a step costs one pass over them."""

from collections.abc import Iterable

import numpy as np

from hiersel.arrays import Bools, Floats, append_rows, pieces, starts_of, sum_by_block
from hiersel.search.algebra import explained
from hiersel.search.problem import Problem
from hiersel.search.refit import Estimate
from hiersel.terms.marginality import Term, TermSet

MAX_POOL_TERMS = 3000
FEW_PRODUCTS = 10
"""So few products are always held, since a scan would also multiply those that are skipped as too wide."""


class Pool:
    """Candidate i has `widths[i]` columns, from `starts[i]`. Here the candidates are the main effects."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.columns = problem, problem.design.columns
        self.starts, self.widths = self.columns.starts, self.columns.ranks
        self._cross: dict[int, Floats] = {}
        self._variances, self._blocks = np.zeros(0), dict[int, Floats]()

    def read(self, places: slice) -> Floats:
        return self.columns.read(places)

    @property
    def variances(self) -> Floats:
        """Of each column: one, less what random intercepts take of it."""
        family, known = self.problem.family, len(self._variances)
        if new := int(self.starts[-1]) - known:
            own = np.ones(new)
            for piece in pieces(new, self.columns.n) if family.groups else ():
                rows = self.read(slice(known + piece.start, known + piece.stop))
                own[piece] -= np.einsum("ij,ij->i", *family.absorbed(rows))
            self._variances = np.append(self._variances, own)
        return self._variances

    def spreads(self) -> Floats:
        """The root of each candidate's mean variance, which is one unless the rows are grouped."""
        means = sum_by_block(self.variances, self.starts) / np.diff(self.starts)
        return np.sqrt(np.maximum(means, 1e-12))

    def _covariances(self, firsts: list[int], width: int) -> Floats:
        """As `variances`, for the blocks of one width that start at these columns."""
        if not self.problem.family.groups:
            return np.eye(width)
        for first in set(firsts).difference(self._blocks):
            totals, means = self.problem.family.absorbed(self.read(slice(first, first + width)))
            self._blocks[first] = np.eye(width) - totals @ means.T
        return np.array([self._blocks[first] for first in firsts])

    def times(self, vectors: Floats, first: int = 0) -> Floats:
        """The vectors' products with the columns. Only a pool that grows is asked to skip the first ones."""
        return self.columns.times(vectors)

    def _products_with(self, slots: list[int]) -> Floats:
        """The pool's weighted mean products with some columns of the store. Slot −1 is the response."""
        problem, stale = self.problem, dict[int, list[int]]()
        for slot in slots:
            if (known := len(self._cross.get(slot, ()))) < self.starts[-1]:
                stale.setdefault(known, []).append(slot)
        for known, some in stale.items():
            columns = np.array(
                [problem.family.y if slot < 0 else problem.store.values[slot] for slot in some]
            )
            for slot, row in zip(some, self.times(problem.family.net(columns) * self.columns.share, known)):
                self._cross[slot] = np.concatenate([self._cross[slot], row]) if known else row
        return np.array([self._cross[slot] for slot in slots]).reshape(len(slots), self.starts[-1])

    def best(
        self, estimate: Estimate, is_open: Bools, count: int, per_column: float
    ) -> list[tuple[int, float, int]]:
        """The number, fall in deviance and rise in rank of the best candidates, with any that tie.

        The fall is exact for least squares. For other families it is a score statistic that takes every
        row to be equally informative.
        """
        family = self.problem.family
        chosen = np.flatnonzero(is_open & (self.widths > 0))
        if not len(chosen):
            return []
        cross = self._products_with(estimate.slots.tolist())
        if family.is_quadratic and estimate.tamed is None:
            slopes = (self._products_with([-1])[0] - estimate.coefs @ cross) * family.total**0.5
        else:
            slopes = self.times(estimate.gradient) / family.slopes(estimate.eta)[1].sum() ** 0.5
        shared = estimate.whitening @ cross
        left = self.variances - np.einsum("ij,ij->j", shared, shared)
        first, widths = self.starts[chosen], self.widths[chosen]
        slopes = np.atleast_2d(slopes)
        falls, ranks = explained(left[first, None, None], np.linalg.norm(slopes[:, first], axis=0)[:, None])
        for width in np.unique(widths[widths > 1]).tolist():
            at = first[widths == width, None] + np.arange(width)
            parts = shared.T[at]
            blocks = self._covariances(at[:, 0].tolist(), width) - parts @ parts.transpose(0, 2, 1)
            each = [explained(blocks, own[at]) for own in slopes]
            falls[widths == width], ranks[widths == width] = sum(fall for fall, _ in each), each[0][1]
        ranks *= family.predictors
        values = np.where(ranks > 0, estimate.misfit_change(-falls) + ranks * per_column, np.inf)
        worst = np.partition(values, min(count, len(values)) - 1)[min(count, len(values)) - 1]
        top = np.flatnonzero((values <= worst + 1e-7) & (ranks > 0))
        top = top[np.argsort(values[top].round(6), kind="stable")[: count + 50]]
        return list(zip(chosen[top].tolist(), falls[top].tolist(), ranks[top].tolist()))


class ProductPool(Pool):
    """A pool that grows by the products that the models admit."""

    def __init__(self, problem: Problem) -> None:
        self._buffer: Floats = np.empty((0, problem.design.n))
        super().__init__(problem)
        self.values: Floats = self._buffer
        self.starts, self.widths = starts_of([]), np.zeros(0, dtype=np.intp)
        self.terms: list[Term] = []
        self.number: dict[Term, int] = {}
        self._last: tuple[TermSet | None, Bools] = None, np.zeros(0, dtype=bool)

    def times(self, vectors: Floats, first: int = 0) -> Floats:
        return vectors @ self.values[first:].T

    def read(self, places: slice) -> Floats:
        return self.values[places]

    def can_hold(self, model: TermSet, cells: int) -> bool:
        """Whether the products that the model admits take no more than about so many numbers."""
        problem, design = self.problem, self.problem.design
        count = problem.graph.count_admitted(model, problem.hierarchy)
        columns = max(count * len(design.columns) / max(len(design.columns.ranks), 1), len(self.values))
        return count <= FEW_PRODUCTS or (count <= MAX_POOL_TERMS and columns * design.n <= cells)

    def open(self, model: TermSet, but: Iterable[Term]) -> Bools:
        """Hold the products that the model admits, and mark them, with some exceptions, among all held."""
        if (parents := self.problem.admitting(model)) != self._last[0]:
            terms = self.problem.graph.admitted(model, self.problem.hierarchy)
            self._hold([term for term in terms if term not in self.number])
            self._last = parents, np.zeros(len(self.terms), dtype=bool)
            self._last[1][list(map(self.number.__getitem__, terms))] = True
        marked = self._last[1].copy()
        marked[list(map(self.number.__getitem__, self.number.keys() & but))] = False
        return marked

    def _hold(self, new: list[Term]) -> None:
        if not new:
            return
        values, starts = self.problem.design.stack(new)
        old, size = len(self.values), len(self.values) + len(values)
        self._buffer = append_rows(self._buffer, old, values)
        self.values = self._buffer[:size]
        self.starts = np.concatenate([self.starts, starts[1:] + old])
        self.widths = self.starts[1:] - self.starts[:-1]
        self.number.update(zip(new, range(len(self.terms), len(self.terms) + len(new))))
        self.terms += new
