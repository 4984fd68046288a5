"""The rows that a fit uses, with their response, weights and offset."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Bools, Floats, Ints
from hiersel.data import screening
from hiersel.data.frames import plain
from hiersel.data.grouping import read_groups
from hiersel.data.observed import ResponseValues
from hiersel.data.table import Table
from hiersel.data.variables import Variable, code_levels, evaluate, gaps
from hiersel.errors import HierselError, check_choice, counted, listing, warn
from hiersel.families.base import MIN_ROWS, Family
from hiersel.families.response import Response
from hiersel.formula.specification import Specification
from hiersel.formula.syntax import label_of
from hiersel.formula.transforms import State
from hiersel.terms.marginality import variables_in

MAX_COPIES = 2 * 10**7

_LEVEL_HINT = " If 'None' or 'NA' is a level, read the file with keep_default_na=False."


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


def draw_sample(
    specification: Specification,
    table: Table,
    family: type[Family],
    options: Mapping[str, Any],
    drops: bool = False,
) -> Sample:
    """Settle which rows are used, and read their response.

    If it `drops`, a row needs every column of the formula. Otherwise it needs what every model has.
    """
    if specification.response is None:
        raise HierselError("The formula has no response. Write it as 'y ~ ...'.")
    weights, counts = options.get("weights"), options.get("counts")
    labels = _group_labels(specification, table, options.get("groups"))
    w, repeats = _read_weights("weights", weights, table), _read_weights("counts", counts, table)
    forced = [specification.sources[j] for j in variables_in(specification.forced)]
    stratifier = specification.specials.get("strata")
    if stratifier is not None and "survival" not in family.predictions:
        raise HierselError(
            f"{stratifier.label} is for Cox models. Add its columns as factors, and force them in."
        )
    missing = (
        table.missing(specification.columns)
        if drops
        else {
            source if isinstance(source, str) else source.label: gaps(source, table, specification.functions)
            for source in (
                specification.response,
                *specification.offsets,
                *forced,
                *filter(None, [stratifier]),
            )
        }
    )
    for option, given, values in (("weights", weights, w), ("counts", counts, repeats)):
        missing[given if isinstance(given, str) else option] = np.isnan(values)
    dropped = []
    keep = (w != 0) & (repeats != 0)
    if not w.all():
        dropped.append(f"{counted(int(np.sum(w == 0)), 'row')} of zero weight left out.")
    learning = None
    if missing := {name: rows & keep for name, rows in missing.items() if (rows & keep).any()}:
        learning = None if drops else table.places[keep]
        keep = _drop_incomplete(missing, table, keep, dropped, drops)

    if not drops:
        _check_lost_levels(specification, table)

    functions, label = specification.functions, label_of(specification.response)
    while True:  # a second time only if some rows turn out to carry no information
        if repeats[keep].sum() < MIN_ROWS:
            few = f"The data has {counted(int(keep.sum()), 'usable row')}. At least {MIN_ROWS} are needed."
            raise HierselError(" ".join([few, *dropped]))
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
    if labels is not None:
        response = replace(response, groups=read_groups(labels[keep], rows.index))
    strata, response = None, replace(response, **_family_options(family, options))
    if stratifier is not None:
        codes, levels = code_levels(evaluate(stratifier, rows, {}, functions))
        strata, response = (
            Variable(stratifier, max(len(levels) - 1, 1), levels),
            replace(response, strata=codes),
        )
    sample = Sample(specification, rows, family(response), offsets, tuple(dropped), learning, strata=strata)
    sample.family.check(label)
    has_own_scale = family.is_quadratic or family.least_dispersion == 0
    if not has_own_scale and response.weights.max() > 1 and not np.any(response.weights % 1):
        warn(
            "The weights are whole numbers, and are taken as relative, as a survey's are. If each says how "
            "many times its row was observed, give them as counts=."
        )
    return sample


def _family_options(family: type[Family], options: Mapping[str, Any]) -> dict[str, Any]:
    power, ties = options.get("power", Response.power), options.get("ties", Response.ties)
    check_choice("ties", ties, ("efron", "breslow"))
    if not (isinstance(power, Real) and 1 < float(power) < 2):
        raise HierselError(
            f"power={power!r} is not available. Give a number between 1 and 2. Those two are "
            "family='poisson' "
            "and family='gamma'."
        )
    for option, value, owner in (("power", power, "tweedie"), ("ties", ties, "cox")):
        if value != getattr(Response, option) and family.name != owner:
            raise HierselError(
                f"{option}= is an option of family={owner!r}. Leave it out, or use that family."
            )
    return {"power": float(power), "ties": ties}


def _group_labels(specification: Specification, table: Table, groups: Any) -> pd.Series | None:
    if (call := specification.specials.get("cluster")) is None:
        return None if groups is None else read_vector("groups", groups, table)
    if groups is not None:
        raise HierselError(f"{call.label} in the formula means groups=. Give one of the two.")
    return pd.Series(evaluate(call, table, {}, specification.functions))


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


def _check_lost_levels(specification: Specification, table: Table) -> None:
    """A text column of one value and gaps is constant where it is observed, so its effect would go unseen."""
    lone = [
        repr(name)
        for name, values in table.others.items()
        if isinstance(values, pd.Series) and values.hasnans and values.nunique() == 1
        if name in specification.columns
    ]
    if lone:
        warn(f"Nothing can be learnt from {listing(lone)}: one value, and otherwise gaps.{_LEVEL_HINT}")


def _drop_incomplete(
    missing: Mapping[str, Bools], table: Table, keep: Bools, dropped: list[str], is_wary: bool
) -> Bools:
    incomplete = np.any(list(missing.values()), axis=0)
    lost, total = int(incomplete.sum()), int(keep.sum())
    counts = sorted(((int(rows.sum()), name) for name, rows in missing.items()), key=lambda each: -each[0])
    worst = listing([f"{name!r} ({'empty' if k == total else f'{k:,}'})" for k, name in counts], 4)
    hint = _LEVEL_HINT if table.numeric_columns([counts[0][1]])[0] < 0 else ""
    if is_wary and 2 * lost > total:
        raise HierselError(
            f"Dropping incomplete rows would lose {lost:,} of {total:,}, over half. Values are missing in "
            f"{worst}. Use missing='available', or leave those columns out.{hint}"
        )
    dropped.append(f"{counted(lost, 'row')} of {total:,} dropped for missing values in {worst}.")
    if is_wary:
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
