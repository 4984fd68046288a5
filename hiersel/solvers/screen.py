"""A one-byte copy of the variables, which rules out most of them for an eighth of a pass."""

import numpy as np

from hiersel.arrays import Floats, pieces
from hiersel.design import Design
from hiersel.solvers.kernels import multiply_bytes


class Screen:
    """Each column is `steps[j]` times its `codes`, to within half a step."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.codes, self.steps = np.empty(design.Z.shape, dtype=np.int8), np.empty(len(design.Z))
        for piece in pieces(len(design.Z), design.n, 2**16):
            part = design.Z[piece].astype(np.float32)
            self.steps[piece] = steps = np.maximum(np.abs(part).max(axis=1), np.float32(1)) / 127
            part /= steps[:, None]
            np.rint(part, out=self.codes[piece], casting="unsafe")

    def bounds(self, g: Floats) -> Floats:
        """For each variable, a value that its strength does not exceed."""
        size, slopes = float(np.abs(g).sum()) or 1.0, np.empty(len(self.codes))
        multiply_bytes(self.codes, (g / size).astype(np.float32), slopes)
        # Rounding moves a slope by half a step at most, now that Σ|g| is one; the rest allows for float32.
        return self.design.by_variable((np.abs(slopes) + 0.6) * self.steps * size)
