"""R's values as Python's, and Python's tables and text as an R user should see them."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hiersel.data.table import Table

_ADVICE = {
    "pandas.to_datetime()": "as.Date()",
    "hiersel.convex": 'method = "convex"',
    "hiersel.lasso": 'method = "lasso"',
    "fit.at(step)": "at(fit, step)",
    "fit.importance()": "importance(fit)",
    "fit.evidence()": "evidence(fit)",
    "fit.plot('effect', term=...)": 'plot(fit, "effect", term = ...)',
    "fit.missed()": "missed(fit)",
    "=True": " = TRUE",
    "=False": " = FALSE",
    "True, False": "TRUE, FALSE",
    "event is True": "event is TRUE",
}

_QUOTED_NAME = r"`(?:\\.|[^`\\\n])*`"
_WORD = rf"(?:{_QUOTED_NAME}|\[T\.[^\]\n]*\]|\S)+"
_CELL = re.compile(rf"{_WORD}(?: (?!-?\d){_WORD})*")
"""Words up to a wider gap or a number."""


def read_data(
    numbers: Any, names: list[str], rows: Any, kinds: list[dict[str, Any]], origins: Mapping[str, list[str]]
) -> Table:
    """The data frame that the R package's `send` took apart."""
    frame = pd.DataFrame(numbers, np.atleast_1d(rows), names, copy=False)
    others = {}
    for each in kinds:
        values, kind = numbers[:, each["position"]], each["kind"]
        if kind == "block":
            others[each["position"]] = each["block"]
        elif kind == "logical":
            frame.isetitem(each["position"], pd.arrays.BooleanArray(values == 1, np.isnan(values)))
        elif kind in ("time", "duration"):
            unit = "datetime64[us]" if kind == "time" else "timedelta64[us]"
            frame.isetitem(each["position"], np.round(values * 1e6).astype(unit))
        elif kind != "number":
            factor = pd.Categorical.from_codes(np.nan_to_num(values).astype(int) - 1, each["levels"])
            frame.isetitem(each["position"], factor if kind == "factor" else factor.astype(object))
    table = Table.of(
        {name: others.get(j, own) for j, (name, own) in enumerate(frame.items())} if others else frame
    )
    return replace(table, origins={**table.origins, **{k: frozenset(v) for k, v in dict(origins).items()}})


def read_option(value: Any) -> Any:
    """R writes 10 as 10.0."""
    if isinstance(value, dict):
        return {name: read_option(each) for name, each in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Speller:
    """Rewrites text for R. `spelling` maps what Python was given to what the user wrote.

    R computes the calls in a formula itself, so Python knows ``log(hp)`` as a column in backticks.
    """

    def __init__(self, spelling: Mapping[str, str]) -> None:
        self.spelling = dict(spelling)

    def name(self, text: str) -> str:
        """A term or a coefficient, with levels and columns joined on as `lm` joins them."""
        text = _replace(text, self.spelling)
        return re.sub(r"\[T\.(.*?)\](?=$|[:\s])|\[(\d+)\](?=$|[:\s])", lambda m: m[1] or m[2] or "", text)

    def text(self, text: str) -> str:
        """A message or a report. A cell of a table keeps its width."""

        def cell(match: re.Match[str]) -> str:
            spelt = match[0].upper() if match[0] in ("True", "False") else self.name(match[0])
            is_in_table = "  " in match.string[match.end() :].partition("\n")[0]
            return spelt.ljust(len(match[0]) * is_in_table)

        text = re.sub(r"`?\bhiersel\.(infer|stability|compare|check_two_stage)\b`?(\(\))?", r"\1()", text)
        phrases = {old: new for old, new in self.spelling.items() if not re.fullmatch(_QUOTED_NAME, old)}
        return _CELL.sub(cell, _replace(text, _ADVICE | phrases))

    def page(self, html: str) -> str:
        """The explorer's page, whose names stand in JSON with "<" escaped."""
        escaped = [
            json.dumps(each)[1:-1].replace("<", "\\u003c") for pair in self.spelling.items() for each in pair
        ]
        return _replace(html, dict(zip(escaped[::2], escaped[1::2])))

    def table(self, table: pd.DataFrame) -> dict[str, Any]:
        """Stack that reticulate converts safely: arrays of numbers, and lists of text."""
        if not pd.api.types.is_integer_dtype(table.index):
            table = table.reset_index(names=table.index.name or "term")
        return {self.name(str(name)): self._column(column) for name, column in table.items()}

    def _column(self, column: pd.Series) -> Any:
        if column.dtype.kind in "fiub":
            return column.to_numpy(dtype=bool if column.dtype == bool else float)
        return [self._cell(cell) for cell in column]

    def _cell(self, cell: Any) -> str | None:
        if isinstance(cell, dict):
            cell = [f"{key} = {value}" for key, value in cell.items()]
        if isinstance(cell, list | tuple):
            cell = ", ".join(map(str, cell))
        return None if pd.isna(cell) else self.name(str(cell))


def _replace(text: str, words: Mapping[str, str]) -> str:
    found = sorted((word for word in words if word in text), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, found)), lambda m: words[m[0]], text) if found else text
