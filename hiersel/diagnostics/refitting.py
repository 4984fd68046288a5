"""A fit's terms, fitted again without penalty, for the diagnostics that need standard errors or residuals."""

from typing import Any

from hiersel.errors import HierselError
from hiersel.model.fit import BaseFit
from hiersel.pipeline.options import PER_ROW
from hiersel.pipeline.restoring import with_rows
from hiersel.pipeline.tracing import prepare
from hiersel.search.refit import Estimate, refit
from hiersel.terms.marginality import with_ancestors


def restored(fit: BaseFit, data: Any, tool: str, **given: Any) -> BaseFit:
    """The fit with its training rows, which a loaded one takes from `data`."""
    if data is None and fit.path.training is None:
        raise HierselError(
            f"{tool}() needs the training rows, which a saved model does not hold. Give them as data=."
        )
    if unknown := given.keys() - PER_ROW:
        raise HierselError(f"{tool}() has no option {min(unknown)!r}. See help(fit.{tool}).")
    return fit if data is None else with_rows(fit, data, given)


def unpenalised(fit: BaseFit, tool: str, is_plain: bool = False, **settings: Any) -> Estimate:
    """The fit's terms with all their parents, by maximum likelihood. `settings` are fields of the problem.

    A parent that weak hierarchy leaves out is zero only by assumption, so it is estimated too.
    Grouped rows have random intercepts, unless the fit `is_plain`.
    """
    prepared = prepare(fit.path.rows(f"{tool}()").sample, **settings)
    problem = prepared.plain if is_plain else prepared.problem
    estimate = refit(problem, with_ancestors(fit.record.terms))
    if estimate.rank and estimate.rank >= problem.family.n - 2:
        raise HierselError(
            f"With their parents these terms have {estimate.rank:,} coefficients, too many to refit on these "
            f"data, as {tool}() must. Take an earlier step, with at(step) or select('ebic')."
        )
    return estimate
