"""The rows that a fit uses, with their response, weights and offset; and their predictors as blocks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Bools, Floats, Ints
from hiersel.data import screening
from hiersel.data.frames import plain
from hiersel.data.observed import ResponseValues
from hiersel.data.table import Table
from hiersel.data.variables import Variable, evaluate, learn
from hiersel.errors import HierselError, counted, listing, warn
from hiersel.families.base import MIN_ROWS, Family
from hiersel.families.response import Response
from hiersel.formula.specification import MAX_FORCED, Specification
from hiersel.formula.syntax import label_of
from hiersel.formula.transforms import State

MAX_COPIES = 2 * 10**7
MAX_CELLS = 2 * 10**8


@dataclass(frozen=True, eq=False)
class Sample:
    """One set of rows for a whole path. `dropped` says, in sentences, which rows were left out and why."""

    specification: Specification
    table: Table
    family: Family
    offsets: tuple[Variable, ...]
    dropped: tuple[str, ...]
    is_resample: bool = False

    def __len__(self) -> int:
        return len(self.table)

    @property
    def response(self) -> Response:
        return self.family.response

    def take(self, rows: Ints) -> "Sample":
        """Some of the rows, by position."""
        family = type(self.family)(self.response.take(rows))
        return replace(self, table=self.table.take(rows), family=family, is_resample=True)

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
        rows = self.copies()
        family = type(self.family)(replace(self.response.take(rows), counts=None))
        return replace(self, table=self.table.take(rows), family=family)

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


def draw_sample(
    specification: Specification, table: Table, family: type[Family], weights: Any = None, counts: Any = None
) -> Sample:
    """Settle which rows are used, and read their response."""
    if specification.response is None:
        raise HierselError("The formula has no response. Write it as 'y ~ ...'.")
    w, repeats = _read_weights("weights", weights, table), _read_weights("counts", counts, table)
    missing = table.missing(specification.columns)
    for option, given, values in (("weights", weights, w), ("counts", counts, repeats)):
        missing[given if isinstance(given, str) else option] = np.isnan(values)
    dropped = []
    keep = (w != 0) & (repeats != 0)
    if not w.all():
        dropped.append(f"{counted(int(np.sum(w == 0)), 'row')} of zero weight left out.")
    if missing := {name: rows & keep for name, rows in missing.items() if (rows & keep).any()}:
        keep = _drop_incomplete(missing, table, keep, dropped)

    functions, label = specification.functions, label_of(specification.response)
    while True:  # a second time only if some rows turn out to carry no information
        if repeats[keep].sum() < MIN_ROWS:
            raise HierselError(
                f"The data has {counted(int(keep.sum()), 'usable row')}. At least {MIN_ROWS} are needed."
            )
        rows = table if keep.all() else table.take(np.flatnonzero(keep))
        values = evaluate(specification.response, rows, {}, functions)
        response = family.read(
            ResponseValues(label, values, rows.index), None if weights is None else w[keep]
        )
        offsets, offset = _read_offsets(specification, rows)
        response = replace(response, offset=offset, counts=None if counts is None else repeats[keep])
        if not (void := family.void_rows(response)).any():
            break
        keep[np.flatnonzero(keep)[void]] = False
        dropped.append(f"{counted(int(void.sum()), 'row')} with no {family.exposure} dropped.")
        warn(dropped[-1])

    screening.check_finite(" + ".join(each.label for each in offsets), offset, rows.index)
    sample = Sample(specification, rows, family(response), offsets, tuple(dropped))
    sample.family.check(label)
    if not family.is_quadratic and response.weights.max() > 1 and not np.any(response.weights % 1):
        warn(
            "The weights are whole numbers, and are taken as relative, as a survey's are. If each says how "
            "many times its row was observed, give them as counts=."
        )
    return sample


def _read_weights(option: str, weights: Any, table: Table) -> Floats:
    if weights is None:
        return np.ones(len(table))
    values = read_vector(option, weights, table)
    if values.dtype.kind not in "fb":
        raise HierselError(
            f"The {option} must be numbers, not values such as {values.iloc[0]!r}. Convert them."
        )
    w = values.to_numpy(dtype=float)
    screening.check_finite(f"The {option[:-1]}", np.where(np.isnan(w), 0, w), table.index)
    if (w < 0).any():
        raise HierselError(
            f"The {option[:-1]} is negative in row {table.index[np.argmax(w < 0)]}. Use zero or more."
        )
    if option == "counts" and (w % 1 > 0).any():
        raise HierselError(
            f"The count is not a whole number in row {table.index[np.argmax(w % 1 > 0)]}. For weights that "
            "are not numbers of rows, use weights=."
        )
    return w


def _drop_incomplete(missing: Mapping[str, Bools], table: Table, keep: Bools, dropped: list[str]) -> Bools:
    incomplete = np.any(list(missing.values()), axis=0)
    lost, total = int(incomplete.sum()), int(keep.sum())
    counts = sorted(((int(rows.sum()), name) for name, rows in missing.items()), key=lambda each: -each[0])
    worst = listing([f"{name!r} ({'empty' if k == total else f'{k:,}'})" for k, name in counts], 4)
    hint = ""
    if table.numeric_columns([counts[0][1]])[0] < 0:
        hint = " If 'None' or 'NA' is a level, read the file with keep_default_na=False."
    if 2 * lost > total:
        raise HierselError(
            f"Dropping incomplete rows would lose {lost:,} of {total:,}, over half. Values are missing in "
            f"{worst}. Leave those columns out, fill them, or drop the rows yourself with dropna().{hint}"
        )
    dropped.append(f"{counted(lost, 'row')} of {total:,} dropped for missing values in {worst}.")
    warn(dropped[-1] + hint)
    return keep & ~incomplete


def _read_offsets(specification: Specification, table: Table) -> tuple[tuple[Variable, ...], Floats]:
    variables, total = [], np.zeros(len(table))
    for source in specification.offsets:
        state: dict[str, State] = {}
        values = evaluate(source, table, state, specification.functions)
        if not isinstance(values, pd.Series) or values.dtype.kind not in "fb":
            raise HierselError(f"{source.label} must be one column of numbers. Convert it.")
        variables.append(Variable(source, state=state))
        total += values.to_numpy(dtype=float)
    return tuple(variables), total


@dataclass(frozen=True, eq=False)
class Blocks:
    """Every variable's columns, as rows of `values`: variable j has `starts[j]` to `starts[j + 1]`.

    `codes` are the factors' level numbers. `variables` leaves out the plain numeric columns.
    """

    values: Floats
    starts: Ints
    codes: dict[int, Ints]
    variables: dict[int, Variable]


def read_blocks(sample: Sample) -> Blocks:
    """Evaluate the predictors. Plain numeric columns, which may be very many, are copied in bulk."""
    specification, table, n = sample.specification, sample.table, len(sample)
    columns = table.numeric_columns(specification.sources)
    plain_numbers, widths = np.flatnonzero(columns >= 0), (columns >= 0).astype(np.intp)

    variables, learnt = {}, {}
    for j in np.flatnonzero(widths == 0).tolist():
        source = specification.sources[j]
        variables[j], learnt[j] = learn(source, table, specification.functions, not sample.is_resample)
        if sample.response.counts is not None and variables[j].state.keys() - {"timing"}:
            # A mean or a knot must be that of the repeated rows.
            variables[j], whole = learn(
                source, table.take(copies := sample.copies()), specification.functions, False
            )
            learnt[j] = whole[..., np.searchsorted(copies, np.arange(n))]
        widths[j] = variables[j].width
        if (source in specification.squared or j in specification.curved) and not variables[j].is_number:
            raise HierselError(
                f"{label_of(source)} is not one column of numbers, so it has no square or curve."
            )
    _check_room(sample, widths)

    starts = np.concatenate([[0], np.cumsum(widths)])
    values = np.empty((starts[-1], n))
    for piece, part, tile in table.tiles(columns[plain_numbers]):
        values[starts[plain_numbers[piece]], part] = tile
        if not -screening.MAX_MAGNITUDE <= tile.min() <= tile.max() <= screening.MAX_MAGNITUDE:
            for j, column in zip(plain_numbers[piece], tile):
                screening.check_finite(f"Column {specification.sources[j]!r}", column, table.index[part])
    codes = {j: learnt[j] for j, variable in variables.items() if variable.levels is not None}
    for j, variable in variables.items():
        values[starts[j] : starts[j + 1]] = variable.indicators(codes[j]) if j in codes else learnt[j]
    return Blocks(values, starts, codes, variables)


def _check_room(sample: Sample, widths: Ints) -> None:
    """Refuse factors, bases and forced terms whose columns would not fit, before any is made."""
    specification, n = sample.specification, len(sample)
    limit = f"the limit is {MAX_CELLS * 8 / 1e9:.1f} GB"
    if (cells := int(widths.sum() - len(widths)) * n) > MAX_CELLS:
        raise HierselError(
            f"The factors and bases would take {cells * 8 / 1e9:.1f} GB as columns, and {limit}. "
            f"Merge levels, or leave out {label_of(specification.sources[int(widths.argmax())])}."
        )
    forced = sum(math.prod(widths[list(term)].tolist()) for term in specification.forced)
    if forced > (most := min(MAX_FORCED, MAX_CELLS // n)):
        raise HierselError(
            f"The forced terms have {forced:,} columns, and with {n:,} rows the limit is {most:,}. "
            "Force fewer terms, or merge levels."
        )
    if len(specification.forced) >= sample.family.rows and not sample.is_resample:
        raise HierselError(
            f"force names {len(specification.forced):,} terms with their parents, which {n:,} rows cannot "
            "determine. Force fewer."
        )
