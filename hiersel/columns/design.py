"""The columns of any term, made on demand from those of its variables."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from hiersel.arrays import Bools, Floats, Ints, pieces, ranges_of, size_of, starts_of, sum_by_block
from hiersel.columns.basis import Basis, decorrelate, multiply, standardise
from hiersel.columns.curves import curve_basis, curve_block, place_knots
from hiersel.columns.storage import Columns
from hiersel.terms.marginality import Curve, Term, TermSet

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

    A row stands for `repeats` observations. In a product that is not forced, a factor's rare levels go with
    its commonest one: `pooled` has, for each factor with such levels, the level that each of its levels goes
    with.
    """

    def __init__(self, columns: Columns, forced: TermSet, repeats: Floats, rare_rows: int) -> None:
        self.columns, self.forced, self.repeats, self.rare_rows = columns, forced, repeats, rare_rows
        self.pooled: dict[int, Ints] = {}
        for j, codes in columns.codes.items():
            if (is_rare := self.is_rare(counts := np.bincount(codes, repeats).astype(float))).any():
                self.pooled[j] = np.where(is_rare, counts.argmax(), np.arange(len(counts)))
        self.n, self.share = columns.n, columns.share
        self.skipped: set[Term] = set()
        self._bases: dict[Term, Basis] = {}
        self._scalings: dict[Term, tuple[float, float]] = {}
        self._closeness: dict[int, Floats] = {}
        self._tallies: dict[int, tuple[Floats, Floats]] = {}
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
            if len(term) > 1 and self._is_of_numbers(term):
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

    def _is_of_numbers(self, term: Term) -> bool:
        return self._others.isdisjoint(term) and not isinstance(term, Curve)

    def closeness(self, variables: Sequence[int]) -> Floats:
        """Each variable's largest correlation with a column of any of these."""
        if new := [j for j in variables if j not in self._closeness]:
            own, starts = self.stack([(j,) for j in new])
            products = np.abs(self.columns.times(own * self.share))
            for j, rows in zip(new, ranges_of(starts)):
                self._closeness[j] = self.columns.by_variable(products[rows].max(axis=0, initial=0))
        return np.max([self._closeness[j] for j in variables], axis=0)

    def tally(self, j: int) -> tuple[Floats, Floats]:
        """The distinct values of a standardised number, in order, and how many observations have each."""
        if j not in self._tallies:
            values, which = np.unique(self.columns.block(j)[0], return_inverse=True)
            self._tallies[j] = values, np.bincount(which, self.repeats).astype(float)
        return self._tallies[j]

    def knots(self, curve: Curve) -> Floats:
        """In the units of the standardised variable."""
        return place_knots(*self.tally(curve[0]), curve.df)

    def _curve(self, curve: Curve) -> Floats:
        block = curve_block(self.columns.block(curve[0])[0], self.knots(curve))
        if curve not in self._bases:
            self._bases[curve] = curve_basis(block, self.share)
        return self._bases[curve].apply(block)

    def _multiply_numbers(self, terms: Ints) -> Floats:
        first, *others = self.columns.starts[terms.T]
        values = self.columns.read(first)
        for piece in pieces(len(terms), self.n, 2**15):
            for rows in others:  # one long row is multiplied where it lies
                values[piece] *= (
                    self.columns.read(rows[piece.start]) if self.n > 2**14 else self.columns.read(rows[piece])
                )
        return values

    def crossed(self, term: Term) -> Floats:
        """The product of a term's standardised variables, less what is particular to their rare levels."""
        return multiply(
            [
                self._pooling(term, j) @ self.columns.block(j) if j in self.pooled else self.columns.block(j)
                for j in term
            ]
        )

    def _pooling(self, term: Term, j: int) -> Floats:
        """Orthonormal rows that span those functions of a variable's columns that the term may use."""
        rank = self.columns.ranks[j]
        if j not in self.pooled or term in self.forced:
            return np.eye(rank)
        levels = np.column_stack([np.zeros(rank), self.columns.basis(j).whitening])
        return null_space((levels - levels[:, self.pooled[j]]).T, rcond=1e-9).T

    def _product(self, term: Term) -> Floats:
        if isinstance(term, Curve):
            return self._curve(term)
        if term not in self._bases and term not in self.forced and self._is_too_wide(term):
            self.skipped.add(term)
            self._bases[term] = Basis(np.zeros(0), np.zeros((0, 0)))
        if term in self._bases and not self._bases[term].rank:
            return np.empty((0, self.n))
        if term in self._bases:
            return self._bases[term].apply(multiply([self.columns.block(j) for j in term]))
        product = self.crossed(term)
        means, factors = standardise(product, self.share, LEAST_SPREAD)
        rotation: Floats = np.eye(int(factors.any()), len(product))
        if len(product) > 1:
            # Scaled one by one, the columns would predict empty cells by the choice of reference level.
            product /= np.where(factors > 0, factors, 1)[:, None]
            factors = np.ones(len(product))
            rotations, values = decorrelate(product[None], self.share)
            rotation = rotations[0, : np.count_nonzero(values)]
        self._bases[term] = Basis(means, rotation * factors)
        if not self.pooled.keys().isdisjoint(term):
            pooling = reduce(np.kron, [self._pooling(term, j) for j in term])
            self._bases[term] = Basis(means @ pooling, rotation * factors @ pooling)
        return rotation @ product

    def _is_too_wide(self, term: Term) -> bool:
        return math.prod(self.columns.ranks[list(term)].tolist()) > min(MAX_PRODUCT_WIDTH, self.repeats.sum())

    def is_rare(self, counts: Floats) -> Bools:
        """Which levels are too small to have coefficients of their own in a product."""
        return (counts <= self.rare_rows) & (3 * counts < counts.max(axis=0))

    def empty_cells(self, term: Term) -> Ints:
        """The combinations of levels that no row has, as (cells, variables), in a product of factors.

        A number with two values counts as a factor, whose levels are the lower and the higher.
        """
        if not len(set(term)) == len(term) > 1 or any(self._levels_of(j) is None for j in term):
            return np.zeros((0, len(term)), dtype=np.intp)
        pooled = {} if term in self.forced else self.pooled
        levels = [pooled.get(j, np.arange(self.columns.widths[j] + 1)) for j in term]
        occupied = np.zeros(list(map(len, levels)), dtype=bool)
        occupied[tuple(own[self._levels_of(j)] for j, own in zip(term, levels))] = True
        return np.argwhere(~occupied[np.ix_(*levels)])

    def _levels_of(self, j: int) -> Ints | None:
        if not self.columns.is_plain[j]:
            return self.columns.codes.get(j)
        if len(set(self.columns.read(self.columns.starts[j], slice(8)).tolist())) > 2:
            return None
        (values,) = self.columns.block(j)
        is_high = values == values.max()
        return is_high.astype(np.intp) if np.all(is_high | (values == values.min())) else None

    def have_same_span(self, first: Term, second: Term) -> bool:
        a, b = self.stack([first]).values, self.stack([second]).values
        return len(a) == len(b) and bool(np.sum(self.columns.mean_products(a, b) ** 2) > len(a) - 1e-12)

    def strengths(self, terms: Sequence[Term], g: Floats) -> Floats:
        """‖Xᵀg‖ / √rank for each term's columns X: the λ at which it would enter. g sums to zero."""
        found = np.zeros(len(terms))
        by_order: dict[int, list[int]] = {}
        for i, term in enumerate(terms):
            by_order.setdefault(len(term) if self._is_of_numbers(term) else 0, []).append(i)
        others = by_order.pop(0, [])
        for alike in by_order.values():
            found[alike] = self._strengths_of_numbers(np.array([terms[i] for i in alike]), g)
        for piece in pieces(len(others), 8 * self.n, 2**19):
            values, starts = self.stack([terms[i] for i in others[piece]])
            found[others[piece]] = np.sqrt(
                sum_by_block(size_of(g @ values.T) ** 2, starts) / np.maximum(np.diff(starts), 1)
            )
        return found

    def _strengths_of_numbers(self, terms: Ints, g: Floats) -> Floats:
        """From the moments of raw products, a tile at a time, so that no whole column is made."""
        (first, *others), (means, squares) = self.columns.starts[terms.T], np.zeros((2, len(terms)))
        slopes = np.zeros((*g.shape[:-1], len(terms)))
        for chunk in pieces(self.n, 1, 4096):
            for piece in pieces(len(terms), chunk.stop - chunk.start, 2**15):
                tile = self.columns.read(first[piece], chunk)
                for rows in others:
                    tile *= self.columns.read(rows[piece], chunk)
                slopes[..., piece] += g[..., chunk] @ tile.T
                means[piece] += tile @ self.share[chunk]
                squares[piece] += np.square(tile, out=tile) @ self.share[chunk]
        return size_of(slopes) * inverse_spread(squares, means * means)
