"""The penalised quadratic over a working set, in the form that the proximal Newton loop asks for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hiersel.arrays import Floats, Ints
from hiersel.search.convex.kernels import descend
from hiersel.search.convex.newton import newton_step
from hiersel.search.convex.penalty import HierarchicalPenalty

SWEEPS, SMALL_CELLS = 25, 2**21
"""A Newton step costs as much as so many sweeps, and its overhead as much as reading so many cells."""
CELLS_PER_CALL = 2**29
"""Of the Gram matrix, read before the kernel returns to Python, where Ctrl-C is heard."""
MAX_ROUNDS = 200


@dataclass(frozen=True, eq=False)
class Subproblem:
    """`matrix` makes the penalty's columns from the store's.

    Under weak hierarchy a product may be two groups, one for each parent, with one number in `owners`.
    `shares` are the parts of its coefficients that each group has, and `solve` updates them in place.
    """

    penalty: HierarchicalPenalty
    matrix: sparse.csr_array
    shares: Floats
    owners: Ints
    tolerance: float

    @cached_property
    def _inverse_squares(self) -> Floats:
        return 1 / np.add.reduceat(self.matrix.data**2, self.matrix.indptr[:-1])

    def lift(self, coefs: Floats) -> Floats:
        """The penalty's coefficients, from the store's."""
        return self.matrix @ coefs * self._inverse_squares * np.repeat(self.shares, self.penalty.widths)

    def value(self, coefs: Floats) -> float:
        return self.penalty(self.lift(coefs))

    def solve(self, hessian: Floats, slope: Floats, coefs: Floats) -> tuple[Floats, bool]:
        """The minimiser of the quadratic plus the penalty, and whether it was reached."""
        penalty, w, scores = self.penalty, self.lift(coefs), self.matrix @ slope
        gram = self.matrix @ (self.matrix @ hessian).T
        layout = penalty.lam, penalty.caps, penalty.starts, penalty.parents, penalty.loads
        sweeps = SWEEPS + SMALL_CELLS // (gram.size + 5000)
        calls = min(sweeps * gram.size // CELLS_PER_CALL + 1, sweeps)
        for _ in range(MAX_ROUNDS):
            for _ in range(calls):
                if descend(gram, scores, w, *layout, self.tolerance * penalty.lam / 20, sweeps // calls):
                    break
            if converged := penalty.error(w, scores) <= self.tolerance / 2:
                break
            newton_step(gram, scores, w, penalty)
        sizes = penalty.norms(w)
        whole = np.bincount(self.owners, sizes)[self.owners]
        np.divide(sizes, whole, out=self.shares, where=whole > 0)
        spread = np.repeat(w, np.diff(self.matrix.indptr)) * self.matrix.data
        return np.bincount(self.matrix.indices, spread, len(coefs)).astype(float), converged
