"""One variable of a formula: what it learnt from the training rows, and its columns on any rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Bools, Floats, Ints
from hiersel.data import screening
from hiersel.data.frames import plain
from hiersel.data.table import Table
from hiersel.errors import HierselError, listing
from hiersel.families.response import Level
from hiersel.formula.dates import R_CODE, as_days, kind_of
from hiersel.formula.expressions import Functions
from hiersel.formula.gaps import is_missing, with_gaps
from hiersel.formula.spelling import spell_value
from hiersel.formula.syntax import Source, columns_of, label_of
from hiersel.formula.transforms import State, Survival, as_factor


def evaluate(source: Source, table: Table, state: dict[str, State], functions: Functions) -> Any:
    """The value on the table's rows: a plain Series, a matrix, or a `Survival`."""
    if isinstance(source, str):
        return table.column(source)
    columns = {name: _argument(table, name) for name in source.columns}
    try:
        value = source.evaluate(columns, state, functions)
    except HierselError:
        for name, column in columns.items():  # the likeliest cause has a better message of its own
            if column.dtype == object:
                screening.check_not_numbers(name, pd.Series(column).dropna().unique().tolist(), "")
        raise
    if isinstance(value, Survival):
        return value
    if getattr(value, "shape", ())[:1] != (len(table),) or value.ndim > 2:
        raise HierselError(f"{source.label} does not give one value for each row. Correct the call.")
    if np.ndim(value) == 2 and np.asarray(value).dtype.kind not in "fiub":
        raise HierselError(f"{source.label} gives several columns that are not numbers. Correct the call.")
    if np.ndim(value) == 2:
        return np.asarray(value, dtype=float)
    return plain(pd.Series(value).reset_index(drop=True))


def _argument(table: Table, name: str) -> Any:
    """A column for a call. Its type is that of its observed values, so true and false stay logical."""
    column = table.column(name)
    if column.dtype.kind != "f" or column.ndim == 2 or (observed := ~is_missing(column)).all():
        return column
    return with_gaps(table.take(np.flatnonzero(observed)).column(name), observed)


def _gaps(source: Source, table: Table, values: Any) -> Bools:
    """A value that is missing though its columns are not, such as log(−1), is a fault and not a gap."""
    absent = is_missing(values)
    return absent & ~table.complete(columns_of(source)) if absent.any() else absent


def gaps(source: Source, table: Table, functions: Functions) -> Bools:
    """The rows on which a variable has no value. A call such as is.na(x) has one where its column has not."""
    incomplete = ~table.complete(columns_of(source))
    if isinstance(source, str) or not incomplete.any():
        return incomplete
    values = evaluate(source, table, {}, functions)
    parts = values.parts if isinstance(values, Survival) else [values]
    return incomplete & np.any([is_missing(part) for part in parts], axis=0)


def is_factor(values: Any) -> bool:
    return isinstance(values, pd.Series) and values.dtype.kind == "O"


def _plain_level(level: Any) -> Level:
    if isinstance(level, float):
        return int(level) if level.is_integer() else level
    return level if isinstance(level, (str, int)) else str(level)


def code_levels(values: pd.Series) -> tuple[Ints, tuple[Level, ...]]:
    """The levels that occur, in order, and each row's position among them (−1 if it is missing)."""
    factor = as_factor(values)
    occurs = np.bincount(factor.codes + 1, minlength=len(factor.categories) + 1)[1:] > 0
    levels = tuple(map(_plain_level, factor.categories[occurs].tolist()))
    return np.append(np.cumsum(occurs) - 1, -1)[factor.codes], levels


def code_every_row(label: str, values: pd.Series, index: pd.Index) -> tuple[Ints, tuple[Level, ...]]:
    """As `code_levels`, but a row without a level, or with an infinite one, is refused."""
    codes, levels = code_levels(values)
    faults = [level if isinstance(level, float) else 0.0 for level in levels]
    screening.check_finite(label, np.array([*faults, np.nan])[codes], index)
    return codes, levels


@dataclass(frozen=True, eq=False)
class Variable:
    """A number (one column), a factor (an indicator for each level but the first) or a basis.

    `state` has what each of its calls learnt, and the `timing` of a variable that comes from dates.
    """

    source: Source
    width: int = 1
    levels: tuple[Level, ...] | None = None
    state: dict[str, State] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return label_of(self.source)

    @property
    def timing(self) -> str | None:
        """The kind of its days: "date", "time" or "duration". A basis has that of its one column."""
        return self.state.get("timing", {}).get("kind")

    @property
    def r_code(self) -> str:
        code = self.label if isinstance(self.source, str) else self.source.r_code
        return R_CODE.get(self.timing or "", "{}").format(code) if self.is_number else code

    @property
    def is_number(self) -> bool:
        return self.levels is None and self.width == 1

    @property
    def column_names(self) -> list[str]:
        """As statsmodels names them: `age`, `race[T.black]`, `bs(age, 4)[1]`."""
        if self.levels is not None:
            return [f"{self.label}[T.{level}]" for level in self.levels[1:]]
        return [self.label] if self.width == 1 else [f"{self.label}[{k + 1}]" for k in range(self.width)]

    @property
    def column_code(self) -> list[str]:
        """R code for each column."""
        if self.levels is not None:
            return list(map(self.level_code, range(1, len(self.levels))))
        return [self.r_code] if self.width == 1 else [f"{self.r_code}[, {k + 1}]" for k in range(self.width)]

    def level_code(self, k: int) -> str:
        return f"({self.r_code} == {spell_value((self.levels or ())[k])})"

    def indicators(self, codes: Ints) -> Bools:
        return codes == np.arange(1, self.width + 1)[:, None]

    def replay(
        self, table: Table, functions: Functions, unseen: Floats | None = None, fills: bool = True
    ) -> Floats:
        """Its columns on new rows, as (width, n), with NaN where a value is missing.

        A level that training never saw is refused, unless `unseen` gives the values to use for it and,
        if it `fills`, for a gap.
        """
        table.require(columns_of(self.source))
        block = np.full((self.width, len(table)), np.nan if unseen is None or not fills else unseen[:, None])
        try:
            values = evaluate(self.source, table, self.state, functions)
        except HierselError:
            if table.complete(columns_of(self.source)).any():
                raise
            return block  # a column without values has no type, and some calls need one
        if not (absent := _gaps(self.source, table, values)).all():
            values, rows = values[~absent], table.take(np.flatnonzero(~absent))
            known = self._numbers(values, rows) if self.levels is None else self._factor(values, unseen)
            block[:, ~absent] = known
        return block

    def codes(self, table: Table, functions: Functions) -> Ints:
        """The position of each row's level on new rows, or −1 for a gap. An unseen level is refused."""
        table.require(columns_of(self.source))
        codes, found = code_levels(pd.Series(evaluate(self.source, table, self.state, functions)))
        position = {level: i for i, level in enumerate(self.levels or ())}
        if new := [level for level in found if level not in position]:
            raise HierselError(f"{self.label} is {new[0]!r}, which no training row was. Drop such rows.")
        return np.array([*map(position.get, found), -1])[codes]

    def _numbers(self, values: Any, table: Table) -> Floats:
        if self.timing and values.dtype.kind not in "fb":
            if (kind := kind_of(values)) is None or (kind == "duration") != (self.timing == "duration"):
                raise HierselError(
                    f"{self.label} was a {self.timing} when the model was fitted, but now holds values that "
                    f"cannot all be read as one. Its first is {str(values.iloc[0])!r}. Convert it."
                )
            values = as_days(values)
        if values.dtype.kind not in "fb":
            raise HierselError(
                f"{self.label} was numeric when the model was fitted, but now holds {values.iloc[0]!r}. "
                "Convert it to numbers."
            )
        block = np.atleast_2d(np.asarray(values, dtype=float).T)
        if len(block) != self.width:
            raise HierselError(f"{self.label} had {self.width} columns in the fit, and now has {len(block)}.")
        screening.check_finite(self.label, block, table.index)
        return block

    def _factor(self, values: Any, unseen: Floats | None) -> Floats:
        position = {level: i for i, level in enumerate(self.levels or ())}
        codes, found = code_levels(pd.Series(values))
        new = [level for level in found if level not in position]
        if (new or codes.min() < 0) and unseen is None:
            was_text = any(isinstance(level, str) for level in position)
            known = listing([repr(level) for level in position])
            if new and was_text and not is_factor(values):
                raise HierselError(
                    f"{self.label} was a factor with levels {known} when the model was fitted, but now holds "
                    f"numbers such as {new[0]!r}. Give it the same labels."
                )
            what = f"the level {new[0]!r}" if new else "a value"
            raise HierselError(
                f"{self.label} has {what}, which the model was not fitted on. It knows {known}. "
                "Recode or drop those rows, or take them at the average with predict(unseen='average')."
            )
        codes = np.array([*(position.get(level, -1) for level in found), -1])[codes]
        block = self.indicators(codes).astype(float)
        if unseen is not None:
            block[:, codes < 0] = unseen[:, None]
        return block


def clean_numbers(variables: Mapping[int, Variable], table: Table) -> dict[int, Floats]:
    """Those variables that are columns of numbers with nothing to fill or refuse. They are read in bulk."""
    numbers = [j for j, variable in variables.items() if variable.is_number]
    columns = table.numeric_columns([variables[j].source for j in numbers])
    numbers, values = list(compress(numbers, columns >= 0)), np.empty((int(np.sum(columns >= 0)), len(table)))
    for piece, part, tile in table.tiles(columns[columns >= 0]):
        values[piece, part] = tile
    is_clean = np.abs(values).max(axis=1, initial=0) <= screening.MAX_MAGNITUDE
    return dict(compress(zip(numbers, values[:, None]), is_clean))


def learn(
    source: Source, table: Table, functions: Functions, check: bool, state: dict[str, State] | None = None
) -> tuple[Variable, Any]:
    """A variable from its training rows, with its values: a factor's codes, or a (width, n) block.

    Where it has `gaps`, the code is −1 and the block NaN.
    `check` is off for a resample of rows that were checked as a whole. `state` is what it has already learnt.
    """
    label, state = label_of(source), state or {}
    values = evaluate(source, table, state, functions)
    if isinstance(values, Survival):
        raise HierselError(f"{label} is a response. Put it on the left of ~.")
    if values.dtype.kind == "c":
        raise HierselError(f"{label} holds complex numbers. Use its real and imaginary parts as columns.")
    if check and not isinstance(source, str) and not source.is_listed:
        _check_row_by_row(source, table, state, functions, values)
    absent = _gaps(source, table, values)
    if not is_factor(days := as_days(values)):
        block = np.where(absent, np.nan, np.atleast_2d(np.asarray(days, dtype=float).T))
        screening.check_finite(label, np.where(absent, 0, block), table.index)
        if timing := kind_of(values) or _timing_behind(source, table, len(block)):
            state["timing"] = {"kind": timing}
        return Variable(source, len(block), None, state), block
    codes = np.full(len(table), -1)
    codes[~absent], levels = code_every_row(label, values[~absent], table.index[~absent])
    if check:
        declared, name = (
            isinstance(values.dtype, pd.CategoricalDtype),
            source if isinstance(source, str) else label,
        )
        is_call = not isinstance(source, str) or source in table.origins
        if not (declared and is_call):
            texts = screening.texts_to_check(levels, int(np.sum(~absent)), declared)
            screening.check_not_numbers(name, texts, f", or write factor({label})")
        if not isinstance(source, str) and (fault := screening.find_fault(label, values, is_call=True)):
            raise HierselError(fault.refusal)
        screening.check_levels(label, levels)
    return Variable(source, max(len(levels) - 1, 1), levels, state), codes


def _timing_behind(source: Source, table: Table, width: int) -> str | None:
    """A basis has the kind of its one column. Arithmetic on dates gives what R takes for a duration."""
    if isinstance(source, str) or (width > 1 and len(source.columns) > 1):
        return None
    kinds = [kind for name in source.columns if (kind := kind_of(table.column(name)))]
    if kinds and width > 1:
        return kinds[0]
    return "duration" if kinds and source.label.startswith("I(") else None


def _check_row_by_row(
    source: Source, table: Table, state: dict[str, State], functions: Functions, values: Any
) -> None:
    """Refuse a function such as a rank, whose value for a row would change with the rows around it."""
    rows = np.arange(len(table))[len(table) // 2 :]
    again, before = np.asarray(evaluate(source, table.take(rows), state, functions)), np.asarray(values)[rows]
    if np.array_equal(absent := pd.isna(before), pd.isna(again)):
        again, before = again[~absent], before[~absent]
    numeric = {again.dtype.kind, before.dtype.kind} <= {"f", "b"} and again.shape == before.shape
    if not (
        np.allclose(again, before, rtol=1e-9, atol=0, equal_nan=True)
        if numeric
        else np.array_equal(again, before)
    ):
        raise HierselError(
            f"The value of {label_of(source)} in one row depends on the other rows, so predictions for new "
            "rows would be wrong. Add it to the data as a column."
        )
