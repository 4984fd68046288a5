"""A fit's coefficients under R's contrasts, and its summary with those in place of Python's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hiersel.arrays import Floats
from hiersel.fit import Fit
from hiersel.model.coding import Coding
from hiersel.model.formulas import r_coefficients
from hiersel.model.model import Model
from hiersel.model.printout import Section

_DEPENDS = (
    "* Depends on the coding: this is the effect where the columns of its partners are zero. "
    '"At means" is the effect at their averages.'
)
_CENTRED = "A product that lacks a parent is centred at the means of its variables, as in formula(fit)."


def under_contrasts(fit: Fit, contrasts: Mapping[str, Any]) -> list[dict[str, list[Floats]]]:
    """For each linear predictor, the intercept and the coefficients of each term of `fit.formula`.

    They are given as `estimates`, and `at_means` of the partners. `contrasts` have the `levels` of each
    factor or logical column, and a `matrix` with a row for each.
    """
    coding, bases = fit.path.coding, dict(fit.path.coding.bases)
    for j, variable in coding.variables.items():
        if own := contrasts.get(str(variable.source)):
            order = [own["levels"].index(str(level)) for level in variable.levels or ("FALSE", "TRUE")]
            bases[j,] = coding.bases[j,].recoded(own["matrix"][order])
    recoded = replace(coding, bases=bases)
    return [
        {"estimates": r_coefficients(part, recoded), "at_means": _at_means(part, recoded)}
        for part in fit.model.parts()
    ]


def _at_means(model: Model, recoded: Coding) -> list[Floats]:
    """With every variable centred and every curve flat, no term gives anything to its parents."""
    bases = {t: replace(b, centre=0 * b.centre) if len(t) == 1 else b for t, b in recoded.bases.items()}
    straight = model.straightened().by_term
    coefs = np.concatenate([[], *(straight.get(term, 0 * own) for term, own in model.by_term.items())])
    return r_coefficients(replace(model, coefs=coefs), replace(recoded, bases=bases))


def with_estimates(section: Section, fit: Fit, estimates: Mapping[str, Any]) -> Section:
    """The summary, with R's `estimates` as its table if they are not the numbers that it has.

    They have a `term` and an `estimate`, and `at_means` where that `depends` on the coding.
    """
    values, ratio = np.atleast_1d(estimates["estimate"]), fit.path.family.ratio
    known = np.concatenate([np.ravel(fit.params), fit.ancillary])
    if len(known) == len(values) and np.allclose(np.sort(known), np.sort(values), 1e-6, 0, equal_nan=True):
        return section
    rows = [["", "Estimate", *[f"{ratio} ratio".capitalize()] * bool(ratio), "At means"]]
    for k, (term, value) in enumerate(zip(estimates["term"], values)):
        is_slope = k < len(values) - len(fit.ancillary) and not term.endswith("(Intercept)")
        ratios = [f"{np.exp(min(value, 700)):.5g}" * is_slope] * bool(ratio)
        depends = estimates["depends"][k]
        rows.append(
            [term + " *" * depends, f"{value:.5g}", *ratios, f"{estimates['at_means'][k]:.5g}" * depends]
        )
    depends = any(estimates["depends"])
    notes = [
        _CENTRED
        if note.startswith("An implied term")
        else note.replace('"Standardised" and "At means" give', '"At means" gives')
        for note in section.notes
        if not note.startswith("* ")
    ]
    return section._replace(
        rows=rows if depends else [row[:-1] for row in rows], notes=[_DEPENDS] * depends + notes
    )
