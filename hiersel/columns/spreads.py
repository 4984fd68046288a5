"""The spread of each product of two variables, from matrix products, kept for the next scan."""

from functools import cached_property

import numpy as np

from hiersel.arrays import Floats, Ints, pieces, starts_of
from hiersel.columns.design import Design, inverse_spread
from hiersel.terms.graph import TermGraph

MAX_CACHED_CELLS = 2**25


class Spreads:
    """What turns ‖(Zⱼ∘Zₖ)·g‖ into a product's strength.

    For two numbers that is one over the product's standard deviation. For blocks it is one over √rank times
    the least standard deviation in any direction, which gives a bound.
    """

    def __init__(self, design: Design, graph: TermGraph) -> None:
        self.design, self.columns, self.graph = design, design.columns, graph
        self._rows: dict[int, Floats] = {}
        self._tiles: dict[tuple[bytes, bytes], Floats] = {}

    @cached_property
    def of_squares(self) -> Floats:
        """Each square's standard deviation, or NaN until it is known."""
        return np.full(len(self.graph.classes), np.nan)

    def inverses(self, left: Ints, right: Ints) -> Floats:
        """The factor for each variable of `left` with each of `right`. Do not write to it."""
        key = left.tobytes(), right.tobytes()
        if (tile := self._tiles.get(key)) is None:
            tile = self._from_rows(left, right)
            if sum(each.size for each in list(self._tiles.values())) > MAX_CACHED_CELLS // 16:
                self._tiles = {}
            self._tiles[key] = tile
        return tile

    def _from_rows(self, left: Ints, right: Ints) -> Floats:
        """Each left variable keeps a row for all partners, unless that is too large or would stay empty."""
        new, p = [j for j in left.tolist() if j not in self._rows], len(self.graph.classes)
        if (len(self._rows) + len(new)) * p > MAX_CACHED_CELLS or 500 * len(right) < p:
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
        return known

    def _compute(self, left: Ints, right: Ints) -> Floats:
        """A product's variance in any direction is at least its least second moment less its squared mean."""
        columns, share = self.columns, self.columns.share
        means: Floats | float = 0.0
        moments: Floats | float = 0.0
        for chunk in pieces(columns.n, 1, 4096):
            a, b = (columns.read(columns.places(side), chunk) for side in (left, right))
            means += (a * share[chunk]) @ b.T
            moments += (self._masses(left, a, chunk) * share[chunk]) @ self._masses(right, b, chunk).T
        widths = columns.widths[left], columns.widths[right]
        least = by_pair(np.minimum, np.asarray(moments), *(w + (w > 1) for w in widths))
        squared_means, ranks = (
            by_pair(np.add, np.square(means), *widths),
            np.outer(self._ranks[left], self._ranks[right]),
        )
        inverse = inverse_spread(least, squared_means) / np.sqrt(ranks)
        if columns.has_blocks:  # where that bound is poor, the product's own whitening gives the best one
            is_poor = (
                (np.outer(*widths) > 1) & (least - squared_means < 0.2) & self.graph.offers_pairs(left, right)
            )
            for i, k in np.argwhere(is_poor).tolist():
                basis = self.design.basis(tuple(sorted((int(left[i]), int(right[k])))))
                inverse[i, k] = np.linalg.norm(basis.whitening, 2) / basis.rank**0.5 if basis.rank else 0
        return inverse

    def _masses(self, variables: Ints, values: Floats, chunk: slice) -> Floats:
        """Rows whose mean products bound the second moments of the variables' products from below.

        One column gives its square. A factor gives each level's indicator over its share, so that two
        independent factors have moments of one. Any other block gives zeros.
        """
        columns = self.columns
        if len(values) == len(variables):
            return values * values
        widths = columns.widths[variables]
        starts = starts_of(widths + (widths > 1))
        masses = np.zeros((starts[-1], values.shape[1]))
        masses[starts[:-1][widths == 1]] = values[starts_of(widths)[:-1][widths == 1]] ** 2
        rows = np.arange(values.shape[1])
        for j, start in zip(variables[widths > 1].tolist(), starts[:-1][widths > 1].tolist()):
            if j in columns.codes:
                codes = columns.codes[j][chunk]
                masses[start + codes, rows] = 1 / self._level_shares[j][codes]
        return masses

    @cached_property
    def _ranks(self) -> Ints:
        """How many columns each variable brings to a product, and one at least."""
        ranks = self.columns.widths.copy()
        for j, levels in self.design.pooled.items():
            ranks[j] = max(len(set(levels.tolist())) - 1, 1)
        return ranks

    @cached_property
    def _level_shares(self) -> dict[int, Floats]:
        return {
            j: np.bincount(codes, self.design.share).astype(float) for j, codes in self.columns.codes.items()
        }


def by_pair(reduction: np.ufunc, values: Floats, heights: Ints, widths: Ints) -> Floats:
    """Reduce each block of a matrix, which is cut into blocks of these sizes, to one number."""
    if values.shape == (len(heights), len(widths)):
        return values
    return reduction.reduceat(
        reduction.reduceat(values, starts_of(heights)[:-1]), starts_of(widths)[:-1], axis=1
    )
