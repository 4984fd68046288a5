"""The columns that a search has built so far, with their Gram matrix."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from hiersel.arrays import Floats, Ints, append_rows, ranges_of, starts_of
from hiersel.columns.design import Design
from hiersel.families import Family
from hiersel.terms.marginality import Term


class Store:
    """Terms in the order added. Term i has the *slots* from `starts[i]` to `starts[i + 1]`.

    `gram` and `response` are the columns' weighted mean products with each other and with the family's `y`,
    net of any random intercepts.
    """

    def __init__(self, design: Design, family: Family) -> None:
        self.design, self.family = design, family
        self.terms: list[Term] = []
        self.slots_of: dict[Term, range] = {}
        self.starts = starts_of([])
        self._gram, self._response = np.zeros((0, 0)), np.zeros(0)
        self._buffer: Floats = np.empty((64, design.n))
        self._means: Floats = np.empty((0, family.absorbed(self._buffer[:0])[1].shape[1]))

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def values(self) -> Floats:
        return self._buffer[: len(self)]

    def add(self, terms: Iterable[Term]) -> None:
        """Hold these terms too."""
        new = [term for term in dict.fromkeys(terms) if term not in self.slots_of]
        if not new:
            return
        (values, starts), old = self.design.stack(new), len(self)
        self._buffer = append_rows(self._buffer, old, values)
        self.terms += new
        self.slots_of.update(zip(new, ranges_of(starts + old)))
        self.starts = np.concatenate([self.starts, starts[1:] + old])

    @property
    def gram(self) -> Floats:
        """It is brought up to date only when it is read."""
        old, size = len(self._gram), len(self)
        if old < size:
            # Memory is reused, and not mapped afresh, when successive requests are of one size.
            gram = np.empty(1 << (size * size).bit_length())[: size * size].reshape(size, size)
            gram[old:, :old], gram[old:, old:], means = self._products(self._buffer[old:size], old)
            gram[:old, :old], gram[:old, old:] = self._gram, gram[old:, :old].T
            self._gram, self._means = gram, append_rows(self._means, old, means)
        return self._gram

    @property
    def response(self) -> Floats:
        if (old := len(self._response)) < len(self):
            self._response = np.append(self._response, self.values[old:] @ self._weighted_y)
        return self._response

    @cached_property
    def _weighted_y(self) -> Floats:
        return self.design.share * self.family.net(self.family.y)

    def products(self, columns: Floats) -> tuple[Floats, Floats]:
        """The rows that other columns would add to the Gram matrix: with those held, and with each other."""
        return self._products(columns, len(self.gram))[:2]

    def _products(self, columns: Floats, held: int) -> tuple[Floats, Floats, Floats]:
        products, (totals, means) = self.design.columns.mean_products, self.family.absorbed(columns)
        cross, own = products(columns, self._buffer[:held]), products(columns, columns)
        if totals.size:
            cross, own = cross - totals @ self._means[:held].T, own - totals @ means.T
        return cross, own, means

    def slots(self, terms: Sequence[Term]) -> tuple[Ints, Ints]:
        """The held terms' slots, joined, and where each term's start among them."""
        each = list(map(self.slots_of.__getitem__, terms))
        slots = np.fromiter(chain.from_iterable(each), np.intp)
        return slots, np.arange(len(each) + 1) if len(slots) == len(each) and all(each) else starts_of(
            list(map(len, each))
        )

    def combine(self, slots: Ints, coefs: Floats) -> Floats:
        """Some columns times their coefficients, without copying the columns."""
        count = slots.max(initial=-1) + 1
        full = np.zeros(count * self.family.predictors)
        full[self.places(slots)] = coefs
        return self.family.linear(full, self._buffer[:count])

    def places(self, slots: Ints) -> Ints:
        """Where some columns' coefficients are. A column has one for each linear predictor."""
        m = self.family.predictors
        return slots if m == 1 else (m * slots[:, None] + np.arange(m)).ravel()
