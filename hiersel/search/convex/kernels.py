"""Block coordinate descent in which a product moves together with its parents.

The penalty ties a product to its parents, so a move of one group alone can stall short of the optimum. A
proximal step on all of them at once cannot. The arguments are the fields of `HierarchicalPenalty`.
"""

import math

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.compiling import kernel


@kernel("f8(f8[::1], f8[::1], f8[::1], intp, intp, f8)")
def _aim(target: Floats, w: Floats, scores: Floats, start: int, stop: int, step: float) -> float:
    """Put a group's gradient step in `target`, and return its length."""
    total = 0.0
    for c in range(start, stop):
        target[c] = w[c] + step * scores[c]
        total += target[c] * target[c]
    return math.sqrt(total)


@kernel("f8(f8[::1], f8[::1], f8[::1], intp, intp, f8, f8[:, ::1])")
def _move(
    target: Floats, w: Floats, scores: Floats, start: int, stop: int, share: float, gram: Floats
) -> float:
    """Set a group to a share of its target, and return the largest change in its own scores."""
    largest = 0.0
    for c in range(start, stop):
        change = share * target[c] - w[c]
        if change != 0:
            w[c] = share * target[c]
            largest = max(largest, abs(change) * gram[c, c])
            for b in range(len(scores)):
                scores[b] -= change * gram[c, b]
    return largest


@kernel("f8(f8, f8, f8)")
def _root_share(length: float, demand: float, shrinkage: float) -> float:
    """The proximal step of max(‖β‖, s): a root is shrunk, but not below what its children pay for."""
    return max(min(demand, length), length - shrinkage) / length if length > 0 else 0.0


@kernel("f8(f8, f8, f8, f8[:, ::1])")
def _slope(size: float, level: float, rise: float, ramps: Floats) -> float:
    """The derivative of a product's proximal objective in its size, with its parents at their best.

    To a line each parent adds a ramp, whose row holds where it starts, its gradient and its height.
    """
    slope = level + rise * size
    for i in range(2):
        slope += min(max(ramps[i, 1] * (size - ramps[i, 0]), 0.0), ramps[i, 2])
    return slope


@kernel("f8(f8, f8, f8[:, ::1])")
def _product_size(level: float, rise: float, ramps: Floats) -> float:
    """Where `_slope` crosses zero. It is linear between the ends of the ramps."""
    low, high = 0.0, -level / rise
    if _slope(low, level, rise, ramps) >= 0:
        return 0.0
    for i in range(2):
        for knot in (ramps[i, 0], ramps[i, 0] + ramps[i, 2] / ramps[i, 1]):
            if low < knot < high:
                low, high = (knot, high) if _slope(knot, level, rise, ramps) < 0 else (low, knot)
    below, above = _slope(low, level, rise, ramps), _slope(high, level, rise, ramps)
    return low + (high - low) * below / (below - above)


@kernel("b1(f8[:, ::1], f8[::1], f8[::1], f8, f8[::1], intp[::1], intp[:, :], f8[:, :], f8, intp)")
def descend(
    gram: Floats,
    scores: Floats,
    w: Floats,
    lam: float,
    caps: Floats,
    starts: Ints,
    parents: Ints,
    loads: Floats,
    tolerance: float,
    sweeps: int,
) -> bool:
    """Sweep over `w`, keeping `scores` up to date. Return whether the moves fell below the tolerance."""
    roots = len(caps)
    target, demands, sizes = np.zeros(len(w)), np.zeros(roots), np.zeros(len(parents))
    ramps, lengths = np.zeros((2, 3)), np.zeros(2)
    curvatures = np.zeros(len(starts) - 1)
    for group in range(len(curvatures)):  # Gershgorin's bound on its largest eigenvalue
        for c in range(starts[group], starts[group + 1]):
            total = 1e-100
            for b in range(starts[group], starts[group + 1]):
                total += abs(gram[c, b])
            curvatures[group] = max(curvatures[group], total)
    for e in range(len(parents)):
        sizes[e] = _aim(target, w, scores, starts[roots + e], starts[roots + e + 1], 0.0)
        for i in range(2):
            demands[parents[e, i]] += loads[e, i] * sizes[e]
    for _ in range(sweeps):
        largest = 0.0
        for e in range(len(parents)):
            start, stop = starts[roots + e], starts[roots + e + 1]
            count = 2 if loads[e, 1] > 0 else 1
            # A joint step on k groups descends, however alike they are, if it is under 2/k of each one's own.
            caution = 0.55 * (count + 1)
            rise = caution * curvatures[roots + e]
            length = _aim(target, w, scores, start, stop, 1 / rise)
            if sizes[e] == 0 and rise * length <= lam:
                continue
            ramps[1, 1], ramps[1, 2] = 1.0, 0.0
            for i in range(count):
                j, load = parents[e, i], loads[e, i]
                stiffness = caution * curvatures[j]
                lengths[i] = _aim(target, w, scores, starts[j], starts[j + 1], 1 / stiffness)
                ramps[i, 0] = sizes[e] + (lengths[i] - caps[j] / stiffness - demands[j]) / load
                ramps[i, 1], ramps[i, 2] = stiffness * load * load, caps[j] * load
            size = _product_size(lam - rise * length, rise, ramps)
            if size == sizes[e] == 0:
                continue
            largest = max(
                largest, _move(target, w, scores, start, stop, size / length if size else 0.0, gram)
            )
            for i in range(count):
                j = parents[e, i]
                demands[j] += loads[e, i] * (size - sizes[e])
                share = _root_share(lengths[i], demands[j], caps[j] / (caution * curvatures[j]))
                largest = max(largest, _move(target, w, scores, starts[j], starts[j + 1], share, gram))
            sizes[e] = size
        # Summed afresh, so that a root whose last child has left owes exactly nothing.
        for j in range(roots):
            demands[j] = 0.0
        for e in range(len(parents)):
            for i in range(2):
                demands[parents[e, i]] += loads[e, i] * sizes[e]
        for j in range(roots):
            length = _aim(target, w, scores, starts[j], starts[j + 1], 1 / curvatures[j])
            share = _root_share(length, demands[j], caps[j] / curvatures[j])
            largest = max(largest, _move(target, w, scores, starts[j], starts[j + 1], share, gram))
        if largest <= tolerance:
            return True
    return False
