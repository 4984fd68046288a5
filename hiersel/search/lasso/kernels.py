"""The compiled loops of the lasso."""

import math

from hiersel.arrays import Bools, Floats, Ints
from hiersel.compiling import kernel


@kernel("b1(f8[:, ::1], f8[::1], f8[::1], intp[::1], f8[::1], f8[::1], f8, f8, f8, intp)")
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
            size = norm = 0.0
            for j in range(starts[block], starts[block + 1]):
                size += coefs[j] * coefs[j]
                norm += (curvature * coefs[j] + slope[j]) ** 2
            norm = math.sqrt(norm)
            rate = max(level - taper * max(math.sqrt(size) - flat * level, 0.0), 0.0)
            if size == 0 and norm <= rate + tolerance:
                continue
            kept = (1 - rate / norm) / curvature if norm > rate else 0.0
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


@kernel("intp(f8[:, ::1], intp[::1], intp, b1[::1])")
def shrink_factor(R: Floats, order: Ints, size: int, wanted: Bools) -> int:
    """Take the columns that are not `wanted` out of a Cholesky factor, and return how many are left.

    RᵀR is the Hessian on the first `size` columns of `order`. Those that stay are struck from `wanted`.
    """
    for gone in range(size - 1, -1, -1):
        if wanted[order[gone]]:
            wanted[order[gone]] = False
            continue
        size -= 1
        for i in range(size + 1):
            row = R[i, max(gone, i - 1) : size + 1]
            for k in range(len(row) - 1):
                row[k] = row[k + 1]
        for i in range(gone, size):  # Givens rotations make it triangular again
            order[i] = order[i + 1]
            upper, lower = R[i, i:size], R[i + 1, i:size]
            length = math.sqrt(upper[0] ** 2 + lower[0] ** 2)
            c, s = upper[0] / length, lower[0] / length
            for k in range(len(upper)):
                upper[k], lower[k] = c * upper[k] + s * lower[k], c * lower[k] - s * upper[k]
    return size


@kernel("void(f8[:, ::1], f8[:, ::1], b1)")
def substitute(R: Floats, vectors: Floats, back: bool) -> None:
    """Replace each row b of `vectors` by R⁻ᵀb, or if `back` by R⁻¹b. R may be larger than b needs."""
    size = vectors.shape[1]
    for step in range(size):
        i = size - 1 - step if back else step
        row = R[i, i + 1 : size]
        for v in range(len(vectors)):
            value, rest = vectors[v, i], vectors[v, i + 1 :]
            if back:
                for k in range(len(row)):
                    value -= row[k] * rest[k]
            vectors[v, i] = value = value / R[i, i]
            if not back:
                for k in range(len(row)):
                    rest[k] -= value * row[k]
