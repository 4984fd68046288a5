"""Missing values inside a call, as R treats them: a value is missing where one that it needs is."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Bools

SEE_GAPS = frozenset(
    [
        *("is.na", "ifelse", "I", "c", "offset", "Surv"),
        *("isna", "isnull", "isnan", "notna", "notnull", "fillna", "nan_to_num", "combine_first"),
        *("where", "mask"),
    ]
)
"""The functions and methods that are given the missing values. Any other sees only the observed rows."""


def is_missing(values: Any) -> Bools:
    """Which rows of a column or a matrix lack a value."""
    absent = np.asarray(pd.isna(values))
    return absent.sum(axis=1) > 0 if absent.ndim == 2 else absent


def _has_rows(value: Any, n: int) -> bool:
    return isinstance(value, np.ndarray | pd.Series | pd.DataFrame | pd.Categorical) and value.shape[:1] == (
        n,
    )


def with_gaps(values: Any, observed: Bools) -> Any:
    """The values of the observed rows, among missing ones. True and false stay logical."""
    if np.ndim(values) == 2:
        block = np.full((len(observed), values.shape[1]), np.nan)
        block[observed] = values
        return block
    column = pd.Series(values).set_axis(np.flatnonzero(observed))
    return (column.astype("boolean") if column.dtype == bool else column).reindex(range(len(observed)))


def on_observed(n: int, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Call a function, or a column's method, on those of the n rows that have all of its arguments."""
    owner = getattr(function, "__self__", None)
    columns = [each for each in (owner, *arguments, *keywords.values()) if _has_rows(each, n)]
    observed = ~np.any([np.zeros(n, dtype=bool), *map(is_missing, columns)], axis=0)
    if observed.all():
        return function(*arguments, **keywords)

    def kept(value: Any) -> Any:
        if not _has_rows(value, n):
            return value
        if not isinstance(part := value[observed], pd.Series):
            return part
        return (part.astype(bool) if part.dtype == "boolean" else part).reset_index(drop=True)

    function = getattr(kept(owner), function.__name__) if _has_rows(owner, n) else function
    value = function(*map(kept, arguments), **{name: kept(each) for name, each in keywords.items()})
    return with_gaps(value, observed) if _has_rows(value, int(observed.sum())) else value


def as_logical(values: Any) -> Any:
    """True, false or missing, for which pandas' `&`, `|` and `~` are R's."""
    if np.ndim(values) != 1:
        return np.asarray(values, dtype=bool)
    return on_observed(len(values), lambda known: pd.Series(known).astype(bool), pd.Series(values))
