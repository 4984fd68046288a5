"""Columns of numbers as they were given: in one byte, in float32, in a mapped file, or sparse."""

import mmap
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hiersel.arrays import Bools, Floats, Ints, pieces

GAP = -127
"""What stands for a missing value in one byte. It is also bed-reader's choice."""


@dataclass(frozen=True, eq=False)
class Slab:
    """Some columns, as the rows of `values`. A cell is missing if it is NaN, or equal to `gap`."""

    values: Any
    gap: float = np.nan

    def __len__(self) -> int:
        return self.values.shape[0]

    def raw(self, columns: Ints | slice, rows: Ints | slice = slice(None)) -> Any:
        """Some cells, in the slab's own type. Only read them."""
        if isinstance(columns, slice) or isinstance(rows, slice):
            return self.values[columns, rows]
        return self.values[np.ix_(columns, rows)]

    def read(self, columns: Ints | slice, rows: Ints | slice = slice(None)) -> Floats:
        """Some cells as float64, with NaN for gaps. Only read them."""
        raw = self.raw(columns, rows)
        return np.asarray(raw, float) if np.isnan(self.gap) else np.where(raw == self.gap, np.nan, raw)

    @property
    def is_narrow(self) -> bool:
        """Whether it is best read where it lies."""
        dtype = self.values.dtype
        is_readable = dtype.isnative and dtype not in (np.float16, np.longdouble)  # by numba
        return is_readable and (dtype.itemsize == 1 or dtype == np.float32 or self.is_fixed)

    @property
    def is_fixed(self) -> bool:
        """Whether the memory under it, such as a file mapped for reading, cannot be written to."""
        owner = self.values
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        return not owner.flags.writeable and isinstance(owner.base, mmap.mmap | None)

    def detached(self) -> "Slab":
        """The slab in memory that nobody else can change."""
        return self if self.is_fixed else replace(self, values=self.values.copy(order="K"))

    def by_column(self) -> "Slab":
        """The slab with each column's cells side by side, unless that would copy a mapped file."""
        return self if self.is_fixed else replace(self, values=np.ascontiguousarray(self.values))

    def in_bytes(self, columns: Ints) -> tuple[Bools, "Slab"]:
        """Which of some columns hold nothing but small whole numbers and gaps, and those at a byte a cell."""
        fits = _are_small(self.read(slice(None), slice(16))[columns])
        suspects, used = np.flatnonzero(fits), 0
        codes = np.empty((len(suspects), self.values.shape[1]), dtype=np.int8)
        for piece in pieces(*codes.shape):
            values = self.read(columns[suspects[piece]])
            fits[suspects[piece]] = small = _are_small(values)
            codes[used : used + small.sum()] = np.where(np.isnan(values), GAP, values)[small]
            used += small.sum()
        return fits, Slab(codes[:used], GAP)


@dataclass(frozen=True, eq=False)
class SparseSlab(Slab):
    """`values` is a CSR array, and the cells that it leaves out hold `fill`."""

    fill: float = 0.0

    def raw(self, columns: Ints | slice, rows: Ints | slice = slice(None)) -> Any:
        some = self.values[columns]
        if isinstance(rows, slice) and rows == slice(None):
            return self._dense(some)
        return self._dense(some[:, rows])

    def _dense(self, some: Any) -> Floats:
        dense = np.full(some.shape, self.fill)
        dense[np.repeat(np.arange(len(dense)), np.diff(some.indptr)), some.indices] = some.data
        return dense

    @property
    def is_fixed(self) -> bool:
        """It is always the table's own."""
        return True


def _are_small(values: Floats) -> Bools:
    return ((np.abs(values) < -GAP) & (values == np.rint(values)) | np.isnan(values)).all(axis=1)
