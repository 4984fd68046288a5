"""The columns that a search has built so far, with their Gram matrix."""

from collections.abc import Iterable, Sequence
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
        self.gram, self.response = np.zeros((0, 0)), np.zeros(0)
        self._weighted_y = design.share * family.net(family.y)
        self._buffer: Floats = np.empty((64, design.n))

    def __len__(self) -> int:
        return len(self.gram)

    @property
    def values(self) -> Floats:
        return self._buffer[: len(self)]

    def add(self, terms: Iterable[Term]) -> None:
        """Hold these terms too."""
        new = [term for term in dict.fromkeys(terms) if term not in self.slots_of]
        if not new:
            return
        values, starts = self.design.stack(new)
        old, size = len(self), len(self) + len(values)
        self._buffer = append_rows(self._buffer, old, values)
        # Memory is reused, and not mapped afresh, when successive requests are of one size.
        gram = np.empty(1 << (size * size).bit_length())[: size * size].reshape(size, size)
        gram[:old, :old] = self.gram
        gram[old:] = self.design.columns.mean_products(self.family.net(values), self._buffer[:size])
        gram[:old, old:] = gram[old:, :old].T
        self.gram, self.response = gram, np.concatenate([self.response, values @ self._weighted_y])
        self.terms += new
        self.slots_of.update(zip(new, ranges_of(starts + old)))
        self.starts = np.concatenate([self.starts, starts[1:] + old])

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
