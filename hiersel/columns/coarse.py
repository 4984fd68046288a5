"""A one-byte copy of the variables, which rules out most of them for an eighth of a pass."""

import numpy as np

from hiersel.arrays import Floats, Ints, pieces, size_of
from hiersel.columns.storage import Columns
from hiersel.compiling import kernel


class CoarseColumns:
    """Each column is `steps[j]` times its `codes`, to within half a step."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.codes, self.steps = np.empty((len(columns), columns.n), dtype=np.int8), np.empty(len(columns))
        for piece in pieces(len(columns), columns.n, 2**16):
            part = columns.read(piece).astype(np.float32)
            self.steps[piece] = steps = np.maximum(np.abs(part).max(axis=1), np.float32(1)) / 127
            part /= steps[:, None]
            np.rint(part, out=self.codes[piece], casting="unsafe")

    def bounds(self, g: Floats) -> Floats:
        """For each variable, a value that its strength does not exceed."""
        if g.ndim > 1:
            return size_of(np.array([self.bounds(row) for row in g]))
        size, slopes = float(np.abs(g).sum()) or 1.0, np.empty(len(self.codes))
        multiply_bytes(self.codes, (g / size).astype(np.float32), slopes)
        # Rounding moves a slope by half a step at most, now that Σ|g| is one; the rest allows for float32.
        return self.columns.by_variable((np.abs(slopes) + 0.6) * self.steps * size)


@kernel("void(i1[:, ::1], f4[::1], f8[::1])")
def multiply_bytes(codes: Ints, g: Floats, out: Floats) -> None:
    """`codes @ g`, which BLAS does not offer for one-byte integers."""
    for j in range(len(codes)):
        total = np.float32(0)
        for i in range(len(g)):
            total += np.float32(codes[j, i]) * g[i]
        out[j] = total
