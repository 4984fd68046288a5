"""A model as R code."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from hiersel.arrays import Floats
from hiersel.data.variables import Variable
from hiersel.families import Family
from hiersel.families.response import Level
from hiersel.formula.spelling import spell_term, spell_value
from hiersel.formula.syntax import Source
from hiersel.model.coding import Coding
from hiersel.model.model import Model, centred, multiply_out
from hiersel.terms.marginality import Curve, Term, with_ancestors


def response_code(source: Source, classes: Sequence[Level] | None, family: type[Family]) -> str:
    """glm reads two labels as text, or numbers such as 1 and 2, only through a comparison."""
    if classes and family.has_classes:
        levels = ", ".join(map(spell_value, classes))
        return (
            f"{'factor' if family.has_parts else 'ordered'}({Variable(source).r_code}, levels = c({levels}))"
        )
    if classes and tuple(classes) != (0, 1):
        return f"I{Variable(source, 1, tuple(classes)).column_code[0]}"
    return Variable(source).r_code


def _is_whole(model: Model, term: Term) -> bool:
    return with_ancestors([term]) <= model.by_term.keys() and term not in model.coding.pooled


def r_terms(model: Model) -> list[str]:
    """A product that lacks an ancestor is spelt with its centring, which the ancestor would have absorbed.

    So is one in which rare levels are pooled, which has a column for each of the other levels.
    """
    coding, parts = model.coding, []
    for term in model.terms:
        if isinstance(term, Curve):
            parts.append(_curve_code(coding, term))
        elif _is_whole(model, term):
            parts.append(spell_term(term, {j: coding.variables[j].r_code for j in term}))
        else:
            parts += [
                f"I({' * '.join(each)})" for each in product(*(_centred_code(coding, term, j) for j in term))
            ]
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
            for j in term:
                tensor = np.moveaxis(tensor, 1, -1) @ _own_levels(model.coding, term, j)[1]
            parts += list(tensor.reshape(-1, 1))
    return parts


def _curve_code(coding: Coding, curve: Curve) -> str:
    """The variable's own term takes the place of the first spline."""
    low, *inner, high = map(repr, coding.knots[curve].tolist())
    arguments = f"knots = c({', '.join(inner)}), Boundary.knots = c({low}, {high})"
    return f"splines::ns({coding.variables[curve[0]].r_code}, {arguments})[, -1, drop = FALSE]"


def _own_levels(coding: Coding, term: Term, j: int) -> tuple[list[int], Floats]:
    """The levels of a factor that have a column in a product, and the map to those from its raw columns."""
    width = coding.variables[j].width
    if (pooled := coding.pooled.get(term, {}).get(j)) is None:
        return list(range(1, width + 1)), np.eye(width)
    commonest = int(pooled[pooled != np.arange(len(pooled))][0])
    own, raw = sorted(set(pooled.tolist()) - {commonest}), np.eye(width + 1)[1:]
    return own, raw[:, own] - raw[:, [commonest]]


def _centred_code(coding: Coding, term: Term, j: int) -> list[str]:
    """R code for each of a variable's columns less its mean. A mean that is only rounding is left out."""
    basis, variable = coding.bases[j,], coding.variables[j]
    columns, means = variable.column_code, basis.centre
    if variable.levels is not None:
        own = _own_levels(coding, term, j)[0]
        columns, means = [variable.level_code(k) for k in own], np.append(1 - means.sum(), means)[own]
    least = 1e-14 / np.abs(basis.whitening).max()
    return [
        f"({column} {'+' if mean < 0 else '-'} {abs(mean)!r})" if abs(mean) > least else column
        for column, mean in zip(columns, means.tolist())
    ]
