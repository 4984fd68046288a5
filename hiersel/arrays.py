"""Names for the array types, and arrays that are worked through, or built, a piece at a time."""

import itertools
from collections.abc import Iterator, Sequence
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


def starts_of(widths: Sequence[int] | Ints) -> Ints:
    starts = np.zeros(len(widths) + 1, dtype=np.intp)
    np.cumsum(widths, out=starts[1:])
    return starts


def sum_by_block(values: Floats, starts: Ints) -> Floats:
    """The sum of each block of a vector. Blocks may be empty."""
    widths = starts[1:] - starts[:-1]
    if len(values) == len(widths) and widths.all():
        return values
    return np.bincount(np.repeat(np.arange(len(widths)), widths), values, len(widths)).astype(float)


def size_of(slopes: Floats) -> Floats:
    """The absolute values of a vector, or the root mean square of a matrix's rows."""
    return np.abs(slopes) if slopes.ndim == 1 else np.sqrt(np.mean(slopes * slopes, axis=0))


def ranges_of(starts: Ints) -> list[range]:
    """The places of each block."""
    return list(itertools.starmap(range, itertools.pairwise(starts.tolist())))
