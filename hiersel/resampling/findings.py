"""The result of `infer`: its tables, its printout and its effects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.columns.slabs import Slab
from hiersel.data.sample import Sample
from hiersel.errors import HierselError, counted
from hiersel.explorer.pictured import Pictured
from hiersel.formula.syntax import columns_of, label_of
from hiersel.model.contrasts import Question, Rows, as_ratio, partners
from hiersel.model.model import Model
from hiersel.model.printout import Printed, Section
from hiersel.resampling.rubin import Pooled

MOST_SHOWN, MOST_COLUMNS_SHOWN = 60, 8
ESTIMATES = ["estimate", "std_error", "conf_low", "conf_high"]

_HEADINGS = {
    "std_error": "Std. error",
    "conf_low": "Lower",
    "conf_high": "Upper",
    "ratio_low": "Lower",
    "ratio_high": "Upper",
    "df": "df",
    "p_value": "p-value",
    "adjusted_p_value": "Adjusted p",
}
_FORMATS = {"p_value": ".2g", "adjusted_p_value": ".2g", "frequency": ".2f", "df": ".0f", "rows": ",.0f"}


def with_ratios(table: pd.DataFrame, ratio: str | None) -> pd.DataFrame:
    """The table with its estimates and intervals as odds, rate or hazard ratios too, if it has any."""
    if ratio is None or "estimate" not in table:
        return table
    names = {f"{ratio}_ratio": "estimate", "ratio_low": "conf_low", "ratio_high": "conf_high"}
    return table.assign(**{name: as_ratio(table[own]) for name, own in names.items()})


def shown(table: pd.DataFrame) -> pd.DataFrame:
    """The columns to print: of two intervals, the ratio's."""
    if "ratio_low" not in table:
        return table
    ratios = list(table.columns[-3:])
    return table[["estimate", "std_error", *ratios, *(c for c in table.columns[:-3] if c not in ESTIMATES)]]


def header(table: pd.DataFrame) -> list[str]:
    return ["", *(_HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in table.columns)]


def cells(row: pd.Series) -> list[str]:
    return ["" if np.isnan(v) else format(v, _FORMATS.get(str(name), ".4g")) for name, v in row.items()]


class Fits(NamedTuple):
    """The selected model on the held-out rows; that with the confounders too; and the fit to all rows."""

    held_out: Pooled | None
    adjusted: Pooled | None
    forced: Pooled | None

    def detached(self) -> "Fits":
        """On a copy of the data, which nothing that the caller does next can change."""
        slabs: dict[int, Sequence[Slab]] = {}

        def own(sample: Sample) -> Sample:
            if (key := id(sample.table.slabs)) not in slabs:
                slabs[key] = sample.table.detached().slabs
            return replace(sample, table=replace(sample.table, slabs=slabs[key]), imputations=())

        return Fits(
            *(each and Pooled([replace(f, sample=own(f.sample)) for f in each.fits]) for each in self)
        )

    def answering(self, variable: str, names: Sequence[str]) -> Pooled:
        """The fit to all rows if the question was fixed in advance, and otherwise one to the held-out rows.

        So it was if the variable's product with the named columns is forced.
        """
        if self.forced:
            specification = self.forced.first.sample.specification

            def is_forced(*wanted: str) -> bool:
                return any(
                    len(term) >= len(wanted) and all(any(name in reads[j] for j in term) for name in wanted)
                    for term in specification.forced
                )

            reads = {
                j: (*columns_of(specification.sources[j]), label_of(specification.sources[j]))
                for term in specification.forced
                for j in term
            }
            if is_forced(variable, *names):
                return self.forced
            if is_forced(variable) and self.adjusted:
                return self.adjusted
        if self.held_out is None:
            raise HierselError(
                "This effect needs a selected model, and there is none: either nothing was selected, or each "
                "of many splits has its own. Use splits=1, or name the effect's terms in force=."
            )
        return self.held_out


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Printed, Pictured):
    """What `infer` found.

    Attributes
    ----------
    table
        A row per term. From one split: `estimate`, `std_error`, `conf_low` and `conf_high` if the term has
        one column, and the `df` and `p_value` of the test of all its columns. From many: the `frequency` with
        which it was tested, a `p_value` that is adjusted for all the selected terms, and estimates of the
        forced ones. A model with odds, rate or hazard ratios has those too, with `ratio_low` and
        `ratio_high`.
    variables
        A row per variable, with the test of all its terms together. No recoding changes it.
    coefficients
        A row per column, named as in `Fit.params`. From many splits, just the forced ones, or None.
    held_out
        From one split, the index of the rows that gave the estimates of the selected terms. From many, None.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 5, {"x1": 2, "x2": 2, "x1:x2": 2})
    >>> hiersel.infer("y ~ .^2", data).table.index.tolist()
    ['x1', 'x2', 'x1:x2']
    """

    table: pd.DataFrame
    variables: pd.DataFrame
    coefficients: pd.DataFrame | None
    held_out: pd.Index | None
    parents: frozenset[str]
    facts: Sequence[tuple[str, str]]
    notes: Sequence[str]
    level: float
    _fits: Fits

    def effects(
        self,
        variable: str,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        *,
        versus: Any = None,
        scale: str = "link",
        data: Any = None,
    ) -> pd.DataFrame:
        """As `Fit.effects`, with `std_error`, `conf_low`, `conf_high`, `error_df` and `p_value`.

        An effect whose terms are forced is estimated on all the rows, and any other on the held-out rows.
        With ``scale="ratio"``, `std_error` is that of the logarithm.

        The parameters are those of `hiersel.Fit.effects`.

        Examples
        --------
        >>> import hiersel
        >>> data, truth = hiersel.simulate.quadratic(400, 5, {"x1": 2, "x2": 2, "x1:x2": 1})
        >>> row = hiersel.infer("y ~ .^2", data).effects("x1", at={"x2": 1}).iloc[0]
        >>> bool(row.conf_low < 3 < row.conf_high)
        True
        """
        fitted = self._fits.answering(variable, partners(by, at))
        first = fitted.first
        question = Question.of(Rows.of(first.model, first.sample, data), variable, by, at, versus, scale)
        return question.table(
            fitted.effects(question, data).columns(self.level), first.sample.response.classes
        )

    @cached_property
    def model(self) -> Model | None:
        """The selected model as the held-out rows estimate it, with its covariance. Many splits have none."""
        return self._fits.held_out.model() if self._fits.held_out else None

    @property
    def _sample(self) -> Sample | None:
        return self._fits.held_out.first.sample if self._fits.held_out else None

    def _band(self, standard: Mapping[int, Floats], n: int) -> tuple[Floats, Floats]:
        """The interval of the `model`'s linear predictor, without the offset."""
        assert self._fits.held_out
        if self._fits.held_out.first.model.family.has_parts:  # the errors of its intercepts are not known
            return np.full(n, np.nan), np.full(n, np.nan)
        columns = self._fits.held_out.link(standard, n).columns(self.level)
        return columns["conf_low"], columns["conf_high"]

    def _term_rows(self) -> Iterator[list[str]]:
        """A term of one column goes by that column's name, which has the level. A few more are listed."""
        for term, row in shown(self.table).head(MOST_SHOWN).iterrows():
            own = self.table[:0] if self.coefficients is None else self.coefficients
            own = own[own.term == term] if len(own) else own
            name = own.index[0] if len(own) == 1 else term
            yield [f"{name}{' *' * (term in self.parents)}", *cells(row)]
            if len(own) > MOST_COLUMNS_SHOWN:
                yield [f"  ({len(own)} rows in .coefficients)", *[""] * len(row)]
            elif len(own) > 1:
                yield from ([f"  {name}", *cells(part.reindex(row.index))] for name, part in own.iterrows())

    def _sections(self) -> list[Section]:
        title, notes = "Inference after selection, by sample splitting", list(self.notes)
        if "Search" not in dict(self.facts):
            title = "Inference for a model that was fixed in advance"
        if self.table.empty:
            return [Section(title, list(self.facts), [[""]], notes)]
        if self.parents:
            notes.insert(
                0,
                "* Depends on the coding: this is the effect where its partners are zero or at their "
                "reference level. effects() gives it elsewhere. To ask whether a variable matters, read its "
                "test in the second table.",
            )
        if (hidden := len(self.table) - MOST_SHOWN) > 0:
            notes.insert(0, f"Not shown: {counted(hidden, 'more term')}. See .table and .variables.")
        variables = [[str(name), *cells(row)] for name, row in self.variables.head(MOST_SHOWN).iterrows()]
        return [
            Section(title, list(self.facts), [header(shown(self.table)), *self._term_rows()], []),
            Section(
                "Each variable, in all its terms together", [], [header(self.variables), *variables], notes
            ),
        ]
