"""The lasso's check of the candidates that are not in its working set."""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Bools, Floats, size_of, sum_by_block
from hiersel.columns.coarse import CoarseColumns
from hiersel.search.pool import ProductPool
from hiersel.search.problem import Problem
from hiersel.terms.marginality import Term, TermSet

POOL_CELLS = 2**19
"""Up to this size, multiplying the products' own columns is quicker than a scan."""
COARSE_CELLS = 2**27
"""More cells than this, if they are narrow already, get no coarse copy, which could double the memory."""
TALL = 4000
"""From so many rows, candidates tend to lie far below λ, and finding how far saves later checks."""


class Found(NamedTuple):
    """The strongest terms above a floor, with their strengths, and a value that no term's exceeds."""

    terms: dict[Term, float]
    ceiling: float


class _Check(NamedTuple):
    g: Floats
    admitting: TermSet
    ceiling: float


class OptimalityCheck:
    """`mains` marks the variables whose main effects are candidates and are not held.

    Each main effect's strength is divided by its entry of `scales`. A gradient may have several rows.
    """

    def __init__(self, problem: Problem, mains: Bools, has_products: bool) -> None:
        self.problem, self.mains, self.has_products = problem, mains, has_products
        self.pool = ProductPool(problem)
        self.scales: Floats = np.ones(len(mains))
        self._last: _Check | None = None

    @cached_property
    def coarse(self) -> CoarseColumns:
        return CoarseColumns(self.problem.design.columns)

    def strongest(self, g: Floats, model: TermSet) -> float:
        largest = float((self.problem.design.columns.strengths(g) / self.scales)[self.mains].max(initial=0))
        return max([largest, *self._products(g, model, largest, 5).terms.values()])

    def check(self, g: Floats, model: TermSet, limit: float, floor: float, count: int) -> dict[Term, float]:
        """Some terms above `floor`. If any term is above `limit`, so is one of these."""
        problem, last = self.problem, self._last
        # The columns are orthonormal, so no strength has moved further than the gradient has.
        if last and last.admitting == problem.admitting(model):
            moved = np.sqrt(np.mean(np.square(g - last.g) @ (1 / problem.design.share)))
            if last.ceiling + moved / self.scales.min(initial=1) <= limit:
                return {}
        products = self._products(g, model, floor, count)
        if max(products.terms.values(), default=0) > limit:
            return products.terms
        mains = self._mains(g, floor, count)
        if self._is_tall:
            self._last = _Check(g, problem.admitting(model), max(products.ceiling, mains.ceiling))
        return products.terms | mains.terms

    @property
    def _is_tall(self) -> bool:
        return self.problem.design.n >= TALL

    def _mains(self, g: Floats, floor: float, count: int) -> Found:
        if not self.mains.any():
            return Found({}, 0)
        columns = self.problem.design.columns
        if columns.is_narrow and len(columns) * columns.n > COARSE_CELLS:
            bounds = np.where(self.mains, columns.strengths(g) / self.scales, 0)
        else:
            bounds = np.where(self.mains, self.coarse.bounds(g) / self.scales, 0)
        suspects = (bounds > floor / (1 + 3 * self._is_tall)).nonzero()[0]
        bounds[suspects] = columns.strengths(g, suspects) / self.scales[suspects]
        terms = [(j,) for j in suspects.tolist()]
        return Found(_best(terms, bounds[suspects], floor, count), float(bounds.max()))

    def _products(self, g: Floats, model: TermSet, floor: float, count: int) -> Found:
        problem, hierarchy = self.problem, self.problem.hierarchy
        graph, scanner, held = problem.graph, problem.scanner, problem.store.slots_of
        if not self.has_products:
            return Found({}, 0)
        if (pool := self.pool).can_hold(model, POOL_CELLS):
            is_open = pool.open(model, but=held.keys())
            squares = sum_by_block(size_of(pool.times(g)) ** 2, pool.starts)
            squares *= is_open / np.maximum(pool.widths, 1)
            above = (squares > floor * floor).nonzero()[0]
            terms = [pool.terms[i] for i in above.tolist()]
            return Found(_best(terms, np.sqrt(squares[above]), floor, count), squares.max(initial=0) ** 0.5)
        left, right = graph.pairs_admitted(model, hierarchy)
        # The scan has float32's accuracy, and for blocks gives bounds, so that any may turn out weaker.
        least = floor * (0.25 if self._is_tall else 0.999)
        most = 2**62 if problem.design.columns.has_blocks else count + len(held)
        terms = graph.higher_admitted(model, hierarchy)
        if hierarchy == "none":
            hits = [
                scanner.all_pairs(g, most, floor=least, bounded=True),
                scanner.squares(left, g, most, floor=least),
            ]
        else:
            hits = [scanner.pairs(left, right, g, most, floor=least, bounded=True, squares=True)]
        bounds = {
            term: 1.001 * score for each in hits for term, score in each.by_term.items() if term not in held
        }
        terms = [term for term in terms if term not in held] + [
            t for t, bound in bounds.items() if bound > floor
        ]
        strengths = problem.design.strengths(terms, g)
        bounds.update(zip(terms, strengths.tolist()))
        return Found(_best(terms, strengths, floor, count), max([1.001 * least, *bounds.values()]))


def _best(terms: Collection[Term], strengths: Floats, floor: float, count: int) -> dict[Term, float]:
    ranked = sorted(zip(terms, strengths.tolist()), key=lambda each: -each[1])
    return {term: strength for term, strength in ranked[:count] if strength > floor}
