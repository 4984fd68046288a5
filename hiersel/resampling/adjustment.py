"""What to adjust for when a term that was fixed in advance is estimated on all the rows.

This is the double selection of Belloni, Chernozhukov and Hansen: the terms that predict the response, and
those that predict the fixed term. A confounder that both searches miss is weak in both, so its bias is small.
"""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from hiersel import selection
from hiersel.arrays import Floats
from hiersel.data.sample import Sample
from hiersel.data.variables import Variable
from hiersel.families.gaussian import Gaussian
from hiersel.families.response import Response
from hiersel.pipeline.options import make_request
from hiersel.pipeline.tracing import prepare
from hiersel.pipeline.validation import search
from hiersel.search.refit import refit
from hiersel.terms.marginality import Curve, TermSet, in_order, variables_in

PATIENCE = 3
"""A search ends after so many moves without a better model."""
MOST_LOST = 0.05
"""The share of the rows that may be lost to gaps in variables that predict only the response."""
MOST_SEARCHES = 10
"""Each column of a forced variable takes one. The narrowest variables go first."""
IMBALANCE = 0.05
"""If the main effects together predict a variable at this level, it was not randomised."""
UNITS_PER_COLUMN = 10
"""Then weak confounders may add up, so every main effect is adjusted for if there is this much room,"""
SUSPECT = 1.5
"""and otherwise the likeliest of those that are so many standard errors from balance."""


class Adjustment(NamedTuple):
    """The terms that predict the response, the forced ones included; and those that predict the forced."""

    prognostic: TermSet
    confounders: TermSet

    @property
    def terms(self) -> TermSet:
        return joined(self.prognostic, self.confounders)


def joined(*models: Iterable[tuple[int, ...]]) -> TermSet:
    """The terms of all the models, with the finest of each variable's curves."""
    terms = in_order(frozenset().union(*models))
    finest = {term[0]: term for term in terms if isinstance(term, Curve)}
    return frozenset(term for term in terms if not isinstance(term, Curve) or term == finest[term[0]])


def adjust(sample: Sample, variables: Mapping[int, Variable], curves: bool = True) -> Adjustment:
    """`variables` are those that are not plain columns. The sample has a row for each count."""
    specification, found, searches = sample.specification, [], 0
    room = effective_units(sample) / UNITS_PER_COLUMN
    forced = {
        term[0]: variables.get(term[0]) or Variable(specification.sources[term[0]])
        for term in in_order(specification.forced)
        if len(term) == 1
    }
    for j, variable in sorted(forced.items(), key=lambda each: each[1].width):
        if (searches := searches + variable.width) > MOST_SEARCHES:
            found.append(affordable_mains(sample, variables, room))
            break
        columns = variable.replay(sample.table, specification.functions)
        for column in columns[np.ptp(columns, axis=1) > 0]:
            own = _predicting(sample, j, column)
            found += [clear := _selected(own, curves), _likely(own, clear, room)]
    confounders = [
        t for t in joined(*found) if not isinstance(t, Curve) or Curve(t[0]) not in specification.forced
    ]
    every = specification.forced.union(confounders)
    is_whole = not specification.curved and every.issuperset(specification.graph.terms())
    prognostic = every if is_whole else _prognostic(sample, every, curves)
    # A search sets a constant aside, but one that was forced must be reported as not estimable.
    return Adjustment(prognostic.union((j,) for j in forced), every - specification.forced)


def _prognostic(sample: Sample, needed: TermSet, curves: bool) -> TermSet:
    """A variable that is not `needed` only adds precision, so it goes if its gaps would cost more."""
    rows, excluded = sample.complete(variables_in(needed)), np.zeros(len(sample.specification.sources), bool)
    while True:
        terms = _selected(replace(sample, excluded=excluded.copy()) if excluded.any() else sample, curves)
        seen = sample.observed(set(variables_in(terms)).difference(variables_in(needed)))
        if not seen or np.all(list(seen.values()), axis=0)[rows].mean() >= 1 - MOST_LOST:
            return terms
        excluded[min(seen, key=lambda j: seen[j][rows].sum())] = True


def affordable_mains(sample: Sample, variables: Mapping[int, Variable], room: float) -> TermSet:
    """The main effects that are not forced and have no gaps, if `room` holds their columns; or else none."""
    specification = sample.specification
    others = [
        j for j in np.flatnonzero(specification.graph.mains).tolist() if (j,) not in specification.forced
    ]
    if sum(variables[j].width if j in variables else 1 for j in others) > room:
        return frozenset()
    return frozenset((j,) for j in set(others).difference(sample.observed(others)))


def _selected(sample: Sample, curves: bool) -> TermSet:
    """By EBIC, whatever the caller's criterion: a lenient one would fit noise and narrow the intervals.

    A term need only predict, and is not reported. So the search is brief, and tests no evidence.
    """
    own = {"hierarchy": sample.specification.hierarchy, "curves": curves, "progress": False}
    options = inspect.unwrap(selection.forward).__kwdefaults__ | own
    request = make_request("forward", replace(sample, is_resample=True), options)
    policy = replace(request.policy, patience=PATIENCE, restarts=0)
    path = search(replace(request, policy=policy, weighs_evidence=False))
    return frozenset(path.steps[path.best(request.picker)].terms)


def _predicting(sample: Sample, j: int, column: Floats) -> Sample:
    """The sample whose response is a column of variable j, and whose terms are those without j.

    If whole groups share their value, each has one row.
    """
    specification, units = sample.specification, sample.units
    firsts = np.unique(units, return_index=True)[1]
    rows = firsts if np.array_equal(column, column[firsts][units]) else np.arange(len(sample))
    graph = specification.graph.restricted(
        (np.arange(len(specification.sources)) == j).astype(np.intp),
        lambda parts: not any(kind for kind, _ in parts),
    )
    forced = frozenset(term for term in specification.forced if j not in term)
    return replace(
        sample.take(rows),
        specification=replace(specification, graph=graph, forced=forced, curved=specification.curved - {j}),
        family=Gaussian(Response.of(column[rows], sample.response.prior_weights[rows])),
        imputations=(),
    )


def _likely(sample: Sample, clear: TermSet, room: float) -> TermSet:
    """Further main effects, if the sample's response is not balanced over them. None of them costs rows.

    The real response has no part in this choice, so however lenient it is, it biases nothing.
    """
    prepared = prepare(sample)
    problem, columns = prepared.problem, prepared.problem.design.columns
    others = np.flatnonzero(problem.graph.mains & ~prepared.filled)
    others = np.array([j for j in others.tolist() if (j,) not in problem.forced], dtype=np.intp)
    if not len(others):
        return frozenset()
    n, width = len(sample), columns.ranks[others].sum()
    small = refit(problem, problem.forced)
    if width + small.rank <= n / 2:
        large = refit(problem, problem.forced.union((j,) for j in others.tolist()))
        df, gain = large.rank - small.rank, max(small.deviance - large.deviance, 0)
        is_imbalanced = df > 0 and fdtrc(df, n - large.rank - 1, gain / df / large.dispersion) < IMBALANCE
    else:
        is_imbalanced = len(clear) > len(problem.forced)
    if not is_imbalanced:
        return frozenset()
    if width > room:
        known = refit(problem, problem.forced.union(t for t in clear if not isinstance(t, Curve)))
        z = columns.strengths(known.gradient, others) / np.sqrt(n * known.dispersion)
        others = others[np.argsort(-z, kind="stable")][: np.count_nonzero(z > SUSPECT)]
        others = others[np.cumsum(columns.ranks[others]) <= room]
    return frozenset((j,) for j in others.tolist())


def effective_units(sample: Sample) -> float:
    """The groups or rows, but no more than the events, or twice the rows outside the commonest class."""
    sizes = np.bincount(sample.family.strata())
    rarer = 2 * (sizes.sum() - sizes.max()) if sample.response.classes else len(sample)
    return min(sample.units.max() + 1, sample.family.n, rarer)
