"""The many kinds of frame and column, reduced to a pandas frame and a few plain types."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.errors import HierselError

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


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
    return column.to_list() if column.dtype == nw.Struct else column.to_numpy()
