"""The effect of one variable, as slopes or contrasts: at some values of its partners, or on average.

An effect is the difference between two predictions for every row, each with some columns set by hand. So it
needs no algebra of its own for products, curves, or a column that several calls read.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.data.sample import Sample
from hiersel.data.table import Table
from hiersel.data.variables import Variable, code_levels, evaluate, is_factor
from hiersel.errors import HierselError, check_choice, listing, warn
from hiersel.families.classes import contrasts
from hiersel.formula.dates import as_dates, as_days, kind_of
from hiersel.formula.syntax import columns_of
from hiersel.model.coding import QUANTILES
from hiersel.model.model import Model
from hiersel.terms.marginality import Curve, variables_in

MARKS = (0.1, 0.5, 0.9)
"""The quantiles at which a partner is set. Effect plots have the same."""
FEW_VALUES = 4
"""A number with no more values than this is set at each."""
MAX_EFFECTS = 10_000
STEP = 1e-4
"""Slopes are central differences over this share of a standard deviation, which leaves eight digits."""

_OWN_COLUMNS = ("contrast", "class", "estimate", "std_error", "conf_low", "conf_high", "error_df", "p_value")


class Cell(NamedTuple):
    """One row of the table: the columns that are set, and the two values compared. A slope has none."""

    settings: dict[str, Any]
    pair: tuple[Any, Any] | None


class Change(NamedTuple):
    """The standardised variables and the offset on each side of a comparison, and the distance between."""

    standard: tuple[dict[int, Floats], ...]
    offsets: tuple[Floats, ...]
    width: Floats | float


@dataclass(frozen=True, eq=False)
class Rows:
    """A model, and the rows over which its effects are averaged, with `weights`.

    With no `table` there is one row, in which every variable is at its training mean.
    """

    model: Model
    table: Table | None
    weights: Floats

    @classmethod
    def of(cls, model: Model, sample: Sample | None, data: Any = None) -> "Rows":
        """The rows of `data` that have the model's columns, or else those of the sample."""
        if data is not None:
            table, coding = Table.of(data), model.coding
            known = [*coding.raw(variables_in(model.terms), table).values(), coding.offset(table)[None]]
            if not len(rows := np.flatnonzero(~np.isnan(np.concatenate(known)).any(axis=0))):
                raise HierselError("No row of data= has all the model's variables. Fill in their gaps.")
            return cls(model, table.take(rows), np.ones(len(rows)))
        if sample is None:
            return cls(model, None, np.ones(1))
        return cls(model, sample.table, sample.response.prior_weights)

    @cached_property
    def share(self) -> Floats:
        return self.weights / self.weights.sum()

    @cached_property
    def variables(self) -> dict[int, Variable]:
        return {j: self.model.coding.variables[j] for j in variables_in(self.model.terms)}

    def readers(self, name: str) -> list[int]:
        """The variables that change with a column, or the one that has this label."""
        return [j for j, own in self.variables.items() if name in (*columns_of(own.source), own.label)]

    def _labelled(self, name: str) -> Variable | None:
        """The variable with this label, if it is not just the column of that name."""
        return next((own for own in self.variables.values() if own.label == name != own.source), None)

    def column(self, name: str) -> pd.Series:
        """The values of a column or a call. Without rows, its levels or its quantiles stand in."""
        if (call := self._labelled(name)) and call.levels is None and call.width > 1:
            raise HierselError(f"{name} has several columns. Name the one that it is made from.")
        if self.table is None:
            j, quantiles = self.readers(name)[0], self.model.coding.quantiles
            own = self.variables[j]
            if not (call or own.source == name or (own.levels is None and own.width > 1 and j in quantiles)):
                raise _needs_rows()
            if own.levels is not None:
                return pd.Series(pd.Categorical(own.levels, own.levels))
            return pd.Series(as_dates(quantiles[j]) if own.timing in ("date", "time") else quantiles[j])
        values = evaluate(
            call.source if call else name, self.table, call.state if call else {}, self.model.coding.functions
        )
        if not isinstance(values, pd.Series):
            raise HierselError(f"{name} is a block of several columns, so it cannot be set to one value.")
        return values

    def levels(self, name: str) -> list[Any] | None:
        """The values of a column that is a factor, has two values, or enters the model only as a factor."""
        column, own = self.column(name), [self.variables[j] for j in self.readers(name)]
        if len(own) == 1 and own[0].levels is not None and name in (own[0].source, own[0].label):
            return list(own[0].levels)
        if kind_of(column):
            return None
        if column.dtype == bool:
            return [False, True]
        count = column.nunique()
        is_factored = bool(own) and all(count <= len(each.levels or ()) for each in own)
        return list(code_levels(column)[1]) if is_factor(column) or count <= 2 or is_factored else None

    def marks(self, name: str) -> list[Any]:
        """The values at which a partner is set."""
        if (levels := self.levels(name)) is not None:
            return levels
        column = self.column(name).reset_index(drop=True)
        if self.table is None:
            return column.iloc[[QUANTILES.index(mark) for mark in MARKS]].unique().tolist()
        column = column.iloc[as_days(column).dropna().sort_values().index]
        if column.nunique() > FEW_VALUES:
            total = np.cumsum(self.weights[column.index])
            column = column.iloc[np.searchsorted(total, np.multiply(MARKS, total[-1]) * (1 - 1e-12))]
        return column.unique().tolist()

    @cached_property
    def _standard(self) -> dict[int, Floats]:
        coding = self.model.coding
        if self.table is None:
            return {j: np.zeros((coding.bases[j,].rank, 1)) for j in self.variables}
        return coding.standard(self.variables, self.table)

    def _replay(self, variable: Variable, settings: Mapping[str, Any]) -> Floats:
        """A variable's raw columns, with one row if all that it reads is set to single values."""
        if variable.label in settings and variable.label != variable.source:
            timing = {key: value for key, value in variable.state.items() if key == "timing"}
            variable = Variable(variable.label, variable.width, variable.levels, timing)
        columns = {
            name: settings[name] if name in settings else self.column(name)
            for name in columns_of(variable.source)
        }
        return variable.replay(Table.of(columns), self.model.coding.functions)

    def _with(self, settings: Mapping[str, Any]) -> tuple[dict[int, Floats], Floats]:
        coding, n, standard = self.model.coding, len(self.weights), dict(self._standard)
        for j in {j for name in settings for j in self.readers(name)}:
            block = coding.bases[j,].apply(self._replay(self.variables[j], settings))
            standard[j] = np.broadcast_to(block, (len(block), n))
        offsets = () if self.table is None else coding.offsets
        return standard, sum((self._replay(each, settings)[0] for each in offsets), np.zeros(n))

    def change(self, name: str, cell: Cell) -> Change:
        pair = cell.pair
        width: Floats | float = 1.0
        if pair is None:
            days = as_days(self.column(name)).to_numpy()
            at: Floats = np.asarray(
                as_days(pd.Series([cell.settings[name]])) if name in cell.settings else days, float
            )
            if self.table is None and name not in cell.settings:
                at = self.model.coding.bases[self.readers(name)[0],].centre
            step: Floats = np.full(len(at), np.std(days) or 1.0)
            if any(
                name not in (self.variables[j].source, self.variables[j].label) for j in self.readers(name)
            ):
                # A call such as log bends ever faster towards zero.
                step = np.clip(np.abs(at), np.abs(days[days != 0]).min(initial=step[0]), step)
            pair = at + STEP * step, at - STEP * step
            width = pair[0] - pair[1]
            pair = (pair[0].item(), pair[1].item()) if len(at) == 1 else pair
        standard, offsets = zip(*(self._with(cell.settings | {name: value}) for value in pair))
        return Change(standard, offsets, width)

    def effect(self, change: Change, scale: str) -> Floats:
        """The effect in each row, as (1, n), or else for each class or for its log odds against the first."""
        model = self.model if scale == "response" else replace(self.model, intercept=0.0)
        high, low = (
            model.estimable_link(standard, len(offset)) + offset
            for standard, offset in zip(change.standard, change.offsets)
        )
        if scale == "response":
            return np.atleast_2d(model.mean(high) - model.mean(low)) / change.width
        return log_odds(model) @ np.atleast_2d(high - low) / change.width


@dataclass(frozen=True, eq=False)
class Question:
    """A checked call of `effects`."""

    variable: str
    cells: Sequence[Cell]
    scale: str

    @classmethod
    def of(cls, rows: Rows, variable: Any, by: Any, at: Any, versus: Any, scale: str) -> "Question":
        family = rows.model.family
        has_mean = "survival" not in family.predictions
        check_choice("scale", scale, ["link", *["ratio"] * bool(family.ratio), *["response"] * has_mean])
        if not isinstance(variable, str) or not rows.readers(variable):
            raise _not_in_model(rows, variable)
        grid = _grid(rows, variable, by, at, scale)
        pairs: Sequence[tuple[Any, Any] | None] = [None]
        if (levels := rows.levels(variable)) is not None or versus is not None:
            if levels is None and variable not in grid:
                raise HierselError(
                    f"versus= needs the values to compare with it. Give them as at={{{variable!r}: [...]}}."
                )
            reference = levels[0] if levels and versus is None else _checked(rows, variable, [versus])[0]
            values = grid.pop(variable, levels or [])
            if not (pairs := [(value, reference) for value in values if value != reference]):
                raise HierselError(f"{variable} = {reference!r} is the reference. Ask for another value.")
        else:
            _check_smooth(rows, variable)
        if (count := len(pairs) * math.prod(map(len, grid.values()))) > MAX_EFFECTS:
            raise HierselError(f"That is {count:,} effects, and the limit is {MAX_EFFECTS:,}. Ask for fewer.")
        if rows.table is None and (scale == "response" or not _is_linear(rows, variable, grid, pairs)):
            raise _needs_rows()
        cells = [
            Cell(dict(zip(grid, each)), pair) for each in itertools.product(*grid.values()) for pair in pairs
        ]
        return cls(variable, cells, scale)

    def changes(self, rows: Rows) -> Iterator[Change]:
        return (rows.change(self.variable, cell) for cell in self.cells)

    def table(self, columns: Mapping[str, Floats], classes: Sequence[Any] | None) -> pd.DataFrame:
        """`columns` have a value for each cell, or for each of the last few classes within each cell."""
        sign = "/" if self.scale == "ratio" else "-"
        table = pd.DataFrame([cell.settings for cell in self.cells])
        table = table.rename(columns={name: f"`{name}`" for name in _OWN_COLUMNS})
        table["contrast"] = [
            f" {sign} ".join(map(_operand, pair)) if pair else "slope" for _, pair in self.cells
        ]
        if (each := columns["estimate"].size // len(table)) > 1:
            table = table.loc[table.index.repeat(each)].reset_index(drop=True)
            table["class"] = list(classes or ())[-each:] * len(self.cells)
        for name, values in columns.items():
            is_ratio = self.scale == "ratio" and name in ("estimate", "conf_low", "conf_high")
            table[name] = as_ratio(values.ravel()) if is_ratio else values.ravel()
        return table


def _operand(value: Any) -> str:
    return f"({value})" if str(value).startswith("-") else str(value)


def log_odds(model: Model) -> Floats:
    """The map from the linear predictors to those that are reported, as `Model.parts` has them."""
    if not model.family.has_parts:
        return np.eye(1)
    logits = contrasts(len(model.ancillary) + 1)
    return logits[1:] - logits[0]


def as_ratio(logs: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.exp(logs)


def effects(
    model: Model,
    sample: Sample | None,
    variable: str,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    *,
    versus: Any = None,
    scale: str = "link",
    data: Any = None,
    classes: Sequence[Any] | None = None,
) -> pd.DataFrame:
    """`Fit.effects` for any model. `sample` has its training rows, if they are at hand."""
    rows = Rows.of(model, sample, data)
    question = Question.of(rows, variable, by, at, versus, scale)
    estimates = [rows.effect(change, scale) @ rows.share for change in question.changes(rows)]
    return question.table({"estimate": np.array(estimates)}, classes)


def partners(by: Any, at: Any) -> list[str]:
    """The names in `by` and then those in `at`."""
    names = [] if by is None else [by] if isinstance(by, str) else by
    if not (pd.api.types.is_list_like(names) and all(isinstance(name, str) for name in names)):
        raise HierselError(f"by must be a column's name or a list of them, not {by!r}.")
    if not isinstance(at, Mapping | None) or not all(isinstance(name, str) for name in at or ()):
        raise HierselError(f"at must give the values of each column, as in {{'age': [40, 60]}}, not {at!r}.")
    return list(dict.fromkeys([*names, *(at or ())]))


def _grid(rows: Rows, variable: str, by: Any, at: Any, scale: str) -> dict[str, list[Any]]:
    grid, exposures = {}, [name for each in rows.model.coding.offsets for name in columns_of(each.source)]
    for name in partners(by, at):
        if not rows.readers(name):
            if rows.table is None:
                raise _not_in_model(rows, name)
            rows.table.require([name])
        if name not in (variable, *exposures) and not any(
            j in term and (scale == "response" or not set(term).isdisjoint(rows.readers(variable)))
            for j in rows.readers(name)
            for term in rows.model.terms
        ):
            warn(
                f"This model has no product of {variable} and {name}, so the effect is the same at each "
                f"value of {name}. To estimate it at each, force that product."
            )
        grid[name] = _checked(rows, name, at[name]) if name in (at or ()) else rows.marks(name)
    return grid


def _checked(rows: Rows, name: str, given: Any) -> list[Any]:
    """Values that the column can have."""
    values, column = list(given) if pd.api.types.is_list_like(given) else [given], rows.column(name)
    levels = rows.levels(name)
    if levels is not None and (
        is_factor(column) or any(rows.variables[j].levels for j in rows.readers(name))
    ):
        if not values or any(value not in levels for value in values):
            raise HierselError(
                f"{name} cannot be {given!r}. Its levels are {listing(list(map(repr, levels)))}."
            )
        return [levels[levels.index(value)] for value in values]
    are_numbers = all(isinstance(value, Real | np.bool_) and math.isfinite(value) for value in values)
    if not values or not (are_numbers or (kind_of(column) and kind_of(pd.Series(values)))):
        raise HierselError(f"{name} cannot be {given!r}. Give {'dates' if kind_of(column) else 'numbers'}.")
    return values


def _check_smooth(rows: Rows, name: str) -> None:
    """Refuse the slope of a number that is cut into steps."""
    for own in (rows.variables[j] for j in rows.readers(name)):
        if own.levels is not None or (own.is_number and rows.column(own.label).nunique() <= 2):
            raise HierselError(
                f"{name} enters through the steps of {own.label}, so it has no slope. Ask for the effect of "
                f"{own.label!r}, or compare values with at= and versus=."
            )


def _is_linear(rows: Rows, name: str, grid: Mapping[str, Any], pairs: Sequence[Any]) -> bool:
    """Whether the effect is linear in what is not set, so that its average is its value at the means."""
    own, fixed = rows.readers(name), {j for each in grid for j in rows.readers(each)}
    is_set = pairs[0] is not None or name in grid
    if not is_set and (
        len(own) > 1 or name not in (rows.variables[own[0]].source, rows.variables[own[0]].label)
    ):
        return False
    fixed |= set(own if is_set else ())
    return all(
        sum(j not in fixed for j in term) <= 1 + (not is_set and not isinstance(term, Curve))
        for term in rows.model.terms
        if not set(term).isdisjoint(own)
    )


def _needs_rows() -> HierselError:
    return HierselError(
        "This effect is an average over rows, which a saved model does not hold. Give them as data=."
    )


def _not_in_model(rows: Rows, name: Any) -> HierselError:
    names = list(dict.fromkeys(each for own in rows.variables.values() for each in columns_of(own.source)))
    known = listing(get_close_matches(str(name), names, n=len(names) + 1, cutoff=0)) or "none"
    return HierselError(
        f"{name!r} is not a variable of this model, which has {known}. To keep one in whatever the "
        "selection, name it in force=."
    )
