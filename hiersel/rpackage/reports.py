"""Python's results as the plain values of an R report, and the numbers behind R's plots."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from hiersel.fit import Fit
from hiersel.model.effects import Effects
from hiersel.model.printout import Printed, Section, Summary
from hiersel.resampling.comparison import Comparison
from hiersel.resampling.modifiers import Modifiers
from hiersel.rpackage.convert import Speller

Values = dict[str, Any]

MOST_SUBGROUPED = 50
"""Subgroups take a fit for each covariate, so R gets those of the covariates with the least p-values."""
_LEFT_OUT = ("facts", "notes", "models", "model", "subgroups")


def report(result: Any, spell: Speller) -> Values:
    """Its printed text, that again in `sections`, its tables, and its other plain values."""
    tables = {}
    parts = list(map(spell.section, _sections(result)))
    text = str(Summary.of(*parts)) if isinstance(result, Printed) else spell.text(repr(result))
    found: Values = {"text": text, "sections": [part._asdict() for part in parts]}
    names = ["table"] if isinstance(result, pd.DataFrame | pd.Series) else dir(result)
    for name in (name for name in names if name[0] != "_" and name not in _LEFT_OUT):
        value = getattr(result, name)
        if isinstance(value, pd.DataFrame):
            tables[name] = spell.table(value)
        elif isinstance(value, bool | np.bool_ | float):
            found[name] = np.asarray(value).item()
        elif isinstance(value, list | pd.Index):
            found[name] = [spell.name(str(each)) for each in value]
    if "frequency" in result.table:  # under Python's own labels, for the explorer
        found["frequencies"] = result.table["frequency"].to_dict()
    if isinstance(result, Modifiers):
        least = result.table["p_value"].sort_values(kind="stable").index[:MOST_SUBGROUPED]
        tables["subgroups"] = spell.table(
            result._trial.subgroups([c for c in result.table.index if c in least])
        )
        found |= {"effect": spell.name(result.effect), "level": result._trial.level}
    return found | {"tables": tables}


def _sections(result: Any) -> list[Section]:
    if isinstance(result, Printed):
        return result._sections()
    if isinstance(result, Comparison):
        tables = [Section("", [], _rows(table), []) for table in result._shown()]
        return [Section(result.heading, [], [], []), *tables, Section("", [], [], result._notes())]
    verdict, table = result._parts()
    return [Section("", [], [], verdict.splitlines()), Section("", [], _rows(table), [])]


def _rows(table: pd.DataFrame) -> list[list[str]]:
    if not pd.api.types.is_integer_dtype(table.index):
        table = table.reset_index(names="")
    cells = table.map(lambda v: "" if v is None or v != v else f"{v:.4g}" if isinstance(v, float) else str(v))
    return [list(map(str, table.columns)), *cells.to_numpy().tolist()]


def drawing(fit: Fit, spell: Speller) -> Values:
    """What the path, the criterion and the graph are drawn from. `sizes` is (steps, terms)."""
    from hiersel.explorer.payload import payload

    data = payload(fit)
    sizes = np.zeros((len(data["steps"]), len(data["terms"])))
    for k, step in enumerate(data["steps"]):
        sizes[k, step["terms"]] = step["sizes"]
    criterion = data["criterion"]
    return {
        "sizes": sizes,
        "terms": [term | {"label": spell.name(term["label"])} for term in data["terms"]],
        "variables": spell.table(pd.DataFrame(data["variables"], columns=["label", "angle"])),
        "criterion": criterion["name"],
        "values": np.array(criterion["values"], dtype=float),
        "errors": np.array(criterion["errors"] or [], dtype=float),
    }


def panels(result: Any, spell: Speller, options: Values) -> list[Values]:
    """The effect plot of a fit or of an inference, as the explorer and matplotlib draw it."""
    found = []
    for panel in Effects.of(result).panels(spell=spell.name, **options):
        found.append(own := asdict(panel))
        for name in ("x_axis", "y_axis"):
            axis = getattr(panel, name)
            numbers = {"limits": np.array(axis.limits, float), "ticks": np.array(axis.ticks, float)}
            own[name] |= {"title": axis.title, "names": list(map(spell.cell, axis.names)), **numbers}
        for line in own["lines"]:
            line["label"] = spell.cell(line["label"])
    return found
