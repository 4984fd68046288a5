"""Tests that main effects are uncorrelated with centred products: that third moments vanish.

A raw third moment is at the mercy of a few rows, and a test of it has little power against the very
predictors that are most skewed. So each column is first clipped about Huber's estimate of its centre, which
keeps a symmetric distribution symmetric and independent columns independent.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from hiersel.arrays import Bools, Floats, Ints, pieces, starts_of
from hiersel.columns.basis import standardise
from hiersel.columns.design import Design
from hiersel.families.groups import Groups
from hiersel.terms.marginality import Term

CLIP = 2.0
"""In mean absolute deviations."""
MAX_PRODUCT_COLUMNS = 300
RETESTED = 3


class Asymmetry(NamedTuple):
    """A main effect that is correlated with a product. The test's statistic `z` passed `threshold`."""

    variable: int
    product: Term
    z: float
    threshold: float


class _Clipped(NamedTuple):
    """Standardised columns; which values were not clipped; each column's variable; the rows' weights."""

    values: Floats
    inside: Bools
    owners: Ints
    share: Floats


def asymmetries(
    design: Design,
    mains: Bools,
    squares: Bools,
    products: Sequence[Term],
    alpha: float,
    groups: Groups | None = None,
) -> tuple[list[Asymmetry], int]:
    """The clearest breach of each variable that has one, and the number of tests.

    Each of `squares` is tested against its own main effect. Each of `mains` is tested against the first of
    the pairs in `products`, up to a limit. Either kind of test has half of `alpha`, shared out equally.
    """
    clipped = _clip(design)
    owners, starts = clipped.owners, np.searchsorted(clipped.owners, np.arange(len(mains) + 1))
    pairs: list[tuple[int, int]] = []
    for j, k in products:
        own = [(a, b) for a in range(starts[j], starts[j + 1]) for b in range(starts[k], starts[k + 1])]
        pairs += own if len(pairs) + len(own) <= MAX_PRODUCT_COLUMNS else []
    skews = np.repeat(np.flatnonzero(squares[owners])[:, None], 3, axis=1)
    crossings = int(mains[owners].sum()) * len(pairs)
    skew_bar, cross_bar = -ndtri(alpha / 4 / np.maximum([len(skews), crossings], 1))
    suspects = _suspects(clipped, np.array(pairs, dtype=np.intp).reshape(-1, 2), cross_bar)

    found: dict[int, Asymmetry] = {}
    for triples, bar in ((skews, skew_bar), (suspects[mains[owners[suspects[:, 0]]]], cross_bar)):
        z = _statistics(clipped, triples, bar, groups)
        for i in sorted(np.flatnonzero(z > bar).tolist(), key=lambda i: -z[i]):
            j, *product = owners[triples[i]].tolist()
            found.setdefault(j, Asymmetry(j, tuple(product), float(z[i]), float(bar)))
    return sorted(found.values()), len(skews) + crossings


def _clip(design: Design) -> _Clipped:
    """A factor of three levels or more has an indicator for each, so that its reference does not matter."""
    wide = {j: codes for j, codes in design.columns.codes.items() if design.columns.widths[j] > 1}
    widths = design.columns.widths.copy()
    widths[list(wide)] += 1
    starts, owners = starts_of(widths), np.repeat(np.arange(len(widths)), widths)
    sources = np.minimum(
        np.arange(len(owners)) - starts[owners] + design.columns.starts[owners], len(design.columns) - 1
    )
    # Single precision halves the time and the memory, and a test needs no more.
    share, values = design.share.astype(np.float32), np.empty((len(owners), design.n), dtype=np.float32)
    for piece in pieces(len(values), design.n):
        values[piece] = design.columns.read(sources[piece])
    for j, codes in wide.items():
        indicators = codes == np.arange(widths[j])[:, None]
        values[starts[j] : starts[j + 1]] = indicators - (indicators @ share)[:, None]
    inside = np.empty(values.shape, dtype=bool)
    for piece in pieces(len(values), design.n, 2**16):
        part = values[piece]
        for _ in range(2):  # Newton's steps, from the mean, on a scale where the limits are ±1
            part /= np.maximum(CLIP * (np.abs(part) @ share), 1e-30)[:, None]
            kept = np.clip(part, -1, 1)
            np.equal(kept, part, out=inside[piece])
            part -= (kept @ share / (inside[piece] @ share))[:, None]
        np.clip(part, -1, 1, out=part)
        standardise(part, share, 1e-6)
    return _Clipped(values, inside, owners, share)


def _suspects(clipped: _Clipped, pairs: Ints, bar: float) -> Ints:
    """For each column, its triples with the few products that it is most correlated with, if any pass."""
    U, share = clipped.values, clipped.share
    sums, means, squares = np.zeros((len(U), len(pairs))), np.zeros(len(pairs)), np.zeros(len(pairs))
    for rows in pieces(len(share), len(pairs), 2**19):
        product = U[pairs[:, 0], rows] * U[pairs[:, 1], rows]
        weighted = product * share[rows]
        sums += U[:, rows] @ weighted.T
        means += weighted.sum(axis=1)
        squares += np.einsum("ij,ij->i", weighted, product)
    z = np.abs(sums, out=sums) / np.sqrt(np.maximum(squares - means**2, 1e-12) * (share @ share))
    columns = np.flatnonzero(z.max(axis=1, initial=0) > bar)
    best = np.argsort(-z[columns], axis=1)[:, :RETESTED]
    return np.column_stack([np.repeat(columns, best.shape[1]), pairs[best.ravel()]])


def _statistics(clipped: _Clipped, triples: Ints, bar: float, groups: Groups | None) -> Floats:
    """|mean of a·b·c| over its standard error, for triples of columns; or zero, if it cannot reach the bar.

    The variance is that of the rows' influence, which allows for the estimated centres, and for the estimated
    scales if that makes it larger. It is never taken to be less than if one column were independent of the
    others, since an empty cell would make it seem so. Nor is it less than that of the groups' influence.
    """
    U, share, z = clipped.values, clipped.share, np.zeros(len(triples))
    squared = share * share
    for piece in pieces(len(triples), len(share), 2**15):
        a, b, c = U[triples[piece].T]
        bc = b * c
        moment = (a * bc) @ share
        kept = np.flatnonzero(moment**2 > bar**2 * squared.sum() * ((bc * bc) @ share - (bc @ share) ** 2))
        if not len(kept):
            continue
        a, b, c, bc = a[kept], b[kept], c[kept], bc[kept]
        influence, least = a * bc, np.full(len(kept), 1e-12)
        for one, others, inside in zip((a, b, c), (bc, a * c, a * b), clipped.inside[triples[piece][kept].T]):
            influence -= one * ((others * inside) @ share / (inside @ share))[:, None]
            least = np.maximum(least, (others * others) @ share - (others @ share) ** 2)
        rescaled = influence - moment[kept, None] * (a * a + b * b + c * c - 1) / 2
        variance = np.max([influence**2 @ squared, rescaled**2 @ squared, least * squared.sum()], axis=0)
        if groups:
            variance = np.maximum(variance, np.sum(groups.sums(influence * share) ** 2, axis=1))
        z[piece.start + kept] = np.abs(moment[kept]) / np.sqrt(variance)
    return z
