"""How far the training rows reach in a model's own columns."""

from dataclasses import dataclass

import numpy as np

from hiersel.arrays import Floats
from hiersel.search.algebra import inverse_root

MAX_COLUMNS = 250
"""A larger model has no extent, which would take more room than the rest of its saved file."""


@dataclass(frozen=True, eq=False)
class Extent:
    """`root` whitens the centred columns, and is scaled so that the farthest training row is at one."""

    root: Floats

    @classmethod
    def of(cls, columns: Floats) -> "Extent":
        whitened = cls(inverse_root(columns @ columns.T / columns.shape[1]))
        return cls(whitened.root / (whitened.distances(columns).max() or 1))

    def distances(self, columns: Floats) -> Floats:
        """Mahalanobis' distance of each row from the mean."""
        return np.linalg.norm(self.root @ columns, axis=0)
