"""A Newton step on the groups that are not zero, for where coordinate descent would crawl.

The penalty is linear in the groups' sizes until it meets a kink: a size reaches zero, or a root's size
meets its children's demand. The step follows Newton's direction to the first kink, stays on that kink, and
goes on, all from one Cholesky factor. With groups of one column it ends at the exact minimum on those kinks.
"""

import numpy as np
from scipy.linalg import blas, lapack, qr

from hiersel.arrays import Floats, Ints
from hiersel.search.convex.penalty import HierarchicalPenalty

RIDGE = 1e-10
"""Lets the factor exist with more columns than rows. It damps the step, and leaves the optimum in place."""
MAX_KINKS = 200
HALVINGS = 12


def newton_step(gram: Floats, scores: Floats, w: Floats, penalty: HierarchicalPenalty) -> None:
    """Lower the objective, or leave it as it is, by changing `w` and `scores` in place."""
    all_sizes, roots = penalty.norms(w), len(penalty.caps)
    groups = np.flatnonzero(all_sizes)
    if not len(groups):
        return
    columns = np.flatnonzero(np.repeat(all_sizes > 0, penalty.widths))
    sizes, widths = all_sizes[groups], penalty.widths[groups]
    firsts, group_of = np.cumsum(widths) - widths, np.repeat(np.arange(len(groups)), widths)
    unit = w[columns] / sizes[group_of]

    hessian = gram[columns][:, columns]
    hessian[np.diag_indices_from(hessian)] *= 1 + RIDGE
    bends = penalty.norms(scores)[groups] / sizes  # at the optimum a score's length is its group's price
    for g in np.flatnonzero(widths > 1):
        block = slice(firsts[g], firsts[g] + widths[g])
        hessian[block, block] += bends[g] * (np.eye(widths[g]) - np.outer(unit[block], unit[block]))
    factor, failed = lapack.dpotrf(hessian.T, lower=1, overwrite_a=1, clean=0)
    if failed:
        return

    # Row j of `shortfall` gives sⱼ − ‖βⱼ‖ from the sizes. A root pays its cap for whichever is larger.
    shortfall = np.zeros((roots, len(all_sizes)))
    shortfall[np.arange(roots), np.arange(roots)] = -1
    for parents, loads in zip(penalty.parents.T, penalty.loads.T):
        shortfall[parents, np.arange(roots, len(all_sizes))] += loads
    shortfall = shortfall[:, groups]
    gaps, demands = shortfall @ sizes, penalty.demands(all_sizes)
    kinked = (demands > 0) & (penalty.caps > 0) & (all_sizes[:roots] > 0)
    met = kinked & (np.abs(gaps) <= 1e-10 * demands)
    own_prices = np.append(penalty.caps, np.full(len(penalty.parents), penalty.lam))[groups]
    prices = own_prices + (penalty.caps * (gaps > 0)) @ shortfall

    ahead = np.flatnonzero(kinked & ~met)
    step, dropped = _walk(
        factor,
        scores[columns] - prices[group_of] * unit,
        unit,
        widths,
        shortfall[met],
        shortfall[ahead] * np.sign(gaps[ahead])[:, None],
        sizes,
        np.flatnonzero(own_prices),
    )
    growth = np.add.reduceat(unit * step, firsts)
    growth[dropped] = -sizes[dropped]
    before = penalty(w)
    for share in 0.5 ** np.arange(HALVINGS):
        # A block that turns also grows. Scaling it to the size that the walk gave it keeps it on its kinks.
        moved = w[columns] + share * step
        lengths = np.sqrt(np.add.reduceat(moved * moved, firsts))
        scales = np.divide(
            np.abs(sizes + share * growth), lengths, out=np.zeros(len(groups)), where=lengths > 0
        )
        trial = np.zeros_like(w)
        trial[columns] = moved * np.where(own_prices > 0, scales, 1)[group_of]
        fall = gram @ (trial - w)
        if penalty(trial) - before <= (trial - w) @ (scores - fall / 2) + 1e-14 * before:
            w[:], scores[:] = trial, scores - fall
            return


def _walk(
    factor: Floats,
    slope: Floats,
    unit: Floats,
    widths: Ints,
    held: Floats,
    walls: Floats,
    sizes: Floats,
    penalised: Ints,
) -> tuple[Floats, Ints]:
    """Minimise ½·δᵀLLᵀδ − slope·δ. Return δ and the groups that it takes to zero.

    `held` and `walls` act on the sizes: the first stay as they are, and the second stay positive, as do the
    sizes of the penalised groups. In the coordinates Lᵀδ, to hold one more thing is to project it out.
    """
    firsts = np.cumsum(widths) - widths
    basis = np.empty((len(held) + MAX_KINKS, len(slope)))
    rank = len(held)
    if rank:
        normals = blas.dtrsm(1.0, factor, (np.repeat(held, widths, axis=1) * unit).T, lower=1)
        basis[:rank] = qr(normals, mode="economic", overwrite_a=True, check_finite=False)[0].T

    def projected(vector: Floats) -> Floats:
        for _ in range(2):  # the second pass removes what rounding left
            vector = vector - (basis[:rank] @ vector) @ basis[:rank]
        return vector

    step, rest = np.zeros(len(slope)), projected(blas.dtrsv(factor, slope, lower=1))
    room = np.append(sizes[penalised], walls @ sizes)
    reached = np.zeros(len(room), dtype=bool)
    for _ in range(MAX_KINKS):
        direction = blas.dtrsv(factor, rest, lower=1, trans=1)
        growth = np.add.reduceat(unit * direction, firsts)
        closing = -np.append(growth[penalised], walls @ growth)
        blocking = np.flatnonzero(~reached & (closing > room))
        if not len(blocking):
            step += direction
            break
        first = blocking[np.argmin(room[blocking] / closing[blocking])]
        share = room[first] / closing[first]
        step += share * direction
        room, reached[first] = np.maximum(room - share * closing, 0), True
        wall = (
            walls[first - len(penalised)]
            if first >= len(penalised)
            else np.arange(len(sizes)) == penalised[first]
        )
        normal = blas.dtrsv(factor, np.repeat(wall, widths) * unit, lower=1)
        new = projected(normal)
        if new @ new > 1e-20 * (normal @ normal):
            basis[rank], rank = new / np.linalg.norm(new), rank + 1
        rest = projected((1 - share) * rest)
    return step, penalised[reached[: len(penalised)]]
