"""A treatment's effect, overall and in the subgroups of each covariate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Floats, Ints
from hiersel.columns.basis import multiply
from hiersel.data.variables import Variable, evaluate
from hiersel.errors import HierselError, listing
from hiersel.formula.dates import as_dates, as_days
from hiersel.formula.syntax import columns_of
from hiersel.model.contrasts import FEW_VALUES, Question, Rows
from hiersel.resampling.estimation import Estimates, Fitted, Regression
from hiersel.resampling.findings import with_ratios


@dataclass(frozen=True, eq=False)
class Trial:
    """A model in which the treatment, variable `j`, is in no product.

    `contrasts` are the effects that are wanted, by name, in the treatment's standardised columns.
    """

    fitted: Fitted
    j: int
    contrasts: Mapping[str, Floats]
    covariates: Mapping[str, Variable]
    cuts: Mapping[str, Floats]
    level: float

    @classmethod
    def of(cls, fitted: Fitted, j: int, versus: Any, *rest: Any) -> "Trial":
        rows, name = Rows.of(fitted.model, fitted.sample), fitted.model.coding.variables[j].label
        if rows.column(name).nunique() < 2:
            raise HierselError(f"The treatment {name} has one value, so it has no effect. Check the column.")
        if versus is not None and rows.levels(name) is None:
            raise HierselError(f"{name} is a dose, with one slope. For versus=, write factor({name}).")
        question, contrasts = Question.of(rows, name, None, None, versus, "link"), {}
        for (_, pair), change in zip(question.cells, question.changes(rows)):
            label = f"{pair[0]} vs {pair[1]}" if pair else "per unit"
            label = label if pair and isinstance(pair[0], str) else f"{name} {label}"
            contrasts[label] = np.mean((change.standard[0][j] - change.standard[1][j]) / change.width, axis=1)
        return cls(fitted, j, contrasts, *rest)

    @property
    def treatment(self) -> Variable:
        return self.fitted.model.coding.variables[self.j]

    @property
    def effect(self) -> str:
        sample = self.fitted.sample
        if ratio := sample.family.ratio:
            return f"{ratio.capitalize()} ratio"
        return f"Difference in {Variable(sample.specification.response or '').label}"

    @cached_property
    def columns(self) -> Floats:
        return self.fitted.model.columns(self.fitted.standard, len(self.fitted.sample))

    def label(self, name: str) -> str:
        return _label(name, self.covariates)

    def _table(self, estimates: Estimates, members: Floats) -> pd.DataFrame:
        """`estimates` has each contrast for the first of the subgroups, then for the second, and so on."""
        sample, counts = self.fitted.sample, {"rows": members.sum(axis=1)}
        if sample.response.time is not None or len(sample.response.classes or ()) == 2:
            counts["events"] = members @ (sample.response.y > 0)
        table = pd.DataFrame({"contrast": [*self.contrasts] * len(members)})
        table = table.assign(
            **{name: own.astype(int).repeat(len(self.contrasts)) for name, own in counts.items()}
        )
        table = table.assign(**estimates.columns(self.level)).drop(columns="error_df")
        return with_ratios(table, self.fitted.sample.family.ratio)

    def overall(self) -> pd.DataFrame:
        contrasts = np.zeros((len(self.contrasts), len(self.columns)))
        contrasts[:, self.fitted.model.places[self.j,]] = list(self.contrasts.values())
        return self._table(self.fitted.regression.estimates(contrasts), np.ones((1, len(self.fitted.sample))))

    def subgroups(self, labels: Sequence[str]) -> pd.DataFrame:
        if not labels:
            raise HierselError("No covariate was named. Name one or more.")
        return pd.concat(map(self._within, labels), ignore_index=True)

    def _within(self, label: str) -> pd.DataFrame:
        """The model again, with a mean and an effect for each subgroup. The gaps are one more."""
        fitted, (codes, names) = self.fitted, self._divide(label)
        members = 1.0 * (codes == np.unique(codes)[:, None])
        others = np.delete(self.columns, fitted.model.places[self.j,], axis=0)
        products = multiply([members, fitted.standard[self.j]])
        fit = Regression.of(fitted.sample.family, np.vstack([products, members[1:], others]), fitted.units)
        contrasts = np.kron(np.eye(len(members))[int(codes.min() < 0) :], list(self.contrasts.values()))
        estimates = fit.estimates(np.pad(contrasts, ((0, 0), (0, len(fit.coefs) - len(products)))))
        present = np.unique(codes[codes >= 0])
        table = self._table(estimates, members[-len(present) :])
        table.insert(0, "subgroup", [names[k] for k in present for _ in self.contrasts])
        table.insert(0, "covariate", label)
        return table

    def _divide(self, label: str) -> tuple[Ints, list[str]]:
        """Each row's subgroup, which is −1 at a gap, and the subgroups' names."""
        variable, sample = self.covariates[label], self.fitted.sample
        functions = sample.specification.functions
        block = variable.replay(sample.table, functions)
        seen, x = ~np.isnan(block[0]), block[0]
        if variable.levels is not None:
            codes = np.arange(1, variable.width + 1) @ np.nan_to_num(block)
            return np.where(seen, codes, -1).astype(np.intp), list(map(str, variable.levels))
        if variable.width > 1:  # a basis is cut along the column that it is made from
            column = as_days(sample.table.column(columns_of(variable.source)[0]))
            x = np.asarray(column, float) if column.ndim == 1 and column.dtype.kind == "f" else x
        known = sample.table.take(np.flatnonzero(seen))
        is_logical = evaluate(variable.source, known, variable.state, functions).dtype == bool

        def spell(value: float) -> str:
            if variable.timing in ("date", "time"):
                return str(as_dates(value))[: 10 if variable.timing == "date" else 19]
            return str(bool(value)) if is_logical else f"{value:.15g}"

        if label not in self.cuts and len(values := np.unique(x[seen])) <= FEW_VALUES:
            return np.where(seen, np.searchsorted(values, x), -1), list(map(spell, values))
        cuts = self.cuts[label] if label in self.cuts else [_middle(x[seen])]
        words = list(map(spell, cuts))
        names = [f"≤ {words[0]}", *(f"> {a} to {b}" for a, b in pairwise(words)), f"> {words[-1]}"]
        return np.where(seen, np.searchsorted(cuts, x), -1), names


def _middle(x: Floats) -> float:
    """The median with as few digits as keep it near the middle, and with some rows above it."""
    median = float(np.quantile(x[x < x.max()] if np.median(x) == x.max() else x, 0.5, method="lower"))
    for digits in range(2, 16):
        rounded = float(f"{median:.{digits}g}")
        if abs(np.mean(x <= rounded) - np.mean(x <= median)) <= 0.02 and x.min() <= rounded < x.max():
            return rounded
    return median


def _label(name: Any, covariates: Mapping[str, Variable]) -> str:
    """A covariate's label, from that or from its column's name."""
    for label, variable in covariates.items():
        if name in (label, variable.source, *columns_of(variable.source) * bool(variable.levels)):
            return label
    raise HierselError(f"{name!r} is not among the covariates, which are {listing(list(covariates), 12)}.")


def read_cuts(cuts: Any, covariates: Mapping[str, Variable]) -> dict[str, Floats]:
    if not isinstance(cuts, Mapping | None):
        raise HierselError(f"cuts must give the cuts of each number, as in {{'age': [65]}}, not {cuts!r}.")
    found = {}
    for name, given in (cuts or {}).items():
        values = as_days(pd.Series(list(given) if pd.api.types.is_list_like(given) else [given]))
        if covariates[label := _label(name, covariates)].levels is not None:
            raise HierselError(f"{label} is a factor, whose levels are its subgroups. Leave it out of cuts.")
        if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
            raise HierselError(f"{label} cannot be cut at {given!r}. Give one or more numbers.")
        found[label] = np.unique(values).astype(float)
    return found
