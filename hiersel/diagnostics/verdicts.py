"""Results that print a verdict in plain words above their table."""

import html
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from hiersel.formula.syntax import Source
from hiersel.model.printout import WIDTH

MOST_ROWS = 30


def name_of(source: Source) -> str:
    """A variable's name: a column's own, without backticks, or a call as R spells it."""
    return source if isinstance(source, str) else source.label


def _text(verdict: str, shown: pd.DataFrame) -> str:
    parts = ["\n".join(textwrap.fill(line, WIDTH) for line in verdict.splitlines())]
    return "\n\n".join(parts + [shown.to_string(**_style(shown))] * bool(len(shown)))


def _html(verdict: str, shown: pd.DataFrame) -> str:
    lines = "".join(f"<p>{html.escape(line)}</p>" for line in verdict.splitlines())
    table = shown.to_html(**_style(shown)) if len(shown) else ""
    return f'<div class="tex2jax_ignore mathjax_ignore">{lines}{table}</div>'


def _style(shown: pd.DataFrame) -> dict[str, Any]:
    is_named = not pd.api.types.is_integer_dtype(shown.index)
    return {"index": is_named, "max_rows": MOST_ROWS, "float_format": "{:.4g}".format, "na_rep": ""}


class _Printed:
    """Shows some sentences, and under them the part of a table that is worth a look."""

    def _parts(self) -> tuple[str, pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return _text(*self._parts())

    def _repr_html_(self) -> str:
        return _html(*self._parts())


@dataclass(frozen=True, eq=False, repr=False)
class Finding(_Printed):
    """A verdict with its evidence."""

    verdict: str
    table: pd.DataFrame

    def _parts(self) -> tuple[str, pd.DataFrame]:
        return self.verdict, self.table


class GistFrame(_Printed, pd.DataFrame):
    """A data frame with a `gist`. Whatever is made from it is a plain frame, as is `table`."""

    _metadata: ClassVar[list[str]] = ["gist"]
    gist = ""

    @classmethod
    def of(cls, table: pd.DataFrame, sentences: Iterable[str]) -> Any:
        frame = cls(table)
        frame.gist = "\n".join(sentences)
        return frame

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self)

    def _shown(self) -> pd.DataFrame:
        return self.table

    def _parts(self) -> tuple[str, pd.DataFrame]:
        return self.gist, self._shown()


class VerdictFrame(GistFrame):
    """One whose gist is its `verdict`."""

    @property
    def verdict(self) -> str:
        return self.gist


class VerdictSeries(_Printed, pd.Series):
    """A series with a `verdict` and a `table`. Whatever is made from it is a plain series."""

    _metadata: ClassVar[list[str]] = ["_name", "verdict", "table"]
    verdict = ""
    table: pd.DataFrame

    @classmethod
    def of(cls, values: pd.Series, table: pd.DataFrame, sentences: Iterable[str]) -> "VerdictSeries":
        series = cls(values)
        series.verdict, series.table = "\n".join(sentences), table
        return series

    def _parts(self) -> tuple[str, pd.DataFrame]:
        return self.verdict, self.table.assign(recoded=pd.Series(self))
