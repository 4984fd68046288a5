"""The fitted response along one variable, at some values of its partners."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from hiersel.arrays import Floats
from hiersel.errors import HierselError, listing
from hiersel.model.model import Model, sizes
from hiersel.model.settings import describe
from hiersel.terms.marginality import Term, variables_in

MOST_LINES = 6

Settings = dict[str, Any]


@dataclass(frozen=True)
class Effect:
    """The fitted response at `x`, a curve for each value of `by`. Other variables are at their means."""

    along: str
    by: str | None
    held: str
    x: Floats | list[str]
    curves: dict[str, Floats]


def effects(
    model: Model, term: str | None = None, along: str | None = None, spell: Callable[[str], str] = str
) -> list[Effect]:
    """The effect of a term: one, or one for each value of a third variable. `spell` rewrites names."""
    coding = model.coding
    terms = sorted(model.terms, key=lambda t: -abs(sizes(coding, t, model.by_term[t][None])[0]))
    chosen = _find({spell(coding.label(each)): each for each in terms}, term)
    roles = list(dict.fromkeys(chosen))
    if len(roles) == 1:
        roles += [j for other in terms if roles[0] in other for j in other if j != roles[0]][:1]
    variables: dict[int, Settings] = {
        j: (own := describe(coding, j)) | {"axis": spell(own["axis"])} for j in roles
    }
    if len(set(chosen)) > 1:  # along the axis, with a line for each value, and held fixed
        roles.sort(key=lambda j: (variables[j]["sweep"] is None, -len(variables[j]["slices"])))
    if along is not None:
        labels = [variables[j]["axis"] for j in roles]
        if along not in labels:
            raise HierselError(f"along={along!r} is not a variable of this plot. Use {' or '.join(labels)}.")
        roles.insert(0, roles.pop(labels.index(along)))
    first, *others = (variables[j] for j in roles)
    x, columns = _sweep(first)
    lines: list[Settings] = _commonest(others[0]) if others else [{"label": "", "columns": []}]
    panels: list[list[Settings]] = (
        [[]]
        if len(others) < 2
        else [[one, *(v["slices"][0] for v in others[2:])] for one in _commonest(others[1])]
    )

    def curve(slices: list[Settings]) -> Floats:
        standard = {j: np.zeros((coding.bases[j,].rank, len(x))) for j in variables_in(terms)}
        for j, raw in zip(roles, [columns, *(np.array([one["columns"]]) for one in slices)]):
            standard[j] += coding.bases[j,].apply(raw.T)
        return model.family.mean(model.estimable_link(standard, len(x)))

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


def _find(terms: dict[str, Term], label: str | None) -> Term:
    if not terms:
        raise HierselError(
            "This model has no terms, so no effect to plot. Take another step with fit.at(step)."
        )
    if label is None:
        return max(terms.values(), key=lambda term: len(term) + len(set(term)))
    for own, term in terms.items():
        if sorted(own.split(":")) == sorted(str(label).split(":")):
            return term
    nearest = get_close_matches(str(label), terms, n=6, cutoff=0)
    raise HierselError(
        f"The term {label!r} is not in this model. Use one that is, such as {listing(nearest)}."
    )


def _sweep(variable: Settings) -> tuple[Floats | list[str], Floats]:
    slices, sweep = variable["slices"], variable["sweep"]
    if sweep is None:
        return [one["label"] for one in slices], np.array([one["columns"] for one in slices])
    x = np.linspace(sweep["values"][0], sweep["values"][-1], 81)
    return x, np.array([np.interp(x, sweep["values"], column) for column in zip(*sweep["columns"])]).T


def _commonest(variable: Settings) -> list[Settings]:
    kept = sorted(variable["slices"], key=lambda one: -one["share"])[:MOST_LINES]
    return [one for one in variable["slices"] if one in kept]
