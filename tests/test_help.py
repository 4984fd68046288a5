"""`help()` on each public name and method describes its real parameters, and gives an example."""

import inspect
import re
from functools import reduce
from pathlib import Path

import pytest

import hiersel
from hiersel.diagnostics.graph import FormulaGraph
from hiersel.explorer.widget import Explorer
from hiersel.prediction.shrunken import Shrunken
from hiersel.resampling.comparison import Comparison
from hiersel.resampling.findings import Inference
from hiersel.resampling.modifiers import Modifiers
from hiersel.resampling.stability import Stability

IN_MODULES = (
    "simulate.quadratic",
    "simulate.turlach",
    "r.glmnet",
    "r.hiernet",
    "sklearn.HierselRegressor",
    "sklearn.HierselClassifier",
)
RESULTS = (Comparison, Explorer, FormulaGraph, Inference, Modifiers, Shrunken, Stability)
"""Classes that users receive and never construct."""
INTERNAL = {"Fit.chosen", "Shrunken.at", "Shrunken.design", "Explorer.show_once"}


def named(name):
    return reduce(getattr, name.removeprefix("hiersel.").split("."), hiersel)


def public():
    found = {name: named(name) for name in (*hiersel.__all__, *IN_MODULES)}
    found |= {result.__name__: result for result in RESULTS}
    for name, owner in list(found.items()):
        ours = [each for each in getattr(owner, "__mro__", ()) if each.__module__.startswith("hiersel")]
        for member in sorted({member for each in ours for member in vars(each) if member[0] != "_"}):
            value = getattr(owner, member, None)
            if inspect.isroutine(value) and (getattr(value, "__module__", "") or "").startswith("hiersel"):
                found[f"{name}.{member}"] = value
    return {name: value for name, value in found.items() if callable(value) and name not in INTERNAL}


PUBLIC = public()


def parameters(value):
    """The names that a caller may pass. A method's first is the object itself."""
    if inspect.isclass(value) and (value in RESULTS or not hasattr(value, "get_params")):
        return []
    return [name for name in inspect.signature(value).parameters if name not in ("self", "fit")]


def described(value):
    """The entries under Parameters, and those of any call or sibling method that is said to share them."""
    text = inspect.getdoc(value)
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", text, re.DOTALL | re.MULTILINE)
    entries = re.findall(r"^([*\w, ]+?)(?: :.*)?$", section[1] if section else "", re.MULTILINE)
    own = {name.strip("* ") for entry in entries if entry[0] != " " for name in entry.split(",")}
    shared = re.search(r"parameters(?: and attributes)?\s+are\s+those\s+of\s+`([\w.]+)`", text)
    if not shared:
        return own, set()
    scope = value.__qualname__.rpartition(".")[0]
    other = PUBLIC.get(f"{scope}.{shared[1]}") or PUBLIC.get(f"sklearn.{shared[1]}") or named(shared[1])
    return own, set().union(*described(other))


@pytest.mark.parametrize(("name", "value"), PUBLIC.items(), ids=PUBLIC)
def test_help_gives_the_parameters_and_an_example(name, value):
    assert ">>> " in (inspect.getdoc(value) or "")
    real, (own, shared) = parameters(value), described(value)
    if not real:
        return
    kinds = {each.name: each.kind for each in inspect.signature(value).parameters.values()}
    gathered = {each for each in real if kinds[each] is inspect.Parameter.VAR_KEYWORD}
    passed_on = own - set(kinds)
    assert set(real) - own - shared <= (gathered if passed_on or shared else set())
    assert gathered or not passed_on


def test_the_reference_has_every_public_name():
    page = (Path(__file__).parents[1] / "docs/reference.rst").read_text(encoding="utf-8")
    listed = set(re.findall(r"^\.\. auto\w+:: hiersel[\w.]*\.(\w+)", page, re.MULTILINE))
    names = {name.rpartition(".")[2] for name in (*hiersel.__all__, *IN_MODULES)} - {"simulate"}
    assert listed == names | {result.__name__ for result in RESULTS}
