"""The columns of any term, made on demand from those of its variables."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Floats, Ints, pieces, starts_of, sum_by_block
from hiersel.columns.basis import Basis, decorrelate, multiply, standardise
from hiersel.columns.storage import Columns
from hiersel.terms.marginality import Term, TermSet

MAX_PRODUCT_WIDTH = 1000
LEAST_SPREAD = 1e-7
"""A product of standardised columns that varies less than this is constant."""


class Stack(NamedTuple):
    """Some terms' columns, stacked. Term i has those from `starts[i]` to `starts[i + 1]`, perhaps none."""

    values: Floats
    starts: Ints


def inverse_spread(moments: Floats, squared_means: Floats) -> Floats:
    """One over the standard deviation of products with these second moments, or zero if they are constant."""
    variance = moments - squared_means
    return 1 / np.sqrt(np.where(variance > LEAST_SPREAD**2 + 1e-13 * moments, variance, np.inf))


class Design:
    """A product is made from its standardised variables, and is then centred and whitened itself.

    A row stands for `repeats` observations.
    """

    def __init__(
        self, columns: Columns, forced: TermSet, repeats: Floats | None = None, rare_cell: int = 0
    ) -> None:
        self.rare_cell = rare_cell
        self.columns, self.forced, self.repeats = columns, forced, repeats
        self.n, self.share = columns.n, columns.share
        self.skipped: set[Term] = set()
        self._bases: dict[Term, Basis] = {}
        self._scalings: dict[Term, tuple[float, float]] = {}
        self._others = set(np.flatnonzero(~columns.is_plain).tolist())

    def basis(self, term: Term) -> Basis:
        """What standardises a variable's raw columns, or a product of standardised variables."""
        if len(term) == 1:
            return self.columns.basis(term[0])
        if term not in self._bases and term not in self._scalings:
            self.stack([term])
        return self._bases.get(term) or Basis.scaling(*self._scalings[term])

    def stack(self, terms: Sequence[Term]) -> Stack:
        """The terms' columns. A term that is constant, or a product that is not offered, has none."""
        by_order: dict[int, list[Term]] = {}
        for term in terms:
            if len(term) > 1 and self._others.isdisjoint(term):
                by_order.setdefault(len(term), []).append(term)
        made: dict[Term, Floats] = {}
        for alike in by_order.values():  # products of plain numbers are made many at a time
            values = self._multiply_numbers(np.array(alike))
            means, factors = standardise(values, self.share, LEAST_SPREAD)
            self._scalings.update(zip(alike, zip(means.tolist(), factors.tolist())))
            if len(alike) == len(terms) and factors.all():
                return Stack(values, np.arange(len(alike) + 1))
            made |= {term: values[i : i + bool(factors[i])] for i, term in enumerate(alike)}
        blocks = [
            self.columns.block(term[0])
            if len(term) == 1
            else made[term]
            if term in made
            else self._product(term)
            for term in terms
        ]
        return Stack(
            np.concatenate([np.empty((0, self.n)), *blocks]), starts_of([len(block) for block in blocks])
        )

    def _multiply_numbers(self, terms: Ints) -> Floats:
        first, *others = self.columns.starts[terms.T]
        values = self.columns.read(first)
        for piece in pieces(len(terms), self.n, 2**15):
            for rows in others:  # one long row is multiplied where it lies
                values[piece] *= (
                    self.columns.read(rows[piece.start]) if self.n > 2**14 else self.columns.read(rows[piece])
                )
        return values

    def _product(self, term: Term) -> Floats:
        if term not in self._bases and term not in self.forced and self._is_unsafe(term):
            self.skipped.add(term)
            self._bases[term] = Basis(np.zeros(0), np.zeros((0, 0)))
        if term in self._bases and not self._bases[term].rank:
            return np.empty((0, self.n))
        product = multiply([self.columns.block(j) for j in term])
        if term in self._bases:
            return self._bases[term].apply(product)
        means, factors = standardise(product, self.share, LEAST_SPREAD)
        rotation: Floats = np.eye(int(factors.any()), len(product))
        if len(product) > 1:
            # Scaled one by one, the columns would predict empty cells by the choice of reference level.
            product /= np.where(factors > 0, factors, 1)[:, None]
            factors = np.ones(len(product))
            rotations, values = decorrelate(product[None], self.share)
            rotation = rotations[0, : np.count_nonzero(values)]
        self._bases[term] = Basis(means, rotation * factors)
        return rotation @ product

    def has_rare_cell(self, cells: Ints) -> bool:
        """Whether some cell has too few observations to carry a coefficient, unless all have as many."""
        counts = np.bincount(cells, self.repeats)
        occupied = counts[counts > 0]
        return bool(occupied.min() <= self.rare_cell and occupied.min() < occupied.max())

    def _is_unsafe(self, term: Term) -> bool:
        """Whether a product is too wide to fit, or would rest on a cell of very few rows."""
        if math.prod(self.columns.ranks[list(term)].tolist()) > min(MAX_PRODUCT_WIDTH, self.n):
            return True
        factors = [j for j in term if j in self.columns.codes]
        if not factors:
            return False
        cells = np.ravel_multi_index(
            [self.columns.codes[j] for j in factors], self.columns.widths[factors] + 1
        )
        return self.has_rare_cell(cells)

    def strengths(self, terms: Sequence[Term], g: Floats) -> Floats:
        """‖Xᵀg‖ / √rank for each term's columns X: the λ at which it would enter. g sums to zero."""
        found = np.zeros(len(terms))
        by_order: dict[int, list[int]] = {}
        for i, term in enumerate(terms):
            by_order.setdefault(len(term) if self._others.isdisjoint(term) else 0, []).append(i)
        others = by_order.pop(0, [])
        for alike in by_order.values():
            found[alike] = self._strengths_of_numbers(np.array([terms[i] for i in alike]), g)
        for piece in pieces(len(others), 8 * self.n, 2**19):
            values, starts = self.stack([terms[i] for i in others[piece]])
            found[others[piece]] = np.sqrt(
                sum_by_block((values @ g) ** 2, starts) / np.maximum(np.diff(starts), 1)
            )
        return found

    def _strengths_of_numbers(self, terms: Ints, g: Floats) -> Floats:
        """From the moments of raw products, a tile at a time, so that no whole column is made."""
        (first, *others), (slopes, means, squares) = self.columns.starts[terms.T], np.zeros((3, len(terms)))
        for chunk in pieces(self.n, 1, 4096):
            for piece in pieces(len(terms), chunk.stop - chunk.start, 2**15):
                tile = self.columns.read(first[piece], chunk)
                for rows in others:
                    tile *= self.columns.read(rows[piece], chunk)
                slopes[piece] += tile @ g[chunk]
                means[piece] += tile @ self.share[chunk]
                squares[piece] += np.square(tile, out=tile) @ self.share[chunk]
        return np.abs(slopes) * inverse_spread(squares, means * means)
