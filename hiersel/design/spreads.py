"""The spread of each product of two variables, from matrix products, kept for the next scan."""

from functools import cached_property

import numpy as np

from hiersel.arrays import Floats, Ints, pieces
from hiersel.design.columns import LEAST_SPREAD, Design
from hiersel.terms import TermGraph

MAX_CACHED_CELLS = 2**25


class Spreads:
    """What turns ‖(Zⱼ∘Zₖ)·g‖ into a product's strength.

    For two numbers that is one over the product's standard deviation. For blocks it is one over √rank times
    the least standard deviation in any direction, which gives a bound. It is zero for a skipped product.
    """

    def __init__(self, design: Design, graph: TermGraph) -> None:
        self.design, self.graph = design, graph
        self._rows: dict[int, Floats] = {}
        self._tiles: dict[tuple[bytes, bytes], Floats] = {}

    @cached_property
    def of_squares(self) -> Floats:
        """Each square's standard deviation, or NaN until it is known."""
        return np.full(len(self.graph.classes), np.nan)

    def inverses(self, left: Ints, right: Ints) -> Floats:
        """The factor for each variable of `left` with each of `right`. Do not write to it."""
        key, p = (left.tobytes(), right.tobytes()), len(self.graph.classes)
        if key in self._tiles:
            return self._tiles[key]
        new = [j for j in left.tolist() if j not in self._rows]
        if (len(self._rows) + len(new)) * p > MAX_CACHED_CELLS:
            return self._compute(left, right)
        self._rows.update(zip(new, np.full((len(new), p), np.nan, dtype=np.float32)))
        at = slice(right[0], right[-1] + 1) if right[-1] - right[0] == len(right) - 1 else right
        known = np.array([self._rows[j][at] for j in left.tolist()])
        # A variable that has just joined both sides lacks its row, and its column in the other rows.
        gaps = np.isnan(known)
        whole = gaps.all(axis=1)
        for lacking in (whole, gaps.any(axis=1) & ~whole):
            if len(a := lacking.nonzero()[0]):
                b = gaps[a].any(axis=0).nonzero()[0]
                known[a[:, None], b] = self._compute(left[a], right[b])
                for j, row in zip(left[a].tolist(), known[a]):
                    self._rows[j][at] = row
        if len(self._tiles) >= 32:
            self._tiles = {}
        self._tiles[key] = known
        return known

    def _compute(self, left: Ints, right: Ints) -> Floats:
        design, share = self.design, self.design.share
        rows_a = design.starts[left]
        rows_b = design.starts[right] if design.has_blocks else design.rows_of(right)
        means, squares = np.zeros((2, len(left), len(right)))
        for chunk in pieces(design.n, 1, 4096):
            a, b = design.Z[rows_a, chunk], design.Z[rows_b, chunk]
            weighted = a * share[chunk]
            means += weighted @ b.T
            squares += (weighted * a) @ (b * b).T
        variance = squares - means * means
        inverse = 1 / np.sqrt(np.where(variance > LEAST_SPREAD**2 + 1e-14 * squares, variance, np.inf))
        if design.codes or design.has_blocks:
            others = ~np.outer(design.is_plain[left], design.is_plain[right])
            for i, k in np.argwhere(others & self.graph.offers_pairs(left, right)).tolist():
                basis = design.basis(tuple(sorted((int(left[i]), int(right[k])))))
                inverse[i, k] = np.linalg.norm(basis.whitening, 2) / basis.rank**0.5 if basis.rank else 0
        return inverse
