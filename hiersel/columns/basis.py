"""Centring and whitening. A block of columns is always an array of shape (width, n)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hiersel.arrays import Floats, pieces


@dataclass(frozen=True, eq=False)
class Basis:
    """The map from a block to orthonormal centred columns: `whitening @ (block − centre)`.

    `whitening` is (rank, width). For one column it is 1 / standard deviation, with divisor n.
    """

    centre: Floats
    whitening: Floats

    @classmethod
    def scaling(cls, mean: float, factor: float) -> "Basis":
        """Of one column, which a factor of zero marks as constant."""
        return cls(np.array([mean]), np.array([[factor]])[: int(factor > 0)])

    @property
    def rank(self) -> int:
        return len(self.whitening)

    @property
    def spreads(self) -> Floats:
        """The standard deviation of each column of the block."""
        return np.linalg.norm(self._colouring, axis=1)

    @property
    def _colouring(self) -> Floats:
        """The inverse of the whitening."""
        is_scaling = self.whitening.shape == (1, 1) and self.whitening.item()
        return 1 / self.whitening if is_scaling else np.linalg.pinv(self.whitening)

    def recoded(self, contrasts: Floats) -> "Basis":
        """The same map for a factor whose columns are these, which have a row for each level."""
        indicators = np.linalg.inv(np.column_stack([np.ones(len(contrasts)), contrasts]))[1:, 1:].T
        shares = np.append(1 - self.centre.sum(), self.centre)
        return Basis(shares @ contrasts, self.whitening @ indicators)

    def restore(self, standard: Floats) -> Floats:
        """The block, from its standardised columns."""
        return self._colouring @ standard + self.centre[:, None]

    def apply(self, block: Floats) -> Floats:
        centred = block - self.centre[:, None]
        return centred * self.whitening if self.whitening.shape == (1, 1) else self.whitening @ centred


def multiply(blocks: Sequence[Floats]) -> Floats:
    """Every product of one column from each block. The last block's columns vary fastest."""
    product = blocks[0]
    for block in blocks[1:]:
        product = (product[:, None] * block).reshape(len(product) * len(block), block.shape[1])
    return product


def standardise(columns: Floats, share: Floats, least: float = 0.0) -> tuple[Floats, Floats]:
    """Centre and scale each column in place, and return their means and the factors that scaled them.

    `share` are the rows' weights, summing to one. A column whose spread is below `least`, or is only the
    rounding of its mean, becomes zero, with a factor of zero.
    """
    means, factors = np.empty(len(columns)), np.empty(len(columns))
    even = share.min() == share.max()
    for piece in pieces(len(columns), len(share), 2**16):
        part = columns[piece]
        mean = part @ share
        part -= mean[:, None]
        variance = np.einsum("ij,ij->i", part, part) * share[0] if even else (part * part) @ share
        if np.any(mean * mean > 1e4 * variance):  # the mean's rounding is then no longer negligible
            drift = part @ share
            part -= drift[:, None]
            mean, variance = mean + drift, (part * part) @ share
        spread = np.sqrt(variance)
        factor = 1 / np.where(spread > np.maximum(least, 4e-15 * np.abs(mean)), spread, np.inf)
        part *= factor[:, None]
        means[piece], factors[piece] = mean, factor
    return means, factors


def decorrelate(blocks: Floats, share: Floats) -> tuple[Floats, Floats]:
    """For standardised blocks (count, width, n): rotations that whiten each, and each one's eigenvalues.

    Directions without variance come last, as rows of zeros.
    """
    values, vectors = np.linalg.eigh((blocks * share) @ blocks.transpose(0, 2, 1))
    values, vectors = values[:, ::-1], vectors[:, :, ::-1]
    values = np.where(values > 1e-11 * np.maximum(values[:, :1], 1), values, 0)
    return vectors.transpose(0, 2, 1) / np.sqrt(np.where(values > 0, values, np.inf))[:, :, None], values
