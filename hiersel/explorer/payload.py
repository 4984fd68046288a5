"""A whole path as plain JSON, which the explorer and the figures draw from.

`variables`, `terms` and `pieces` are lists, and everything else refers to them by position, from 0. At a step
each linear predictor, without the offset, is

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
from hiersel.errors import HierselError
from hiersel.explorer.findings import spelling_key
from hiersel.explorer.layout import ring_angles
from hiersel.explorer.plots import Payload
from hiersel.explorer.results import criterion_name
from hiersel.model.fit import BaseFit
from hiersel.model.model import Model, centred, sizes
from hiersel.model.outcome import Outcome
from hiersel.model.path import Path
from hiersel.search.criteria import VALIDATION_CRITERIA
from hiersel.terms.marginality import Curve, Term, is_admitted, variables_in

MOST_CANDIDATES = 60
OFTEN = 0.5
_REASONS = {
    ("candidate", True): "best candidate",
    ("curve", True): "best curve",
    ("curve", False): "replaced by another shape",
    ("penalty", True): "lower λ",
    ("penalty", False): "shrunk to zero",
}


def payload(fit: BaseFit, stability: Any = None) -> Payload:
    """The path of a fit, to be opened at the fit's step. It needs no training rows."""
    path, metadata, coding = fit.path, fit.path.metadata, fit.path.coding
    chosen = path.best(fit.criterion)
    by_entry = list(dict.fromkeys(j for step in path.steps for term in step.terms for j in term))
    angles = ring_angles(by_entry, path.steps[chosen].terms)
    place = {j: i for i, j in enumerate(sorted(by_entry))}
    is_single = len(fit.model.parts()) == 1
    position = {term: i for i, term in enumerate(path.terms)}
    terms: list[Payload] = [
        {
            "label": coding.label(term),
            "variables": [place[j] for j in term],
            "signed": is_single
            and not isinstance(term, Curve)
            and all(coding.variables[j].width == 1 for j in term),
        }
        | ({"empty": coding.empty[term].tolist()} if term in coding.empty else {})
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
            "aliased": [_aliased(part, place) for part in path.model(k).parts()],
            "eligible": bool(step.eligible),
            "cautions": _cautions(path, k),
            **_opened(path, k, place),
        }
        for k, (step, numbers) in enumerate(zip(path.steps, _coefficients(path)))
    ]
    return {
        "scale": path.family.scale.format(metadata.response) if path.family.link != "identity" else None,
        "intercept": path.family.has_intercept or path.family.has_parts,
        "step": int(fit.step),
        "chosen": chosen,
        "criterion": _criterion(fit),
        "stability": None if stability is None else _add_frequencies(terms, stability),
        "variables": [{"label": coding.labels[j], "angle": round(angles[j], 4)} for j in place],
        "terms": terms,
        "pieces": list(pieces),
        "steps": steps,
    }


def _rounded(values: Iterable[float], digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]


def _coefficients(path: Path) -> list[Payload]:
    """Each step's `sizes`, `coefficients` and `constants`, worked out a term at a time over all its steps."""
    models = [path.model(k) for k in range(len(path))]
    parts, outcomes = [model.parts() for model in models], [Outcome(model, "", None) for model in models]
    found: list[Payload] = [{"sizes": [], "coefficients": [[] for _ in own]} for own in parts]
    constants = np.array([[part.intercept * (not outcomes[0].is_ordinal) for part in own] for own in parts])
    history: dict[Term, list[int]] = defaultdict(list)
    for k, step in enumerate(path.steps):
        for term in step.terms:
            history[term].append(k)
    for term in path.terms:
        steps = history[term]
        whole = np.array([models[k].by_term[term] for k in steps])
        for k, size in zip(steps, _rounded(sizes(path.coding, term, whole), 4)):
            found[k]["sizes"].append(size)
        for part in range(constants.shape[1]):
            own, tensor = centred(path.coding, term, np.array([parts[k][part].by_term[term] for k in steps]))
            constants[steps, part] += own
            for k, values in zip(steps, tensor.reshape(len(tensor), -1, order="F").tolist()):
                found[k]["coefficients"][part] += _rounded(values, 8)
    return [
        numbers | {"constants": own} | ({"thresholds": outcome.thresholds} if outcome.is_ordinal else {})
        for numbers, own, outcome in zip(found, constants.tolist(), outcomes)
    ]


def _aliased(model: Model, place: Mapping[int, int]) -> list[Payload]:
    """What empty cells add to some terms' raw coefficients, and which of those are `unknown`."""
    if not model.gappy:
        return []
    params, plain = model.params().to_numpy(), replace(model, is_shrunken=True).params().to_numpy()
    changes, first = np.nan_to_num(params) - plain, int(model.family.has_intercept)
    changes[np.abs(changes) <= 1e-10 * np.abs(plain)] = 0
    blocks = {(): np.arange(first)} | {term: np.add(own, first) for term, own in model.places.items()}
    return [
        {
            "variables": [place[j] for j in term],
            "values": _rounded(changes[own], 10),
            "unknown": np.flatnonzero(np.isnan(params[own])).tolist(),
        }
        for term, own in blocks.items()
        if changes[own].any() or np.isnan(params[own]).any()
    ]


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
        return {"name": criterion_name(fit), "values": values, "errors": None}
    return {
        "name": criterion_name(fit),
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

    key = spelling_key
    shares = table["frequency"].dropna().astype(float).round(4).sort_values(ascending=False, kind="stable")
    frequencies, spelling = dict(zip(map(key, shares.index), shares.tolist())), {}
    for term in terms:
        term["frequency"] = frequencies.get(key(term["label"]), 0.0)
        spelling[key(term["label"])] = term["label"]
    often = shares[shares >= OFTEN].items()
    return [{"label": spelling.get(key(label), str(label)), "frequency": share} for label, share in often]
