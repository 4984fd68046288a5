"""One search from end to end: rows to a problem, and the solver's steps to a path."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hiersel.arrays import Bools, Floats, Ints
from hiersel.columns.aliases import find_aliases
from hiersel.columns.design import Design
from hiersel.columns.storage import Columns
from hiersel.columns.usable import Usable, usable_terms
from hiersel.data.blocks import read_blocks
from hiersel.data.sample import Sample
from hiersel.data.variables import Variable
from hiersel.errors import HierselError
from hiersel.families.mixed import RandomIntercepts
from hiersel.formula.dates import as_days
from hiersel.formula.syntax import columns_of
from hiersel.model.coding import QUANTILES, Coding
from hiersel.model.formulas import response_code
from hiersel.model.path import Metadata, Path, Training
from hiersel.parallel.tasks import Progress
from hiersel.pipeline.folds import fold_numbers
from hiersel.pipeline.notes import name_of, set_aside
from hiersel.search.criteria import VALIDATION_CRITERIA
from hiersel.search.grouped import refitted_as, scored_as, with_random_intercepts
from hiersel.search.policy import POLICY, Policy
from hiersel.search.problem import Problem, Trace, check_listable
from hiersel.search.refit import refit
from hiersel.search.shapes import settle_forced_curves
from hiersel.terms.marginality import Curve, Term, in_order, variables_in, with_ancestors


@dataclass(frozen=True, eq=False)
class Request:
    """A checked call: the rows, and all that is needed to search them or any part of them.

    `solver(problem)` gives the steps; one whose steps have a λ also takes `lambdas=`. `folds` is a count, or
    each row's fold, which a solver that `runs_folds` itself takes as `folds=`. `options` are the call's plain
    values, for the record. A solver that `mixes` can search under the groups' random intercepts.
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
    mixes: bool = False
    curves: bool = False
    weighs_evidence: bool = False
    policy: Policy = POLICY

    @property
    def picker(self) -> str:
        """What picks the step. Imputations are pooled after their folds, so then AIC stands in for those."""
        return "aic" if self.sample.imputations and self.criterion in VALIDATION_CRITERIA else self.criterion

    def on(self, sample: Sample) -> "Request":
        """The same search of a sample whose rows are among these."""
        rows = np.searchsorted(self.sample.table.places, sample.table.places)
        return replace(
            self, sample=sample, folds=self.folds if isinstance(self.folds, int) else self.folds[rows]
        )

    def repeated(self) -> "Request":
        """The same search with a row for each count."""
        return self if self.sample.response.counts is None else self.on(self.sample.repeated())

    def take(self, rows: Ints) -> "Request":
        """The same search of some of the rows, as one quiet task among many."""
        folds = self.folds if isinstance(self.folds, int) else self.folds[rows]
        return replace(self, sample=self.sample.take(rows), folds=folds, n_jobs=1, progress=False)


@dataclass(frozen=True, eq=False)
class Prepared:
    """A problem, with the variables that are not plain columns and the account of what was set aside.

    If the problem's family has random intercepts, then `plain` is the problem without them.
    """

    problem: Problem
    plain: Problem
    variables: Mapping[int, Variable]
    usable: Usable
    filled: Bools


def prepare(sample: Sample, policy: Policy = POLICY, curves: bool = False, **settings: Any) -> Prepared:
    """Evaluate and standardise the predictors. `settings` are further fields of the problem."""
    specification, family, blocks = sample.specification, sample.family, read_blocks(sample)
    columns = Columns(blocks.values, blocks.starts, blocks.codes, family.weights)
    design = Design(columns, specification.forced, family.response.observations, policy.rare_rows)
    usable = usable_terms(design, specification.graph)
    graph = usable.graph
    if sample.excluded is not None:
        graph = graph.restricted(
            sample.excluded.astype(np.intp), lambda parts: not any(kind for kind, _ in parts)
        )
    varying = [term for term in specification.forced if columns.ranks[list(term)].all()]
    forced = frozenset(term for term in varying if not isinstance(term, Curve) and design.basis(term).rank)
    named = [j for j in specification.curved if columns.ranks[j] and len(design.tally(j)[0]) > 2]
    fixed = [j for j in sorted(named) if Curve(j) in specification.forced]
    curved = graph.squares & curves
    curved[named], curved[[*fixed, *specification.uncurved]] = True, False
    problem = Problem(
        design,
        family,
        graph,
        specification.hierarchy,
        forced,
        policy,
        curved,
        offered=usable.graph,
        **settings,
    )
    problem = settle_forced_curves(with_random_intercepts(problem), fixed)
    plain = replace(problem, family=family) if isinstance(problem.family, RandomIntercepts) else problem
    return Prepared(problem, plain, blocks.variables, usable, blocks.filled)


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
            request.curves,
            weighs_evidence=request.weighs_evidence,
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
        problem, plain = prepared.problem, prepared.plain
        found = request.solver(problem if request.mixes else plain, **own)
        if problem is not plain and (request.mixes or not is_fold):
            steps = refitted_as(plain, found.steps) if request.mixes else scored_as(problem, found.steps)
            found = replace(found, steps=steps)
        return assemble(request, prepared, found)


def assemble(request: Request, prepared: Prepared, found: Trace) -> Path:
    """The path of some steps. It keeps only the variables that they use, so that the design can go."""
    sample, problem, steps = request.sample, prepared.plain, found.steps
    specification, design = sample.specification, problem.design
    terms = {term for step in steps for term in step.terms}
    used = variables_in(terms)
    variables = {j: prepared.variables.get(j) or Variable(specification.sources[j]) for j in used}
    bases = {term: design.basis(term) for term in in_order(terms.union((j,) for j in used))}
    is_most = 2 * len(used) > len(design.columns.ranks)
    standard = {j: design.columns.block(j) if is_most else design.columns.block(j).copy() for j in used}
    quantiles = {} if sample.is_resample else _quantiles(sample, design, variables)
    knots: dict[Term, Floats] = {
        t: bases[t[:1]].restore(design.knots(t)[None])[0] for t in terms if isinstance(t, Curve)
    }
    empty = {term: cells for term in terms if len(term) > 1 and len(cells := design.empty_cells(term))}
    if sample.is_resample:  # the cells of a number with two values are told by its extremes
        quantiles = _quantiles(sample, design, {j: variables[j] for j in variables_in(empty)})
    products = [term for term in terms - problem.forced if len(term) > 1]
    pooled = {
        term: own for term in products if (own := {j: design.pooled[j] for j in term if j in design.pooled})
    }
    coding = Coding(
        variables, bases, sample.offsets, specification.functions, quantiles, {}, knots, pooled, empty
    )
    coding = replace(coding, strata=sample.strata)
    if "survival" in problem.family.predictions:
        raw = {j: bases[j,].restore(standard[j]) for j in used}
        centres = {
            term: coding.raw_columns(term, raw) @ design.share for term in in_order(with_ancestors(terms))
        }
        coding = replace(coding, centres=centres)
    training = Training(sample, standard, prepared.filled)
    if not sample.is_resample:
        training = replace(
            training, stray=design.columns.stray_rows(problem.policy.stray_share, problem.policy.few_rows)
        )
    metadata = _metadata(request, prepared, terms, found.notes)
    path = Path(tuple(steps), coding, prepared.usable.graph, metadata, found.validation, training)
    return path if sample.is_resample or not sample.family.groups else _with_correlations(path, problem)


def _with_correlations(path: Path, problem: Problem) -> Path:
    """Each step's correlation of the residuals within groups."""
    family, found = problem.family, {}
    assert family.groups is not None
    for step in path.steps:
        if (key := step.coefs.tobytes()) not in found:
            problem.store.add(step.terms)
            eta = problem.store.combine(problem.store.slots(step.terms)[0], step.coefs)
            residuals = family.slopes(eta + step.intercept - family.origin)[0] / family.weights
            found[key] = family.groups.correlation(residuals, family.weights, family.rows)
    return replace(path, steps=tuple(replace(s, correlation=found[s.coefs.tobytes()]) for s in path.steps))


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
        found = {j: basis.restore(own[None])[0] for j, own, basis in zip(numbers, values, bases)}
    for j, variable in variables.items():
        if variable.levels is None and variable.width > 1 and len(names := columns_of(variable.source)) == 1:
            column = as_days(sample.table.column(names[0]))
            if column.ndim == 1 and column.dtype.kind == "f":
                found[j] = np.nanquantile(column, QUANTILES)
    return found


def _metadata(
    request: Request, prepared: Prepared, terms: Collection[Term], notes: Sequence[str]
) -> Metadata:
    sample, problem = request.sample, prepared.plain
    specification, graph, classes = sample.specification, prepared.usable.graph, sample.response.classes
    assert specification.response is not None
    response = Variable(specification.response)
    aliases = {} if sample.is_resample else find_aliases(problem.design, problem.graph, terms)
    squares = int(graph.squares.sum())
    return Metadata(
        specification.formula,
        request.method,
        request.title,
        sample.family.name,
        specification.hierarchy,
        response.label,
        response_code(response.source, classes, type(sample.family)),
        classes,
        int(sample.family.rows),
        problem.family.n,
        problem.family.as_given(refit(problem, frozenset()).deviance),
        (graph.counts[1], graph.n_products - squares, squares),
        in_order(problem.forced),
        in_order(problem.rejected),
        {name_of(sample, term): [name_of(sample, each) for each in aliases[term]] for term in aliases},
        request.options,
        (
            *request.notes,
            *notes,
            *sample.dropped,
            *([] if sample.is_resample else set_aside(sample, prepared.problem, prepared.usable)),
        ),
        sample.family.groups.count if sample.family.groups else None,
    )
