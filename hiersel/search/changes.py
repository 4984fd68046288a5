"""What adding or dropping terms would do to a fit's deviance, without refitting.

The figures come from the second-order expansion, so for least squares they are exact.
"""

from collections.abc import Collection, Sequence

import numpy as np

from hiersel.arrays import Floats, Ints, pieces, ranges_of
from hiersel.families.base import leverage
from hiersel.search.algebra import explained_by_subsets, inverse_root
from hiersel.search.refit import Estimate
from hiersel.terms.marginality import Term


def gains(estimate: Estimate, additions: Sequence[Collection[Term]]) -> tuple[Floats, Ints]:
    """The fall in deviance (the score statistic) and the rise in rank from adding each set of terms.

    A set with a term that has no columns gains nothing.
    """
    problem, d = estimate.problem, estimate.rank
    terms = list(dict.fromkeys(term for added in additions for term in added))
    values, starts = problem.design.stack(terms)
    own = dict(zip(terms, ranges_of(starts)))
    subsets = [
        [i for term in added for i in own[term]] if all(own[term] for term in added) else []
        for added in additions
    ]
    slope: Floats
    if problem.family.is_quadratic:  # the information is then the Gram matrix, whose root is at hand
        total, slope = problem.family.total, values @ estimate.gradient
        shared = (
            estimate.whitening
            @ problem.design.columns.mean_products(values, problem.store.values).T[estimate.slots]
        )
        information = problem.design.columns.mean_products(values, values)
    else:
        inside = estimate.whitening @ problem.store.values[estimate.slots]
        local = problem.family.quadratic(np.concatenate([inside, values]), estimate.eta)
        total, slope = float(local.h.sum()), local.slope[d:]
        shared = inverse_root(local.information[:d, :d] / total) @ local.information[:d, d:] / total
        information = local.information[d:, d:] / total
    falls, ranks = explained_by_subsets(
        information - shared.T @ shared, slope, subsets, information.diagonal()
    )
    return falls / total, ranks


def covariance(estimate: Estimate) -> tuple[Floats, Floats | None]:
    """The coefficients' covariance, huge along aliased directions; and the projection on those, if any."""
    V = estimate.root.T @ estimate.root
    if estimate.rank == len(V):
        return V, None
    spanned = estimate.whitening / np.linalg.norm(estimate.whitening, axis=1)[:, None]
    aliased = np.eye(len(V)) - spanned.T @ spanned
    return V + 1e6 * np.median(V.diagonal()) * aliased, aliased


def losses(estimate: Estimate, removals: Sequence[Collection[Term]]) -> tuple[Floats, Ints]:
    """The rise in deviance (the Wald statistic) and the fall in rank from dropping each set of terms."""
    own = estimate.columns_of
    subsets = [[i for term in removed for i in own[term]] for removed in removals]
    V, aliased = covariance(estimate)
    ranks = np.array([len(subset) for subset in subsets], dtype=np.intp)
    if aliased is not None:
        ranks -= explained_by_subsets(aliased, estimate.coefs, subsets, np.ones(len(V)))[1]
    return explained_by_subsets(V, estimate.coefs, subsets, V.diagonal())[0], ranks


def doubts(estimate: Estimate) -> dict[Term, float]:
    """The products that rest on a few rows, each with the ratio of its HC3 variance to its classical one."""
    problem, family = estimate.problem, estimate.problem.family
    products = [term for term in estimate.terms if len(term) > 1 and term not in problem.forced]
    if not products or estimate.is_exact or estimate.runaway is not None or not family.is_unbounded:
        return {}
    g, h = family.slopes(estimate.eta)
    g = g / np.sqrt(family.repeats * estimate.dispersion)
    at = [i for term in products for i in estimate.columns_of[term]]
    values, total = problem.store.values, h.sum()
    centre = np.zeros(len(estimate.slots)) if family.is_quadratic else (values @ h)[estimate.slots] / total
    robust = np.zeros((len(at), len(at)))
    for rows in pieces(len(h), len(centre), 2**16):
        whitened = estimate.root @ (values[estimate.slots, rows] - centre[:, None])
        spare = 1 - leverage(whitened, h[rows] / family.repeats[rows], total)
        # A row that is fitted exactly leaves no residual, yet nothing else vouches for the fit.
        deleted = np.where(spare > 1e-8, g[rows] / np.maximum(spare, 1e-8), 1e4)
        influence = (estimate.root[:, at].T @ whitened) * deleted
        robust += influence @ influence.T
    classical = estimate.root[:, at].T @ estimate.root[:, at]
    ratios, start = {}, 0
    for term in products:
        own = slice(start, start := start + len(estimate.columns_of[term]))
        if own.stop - own.start == 1:
            ratios[term] = robust.item(own.start, own.start) / (
                classical.item(own.start, own.start) or np.inf
            )
        else:  # the mean ratio over a block's directions
            root = inverse_root(classical[own, own], 1e-10 * classical[own, own].max())
            ratios[term] = float(np.sum(root @ robust[own, own] * root)) / max(len(root), 1)
    return {term: ratio for term, ratio in ratios.items() if ratio > problem.policy.doubt + 1e-9}
