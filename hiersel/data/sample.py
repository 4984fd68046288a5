"""The rows that a fit uses, with their response, weights and offset."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Bools, Ints
from hiersel.data.frames import plain
from hiersel.data.table import Table
from hiersel.data.variables import Variable, gaps
from hiersel.errors import HierselError
from hiersel.families.base import Family
from hiersel.families.response import Response
from hiersel.formula.specification import Specification

MAX_COPIES = 2 * 10**7


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that have a response. `dropped` says, in sentences, which rows were left out and why.

    The predictors may have gaps. Those that are `excluded` are not offered. Calls such as `scale` learn from
    the `learning` rows of the data, as R's do before it drops any. `imputations` are the samples of further
    copies of the data. `strata` has the labels of a Cox model's strata.
    """

    specification: Specification
    table: Table
    family: Family
    offsets: tuple[Variable, ...]
    dropped: tuple[str, ...]
    learning: Ints | None = None
    excluded: Bools | None = None
    imputations: tuple["Sample", ...] = ()
    is_resample: bool = False
    strata: Variable | None = None

    def __len__(self) -> int:
        return len(self.table)

    @property
    def response(self) -> Response:
        return self.family.response

    @property
    def units(self) -> Ints:
        """What a split keeps whole, numbered from 0: each row's group, or else the row itself."""
        return self.family.groups.codes if self.family.groups else np.arange(len(self))

    def _on(self, rows: Ints, **changes: Any) -> "Sample":
        """Some of the rows, by position, with changes to their response."""
        family = type(self.family)(replace(self.response.take(rows), **changes))
        imputations = tuple(each._on(rows, **changes) for each in self.imputations)
        return replace(self, table=self.table.take(rows), family=family, imputations=imputations)

    def take(self, rows: Ints) -> "Sample":
        """Some of the rows, by position, as if they were all the data."""
        imputations = tuple(each.take(rows) for each in self.imputations)
        part = replace(self, imputations=())._on(rows)
        return replace(part, learning=None, imputations=imputations, is_resample=True)

    def observed(self, variables: Iterable[int]) -> dict[int, Bools]:
        """Which rows have a value, for each of these variables that has gaps."""
        sources, functions = self.specification.sources, self.specification.functions
        found = {j: ~gaps(sources[j], self.table, functions) for j in variables}
        return {j: rows for j, rows in found.items() if not rows.all()}

    def complete(self, variables: Iterable[int]) -> Bools:
        return np.all([np.ones(len(self), dtype=bool), *self.observed(variables).values()], axis=0)

    def within(self, rows: Bools) -> "Sample":
        """The sample without the other rows, though its calls still learn from them."""
        if rows.all():
            return self
        learning = self.table.places if self.learning is None else self.learning
        return replace(self._on(np.flatnonzero(rows)), learning=learning)

    def copies(self) -> Ints:
        """Each row's position, as many times as it is counted."""
        if self.family.rows > MAX_COPIES:
            raise HierselError(
                f"The counts add up to {self.family.rows:,.0f} rows, and the limit for splitting them is "
                f"{MAX_COPIES:,}. Use an information criterion, and no resampling."
            )
        return np.repeat(np.arange(len(self)), self.response.repeats.astype(np.intp))

    def repeated(self) -> "Sample":
        """The sample with a row for each count, since a split may part the copies of a row."""
        return replace(self._on(self.copies(), counts=None), learning=None)

    def per_row(self, option: str, values: Any) -> pd.Series:
        """A column name or a vector given for every row of the data, on the rows in use."""
        whole = read_vector(option, values, replace(self.table, rows=None))
        return whole if self.table.rows is None else whole.iloc[self.table.rows]


def read_vector(option: str, values: Any, table: Table) -> pd.Series:
    """An option that is a column's name or has a value for each row. A Series is matched by its index."""
    if isinstance(values, str):
        table.require([values])
        return pd.Series(table.column(values))
    values = np.array(values, dtype=object) if isinstance(values, list | tuple) else values
    if np.ndim(values) != 1 or len(values) != len(table):
        raise HierselError(
            f"{option} must be a column's name or have one value for each of the {len(table):,} rows, "
            f"but its shape is {np.shape(values)}."
        )
    if isinstance(values, pd.Series) and values.index.is_unique and table.index.isin(values.index).all():
        values = values.loc[table.index]
    return plain(pd.Series(values).reset_index(drop=True))
