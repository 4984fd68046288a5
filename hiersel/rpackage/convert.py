"""R's values as Python's, and Python's tables and text as an R user should see them."""

import json
import re
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_matrix

from hiersel.arrays import Floats
from hiersel.data.table import Table
from hiersel.model.printout import Section

_ADVICE = {
    "pandas.to_datetime()": "as.Date()",
    "hiersel.convex": 'method = "convex"',
    "hiersel.lasso": 'method = "lasso"',
    "fit.at(step)": "at(fit, step)",
    "fit.importance()": "importance(fit)",
    "fit.evidence()": "evidence(fit)",
    "fit.plot('effect', term=...)": 'plot(fit, "effect", term = ...)',
    "fit.missed()": "missed(fit)",
    "hiersel.forward": 'method = "forward"',
    "hiersel.shrink": 'method = "shrink"',
    " or an ordered pandas.Categorical": "",
    " .coefficients": " $coefficients",
    " .subgroups and .plot()": " $subgroups and plot()",
    " .table": " $table",
    " .variables": " $variables",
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
    numbers: Any,
    names: list[str],
    rows: Any,
    kinds: list[dict[str, Any]],
    origins: Mapping[str, list[str]],
    wide: Mapping[str, Any] | None,
) -> Table:
    """The data frame that the R package's `send` took apart, after the columns of any `wide` matrix."""
    frame = pd.DataFrame(numbers := _with_nan(numbers), np.atleast_1d(rows), names, copy=False)
    others = {}
    for each in kinds:
        values, kind = numbers[:, each["position"]], each["kind"]
        if kind == "block":
            others[names[each["position"]]] = _with_nan(each["block"])
        elif kind == "logical":
            frame.isetitem(each["position"], pd.arrays.BooleanArray(values == 1, np.isnan(values)))
        elif kind in ("time", "duration"):
            unit = "datetime64[us]" if kind == "time" else "timedelta64[us]"
            frame.isetitem(each["position"], np.round(values * 1e6).astype(unit))
        elif kind != "number":
            codes = np.nan_to_num(values).astype(int) - 1
            factor = pd.Categorical.from_codes(codes, each["levels"], ordered=kind == "ordered")
            frame.isetitem(each["position"], factor.astype(object) if kind == "text" else factor)
    if wide:
        # Columns of the matrix's own type would be copied into one slab with it.
        frame = frame.astype(dict.fromkeys(frame.columns[frame.dtypes == np.dtype(float)], "Float64"))
        frame = pd.concat([_read_wide(frame.index, **wide), frame], axis=1)
    table = Table.of({name: others.get(name, own) for name, own in frame.items()} if others else frame)
    return replace(table, origins={**table.origins, **{k: frozenset(v) for k, v in dict(origins).items()}})


def _with_nan(values: Floats) -> Floats:
    """R's NA is a signalling NaN, of which numpy would warn."""
    return np.where(gaps, np.nan, values) if (gaps := np.isnan(values)).any() else values


def _read_wide(index: pd.Index, names: list[str], values: Any, rows: Any = None, starts: Any = None) -> Any:
    values = _with_nan(values)
    if starts is None:
        return pd.DataFrame(values, index, names, copy=False)
    matrix = csc_matrix((values, rows, starts), shape=(len(index), len(names)))
    return pd.DataFrame.sparse.from_spmatrix(matrix, index, names)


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

    @property
    def formula(self) -> str:
        """As the user wrote it. Python's is cut short if it is long, and could not be respelt after that."""
        written = next(new for old, new in reversed(self.spelling.items()) if " ~ " in old)
        return textwrap.shorten(written[:1000], 160, placeholder=" ...")

    def name(self, text: str) -> str:
        """A term or a coefficient, with levels and columns joined on as `lm` joins them."""
        text = _replace(text, self.spelling)
        text = re.sub(r"\[T\.(True|False)\]", lambda m: m[1].upper(), text)
        return re.sub(r"\[T\.(.*?)\](?=$|[:\s])|\[(\d+)\](?=$|[:\s])", lambda m: m[1] or m[2] or "", text)

    def text(self, text: str) -> str:
        """A message or a report. A cell of a table keeps its width."""

        def cell(match: re.Match[str]) -> str:
            spelt = self.cell(match[0])
            is_in_table = "  " in match.string[match.end() :].partition("\n")[0]
            return spelt.ljust(len(match[0]) * is_in_table)

        text = re.sub(r"`?\bhiersel\.(infer|stability|compare|check_two_stage)\b`?(\(\))?", r"\1()", text)
        phrases = {old: new for old, new in self.spelling.items() if not re.fullmatch(_QUOTED_NAME, old)}
        return _CELL.sub(cell, _replace(text, _ADVICE | phrases))

    def cell(self, text: str) -> str:
        """A name, a value, or a contrast of two values."""
        return text.upper() if re.fullmatch("(True|False)( [-/] (True|False))?", text) else self.name(text)

    def section(self, section: Section) -> Section:
        title, facts, rows, notes = section
        return Section(
            self.text(title),
            [(name, self.formula if name == "Formula" else self.text(text)) for name, text in facts],
            [list(map(self.cell, row)) for row in rows],
            list(map(self.text, notes)),
        )

    def page(self, html: str) -> str:
        """The explorer's page, whose names stand in JSON with "<" escaped."""
        escaped = [
            json.dumps(each)[1:-1].replace("<", "\\u003c") for pair in self.spelling.items() for each in pair
        ]
        return _replace(html, dict(zip(escaped[::2], escaped[1::2])))

    def table(self, table: pd.DataFrame) -> dict[str, Any]:
        """Columns that reticulate converts safely: arrays of numbers, and lists of text."""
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
        return None if pd.isna(cell) else self.cell(str(cell))


def _replace(text: str, words: Mapping[str, str]) -> str:
    found = sorted((word for word in words if word in text), key=len, reverse=True)
    whole = (r"(?<![\w.])" * word.endswith("]") + re.escape(word) for word in found)  # X[1] is not in aX[1]
    return re.sub("|".join(whole), lambda m: words[m[0]], text) if found else text
