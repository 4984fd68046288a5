"""Which rows a model is fitted on, when its predictors have gaps.

A search with the gaps filled only proposes variables. The search is repeated on the rows where those were
observed, so that each must hold there, and so that models are only ever compared on the same rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from hiersel.arrays import Bools
from hiersel.data.sample import Sample
from hiersel.errors import HierselError, counted, listing
from hiersel.model.path import Path
from hiersel.pipeline.tracing import Request, trace
from hiersel.search.criteria import INFORMATION_CRITERIA
from hiersel.search.policy import Policy
from hiersel.terms.marginality import variables_in


def on_available_rows(request: Request, validate: Callable[[Request, Path], Path]) -> Path:
    """A validated path without a filled value, on just the rows that its best model can use."""
    sample, path = request.sample, trace(request)
    excluded = (
        np.zeros(len(sample.specification.sources), dtype=bool)
        if sample.excluded is None
        else sample.excluded.copy()
    )
    if not np.any(path.rows("This").filled & ~excluded):
        return validate(request, path)

    def trace_on(rows: Bools, excluded: Bools) -> Path:
        return trace(request.on(replace(sample.within(rows), excluded=excluded)))

    rows, tried = np.ones(len(sample), dtype=bool), dict[int, Bools]()
    for _ in range(request.policy.gap_rounds):
        observed = sample.observed(_chosen(request, path))
        # Of those that failed on their own rows, the rarest may have taken the others' rows from them.
        if failed := tried.keys() - observed.keys():
            excluded[min(sorted(failed), key=lambda j: tried[j].sum())] = True
        tried = _together(sample, observed, request.policy)
        if np.array_equal(wanted := np.all([rows | True, *tried.values()], axis=0), rows):
            break
        path = trace_on(rows := wanted, excluded.copy())
    while True:  # the rows only grow from here
        training = path.rows("This")
        if (filled := training.filled)[variables_in(path.terms)].any():
            training = (path := trace_on(rows, filled)).rows("This")
        path = validate(
            request,
            replace(path, training=replace(training, sample=replace(training.sample, excluded=filled))),
        )
        if np.array_equal(wanted := sample.complete(chosen := _chosen(request, path)), rows):
            return _explained(path, sample, sample.observed(chosen))
        path = trace_on(rows := wanted, filled)


def _chosen(request: Request, path: Path) -> list[int]:
    """The best model's variables, in the order in which they entered. EBIC stands in for folds to come."""
    best = path.best(
        request.criterion if request.criterion in INFORMATION_CRITERIA or path.validation else "ebic"
    )
    inside = set(variables_in(path.steps[best].terms))
    return [
        j for j in dict.fromkeys(j for step in path.steps for term in step.terms for j in term) if j in inside
    ]


def _together(sample: Sample, observed: Mapping[int, Bools], policy: Policy) -> dict[int, Bools]:
    """Those of some variables, taken in order, that leave enough rows between them."""
    rows, rarest, kept = np.ones(len(sample), dtype=bool), len(sample), {}
    for j, own in observed.items():
        if (both := rows & own).sum() >= policy.joint_rows * min(rarest, own.sum()) and _can_fit(
            sample, both
        ):
            rows, rarest, kept[j] = both, min(rarest, own.sum()), own
    return kept


def _can_fit(sample: Sample, rows: Bools) -> bool:
    if not sample.family.can_fit(np.flatnonzero(rows)):
        return False
    try:
        sample.within(rows).family.check("")
    except HierselError:
        return False
    return True


def _explained(path: Path, whole: Sample, observed: Mapping[int, Bools]) -> Path:
    """The path with notes on its rows."""
    training, labels, notes = path.rows("This"), whole.specification.labels, []
    if gaps := sorted((-int(np.sum(~rows)), labels[j]) for j, rows in observed.items()):
        notes.append(
            f"Fitted on the {len(training.sample):,} of {len(whole):,} rows that have every variable of this "
            f"model. The others lack {listing([f'{label} ({-count:,})' for count, label in gaps])}."
        )
    if others := [labels[j] for j in np.flatnonzero(training.filled).tolist()]:
        notes.append(
            f"Tried but not selected, and so costing no rows: {counted(len(others), 'variable')} with gaps "
            f"({listing(others)})."
        )
    return replace(path, metadata=replace(path.metadata, notes=(*notes, *path.metadata.notes)))
