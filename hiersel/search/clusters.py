"""The cluster-robust variance of a term's estimate, for the test of evidence."""

from collections.abc import Mapping

import numpy as np
from scipy.special import chdtri, fdtrc

from hiersel.arrays import Floats
from hiersel.families.groups import Groups
from hiersel.search.refit import Estimate
from hiersel.terms.marginality import Term, is_interaction


def _by_row(estimate: Estimate) -> tuple[Floats, Floats]:
    family, X = estimate.problem.family, estimate.problem.store.values[estimate.slots]
    if family.has_intercept:
        h = family.slopes(estimate.eta)[1]
        X -= (X @ h / h.sum())[:, None]
    return family.by_row(X, estimate.eta)


def cluster_covariance(estimate: Estimate, groups: Groups) -> Floats:
    """Of the coefficients."""
    parts = estimate.root.T @ estimate.root @ groups.sums(_by_row(estimate)[0])
    return parts @ parts.T * groups.count / (groups.count - 1)


def cluster_ratios(
    estimate: Estimate, groups: Groups, parts: Mapping[Term, tuple[Floats, Floats]]
) -> list[float]:
    """For each term, its robust variance over its classical one, in the direction of its estimate.

    A term is given as its whitened directions and its estimate along each. A group's score is raised by
    its leverage, as in CR2. Where the ratio decides, it also takes in how few groups it was judged from.
    A product within groups has the steadier ratio of its rows, unless that of the groups is clearly larger.
    """
    problem, family, (scores, roots) = estimate.problem, estimate.problem.family, _by_row(estimate)
    totals, ratios = estimate.root @ groups.sums(scores), []

    def by_group(values: Floats) -> Floats:
        return groups.sums(values.reshape(len(values), -1, len(groups.codes)).sum(axis=1))

    for term, (directions, z) in parts.items():
        if not (statistic := float(z @ z)):
            ratios.append(1.0)
            continue
        direction = z @ directions / statistic**0.5
        shared = estimate.root @ by_group(roots * (direction @ estimate.root @ roots))
        shares = np.maximum(direction @ shared, 1e-300)
        spare = np.maximum(1 - 1 / groups.count - np.einsum("ij,ij->j", shared, shared) / shares, 0.01)
        ratio = float((direction @ totals) ** 2 @ (1 / spare)) / estimate.noise
        df = max(shares.sum() * (shares @ spare) / (shares @ shares), 1)
        is_between = [problem.is_between_groups((j,)) for j in term]
        if is_interaction(term) and not any(is_between):
            by_row = float((direction @ estimate.root @ scores) ** 2 @ (1 / family.repeats)) / estimate.noise
            if ratio < max(by_row, 1) * chdtri(df, problem.policy.group_level) / df:
                ratios.append(min(ratio, by_row))
                continue
        if ratio > problem.policy.uneven or all(is_between):
            chance = max(fdtrc(len(z), df, statistic / max(ratio, 1) / len(z)), 1e-300)
            ratio = max(statistic / max(chdtri(len(z), chance), 1e-300), ratio)
        ratios.append(ratio)
    return ratios
