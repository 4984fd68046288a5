"""Names for the array types, and the split of a long job into pieces that fit the cache."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def pieces(count: int, cells_each: int, cells: int = 2**17) -> Iterator[slice]:
    """Consecutive slices of `count` items, each with about `cells` numbers and at least one item."""
    step = max(cells // max(cells_each, 1), 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
