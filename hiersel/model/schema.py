"""A path as the plain values of the present file format, and back, with its sizes and names checked."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from hiersel.arrays import Ints
from hiersel.columns.basis import Basis
from hiersel.data.variables import Variable
from hiersel.errors import HierselError
from hiersel.families import FAMILIES
from hiersel.families.base import Baseline
from hiersel.formula.expansion import MAX_ORDER
from hiersel.formula.expressions import Expression, Functions, parse_expression
from hiersel.formula.syntax import Source, label_of, parse_response
from hiersel.formula.transforms import TRANSFORMS
from hiersel.model.coding import Coding
from hiersel.model.extent import Extent
from hiersel.model.formulas import response_code
from hiersel.model.migrations import Json
from hiersel.model.path import Metadata, Path
from hiersel.search.criteria import INFORMATION_CRITERIA
from hiersel.search.problem import Step, Validation
from hiersel.terms.graph import TermGraph
from hiersel.terms.marginality import Curve, Term

MAX_BASELINE_CELLS = 200_000
MAX_VARIABLES = 10**7

# The keys whose values stand in the file as they are, with their types.
_NUMBER = int | float
_SEARCH = {"formula": str, "method": str, "title": str, "family": str, "hierarchy": str, "nobs": int}
_SEARCH_PLAIN: dict[str, Any] = _SEARCH | {"n": _NUMBER, "null_deviance": _NUMBER, "options": dict}
_SEARCH_PLAIN |= {"groups": int | None}
_STEP_PLAIN: dict[str, Any] = {
    **dict.fromkeys(["intercept", "deviance", "log_likelihood", "dispersion"], _NUMBER),
    **dict.fromkeys(["refitted", "converged", "eligible", "holds"], bool),
    **{"rank": int, "lam": _NUMBER | None, "move": str, "correlation": _NUMBER | None},
}


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _plain(saved: Json, types: Mapping[str, Any]) -> Json:
    for key, kind in types.items():
        require(isinstance(saved[key], kind), f"its {key} is of the wrong type")
    return {key: saved[key] for key in types}


def _list(values: Any, kind: Any) -> Any:
    require(values is None or all(isinstance(each, kind) for each in values), "a list has a wrong entry")
    return None if values is None else tuple(values)


def _finite(values: Any) -> list[float | None]:
    """JSON has no infinity."""
    return [float(value) if math.isfinite(value) else None for value in values]


def _infinite(values: Any) -> list[float]:
    return [math.inf if value is None else float(value) for value in values]


def check_plain(source: Source) -> None:
    """Refuse a call that does more than arithmetic and calling functions by name."""
    if isinstance(source, Expression) and not source.is_plain:
        raise HierselError(
            f"{source.label} is Python code that a saved model may not run. Write it with functions "
            "called by name, or add it to the data as a column."
        )


def find_functions(sources: list[Source], functions: Functions) -> Functions:
    """What some calls need beyond the listed transforms, from the functions that the caller handed in."""
    found: dict[str, Any] = {}
    for source in sources:
        if isinstance(source, Expression):
            # By whole name only: an attribute of what was handed in could be anything.
            if lacking := [
                name for name in source.called if name not in TRANSFORMS and name not in functions
            ]:
                raise HierselError(
                    f"The model calls {lacking[0]}(), which is not one of hiersel's own transforms. If you "
                    f"trust it, hand it in: hiersel.load(path, functions={{{lacking[0]!r}: ...}})."
                )
            found |= source.find_functions(functions)
    return found


def write_path(path: Path, step: int, criterion: str) -> Json:
    coding, validation, metadata = path.coding, path.validation, path.metadata
    return {
        "search": {
            key: getattr(metadata, key) for key in (*_SEARCH_PLAIN, "classes", "offered", "aliases", "notes")
        }
        | {key: list(map(_write_term, getattr(metadata, key))) for key in ("forced", "rejected")},
        "classes": [[group, len(list(run))] for group, run in groupby(path.graph.classes.tolist())],
        "patterns": sorted(path.graph.patterns),
        "variables": [[j, _write_variable(variable)] for j, variable in coding.variables.items()],
        "offsets": list(map(_write_variable, coding.offsets)),
        "strata": coding.strata and _write_variable(coding.strata),
        "bases": [[_write_term(term), basis.centre, basis.whitening] for term, basis in coding.bases.items()],
        "quantiles": list(coding.quantiles.items()),
        "centres": [[_write_term(term), values] for term, values in coding.centres.items()],
        "knots": [[_write_term(term), values] for term, values in coding.knots.items()],
        "pooled": [[term, list(own.items())] for term, own in coding.pooled.items()],
        "empty": list(coding.empty.items()),
        "extent": (extent := path.extent(step)) and extent.root,
        "steps": list(map(_write_step, path.steps)),
        "validation": validation
        and {"loss": _finite(validation.loss), "se": _finite(validation.se), "folds": validation.folds},
        "baseline": _write_baseline(path, step) if "survival" in path.family.predictions else None,
        "step": step,
        "criterion": criterion,
    }


def read_path(model: Json, functions: Functions) -> Path:
    metadata, coding = _read_search(model["search"], functions), _read_coding(model, functions)
    graph = _read_graph(model, metadata)
    require(all(j in range(len(graph.classes)) for j in coding.variables), "a variable is not in its graph")
    path = Path([_read_step(step, coding, metadata) for step in model["steps"]], coding, graph, metadata)
    if saved := model["validation"]:
        loss, se = np.reshape([_infinite(saved["loss"]), _infinite(saved["se"])], (2, len(path)))
        path = replace(path, validation=Validation(loss, se, int(saved["folds"])))
    if model["extent"]:
        root = np.array(model["extent"], dtype=float).reshape(
            -1, len(path.model(model["step"]).parts()[0].coefs)
        )
        path.extents[model["step"]] = Extent(root)
    if saved := model["baseline"]:
        times = np.array(saved["times"], dtype=float)
        strata = np.array(saved["strata"] or [0] * len(times), dtype=np.intp).reshape(times.shape)
        path = replace(
            path,
            baselines={
                i: Baseline(strata, times, np.reshape(each, len(times))) for i, each in saved["log_hazards"]
            },
        )
    return path


def _read_search(saved: Json, functions: Functions) -> Metadata:
    plain, classes = _plain(saved, _SEARCH_PLAIN), _list(saved["classes"], str | _NUMBER)
    require(plain["family"] in FAMILIES, f"it names an unknown family, {plain['family']!r}")
    require(plain["hierarchy"] in ("strong", "weak", "none"), "it names an unknown hierarchy")
    response = parse_response(plain["formula"])
    # R will run `fit.formula`, so a call that cannot be vouched for goes into it only as a name.
    is_safe = isinstance(response, str) or (
        response.is_plain and {*TRANSFORMS, *functions} >= {*response.called}
    )
    return Metadata(
        **plain,
        response=label_of(response),
        response_code=response_code(
            response if is_safe else label_of(response), classes, FAMILIES[plain["family"]]
        ),
        classes=classes,
        offered=_list(saved["offered"], int),
        forced=tuple(map(_read_term, saved["forced"])),
        rejected=tuple(map(_read_term, saved["rejected"])),
        aliases={term: _list(others, str) for term, others in saved["aliases"].items()},
        notes=_list(saved["notes"], str),
    )


def _read_graph(model: Json, metadata: Metadata) -> TermGraph:
    groups, runs = np.array([_list(each, int) for each in model["classes"]], dtype=float).reshape(-1, 2).T
    require(runs.sum() <= MAX_VARIABLES and np.all(groups < len(groups)), "its graph is too large")
    patterns = frozenset(tuple(_list(part, int) for part in each) for each in model["patterns"])
    require(all(len(each) <= MAX_ORDER for each in patterns), "its graph has too high an order")
    graph = TermGraph(np.repeat(groups.astype(np.intp), runs.astype(np.intp)), patterns)
    require(graph.size == sum(metadata.offered), "its graph does not have the terms that were offered")
    return graph


def _write_term(term: Term) -> Any:
    return {"curve": term[0], "df": term.df} if isinstance(term, Curve) else term


def _read_term(saved: Any) -> Term:
    if isinstance(saved, dict):
        return Curve(*_plain(saved, {"curve": int, "df": int}).values())
    require(0 < len(saved) <= 2 * MAX_ORDER, "a term has too high an order")
    return _list(saved, int)


def _read_coding(model: Json, functions: Functions) -> Coding:
    variables = {j: _read_variable(saved) for j, saved in model["variables"]}
    offsets, bases = tuple(map(_read_variable, model["offsets"])), dict[Term, Basis]()
    for saved, centre, whitening in model["bases"]:  # a variable's comes before those of its products
        term, shape = _read_term(saved), (len(whitening), len(centre))
        width = variables[term[0]].width if len(term) == 1 else math.prod(bases[j,].rank for j in term)
        require(getattr(term, "df", width) == len(centre), "a basis does not have its term's columns")
        bases[term] = Basis(np.array(centre, dtype=float), np.array(whitening, dtype=float).reshape(shape))
    require(all((j,) in bases for j in variables), "a variable has no basis")
    knots = {_read_term(term): np.array(values, dtype=float) for term, values in model["knots"]}
    curves = [term for term in bases if isinstance(term, Curve)]
    require(all(knots[term].shape == (term.df + 1,) for term in curves), "a curve lacks its knots")
    strata = model["strata"] and _read_variable(model["strata"])
    every = (*variables.values(), *offsets, *filter(None, [strata]))
    return Coding(
        variables,
        bases,
        offsets,
        find_functions([variable.source for variable in every], functions),
        {j: np.array(values, dtype=float) for j, values in model["quantiles"]},
        {_read_term(term): np.array(values, dtype=float) for term, values in model["centres"]},
        knots,
        {
            _read_term(t): {j: _read_levels(variables[j], each) for j, each in own}
            for t, own in model["pooled"]
        },
        {
            _read_term(t): np.column_stack(
                [_read_levels(variables[j], each) for j, each in zip(t, zip(*cells))]
            )
            for t, cells in model["empty"]
        },
        strata,
    )


def _read_levels(variable: Variable, saved: Any) -> Ints:
    require(all(k in range(variable.width + 1) for k in saved), "a factor has no such level")
    return np.array(saved, dtype=np.intp)


def _write_variable(variable: Variable) -> Json:
    source = variable.source
    check_plain(source)
    origin = (
        {"column": source} if isinstance(source, str) else {"call": source.label, "columns": source.columns}
    )
    return origin | {"width": variable.width, "levels": variable.levels, "state": variable.state}


def _read_variable(saved: Json) -> Variable:
    source = str(saved["column"]) if "column" in saved else parse_expression(saved["call"], saved["columns"])
    check_plain(source)
    levels = _list(saved["levels"], str | _NUMBER)
    require(levels is None or saved["width"] == max(len(levels) - 1, 1), "a factor's width is wrong")
    return Variable(source, levels=levels, **_plain(saved, {"width": int, "state": dict}))


def _write_step(step: Step) -> Json:
    return {key: getattr(step, key) for key in (*_STEP_PLAIN, "coefs", "ancillary")} | {
        "terms": list(map(_write_term, step.terms)),
        "separated": list(map(_write_term, step.separated)),
        "scores": dict(zip(step.scores, _finite(step.scores.values()))),
        "reasons": [[_write_term(term), reason] for term, reason in step.reasons.items()],
    }


def _read_step(saved: Json, coding: Coding, metadata: Metadata) -> Step:
    terms, family = tuple(map(_read_term, saved["terms"])), FAMILIES[metadata.family]
    predictors = len(metadata.classes or ()) - 1 if family.has_parts else 1
    further = predictors if family.has_parts else len(family.name_ancillary(metadata.classes))
    require(len(saved["ancillary"]) == further, "a step lacks its family's further parameters")
    return Step(
        terms,
        np.array(saved["coefs"], dtype=float).reshape(predictors * sum(coding.bases[t].rank for t in terms)),
        scores=dict(
            zip(INFORMATION_CRITERIA, _infinite(saved["scores"][name] for name in INFORMATION_CRITERIA))
        ),
        reasons={_read_term(term): str(reason) for term, reason in saved["reasons"]},
        separated=tuple(map(_read_term, saved["separated"])),
        ancillary=_list(saved["ancillary"], _NUMBER),
        **_plain(saved, _STEP_PLAIN),
    )


def _write_baseline(path: Path, step: int) -> Json | None:
    """The baseline hazard at every step, or at the chosen step alone if that would be bulky."""
    if path.training is None:
        known = dict(path.baselines)
    else:
        is_small = len(path.baseline(step).times) * len(path) <= MAX_BASELINE_CELLS
        known = {i: path.baseline(i) for i in (range(len(path)) if is_small else [step])}
    first = next(iter(known.values()))
    return {
        "strata": first.strata if path.coding.strata else None,
        "times": first.times,
        "log_hazards": [[i, each.log_hazard] for i, each in known.items()],
    }
