"""A given model, fitted on rows that had no part in choosing it, with its estimates and tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from hiersel.arrays import Floats, Ints
from hiersel.design import Basis, Design
from hiersel.design.basis import standardise
from hiersel.design.columns import starts_of
from hiersel.fitting import family_of
from hiersel.formula.sample import Sample
from hiersel.formula.variables import Variable
from hiersel.resampling.sandwich import UNTESTABLE, Sandwich, Test, orthogonal_part
from hiersel.results.coding import Coding, variables_in
from hiersel.results.coefficients import expand
from hiersel.solvers.algebra import inverse_root
from hiersel.solvers.problem import Problem, Step
from hiersel.solvers.refit import refit, refitted_step
from hiersel.terms import Term, TermGraph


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

    def test_term(self, term: Term) -> Test:
        """That all the term's coefficients are zero, on the data's own scale."""
        return self._test(self.to_raw[self.columns_of[term]])

    def test_variable(self, j: int) -> Test:
        """That all the terms with variable j are zero. This is one hypothesis in every coding."""
        columns = [i for term, own in self.columns_of.items() if j in term for i in own]
        return self._test(np.eye(len(self.to_raw))[columns])

    def coefficients(self, term: Term) -> list[Coefficient]:
        found = []
        for name, contrast in zip(self.coding.column_names(term), self.to_raw[self.columns_of[term]]):
            test, row = self._test(contrast[None]), contrast @ self.to_coefs
            error = np.sqrt(max(row @ self.sandwich.covariance @ row, 0))
            known = Coefficient(name, float(row @ self.coefs), float(error), test)
            found.append(known if test.df else Coefficient(name, np.nan, np.nan, UNTESTABLE))
        return found


def estimate(sample: Sample, variables: Mapping[int, Variable], terms: Sequence[Term], units: Ints) -> Fitted:
    """Fit some terms, which must be in order and include their parents. `units` number the rows' groups."""
    family = family_of(sample)
    coding, standard = _centred(sample, variables, terms, family.weights / family.total)
    blocks = [coding.columns(term, standard) for term in terms]
    columns, ends = np.concatenate(blocks), starts_of([len(block) for block in blocks]).tolist()
    columns_of = dict(zip(terms, map(range, ends, ends[1:])))

    # As one forced variable, the columns are orthonormalised together, and what is aliased falls away.
    whole = frozenset({(0,)})
    design = Design(columns.copy(), starts_of([len(columns)]), {}, family.weights, whole)
    problem = Problem(design, family, TermGraph(np.zeros(1, np.intp), frozenset({((0, 1),)})), "none", whole)
    fit = refit(problem, whole)
    step, X = refitted_step(fit, problem.charges()), design.block(0)
    eta = step.coefs @ X + (step.intercept - family.origin)

    local = family.quadratic(X, eta)
    root = inverse_root(local.information, 1e-13 * local.information.max(initial=0))
    whitened = root @ (X - local.centre[:, None])
    if family.has_intercept:
        whitened = np.vstack([whitened, np.full(len(eta), local.h.sum() ** -0.5)])
    sandwich = Sandwich.of(*family.by_row(whitened, eta), units)
    if step.separated or fit.is_exact:  # residuals near zero then say nothing about the noise
        values, vectors = np.linalg.eigh(sandwich.covariance)
        least = step.dispersion if family.is_quadratic else 1
        sandwich = replace(sandwich, covariance=vectors * np.maximum(values, least) @ vectors.T)

    padding = (0, int(family.has_intercept))  # no contrast involves the intercept
    return Fitted(
        coding,
        columns_of,
        _to_raw(coding, step, columns_of),
        null_space(root @ (X * design.share) @ (columns - design.means[:, None]).T, rcond=1e-9).T,
        np.pad(design.basis((0,)).whitening.T @ root.T, ((0, 0), padding)),
        np.pad(root @ local.information @ step.coefs, padding),
        sandwich,
        bool(step.separated),
        step.converged,
    )


def _centred(
    sample: Sample, learnt: Mapping[int, Variable], terms: Sequence[Term], share: Floats
) -> tuple[Coding, dict[int, Floats]]:
    """A coding that keeps every raw column, even of a level that these rows lack, and the columns in it."""
    specification = sample.specification
    variables = {j: learnt.get(j) or Variable(specification.sources[j]) for j in variables_in(terms)}
    standard = {j: each.replay(sample.table, specification.functions) for j, each in variables.items()}
    bases: dict[Term, Basis] = {}
    for term in terms:
        if len(term) == 1:
            means, factors = standardise(standard[term[0]], share)
            bases[term] = Basis(means, np.diag(np.where(factors > 0, factors, 1)))
        else:
            width = int(np.prod([variables[j].width for j in term]))
            bases[term] = Basis(np.zeros(width), np.eye(width))
    return Coding(variables, bases, (), specification.functions, {}, {}), standard


def _to_raw(coding: Coding, step: Step, columns_of: Mapping[Term, range]) -> Floats:
    """The linear map from the centred columns' coefficients to the raw columns'."""
    size = sum(map(len, columns_of.values()))
    matrix = np.zeros((size, size))
    for term, own in columns_of.items():
        for column, unit in zip(own, np.eye(len(own))):
            for ancestor, values in expand(coding, replace(step, terms=(term,), coefs=unit), {}, {})[
                1
            ].items():
                matrix[columns_of[ancestor], column] = values
    return matrix
