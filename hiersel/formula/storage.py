"""A data frame's own arrays, read where they lie.

This is the one place that looks inside pandas. A frame from `read_csv` keeps each column in an array of its
own, and every public way to slice such a frame costs several times more than copying its numbers.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Storage:
    """Column j is row `row_of[j]` of `arrays[array_of[j]]`, or all of it if that has one dimension."""

    arrays: list[Any]
    array_of: Ints
    row_of: Ints
    is_number: Bools

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Storage":
        manager = frame._mgr
        arrays = [block.values for block in manager.blocks]
        is_number = np.array([array.dtype.kind in "fiub" for array in arrays], dtype=bool)
        return cls(arrays, manager.blknos, manager.blklocs, is_number[manager.blknos])

    def column(self, j: int) -> Any:
        array = self.arrays[self.array_of[j]]
        values = array[self.row_of[j]] if array.ndim == 2 else array
        if isinstance(values, np.ndarray):  # a formula may call the analyst's functions on it
            values = values.view()
            values.flags.writeable = False
        return values

    def runs(self, columns: Ints) -> list[Any]:
        """Views of the columns, as few as their places allow."""
        arrays, rows = self.array_of[columns], self.row_of[columns]
        breaks = np.flatnonzero((arrays[1:] != arrays[:-1]) | (rows[1:] != rows[:-1] + 1)) + 1
        starts = [0, *breaks.tolist()]
        return [
            array[row : row + stop - start] if (array := self.arrays[number]).ndim == 2 else array
            for number, row, start, stop in zip(
                arrays[starts].tolist(), rows[starts].tolist(), starts, [*starts[1:], len(columns)]
            )
        ]


def as_floats(values: Any) -> Floats:
    """A numpy or pandas array of numbers as floats, with NaN for a missing value."""
    if isinstance(values, np.ndarray):
        return values.astype(float, copy=False)
    return np.asarray(values.to_numpy(dtype=float, na_value=np.nan))


def read_runs(runs: list[Any], rows: slice | Ints) -> Floats:
    """Some rows of the data, as a matrix with a row for each column of the runs."""
    parts = [run[:, rows] if run.ndim == 2 else as_floats(run[rows])[None] for run in runs]
    return as_floats(parts[0]) if len(parts) == 1 else np.concatenate(parts, dtype=float)
