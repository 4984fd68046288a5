"""A whole path as plain JSON: all that the explorer and the figures draw from.

`variables`, `terms` and `pieces` are lists, and everything else refers to them by position, from 0. At a step
the linear predictor, without the offset, is

    constant + Σ over its terms of  coefficients · (products of the centred columns of the term's variables)

with the first variable's columns varying fastest. A term with one column is `signed`, and its size is its
standardised coefficient, as in `Fit.tidy`. A wider term's is the standard deviation of its part of that sum.
The columns of a `curve` are its centred variable, and then its `splines`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from hiersel.arrays import Floats
from hiersel.errors import HierselError, check_choice, counted
from hiersel.explorer.layout import ring_angles
from hiersel.model.coding import Coding
from hiersel.model.fit import BaseFit
from hiersel.model.model import Model, centred, sizes
from hiersel.model.path import Path
from hiersel.model.settings import GRID, describe
from hiersel.search.criteria import VALIDATION_CRITERIA
from hiersel.terms.marginality import Curve, Term, is_admitted, variables_in

Payload = dict[str, Any]

MOST_CANDIDATES = 60
OFTEN = 0.5
_REASONS = {
    ("candidate", True): "best candidate",
    ("curve", True): "best curve",
    ("curve", False): "replaced by another shape",
    ("penalty", True): "lower λ",
    ("penalty", False): "shrunk to zero",
}


def payload(fit: BaseFit, *, stability: Any = None, theme: str = "auto") -> Payload:
    """The path of a fit, to be opened at the fit's step. It needs no training rows and holds none."""
    check_choice("theme", theme, ("auto", "light", "dark"))
    path, metadata, coding = fit.path, fit.path.metadata, fit.path.coding
    chosen = path.best(fit.criterion)
    by_entry = list(dict.fromkeys(j for step in path.steps for term in step.terms for j in term))
    angles = ring_angles(by_entry, path.steps[chosen].terms)
    place = {j: i for i, j in enumerate(sorted(by_entry))}
    variables = {j: describe(coding, j) | {"angle": round(angles[j], 5)} for j in place}
    position = {term: i for i, term in enumerate(path.terms)}
    terms: list[Payload] = [
        {
            "label": coding.label(term),
            "variables": [place[j] for j in term],
            "signed": not isinstance(term, Curve) and all(coding.variables[j].width == 1 for j in term),
        }
        | ({"empty": coding.empty[term].tolist()} if term in coding.empty else {})
        | ({"curve": _curve(coding, term, variables[term[0]])} if isinstance(term, Curve) else {})
        for term in path.terms
    ]

    # Steps share most of their formulas, so each piece is sent once.
    pieces: dict[str, int] = {}
    steps = [
        {
            "terms": sorted(position[term] for term in step.terms),
            **numbers,
            "lambda": None if step.lam is None else float(step.lam),
            "formula": [pieces.setdefault(piece, len(pieces)) for piece in fit.at(k).formula.split(" + ")],
            "changes": _changes(path, k, position),
            "refitted": step.refitted,
            "aliased": _aliased(path.model(k)),
            "eligible": bool(step.eligible),
            "cautions": _cautions(path, k),
            **_opened(path, k, place),
        }
        for k, (step, numbers) in enumerate(zip(path.steps, _coefficients(path)))
    ]
    facts = [
        metadata.title,
        metadata.family,
        counted(metadata.nobs, "row"),
        counted(sum(metadata.offered), "term") + " offered",
    ]
    return {
        "title": metadata.formula if len(metadata.formula) <= 300 else f"{metadata.formula[:300]}…",
        "description": " · ".join(facts),
        "theme": theme,
        "response": path.family.axis(metadata.response, metadata.classes),
        "link": path.family.link,
        "intercept": path.family.has_intercept,
        "offset": bool(coding.offsets),
        "step": int(fit.step),
        "chosen": chosen,
        "criterion": _criterion(fit),
        "stability": None if stability is None else _add_frequencies(terms, stability),
        "variables": list(variables.values()),
        "terms": terms,
        "pieces": list(pieces),
        "steps": steps,
    }


def _rounded(values: Iterable[float], digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]


def _curve(coding: Coding, term: Curve, variable: Payload) -> Payload:
    """A curve's splines at the values where its variable is drawn, and the names of their coefficients."""
    marks = [one["columns"][0] for one in variable["slices"]] + variable["centre"]
    low, high = variable["sweep"]["values"]
    values = np.union1d(np.linspace(low, high, GRID), marks)
    splines = coding.raw_columns(term, {term[0]: values[None]}).T
    return {
        "names": coding.column_names(term),
        "values": values.tolist(),
        "splines": splines.round(7).tolist(),
    }


def _coefficients(path: Path) -> list[Payload]:
    """Each step's `sizes`, `coefficients` and `constant`, worked out a term at a time over all its steps."""
    found: list[Payload] = [{"sizes": [], "coefficients": []} for _ in path.steps]
    constants = np.array([step.intercept for step in path.steps], dtype=float)
    history: dict[Term, dict[int, Floats]] = defaultdict(dict)
    for k, step in enumerate(path.steps):
        for term, coefs in path.coding.split(step.terms, step.coefs).items():
            history[term][k] = coefs
    for term in path.terms:
        standardised = np.array(list(history[term].values()))
        own, tensor = centred(path.coding, term, standardised)
        constants[list(history[term])] += own
        rows = tensor.reshape(len(tensor), -1, order="F").tolist()
        for k, size, values in zip(history[term], _rounded(sizes(path.coding, term, standardised), 4), rows):
            found[k]["sizes"].append(size)
            found[k]["coefficients"] += _rounded(values, 8)
    return [numbers | {"constant": constant} for numbers, constant in zip(found, constants.tolist())]


def _aliased(model: Model) -> dict[str, float | None]:
    """What empty cells add to the coefficients, by name: None for one that cannot be estimated."""
    if not model.gappy:
        return {}
    changes = (model.params() - replace(model, is_shrunken=True).params()).round(12)
    return {str(name): None if math.isnan(value) else value for name, value in changes.items() if value}


def _changes(path: Path, k: int, position: Mapping[Term, int]) -> list[Payload]:
    groups = defaultdict(list)
    for term, entered, reason in path.changes(k):
        why = "forced" if term in path.metadata.forced else _REASONS.get((reason, entered), reason)
        groups[entered, why].append(position[term])
    return [{"entered": entered, "reason": why, "terms": terms} for (entered, why), terms in groups.items()]


def _cautions(path: Path, k: int) -> list[str]:
    step = path.steps[k]
    cautions = {"passed over": not step.eligible, "not converged": not step.converged}
    return [text for text, applies in (cautions | {"separated": step.separated}).items() if applies]


def _opened(path: Path, k: int, place: Mapping[int, int]) -> Payload:
    """How many products this step's new terms admit, and some of those whose variables are on the graph."""
    graph, hierarchy, terms = path.graph, path.metadata.hierarchy, path.steps[k].terms
    model = frozenset(terms)
    kept = model.intersection(path.steps[k - 1].terms if k else ())
    if kept == model or hierarchy == "none":
        return {"opened": 0, "candidates": []}

    def is_new(term: Term) -> bool:
        return is_admitted(term, model, hierarchy) and not is_admitted(term, kept, hierarchy)

    count = (
        graph.count_admitted(model, hierarchy)
        - graph.count_admitted(kept, hierarchy)
        - sum(map(is_new, terms))
    )
    inside, entered = (
        variables_in(terms),
        (term for term in terms if term not in kept and len(term) < graph.order),
    )
    children = dict.fromkeys(tuple(sorted((*term, j))) for term in entered for j in inside)
    shown = islice((c for c in children if c not in model and is_new(c) and c in graph), MOST_CANDIDATES)
    return {"opened": count, "candidates": [[place[j] for j in term] for term in shown]}


def _criterion(fit: BaseFit) -> Payload:
    def finite(values: Floats) -> list[float | None]:
        return [value if math.isfinite(value) else None for value in values.tolist()]

    values, validation = finite(fit.path.values(fit.criterion)), fit.path.validation
    if fit.criterion not in VALIDATION_CRITERIA or validation is None:
        return {"name": fit.criterion.upper(), "values": values, "errors": None}
    return {
        "name": "CV error" if fit.path.family.is_quadratic else "CV deviance",
        "values": values,
        "errors": finite(validation.se),
    }


def _add_frequencies(terms: list[Payload], stability: Any) -> list[Payload]:
    """Give each term its `frequency`, and return the terms that are often selected, on the path or not."""
    table = getattr(stability, "table", None)
    if not isinstance(table, pd.DataFrame) or "frequency" not in table:
        raise HierselError(
            f"stability must be the result of hiersel.stability, not {type(stability).__name__}."
        )

    def key(label: object) -> str:  # b:a in one formula is a:b in another
        return ":".join(sorted(str(label).split(":")))

    shares = table["frequency"].dropna().astype(float).round(4).sort_values(ascending=False, kind="stable")
    frequencies, spelling = dict(zip(map(key, shares.index), shares.tolist())), {}
    for term in terms:
        term["frequency"] = frequencies.get(key(term["label"]), 0.0)
        spelling[key(term["label"])] = term["label"]
    often = shares[shares >= OFTEN].items()
    return [{"label": spelling.get(key(label), str(label)), "frequency": share} for label, share in often]
