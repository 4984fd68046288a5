"""One model from several imputations of a table: the terms that most select, with pooled estimates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hiersel.arrays import Floats
from hiersel.data.sample import Sample
from hiersel.model.path import Path
from hiersel.pipeline.estimating import fit_columns
from hiersel.pipeline.tracing import Request, assemble, prepare
from hiersel.search.problem import Problem, Step, Trace
from hiersel.search.refit import refit, refitted_step
from hiersel.terms.marginality import Term, is_admitted, nominal, variables_in


def pool(request: Request, chosen: Sequence[Step]) -> Path:
    """From each imputation's own choice to a path that adds those terms, the most often chosen first."""
    samples = [request.sample, *request.sample.imputations]
    prepared = prepare(request.sample, request.policy)
    problem, holds = prepared.plain, all(step.holds for step in chosen)
    models = [problem.forced]
    for term in _majority(chosen):
        is_new = nominal(term) not in map(nominal, models[-1]) and problem.design.basis(term).rank
        if is_new and is_admitted(term, models[-1], problem.hierarchy) and problem.fits(models[-1] | {term}):
            models.append(models[-1] | {term})
    steps = [
        refitted_step(refit(problem, model), problem.criteria(), move="candidate", holds=holds)
        for model in models
    ]
    note = (
        f"The terms are among those that over half of {len(samples)} imputations select, and the "
        "estimates are "
        "pooled. Fitted values, residuals and diagnostics are those of the first imputation."
    )
    request = replace(request, options={**request.options, "imputations": len(samples)})
    path = assemble(request, prepared, Trace(steps, None, (note,)))
    null = np.mean([_fit(path, problem, sample, (), {}).deviance for sample in samples])
    fits = [_steps_of(path, problem, sample) for sample in samples]
    return replace(
        path,
        steps=tuple(map(_mean, steps, zip(*fits))),
        metadata=replace(path.metadata, null_deviance=float(null)),
    )


def _majority(chosen: Sequence[Step]) -> list[Term]:
    """A curve has the fineness that it has most often. A parent is chosen at least as often as its child."""
    votes = Counter(name for step in chosen for name in set(map(nominal, step.terms)))
    commonest = Counter(term for step in chosen for term in step.terms).most_common()
    terms = [term for term, _ in commonest if 2 * votes[nominal(term)] > len(chosen)]
    return sorted(terms, key=lambda term: (-votes[nominal(term)], len(term)))


def _steps_of(path: Path, problem: Problem, sample: Sample) -> list[Step]:
    """Every imputation is coded as the first is, so that their coefficients can be averaged."""
    standard = path.coding.standard(variables_in(path.terms), sample.table, lenient=True)
    return [_fit(path, problem, sample, step.terms, standard) for step in path.steps]


def _fit(
    path: Path, problem: Problem, sample: Sample, terms: Sequence[Term], standard: dict[int, Floats]
) -> Step:
    columns = np.concatenate(
        [np.zeros((1, len(sample))), *(path.coding.columns(term, standard) for term in terms)]
    )
    estimate, step = fit_columns(sample.family, columns)
    basis, misfit = estimate.problem.design.basis((0,)), problem.family.misfit(estimate.deviance)
    scores, m = problem.criteria().scores(misfit, frozenset(terms), step.rank), sample.family.predictors
    coefs = step.coefs @ sample.family.lifted(basis.whitening)
    shift = basis.centre @ coefs.reshape(-1, m)
    if sample.family.has_parts:
        return replace(step, coefs=coefs[m:], ancillary=tuple(step.ancillary - shift), scores=scores)
    return replace(step, coefs=coefs[1:], intercept=step.intercept - shift.item(), scores=scores)


def _mean(step: Step, fits: Sequence[Step]) -> Step:
    names = ("coefs", "intercept", "deviance", "log_likelihood", "dispersion")
    means = {name: np.mean([getattr(fit, name) for fit in fits], axis=0) for name in names}
    return replace(
        step,
        scores={name: float(np.mean([fit.scores[name] for fit in fits])) for name in step.scores},
        ancillary=tuple(np.mean([fit.ancillary for fit in fits], axis=0).tolist()),
        **means,
    )
