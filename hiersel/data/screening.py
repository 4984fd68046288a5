"""Checks that a column is what it seems: not numbers or dates as text, an identifier, or empty."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.errors import HierselError, listing, warn
from hiersel.formula.dates import parse_dates
from hiersel.formula.specification import Unusable
from hiersel.formula.spelling import spell_name
from hiersel.formula.transforms import MAX_LEVELS

MAX_TEXT_LEVELS = 100
MAX_NUMBERED_LEVELS = 25
MAX_MAGNITUDE = 1e100

_NUMBER = re.compile(r"[<>≤≥~(]?\s*[-+−]?\s*[$€£¥]?\s*[-+−]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s*[%$€£)]?")
_QUANTITY = re.compile(r"[-+]?\d+[.,]\d+\s*[^\W\d][\w/°]*")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){{1,2}}|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})(?:[ T].*)?",
    re.IGNORECASE,
)
_NO_VALUE = frozenset(["", ".", "-", "--", "?", "na", "n/a", "n.a.", "nan", "null", "none", "nd", "missing"])


def _number_as_text(levels: Sequence[str]) -> str | None:
    """An example, if the text is mostly numbers. A few beside real labels, as in 0, 1, 2+, make a factor."""
    levels = levels[:20_000]
    if all(map(str.isdigit, levels)) and any(text[0] == "0" != text for text in levels):
        return None  # leading zeros mark codes
    numbers = [
        text for text in levels if _NUMBER.fullmatch(text.strip()) or _QUANTITY.fullmatch(text.strip())
    ]
    others = sorted(set(levels).difference(numbers))
    blanks = all(text.strip().casefold() in _NO_VALUE or text.startswith("#") for text in others)
    ranges = any(text.lstrip()[0] in "<>≤≥" for text in numbers)
    if numbers and ((blanks and not ranges) or len(numbers) > max(len(others), 5)):
        odd = [text for text in numbers if np.isnan(pd.to_numeric(text, errors="coerce"))]
        return (odd or others or numbers)[0]
    return None


def check_not_numbers(label: str, levels: Sequence[str], cure: str) -> None:
    """Refuse text that is mostly numbers."""
    if (example := _number_as_text(levels)) is not None:
        comma = ' Read the file with decimal="," or thousands=",", as the comma means.' * ("," in example)
        raise HierselError(
            f"Column {label!r} holds numbers stored as text, such as {example!r}. Convert it{cure}.{comma}"
        )


def texts_to_check(levels: Sequence[object], rows: int, declared: bool) -> list[str]:
    """The levels that might be numbers. A `declared` categorical is believed if it has few, or only codes."""
    if len(levels) <= (MAX_NUMBERED_LEVELS if declared else 1):
        return []
    texts = list(map(str, levels))
    if not declared:
        return texts
    numbers = pd.to_numeric(np.array(texts, dtype=object), errors="coerce")
    are_measured = (numbers % 1 > 0).any() and _are_unique(len(levels), rows)
    return texts if np.isnan(numbers).any() or are_measured else []


def _are_unique(levels: int, rows: int) -> bool:
    return levels > max(rows / 2, 8) or levels == rows > 3


def find_fault(name: str, values: pd.Series | Floats, is_call: bool = False) -> Unusable | None:
    """Why a column cannot be a predictor, if it cannot.

    Numbers stored as text have no fault here. They are refused when read, since to leave them out would hide
    a real predictor.
    """
    if not (rows := int(np.sum(np.asarray(pd.notna(values))))):
        return Unusable("empty", f"Column {name!r} is empty. Fill it, or leave it out of the formula.")
    declared = isinstance(values.dtype, pd.CategoricalDtype)
    if not isinstance(values, pd.Series) or values.dtype.kind != "O" or (declared and is_call):
        return None
    levels, spelt = values.dropna().unique().tolist(), name if is_call else spell_name(name)
    sample = [] if declared else levels[:: max(len(levels) // 1000, 1)]
    if 2 * sum(bool(_DATE.fullmatch(text.strip())) for text in sample) > len(sample):
        if not (unread := parse_dates(levels).isna()).any():
            return None
        example = levels[int(unread.argmax())]
        return Unusable(
            "ambiguous or unreadable dates",
            f"Column {name!r} holds dates as text that is ambiguous or not ISO 8601, such as {example!r}. "
            "Convert it with pandas.to_datetime(), giving the format.",
            " To offer one, convert it with pandas.to_datetime(), giving the format.",
        )
    unique = _are_unique(len(levels), rows)
    if not unique and len(levels) <= (MAX_LEVELS if declared else MAX_TEXT_LEVELS):
        return None
    if _number_as_text(texts_to_check(levels, rows, declared)) is not None:
        return None
    count = f"Column {name!r} has {len(levels):,} different values in {rows:,} rows, such as {levels[0]!r}"
    cure = (
        f"write factor({spelt})"
        if len(levels) <= MAX_LEVELS
        else f"merge them into {MAX_LEVELS:,} levels or fewer"
    )
    leave = f"Leave it out with (. - {spelt}), or {cure}."
    if unique:
        return Unusable(
            "identifiers or free text",
            f"{count}, so it looks like an identifier or free text. {leave}",
        )
    return Unusable(
        f"labels with over {MAX_TEXT_LEVELS} levels",
        f"{count}, which is very many for a factor. {leave}",
        f" To offer one, name it inside factor(), which takes up to {MAX_LEVELS:,} levels. If it "
        "labels subjects or sites, give it as groups=.",
    )


def check_levels(label: str, levels: Sequence[object]) -> None:
    """Refuse too many levels, and warn of those that look like one level typed two ways."""
    if len(levels) > MAX_LEVELS:
        raise HierselError(
            f"{label} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
            "Merge levels, or leave it out."
        )
    folded = {level: level.strip().casefold() for level in levels if isinstance(level, str)}
    counts = Counter(folded.values())
    if alike := [repr(level) for level, key in folded.items() if counts[key] > 1]:
        warn(
            f"Some levels of {label} differ only by case or outer spaces: {listing(alike)}. They are kept "
            "apart; merge them if they mean the same."
        )


def check_finite(label: str, values: Floats, index: pd.Index) -> None:
    """Refuse a value that cannot be computed with. `values` has one entry or one column per row."""
    bad = ~(np.abs(np.atleast_2d(values)) <= MAX_MAGNITUDE)
    if bad.any():
        row, column = np.argwhere(bad.T)[0]
        value = np.atleast_2d(values)[column, row]
        cure = (
            f"The limit is {MAX_MAGNITUDE:g}: rescale it"
            if np.isfinite(value)
            else "Correct or drop such rows"
        )
        raise HierselError(f"{label} is {value} in row {index[row : row + 1].tolist()[0]!r}. {cure}.")
