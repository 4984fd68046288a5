"""The standardised columns of the variables. Nothing else knows how they are stored."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from hiersel.arrays import Floats, Ints, pieces, size_of, starts_of
from hiersel.columns.basis import Basis, decorrelate, standardise

if TYPE_CHECKING:  # it loads numba
    from hiersel.columns.narrow import NarrowValues


class Columns:
    """Variable j has the columns from `starts[j]`, of which the first `ranks[j]` are not zero.

    Each variable's have mean zero, and are orthonormal under the weights `share`, which sum to one.
    """

    def __init__(
        self, values: "Floats | NarrowValues", starts: Ints, codes: Mapping[int, Ints], weights: Floats
    ) -> None:
        """Standardise `values`, a row for each column, in place. `codes` are the factors' levels."""
        self._values, self.starts, self.codes = values, starts, codes
        self.n, self.share = len(weights), weights / weights.sum()
        self._is_even = weights.min() == weights.max()
        self.widths = starts[1:] - starts[:-1]
        self.has_blocks = len(values) > len(self.widths)
        self.is_narrow = not isinstance(values, np.ndarray)
        self._means, self._factors = (
            standardise(values, self.share)
            if isinstance(values, np.ndarray)
            else values.standardise(self.share)
        )
        self.ranks = (self._factors[starts[:-1]] > 0).astype(np.intp)
        self._bases: dict[int, Basis] = {}
        for width in np.unique(self.widths[self.widths > 1]).tolist():
            self._whiten(np.flatnonzero(self.widths == width), width)
        self.is_plain = self.widths == 1
        self.is_plain[list(codes)] = False

    def _whiten(self, variables: Ints, width: int) -> None:
        for piece in pieces(len(variables), width * self.n, 2**20):
            rows = self.starts[variables[piece], None] + np.arange(width)
            blocks = self._values[rows]
            rotations, values = decorrelate(blocks, self.share)
            self._values[rows] = rotations @ blocks
            self.ranks[variables[piece]] = np.count_nonzero(values, axis=1)
            for j, own, rotation in zip(variables[piece].tolist(), rows, rotations):
                self._bases[j] = Basis(self._means[own], rotation[: self.ranks[j]] * self._factors[own])

    def __len__(self) -> int:
        return len(self._values)

    def basis(self, j: int) -> Basis:
        """What standardised a variable's raw columns."""
        at = self.starts[j]
        return self._bases.get(j) or Basis.scaling(self._means[at], self._factors[at])

    def block(self, j: int) -> Floats:
        """One variable's columns. Do not write to them."""
        return self._values[self.starts[j] : self.starts[j] + self.ranks[j]]

    def read(self, places: Ints | slice | int, rows: slice = slice(None)) -> Floats:
        """The columns at some places. Only those of an array of places may be written to."""
        return self._values[places, rows]

    def gather(self, places: Ints, rows: Ints | slice) -> Floats:
        """Some cells in float32, in one pass where numpy would make three. It loads numba."""
        from hiersel.columns.narrow import gather

        return gather(self._values, places, rows)

    def places(self, variables: Ints) -> Ints | slice:
        """Where the columns of some sorted variables are: a slice, if that will do."""
        if variables[-1] - variables[0] == len(variables) - 1:
            return slice(self.starts[variables[0]], self.starts[variables[-1] + 1])
        if not self.has_blocks:
            return variables
        widths = self.widths[variables]
        return np.repeat(self.starts[variables] - starts_of(widths)[:-1], widths) + np.arange(widths.sum())

    def times(self, vectors: Floats) -> Floats:
        """Xᵀr, for one vector r or for each row of a matrix."""
        if isinstance(self._values, np.ndarray):
            return vectors @ self._values.T
        return np.concatenate([vectors @ self.read(piece).T for piece in self._pieces()], axis=-1)

    def _pieces(self) -> Iterator[slice]:
        return pieces(len(self), self.n)

    def mean_products(self, few: Floats, others: Floats) -> Floats:
        """The weighted mean of each of a few columns times each of some others."""
        return (few @ others.T) * self.share[0] if self._is_even else (few * self.share) @ others.T

    def strengths(self, g: Floats, variables: Ints | None = None) -> Floats:
        """‖Xᵀg‖ / √rank for some sorted variables, or in one pass for them all.

        If g has a row for each of several linear predictors, it is the root mean square over them.
        """
        if variables is None:
            return self.by_variable(size_of(self.times(g)))
        slopes = np.zeros(len(self))
        for piece in pieces(len(variables), self.n):
            places = self.places(variables[piece])
            slopes[places] = size_of(g @ self._values[places].T)
        return self.by_variable(slopes)[variables] if self.has_blocks else np.abs(slopes[variables])

    def stray_rows(self, share: float, most: int) -> Ints:
        """The rows of which so few have such a share of some number's variance. It must vary without them."""
        reach = np.empty(len(self))
        for piece in self._pieces():
            reach[piece] = np.maximum((part := self.read(piece)).max(axis=1), -part.min(axis=1))
        reach = reach[self.starts[:-1]]
        found = [np.zeros(0, dtype=np.intp)]
        for j in np.flatnonzero(self.is_plain & (reach**2 * self.share.max() > share / most)).tolist():
            (z,) = self.block(j)
            rows = np.flatnonzero((z * z * self.share > share / most) & (z * z > 20))
            if z[rows] ** 2 @ self.share[rows] > share and np.ptp(np.delete(z, rows)):
                found.append(rows)
        return np.concatenate(found)

    def by_variable(self, slopes: Floats) -> Floats:
        """From a slope for each column to a strength for each variable."""
        if not self.has_blocks:
            return np.abs(slopes)
        return np.sqrt(np.add.reduceat(slopes * slopes, self.starts[:-1]) / np.maximum(self.ranks, 1))
