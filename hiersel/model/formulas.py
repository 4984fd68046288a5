"""A model as R code."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from hiersel.arrays import Floats
from hiersel.data.variables import Variable
from hiersel.families.response import Level
from hiersel.formula.spelling import spell_term
from hiersel.formula.syntax import Source
from hiersel.model.coding import Coding
from hiersel.model.model import Model, centred, multiply_out
from hiersel.terms.marginality import Term, with_ancestors


def response_code(source: Source, classes: Sequence[Level] | None) -> str:
    """glm reads two labels as text, or numbers such as 1 and 2, only through a comparison."""
    if classes and tuple(classes) != (0, 1):
        return f"I{Variable(source, 1, tuple(classes)).column_code[0]}"
    return Variable(source).r_code


def _is_whole(model: Model, term: Term) -> bool:
    return with_ancestors([term]) <= model.by_term.keys()


def r_terms(model: Model) -> list[str]:
    """A product that lacks an ancestor is spelt with its centring, which the ancestor would have absorbed."""
    coding, parts = model.coding, []
    for term in model.terms:
        if _is_whole(model, term):
            parts.append(spell_term(term, {j: coding.variables[j].r_code for j in term}))
        else:
            parts += [f"I({' * '.join(each)})" for each in product(*(_centred_code(coding, j) for j in term))]
    return parts


def r_coefficients(model: Model, recoded: Coding) -> list[Floats]:
    """The intercept, and the coefficients of each of `r_terms` when the factors have other contrasts."""
    whole = {term: coefs[None] for term, coefs in model.by_term.items() if _is_whole(model, term)}
    raw = multiply_out(recoded, whole, {}, {})
    parts = [model.intercept + raw[()][0]]
    for term, coefs in model.by_term.items():
        if term in whole:
            parts.append(raw[term][0])
        else:
            constant, tensor = centred(model.coding, term, coefs[None])
            parts[0] += constant
            parts += list(tensor.reshape(-1, 1))
    return parts


def _centred_code(coding: Coding, j: int) -> list[str]:
    """R code for each of a variable's columns less its mean. A mean that is only rounding is left out."""
    basis, columns = coding.bases[j,], coding.variables[j].column_code
    least = 1e-14 / np.abs(basis.whitening).max()
    return [
        f"({column} {'+' if mean < 0 else '-'} {abs(mean)!r})" if abs(mean) > least else column
        for column, mean in zip(columns, basis.centre.tolist())
    ]
