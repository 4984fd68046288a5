"""A fit's terms, fitted again without penalty, for the diagnostics that need standard errors or residuals."""

from typing import Any

from hiersel.errors import HierselError
from hiersel.fitting import prepare
from hiersel.loading import with_rows
from hiersel.results.fit import Fit
from hiersel.solvers.refit import Estimate, refit
from hiersel.terms import with_ancestors


def restored(fit: Fit, data: Any, weights: Any, tool: str) -> Fit:
    """The fit with its training rows, which a loaded one takes from `data`."""
    if data is None and fit.path.training is None:
        raise HierselError(
            f"{tool}() needs the training rows, which a saved model does not hold. Give them as data=."
        )
    if data is None:
        return fit
    return with_rows(fit, data, weights)


def unpenalised(fit: Fit, tool: str, **settings: Any) -> Estimate:
    """The fit's terms with all their parents, by maximum likelihood. `settings` are fields of the problem.

    A parent that weak hierarchy leaves out is zero only by assumption, so it is estimated too.
    """
    problem = prepare(fit.path.rows(f"{tool}()").sample, **settings).problem
    estimate = refit(problem, with_ancestors(fit.record.terms))
    if estimate.rank and estimate.rank >= problem.family.n - 2:
        raise HierselError(
            f"With their parents these terms have {estimate.rank:,} coefficients, too many to refit on these "
            f"data, as {tool}() must. Take an earlier step, with at(step) or select('ebic')."
        )
    return estimate
