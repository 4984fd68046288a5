"""The standardised variables, and the columns of any term made from them on demand."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hiersel.arrays import Floats, Ints, pieces
from hiersel.design.basis import Basis, decorrelate, multiply, standardise
from hiersel.terms import Model, Term

RARE_CELL = 4
MAX_PRODUCT_WIDTH = 1000
LEAST_SPREAD = 1e-7
"""A product of standardised columns that varies less than this is constant."""


class Columns(NamedTuple):
    """Some terms' columns, stacked. Term i has those from `starts[i]` to `starts[i + 1]`, perhaps none."""

    values: Floats
    starts: Ints


def starts_of(widths: Sequence[int] | Ints) -> Ints:
    starts = np.zeros(len(widths) + 1, dtype=np.intp)
    np.cumsum(widths, out=starts[1:])
    return starts


def sum_by_block(values: Floats, starts: Ints) -> Floats:
    """The sum of each block of a vector. Blocks may be empty."""
    widths = starts[1:] - starts[:-1]
    if len(values) == len(widths) and widths.all():
        return values
    return np.bincount(np.repeat(np.arange(len(widths)), widths), values, len(widths)).astype(float)


def inverse_spread(moments: Floats, squared_means: Floats) -> Floats:
    """One over the standard deviation of products with these second moments, or zero if they are constant."""
    variance = moments - squared_means
    return 1 / np.sqrt(np.where(variance > LEAST_SPREAD**2 + 1e-13 * moments, variance, np.inf))


class Design:
    """Variable j has the rows of `Z` from `starts[j]`, of which the first `ranks[j]` are not zero.

    Every term's columns have mean zero and are orthonormal under the weights `share`, which sum to one.
    A product is made from its standardised variables, then centred and whitened itself.
    """

    def __init__(
        self,
        values: Floats,
        starts: Ints,
        codes: Mapping[int, Ints],
        weights: Floats,
        forced: Model,
        repeats: Floats | None = None,
    ) -> None:
        """Standardise `values` in place. `codes` are the factors' levels. A row counts `repeats` times."""
        self.repeats = repeats
        self.Z, self.starts, self.codes, self.forced = values, starts, codes, forced
        self.n, self.share = len(weights), weights / weights.sum()
        self._is_even = weights.min() == weights.max()
        self.widths = starts[1:] - starts[:-1]
        self.has_blocks = len(values) > len(self.widths)
        self.means, self.factors = standardise(values, self.share)
        self.ranks = (self.factors[starts[:-1]] > 0).astype(np.intp)
        self.skipped: set[Term] = set()
        self._bases: dict[Term, Basis] = {}
        self._scalings: dict[Term, tuple[float, float]] = {}
        for width in np.unique(self.widths[self.widths > 1]).tolist():
            self._whiten_variables(np.flatnonzero(self.widths == width), width)
        self.is_plain = self.widths == 1
        self.is_plain[list(codes)] = False
        self._others = set(np.flatnonzero(~self.is_plain).tolist())

    def _whiten_variables(self, variables: Ints, width: int) -> None:
        for piece in pieces(len(variables), width * self.n, 2**20):
            rows = self.starts[variables[piece], None] + np.arange(width)
            blocks = self.Z[rows]
            rotations, values = decorrelate(blocks, self.share)
            self.Z[rows] = rotations @ blocks
            self.ranks[variables[piece]] = np.count_nonzero(values, axis=1)
            for j, own, rotation in zip(variables[piece].tolist(), rows, rotations):
                self._bases[j,] = Basis(self.means[own], rotation[: self.ranks[j]] * self.factors[own])

    def mean_products(self, few: Floats, others: Floats) -> Floats:
        """The weighted mean of each of a few columns times each of some others."""
        return (few @ others.T) * self.share[0] if self._is_even else (few * self.share) @ others.T

    def block(self, j: int) -> Floats:
        """One variable's columns, as a view."""
        return self.Z[self.starts[j] : self.starts[j] + self.ranks[j]]

    def rows_of(self, variables: Ints) -> Ints | slice:
        """Where the columns of some sorted variables are in `Z`: a slice, if that will do."""
        if variables[-1] - variables[0] == len(variables) - 1:
            return slice(self.starts[variables[0]], self.starts[variables[-1] + 1])
        if not self.has_blocks:
            return variables
        widths = self.widths[variables]
        return np.repeat(self.starts[variables] - starts_of(widths)[:-1], widths) + np.arange(widths.sum())

    def basis(self, term: Term) -> Basis:
        """What standardises a variable's raw columns, or a product of standardised variables."""
        if term in self._bases:
            return self._bases[term]
        if len(term) == 1:
            mean, factor = self.means[self.starts[term[0]]], self.factors[self.starts[term[0]]]
        elif term in self._scalings:
            mean, factor = self._scalings[term]
        else:
            self.columns([term])
            return self.basis(term)
        return Basis(np.array([mean]), np.array([[factor]])[: int(factor > 0)])

    def columns(self, terms: Sequence[Term]) -> Columns:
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
                return Columns(values, np.arange(len(alike) + 1))
            made |= {term: values[i : i + bool(factors[i])] for i, term in enumerate(alike)}
        blocks = [
            self.block(term[0]) if len(term) == 1 else made[term] if term in made else self._product(term)
            for term in terms
        ]
        return Columns(np.concatenate([self.Z[:0], *blocks]), starts_of([len(block) for block in blocks]))

    def _multiply_numbers(self, terms: Ints) -> Floats:
        first, *others = self.starts[terms.T]
        values = self.Z[first]
        for piece in pieces(len(terms), self.n, 2**15):
            for rows in others:  # one long row is multiplied where it lies
                values[piece] *= self.Z[rows[piece.start]] if self.n > 2**14 else self.Z[rows[piece]]
        return values

    def _product(self, term: Term) -> Floats:
        if term not in self._bases and term not in self.forced and self._is_unsafe(term):
            self.skipped.add(term)
            self._bases[term] = Basis(np.zeros(0), np.zeros((0, 0)))
        if term in self._bases and not self._bases[term].rank:
            return self.Z[:0]
        product = multiply([self.block(j) for j in term])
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
        return bool(occupied.min() <= RARE_CELL and occupied.min() < occupied.max())

    def _is_unsafe(self, term: Term) -> bool:
        """Whether a product is too wide to fit, or would rest on a cell of very few rows."""
        if math.prod(self.ranks[list(term)].tolist()) > min(MAX_PRODUCT_WIDTH, self.n):
            return True
        factors = [j for j in term if j in self.codes]
        if not factors:
            return False
        cells = np.ravel_multi_index([self.codes[j] for j in factors], self.widths[factors] + 1)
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
            values, starts = self.columns([terms[i] for i in others[piece]])
            found[others[piece]] = np.sqrt(
                sum_by_block((values @ g) ** 2, starts) / np.maximum(np.diff(starts), 1)
            )
        return found

    def _strengths_of_numbers(self, terms: Ints, g: Floats) -> Floats:
        """From the moments of raw products, a tile at a time, so that no whole column is made."""
        (first, *others), (slopes, means, squares) = self.starts[terms.T], np.zeros((3, len(terms)))
        for chunk in pieces(self.n, 1, 4096):
            for piece in pieces(len(terms), chunk.stop - chunk.start, 2**15):
                tile = self.Z[first[piece], chunk]
                for rows in others:
                    tile *= self.Z[rows[piece], chunk]
                slopes[piece] += tile @ g[chunk]
                means[piece] += tile @ self.share[chunk]
                squares[piece] += np.square(tile, out=tile) @ self.share[chunk]
        return np.abs(slopes) * inverse_spread(squares, means * means)

    def main_strengths(self, g: Floats, variables: Ints | None = None) -> Floats:
        """The strength of some sorted variables, or in one pass of them all."""
        if variables is None:
            return self.by_variable(self.Z @ g)
        slopes = np.zeros(len(self.Z))
        for piece in pieces(len(variables), self.n):
            rows = self.rows_of(variables[piece])
            slopes[rows] = self.Z[rows] @ g
        return self.by_variable(slopes)[variables] if self.has_blocks else np.abs(slopes[variables])

    def by_variable(self, slopes: Floats) -> Floats:
        """From a slope for each column to a strength for each variable."""
        if not self.has_blocks:
            return np.abs(slopes)
        return np.sqrt(np.add.reduceat(slopes * slopes, self.starts[:-1]) / np.maximum(self.ranks, 1))
