"""All that the explorer shows, as plain JSON: the findings, the path, and what its effect plots need."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hiersel.errors import check_choice
from hiersel.explorer import plots
from hiersel.explorer.findings import Findings
from hiersel.explorer.payload import payload
from hiersel.explorer.plots import Payload
from hiersel.explorer.results import caption, has_path
from hiersel.model.effects import Effects
from hiersel.model.fit import BaseFit
from hiersel.terms.marginality import Curve, Term, variables_in

MOST_BINNED = 40
"""So many of the largest terms come with their residuals."""


def contents(result: Any, findings: Findings, stability: Any = None, theme: str = "auto") -> Payload:
    """It holds no rows. A result without a path has only its findings."""
    check_choice("theme", theme, ("auto", "light", "dark"))
    data = dict(zip(("title", "description"), caption(result)), theme=theme) | _findings(findings)
    return data | (_path(result, stability) if has_path(result) else {})


def _path(fit: BaseFit, stability: Any) -> Payload:
    data, effects = payload(fit, stability), Effects.of(fit)
    place = {j: i for i, j in enumerate(variables_in(fit.path.terms))}
    for j, variable in zip(place, data["variables"]):
        variable |= plots.frame(effects, j) | _columns(effects, j)
    for term, entry in zip(fit.path.terms, data["terms"]):
        if len(set(term)) > 1:
            entry["roles"] = [place[j] for j in effects.order(term)]
        if isinstance(term, Curve):
            entry["curve"] = _curve(effects, term)
    views = {",".join(str(place[j]) for j in roles): view for roles, view in _views(fit, effects)}
    if stability is not None:
        data["frequencies"] = {
            term["label"]: term["frequency"] for term in data["terms"] if term["label"] in fit.terms
        }
    return data | {"views": views}


def _findings(findings: Findings) -> Payload:
    groups = [
        {
            "title": group.title,
            "more": group.more,
            "cards": [
                {
                    "label": card.label,
                    "sentence": card.sentence,
                    "plot": plots.plot(card.effects, card.effect),
                }
                | (card.verdict._asdict() if card.verdict else {})
                for card in group.cards
            ],
        }
        for group in findings.groups
    ]
    texts = {name: getattr(findings, name) for name in ("headline", "reason", "notes")}
    return {
        "scales": plots.scales(findings.effects),
        "key": findings.effects.key,
        "findings": texts | {"groups": groups, "lists": findings.lists},
    }


def _columns(effects: Effects, j: int) -> Payload:
    """A variable's raw columns: their names and means, and their values `at` its marks and `along` its axis.

    A number is its own column, and a factor's are known from its level.
    """
    coding, setting = effects.model.coding, effects.setting(j)
    variable = coding.variables[j]
    entry: Payload = {"columns": variable.column_names, "centre": coding.bases[j,].centre.tolist()}
    if variable.is_number or variable.levels is not None:
        at = plots.whole([mark.value for mark in setting.marks])
        return entry | {"kind": "number" if variable.is_number else "factor", "at": at}
    along = setting.columns(setting.x).T.tolist()
    return entry | {"kind": "basis", "at": [mark.columns.tolist() for mark in setting.marks], "along": along}


def _curve(effects: Effects, term: Curve) -> Payload:
    """A curve's splines at the values where its variable is drawn, and the names of their coefficients."""
    coding, setting = effects.model.coding, effects.setting(term[0])
    values = np.concatenate(
        [setting.x, [mark.value for mark in setting.marks], coding.bases[term[:1]].centre]
    )
    splines = coding.raw_columns(term, {term[0]: values[None]}).T
    return {"names": coding.column_names(term), "splines": splines.round(7).tolist()}


def _views(fit: BaseFit, effects: Effects) -> Iterator[tuple[list[int], Payload]]:
    """For each way to plot a term of the path: where its lines run, and at the fit's step its bins."""

    def turns(term: Term) -> list[list[int]]:
        roles = effects.order(term)
        return [roles[k:] + roles[:k] for k in range(len(roles))]

    binned = [roles for term in effects.terms[:MOST_BINNED] for roles in (*turns(term), effects.roles(term))]
    ways = dict.fromkeys(map(tuple, [*binned, *(roles for term in fit.path.terms for roles in turns(term))]))
    for roles in map(list, ways):
        view: Payload = {"note": note} if (note := effects.note(roles)) else {}
        if effects.support and len(roles) > 1:
            view["runs"] = list(map(plots.runs, effects.reaches(roles).values()))
        if effects.support and roles in binned:
            effect = effects.effect(roles)
            view["bins"] = [plots.bins(effect, trace) for trace in effect.traces]
        if view:
            yield roles, view
