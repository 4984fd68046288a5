"""The two ways of multiplying a tile of the scan, a stretch of rows at a time: in floats, or in bytes."""

from typing import Any

import numpy as np

from hiersel.arrays import Floats, Ints, pieces
from hiersel.columns.storage import Columns

ROWS = 4096
CLIP = 4.0
MAX_CACHED_BYTES = 2**28


class FloatArithmetic:
    """Zᵀ·diag(g)·Z to the accuracy of a type, with Z in float32 held within `CLIP` if it `clips`."""

    def __init__(self, g: Floats, dtype: type[np.floating], clips: bool) -> None:
        self.g, self.clips = g.astype(dtype), clips and dtype is np.float32
        self.dtype, self.chunks = dtype, list(pieces(len(g), 1, ROWS))

    def load(self, columns: Columns, places: Ints | slice, chunk: int) -> Floats:
        values = columns.read(places, self.chunks[chunk]).astype(self.dtype, copy=False)
        return np.clip(values, -CLIP, CLIP, out=values) if self.clips else values

    def weigh(self, columns: Columns, places: Ints | slice, chunk: int) -> Floats:
        """The left side."""
        return self.load(columns, places, chunk) * self.g[self.chunks[chunk]]

    def add(self, left: Floats, right: Floats, chunk: int, sums: Floats) -> None:
        """Add the products of the left side's first columns to `sums`. The first chunk overwrites it."""
        if chunk:
            sums += left[: len(sums)] @ right.T
        else:
            np.matmul(left[: len(sums)], right.T, out=sums)


class ByteArithmetic:
    """The same with Z clipped and rounded, on only the rows where g is not zero."""

    dtype = np.float32

    def __init__(self, g: Floats, count: int) -> None:
        """The codes of all `count` columns are kept for the scan's other panels, if they are not too many."""
        from hiersel.columns import integers  # loads numba

        rows, rng = np.flatnonzero(g), np.random.default_rng(0)
        self.chunks = np.array_split(rows, -(-len(rows) // integers.MAX_ROWS))
        self.g = [(g[chunk] / np.abs(g).max()).astype(np.float32) for chunk in self.chunks]
        # Short of one, lest float32 round a top value up.
        self.dithers = [rng.random((2, len(chunk)), np.float32) * np.float32(0.999) for chunk in self.chunks]
        self.kept: list[tuple[Ints, Any]] = [
            (integers.blank_codes(count, len(chunk), np.uint8), np.zeros(count, dtype=bool))
            for chunk in self.chunks
            if count * len(rows) <= MAX_CACHED_BYTES
        ]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"kept": []}

    def load(self, columns: Columns, places: Ints | slice, chunk: int) -> Ints:
        from hiersel.columns.integers import blank_codes, round_right

        listed, rows = _listed(places), self.chunks[chunk]
        is_kept = bool(self.kept) and isinstance(places, slice)
        codes = self.kept[chunk][0][places] if is_kept else blank_codes(len(listed), len(rows), np.uint8)
        if not (is_kept and self.kept[chunk][1][places].all()):  # threads that meet here write the same codes
            for piece in pieces(len(listed), len(rows)):
                values = columns.gather(listed[piece], rows)
                round_right(values, CLIP, self.dithers[chunk][0], codes[piece])
        if is_kept:
            self.kept[chunk][1][places] = True
        return codes

    def weigh(self, columns: Columns, places: Ints | slice, chunk: int) -> tuple[Ints, Floats, Ints]:
        from hiersel.columns.integers import blank_codes, round_left

        listed, rows, dither = _listed(places), self.chunks[chunk], self.dithers[chunk][1]
        codes = blank_codes(len(listed), len(rows), np.int8)
        steps, totals = np.empty(len(listed), np.float32), np.empty(len(listed), np.int32)
        for piece in pieces(len(listed), len(rows)):
            values = columns.gather(listed[piece], rows)
            round_left(values, CLIP, self.g[chunk], dither, codes[piece], steps[piece], totals[piece])
        return codes, steps, totals

    def add(self, left: tuple[Ints, Floats, Ints], right: Ints, chunk: int, sums: Floats) -> None:
        from hiersel.columns.integers import add_products, multiplier

        codes, steps, totals = left
        add_products(multiplier()(codes[: len(sums)], right), steps, totals, not chunk, sums)


def _listed(places: Ints | slice) -> Ints:
    return np.arange(places.start, places.stop) if isinstance(places, slice) else places
