"""Splines in the bases that R gives them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hiersel.arrays import Floats


def b_splines(knots: Sequence[float] | Floats, degree: int) -> Any:
    """Every B-spline on the knots, ends included, as one function that continues its end pieces."""
    from scipy.interpolate import BSpline

    repeated = np.concatenate([[knots[0]] * degree, knots, [knots[-1]] * degree])
    return BSpline.construct_fast(repeated, np.eye(len(knots) + degree - 1), degree)


def natural_splines(x: Floats, knots: Sequence[float] | Floats) -> Floats:
    """The columns of R's `ns`, as (n, df). They are straight beyond the first and the last knot."""
    splines, ends = b_splines(knots, 3), np.array([knots[0], knots[-1]])
    # Natural splines are the combinations without curvature at either end.
    straight = np.linalg.qr(splines(ends, nu=2)[:, 1:].T, mode="complete")[0][:, 2:]
    splines.c = splines.c[:, 1:] @ straight
    basis = splines(inside := np.minimum(np.maximum(x, ends[0]), ends[1]))
    if len(beyond := np.flatnonzero(x != inside)):
        basis[beyond] += splines(inside[beyond], nu=1) * (x - inside)[beyond, None]
    return basis
