"""The caller's data: its columns by name, on a chosen set of rows."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Bools, Floats, Ints, pieces
from hiersel.errors import HierselError, listing
from hiersel.formula.storage import Storage, as_floats, read_runs

_TILE_ROWS = 2048
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


@dataclass(frozen=True, eq=False)
class Table:
    """A data frame that is read and never changed. `matrices` are columns that are blocks of numbers."""

    frame: pd.DataFrame
    matrices: Mapping[str, Floats]
    position: Mapping[Any, int]
    storage: Storage
    rows: Ints | None = None

    @classmethod
    def of(cls, data: Any) -> "Table":
        """From a pandas or polars frame, or a dict of arrays."""
        if isinstance(data, Table):
            return data
        frame, matrices = _as_frame(data)
        names = list(map(str, frame.columns.tolist()))
        position = dict(zip(names, range(len(names))))
        if len(position) < len(names):
            repeated = [repr(name) for name, count in Counter(names).items() if count > 1]
            raise HierselError(f"The data has more than one column named {listing(repeated)}. Rename them.")
        return cls(frame, matrices, position, Storage.of(frame))

    def __len__(self) -> int:
        return len(self.frame if self.rows is None else self.rows)

    @property
    def index(self) -> pd.Index:
        return self.frame.index if self.rows is None else self.frame.index[self.rows]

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
        top = self.frame.iloc[:5, :2000]
        if name in map(str, [*top.to_numpy(dtype=object).ravel(), *top.index.to_frame().to_numpy().ravel()]):
            return "That name is among its first rows, so the header is further down. Read it with skiprows=."
        folded = {each.casefold(): each for each in names if abs(len(each) - len(name)) <= 3 + len(name) // 2}
        if near := difflib.get_close_matches(name.casefold(), list(folded)[:20_000], n=1, cutoff=0.5):
            return f"Did you mean {folded[near[0]]!r}?"
        return f"Its columns are {listing([repr(each[:40]) for each in names])}." if names else "It has none."

    def column(self, name: str) -> pd.Series | Floats:
        """A column as floats, booleans, text or a categorical; or a block as a matrix."""
        rows = slice(None) if self.rows is None else self.rows
        if name in self.matrices:
            return self.matrices[name][rows]
        values = self.storage.column(self.position[name])[rows]
        return plain(pd.Series(values, dtype=values.dtype, name=name, copy=False))

    def numeric_columns(self, sources: Sequence[object]) -> Ints:
        """The position of each source that names a column of numbers, and −1 for the others."""
        columns = np.fromiter(map(self.position.get, sources, repeat(-1)), dtype=np.intp, count=len(sources))
        return np.where(np.append(self.storage.is_number, False)[columns], columns, -1)

    def tiles(self, columns: Ints) -> Iterator[tuple[slice, slice, Floats]]:
        """Numeric columns as the rows of tiles that fit the cache, with their places. Only read them."""
        for piece in pieces(len(columns), min(len(self), _TILE_ROWS)):
            runs = self.storage.runs(columns[piece])
            for part in pieces(len(self), piece.stop - piece.start):
                yield piece, part, read_runs(runs, part if self.rows is None else self.rows[part])

    def missing(self, names: Sequence[str]) -> dict[str, Bools]:
        """Which rows are missing, for each of the columns that lack any."""
        columns = self.numeric_columns(names)
        suspect = columns < 0
        numeric = np.flatnonzero(~suspect)
        numeric = numeric[np.argsort(columns[numeric], kind="stable")]
        with np.errstate(all="ignore"):
            for piece, _, tile in self.tiles(columns[numeric]):
                suspect[numeric[piece]] |= np.isnan(tile @ np.ones(tile.shape[1]))
        found = {names[i]: self._is_missing(names[i]) for i in np.flatnonzero(suspect).tolist()}
        return {name: rows for name, rows in found.items() if rows.any()}

    def complete(self, names: Sequence[str]) -> Bools:
        """Which rows have a value in each of the columns."""
        return ~np.any([np.zeros(len(self), dtype=bool), *self.missing(names).values()], axis=0)

    def _is_missing(self, name: str) -> Bools:
        if name in self.matrices:
            return np.isnan(self.column(name)).sum(axis=1) > 0
        values = self.storage.column(self.position[name])
        # Nullable and Arrow floats can hold NaN as well as NA, and isna() sees only NA.
        absent = np.isnan(as_floats(values)) if values.dtype.kind == "f" else np.asarray(pd.isna(values))
        return absent if self.rows is None else absent[self.rows]


def plain(values: pd.Series) -> pd.Series:
    """The many ways of storing a column, reduced to floats, booleans, text, categoricals and dates."""
    if isinstance(values.dtype, pd.ArrowDtype) and str(values.dtype).startswith("dictionary"):
        values = values.array.__arrow_array__().to_pandas().rename(values.name)
        if not values.cat.ordered:  # Arrow lists the levels as it met them
            values = values.cat.reorder_categories(values.cat.categories.sort_values())
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    kind = values.dtype.kind
    if isinstance(values.dtype, pd.CategoricalDtype) or kind in "mMc" or values.dtype in (float, bool):
        return values
    content = "boolean" if kind == "b" else "floating" if kind in "fiu" else pd.api.types.infer_dtype(values)
    if content == "boolean" and not values.hasnans:
        return values.astype(bool)
    if content == "boolean" or content in _NUMERIC_OBJECTS:
        return pd.Series(values.to_numpy(dtype=float, na_value=np.nan), name=values.name)
    text = values.astype(object)
    return text if content == "string" else text.map(str, na_action="ignore").astype(object)


def _as_frame(data: Any) -> tuple[pd.DataFrame, dict[str, Floats]]:
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=False), {}
    if isinstance(data, pd.Series):  # one row, as `frame.iloc[0]` gives it
        return data.to_frame().T.infer_objects(), {}
    if getattr(getattr(data, "dtype", None), "names", None):  # a numpy record array
        return pd.DataFrame(data), {}
    if hasattr(data, "get_columns"):  # polars, whose own to_pandas needs pyarrow
        data = {column.name: _from_polars(column) for column in data.get_columns()}
    elif hasattr(data, "to_pandas"):
        return data.to_pandas(), {}
    if isinstance(data, str):
        raise HierselError("The data is text. Give the formula first and a data frame second.")
    if not isinstance(data, Mapping):
        raise HierselError(
            f"The data must be a data frame or a dict of columns, not {type(data).__name__}. "
            "Wrap it in pandas.DataFrame, with column names."
        )
    try:
        matrices = {str(k): np.asarray(v, dtype=float) for k, v in data.items() if getattr(v, "ndim", 1) == 2}
        columns = {k: [None] * len(v) if str(k) in matrices else v for k, v in data.items()}
        one_row = bool(columns) and all(map(pd.api.types.is_scalar, columns.values()))
        return pd.DataFrame(columns, index=[0] if one_row else None), matrices
    except (ValueError, TypeError) as error:
        raise HierselError(f"The data does not make a table: {error}. Give columns of one length.") from error


def _from_polars(column: Any) -> Any:
    kind = type(column.dtype).__name__
    if kind in ("Categorical", "Enum"):
        return pd.Categorical(
            column.to_numpy(), column.dtype.categories.to_list() if kind == "Enum" else None
        )
    return column.to_list() if kind == "Struct" else column.to_numpy()
