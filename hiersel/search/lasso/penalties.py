"""The lasso, MCP and SCAD on blocks, and the minimiser of a quadratic under one of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hiersel.arrays import Bools, Floats, Ints, sum_by_block
from hiersel.search.lasso.factor import RIDGE, Factor
from hiersel.search.lasso.kernels import descend

SHAPES = {"lasso": (0.0, 0.0), "mcp": (0.0, 1 / 2.7), "scad": (1.0, 1 / (3.7 - 1))}
"""Each penalty's rate is its level up to flat·level, and then falls with slope taper: (flat, taper)."""
MAX_ROUNDS = 1000


@dataclass(frozen=True, eq=False)
class GroupPenalty:
    """Block i has the columns from `starts[i]`, and the level λ·√width, zero if free, or inf if barred.

    A `factor` is carried from one solve to the next, which is right only if the Hessian stays the same.
    """

    name: str
    starts: Ints
    levels: Floats
    tolerance: float
    factor: Factor | None = None

    @cached_property
    def _widths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def _block(self) -> Ints | slice:
        """Which block each column is in."""
        is_plain = self.starts[-1] == len(self.levels) and self._widths.all()
        return slice(None) if is_plain else np.repeat(np.arange(len(self.levels)), self._widths)

    def _by_block(self, values: Floats) -> Floats:
        return values if isinstance(self._block, slice) else sum_by_block(values, self.starts)

    @cached_property
    def _open_levels(self) -> Floats:
        """A barred block stays at zero, where its level does not matter."""
        return np.where(self.levels < np.inf, self.levels, 0)

    def sizes(self, coefs: Floats) -> Floats:
        return np.sqrt(self._by_block(coefs * coefs))

    def rates(self, sizes: Floats) -> Floats:
        """The penalty's slope for blocks of these sizes."""
        (flat, taper), levels = SHAPES[self.name], self._open_levels
        return np.maximum(levels - taper * np.maximum(sizes - flat * levels, 0), 0) if taper else levels

    def value(self, coefs: Floats) -> float:
        (flat, taper), levels, sizes = SHAPES[self.name], self._open_levels, self.sizes(coefs)
        if not taper:
            return float(levels @ sizes)
        sizes = np.minimum(sizes, levels * (flat + 1 / taper))
        return float(levels @ sizes - taper / 2 * np.sum(np.maximum(sizes - flat * levels, 0) ** 2))

    def solve(self, gram: Floats, slope: Floats, coefs: Floats) -> tuple[Floats, bool]:
        """Coordinate descent finds which blocks are in. Where it crawls, Newton's method finishes."""
        d, starts, shape = len(coefs), self.starts, SHAPES[self.name]
        curvatures = gram.diagonal().copy()
        if not isinstance(self._block, slice):  # Gershgorin's bound on each block's largest eigenvalue
            curvatures = np.zeros(len(self.levels))
            np.maximum.at(curvatures, self._block, (np.abs(gram) * self._same_block).sum(axis=1))
        slope, factor = np.concatenate([slope, np.zeros(d)]), self.factor or Factor()
        # Sweep for about as long as a Newton step would take.
        is_cheap = self.factor is not None and isinstance(self._block, slice)
        sweeps = max(min(400_000 // (d * d + 1), 200), 2 if is_cheap else 10 + d // 4)
        for _ in range(MAX_ROUNDS):
            # Nearly aliased columns have huge coefficients, whose rounding the slopes cannot get below.
            tolerance = self.tolerance + RIDGE * float(np.abs(coefs) @ gram.diagonal())
            if descend(gram, slope, coefs, starts, curvatures, self.levels, *shape, tolerance, sweeps):
                return coefs, True
            self._newton_step(gram, slope[:d], coefs, factor)
        return coefs, False

    @cached_property
    def _same_block(self) -> Bools:
        block = np.arange(len(self.levels))[self._block]
        return block[:, None] == block

    def _newton_step(self, gram: Floats, slope: Floats, coefs: Floats, factor: Factor) -> None:
        """Step in place on the blocks that are not zero, without letting one pass through zero."""
        sizes, block = self.sizes(coefs), self._block
        rates, is_in = self.rates(sizes), sizes > 0
        sizes = np.where(is_in, sizes, np.inf)
        unit, hessian = coefs / sizes[block], gram
        if np.any(is_in & (self._widths > 1) & (rates > 0)):  # a norm is curved across its own direction
            across = (np.eye(len(unit)) - np.outer(unit, unit)) * self._same_block
            hessian, factor = gram + across * (rates / sizes)[block], Factor()
        if not factor.follow(hessian, is_in[block]):
            return
        direction = factor.solve(slope - rates[block] * unit)
        # How fast each block runs to zero, in whole steps.
        speeds = np.where(rates > 0, -self._by_block(direction * unit) / sizes, 0)
        fastest, before = max(speeds.max(), 1.0), self.value(coefs)
        # Try long steps with the blocks that cross set to zero, and then the step to the first crossing.
        for parts in sorted({min(k, fastest) for k in (1, 2, 4)} | {fastest, 4 * fastest}):
            step = np.where(speeds[block] >= parts, -coefs, direction / parts)
            change = gram @ step
            if step @ (change / 2 - slope) + self.value(coefs + step) <= before + 1e-14 * before:
                coefs += step
                slope -= change
                return
