"""Sums over the risk sets of a Cox model, and their transposes. After one sort, each is a running sum."""

from collections.abc import Iterable, Iterator

import numpy as np

from hiersel.arrays import Bools, Floats, Ints
from hiersel.families.response import Response

BAND = 18.0
"""Where rows leave the risk sets, sums are differences. They are taken apart for values whose logarithms
differ by more than this, lest the rounding of the large ones swamp the small."""


class RiskSets:
    """One for each time and stratum with a death, latest first. `died` are those rows, set by set.

    Going back in time, a row joins the risk set at its time, before the deaths then, and leaves it at its
    entry. Without strata or entries no row leaves, and `signs` is None.
    """

    def __init__(self, response: Response) -> None:
        assert response.time is not None
        time, n = response.time, len(response.y)
        strata = np.zeros(n, np.intp) if response.strata is None else response.strata
        moves = [response.y, -time, strata]
        if response.entry is not None or strata.any():
            entry = np.full(n, -np.inf) if response.entry is None else response.entry
            moves = list(map(np.append, moves, [np.full(n, -1), -entry, strata]))
        order = np.lexsort(moves)
        self.order, self.signs = order % n, np.where(order < n, 1.0, -1.0) if len(order) > n else None
        deaths = np.flatnonzero(moves[0][order] > 0)
        self.died = died = self.order[deaths]
        is_new = np.diff([time[died], strata[died]], prepend=np.nan).any(axis=0)
        self.of_death, self.firsts = np.cumsum(is_new) - 1, np.flatnonzero(is_new)
        self.times, self.strata = time[died[is_new]], strata[died[is_new]]
        self.ends = np.maximum.reduceat(deaths, self.firsts)
        self._next = np.empty(len(order), dtype=np.intp)  # for each move, the first set after it
        self._next[order] = np.searchsorted(self.ends, np.arange(len(order)))
        self._emptied = None if self.signs is None else self._last_empty(self.signs)
        self._kept: tuple[Floats | None, list[tuple[Floats, Ints]]] = None, []

    def _last_empty(self, signs: Floats) -> Ints:
        """For each set, the last move that left none of some rows at risk, or −1."""
        moves = np.where(np.cumsum(signs) == 0, np.arange(len(signs)), -1)
        return np.maximum.accumulate(moves)[self.ends]

    def sums(self, values: Floats, risk: Floats) -> Floats:
        """Of the rows' values times their risks, over each set."""
        if self.signs is None:
            return np.cumsum((values * risk).take(self.order, axis=-1), axis=-1).take(self.ends, axis=-1)
        moves = values if values.shape == (1,) else values.take(self.order, axis=-1)
        sums = np.zeros((*moves.shape[:-1], len(self.ends)), risk.dtype)
        for changes, emptied in self._changes(risk):
            running = np.cumsum(moves * changes, axis=-1)
            sums += running.take(self.ends, axis=-1) - running.take(emptied, axis=-1) * (emptied >= 0)
        return sums

    def _changes(self, risk: Floats) -> Iterable[tuple[Floats, Ints]]:
        """For each band, the risk that each move brings, and its `_last_empty`. A few are kept for reuse."""
        if self._kept[0] is risk:
            return self._kept[1]
        bands, moved = _bands(risk), risk[self.order]

        def of(band: Bools | None) -> tuple[Floats, Ints]:
            assert self.signs is not None
            assert self._emptied is not None
            signs = self.signs if band is None else self.signs * band[self.order]
            return moved * signs, self._emptied if band is None else self._last_empty(signs)

        if risk.min() < np.exp(-4 * BAND) * risk.max():
            return map(of, bands)
        self._kept = risk, list(map(of, bands))
        return self._kept[1]

    def by_row(self, values: Floats, sizes: Floats) -> Floats:
        """For each row, the sum of the values of the sets that it is in. `sizes` are their magnitudes."""
        n = len(self.order) if self.signs is None else len(self.order) // 2
        sums = np.zeros((*values.shape[:-1], n), values.dtype)
        for band in [None] if self.signs is None else _bands(sizes):
            later = np.zeros((*values.shape[:-1], len(sizes) + 1), values.dtype)
            np.cumsum((values if band is None else values * band)[..., ::-1], axis=-1, out=later[..., -2::-1])
            found = later.take(self._next, axis=-1)
            sums += found if self.signs is None else found[..., :n] - found[..., n:]
        return sums


def _bands(sizes: Floats) -> Iterator[Bools | None]:
    """Which values are of each magnitude, or just None if they are all alike."""
    if sizes.min() > np.exp(-BAND) * sizes.max():
        yield None
        return
    numbers = (np.log(sizes.max() / sizes) / BAND).astype(np.intp)
    yield from (numbers == number for number in np.flatnonzero(np.bincount(numbers)))
