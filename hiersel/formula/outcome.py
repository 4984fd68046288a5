"""The response as numbers, checked against its family."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.errors import HierselError, listing
from hiersel.formula import screening
from hiersel.formula.transforms import Survival
from hiersel.formula.variables import Level, code_every_row, is_factor


@dataclass(frozen=True)
class Outcome:
    """`y` is a value, a count, a share of `trials`, or an event indicator at `time`.

    `classes` are the two labels of a binary response, the event second.
    """

    y: Floats
    trials: Floats | None = None
    time: Floats | None = None
    classes: tuple[Level, ...] | None = None


def read_outcome(family: str, label: str, values: Any, index: pd.Index, weighted: bool) -> Outcome:
    """Check an evaluated response, and say which family would suit it if this one does not."""
    if isinstance(values, Survival) != (family == "cox"):
        if family == "cox":
            raise HierselError(f"family='cox' needs a response Surv(time, event), not {label}.")
        raise HierselError(f"{label} is a survival response. Use family='cox'.")
    if family == "cox":
        return _survival(label, values, index)
    if values.ndim == 2 and values.shape[1] > 1:
        if family != "binomial" or values.shape[1] > 2:
            raise HierselError(
                f"{label} has {values.shape[1]} columns. Fit one response at a time, or use "
                "cbind(successes, failures) with family='binomial'."
            )
        trials = sum(_counts(label, _numbers(label, column, index), index) for column in values.T)
        return Outcome(values[:, 0] / np.where(trials > 0, trials, 1), trials=np.asarray(trials))
    values = pd.Series(np.ravel(values)) if values.ndim == 2 else values
    if family == "binomial":
        return _binary(label, values, index, weighted)
    y = _numbers(label, values, index)
    return Outcome(_counts(label, y, index) if family == "poisson" else y)


def _numbers(label: str, values: Any, index: pd.Index) -> Floats:
    values = pd.Series(values)
    if values.dtype.kind in "mM":
        raise screening.refuse_dates(label, values.iloc[0])
    if values.dtype.kind not in "fiub":
        levels = code_every_row(label, values, index)[1]
        if len(levels) == 2:
            raise HierselError(
                f"The response {label} holds the labels {levels[0]!r} and {levels[1]!r}. "
                "Use family='binomial'."
            )
        screening.check_not_numbers(label, [str(level) for level in levels], "")
        raise HierselError(
            f"The response {label} holds text, such as {levels[0]!r}. Give a number, or one class against "
            f"the rest, I({label} == {levels[0]!r}), with family='binomial'."
        )
    y = values.to_numpy(dtype=float, copy=True)
    screening.check_finite(label, y, index)
    return y


def _counts(label: str, y: Floats, index: pd.Index) -> Floats:
    if y.min() < 0:
        raise HierselError(
            f"{label} is negative ({y.min():g}) in row {index[y.argmin()]}, and a count cannot be. "
            "Correct it, or use family='gaussian'."
        )
    return y


def _binary(label: str, values: pd.Series, index: pd.Index, weighted: bool) -> Outcome:
    if not is_factor(values):
        y = _numbers(label, values, index)
        if y.min() >= 0 and y.max() <= 1 and (weighted or np.all(y == np.round(y))):
            return Outcome(y, classes=(False, True) if values.dtype == bool else (0, 1))
    codes, levels = code_every_row(label, values, index)
    if len(levels) > 2:
        raise HierselError(
            f"family='binomial' needs two classes, and {label} has {len(levels):,} values: "
            f"{listing([repr(level) for level in levels], 4)}. Compare one with the rest, as in "
            f"I({label} == {levels[-1]!r}); give shares as cbind(successes, failures); or use another family."
        )
    return Outcome(codes.astype(float), classes=levels)


def _survival(label: str, values: Survival, index: pd.Index) -> Outcome:
    if np.shape(values.time) != (len(index),) or np.shape(values.event) != (len(index),):
        raise HierselError(f"{label} needs one time and one event for each row.")
    if is_factor(pd.Series(values.event)):
        example = code_every_row(label, pd.Series(values.event), index)[1][0]
        raise HierselError(
            f"The event in {label} holds labels. Say which is the event: Surv(time, status == {example!r})."
        )
    time, event = _numbers(label, values.time, index), _numbers(label, values.event, index)
    if event.min() >= 1 and event.max() == 2:  # R's other coding: 1 is censored and 2 an event
        event = event - 1
    if not np.isin(event, (0, 1)).all():
        raise HierselError(
            f"The event in {label} must be 0/1, 1/2 or true/false. Say which value is the event, as in "
            "Surv(time, status == 2)."
        )
    if time.min() < 0:
        raise HierselError(f"The time in {label} is negative in row {index[time.argmin()]}. Correct it.")
    return Outcome(event, time=time)
