"""The same model's coefficients after a change of origin, unit or reference level."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hiersel.data.variables import Variable
from hiersel.diagnostics.verdicts import VerdictSeries, name_of
from hiersel.errors import HierselError, listing
from hiersel.formula.syntax import columns_of
from hiersel.model.coding import Coding
from hiersel.model.fit import BaseFit
from hiersel.terms.marginality import variables_in


@dataclass(frozen=True, eq=False)
class Recoding:
    """A coding of a model's variables, by number. `references` are positions among a factor's levels.

    `unused` are the names that were given and are not in the model.
    """

    shift: dict[int, float]
    scale: dict[int, float]
    references: dict[int, int]
    unused: list[str]

    def relevelled(self, coding: Coding) -> Coding:
        """The coding with each new reference level first, as R's `relevel` leaves it."""
        variables, bases = dict(coding.variables), dict(coding.bases)
        empty = {term: cells.copy() for term, cells in coding.empty.items()}
        for j, first in self.references.items():
            levels, basis = variables[j].levels or (), bases[j,]
            order = [first, *(i for i in range(len(levels)) if i != first)]
            variables[j] = replace(variables[j], levels=tuple(levels[i] for i in order))
            bases[j,] = basis.recoded(np.eye(len(levels))[:, order[1:]])
            for term, cells in empty.items():
                cells[:, np.equal(term, j)] = np.argsort(order)[cells[:, np.equal(term, j)]]
        return replace(coding, variables=variables, bases=bases, empty=empty)

    def describe(self, coding: Coding) -> str:
        """Such as 'x1 → 2·(x1 − 0.5), race relative to black'. Empty if nothing changes."""
        at_mean = [j for j, c in self.shift.items() if c == coding.bases[j,].centre[0]]
        centred = [j for j in at_mean if j not in self.scale]
        parts = [f"{listing([coding.labels[j] for j in centred])} centred"] if centred else []
        for j in sorted({*self.shift, *self.scale, *self.references}.difference(centred)):
            label, c, a = coding.labels[j], self.shift.get(j, 0), self.scale.get(j, 1)
            moved = f"{label} {'+' if c < 0 else '−'} {abs(c):.6g}" if c else label
            if j in self.references:
                parts.append(f"{label} relative to {(coding.variables[j].levels or ())[self.references[j]]}")
            elif c or a != 1:
                parts.append(f"{label} → " + (moved if a == 1 else f"{a:.6g}·{f'({moved})' if c else moved}"))
        return listing(parts)

    def remarks(self, fit: BaseFit) -> Iterator[str]:
        coding = fit.path.coding
        changed = {coding.variables[j].source for j in (*self.shift, *self.scale, *self.references)}
        others = [coding.variables[j] for j in variables_in(fit.record.terms)] + list(coding.offsets)
        kept = [v.label for v in others if v.source not in changed and changed & set(columns_of(v.source))]
        if kept:
            yield f"Still computed from the original column: {listing(kept)}."
        if self.unused:
            yield f"Not in this model, so without effect: {listing(self.unused)}."


def read_change(fit: BaseFit, shift: Any, scale: Any) -> Recoding:
    """Check what a caller gave as `shift` and `scale`."""
    if fit.path.family.has_parts:
        raise HierselError(
            "A multinomial coefficient also depends on the reference class, so it is not recoded or tested "
            "alone. See importance(), or fit one class against another with family='binomial'."
        )
    variables, change = fit.path.coding.variables, Recoding({}, {}, {}, [])
    for option, given, found in (("shift", shift, change.shift), ("scale", scale, change.scale)):
        for j, value in _by_variable(fit, option, given, change.unused).items():
            variable = variables[j]
            if variable.levels is not None:
                change.references[j] = _reference(variable, option, value)
            elif not variable.is_number:
                raise HierselError(
                    f"{variable.label} is a block of {variable.width} columns, with no one origin or unit. "
                    f"Leave it out of {option}."
                )
            elif option == "shift" and isinstance(value, str) and value == "mean":
                found[j] = float(fit.path.coding.bases[j,].centre[0])
            else:
                found[j] = _number(option, variable.label, value)
    return change


def _number(option: str, label: str, value: Any) -> float:
    if not (isinstance(value, Real) and math.isfinite(value)) or (option == "scale" and value == 0):
        cure = "a finite number other than zero" if option == "scale" else "a finite number, or 'mean'"
        raise HierselError(f"The {option} of {label} is {value!r}. Give {cure}.")
    return float(value)


def _reference(variable: Variable, option: str, value: Any) -> int:
    levels = list(map(str, variable.levels or ()))
    if option == "scale" or not isinstance(value, str) or value not in levels:
        raise HierselError(
            f"{variable.label} is a factor, so it has no {option} of {value!r}. To change its reference "
            f"level, give as its shift one of {listing(list(map(repr, levels)))}."
        )
    return levels.index(value)


def _by_variable(fit: BaseFit, option: str, given: Any, unused: list[str]) -> dict[int, Any]:
    """The values for the model's variables. One value alone is for every number among them."""
    path = fit.path
    inside = {j: path.coding.variables[j] for j in variables_in(fit.record.terms)}
    if given is None:
        return {}
    if isinstance(given, Real) or (isinstance(given, str) and (option, given) == ("shift", "mean")):
        return {j: given for j, variable in inside.items() if variable.is_number}
    if not isinstance(given, Mapping | pd.Series):
        raise HierselError(f"{option} must map names to values, such as {{'x1': 0.5}}, or be one number.")

    numbers = {name: j for j, v in inside.items() for name in (v.label, name_of(v.source))}
    calls = {column: v.label for v in inside.values() for column in columns_of(v.source)}
    offered = set(path.training.sample.specification.labels if path.training else ())
    values = {}
    for key, value in given.items():
        if (name := str(key)) in numbers:
            values[numbers[name]] = value
            continue
        if name in calls:
            raise HierselError(
                f"The model has {name!r} only inside {calls[name]}. Give {calls[name]!r} in {option}, or "
                "recode the data and fit again."
            )
        if name == path.metadata.response:
            raise HierselError(f"{name!r} is the response, and only predictors are recoded. Leave it out.")
        if path.training is not None and name not in offered:
            path.training.sample.table.require([name])
        if name not in unused:
            unused.append(name)
    return values


def recode(fit: BaseFit, shift: Any = None, scale: Any = None) -> VerdictSeries:
    """The same model's `params` when each named variable X becomes scale·(X − shift). Nothing is refitted.

    Parameters
    ----------
    shift
        By name, each variable's new origin: a number or "mean", or for a factor its new reference level, as
        text. One value alone is for every numeric variable.
    scale
        By name, what each numeric variable is then multiplied by.

    Returns
    -------
    pandas.Series
        Like `params`. Its `table` has the coefficients in both codings.

    Examples
    --------
    >>> import hiersel
    >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach(sigma=0.01).data)
    >>> [round(fit.recode(shift={"x1": c})["x1"]) for c in (0, 0.5, 1)]
    [-1, 0, 1]
    """
    change, path = read_change(fit, shift, scale), fit.path
    recoded = replace(fit.model, coding=change.relevelled(path.coding))
    before, after = fit.params, recoded.params(change.shift, change.scale)
    table = pd.DataFrame({"original": before.reindex(after.index), "recoded": after})
    if described := change.describe(path.coding):
        is_same = np.isclose(table["original"], table["recoded"], rtol=1e-9, atol=0, equal_nan=True)
        moved = listing(list(after.index[~is_same])) or "none"
        sentences = [f"The same model, with {described}.", f"The coefficients that move: {moved}."]
    else:
        sentences = ["The model in the data's own coding."]
    return VerdictSeries.of(after, table, [*sentences, *change.remarks(fit)])
