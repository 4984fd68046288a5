"""The change from the design's whitened columns to those in which the penalty is a plain length.

There a variable's columns are orthogonal, with sample variance one (divisor n − 1). A product's are the
products of those, centred and not rescaled. Every term's columns are then divided by √width.
"""

import math

import numpy as np
from scipy import sparse

from hiersel.arrays import Floats, Ints, starts_of
from hiersel.search.problem import Problem
from hiersel.terms.marginality import Curve, Term


def variable_scales(problem: Problem) -> Floats:
    """What each variable's whitened columns are multiplied by. A product takes both its parents' scales."""
    n = max(problem.family.rows, problem.family.response.observations.sum())
    return np.sqrt((n - 1) / n / np.maximum(problem.design.columns.ranks, 1))


class Coordinates:
    """A block-diagonal map of the store's columns, kept up as the store grows."""

    def __init__(self, problem: Problem) -> None:
        self.design, self.store, self.scales = (
            problem.design,
            problem.store,
            variable_scales(problem).tolist(),
        )
        self.numbers: dict[Term, int] = {}
        self._entries, self._offsets = np.zeros(0), starts_of([])

    def hold(self, terms: list[Term]) -> Ints:
        """Put the terms in the store, and return their numbers there."""
        self.store.add(terms)
        if new := self.store.terms[len(self.numbers) :]:
            self.numbers.update(zip(new, range(len(self.numbers), len(self.store.terms))))
            self._entries = np.concatenate([self._entries, *map(self._block, new)], axis=None)
            self._offsets = starts_of(np.diff(self.store.starts) ** 2)
        return np.array([self.numbers[term] for term in terms], dtype=np.intp)

    def widths(self, numbers: Ints) -> Ints:
        return self.store.starts[numbers + 1] - self.store.starts[numbers]

    def matrix(self, numbers: Ints) -> sparse.csr_array:
        """The matrix that makes these terms' columns from the store's. A term's own rows are orthogonal."""
        widths = self.widths(numbers)
        lengths = np.repeat(widths, widths)
        entries = self._entries[_ranges(self._offsets[numbers], widths**2)]
        slots = _ranges(np.repeat(self.store.starts[numbers], widths), lengths)
        return sparse.csr_array((entries, slots, starts_of(lengths)), shape=(len(lengths), len(self.store)))

    def _block(self, term: Term) -> Floats:
        slots, scale = self.store.slots_of[term], math.prod(self.scales[j] for j in term)
        if len(term) == 1 or isinstance(term, Curve) or not slots:
            return scale * np.eye(len(slots))
        whitening = self.design.basis(term).whitening
        if whitening.size == 1:
            return scale / whitening
        # With an empty cell many coefficients give the same fit, and the penalty takes the shortest.
        raw = self.design.crossed(term)
        loadings = raw @ (self.store.values[slots.start : slots.stop] * self.design.share).T
        _, spreads, directions = np.linalg.svd(loadings, full_matrices=False)
        return scale * spreads[:, None] * directions


def _ranges(firsts: Ints, lengths: Ints) -> Ints:
    """Runs of consecutive numbers, joined."""
    return np.repeat(firsts - starts_of(lengths)[:-1], lengths) + np.arange(lengths.sum())
