"""glmnet's `s`: the fit at any λ."""

from dataclasses import replace
from typing import Any

import numpy as np

from hiersel.errors import HierselError
from hiersel.fit import Fit
from hiersel.model.path import Path
from hiersel.search.problem import Step, Validation
from hiersel.terms.marginality import in_order


def at_lambda(fit: Fit, lam: Any) -> Fit:
    """Beyond the path it is the nearest end. Between two steps, refitted coefficients are those of the larger
    λ, and shrunken ones are interpolated as glmnet does, in a step that is put between the two.
    """
    path = fit.path
    if path.steps[0].lam is None:
        raise HierselError(
            f's is a value of lambda, and method = "{path.metadata.method}" has none. Use step.'
        )
    if isinstance(lam, bool) or not isinstance(lam, int | float) or not lam >= 0:
        raise HierselError('s must be a lambda of zero or more, "lambda.min" or "lambda.1se". Correct it.')
    lambdas = np.array([step.lam for step in path.steps], dtype=float)
    gaps = np.where(np.isclose(lambdas, lam, rtol=1e-9, atol=0), 0, lambdas - lam)
    if not gaps.all() or gaps.min() > 0 or gaps.max() < 0:
        return fit.at(int(np.abs(lambdas - np.clip(lam, lambdas.min(), lambdas.max())).argmin()))
    above, below = (int(np.where(sign * gaps > 0, sign * gaps, np.inf).argmin()) for sign in (1, -1))
    if path.steps[above].refitted:
        return fit.at(above)
    share, place = gaps[above] / (gaps[above] - gaps[below]), above + 1
    steps = [*path.steps[:place], _between(path, above, below, share), *path.steps[place:]]
    if (held := path.validation) is not None:
        loss, se = (np.insert(v, place, _mix(v[above], v[below], share)) for v in (held.loss, held.se))
        held = Validation(loss, se, held.folds)
    path = replace(path, steps=steps, validation=held, baselines={}, extents={})
    return replace(fit, path=path, step=place)


def _mix(first: Any, second: Any, share: float) -> Any:
    return (1 - share) * first + share * second


def _between(path: Path, above: int, below: int, share: float) -> Step:
    """No criterion may pick it, so its scores need only lie between its neighbours'."""
    first, second = path.steps[above], path.steps[below]
    ends = [path.model(step).by_term for step in (above, below)]
    terms = in_order({*first.terms, *second.terms})
    coefs = np.concatenate([[], *(_mix(ends[0].get(t, 0), ends[1].get(t, 0), share) for t in terms)])
    intercept, training = _mix(first.intercept, second.intercept, share), path.rows("s")
    model = replace(path.model(above), terms=terms, coefs=coefs, intercept=intercept)
    family = training.sample.family
    deviance = family.deviance(eta := model.link(training.standard, len(training.sample)) - family.origin)
    return replace(
        second,
        terms=terms,
        coefs=coefs,
        intercept=intercept,
        deviance=family.as_given(deviance),
        log_likelihood=family.log_likelihood(deviance),
        rank=max(first.rank, second.rank),
        scores={name: _mix(value, second.scores[name], share) for name, value in first.scores.items()},
        lam=_mix(first.lam, second.lam, share),
        eligible=False,
        ancillary=family.ancillary(eta),
    )
