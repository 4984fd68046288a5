"""One search from end to end: rows to a problem, and the solver's steps to a path."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.columns.design import Design
from hiersel.columns.storage import Columns
from hiersel.columns.usable import Usable, usable_terms
from hiersel.data.sample import Sample, read_blocks
from hiersel.data.variables import Variable
from hiersel.errors import HierselError, counted, listing
from hiersel.formula.spelling import spell_term
from hiersel.formula.syntax import columns_of, label_of
from hiersel.model.coding import QUANTILES, Coding, raw_columns
from hiersel.model.formulas import response_code
from hiersel.model.path import Metadata, Path, Training
from hiersel.parallel.tasks import Progress
from hiersel.pipeline.folds import fold_numbers
from hiersel.search.criteria import VALIDATION_CRITERIA
from hiersel.search.policy import POLICY, Policy
from hiersel.search.problem import Problem, Trace, check_listable
from hiersel.search.refit import refit
from hiersel.terms.marginality import Term, in_order, variables_in, with_ancestors


@dataclass(frozen=True, eq=False)
class Request:
    """A checked call: the rows, and all that is needed to search them or any part of them.

    `solver(problem)` gives the steps; one whose steps have a λ also takes `lambdas=`. `folds` is a count, or
    each row's fold, which a solver that `runs_folds` itself takes as `folds=`. `options` are the call's plain
    values, for the record.
    """

    sample: Sample
    method: str
    title: str
    solver: Callable[..., Trace]
    options: Mapping[str, Any]
    criterion: str = "ebic"
    max_terms: int | None = None
    folds: int | Ints = 10
    seed: int | None = 0
    n_jobs: int | None = None
    progress: bool | None = None
    notes: tuple[str, ...] = ()
    runs_folds: bool = False
    policy: Policy = POLICY

    def take(self, rows: Ints) -> "Request":
        """The same search of some of the rows, as one quiet task among many."""
        folds = self.folds if isinstance(self.folds, int) else self.folds[rows]
        return replace(self, sample=self.sample.take(rows), folds=folds, n_jobs=1, progress=False)


@dataclass(frozen=True, eq=False)
class Prepared:
    """A problem, with the variables that are not plain columns and the account of what was set aside."""

    problem: Problem
    variables: Mapping[int, Variable]
    usable: Usable


def prepare(sample: Sample, policy: Policy = POLICY, **settings: Any) -> Prepared:
    """Evaluate and standardise the predictors. `settings` are further fields of the problem."""
    specification, family, blocks = sample.specification, sample.family, read_blocks(sample)
    columns = Columns(blocks.values, blocks.starts, blocks.codes, family.weights)
    design = Design(columns, specification.forced, family.repeats, policy.rare_cell)
    usable = usable_terms(design, specification.graph)
    forced = frozenset(
        term
        for term in specification.forced
        if design.columns.ranks[list(term)].all() and design.basis(term).rank
    )
    return Prepared(
        Problem(design, family, usable.graph, specification.hierarchy, forced, policy, **settings),
        blocks.variables,
        usable,
    )


def trace(request: Request, is_fold: bool = False) -> Path:
    """Run the search, without cross-validation."""
    specification, by_folds = request.sample.specification, request.criterion in VALIDATION_CRITERIA
    check_listable(specification.graph, specification.hierarchy)
    if request.max_terms is not None and len(specification.forced) > request.max_terms:
        raise HierselError(
            f"force names {len(specification.forced)} terms with their parents, and max_terms is "
            f"{request.max_terms}. Raise max_terms."
        )
    with Progress(request.progress, request.method, "step") as bar:
        prepared = prepare(
            request.sample,
            request.policy,
            criterion="ebic" if by_folds else request.criterion,
            thorough=by_folds or is_fold,
            is_fold=is_fold,
            max_terms=request.max_terms,
            n_jobs=request.n_jobs,
            progress=request.progress,
            advance=bar.advance,
        )
        own = (
            {"folds": fold_numbers(request.sample, request.folds, request.seed)}
            if request.runs_folds and by_folds
            else {}
        )
        return assemble(request, prepared, request.solver(prepared.problem, **own))


def assemble(request: Request, prepared: Prepared, found: Trace) -> Path:
    """The path of some steps. It keeps only the variables that they use, so that the design can go."""
    sample, problem, steps = request.sample, prepared.problem, found.steps
    specification, design = sample.specification, problem.design
    terms = {term for step in steps for term in step.terms}
    used = variables_in(terms)
    variables = {j: prepared.variables.get(j) or Variable(specification.sources[j]) for j in used}
    bases = {term: design.basis(term) for term in in_order(terms.union((j,) for j in used))}
    is_most = 2 * len(used) > len(design.columns.ranks)
    standard = {j: design.columns.block(j) if is_most else design.columns.block(j).copy() for j in used}
    centres: dict[Term, Floats] = {}
    if not problem.family.has_intercept:
        raw = {j: np.linalg.pinv(bases[j,].whitening) @ standard[j] + bases[j,].centre[:, None] for j in used}
        centres = {term: raw_columns(term, raw) @ design.share for term in in_order(with_ancestors(terms))}
    quantiles = {} if sample.is_resample else _quantiles(sample, design, variables)
    coding = Coding(variables, bases, sample.offsets, specification.functions, quantiles, centres)
    metadata = _metadata(request, prepared)
    return Path(tuple(steps), coding, problem.graph, metadata, found.validation, Training(sample, standard))


def _quantiles(sample: Sample, design: Design, variables: Mapping[int, Variable]) -> dict[int, Floats]:
    numbers = [j for j, variable in variables.items() if variable.is_number]
    rows, found = design.columns.starts[numbers], {}
    if numbers:  # a few thousand rows place the inner quantiles well enough for a plot
        thinned = np.sort(design.columns.read(rows, slice(None, None, design.n // 4000 + 1)), axis=1)
        values = thinned[:, np.round(np.multiply(QUANTILES, thinned.shape[1] - 1)).astype(int)]
        if thinned.shape[1] < design.n:
            values[:, [0, -1]] = [
                (design.columns.read(row).min(), design.columns.read(row).max()) for row in rows
            ]
        bases = map(design.columns.basis, numbers)
        found = {
            j: own / basis.whitening.item() + basis.centre for j, own, basis in zip(numbers, values, bases)
        }
    for j, variable in variables.items():
        if variable.levels is None and variable.width > 1 and len(names := columns_of(variable.source)) == 1:
            column = sample.table.column(names[0])
            if column.ndim == 1 and column.dtype.kind == "f":
                found[j] = np.quantile(column, QUANTILES)
    return found


def _metadata(request: Request, prepared: Prepared) -> Metadata:
    sample, problem = request.sample, prepared.problem
    specification, graph, classes = sample.specification, problem.graph, sample.response.classes
    assert specification.response is not None
    response = Variable(specification.response)
    squares = int(graph.squares.sum())
    return Metadata(
        specification.formula,
        request.method,
        request.title,
        sample.family.name,
        specification.hierarchy,
        response.label,
        response_code(response.source, classes),
        classes,
        len(sample),
        problem.family.n,
        problem.family.as_given(refit(problem, frozenset()).deviance),
        (graph.counts[1], graph.n_products - squares, squares),
        in_order(problem.forced),
        request.options,
        (*request.notes, *sample.dropped, *([] if sample.is_resample else _set_aside(sample, prepared))),
    )


def _set_aside(sample: Sample, prepared: Prepared) -> Iterator[str]:
    """Sentences on how the terms searched differ from the terms written."""
    specification, usable, rare = sample.specification, prepared.usable, prepared.problem.policy.rare_cell

    def label(j: int) -> str:
        return label_of(specification.sources[j])

    if added := specification.added_parents(7):
        more = " and others" if len(added) > 6 else ""
        yield f"Added as parents that the hierarchy needs: {', '.join(added[:6])}{more}."
    if usable.constant:
        yield f"Left out as constant: {listing(list(map(label, usable.constant)))}."
    if twins := [f"{label(j)} (of {label(first)})" for j, first in usable.duplicates.items()]:
        yield f"Left out as duplicates: {listing(twins)}."
    if usable.rare:
        yield (
            f"Skipped the products of {counted(len(usable.rare), 'factor')} with a rare level (1 to "
            f"{rare} rows): {listing(list(map(label, usable.rare)))}. Merge rare levels to offer them."
        )
    if skipped := in_order(prepared.problem.design.skipped):
        names = [spell_term(term, {j: label(j) for j in term}) for term in skipped]
        yield (
            f"Skipped {counted(len(skipped), 'product')} with a cell of 1 to {rare} rows, or too many "
            f"columns: {listing(names)}. Merge rare levels to offer them."
        )
