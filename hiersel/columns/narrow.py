"""Columns that stay in the slabs that they came in, and are standardised each time that they are read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hiersel.arrays import Floats, Ints, pieces
from hiersel.columns.basis import standardise
from hiersel.columns.slabs import Slab
from hiersel.compiling import kernel

_UNCHANGED = np.array([[np.nan, 0.0, 1.0]])


class NarrowValues:
    """Stands in for a float64 array with a row for each column.

    Column c is at `places[c]` in the slab `owners[c]`, on the given `rows` of it. The owner −1 is
    `wide`, an ordinary array for the columns that are in no slab. Only those can be written to.
    """

    def __init__(self, slabs: Sequence[Slab], owners: Ints, places: Ints, rows: Ints | None, n: int) -> None:
        self.slabs, self.owners, self.places, self.rows, self.n = slabs, owners, places, rows, n
        self.wide = np.empty((np.count_nonzero(owners < 0), n))
        self.places[owners < 0] = np.arange(len(self.wide))
        # Each column's fill, mean and factor. It is read as (value − mean) · factor.
        self.maps = _UNCHANGED.repeat(len(owners), 0)

    def __len__(self) -> int:
        return len(self.owners)

    def __setitem__(self, at: Any, values: Floats) -> None:
        columns, rows = at if isinstance(at, tuple) else (at, slice(None))
        assert np.all(self.owners[columns] < 0)
        self.wide[self.places[columns], rows] = values

    def __getitem__(self, at: Any) -> Floats:
        return self.read(*at) if isinstance(at, tuple) else self.read(at)

    def read(self, columns: Any, rows: Ints | slice = slice(None), dtype: Any = float) -> Floats:
        shape = (owners := self.owners[columns]).shape
        owners, places, maps = owners.ravel(), self.places[columns].ravel(), self.maps[columns].reshape(-1, 3)
        out = np.empty((len(owners), _count(rows, self.n)), dtype)
        for owner in set(owners.tolist()):
            at = (owners == owner).nonzero()[0]
            slab = Slab(self.wide) if owner < 0 else self.slabs[owner]
            own = rows if owner < 0 or self.rows is None else self.rows[rows]
            _copy(slab, places[at], own, maps[at], at, out)
        return out.reshape(*shape, out.shape[1])

    def fill(self, columns: Ints, values: Floats) -> None:
        """Read the gaps of some columns as these values, and no longer as NaN."""
        self.maps[columns, 0] = values

    def standardise(self, share: Floats) -> tuple[Floats, Floats]:
        """As `basis.standardise`."""
        means, factors = np.empty((2, len(self)))
        is_wide = self.owners < 0
        means[is_wide], factors[is_wide] = standardise(self.wide, share)
        narrow = np.flatnonzero(~is_wide)
        for piece in pieces(len(narrow), self.n, 2**16):
            means[narrow[piece]], factors[narrow[piece]] = standardise(self.read(narrow[piece]), share)
        self.maps[narrow, 1], self.maps[narrow, 2] = means[narrow], factors[narrow]
        return means, factors


def gather(values: Floats | NarrowValues, columns: Ints, rows: Ints | slice) -> Floats:
    """Some cells of either kind of storage, in float32."""
    if isinstance(values, NarrowValues):
        return values.read(columns, rows, np.float32)
    out = np.empty((len(columns), _count(rows, values.shape[1])), np.float32)
    _copy(Slab(values), columns, rows, _UNCHANGED.repeat(len(out), 0), np.arange(len(out)), out)
    return out


def _count(rows: Ints | slice, n: int) -> int:
    return len(range(n)[rows] if isinstance(rows, slice) else rows)


def _copy(slab: Slab, places: Ints, rows: Ints | slice, maps: Floats, at: Ints, out: Floats) -> None:
    """Put some cells of a slab, filled and standardised by `maps`, into some rows of `out`."""
    values = slab.values
    if not (isinstance(values, np.ndarray) and values.flags.c_contiguous):
        values, places, rows = np.ascontiguousarray(slab.raw(places, rows)), np.arange(len(at)), slice(None)
    values = values.view(np.uint8 if values.dtype == bool else values.dtype, np.ndarray)
    values.flags.writeable = False  # or numba would compile for both kinds
    if isinstance(rows, slice):
        rows = np.arange(*rows.indices(values.shape[1])) if rows.step else np.array([rows.start or 0])
    _expand(values, places, np.ascontiguousarray(rows), float(slab.gap), maps, at, out)


@kernel(None)
def _expand(values: Any, places: Ints, rows: Ints, gap: float, maps: Floats, at: Ints, out: Floats) -> None:
    """A run of rows is given by its first alone."""
    gathered = np.empty(len(rows), values.dtype)
    for c in range(len(places)):
        source, target = values[places[c]], out[at[c]]
        fill, mean, factor = maps[c, 0], maps[c, 1], maps[c, 2]
        if len(rows) == len(target):
            for i in range(len(rows)):
                gathered[i] = source[np.uintp(rows[i])]
            _standardise(gathered, gap, fill, mean, factor, target)
        else:
            _standardise(source[rows[0] :], gap, fill, mean, factor, target)


@kernel(None)
def _standardise(source: Any, gap: float, fill: float, mean: float, factor: float, target: Floats) -> None:
    for i in range(len(target)):
        x = np.float64(source[i])
        target[i] = ((fill if (x != x) | (x == gap) else x) - mean) * factor
