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


def explained(matrices: Floats, vectors: Floats) -> tuple[Floats, Ints]:
    """bᵀA⁺b and the rank of A, for a stack of matrices A whose diagonals are at most about one."""
    if vectors.shape[1] == 1:
        values, parts = matrices[:, 0], vectors
    else:
        values, directions = np.linalg.eigh(matrices)
        parts = (vectors[:, None] @ directions)[:, 0]
    kept = values > 10 * ALIASED
    return (parts * parts / np.where(kept, values, np.inf)).sum(axis=1), kept.sum(axis=1)


def explained_by_subsets(
    matrix: Floats, vector: Floats, subsets: Sequence[Sequence[int]], diagonal: Floats
) -> tuple[Floats, Ints]:
    """`explained` for several subsets of one system. `diagonal` is the scale against which rank is judged."""
    forms, ranks = np.zeros(len(subsets)), np.zeros(len(subsets), dtype=np.intp)
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
    matrix, vector = matrix * scale * scale[:, None], vector * scale
    by_width: dict[int, list[int]] = {}
    for i, subset in enumerate(subsets):
        by_width.setdefault(len(subset), []).append(i)
    by_width.pop(0, None)
    for members in by_width.values():
        at = np.array([subsets[i] for i in members])
        forms[members], ranks[members] = explained(matrix[at[:, :, None], at[:, None]], vector[at])
    return forms, ranks
