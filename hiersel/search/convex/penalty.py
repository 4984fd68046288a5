"""The hierarchical penalty on a working set, and the measure of how far a point is from optimal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hiersel.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class HierarchicalPenalty:
    """Σⱼ capⱼ·max(‖βⱼ‖, sⱼ) + λ·Σₑ‖θₑ‖, where sⱼ = Σₑ loadⱼₑ·‖θₑ‖ is what root j's children ask of it.

    Coefficients come in groups, and group g has the columns `starts[g]:starts[g + 1]`. The roots come first:
    main effects, whose cap is λ, and unpenalised groups, whose cap is 0. Each product after them has a row
    in `parents` and in `loads`. Its loads are (1, 1) under strong hierarchy, (2, 0) under weak hierarchy and
    (1, 0) for a square.
    """

    lam: float
    caps: Floats
    starts: Ints
    parents: Ints
    loads: Floats

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def is_penalised(self) -> Bools:
        """Whether each column is."""
        return np.repeat(np.append(self.caps > 0, np.ones(len(self.parents), dtype=bool)), self.widths)

    def norms(self, vector: Floats) -> Floats:
        """The length of each group's part of a vector."""
        return np.sqrt(np.add.reduceat(vector * vector, self.starts[:-1]))

    def demands(self, sizes: Floats) -> Floats:
        """Each root's sⱼ, given the size of every group."""
        roots = len(self.caps)
        return np.bincount(self.parents.ravel(), (self.loads * sizes[roots:, None]).ravel(), roots).astype(
            float
        )

    def __call__(self, coefficients: Floats) -> float:
        sizes, roots = self.norms(coefficients), len(self.caps)
        bounds = np.maximum(sizes[:roots], self.demands(sizes))
        return float(self.caps @ bounds + self.lam * sizes[roots:].sum())

    def excesses(self, scores: Floats) -> Floats:
        """By how much each group's score, the negative gradient, exceeds what optimality allows.

        A root is allowed its cap. What it leaves unused, αⱼ, adds to its children's allowance of λ.
        """
        norms, roots = self.norms(scores), len(self.caps)
        unused = np.maximum(self.caps - norms[:roots], 0)
        return norms - np.concatenate([self.caps, self.lam + (self.loads * unused[self.parents]).sum(axis=1)])

    def error(self, coefficients: Floats, scores: Floats) -> float:
        """The distance from optimality, as a share of λ.

        It is zero just where no score is in excess and the scores account for the whole penalty.
        """
        value, penalised = self(coefficients), self.is_penalised
        unearned = 1 - scores[penalised] @ coefficients[penalised] / value if value else 0.0
        return max(float(self.excesses(scores).max(initial=0)) / self.lam, float(unearned))

    def degrees(self, coefficients: Floats, shrinkages: Floats) -> float:
        """Roughly, the degrees of freedom of an optimum. `shrinkages` are its scores over the curvature.

        A group counts one for its size, and for its direction the share by which it escapes shrinking. A
        root whose size is tied to its children's has no freedom in it.
        """
        sizes = self.norms(coefficients)
        demands, is_in = self.demands(sizes), sizes > 0
        escaped = sizes[is_in] / (sizes + self.widths * self.norms(shrinkages))[is_in]
        tied = np.abs(sizes[: len(demands)] - demands) < 1e-6 * demands
        return float(is_in.sum() + (self.widths[is_in] - 1) @ escaped - tied.sum())
