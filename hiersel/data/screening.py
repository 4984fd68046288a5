"""Checks that a column is what it seems: text that is really numbers, dates or identifiers is refused."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.errors import HierselError, listing, warn
from hiersel.formula.transforms import MAX_LEVELS

MAX_TEXT_LEVELS = 100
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


def refuse_dates(label: str, example: object) -> HierselError:
    return HierselError(
        f"Column {label!r} holds dates or times, such as {str(example)!r}. Turn it into a number, such as "
        "days since the first, or leave it out of the formula."
    )


def check_not_numbers(label: str, levels: Sequence[str], cure: str) -> None:
    """Refuse text that is mostly numbers. A few numbers beside real labels, as in 0, 1, 2+, is a factor."""
    levels = levels[:20_000]
    numbers = [
        text for text in levels if _NUMBER.fullmatch(text.strip()) or _QUANTITY.fullmatch(text.strip())
    ]
    others = sorted(set(levels).difference(numbers))
    blanks = all(text.strip().casefold() in _NO_VALUE or text.startswith("#") for text in others)
    ranges = any(text.lstrip()[0] in "<>≤≥" for text in numbers)
    if numbers and ((blanks and not ranges) or len(numbers) > max(len(others), 5)):
        odd = [text for text in numbers if np.isnan(pd.to_numeric(text, errors="coerce"))]
        example = (odd or others or numbers)[0]
        comma = ' Read the file with decimal="," or thousands=",", as the comma means.' * ("," in example)
        raise HierselError(
            f"Column {label!r} holds numbers stored as text, such as {example!r}. Convert it{cure}.{comma}"
        )


def check_factor(name: str, spelt: str, levels: Sequence[object], rows: int, declared: bool) -> None:
    """Refuse a column that would silently become a useless factor. `declared` is a categorical's dtype."""
    texts = [level for level in levels if isinstance(level, str)]
    if not declared:
        sample = texts[:: max(len(texts) // 1000, 1)]
        dates = [text for text in sample if _DATE.fullmatch(text.strip())]
        if 2 * len(dates) > len(sample):
            raise refuse_dates(name, dates[0])
        check_not_numbers(name, texts, f", or write factor({spelt})")
    unique = len(levels) > max(rows / 2, 8) or len(levels) == rows > 3
    if unique or (len(levels) > MAX_TEXT_LEVELS and not declared):
        raise HierselError(
            f"Column {name!r} has {len(levels):,} different values in {rows:,} rows, such as {levels[0]!r}, "
            f"so it looks like an identifier or free text. Leave it out with (. - {spelt}), or write "
            f"factor({spelt})."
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
