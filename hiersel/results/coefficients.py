"""A step's coefficients on the data's own scale, and its model as an R formula."""

from collections.abc import Mapping
from itertools import combinations, product

import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.formula.spelling import spell_term
from hiersel.results.coding import Coding, variables_in
from hiersel.results.path import Path
from hiersel.solvers.problem import Step
from hiersel.terms import Term, in_order, with_ancestors

Recoding = Mapping[int, Floats | float]
"""A value for each raw column of some variables."""


def expand(coding: Coding, step: Step, shift: Recoding, scale: Recoding) -> tuple[float, dict[Term, Floats]]:
    """The intercept, and the coefficients of each term's raw columns when variable j is scale·(X − shift).

    Multiplying out a product of centred variables gives a coefficient to each of its ancestors.
    """
    intercept, tensors = step.intercept, dict[Term, Floats]()
    for term, coefs in coding.split(step.terms, step.coefs).items():
        bases = [coding.bases[j,] for j in term]
        if len(term) > 1:
            coefs = coefs @ coding.bases[term].whitening
            intercept -= float(coefs @ coding.bases[term].centre)
        tensor = coefs.reshape([basis.rank for basis in bases])
        for j, basis in zip(term, bases):
            tensor = np.tensordot(tensor, basis.whitening / scale.get(j, 1), axes=(0, 0))
        centres = [(basis.centre - shift.get(j, 0)) * scale.get(j, 1) for j, basis in zip(term, bases)]
        for kept in (axes for k in range(len(term) + 1) for axes in combinations(range(len(term)), k)):
            part = tensor
            for axis in sorted(set(range(len(term))).difference(kept), reverse=True):
                part = np.tensordot(part, -centres[axis], axes=(axis, 0))
            if kept:
                ancestor = tuple(term[axis] for axis in kept)
                tensors[ancestor] = tensors.get(ancestor, 0) + part
            else:
                intercept += float(part)
    return intercept, {term: tensors[term].ravel(order="F") for term in in_order(tensors)}


def params(path: Path, step: int, shift: Recoding | None = None, scale: Recoding | None = None) -> pd.Series:
    """`expand` as a Series. A Cox model has no intercept."""
    intercept, coefs = expand(path.coding, path.steps[step], shift or {}, scale or {})
    names = [name for term in coefs for name in path.coding.column_names(term)]
    values = pd.Series(np.concatenate([[intercept], *coefs.values()]), ["Intercept", *names])
    return values.iloc[1:] if path.about.family == "cox" else values


def means_of(coding: Coding) -> Recoding:
    """The training mean of each raw column."""
    return {j: coding.bases[j,].centre for j in coding.variables}


def standardised(path: Path, step: int) -> pd.Series:
    """The coefficients when every variable's columns have mean zero and standard deviation one."""
    coding = path.coding
    spreads = {
        j: np.linalg.norm(np.linalg.pinv(coding.bases[j,].whitening), axis=1)
        for j in variables_in(path.steps[step].terms)
    }
    return params(path, step, means_of(coding), {j: 1 / np.where(s > 0, s, 1) for j, s in spreads.items()})


def r_formula(path: Path, step: int) -> str:
    """A product that lacks an ancestor is spelt with its centring, which the ancestor would have absorbed."""
    coding, terms = path.coding, path.steps[step].terms
    code = {j: coding.variables[j].r_code for j in variables_in(terms)}
    parts = []
    for term in terms:
        if with_ancestors([term]).issubset(terms):
            parts.append(spell_term(term, code))
        else:
            parts += [f"I({' * '.join(each)})" for each in product(*(_centred(coding, j) for j in term))]
    parts += [offset.r_code for offset in coding.offsets]
    return f"{path.about.response_code} ~ {' + '.join(parts) or 1}"


def _centred(coding: Coding, j: int) -> list[str]:
    """R code for each of a variable's columns less its mean. A mean that is only rounding is left out."""
    basis, columns = coding.bases[j,], coding.variables[j].column_code
    least = 1e-14 / np.abs(basis.whitening).max()
    return [
        f"({column} {'+' if mean < 0 else '-'} {abs(mean)!r})" if abs(mean) > least else column
        for column, mean in zip(columns, basis.centre.tolist())
    ]
