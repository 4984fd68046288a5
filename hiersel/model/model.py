"""One fitted model, and the one place where coefficients are multiplied out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from hiersel.arrays import Floats, ranges_of, starts_of
from hiersel.families import Family
from hiersel.families.classes import contrasts
from hiersel.families.counts import Binomial
from hiersel.model.coding import Coding
from hiersel.terms.marginality import Curve, Term, in_order, variables_in, with_ancestors

ByVariable = Mapping[int, Floats | float]
"""A value for each raw column of some variables."""


def centred(coding: Coding, term: Term, coefs: Floats) -> tuple[Floats, Floats]:
    """From rows of a term's standardised coefficients to constants, and to those of its centred raw columns.

    The latter have an axis for each variable of the term, after that of the rows. A curve's are
    those of its centred variable, and then of its splines as they are.
    """
    if isinstance(term, Curve):
        coefs = coefs @ coding.bases[term].whitening
        coefs[:, 0] *= coding.bases[term[:1]].whitening.item()
        return -coefs[:, 1:] @ coding.bases[term].centre[1:], coefs
    bases, constants = [coding.bases[j,] for j in term], np.zeros(len(coefs))
    if len(term) > 1:
        coefs = coefs @ coding.bases[term].whitening
        constants = -coefs @ coding.bases[term].centre
    tensor = coefs.reshape(len(coefs), *(basis.rank for basis in bases))
    for basis in bases:
        tensor = np.moveaxis(tensor, 1, -1) @ basis.whitening
    return constants, tensor


def multiply_out(
    coding: Coding, coefs: Mapping[Term, Floats], shift: ByVariable, scale: ByVariable
) -> dict[Term, Floats]:
    """From rows of standardised coefficients to those of raw columns, when variable j is scale·(X − shift).

    A product of centred variables gives a coefficient to each of its ancestors, and to the constant `()`.
    """
    found: dict[Term, Floats] = {(): np.zeros(1)}
    for term, rows in coefs.items():
        constants, tensor = centred(coding, term, rows)
        found[()] = found[()] + constants
        if isinstance(term, Curve):
            found[term], term, tensor = tensor[:, 1:], term[:1], tensor[:, :1]
        for kept in (axes for k in range(len(term) + 1) for axes in combinations(range(len(term)), k)):
            part = tensor
            for axis, j in enumerate(term):
                part = np.moveaxis(part, 1, -1)
                gap = shift.get(j, 0) - coding.bases[j,].centre
                part = part / scale.get(j, 1) if axis in kept else part @ gap
            ancestor = tuple(term[axis] for axis in kept)
            found[ancestor] = found.get(ancestor, 0) + part
    return {term: found[term].reshape(len(found[term]), -1, order="F") for term in in_order(found)}


@dataclass(frozen=True, eq=False)
class Model:
    """All that prediction and effects need.

    `coefs`, and their `covariance` if it is known, belong to the terms' standardised columns. Unless a
    penalty settles them, an empty cell has no coefficient and no prediction. `ancillary` are the family's
    further parameters. A model with several linear predictors is read through its `parts`.
    """

    family: type[Family]
    coding: Coding
    terms: Sequence[Term]
    coefs: Floats
    intercept: float
    covariance: Floats | None = None
    is_shrunken: bool = True
    ancillary: Sequence[float] = ()

    def parts(self) -> list["Model"]:
        """Models of one linear predictor: itself, or the log odds of each later class against the first."""
        if not self.family.has_parts:
            return [self]
        against = (own := contrasts(len(self.ancillary) + 1))[1:] - own[0]
        maps = [
            np.kron(np.eye(len(self.coefs) // len(row)), row)
            for row in against
            if self.covariance is not None
        ]
        return [
            replace(
                self,
                family=Binomial,
                coefs=self.coefs.reshape(-1, len(row)) @ row,
                intercept=float(row @ np.add(self.ancillary, self.intercept)),
                covariance=None if self.covariance is None else maps[k] @ self.covariance @ maps[k].T,
                ancillary=(),
            )
            for k, row in enumerate(against)
        ]

    def uncentred(self) -> "Model":
        """The same ordinal model with a link of zero where its raw columns are, as in R's polr."""
        rows = {term: coefs[None] for term, coefs in self.by_term.items()}
        constant = self.intercept + multiply_out(self.coding, rows, {}, {})[()].item()
        ancillary = tuple(each - constant for each in self.ancillary)
        return replace(self, intercept=self.intercept - constant, ancillary=ancillary)

    def mean(self, link: Floats) -> Floats:
        """The response's mean, or for several classes their probabilities, as (classes, n)."""
        return self.family.mean(link, self.ancillary)

    @cached_property
    def by_term(self) -> dict[Term, Floats]:
        return self.coding.split(self.terms, self.coefs)

    @cached_property
    def places(self) -> dict[Term, range]:
        """Where the raw columns of each term and ancestor are among them all, without the intercept."""
        terms = in_order(with_ancestors(self.terms))
        return dict(zip(terms, ranges_of(starts_of([len(self.coding.column_names(term)) for term in terms]))))

    @cached_property
    def names(self) -> list[str]:
        """The index of `params`."""
        names = [name for term in self.places for name in self.coding.column_names(term)]
        return ["Intercept"] * self.family.has_intercept + names

    def link(self, standard: Mapping[int, Floats], n: int) -> Floats:
        """The linear predictor, without the offset, from the standardised variables."""
        shape = (len(self.ancillary),) * self.family.has_parts
        parts = (
            coefs.reshape(-1, *shape).T @ self.coding.columns(term, standard)
            for term, coefs in self.by_term.items()
        )
        return sum(parts, np.full((*shape, n), self.intercept))

    def columns(self, standard: Mapping[int, Floats], n: int) -> Floats:
        """The columns that `coefs` belong to."""
        return np.concatenate(
            [np.zeros((0, n)), *(self.coding.columns(term, standard) for term in self.terms)]
        )

    @property
    def gappy(self) -> list[Term]:
        """The products with cells that cannot be estimated."""
        return [] if self.is_shrunken else [term for term in self.terms if term in self.coding.empty]

    def estimable_link(self, standard: Mapping[int, Floats], n: int) -> Floats:
        link = self.link(standard, n)
        for term in self.gappy:
            link[..., self.coding.in_empty_cell(term, standard)] = np.nan
        return link

    def params(self, shift: ByVariable | None = None, scale: ByVariable | None = None) -> pd.Series:
        """The coefficients of the raw columns, when variable j is scale·(X − shift)."""
        rows = {term: coefs[None] for term, coefs in self.by_term.items()}
        values = np.concatenate([*multiply_out(self.coding, rows, shift or {}, scale or {}).values()], None)
        values[0] += self.intercept
        gappy = [term for term in self.gappy if (shift or {}).keys().isdisjoint(term)]
        for term in reversed(self.places) if gappy else ():
            for table in sorted(filter(set(term).issuperset, gappy), key=len, reverse=True):
                numbers = tuple(j for j in term if j not in table)
                if all(self.coding.variables[j].is_number for j in numbers):
                    self._mark_aliased(table, numbers, values)
        return pd.Series(values[int(not self.family.has_intercept) :], self.names)

    def _mark_aliased(self, term: Term, numbers: Term, values: Floats) -> None:
        """As in R, a column that earlier ones give in every occupied cell is NaN, and they take its part.

        The columns are those of the term and its ancestors, each multiplied by the `numbers`.
        """
        variables = self.coding.variables
        is_occupied = np.ones([variables[j].width + 1 for j in term], dtype=bool)
        is_occupied[tuple(self.coding.empty[term].T)] = False
        raw = {j: self.coding.at_levels(j, codes) for j, codes in zip(term, is_occupied.nonzero())}
        terms = in_order(with_ancestors([term]))
        X = np.vstack([np.ones(is_occupied.sum()), *(self.coding.raw_columns(each, raw) for each in terms)])
        places = [self.places.get(tuple(sorted(each + numbers)), [-1]) for each in ((), *terms)]
        at = np.concatenate(places) + 1
        kept, basis = np.zeros(len(X), dtype=bool), X[:0]
        for i, column in enumerate(X):
            if (length := np.linalg.norm(rest := column - basis @ column @ basis)) > 1e-8:
                kept[i], basis = True, np.vstack([basis, rest / length])
        values[at[kept]] = np.linalg.solve(X[kept].T, np.nan_to_num(values[at]) @ X)
        values[at[~kept]] = np.nan

    def variances(self, shift: ByVariable) -> Floats:
        """The covariance of `params`, without the intercept."""
        assert self.covariance is not None
        return (matrix := self.contrasts(shift)) @ self.covariance @ matrix.T

    def contrasts(self, shift: ByVariable | None = None) -> Floats:
        """The matrix that takes `coefs` to `params`, without the intercept."""
        matrix = np.zeros((sum(map(len, self.places.values())), len(self.coefs)))
        for term, own in self.coding.split(self.terms, np.arange(len(self.coefs))).items():
            for ancestor, part in multiply_out(
                self.coding, {term: np.eye(len(own))}, shift or {}, {}
            ).items():
                if ancestor:
                    matrix[np.ix_(self.places[ancestor], own)] = part.T
        return matrix

    @property
    def means(self) -> dict[int, Floats]:
        """The training mean of each raw column."""
        return {j: self.coding.bases[j,].centre for j in variables_in(self.terms)}

    def standardised(self) -> pd.Series:
        """The coefficients when every variable's columns have mean zero and standard deviation one.

        A variable with a curve has the slope of its best straight line, and the curve's columns have NaN.
        """
        spreads = {j: self.coding.bases[j,].spreads for j in self.means}
        scale = {j: 1 / np.where(s > 0, s, 1) for j, s in spreads.items()}
        return self.straightened().params(self.means, scale).reindex(self.names)

    def straightened(self) -> "Model":
        """Without its curves. They are orthogonal to their lines, so the slopes left are the trends."""
        terms = [term for term in self.terms if not isinstance(term, Curve)]
        places = self.coding.split(self.terms, np.arange(len(self.coefs)))
        kept = np.concatenate([np.zeros(0, np.intp), *(places[term] for term in terms)])
        covariance = None if self.covariance is None else self.covariance[kept][:, kept]
        return replace(self, terms=terms, coefs=self.coefs[kept], covariance=covariance)

    def design(self, raw: Mapping[int, Floats], n: int) -> Floats:
        """The columns that `params` belong to. A Cox model's are centred as in training."""
        blocks = [self.coding.raw_columns(term, raw) for term in self.places]
        if self.coding.centres:
            blocks = [block - self.coding.centres[term][:, None] for term, block in zip(self.places, blocks)]
        return np.concatenate([np.ones((int(self.family.has_intercept), n)), *blocks])


def sizes(coding: Coding, term: Term, coefs: Floats) -> Floats:
    """For rows of a term's coefficients: its standardised one, or for a wider term the spread of its part."""
    if isinstance(term, Curve) or coefs.shape[1] > 1 or any(coding.variables[j].width > 1 for j in term):
        return np.linalg.norm(coefs, axis=1)
    return centred(coding, term, coefs)[1].ravel() / np.prod(
        [coding.bases[j,].whitening.item() for j in term]
    )
