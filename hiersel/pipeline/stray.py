"""A warning when a few rows that lie far from the rest decide the selection."""

import warnings
from dataclasses import replace

import numpy as np

from hiersel.arrays import Ints
from hiersel.columns.storage import Columns
from hiersel.errors import HierselError, listing, rows_named, warn
from hiersel.model.fit import BaseFit
from hiersel.pipeline.folds import other_rows
from hiersel.pipeline.tracing import Request
from hiersel.pipeline.validation import search


def check_stray_rows(request: Request, fit: BaseFit) -> None:
    """Search again without any stray rows, and warn if that selects other terms. The fit keeps its rows."""
    sample = request.sample
    if sample.is_resample or not 0 < len(rows := _stray_rows(request, fit)) <= request.policy.few_rows:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            path = search(request.take(other_rows(sample, rows)))
            others = replace(fit, path=path, step=path.best(request.criterion)).terms
    except HierselError:  # nothing can be fitted without them
        others = []
    changes = {"gains": set(others) - set(fit.terms), "loses": set(fit.terms) - set(others)}
    if said := [f"{verb} {listing(sorted(terms))}" for verb, terms in changes.items() if terms]:
        warn(
            f"The selection rests on {rows_named(sample.table.index[rows])}, far from the others. Without "
            f"{'them' if len(rows) > 1 else 'it'} the model {' and '.join(said)}. No row was dropped: "
            "look for a "
            "mistyped value, a code for a missing one, or a row of totals."
        )


def _stray_rows(request: Request, fit: BaseFit) -> Ints:
    """Those in the predictors, in the response and in the residuals."""
    family, policy, found = request.sample.family, request.policy, fit.path.rows("This").stray
    eta = fit.model.link(fit.path.rows("This").standard, len(request.sample)) - family.origin
    if not family.is_unbounded or family.is_exact(family.deviance(eta)):
        return np.unique(found)
    g, h = family.slopes(eta)[0], family.variances(eta)
    for values, share in (
        (family.y.copy(), policy.stray_share),
        (g / np.sqrt(h * family.repeats), policy.stray_share / 2),
    ):
        column = Columns(values[None], np.arange(2), {}, family.repeats)
        found = np.append(found, column.stray_rows(share, policy.few_rows))
    return np.unique(found)
