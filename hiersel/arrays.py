"""Names for the array types, and arrays that are worked through, or built, a piece at a time."""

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


def append_rows(buffer: Floats, used: int, rows: Floats) -> Floats:
    """Put rows after those in use, and return the buffer: a new one, with room to spare, if it was full."""
    size = used + len(rows)
    if size > len(buffer):
        buffer, held = np.empty((2 * size, buffer.shape[1])), buffer[:used]
        buffer[:used] = held
    buffer[used:size] = rows
    return buffer
