"""Effect curves from the payload, for figures. static/model.js draws the same ones in the browser."""

import math
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
from scipy.special import expit

from hiersel.arrays import Floats
from hiersel.errors import HierselError, listing
from hiersel.explorer.payload import Payload
from hiersel.results.coding import raw_columns

MOST_LINES = 6
_INVERSE_LINKS = {"identity": np.asarray, "log": np.exp, "logit": expit}


@dataclass(frozen=True)
class Effect:
    """The fitted response at `x`, a curve for each value of `by`. Other variables are at their means."""

    along: str
    by: str | None
    held: str
    x: Floats | list[str]
    curves: dict[str, Floats]


def effects(data: Payload, term: str | None = None, along: str | None = None) -> list[Effect]:
    """The effect of a term at the payload's step: one, or one for each value of a third variable."""
    roles = _roles(data, _find(data, term))
    if along is not None:
        labels = [data["variables"][j]["axis"] for j in roles]
        if along not in labels:
            raise HierselError(f"along={along!r} is not a variable of this plot. Use {' or '.join(labels)}.")
        roles.insert(0, roles.pop(labels.index(along)))
    first, *others = (data["variables"][j] for j in roles)
    x, columns = _sweep(first)
    lines = _commonest(others[0]) if others else [{"label": ""}]
    panels = (
        [[]]
        if len(others) < 2
        else [[one, *(v["slices"][0] for v in others[2:])] for one in _commonest(others[1])]
    )

    def curve(slices: list[Payload]) -> Floats:
        fixed = {j: np.array([one["columns"]]) for j, one in zip(roles[1:], slices)}
        return _fitted(data, {roles[0]: columns, **fixed})

    return [
        Effect(
            first["axis"],
            others[0]["axis"] if others else None,
            ", ".join(f"{variable['axis']} = {one['label']}" for variable, one in zip(others[1:], held)),
            x,
            {line["label"]: curve([line, *held]) for line in lines},
        )
        for held in panels
    ]


def _model(data: Payload) -> list[Payload]:
    """The step's terms, strongest first, each with its size and its coefficients."""
    step, start, terms = data["steps"][data["step"]], 0, []
    for index, size in zip(step["terms"], step["sizes"]):
        term = data["terms"][index]
        end = start + math.prod(len(data["variables"][j]["centre"]) for j in term["variables"])
        terms.append({**term, "size": size, "coefficients": np.array(step["coefficients"][start:end])})
        start = end
    return sorted(terms, key=lambda term: -abs(term["size"]))


def _find(data: Payload, label: str | None) -> Payload:
    model = _model(data)
    if not model:
        raise HierselError(
            "This model has no terms, so no effect to plot. Take another step with fit.at(step)."
        )
    if label is None:
        return max(model, key=lambda term: len(term["variables"]) + len(set(term["variables"])))
    for term in model:
        if sorted(term["label"].split(":")) == sorted(str(label).split(":")):
            return term
    labels = [term["label"] for term in model]
    nearest = get_close_matches(str(label), labels, n=6, cutoff=0)
    raise HierselError(
        f"The term {label!r} is not in this model. Use one that is, such as {listing(nearest)}."
    )


def _roles(data: Payload, term: Payload) -> list[int]:
    """The variable along the axis, the one with a line for each value, and those held fixed."""
    own, variables = list(dict.fromkeys(term["variables"])), data["variables"]
    if len(own) > 1:
        return sorted(own, key=lambda j: (variables[j]["sweep"] is None, -len(variables[j]["slices"])))
    products = (other["variables"] for other in _model(data) if own[0] in other["variables"])
    return own + [j for product in products for j in product if j != own[0]][:1]


def _sweep(variable: Payload) -> tuple[Floats | list[str], Floats]:
    slices, sweep = variable["slices"], variable["sweep"]
    if sweep is None:
        return [one["label"] for one in slices], np.array([one["columns"] for one in slices])
    x = np.linspace(sweep["values"][0], sweep["values"][-1], 81)
    return x, np.array([np.interp(x, sweep["values"], column) for column in zip(*sweep["columns"])]).T


def _commonest(variable: Payload) -> list[Payload]:
    kept = sorted(variable["slices"], key=lambda one: -one["share"])[:MOST_LINES]
    return [one for one in variable["slices"] if one in kept]


def _fitted(data: Payload, settings: dict[int, Floats]) -> Floats:
    n = max(map(len, settings.values()))
    rows = {j: np.broadcast_to(columns, (n, columns.shape[1])) for j, columns in settings.items()}
    centred = {j: (columns - data["variables"][j]["centre"]).T for j, columns in rows.items()}
    eta = np.full(n, float(data["steps"][data["step"]]["constant"]))
    for term in _model(data):
        if centred.keys() >= set(term["variables"]):
            eta += term["coefficients"] @ raw_columns(term["variables"], centred)
    return _INVERSE_LINKS[data["link"]](eta)
