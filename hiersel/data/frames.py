"""The many kinds of frame and column, reduced to a pandas frame and a few plain types."""

from collections.abc import Iterator, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from hiersel.arrays import Floats, Ints, pieces, starts_of
from hiersel.columns.slabs import GAP, Slab, SparseSlab
from hiersel.data.dosages import DosageDtype, Dosages
from hiersel.errors import HierselError

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_SLAB_CELLS = 2**22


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
    if (content := content if content == "string" else pd.api.types.infer_dtype(text.dropna())) == "period":
        return plain(pd.Series(pd.PeriodIndex(text), name=values.name))
    if content in ("timedelta", "time"):  # a time of day is the time since midnight
        return pd.to_timedelta(text.map(str, na_action="ignore") if content == "time" else text)
    return text if content == "string" else text.map(str, na_action="ignore").astype(object)


def as_frame(data: Any) -> tuple[pd.DataFrame, dict[str, Floats]]:
    """The frame, and by name those of its columns that are blocks of numbers."""
    if isinstance(data, pd.DataFrame):
        return data, {}
    if isinstance(data, pd.Series):  # one row, as `frame.iloc[0]` gives it
        return data.to_frame().T.infer_objects(), {}
    if getattr(getattr(data, "dtype", None), "names", None):  # a numpy record array
        return pd.DataFrame(data), {}
    if isinstance(frame := nw.from_native(data, eager_only=True, pass_through=True), nw.DataFrame):
        data = {column.name: _values(column) for column in frame.iter_columns()}
    if isinstance(data, str):
        raise HierselError("The data is text. Give the formula first and a data frame second.")
    if not isinstance(data, Mapping):
        raise HierselError(
            f"The data must be a data frame or a dict of columns, not {type(data).__name__}. "
            "Wrap it in pandas.DataFrame, with column names."
        )
    try:
        matrices = {str(k): np.array(v, dtype=float) for k, v in data.items() if getattr(v, "ndim", 1) == 2}
        columns = {k: [None] * len(v) if str(k) in matrices else v for k, v in data.items()}
        one_row = bool(columns) and all(map(pd.api.types.is_scalar, columns.values()))
        return pd.DataFrame(columns, index=[0] if one_row else None), matrices
    except (ValueError, TypeError) as error:
        raise HierselError(f"The data does not make a table: {error}. Give columns of one length.") from error


def _values(column: nw.Series[Any]) -> Any:
    """polars' own to_pandas would need pyarrow."""
    if isinstance(column.dtype, nw.Enum | nw.Categorical):
        return pd.Categorical(column.to_list(), getattr(column.dtype, "categories", None))
    if column.dtype == nw.Int8 and column.null_count() and (column.min() or 0) > GAP:
        return Dosages(column.fill_null(GAP).to_numpy())
    return column.to_list() if column.dtype == nw.Struct else column.to_numpy()


def as_slabs(frame: pd.DataFrame, numeric: Ints, dtypes: Any) -> tuple[list[Slab], Ints]:
    """The numeric columns as slabs, and each column's place among the slabs' rows, or else −1."""
    by_type: dict[Any, list[int]] = {}
    for j, dtype in zip(numeric.tolist(), dtypes[numeric]):
        by_type.setdefault(dtype, []).append(j)
    slabs, numbers, used = [], np.full(len(dtypes), -1), 0
    for dtype, alike in by_type.items():
        for slab, columns, places in _slabs(frame, np.array(alike), dtype):
            slabs.append(slab)
            numbers[columns], used = used + places, used + len(slab)
    return slabs, numbers


def _slabs(frame: pd.DataFrame, columns: Ints, dtype: Any) -> Iterator[tuple[Slab, Ints, Ints]]:
    """Slabs for some columns of one type, none wider than it, each with its columns and their places."""
    if isinstance(dtype, DosageDtype):
        slab, places = _dosage_slab([frame.iloc[:, j].array.codes for j in columns.tolist()])
        yield slab, columns, places
        return
    for piece in pieces(len(columns), min(len(frame), _SLAB_CELLS // 8), _SLAB_CELLS):
        part, places = _part(frame, some := columns[piece]), np.arange(piece.stop - piece.start)
        if isinstance(dtype, np.dtype):
            yield Slab(part.to_numpy().T), some, places
        elif isinstance(dtype, pd.SparseDtype):
            yield _sparse_slab([each.array for _, each in part.items()]), some, places
        else:
            floats = np.float32 if getattr(dtype, "itemsize", 8) <= 2 + 2 * (dtype.kind == "f") else float
            values = part.to_numpy(dtype=floats, na_value=np.nan).T
            fits, small = Slab(values).in_bytes(places)
            for slab, own in ((small, some[fits]), (Slab(values[~fits]), some[~fits])):
                if len(own):
                    yield slab, own, places[: len(own)]


def _part(frame: pd.DataFrame, columns: Ints) -> pd.DataFrame:
    is_run = columns[-1] - columns[0] == len(columns) - 1
    at = slice(columns[0], columns[-1] + 1) if is_run else columns
    return frame if len(columns) == frame.shape[1] else frame.iloc[:, at]


def _dosage_slab(columns: list[Ints]) -> tuple[Slab, Ints]:
    """If the columns are those of the matrix that a file was read into, that matrix. Otherwise a copy."""
    matrix, n = columns[0].base, len(columns[0])
    if isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.flags.f_contiguous and len(matrix) == n:
        own = np.array([each.base is matrix and each.strides == (1,) for each in columns])
        if n and own.all() and 2 * len(columns) > matrix.shape[1]:
            offsets = np.array([each.__array_interface__["data"][0] for each in columns]) - matrix.ctypes.data
            return Slab(matrix.T, GAP), offsets // n
    copy = np.array(columns)
    copy.flags.writeable = False
    return Slab(copy, GAP), np.arange(len(columns))


def _sparse_slab(columns: list[Any]) -> SparseSlab:
    from scipy.sparse import csr_array

    values = np.concatenate([each.sp_values for each in columns], dtype=float)
    rows = np.concatenate([each.sp_index.to_int_index().indices for each in columns])
    starts = starts_of([each.npoints for each in columns])
    fill = np.nan if pd.isna(columns[0].fill_value) else float(columns[0].fill_value)
    return SparseSlab(csr_array((values, rows, starts), shape=(len(columns), len(columns[0]))), fill=fill)
