"""The best pairs of a scan, picked from its tiles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.terms.marginality import Term


class Hits(NamedTuple):
    """Pairs of variables, as (count, 2), and their scores, best first."""

    pairs: Ints
    scores: Floats

    @property
    def by_term(self) -> dict[Term, float]:
        return dict(zip(((j, k) if j < k else (k, j) for j, k in self.pairs.tolist()), self.scores.tolist()))

    @property
    def terms(self) -> list[Term]:
        return list(self.by_term)


NO_HITS = Hits(np.zeros((0, 2), dtype=np.intp), np.zeros(0))


def best_of(hits: Sequence[Hits], count: int) -> Hits:
    pairs, scores = unranked_best_of(hits, count)
    order = (-scores).argsort(kind="stable")
    return Hits(pairs[order], scores[order])


def unranked_best_of(hits: Sequence[Hits], count: int) -> Hits:
    """As `best_of`, in the order given, which is quicker."""
    pairs, scores = map(np.concatenate, zip(NO_HITS, *hits))
    kept = _largest(scores, count)
    return Hits(pairs.take(kept, axis=0), scores[kept])


def _largest(scores: Floats, count: int) -> Ints:
    """The places of the largest scores. Ties go to the first."""
    if len(scores) <= count:
        return np.arange(len(scores))
    is_kept = scores > (least := np.partition(scores, -count)[-count])
    is_kept[(scores == least).nonzero()[0][: count - np.count_nonzero(is_kept)]] = True
    return is_kept.nonzero()[0]


def largest_of(hits: Sequence[Hits]) -> Hits:
    """Each pair once, with its largest score."""
    pairs, scores = best_of(hits, 2**62)
    first = np.sort(np.unique(pairs, axis=0, return_index=True)[1])
    return Hits(pairs[first], scores[first])


def best_in_tile(scores: Floats, left: Ints, right: Ints, floor: float, count: int) -> Hits:
    flat = scores.ravel()
    if (
        not floor and (size := len(flat) // (4 * count + 256)) > 1
    ):  # the best of some groups make a quick floor
        tops = flat[: len(flat) // size * size].reshape(size, -1).max(axis=0)
        floor = np.nextafter(np.partition(tops, -count)[-count], 0)
    cells = (flat > floor).nonzero()[0]
    return hits_at(cells[_largest(flat[cells], count)], flat, left, right)


def hits_at(cells: Ints, flat: Floats, left: Ints, right: Ints) -> Hits:
    """Some cells of a flattened tile, scored by their size."""
    rows, columns = divmod(cells, len(right))
    return Hits(np.array([left[rows], right[columns]]).T, np.abs(flat[cells]))


def best_of_rows(scores: Floats, left: Ints, right: Ints, count: int) -> Hits:
    count = min(count, len(right))
    rows, columns = (
        np.repeat(np.arange(len(left)), count),
        np.argpartition(scores, -count)[:, -count:].ravel(),
    )
    offered = scores[rows, columns] > 0
    return Hits(np.column_stack([left[rows], right[columns]])[offered], scores[rows, columns][offered])


def best_of_each(found: Sequence[Hits], count: int) -> Hits:
    """The best `count` of each left variable."""
    pairs, scores = map(np.concatenate, zip(NO_HITS, *found))
    order = np.lexsort((-scores, pairs[:, 0]))
    owners = pairs[order, 0]
    order = order[np.arange(len(order)) - owners.searchsorted(owners) < count]
    return Hits(pairs[order], scores[order])
