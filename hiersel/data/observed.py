"""The response as the data has it, for a family to read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Floats, Ints
from hiersel.data import screening
from hiersel.data.variables import code_every_row, is_factor
from hiersel.errors import HierselError
from hiersel.families.response import Level
from hiersel.formula.dates import as_days, kind_of
from hiersel.formula.transforms import Survival


@dataclass(frozen=True, eq=False)
class ResponseValues:
    """An `Observed` whose `values` are a column, a matrix or a `Survival`."""

    label: str
    values: Any
    index: pd.Index

    def row(self, position: int) -> Any:
        return self.index[position]

    def columns(self) -> list["ResponseValues"]:
        return [replace(self, values=each) for each in self.values.T] if np.ndim(self.values) == 2 else [self]

    def survival(self) -> tuple["ResponseValues | None", "ResponseValues", "ResponseValues"]:
        """The entries if there are any, the times and the events."""
        if not isinstance(self.values, Survival):
            raise HierselError(f"A survival model needs a response Surv(time, event), not {self.label}.")
        if any(np.shape(part) != (len(self.index),) for part in self.values.parts):
            raise HierselError(f"{self.label} needs one time and one event for each row.")
        time, event, *entry = (replace(self, values=part) for part in self.values.parts)
        return entry[0] if entry else None, time, event

    def _column(self) -> pd.Series:
        if isinstance(self.values, Survival):
            raise HierselError(f"{self.label} is a survival response. Use family='cox'.")
        if len(columns := self.columns()) > 1:
            raise HierselError(
                f"{self.label} has {len(columns)} columns. Fit one response at a time, or use "
                "cbind(successes, failures) with family='binomial'."
            )
        values = pd.Series(columns[0].values)
        return as_days(values) if values.dtype.kind == "m" else values

    @property
    def is_factor(self) -> bool:
        return is_factor(self._column())

    @property
    def is_logical(self) -> bool:
        return self._column().dtype == bool

    @property
    def is_ordered(self) -> bool:
        return not self.is_factor or bool(getattr(self._column().dtype, "ordered", False))

    def classes(self) -> tuple[Ints, tuple[Level, ...]]:
        return code_every_row(self.label, self._column(), self.index)

    def numbers(self) -> Floats:
        label, values = self.label, self._column()
        if kind_of(values):
            raise HierselError(
                f"The response {label} holds dates, such as {str(values.iloc[0])!r}. Give the time since "
                "some start, such as end - start."
            )
        if values.dtype.kind not in "fiub":
            levels = self.classes()[1]
            if len(levels) == 2:
                raise HierselError(
                    f"The response {label} holds the labels {levels[0]!r} and {levels[1]!r}. "
                    "Use family='binomial'."
                )
            screening.check_not_numbers(label, [str(level) for level in levels], "")
            raise HierselError(
                f"The response {label} holds text, such as {levels[0]!r}. Use family='multinomial' or "
                f"'ordinal'; or one class against the rest, I({label} == {levels[0]!r}), with "
                "family='binomial'."
            )
        y = values.to_numpy(dtype=float, copy=True)
        screening.check_finite(label, y, self.index)
        return y
