"""How a path's terms are made from raw rows: what prediction needs, and no more."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from hiersel.arrays import Bools, Floats, Ints
from hiersel.columns.basis import Basis, multiply
from hiersel.columns.curves import curve_block
from hiersel.data.table import Table
from hiersel.data.variables import Variable, clean_numbers
from hiersel.formula.expressions import Functions
from hiersel.formula.spelling import spell_term
from hiersel.terms.marginality import Curve, Term

QUANTILES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)


@dataclass(frozen=True, eq=False)
class Coding:
    """The variables that some step uses, by number.

    `bases` standardise each of them and each product. `quantiles` are the `QUANTILES` of each number, and of
    the one numeric column behind a spline or polynomial. `centres` are the training means of the raw columns
    of each term, kept for a Cox model, as are its `strata`. `knots` are those of each curve, in the data's
    units. In a `pooled` product each level of a factor goes with the level that is given. `empty` has the
    levels of the cells that had no rows, for each product of factors, or of numbers with two values.
    """

    variables: Mapping[int, Variable]
    bases: Mapping[Term, Basis]
    offsets: tuple[Variable, ...]
    functions: Functions
    quantiles: Mapping[int, Floats]
    centres: Mapping[Term, Floats]
    knots: Mapping[Term, Floats] = field(default_factory=dict)
    pooled: Mapping[Term, Mapping[int, Ints]] = field(default_factory=dict)
    empty: Mapping[Term, Ints] = field(default_factory=dict)
    strata: Variable | None = None

    @cached_property
    def labels(self) -> dict[int, str]:
        return {j: variable.label for j, variable in self.variables.items()}

    def label(self, term: Term) -> str:
        return spell_term(term, self.labels)

    def column_names(self, term: Term) -> list[str]:
        """The names of a term's raw columns. The first variable's vary fastest, as in R."""
        if isinstance(term, Curve):
            return [f"{self.label(term)}[{k}]" for k in range(1, term.df)]
        distinct = list(dict.fromkeys(term))[::-1]
        choices = product(*(self.variables[j].column_names for j in distinct))
        return [spell_term(term, dict(zip(distinct, names))) for names in choices]

    def raw(
        self, variables: Iterable[int], table: Table, lenient: bool = False, fills: bool = True
    ) -> dict[int, Floats]:
        """Some variables' own columns on new rows.

        If `lenient`, an unseen level gets the average, and so does a gap if it `fills`.
        """
        wanted = {j: self.variables[j] for j in variables}
        clean = clean_numbers(wanted, table)
        return {
            j: clean[j]
            if j in clean
            else each.replay(table, self.functions, self.bases[j,].centre if lenient else None, fills)
            for j, each in wanted.items()
        }

    def standard(
        self, variables: Iterable[int], table: Table, lenient: bool = False, fills: bool = True
    ) -> dict[int, Floats]:
        """As `raw`, standardised as in training."""
        return {
            j: self.bases[j,].apply(block) for j, block in self.raw(variables, table, lenient, fills).items()
        }

    def columns(self, term: Term, standard: Mapping[int, Floats]) -> Floats:
        """The columns that a step's coefficients belong to, from the standardised variables."""
        if len(term) == 1:
            return standard[term[0]]
        if isinstance(term, Curve):
            knots = self.bases[term[:1]].apply(self.knots[term][None])[0]
            return self.bases[term].apply(curve_block(standard[term[0]][0], knots))
        return self.bases[term].apply(multiply([standard[j] for j in term]))

    def offset(self, table: Table) -> Floats:
        return sum((each.replay(table, self.functions)[0] for each in self.offsets), np.zeros(len(table)))

    def split(self, terms: Sequence[Term], coefs: Any) -> dict[Term, Any]:
        """A step's coefficients, by term."""
        ends = np.cumsum([0, *(self.bases[term].rank for term in terms)])
        ends = (
            ends * (len(coefs) // max(ends[-1], 1))
        ).tolist()  # a column has one for each linear predictor
        return {term: coefs[start:stop] for term, start, stop in zip(terms, ends, ends[1:])}

    def raw_columns(self, term: Term, raw: Mapping[int, Floats]) -> Floats:
        """A term's columns on the data's own scale, in the order of `column_names`."""
        if isinstance(term, Curve):
            return curve_block(raw[term[0]][0], self.knots[term])[1:]
        return multiply([raw[j] for j in reversed(term)])

    def _ends(self, j: int) -> Floats:
        """The two values of a number that is in a product with empty cells."""
        ends = self.quantiles[j][[0, -1]]
        return np.where(np.abs(ends) > 1e-12 * np.ptp(ends), ends, 0)

    def at_levels(self, j: int, codes: Ints) -> Floats:
        """The raw columns of a factor, or of such a number, at some of its levels."""
        variable = self.variables[j]
        return self._ends(j)[codes][None] if variable.is_number else 1.0 * variable.indicators(codes)

    def cell_names(self, term: Term) -> list[str]:
        """The term's empty cells, in words."""
        levels = [self.variables[j].levels or [f"{end:g}" for end in self._ends(j)] for j in term]
        return [
            " with ".join(f"{self.labels[j]} = {own[k]}" for j, own, k in zip(term, levels, cell))
            for cell in self.empty[term].tolist()
        ]

    def in_empty_cell(self, term: Term, standard: Mapping[int, Floats]) -> Bools:
        """A factor that is held at its average is in no cell."""
        indicators = []
        for j in term:
            raw = self.bases[j,].restore(standard[j])
            if self.variables[j].is_number:
                raw = (raw - self._ends(j)[0]) / np.ptp(self._ends(j))
            indicators.append(np.abs(np.vstack([raw.sum(axis=0), 1 - raw])) < 1e-6)
        return np.any(
            [np.all([own[k] for own, k in zip(indicators, cell)], axis=0) for cell in self.empty[term]],
            axis=0,
        )
