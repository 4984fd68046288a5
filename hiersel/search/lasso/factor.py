"""A Cholesky factor that follows an active set, at O(d²) for each column that comes or goes."""

import numpy as np
from scipy.linalg.lapack import dpotrf

from hiersel.arrays import Bools, Floats, Ints
from hiersel.search.lasso.kernels import shrink_factor, substitute

RIDGE = 1e-11
"""With more columns than rows, this turns a Newton step into a long move along which the fit stays."""


class Factor:
    """RᵀR is one Hessian on the columns in `order`. The Hessian may gain columns, but must not change."""

    def __init__(self) -> None:
        self.R = np.empty((0, 0))
        self.order: Ints = np.zeros(0, dtype=np.intp)

    def follow(self, hessian: Floats, active: Bools) -> bool:
        """Move to the active columns. Returns False, and keeps those that stay, if they are not definite."""
        wanted = active.copy()
        size = shrink_factor(self.R, self.order, len(self.order), wanted)
        old, new = self.order[:size], wanted.nonzero()[0]
        self.order, total = old, size + len(new)
        if not len(new):
            return True
        rows = hessian.take(new, axis=0)
        border, corner = rows.take(old, axis=1), rows.take(new, axis=1)
        corner.flat[:: len(new) + 1] *= 1 + RIDGE
        substitute(self.R, border, False)
        lower, failed = dpotrf((corner - border @ border.T).T, lower=True, overwrite_a=True)
        if failed:
            return False
        if total > len(self.R):
            self.R, before = np.empty((total + 128, total + 128)), self.R
            self.R[:size, :size] = before[:size, :size]
        self.R[:size, size:total], self.R[size:total, size:total] = border.T, lower.T
        self.order = np.concatenate([old, new])
        return True

    def solve(self, vector: Floats) -> Floats:
        """The inverse of the Hessian on the active columns times a vector, with zeros elsewhere."""
        part, whole = vector[None, self.order], np.zeros(len(vector))
        substitute(self.R, part, False)
        substitute(self.R, part, True)
        whole[self.order] = part[0]
        return whole
