"""The caller's data: its columns by name, on a chosen set of rows."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Bools, Floats, Ints, pieces
from hiersel.errors import HierselError, listing

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


@dataclass(frozen=True, eq=False)
class Table:
    """A data frame that is read and never changed. `matrices` are columns that are blocks of numbers."""

    frame: pd.DataFrame
    matrices: Mapping[str, Floats]
    position: Mapping[str, int]
    is_number: Bools
    rows: Ints | None = None

    @classmethod
    def of(cls, data: Any) -> "Table":
        """From a pandas or polars frame, or a dict of arrays."""
        if isinstance(data, Table):
            return data
        frame, matrices = _as_frame(data)
        names = [str(name) for name in frame.columns.tolist()]
        position = dict(zip(names, range(len(names))))
        if len(position) < len(names):
            repeated = [repr(name) for name, count in Counter(names).items() if count > 1]
            raise HierselError(f"The data has more than one column named {listing(repeated)}. Rename them.")
        is_number = np.array([dtype.kind in "fiub" for dtype in frame.dtypes.to_numpy()], dtype=bool)
        return cls(frame, matrices, position, is_number)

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
        if self.frame.iloc[:5, :2000].eq(name).any(axis=None) or name in map(str, self.frame.index[:5]):
            return "That name is among its first rows, so the header is further down. Read it with skiprows=."
        folded = {each.casefold(): each for each in names if abs(len(each) - len(name)) <= 3 + len(name) // 2}
        if near := difflib.get_close_matches(name.casefold(), list(folded)[:20_000], n=1, cutoff=0.5):
            return f"Did you mean {folded[near[0]]!r}?"
        return f"Its columns are {listing([repr(each[:40]) for each in names])}." if names else "It has none."

    def column(self, name: str) -> pd.Series | Floats:
        """A column as floats, booleans, text or a categorical; or a block as a matrix."""
        if name in self.matrices:
            return self.matrices[name] if self.rows is None else self.matrices[name][self.rows]
        values = self.frame.iloc[:, self.position[name]].array
        return plain(
            pd.Series(values if self.rows is None else values.take(self.rows), name=name, copy=False)
        )

    def split(self, names: Iterable[str]) -> tuple[list[str], list[str]]:
        """The names of columns stored as numbers, and the other names."""
        is_number, numbers, others = self.is_number.tolist(), list[str](), list[str]()
        for name in names:
            (numbers if is_number[self.position[name]] else others).append(name)
        return numbers, others

    def numbers(self, names: Sequence[str]) -> Iterator[tuple[slice, Floats]]:
        """Numeric columns as the rows of matrices, a few megabytes at a time. Do not write to them."""
        positions = np.array([self.position[name] for name in names], dtype=np.intp)
        for piece in pieces(len(names), len(self.frame), 2**22):
            chosen = positions[piece]
            adjacent = bool(np.all(np.diff(chosen) == 1))  # a slice is a view where a list would copy
            part = self.frame.iloc[:, slice(chosen[0], chosen[-1] + 1) if adjacent else chosen]
            native = all(isinstance(dtype, np.dtype) for dtype in set(part.dtypes.to_numpy()))
            values = (part if native else part.astype(float)).to_numpy(dtype=float).T
            yield piece, values if self.rows is None else values.take(self.rows, axis=1)

    def missing(self, names: Iterable[str]) -> dict[str, Bools]:
        """Which rows are missing, for each of the columns that lack any."""
        numbers, others = self.split(names)
        found = {}
        for piece, values in self.numbers(numbers):
            with np.errstate(all="ignore"):
                suspects = np.flatnonzero(np.isnan(values @ np.ones(len(self))))
            found.update({numbers[piece.start + i]: np.isnan(values[i]) for i in suspects})
        for name in others:
            found[name] = np.asarray(pd.isna(self.column(name))).reshape(len(self), -1).any(axis=1)
        return {name: rows for name, rows in found.items() if rows.any()}


def plain(values: pd.Series) -> pd.Series:
    """The many ways of storing a column, reduced to floats, booleans, text, categoricals and dates."""
    if isinstance(values.dtype, pd.ArrowDtype) and str(values.dtype).startswith("dictionary"):
        values = values.astype(object)
    kind = values.dtype.kind
    if isinstance(values.dtype, pd.CategoricalDtype) or kind in "mMc":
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
    if hasattr(data, "get_columns"):  # polars, whose own to_pandas needs pyarrow
        levels = {c.name: c.dtype.categories.to_list() for c in data if type(c.dtype).__name__ == "Enum"}
        data = {c.name: c.to_numpy() for c in data.get_columns()}
        data.update({name: pd.Categorical(data[name], order) for name, order in levels.items()})
    elif hasattr(data, "to_pandas"):
        return data.to_pandas(), {}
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
