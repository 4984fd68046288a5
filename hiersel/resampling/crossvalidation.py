"""Cross-validation for every solver. Each fold repeats the whole search, from the raw rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.errors import warn
from hiersel.fitting import Request, family_of, trace
from hiersel.formula.sample import Sample
from hiersel.parallel import Progress, run_tasks
from hiersel.resampling.folds import held_out_rows, other_rows
from hiersel.results.coding import variables_in
from hiersel.results.path import Path, Validation


def cross_validate(request: Request, path: Path) -> Validation:
    """The held-out loss of each step: matched by λ, or else by each fold's best model of at most its size."""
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
    """The deviance of some rows at each of some steps of a path that was fitted without them."""
    family = family_of(sample)
    rows = held if family.has_intercept else np.arange(len(sample))  # Cox's loss compares rows
    variables = variables_in(term for i in steps for term in path.steps[i].terms)
    standard = path.coding.standard(variables, sample.table.take(rows), lenient=True)
    return family.held_out_losses(path.links(steps, standard, len(rows)), held)


def pool_losses(sample: Sample, folds: Sequence[Ints], losses: Floats) -> tuple[Floats, Floats]:
    """From total losses, as (folds, models), to each model's mean loss and its standard error."""
    weights = family_of(sample).response.weights
    totals = np.array([weights[held].sum() for held in folds])
    with np.errstate(over="ignore", invalid="ignore"):
        mean = losses.sum(axis=0) / totals.sum()
        variance = totals @ (losses / totals[:, None] - mean) ** 2 / totals.sum()
    return mean, np.sqrt(variance / (len(folds) - 1))
