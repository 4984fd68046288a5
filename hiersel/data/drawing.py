"""Which rows a fit uses, and their response, weights, offset, groups and strata."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Bools, Floats
from hiersel.data import screening
from hiersel.data.grouping import read_groups
from hiersel.data.observed import ResponseValues
from hiersel.data.sample import Sample, read_vector
from hiersel.data.table import Table
from hiersel.data.variables import Variable, code_levels, evaluate, gaps
from hiersel.errors import HierselError, check_choice, counted, listing, warn
from hiersel.families.base import MIN_ROWS, Family
from hiersel.families.response import Response
from hiersel.formula.specification import Specification
from hiersel.formula.syntax import label_of
from hiersel.formula.transforms import State
from hiersel.terms.marginality import variables_in

_LEVEL_HINT = " If 'None' or 'NA' is a level, read the file with keep_default_na=False."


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
    used = set(specification.columns) if table.others else set()
    lone = [
        repr(name)
        for name, values in table.others.items()
        if name in used and isinstance(values, pd.Series) and values.hasnans and values.nunique() == 1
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
