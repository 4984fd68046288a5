"""The values of a variable at which its effect is drawn."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from hiersel.arrays import Floats
from hiersel.data.table import Table
from hiersel.errors import HierselError
from hiersel.formula.dates import as_dates
from hiersel.formula.syntax import columns_of
from hiersel.model.coding import QUANTILES, Coding

GRID = 41


def describe(coding: Coding, j: int) -> dict[str, Any]:
    """A variable's labels and settings, as plain values.

    `slices` are the values at which it gets a line of its own, each with its raw columns there. `sweep` gives
    the columns along its range, to be interpolated, and the `bulk` where 80% of the rows lie. Without a sweep
    the slices serve as its axis. A sweep of `dates` runs over days since 1970-01-01.
    """
    variable, basis = coding.variables[j], coding.bases[j,]
    entry = {
        "label": variable.label,
        "axis": variable.label,
        "shiftable": variable.is_number,
        "columns": variable.column_names,
        "centre": basis.centre.tolist(),
        "sweep": None,
    }
    if variable.levels is not None:
        columns = variable.indicators(np.arange(len(variable.levels))).astype(int)
        shares = [1 - basis.centre.sum(), *basis.centre]
        return entry | {"slices": _slices(list(map(str, variable.levels)), columns, shares)}
    if j in coding.quantiles:
        with suppress(HierselError):  # a basis need not be defined between the values that occur
            return entry | _along_range(coding, j)
    spreads = basis.spreads
    columns = basis.centre[:, None] + np.diag(np.append(0, spreads))[1:]
    labels = ["means", *(f"column {k + 1} + 1 s.d." for k in range(variable.width))]
    return entry | {"slices": _slices(labels, columns)}


def _along_range(coding: Coding, j: int) -> dict[str, Any]:
    variable, at = coding.variables[j], dict(zip(QUANTILES, coding.quantiles[j].tolist()))
    marks = _rounded([at[0.1], at[0.5], at[0.9]], at[0.9] - at[0.1] or at[1] - at[0], 2)
    if len(marks) == 1:
        marks = _rounded([at[0], at[0.5], at[1]], at[1] - at[0], 2)
    bulk = [at[0.1], at[0.9]] if len(set(at.values())) > 2 and at[0.1] < at[0.9] else None
    ends = _rounded([at[0], at[1]], at[1] - at[0], 6)
    if variable.is_number:
        axis, grid, columns = variable.label, ends, np.array([ends + marks])
    else:
        [axis], grid = columns_of(variable.source), np.linspace(ends[0], ends[-1], GRID).tolist()
        columns = variable.replay(Table.of({axis: grid + marks}), coding.functions)
    dates = variable.timing in ("date", "time")
    labels = _spell_dates(marks) if dates else [f"{mark:.15g}" for mark in marks]
    return {
        "axis": axis,
        "sweep": {
            "values": grid,
            "bulk": bulk,
            "dates": dates,
            "columns": columns[:, : len(grid)].T.tolist(),
        },
        "slices": _slices(labels, columns[:, len(grid) :]),
    }


def _spell_dates(days: list[float]) -> list[str]:
    """In ISO 8601, to the day if they are whole days, and otherwise as finely as tells them apart."""
    times = [str(time).replace("T", " ") for time in as_dates(days)]
    lengths = (16, 19) if any(day % 1 for day in days) else (10,)
    length = next((k for k in lengths if len({time[:k] for time in times}) == len(times)), None)
    return [time[:length] for time in times]


def is_dated(coding: Coding, axis: str) -> bool:
    """Whether the axis of that name runs over dates."""
    entries = (describe(coding, j) for j, variable in coding.variables.items() if variable.timing)
    return any(entry["axis"] == axis and entry["sweep"] and entry["sweep"]["dates"] for entry in entries)


def _rounded(values: list[float], spread: float, digits: int) -> list[float]:
    """The distinct values, with as many digits as show their spread. Adding zero turns −0 into 0."""
    decimals = digits - math.floor(math.log10(spread))
    return sorted({round(value, decimals) + 0.0 for value in values})


def _slices(labels: list[str], columns: Floats, shares: list[float] | None = None) -> list[dict[str, Any]]:
    return [
        {"label": label, "columns": own, "share": round(float(share), 4)}
        for label, own, share in zip(labels, columns.T.tolist(), shares or [1] * len(labels))
    ]
