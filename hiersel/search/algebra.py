"""Small symmetric systems that may be singular."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from hiersel.arrays import Floats, Ints

ALIASED = 1e-10
"""A standardised column is aliased when less than this share of its variance is its own."""


def inverse_root(matrix: Floats, least: float = ALIASED) -> Floats:
    """R, of shape (rank, d), with RᵀR the pseudo-inverse. Eigenvalues under `least` count as zero."""
    if not len(matrix):
        return matrix
    if len(matrix) == 1 and matrix.item() > least:
        return matrix**-0.5
    lower, failed = dpotrf(matrix, lower=True)
    if not failed:
        root = dtrtri(lower, lower=True, overwrite_c=True)[0]
        if np.abs(root).max() < 0.1 * least**-0.5:
            return root
    values, vectors = np.linalg.eigh(matrix)
    kept = values > least
    return vectors[:, kept].T / np.sqrt(values[kept])[:, None]


def explained(
    matrices: Floats, vectors: Floats, least: float = 10 * ALIASED, most: float = np.inf
) -> tuple[Floats, Ints]:
    """bᵀA⁺b and the rank of A, for a stack of matrices A. Only eigenvalues between the limits count."""
    if vectors.shape[1] == 1:
        values, parts = matrices[:, 0], vectors
    else:
        values, directions = np.linalg.eigh(matrices)
        parts = (vectors[:, None] @ directions)[:, 0]
    kept = (values > least) & (values < most)
    return (parts * parts / np.where(kept, values, np.inf)).sum(axis=1), kept.sum(axis=1)


class Subsets:
    """Some subsets of the columns of a system, in a few stacks of like size, which are padded with zeros."""

    def __init__(self, subsets: Sequence[Sequence[int]]) -> None:
        by_size: dict[int, list[int]] = {}
        for i, subset in enumerate(subsets):
            by_size.setdefault(
                len(subset) if len(subset) < 2 else 3 << ((len(subset) - 1) // 3).bit_length(), []
            ).append(i)
        by_size.pop(0, None)
        self.count, self.stacks = len(subsets), []
        for members in by_size.values():
            size = max(len(subsets[i]) for i in members)
            at = np.array([[*subsets[i], *[-1] * (size - len(subsets[i]))] for i in members])
            self.stacks.append((np.array(members), at, at >= 0))

    def explained(
        self, matrix: Floats, vector: Floats, scale: Floats, least: float = 10 * ALIASED, most: float = np.inf
    ) -> tuple[Floats, Ints]:
        """`explained` for each, once the matrix's rows and columns are multiplied by their `scale`."""
        forms, ranks = np.zeros(self.count), np.zeros(self.count, dtype=np.intp)
        for members, at, is_real in self.stacks:
            own = scale[at] * is_real
            blocks = matrix[at[:, :, None], at[:, None]] * own[:, :, None] * own[:, None]
            forms[members], ranks[members] = explained(blocks, vector[at] * own, least, most)
        return forms, ranks

    def solved(self, matrix: Floats, vector: Floats) -> tuple[Floats, Ints]:
        """bᵀA⁻¹b and the size of each. It is quicker than `explained`, and right if nothing is aliased."""
        forms, sizes = np.zeros(self.count), np.zeros(self.count, dtype=np.intp)
        for members, at, is_real in self.stacks:
            parts = vector[at] * is_real
            if at.shape[1] == 1:
                solutions = parts / (matrix[at, at] - 1e-300)
            else:
                blocks = matrix[at[:, :, None], at[:, None]] * (is_real[:, :, None] & is_real[:, None])
                solutions = np.linalg.solve(blocks - 1e-14 * np.eye(at.shape[1]), parts[:, :, None])[:, :, 0]
            forms[members], sizes[members] = (parts * solutions).sum(axis=1), is_real.sum(axis=1)
        return forms, sizes


def unit_scale(diagonal: Floats) -> Floats:
    """What gives a matrix a diagonal of ones, or zeros where it has those."""
    return 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
