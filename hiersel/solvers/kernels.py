"""The compiled loop of the lasso."""

import math

from numba import njit

from hiersel.arrays import Floats, Ints


@njit(
    "b1(f8[:, ::1], f8[::1], f8[::1], intp[::1], f8[::1], f8[::1], f8, f8, f8, intp)", cache=True, nogil=True
)
def descend(
    gram: Floats,
    slope: Floats,
    coefs: Floats,
    starts: Ints,
    curvatures: Floats,
    levels: Floats,
    flat: float,
    taper: float,
    tolerance: float,
    sweeps: int,
) -> bool:
    """Block coordinate descent on a penalised quadratic, in place. Returns whether it has converged.

    `slope` is minus the quadratic's gradient, and `curvatures` bound each block's. A block of norm t is
    charged at the rate `level` − taper·(t − flat·level)₊, or zero if that is negative.
    """
    for _ in range(sweeps):
        largest = 0.0
        for block in range(len(levels)):
            level, curvature = levels[block], curvatures[block]
            if level == math.inf or curvature <= 0:
                continue
            size = pull = 0.0
            for j in range(starts[block], starts[block + 1]):
                size += coefs[j] * coefs[j]
                pull += (curvature * coefs[j] + slope[j]) ** 2
            pull = math.sqrt(pull)
            rate = max(level - taper * max(math.sqrt(size) - flat * level, 0.0), 0.0)
            if size == 0 and pull <= rate + tolerance:
                continue
            kept = (1 - rate / pull) / curvature if pull > rate else 0.0
            # A block's columns are updated together, so their changes wait at the end of `slope`.
            for j in range(starts[block], starts[block + 1]):
                new = kept * (curvature * coefs[j] + slope[j])
                slope[len(coefs) + j], coefs[j] = new - coefs[j], new
            for j in range(starts[block], starts[block + 1]):
                change, row = slope[len(coefs) + j], gram[j]
                largest = max(largest, abs(change) * curvature)
                for k in range(len(coefs)):
                    slope[k] -= change * row[k]
        if largest <= tolerance:
            return True
    return False
