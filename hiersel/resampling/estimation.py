"""A given model, fitted on rows that had no part in choosing it, with its estimates and tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from hiersel.arrays import Floats, Ints
from hiersel.columns.basis import Basis, standardise
from hiersel.columns.curves import place_knots
from hiersel.data.sample import Sample
from hiersel.data.variables import Variable
from hiersel.model.coding import Coding
from hiersel.model.model import Model
from hiersel.pipeline.estimating import fit_columns
from hiersel.resampling.sandwich import UNTESTABLE, Sandwich, Test, orthogonal_part
from hiersel.search.algebra import inverse_root
from hiersel.terms.marginality import Curve, Term, variables_in


class Coefficient(NamedTuple):
    """One raw column's. All is NaN if the rows cannot both estimate it and show its noise."""

    name: str
    estimate: float
    std_error: float
    test: Test


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model in coordinates of unit information, where the coefficients are `coefs`.

    A contrast l of the centred columns' coefficients is `l @ to_coefs` there, if it is orthogonal to
    `aliased`. The rows of `to_raw` are the contrasts that give the coefficients on the data's own scale.
    """

    coding: Coding
    columns_of: Mapping[Term, range]
    to_raw: Floats
    aliased: Floats
    to_coefs: Floats
    coefs: Floats
    sandwich: Sandwich
    is_separated: bool
    converged: bool

    def _test(self, contrasts: Floats) -> Test:
        return self.sandwich.test(orthogonal_part(contrasts, self.aliased) @ self.to_coefs, self.coefs)

    def raw(self, places: Sequence[int]) -> tuple[Floats, Floats]:
        """Some coefficients on the data's own scale, and their covariance."""
        rows = self.to_raw[places] @ self.to_coefs
        return rows @ self.coefs, rows @ self.sandwich.covariance @ rows.T

    def places_of(self, j: int) -> list[int]:
        return [i for term, own in self.columns_of.items() if j in term for i in own]

    def test_term(self, term: Term) -> Test:
        """That all the term's coefficients are zero, on the data's own scale."""
        return self._test(self.to_raw[self.columns_of[term]])

    def test_variable(self, j: int) -> Test:
        """That all the terms with variable j are zero. This is one hypothesis in every coding."""
        return self._test(np.eye(len(self.to_raw))[self.places_of(j)])

    def coefficients(self, term: Term) -> list[Coefficient]:
        found = []
        for name, contrast in zip(self.coding.column_names(term), self.to_raw[self.columns_of[term]]):
            test, row = self._test(contrast[None]), contrast @ self.to_coefs
            error = np.sqrt(max(row @ self.sandwich.covariance @ row, 0))
            known = Coefficient(name, float(row @ self.coefs), float(error), test)
            found.append(known if test.df else Coefficient(name, np.nan, np.nan, UNTESTABLE))
        return found


def estimate(
    sample: Sample,
    variables: Mapping[int, Variable],
    terms: Sequence[Term],
    units: Ints,
    first: Sample | None = None,
) -> Fitted:
    """Fit some terms, which must be in order and include their parents. `units` number the rows' groups.

    An imputation's curves have the knots of the `first`.
    """
    family = sample.family
    coding, standard = _centred(sample, variables, terms, family.weights / family.total, first or sample)
    blocks = [coding.columns(term, standard) for term in terms]
    columns = np.concatenate(blocks)
    model = Model(type(family), coding, terms, np.zeros(len(columns)), 0)

    fit, step = fit_columns(family, columns)
    design = fit.problem.design
    X = design.columns.block(0)
    eta = step.coefs @ X + (step.intercept - family.origin)

    local = family.quadratic(X, eta)
    root = inverse_root(local.information, 1e-13 * local.information.max(initial=0))
    whitened = root @ (X - local.centre[:, None])
    if family.has_intercept:
        whitened = np.vstack([whitened, np.full(len(eta), local.h.sum() ** -0.5)])
    sandwich = Sandwich.of(*family.by_row(whitened, eta), units)
    if step.separated or fit.is_exact:  # residuals near zero then say nothing about the noise
        values, vectors = np.linalg.eigh(sandwich.covariance)
        least = fit.dispersion if family.is_quadratic else 1
        sandwich = replace(sandwich, covariance=vectors * np.maximum(values, least) @ vectors.T)

    padding = (0, int(family.has_intercept))  # no contrast involves the intercept
    return Fitted(
        coding,
        model.places,
        model.contrasts(),
        null_space(
            root @ (X * design.share) @ (columns - design.basis((0,)).centre[:, None]).T, rcond=1e-9
        ).T,
        np.pad(design.basis((0,)).whitening.T @ root.T, ((0, 0), padding)),
        np.pad(root @ local.information @ step.coefs, padding),
        sandwich,
        bool(step.separated),
        step.converged,
    )


def _centred(
    sample: Sample, learnt: Mapping[int, Variable], terms: Sequence[Term], share: Floats, first: Sample
) -> tuple[Coding, dict[int, Floats]]:
    """A coding that keeps every raw column, even of a level that these rows lack, and the columns in it."""
    specification = sample.specification
    variables = {j: learnt.get(j) or Variable(specification.sources[j]) for j in variables_in(terms)}
    standard = {j: each.replay(sample.table, specification.functions) for j, each in variables.items()}
    bases: dict[Term, Basis] = {}
    knots: dict[Term, Floats] = {}
    for term in terms:
        if len(term) == 1:
            means, factors = standardise(standard[term[0]], share)
            bases[term] = Basis(means, np.diag(np.where(factors > 0, factors, 1)))
        elif isinstance(term, Curve):  # these rows place the knots, as their response has no part in that
            values, counts = np.unique(
                variables[term[0]].replay(first.table, specification.functions), return_counts=True
            )
            own = place_knots(values, counts, term.df) if len(values) > 1 else values + np.arange(term.df + 1)
            knots[term], bases[term] = (
                own,
                Basis(np.zeros(term.df), np.eye(term.df)[1:]),
            )
        else:
            width = int(np.prod([variables[j].width for j in term]))
            bases[term] = Basis(np.zeros(width), np.eye(width))
    return Coding(variables, bases, (), specification.functions, {}, {}, knots), standard
