"""Cross-validation for every solver. Each fold repeats the whole search, from the raw rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.data.sample import Sample
from hiersel.errors import warn
from hiersel.model.path import Path
from hiersel.parallel.tasks import Progress, run_tasks
from hiersel.pipeline.folds import held_out_rows, other_rows
from hiersel.pipeline.gaps import on_available_rows
from hiersel.pipeline.imputations import pool
from hiersel.pipeline.tracing import Request, trace
from hiersel.search.criteria import VALIDATION_CRITERIA
from hiersel.search.problem import Validation
from hiersel.terms.marginality import variables_in


def search(request: Request) -> Path:
    """Trace the path, and cross-validate it if the criterion asks for that. `Path.best` then picks a step."""
    if others := request.sample.imputations:
        paths = [
            search(replace(request, sample=each))
            for each in (replace(request.sample, imputations=()), *others)
        ]
        return pool(request, [path.steps[path.best(request.criterion)] for path in paths])
    return on_available_rows(request, _validated)


def _validated(request: Request, path: Path) -> Path:
    if request.criterion in VALIDATION_CRITERIA and path.validation is None:
        return replace(path, validation=cross_validate(request.on(path.rows("This").sample), path))
    return path


def cross_validate(request: Request, path: Path) -> Validation:
    """The held-out loss of each step: matched by λ, or else by each fold's best model of at most its size."""
    request = request.repeated()
    folds = held_out_rows(request.sample, request.folds, request.seed)
    sizes = None
    if path.steps[0].lam is None:
        sizes = [len(step.terms) for step in path.steps]
    else:
        request = replace(request, solver=partial(request.solver, lambdas=[step.lam for step in path.steps]))
    bar = Progress(request.progress, "cross-validation", "fold", len(folds))
    results = run_tasks(_fold, (request, sizes), folds, request.n_jobs, bar)
    if not all(converged for _, converged in results):
        warn("Some fits within cross-validation did not converge, so the held-out loss is approximate.")
    return Validation(
        *pool_losses(request.sample, folds, np.array([losses for losses, _ in results])), len(folds)
    )


def _fold(shared: tuple[Request, list[int] | None], held: Ints) -> tuple[Floats, bool]:
    request, sizes = shared
    path = trace(request.take(other_rows(request.sample, held)), is_fold=True)
    steps = list(range(len(path)))
    if sizes is not None:
        ranked = sorted((i for i in steps if path.steps[i].eligible), key=lambda i: path.steps[i].deviance)
        steps = [next((i for i in ranked if len(path.steps[i].terms) <= size), 0) for size in sizes]
    return held_out_losses(request.sample, held, path, steps), all(step.converged for step in path.steps)


def held_out_losses(sample: Sample, held: Ints, path: Path, steps: Sequence[int]) -> Floats:
    """The deviance of some rows at each of some steps of a path that was fitted without them.

    A gap, like a level that the path never saw, is taken at the average.
    """
    if others := sample.imputations:
        each = [held_out_losses(one, held, path, steps) for one in (replace(sample, imputations=()), *others)]
        return np.mean(each, axis=0)
    variables = variables_in(term for i in steps for term in path.steps[i].terms)

    def links_of(rows: Ints) -> Floats:
        return path.links(
            steps, path.coding.standard(variables, sample.table.take(rows), lenient=True), len(rows)
        )

    return sample.family.held_out_losses(links_of, held, [path.steps[i].ancillary for i in steps])


def pool_losses(sample: Sample, folds: Sequence[Ints], losses: Floats) -> tuple[Floats, Floats]:
    """From total losses, as (folds, models), to each model's mean loss and its standard error."""
    weights = sample.response.prior_weights
    totals = np.array([weights[held].sum() for held in folds])
    with np.errstate(over="ignore", invalid="ignore"):
        mean = losses.sum(axis=0) / totals.sum()
        variance = totals @ (losses / totals[:, None] - mean) ** 2 / totals.sum()
    return mean, np.sqrt(variance / (len(folds) - 1))
