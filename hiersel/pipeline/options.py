"""A call's options, checked, as a request."""

import warnings
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import partial, wraps
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from hiersel.arrays import Ints
from hiersel.data.drawing import draw_sample
from hiersel.data.sample import Sample
from hiersel.data.table import Table
from hiersel.errors import HierselError, HierselWarning, caller, check_choice
from hiersel.families import FAMILIES
from hiersel.formula.expressions import Functions
from hiersel.formula.specification import specify
from hiersel.formula.spelling import spell_term
from hiersel.pipeline.tracing import Request
from hiersel.search.criteria import INFORMATION_CRITERIA, VALIDATION_CRITERIA
from hiersel.search.forward.lookahead import extent, scan_is_affordable
from hiersel.search.forward.path import forward_path
from hiersel.search.policy import POLICY
from hiersel.search.problem import Trace
from hiersel.terms.marginality import Curve

MAX_LAMBDAS = 10_000
PER_ROW = ("weights", "counts", "groups")
"""The options of a sample that are a column's name, or a value for each row."""

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Options = Mapping[str, Any]
Method = tuple[Callable[..., Trace], str, tuple[str, ...]]
"""A solver, its title, and notes for the summary."""


def caller_scope() -> Functions:
    """The names that the code which called hiersel can see. A formula's functions are looked for there."""
    frame = caller()[0]
    return ChainMap(frame.f_locals, frame.f_globals)


def check_options(call: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in set(given).difference(known, ("formula", "data")):
        near = get_close_matches(name, known, n=1)
        advice = f"Did you mean {near[0]!r}? " if near else ""
        raise HierselError(f"{call} has no option {name!r}. {advice}Its options are {', '.join(known)}.")


def with_clear_options(call: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Refuse an unknown keyword by listing the known ones, which Python's own TypeError does not."""

    @wraps(call)
    def checked(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        check_options(call.__name__, options, call.__kwdefaults__ or {})
        return call(*arguments, **options)

    return checked


def check_count(option: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise HierselError(f"{option}={value!r} is not available. Give a whole number, {least} or more.")
    return int(value)


def check_share(option: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise HierselError(f"{option}={value!r} is not available. Give a number between 0 and 1.")
    return float(value)


def read_sample(
    formula: str, data: Any, options: Options, reserved: tuple[Any, ...] = (), scope: Functions | None = None
) -> Sample:
    """The rows for a formula. The dot leaves out the columns that the options or `reserved` name."""
    check_choice("family", options["family"], FAMILIES)
    check_choice("hierarchy", options["hierarchy"], ("strong", "weak", "none"))
    check_choice("squares", options["squares"], (True, False))
    # Files of format 1 record no such option.
    check_choice("missing", missing := options.get("missing", "drop"), ("available", "drop"))
    table, *others = map(Table.of, data if isinstance(data, list | tuple) and data else [data])
    specification = specify(
        formula,
        table,
        hierarchy=options["hierarchy"],
        squares=options["squares"],
        force=options["force"],
        reserved=[
            name for name in (*map(options.get, (*PER_ROW, "folds")), *reserved) if isinstance(name, str)
        ],
        scope=caller_scope() if scope is None else scope,
    )

    def draw(table: Table) -> Sample:
        family, drops = FAMILIES[options["family"]], missing == "drop" or bool(others)
        return draw_sample(specification, table, family, options, drops)

    sample = draw(table)
    return replace(sample, imputations=tuple(_imputation(sample, draw, each) for each in others))


def _imputation(first: Sample, draw: Callable[[Table], Sample], table: Table) -> Sample:
    table.require(first.specification.columns)
    with warnings.catch_warnings(action="ignore", category=HierselWarning):  # the first gave them
        sample = draw(table)
    if not np.array_equal(sample.table.places, first.table.places):
        raise HierselError(
            "A list of frames stands for imputations of one table, but these do not have the same complete "
            "rows. To fit different rows together, concatenate them."
        )
    return sample


def read_folds(sample: Sample, folds: Any) -> int | Ints:
    """A count of folds, or each row's fold as a number."""
    if not pd.api.types.is_list_like(folds) and not isinstance(folds, str):
        return check_count("folds", folds, 2)
    labels, distinct = pd.factorize(sample.per_row("folds", folds))
    if labels.min() < 0 or len(distinct) < 2:
        raise HierselError(
            "folds needs a label for every row, and two different labels at least. Fill them in."
        )
    if len(set(zip(sample.units.tolist(), labels.tolist()))) > sample.units.max() + 1:
        raise HierselError(
            "These folds part the rows of a group. Keep groups whole, or give a count of folds."
        )
    return labels


def make_request(method: str, sample: Sample, options: Options) -> Request:
    """Check the options of "forward", "lasso" or "convex", all of which must be given."""
    check_choice("criterion", options["criterion"], INFORMATION_CRITERIA + VALIDATION_CRITERIA)
    for name in options.keys() & {"curves", "prune", "refit", "two_stage"}:
        check_choice(name, options[name], (True, False))
    max_terms, seed, n_jobs, progress = (
        options[name] for name in ("max_terms", "seed", "n_jobs", "progress")
    )
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise HierselError(
            f"n_jobs={n_jobs!r} is not available. Give a number of workers, or -1 for all cores."
        )
    if progress is not None:
        check_choice("progress", progress, (True, False))
    solver, title, notes = {"forward": _forward, "lasso": _lasso, "convex": _convex}[method](sample, options)
    is_published = not options.get("prune") or options["two_stage"] or not options.get("refit", True)
    specification = sample.specification
    if is_published and (named := [j for j in specification.curved if Curve(j) not in specification.forced]):
        label = specification.labels[min(named)]
        raise HierselError(
            f"This method selects no curves, so it cannot offer s({label}). Force it, write ns({label}, "
            "4), or "
            "use forward or lasso as they are by default."
        )
    hierarchy = (
        "without hierarchy" if options["hierarchy"] == "none" else f"under {options['hierarchy']} hierarchy"
    )
    return Request(
        sample,
        method,
        f"{title}, {hierarchy}",
        solver,
        plain_options(options),
        options["criterion"],
        None if max_terms is None else check_count("max_terms", max_terms, 0),
        read_folds(sample, options["folds"]),
        None if seed is None else check_count("seed", seed, 0),
        None if n_jobs is None else int(n_jobs),
        progress,
        notes,
        policy=POLICY,
        mixes=method == "forward" or (method == "lasso" and options["refit"]),
        curves=not is_published and options["curves"] and options["squares"],
        weighs_evidence=not is_published and options["criterion"] in INFORMATION_CRITERIA,
    )


def plain_options(options: Options) -> dict[str, Any]:
    """The options as JSON can hold them. One with a value for each row is only recorded as True."""
    recorded = {name: value for name, value in options.items() if name not in ("n_jobs", "progress")}
    if not isinstance(recorded.get("force"), str | None):
        recorded["force"] = list(recorded["force"])
    for name in recorded.keys() & {*PER_ROW, "folds"}:
        recorded[name] = True if np.ndim(recorded[name]) else recorded[name]
    return {name: np.asarray(value).tolist() for name, value in recorded.items()}


def _forward(sample: Sample, options: Options) -> Method:
    lookahead, prune, two_stage = options["lookahead"], options["prune"], options["two_stage"]
    check_choice("lookahead", lookahead, ("auto", True, False))
    if two_stage and lookahead is True:
        raise HierselError("A two-stage search does not look ahead. Leave out two_stage or lookahead.")
    graph = sample.specification.graph
    looks = bool(lookahead and not two_stage and graph.n_products)
    all_pairs = lookahead is True or scan_is_affordable(graph, len(sample), POLICY)
    solver = partial(forward_path, lookahead=looks, all_pairs=all_pairs, prune=prune, two_stage=two_stage)
    aids = " and ".join(aid for aid, is_used in (("look-ahead", looks), ("pruning", prune)) if is_used)
    title = ("Two-stage forward selection" if two_stage else "Forward selection") + (aids and f" with {aids}")
    return solver, title, (extent(graph, sample.family, all_pairs, POLICY),) if looks else ()


def read_lambdas(lambdas: Any) -> list[float] | None:
    if lambdas is None:
        return None
    values = pd.Series(lambdas).to_numpy() if isinstance(lambdas, list | tuple) else np.atleast_1d(lambdas)
    is_numeric = values.ndim == 1 and values.dtype.kind in "fiu"
    if not (is_numeric and 0 < len(values) <= MAX_LAMBDAS and np.all(np.isfinite(values) & (values >= 0))):
        raise HierselError(
            f"lambdas must be from 1 to {MAX_LAMBDAS:,} finite numbers, none negative. Correct them."
        )
    return values.astype(float).tolist()


def _lasso(sample: Sample, options: Options) -> Method:
    from hiersel.search.lasso.path import lasso_path  # loads numba

    names = {"lasso": "Lasso", "mcp": "MCP", "scad": "SCAD"}
    check_choice("penalty", options["penalty"], names)
    own = {name: options[name] for name in ("penalty", "refit", "prune", "two_stage")}
    title = names[options["penalty"]] + (" in two stages" if options["two_stage"] else " path")
    if options["refit"]:
        title += ", refitted and pruned" if options["prune"] else ", refitted"
    return partial(lasso_path, lambdas=read_lambdas(options["lambdas"]), **own), title, ()


def _convex(sample: Sample, options: Options) -> Method:
    from hiersel.search.convex.path import convex_path  # loads numba

    check_choice("hierarchy", options["hierarchy"], ("strong", "weak"))
    if sample.family.has_parts:
        raise HierselError(
            f"The convex method is defined for one linear predictor, and a {sample.family.name} response has "
            "several. Use hiersel.forward or hiersel.lasso."
        )
    if term := next(sample.specification.graph.terms(3), None):
        raise HierselError(
            "The convex method fits main effects and products of two, but the formula has terms of order "
            f"{len(term)}, such as {spell_term(term, sample.specification.labels)}. Leave those out, or use "
            "hiersel.forward or hiersel.lasso."
        )
    solver = partial(convex_path, lambdas=read_lambdas(options["lambdas"]), refit=options["refit"])
    return solver, "Convex hierarchical lasso" + ", refitted" * options["refit"], ()
