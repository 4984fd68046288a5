"""The caller's data: its columns by name, on a chosen set of rows."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise, repeat
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Bools, Floats, Ints, pieces, starts_of
from hiersel.columns.slabs import Slab
from hiersel.data import screening
from hiersel.data.frames import as_frame, as_slabs, plain
from hiersel.errors import HierselError, listing
from hiersel.formula.gaps import is_missing
from hiersel.formula.specification import ROW_NUMBERS, Unusable

_TILE_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Table:
    """Data that is read and never changed.

    The numeric columns are the rows of `slabs`, which are views of the caller's frame where pandas allows.
    `numbers[j]` is column j's place among those rows, or −1 if it is one of the `others`.
    `origins` are the columns behind each one that R computed. They are empty where that is not known, as for
    a block, whose own columns are different variables.
    """

    position: Mapping[Any, int]
    labels: pd.Index
    numbers: Ints
    slabs: Sequence[Slab]
    logical: frozenset[str]
    others: Mapping[str, pd.Series | Floats]
    origins: Mapping[str, frozenset[str]]
    rows: Ints | None = None

    @classmethod
    def of(cls, data: Any, needed: Collection[str] | None = None) -> "Table":
        """From a pandas, polars or Arrow frame, or a dict of arrays. It may keep just what is `needed`."""
        if isinstance(data, Table):
            return data
        frame, others = as_frame(data)
        names = list(map(str, frame.columns.tolist()))
        position = dict(zip(names, range(len(names))))
        if len(position) < len(names):
            repeated = [repr(name) for name, count in Counter(names).items() if count > 1]
            raise HierselError(f"The data has more than one column named {listing(repeated)}. Rename them.")
        if needed is not None and position.keys() > set(needed):
            frame = frame.iloc[:, sorted({position[name] for name in needed})]
            names = list(map(str, frame.columns.tolist()))
            position = dict(zip(names, range(len(names))))
        dtypes = frame.dtypes.to_numpy()
        kinds = np.array([dtype.kind for dtype in dtypes], dtype="U1")
        is_number = np.isin(kinds, list("fiub"))
        slabs, numbers = as_slabs(frame, np.flatnonzero(is_number), dtypes)
        return cls(
            position,
            frame.index,
            numbers,
            slabs,
            frozenset(names[j] for j in np.flatnonzero(kinds == "b")),
            {names[j]: _own(frame.iloc[:, j], names[j]) for j in np.flatnonzero(~is_number)} | others,
            dict.fromkeys(others, frozenset()),
        )

    def detached(self) -> "Table":
        """The table in memory of its own, which nothing that the caller does next can change."""
        return replace(self, slabs=[slab.detached() for slab in self.slabs])

    def __len__(self) -> int:
        return len(self.labels if self.rows is None else self.rows)

    @property
    def index(self) -> pd.Index:
        return self.labels if self.rows is None else self.labels[self.rows]

    @property
    def places(self) -> Ints:
        """The positions of its rows in the data."""
        return np.arange(len(self)) if self.rows is None else self.rows

    def take(self, rows: Ints) -> "Table":
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def require(self, names: Iterable[str]) -> None:
        """Refuse a name that is not a column, and say what may have been meant."""
        for name in names:
            if name not in self.position:
                raise HierselError(f"The data has no column {name!r}. {self._advice(name)}")

    def _advice(self, name: str) -> str:
        names = list(self.position)
        if joined := next((each for each in names if ";" in each or "\t" in each), None):
            mark = ";" if ";" in joined else "\t"
            if name in joined.replace('"', "").split(mark):
                return f"Its columns were read as one, {joined[:40]!r}. Read the file with sep={mark!r}."
        if f"ï»¿{name}" in (each.replace('"', "") for each in names[:1]):
            return "Its first name starts with a byte-order mark. Read the file with encoding='utf-8-sig'."
        top = [self.labels[:5].to_frame(), *(column[:5] for column in islice(self.others.values(), 2000))]
        if any(name in map(str, np.ravel(part)) for part in top):
            return "That name is among its first rows, so the header is further down. Read it with skiprows=."
        folded = {each.casefold(): each for each in names if abs(len(each) - len(name)) <= 3 + len(name) // 2}
        if near := difflib.get_close_matches(name.casefold(), list(folded)[:20_000], n=1, cutoff=0.5):
            return f"Did you mean {folded[near[0]]!r}?"
        return f"Its columns are {listing([repr(each[:40]) for each in names])}." if names else "It has none."

    def column(self, name: str) -> pd.Series | Floats:
        """A column as floats, booleans, text or a categorical; or a block as a matrix."""
        rows = slice(None) if self.rows is None else self.rows
        if name in self.others:
            values = self.others[name]
            return (
                plain(values.iloc[rows].reset_index(drop=True))
                if isinstance(values, pd.Series)
                else values[rows]
            )
        slab, row = self.locate(self.numbers[self.position[name]])
        values = self.slabs[slab].read(slice(row, row + 1), rows)[0].copy()
        return pd.Series(
            values > 0 if name in self.logical and not np.isnan(values).any() else values, name=name
        )

    def numeric_columns(self, sources: Sequence[object]) -> Ints:
        """The place in `slabs` of each source that names a column of numbers, and −1 for the others."""
        columns = np.fromiter(map(self.position.get, sources, repeat(-1)), dtype=np.intp, count=len(sources))
        return np.append(self.numbers, -1)[columns]

    def locate(self, columns: Any) -> tuple[Any, Any]:
        """The slab of each of some numeric columns, and its place in that slab."""
        slabs = self._starts.searchsorted(columns, "right") - 1
        return slabs, columns - self._starts[slabs]

    @cached_property
    def _starts(self) -> Ints:
        return starts_of(list(map(len, self.slabs)))

    def tiles(self, columns: Ints) -> Iterator[tuple[slice, slice, Floats]]:
        """Numeric columns as the rows of tiles that fit the cache, with their places. Only read them."""
        for piece in pieces(len(columns), min(len(self), _TILE_ROWS)):
            slabs, rows = self.locate(columns[piece])
            edges = [0, *np.flatnonzero((np.diff(slabs) != 0) | (np.diff(rows) != 1)) + 1, len(rows)]
            runs = [(self.slabs[slabs[a]], slice(rows[a], rows[a] + b - a)) for a, b in pairwise(edges)]
            for part in pieces(len(self), piece.stop - piece.start):
                tiles = [slab.read(run, part if self.rows is None else self.rows[part]) for slab, run in runs]
                yield piece, part, tiles[0] if len(tiles) == 1 else np.concatenate(tiles)

    def missing(self, names: Sequence[str]) -> dict[str, Bools]:
        """Which rows are missing, for each of the columns that lack any."""
        columns = self.numeric_columns(names)
        suspect = columns < 0
        numeric = np.flatnonzero(~suspect)
        numeric = numeric[np.argsort(columns[numeric], kind="stable")]
        with np.errstate(all="ignore"):
            for piece, _, tile in self.tiles(columns[numeric]):
                suspect[numeric[piece]] |= np.isnan(tile @ np.ones(tile.shape[1]))
        found = {names[i]: is_missing(self.column(names[i])) for i in np.flatnonzero(suspect).tolist()}
        return {name: rows for name, rows in found.items() if rows.any()}

    def complete(self, names: Sequence[str]) -> Bools:
        """Which rows have a value in each of the columns."""
        return ~np.any([np.zeros(len(self), dtype=bool), *self.missing(names).values()], axis=0)

    def unusable(self, names: Collection[str]) -> dict[str, Unusable]:
        """Those of the columns that cannot be predictors. Of numbers, it reads little but the first row."""
        if not len(self):
            return {}
        top = self.places[:1]
        first = np.concatenate([[], *(slab.read(slice(None), top)[:, 0] for slab in self.slabs)])
        suspects = np.flatnonzero(np.append(np.isnan(first), True)[self.numbers]).tolist()
        every = list(self.position) if suspects else []
        found = {}
        for name in filter(names.__contains__, map(every.__getitem__, suspects)):
            if fault := screening.find_fault(name, self.column(name), is_call=name in self.origins):
                found[name] = fault
        return found

    def has_row_numbers(self) -> bool:
        """Whether it has the first column that `to_csv` writes and `read_csv` does not take for an index."""
        if self.position.get(ROW_NUMBERS) != 0 or self.numbers[0] < 0:
            return False
        values = pd.Series(self.column(ROW_NUMBERS)).dropna()
        return bool((values % 1 == 0).all())


def _own(column: pd.Series, name: str) -> pd.Series:
    return pd.Series(column.array, dtype=column.dtype, name=name, copy=True)
