"""How much counts vary beyond their family, judged from a rich model and not from the one under test."""

import copy
import math
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import chdtrc, fdtrc

from hiersel.families.base import leverage
from hiersel.search.forward.path import forward_path
from hiersel.search.problem import Problem
from hiersel.search.refit import Estimate, refit
from hiersel.search.restart import MAX_TERMS, small_terms
from hiersel.terms.marginality import TermSet


def with_overdispersion(problem: Problem) -> Problem:
    """The problem whose family has the overdispersion that is left by every term on offer.

    If the data are too few for those, it is that left by a quick search, which goes on while the value falls.
    """
    family, design = problem.family, problem.design
    if family.least_dispersion is None:
        return problem
    terms = small_terms(problem, problem.graph.size)
    if terms and problem.is_table:
        return _dispersed(problem, _overdispersion(_enriched(refit(problem, problem.forced.union(terms)))))
    if terms and len(design.stack(terms).values) < family.rows * 2 / 3:
        value = _overdispersion(rich := refit(problem, problem.forced.union(terms)))
        # With few events for each column, counted over the dispersion, it chases the wildest rows.
        events = family.slopes(rich.eta)[1].sum() / value
        if value == family.least_dispersion or events > problem.policy.events_per_column * rich.rank:
            return _dispersed(problem, value)
    value, model = _overdispersion(refit(problem, problem.forced)), problem.forced
    while value > family.least_dispersion:
        model = pilot_search(_dispersed(problem, value), model)
        before, value = value, _overdispersion(refit(problem, model))
        if value > 0.8 * before:
            break
    return _dispersed(problem, value)


def pilot_search(problem: Problem, start: TermSet) -> TermSet:
    """The model that a hasty forward search reaches from some terms."""
    pilot = replace(
        problem,
        forced=start,
        policy=replace(problem.policy, patience=1, restarts=0, scan_budget=problem.policy.scan_budget / 50),
        criterion="ebic",
        weighs_evidence=False,
        thorough=False,
        max_terms=None,
    )
    steps = forward_path(pilot, lookahead=True, all_pairs=False, prune=True, two_stage=False).steps
    return frozenset(min(steps, key=lambda step: step.scores["ebic"]).terms)


def _enriched(rich: Estimate) -> Estimate:
    """A table's model with the associations of the next order, while they stand out from those above them."""
    problem, cells = rich.problem, rich.problem.family.rows
    factors = np.flatnonzero(problem.graph.mains).tolist()
    for order in range(2, len(factors)):
        terms = list(combinations(factors, order))
        width = sum(math.prod(problem.design.columns.ranks[list(term)].tolist()) for term in terms)
        if rich.rank + width > MAX_TERMS or _overdispersion(rich) == problem.family.least_dispersion:
            break
        richer = refit(problem, rich.model.union(terms), rich)
        if df := richer.rank - rich.rank:
            spare, fall = max(cells - richer.rank - 1, 1), rich.deviance - richer.deviance
            ratio = fall / df / max(richer.deviance / spare, 1e-300)
            if not fdtrc(df, spare, ratio) < problem.policy.dispersion_level:
                break
            rich = richer
    return rich


def _dispersed(problem: Problem, value: float) -> Problem:
    family = copy.copy(problem.family)
    family.overdispersion = value
    return replace(problem, family=family)


def _overdispersion(rich: Estimate) -> float:
    """The variance of an unrelated column's slope over its curvature, unless chance explains the excess."""
    family, least = rich.problem.family, rich.problem.family.least_dispersion or 0
    g, h = family.slopes(rich.eta)
    X = rich.problem.store.values[rich.slots]
    spare = 1 - leverage(rich.root @ (X - (X @ h / h.sum())[:, None]), h / family.repeats, h.sum())
    weights = h * np.maximum(spare, 0)
    if family.rows - rich.rank < 2 or rich.is_exact:
        return family.overdispersion
    value = float(g * g @ (1 / family.repeats) / weights.sum())
    df = min(weights.sum() ** 2 / (weights**2 @ (1 / family.repeats)), family.rows - rich.rank - 1)
    return (
        value if not least or chdtrc(df, df * value / least) < rich.problem.policy.dispersion_level else least
    )
