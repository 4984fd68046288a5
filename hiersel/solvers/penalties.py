"""The lasso, MCP and SCAD on blocks, and the minimiser of a quadratic under one of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dposv

from hiersel.arrays import Floats, Ints
from hiersel.design.columns import sum_by_block
from hiersel.solvers.kernels import descend

SHAPES = {"lasso": (0.0, 0.0), "mcp": (0.0, 1 / 2.7), "scad": (1.0, 1 / (3.7 - 1))}
"""Each penalty's rate is its level up to flat·level, and then falls with slope taper: (flat, taper)."""
MAX_ROUNDS = 300


@dataclass(frozen=True, eq=False)
class Penalty:
    """Block i has the columns from `starts[i]`, and the level λ·√width, zero if free, or inf if barred."""

    name: str
    starts: Ints
    levels: Floats
    tolerance: float

    @cached_property
    def _widths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def sizes(self, coefs: Floats) -> Floats:
        return np.sqrt(sum_by_block(coefs * coefs, self.starts))

    def value(self, coefs: Floats) -> float:
        (flat, taper), sizes = SHAPES[self.name], self.sizes(coefs)
        levels, sizes = self.levels[sizes > 0], sizes[sizes > 0]
        if taper:
            sizes = np.minimum(sizes, levels * (flat + 1 / taper))
        return float(levels @ sizes - taper / 2 * np.sum(np.maximum(sizes - flat * levels, 0) ** 2))

    def solve(self, gram: Floats, slope: Floats, coefs: Floats) -> tuple[Floats, bool]:
        """Coordinate descent finds which blocks are in. Where it crawls, Newton's method finishes."""
        d, starts = len(coefs), self.starts
        curvatures = np.append(gram.diagonal(), 0)[starts[:-1]]
        for i in np.flatnonzero((self._widths > 1) & (self.levels < np.inf)).tolist():
            own = slice(starts[i], starts[i + 1])
            curvatures[i] = np.abs(gram[own, own]).sum(axis=1).max()
        slope = np.concatenate([slope, np.zeros(d)])
        sweeps = max(min(10**6 // max(d * d, 1), 200), 15)
        for _ in range(MAX_ROUNDS):
            if descend(
                gram,
                slope,
                coefs,
                starts,
                curvatures,
                self.levels,
                *SHAPES[self.name],
                self.tolerance,
                sweeps,
            ):
                return coefs, True
            step = self._newton_step(gram, slope[:d], coefs)
            coefs += step
            slope[:d] -= gram @ step
        return coefs, False

    def _newton_step(self, gram: Floats, slope: Floats, coefs: Floats) -> Floats:
        """A step on the blocks that are not zero, in which none passes through zero."""
        (flat, taper), sizes, widths = SHAPES[self.name], self.sizes(coefs), self._widths
        active = sizes > 0
        at = np.flatnonzero(np.repeat(active, widths))
        step = np.zeros(len(coefs))
        if not len(at):
            return step
        levels, sizes, widths = self.levels[active], sizes[active], widths[active]
        rates = np.maximum(levels - taper * np.maximum(sizes - flat * levels, 0), 0)
        block = np.repeat(np.arange(len(sizes)), widths)
        unit = coefs[at] / sizes[block]
        hessian = gram.take(at, axis=0).take(at, axis=1)
        hessian.flat[:: len(at) + 1] *= 1 + 1e-11
        if widths.max() > 1:  # a norm is curved across its own direction
            bend = (rates / sizes)[block]
            hessian += (np.eye(len(at)) - np.outer(unit, unit)) * bend * (block[:, None] == block)
        _, direction, failed = dposv(hessian.T, slope[at] - rates[block] * unit, overwrite_a=True)
        if failed:
            return step
        inward = -np.bincount(block, direction * unit)
        ends = np.where((inward > 0) & (rates > 0), sizes / np.maximum(inward, 1e-300), np.inf)
        before = self.value(coefs)
        # Try the whole step with the blocks that cross set to zero, and then the step to the first crossing.
        for length in (1.0, 0.5, 0.25, min(ends.min(), 1.0), min(ends.min(), 1.0) / 4):
            step[at] = np.where(ends[block] <= length, -coefs[at], length * direction)
            if step @ (gram @ step / 2 - slope) + self.value(coefs + step) <= before + 1e-14 * before:
                return step
        return np.zeros(len(coefs))
