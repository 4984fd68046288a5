"""Conformal prediction intervals, from the errors of models that were fitted without the rows they predict.

Each fold repeats the whole fit, so the errors include those of the selection. They are divided by a model of
their size, so that an interval is wide where the noise is.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hiersel.arrays import Floats, Ints
from hiersel.errors import HierselError, HierselWarning
from hiersel.families.gaussian import Gaussian
from hiersel.families.response import Response
from hiersel.model.path import Path
from hiersel.parallel.tasks import Progress, run_tasks
from hiersel.pipeline.folds import held_out_rows, other_rows
from hiersel.pipeline.tracing import Request
from hiersel.pipeline.validation import search
from hiersel.prediction.estimation import estimate, prior_scale
from hiersel.prediction.fitting import fit_path
from hiersel.prediction.model import spreads_of
from hiersel.prediction.policy import SHRINKAGE
from hiersel.prediction.prior import Block, Prior
from hiersel.prediction.ridge import Matrix
from hiersel.terms.marginality import variables_in

FOLDS = 5
ENOUGH = 2000
"""No more folds are run once so many rows have been held out, and no more scores are kept."""
MOST_VARIABLES = 20
"""The size of an error depends on the prediction, and on the variables of the model's largest terms."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """`scores` are the held-out errors over their expected sizes, in order.

    The log of that size is `coefs` times the `_features`, for which `links` has the least, the mean and the
    greatest held-out link, and their standard deviation.
    """

    variables: Sequence[int]
    links: Floats
    coefs: Floats
    scores: Floats

    def _features(self, link: Floats, standard: Mapping[int, Floats]) -> Floats:
        """Ones; the link; and it and each column squashed, so that no far row matters, and squared."""
        least, mean, greatest, spread = self.links
        z = (np.clip(link, least, greatest) - mean) / spread
        squashed = 2 * np.tanh(np.vstack([z, *(standard[j] for j in self.variables)]) / 2)
        return np.vstack([np.ones(len(z)), z, squashed, squashed**2])

    def errors(self, level: float, link: Floats, standard: Mapping[int, Floats]) -> Floats:
        """How far below and above its prediction each row's interval ends, as (2, n)."""
        if len(self.scores) < (needed := math.ceil(2 / (1 - level) - 1 - 1e-9)):
            raise HierselError(
                f"interval={level} needs the errors of {needed:,} held-out rows, and there are "
                f"{len(self.scores):,}. Ask for a lower level."
            )
        # A new score falls below the kth of n with chance k / (n + 1), which is Weibull's rule.
        low, high = np.quantile(self.scores, [(1 - level) / 2, (1 + level) / 2], method="weibull")
        return np.outer([min(low, 0), max(high, 0)], np.exp(self.coefs @ self._features(link, standard)))


def calibrate(request: Request, path: Path, step: int, criterion: str) -> Calibration:
    """For a step of the path that the request gave."""
    request = request.repeated()
    sample, model = request.sample, path.model(step)
    try:
        folds = held_out_rows(sample, FOLDS, request.seed)
    except HierselError as error:
        raise HierselError("There are too few rows to hold some out, which an interval needs.") from error
    folds = folds[: int(np.searchsorted(np.cumsum([len(each) for each in folds]), ENOUGH)) + 1]
    is_chosen = request.method == "shrink" or step == path.best(criterion)
    record = None if is_chosen else (path.steps[step].lam, len(model.terms))
    bar = Progress(request.progress, "intervals", "fold", len(folds))
    request = request if request.method == "shrink" else replace(request, criterion=criterion)
    links = run_tasks(partial(_held_out_links, record), request, folds, request.n_jobs, bar)
    held = np.concatenate(folds)
    link = np.concatenate(links) + sample.response.offset[held]
    errors = sample.response.y[held] - path.family.mean(link)

    sizes = spreads_of(model)
    variables = list(dict.fromkeys(j for t in sorted(sizes, key=lambda t: -sizes[t]) for j in t))
    standard = path.coding.standard(variables, sample.table.take(held), lenient=True)
    ends = np.array([link.min(), link.mean(), link.max(), link.std() or 1.0])
    draft = Calibration(variables[:MOST_VARIABLES], ends, link[:0], link[:0])
    coefs, log_sizes = _size_model(draft._features(link, standard)[1:], errors)
    scores = np.sort(errors / np.exp(log_sizes))
    if len(scores) > ENOUGH:
        scores = np.quantile(scores, np.arange(1, ENOUGH + 1) / (ENOUGH + 1), method="weibull")
    return replace(draft, coefs=coefs, scores=scores)


def _held_out_links(record: tuple[float | None, int] | None, request: Request, held: Ints) -> Floats:
    """From the step that the criterion picks, or else the one nearest in λ or in size to the `record`."""
    part, step = request.take(other_rows(request.sample, held)), 0
    with warnings.catch_warnings(action="ignore", category=HierselWarning):  # the whole fit gave them
        path = fit_path(part) if request.method == "shrink" else search(part)
    if record is not None:
        lam, size = record
        gaps = [len(each.terms) - size if lam is None else (each.lam or 0) - lam for each in path.steps]
        step = int(np.argmin(np.abs(gaps)))
    elif request.method != "shrink":
        step = path.best(part.picker)
    variables = variables_in(path.steps[step].terms)
    standard = path.coding.standard(variables, request.sample.table.take(held), lenient=True)
    return path.model(step).link(standard, len(held))


def _size_model(X: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """A shrunken regression of the errors' log sizes: its coefficients, and its fit without each row."""
    sizes = np.abs(errors)
    target = np.log(sizes + 0.05 * np.median(sizes) + 1e-6 * sizes.mean() + 1e-150)
    count = len(X) // 2
    kinds = ["link", *(("link" if k == 0 else power) for power in (1, 2) for k in range(count))]
    blocks = [Block(1, kind, SHRINKAGE.other_variance, [k]) for k, kind in enumerate(kinds)]
    family = Gaussian(Response.of(target, None))
    prior = Prior(blocks, prior_scale(family), SHRINKAGE)
    found = estimate(family, Matrix(lambda rows: X[:, rows], *X.shape), prior, SHRINKAGE)
    fitted, leverage = found.eta + family.origin, (found.dfs.sum() + 1) / len(target)
    left_out = fitted - leverage / (1 - leverage) * (target - fitted)
    return np.append(found.intercept + family.origin, found.coefs), left_out
