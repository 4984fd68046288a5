"""The check of every term at a gradient, with as few scans of all pairs as certainty allows.

A term's *norm* is that of its score. A *link* (j, k) is a product with the parents that pay for it:
both under strong hierarchy, and j alone under weak hierarchy or for a square. A pair's *total* is its norm
plus both parents' norms, or under weak hierarchy twice the larger. At the optimum no total is above 3λ.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Bools, Floats, Ints, pieces
from hiersel.search.convex.coordinates import variable_scales
from hiersel.search.problem import Problem
from hiersel.terms.marginality import main_variables

MARGIN = 1e-4
"""Covers float32's rounding: a link this close to entering joins the working set, and is judged there."""
PAIRS_PER_RESCORE = 200
"""A scan scores about this many pairs in the time that one takes alone."""
MOST_SPARE = 20_000


class Entries(NamedTuple):
    """The λ below which each variable, and each of some links, would enter at a gradient."""

    mains: Floats
    links: Ints
    entries: Floats


class _Scan(NamedTuple):
    """The pairs that a scan kept, with their norms. No other pair's total was above `ceiling`."""

    g: Floats
    parent_norms: Floats
    pairs: Ints
    norms: Floats
    ceiling: float


class LinkCheck:
    """Finds the terms that a gradient would bring in."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.design, graph = problem, problem.design, problem.graph
        self.scales, self.is_weak = variable_scales(problem), problem.hierarchy == "weak"
        self.is_forced = np.isin(np.arange(len(self.scales)), main_variables(problem.forced))
        self.can_pay = (graph.mains | self.is_forced) & (self.design.columns.ranks > 0)
        self.squared = np.flatnonzero(graph.squares & self.can_pay)
        self.n_pairs = graph.n_products - int(graph.squares.sum())
        self.forced_codes = [term[0] * len(self.scales) + term[1] for term in problem.forced if len(term) > 1]
        self.last: _Scan | None = None

    def codes(self, links: Ints) -> Ints:
        """One number for each link."""
        return links[:, 0] * len(self.scales) + links[:, 1]

    def loads(self, links: Ints) -> Floats:
        """What a unit of each link's size asks of its two variables."""
        return np.where(links[:, :1] == links[:, 1:], (1.0, 0.0), (2.0, 0.0) if self.is_weak else (1.0, 1.0))

    def newcomers(self, found: Entries, lam: float, held: Ints) -> Ints:
        """The places in `found` of the links that enter at λ and are not held."""
        above = np.flatnonzero(found.entries > lam * (1 - MARGIN))
        known = set(self.codes(held).tolist())
        is_new = [code not in known for code in self.codes(found.links[above]).tolist()]
        return above[np.array(is_new, dtype=bool)]

    def check(self, g: Floats, lam: float, held: Ints) -> Entries:
        """Every variable, and some links. If any link that is not held enters at λ, one of these does."""
        design = self.design
        g = g - design.share * g.sum()  # the scan does not centre its products
        mains = np.where(
            self.can_pay, design.columns.strengths(g) * self.scales * np.sqrt(design.columns.ranks), 0
        )
        # A forced parent lends its children nothing, like one whose norm is at the limit.
        parent_norms = np.where(self.is_forced, lam, np.where(self.can_pay, mains, -np.inf))
        squares = self._over_squares(g)[self.squared]
        count = 2 * len(held) + 100 + min(self.n_pairs // (20 * PAIRS_PER_RESCORE), MOST_SPARE)

        last = self.last
        if last is not None and self._is_dear(count):
            found = self._candidates(mains, squares, last.pairs, self._norms(last.pairs, g))
            if len(self.newcomers(found, lam, held)) or self._ceiling(last, g, parent_norms) <= 3 * lam:
                return found
        while True:
            self.last = last = self._scan(g, lam, parent_norms, count + len(design.skipped))
            found = self._candidates(mains, squares, last.pairs, last.norms)
            if last.ceiling * (1 + MARGIN) <= 3 * lam or len(self.newcomers(found, lam, held)):
                return found
            count *= 4

    def largest_lambda(self, g: Floats) -> tuple[float, Entries]:
        """The least λ at which nothing enters, in float64, and the candidates there."""
        lam = 1e-3 * float(self.design.columns.strengths(g).max(initial=0))
        held = np.zeros((0, 2), dtype=np.intp)
        while True:
            found = self.check(g, lam, held)
            largest = max(found.mains.max(initial=0), found.entries.max(initial=0))
            near = found.entries >= largest * (1 - 2 * MARGIN)
            if largest <= lam * (1 + MARGIN) and not len(self.newcomers(found, lam, held)):
                links = found.links[near]
                exact = self._entries(found.mains, links, self._norms(links, g))
                return float(max(found.mains.max(initial=0), exact.max(initial=0))), found
            lam, held = max(lam, largest), np.vstack([held, found.links[near]])

    def _is_dear(self, count: int) -> bool:
        """Whether a scan costs more than scoring so many pairs again, one by one."""
        return self.n_pairs > PAIRS_PER_RESCORE * count

    def _scan(self, g: Floats, lam: float, parent_norms: Floats, count: int) -> _Scan:
        # A low ceiling may spare the next scans. Where they are cheap, only the next λ's pairs are of use.
        floor = 0 if self._is_dear(count) else 2 * lam
        score = partial(self._totals, parent_norms)
        pairs, totals = self.problem.scanner.all_pairs(g, count, floor=floor, bounded=True, score=score)
        ceiling = float(totals[-1]) if len(totals) == count else floor
        norms = totals - self._from_parents(*parent_norms[pairs.T])
        pairs.sort(axis=1)
        kept = np.unique(self.codes(pairs), return_index=True)[1]
        kept = kept[self._is_usable(pairs[kept])]
        return _Scan(g, parent_norms, pairs[kept], norms[kept], ceiling)

    def _totals(self, parent_norms: Floats, tile: Floats, left: Ints, right: Ints, unit: float) -> Floats:
        if self.design.columns.has_blocks:
            tile *= np.outer(self.scales[left], self.scales[right])
        else:
            tile *= float(self.scales[0] ** 2)
        first, second = ((parent_norms[side] / unit).astype(tile.dtype) for side in (left, right))
        tile += self._from_parents(first[:, None], second)
        return tile if self.can_pay.all() else np.maximum(tile, 0)

    def _from_parents(self, first: Floats, second: Floats) -> Floats:
        return np.maximum(2 * first, 2 * second) if self.is_weak else first + second

    def _is_usable(self, pairs: Ints) -> Bools:
        """The design withholds a product that is too wide."""
        usable = self.design.columns.is_plain[pairs].all(axis=1)
        usable[~usable] = [self.design.basis((j, k)).rank > 0 for j, k in pairs[~usable].tolist()]
        return usable

    def _ceiling(self, last: _Scan, g: Floats, parent_norms: Floats) -> float:
        """A bound at g on the totals of the pairs that a scan left out.

        Write g = c·g₀ + d. By Cauchy and Schwarz, d moves no pair's norm by more than maxⱼ Σᵢ |dᵢ|·‖zᵢⱼ‖².
        """
        c = max(float(g @ last.g), 0) / (float(last.g @ last.g) or 1)
        moved = self._over_squares(np.abs(g - c * last.g)).max(initial=0)
        risen = (parent_norms[self.can_pay] - c * last.parent_norms[self.can_pay]).max(initial=0)
        return float(c * last.ceiling + moved + 2 * risen) * (1 + MARGIN)

    def _over_squares(self, weights: Floats) -> Floats:
        """|Σᵢ weightᵢ·‖zᵢⱼ‖²| for each variable j: at a gradient, the norm of its square's score."""
        sums = np.empty(len(self.design.columns))
        for piece in pieces(len(sums), self.design.n, 2**16):
            sums[piece] = self.design.columns.read(piece) ** 2 @ weights
        return np.abs(np.add.reduceat(sums, self.design.columns.starts[:-1])) * self.scales**2

    def _norms(self, pairs: Ints, g: Floats) -> Floats:
        design, norms = self.design, np.empty(len(pairs))
        rows = design.columns.starts[pairs]
        for piece in pieces(len(pairs), design.n, 2**15):
            norms[piece] = np.abs(
                (design.columns.read(rows[piece, 0]) * design.columns.read(rows[piece, 1])) @ g
            )
        for i in np.flatnonzero((design.columns.widths[pairs] > 1).any(axis=1)).tolist():
            norms[i] = np.linalg.norm(
                (design.columns.block(pairs[i, 0]) * g) @ design.columns.block(pairs[i, 1]).T
            )
        return norms * self.scales[pairs].prod(axis=1)

    def _candidates(self, mains: Floats, squares: Floats, pairs: Ints, norms: Floats) -> Entries:
        if self.is_weak:
            pairs, norms = np.concatenate([pairs, pairs[:, ::-1]]), np.tile(norms, 2)
        links, norms = np.concatenate([pairs, np.tile(self.squared[:, None], 2)]), np.append(norms, squares)
        is_open = self.can_pay[links[:, 0]]
        if self.forced_codes:
            is_open &= ~np.isin(self.codes(np.sort(links, axis=1)), self.forced_codes)
        mains = np.where(self.is_forced, 0, mains)
        return Entries(mains, links[is_open], self._entries(mains, links[is_open], norms[is_open]))

    def _entries(self, mains: Floats, links: Ints, norms: Floats) -> Floats:
        loads = self.loads(links) * ~self.is_forced[links]
        return (norms + (loads * mains[links]).sum(axis=1)) / (1 + loads.sum(axis=1))
