"""Dates, times and durations as numbers of days. Dates count from 1970-01-01 in UTC, as R's do."""

import re
from typing import Any

import numpy as np
import pandas as pd

ISO_DATE = re.compile(r"\d{4}([-/])\d\d?\1\d\d?(?:[ T]\d\d?:\d\d[\d:.]*\s*(?:Z|UTC|[-+]\d\d(?::?\d\d)?)?)?")

R_CODE = {
    "date": "as.numeric(as.Date({}))",
    "time": 'as.numeric(julian(as.POSIXct({}, tz = "UTC")))',
    "duration": 'as.numeric({}, units = "days")',
}
"""For each kind, R code for its days. R has no square of a date, and counts times in seconds."""

_DAY = np.timedelta64(1, "D")
_EPOCH = np.datetime64("1970-01-01")


def read_dates(values: Any) -> pd.Series | None:
    """A column as numpy's dates or durations, if it holds any kind of them or nothing but ISO 8601 text."""
    if np.ndim(values) != 1 or getattr(values, "dtype", np.dtype(float)).kind not in "mMOU":
        return None
    values = pd.Series(values)
    if values.dtype.kind == "m":
        return values if isinstance(values.dtype, np.dtype) else values.astype("timedelta64[ns]")
    if values.dtype.kind == "M":
        return pd.Series(pd.DatetimeIndex(pd.to_datetime(values, utc=True)).tz_localize(None))
    if isinstance(values.dtype, pd.CategoricalDtype) or not len(values):
        return None
    if not ISO_DATE.fullmatch(str(values.iloc[int(values.notna().argmax())]).strip()):
        return None
    codes, texts = pd.factorize(values)
    dates = parse_dates(texts)
    return None if dates.hasnans else pd.Series(dates.take(codes, fill_value=pd.NaT))


def parse_dates(texts: Any) -> pd.DatetimeIndex:
    """ISO 8601 text as times in UTC, and any other as NaT."""
    stripped = (str(text).strip() for text in texts)
    iso = [text.replace("UTC", "Z") if ISO_DATE.fullmatch(text) else None for text in stripped]
    return pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce").tz_localize(None)


def as_days(values: Any) -> Any:
    """Dates or durations as a column of days, or one date in text as a number. All else is left as it is."""
    if isinstance(values, str):
        return as_days(np.array([values])).iloc[0] if not parse_dates([values]).hasnans else values
    if (dates := read_dates(values)) is None:
        return values
    ticks = dates.to_numpy()
    return pd.Series((ticks - _EPOCH if ticks.dtype.kind == "M" else ticks) / _DAY)


def kind_of(values: Any) -> str | None:
    """Whether a column holds a "date", a "time" with its date, or a "duration"."""
    if (dates := read_dates(values)) is None:
        return None
    return "duration" if dates.dtype.kind == "m" else "time" if (as_days(dates) % 1 > 0).any() else "date"


def as_dates(days: Any) -> Any:
    """Days as numpy's times, to the millisecond."""
    return np.round(np.multiply(days, 86_400_000)).astype("datetime64[ms]")
