"""One weighted ridge regression, set up once and then solved under many priors."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri

from hiersel.arrays import Floats, Ints, pieces

KEPT_CELLS = 3 * 10**7
PIECE_CELLS = 6 * 10**6
CONDITION = 1e11
"""The most that a column's information may exceed its prior's, so that Cholesky's factor stays accurate."""

_Solution = tuple[Floats, Floats, float, Floats, Callable[[Floats], Floats]]


class Matrix:
    """Columns that are made a run of rows at a time, and kept if they are few enough.

    `groups` numbers each row's group. Those must be in order, and a run never parts one.
    """

    def __init__(self, make: Callable[[slice], Floats], d: int, n: int, groups: Ints | None = None) -> None:
        self.d, self.n, self.groups, self._make = d, n, groups, make
        self.is_wide = d > 1.3 * n
        self.kept = make(slice(0, n)) if self.is_wide or d * n <= KEPT_CELLS else None

    def runs(self) -> Iterator[tuple[slice, Floats]]:
        starts = np.array([0] if self.is_wide else [run.start for run in pieces(self.n, self.d, PIECE_CELLS)])
        if self.groups is not None:
            starts = np.unique(np.searchsorted(self.groups, self.groups[starts]))
        for rows in map(slice, starts.tolist(), [*starts[1:].tolist(), self.n]):
            yield rows, self._make(rows) if self.kept is None else self.kept[:, rows]

    def times(self, coefs: Floats) -> Floats:
        return np.concatenate([coefs @ X for _, X in self.runs()], axis=-1)


class Posterior(NamedTuple):
    """`squares` are each column's β² over its prior variance, in units of the dispersion.

    `variance(X)` is that of the fit at some centred rows, in the same units. `log_determinant` is that of
    the posterior precision over the prior's.
    """

    coefs: Floats
    intercept: float
    squares: Floats
    dfs: Floats
    rss: float
    log_determinant: float
    variance: Callable[[Floats], Floats]


class Ridge:
    """Least squares of `target` on the columns and a free intercept, under the weights `h`.

    Each group has a random intercept, whose variance is `ratio` times the dispersion. It is taken out by
    subtracting a part of the group's mean from its rows. `between` has those means, unless the groups so
    outnumber the columns that these cannot fit them. With more columns than rows it works in the dual form.
    """

    def __init__(self, matrix: Matrix, target: Floats, h: Floats, ratio: float = 0.0) -> None:
        d, self.is_wide, self.total = matrix.d, matrix.is_wide, float(h.sum())
        gram, between = np.zeros((2 if self.is_wide else d + 2,) * 2), []
        for rows, X in matrix.runs():
            A, own = np.vstack([X, target[rows], np.ones(X.shape[1])]), h[rows]
            if matrix.groups is not None:
                codes = matrix.groups[rows] - matrix.groups[rows.start]
                totals = np.bincount(codes, own)
                means = np.add.reduceat(A * own, np.flatnonzero(np.diff(codes, prepend=-1)), axis=1) / totals
                A -= (means * (1 - (1 + ratio * totals) ** -0.5))[:, codes]
                between += [means[:d]] * bool(matrix.groups[-1] < 5 * d)
            A *= np.sqrt(own)
            if not self.is_wide:
                gram += A @ A.T
        sums = A @ A[-1] if self.is_wide else gram[-1]
        centre = sums[:-1] / sums[-1]
        self.centre, self.mean = centre[:d], float(centre[d])
        self.between = np.hstack(between) - self.centre[:, None] if between else None
        self._system = (
            A[:-1] - np.outer(centre, A[-1]) if self.is_wide else gram[:-1, :-1] - np.outer(centre, sums[:-1])
        )

    def solve(self, ratios: Floats) -> Posterior:
        """Under independent priors whose variances are these `ratios` times the dispersion."""
        scales = np.sqrt(np.minimum(ratios, CONDITION / self.total))
        scaled, dfs, rss, root, variance = (self._dual if self.is_wide else self._primal)(scales)
        coefs = scaled * scales
        return Posterior(
            coefs,
            self.mean - float(coefs @ self.centre),
            scaled**2,
            np.maximum(dfs, 0),
            max(rss, 0.0),
            -2 * float(np.log(root.diagonal()).sum()),
            lambda X: variance(X * scales[:, None]),
        )

    def _primal(self, scales: Floats) -> _Solution:
        gram, slopes = self._system[:-1, :-1] * scales, self._system[-1, :-1] * scales
        gram *= scales[:, None]
        root = _inverse_factor(gram)
        scaled = root @ slopes @ root
        rss = self._system[-1, -1] - scaled @ (slopes + scaled)
        return scaled, 1 - _lengths(root), float(rss), root, lambda X: _lengths(_lower_times(root, X))

    def _dual(self, scales: Floats) -> _Solution:
        A = self._system[:-1] * scales[:, None]
        root = _inverse_factor(A.T @ A)
        whitened, target = dtrmm(1.0, root, A.T, lower=True, overwrite_b=True), root @ self._system[-1]
        rss = float(np.sum((target @ root) ** 2))
        return (
            target @ whitened,
            _lengths(whitened),
            rss,
            root,
            lambda X: _lengths(X) - _lengths(whitened @ X),
        )


def _inverse_factor(gram: Floats) -> Floats:
    """L⁻¹, where LLᵀ is the identity plus a Gram matrix, which is overwritten."""
    if not len(gram):
        return gram
    gram.flat[:: len(gram) + 1] += 1
    lower = cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return dtrtri(lower, lower=True, overwrite_c=True)[0]


def _lower_times(lower: Floats, X: Floats) -> Floats:
    return dtrmm(1.0, lower, X.T, side=True, lower=True, trans_a=True, overwrite_b=True).T if X.size else X


def _lengths(matrix: Floats) -> Floats:
    """The squared length of each column."""
    return np.einsum("ij,ij->j", matrix, matrix)
