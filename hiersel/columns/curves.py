"""The columns of a variable's curve."""

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.columns.basis import Basis
from hiersel.splines import natural_splines


def place_knots(distinct: Floats, counts: Floats | Ints, df: int) -> Floats:
    """Knots at quantiles, from the least value to the greatest.

    A value counts as the square root of its rows, so that ties draw knots to them but never join two.
    """
    ranks = np.cumsum(weights := np.sqrt(counts)) - weights / 2
    return np.interp(np.linspace(ranks[0], ranks[-1], df + 1), ranks, distinct)


def curve_block(x: Floats, knots: Floats) -> Floats:
    """The variable, and the natural splines but the first, which the variable stands in for."""
    block = natural_splines(x, knots).T.copy()
    block[0] = x
    return block


def curve_basis(block: Floats, share: Floats) -> Basis:
    """What makes a standardised variable's `curve_block` orthonormal, and orthogonal to the variable."""
    centre = block @ share
    centred = block - centre[:, None]
    covariance = (centred * share) @ centred.T
    detrending = np.column_stack([-covariance[1:, 0], np.eye(len(block) - 1)])
    values, vectors = np.linalg.eigh(detrending @ covariance @ detrending.T)
    kept = values > 1e-12
    return Basis(centre, (vectors[:, kept] / np.sqrt(values[kept])).T @ detrending)
