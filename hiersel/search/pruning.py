"""Backward elimination: which terms a fitted model can do without."""

from collections.abc import Iterator, Mapping

import numpy as np

from hiersel.arrays import Floats
from hiersel.search.algebra import explained_by_subsets, inverse_root
from hiersel.search.changes import covariance, doubts, losses
from hiersel.search.moves import Move
from hiersel.search.refit import Estimate, refit
from hiersel.terms.marginality import Term, TermSet, parents, without


class Pruner:
    """Many steps of a path prune to the same model, so what doubt makes of each is kept."""

    def __init__(self, per_column: float) -> None:
        self.per_column = per_column
        self._settled: dict[TermSet, Estimate] = {}

    def prune(self, estimate: Estimate) -> Estimate:
        first = estimate = self._drop_weak(estimate, {})
        if first.model not in self._settled:
            while (ratios := doubts(estimate)) and (
                smaller := self._drop_weak(estimate, ratios)
            ) is not estimate:
                estimate = smaller
            self._settled[first.model] = estimate
        return self._settled[first.model]

    def _drop_weak(self, estimate: Estimate, ratios: Mapping[Term, float]) -> Estimate:
        """Drop what the expansion proposes. Where the refit shows that it misled, go one term at a time."""
        kept: set[Term] = set()
        while weak := self._weak_terms(estimate, ratios, kept):
            for count in dict.fromkeys((len(weak), 1)):
                smaller = refit(estimate.problem, estimate.model.difference(weak[:count]), estimate)
                fall = max(estimate.rank - smaller.rank, 1e-6)
                allowed = fall * self.per_column * max(ratios.get(term, 1) for term in weak[:count])
                if smaller.misfit - estimate.misfit < allowed:
                    if estimate.problem.family.is_quadratic and count == len(weak) and not kept:
                        return smaller
                    estimate = smaller
                    break
            else:
                kept.add(weak[0])
        return estimate

    def _weak_terms(self, estimate: Estimate, ratios: Mapping[Term, float], kept: set[Term]) -> list[Term]:
        """The terms to drop, in order. After an exact fit, main effects that add nothing go too."""
        problem, model, deviance = estimate.problem, estimate.model, estimate.deviance
        lowest = 1 if estimate.is_exact and problem.family.is_quadratic else 2
        terms = [t for t in estimate.terms if len(t) >= lowest and t not in problem.forced and t not in kept]
        if not terms:
            return []
        at = [i for term in terms for i in estimate.columns_of[term]]
        V, coefs = covariance(estimate)[0].take(at, axis=0).take(at, axis=1), estimate.coefs[at]
        widths = np.array([len(estimate.columns_of[term]) for term in terms])
        blocks = [range(end - width, end) for end, width in zip(np.cumsum(widths).tolist(), widths.tolist())]
        worth = widths * self.per_column * np.array([ratios.get(term, 1) for term in terms])
        are_nested = problem.hierarchy != "none" and max(map(len, model)) > lowest
        gone, weak = np.zeros(len(terms)), list[Term]()
        # Each drop lowers V by a few rows' outer product. They are applied only where V is read.
        rows, variances, done = np.empty(V.shape), V.diagonal().copy(), 0
        rises: Floats
        while True:
            if len(at) == len(terms):
                rises = coefs * coefs / np.where(variances > 0, variances, np.inf)
            else:
                V, done = V - rows[:done].T @ rows[:done], 0
                rises = explained_by_subsets(V, coefs, blocks, variances)[0]
            shares = problem.family.misfit_change(deviance, rises, max(estimate.dispersion, 1)) / worth + gone
            for i in np.argsort(shares).tolist() if are_nested else [int(shares.argmin())]:
                if not are_nested or len(without(model, [terms[i]], problem.hierarchy)) == len(model) - 1:
                    break
            else:
                return weak
            if not shares[i] < 1:
                return weak
            own = slice(blocks[i].start, blocks[i].stop)
            part = V[own] - rows[:done, own].T @ rows[:done]
            root = inverse_root(part[:, own], 1e-12 * abs(variances[own].max()))
            rows[done : done + len(root)] = part = root @ part
            done += len(root)
            coefs, variances = coefs - root @ coefs[own] @ part, variances - (part * part).sum(axis=0)
            coefs[own], gone[i] = 0, np.inf
            deviance, model = deviance + rises[i], model - {terms[i]}
            weak.append(terms[i])


def removals(estimate: Estimate, doubts: Mapping[Term, float]) -> list[Move]:
    """Drop a product, a product with parents that nothing else needs, or a variable with all its terms.

    A doubted product's own share of the loss is divided by its ratio.
    """
    dropped = list(dict.fromkeys(_removable(estimate)))
    if not dropped:
        return []
    rises, ranks = losses(estimate, dropped)
    changes = estimate.misfit_change(rises)
    if doubts:
        own = estimate.misfit_change(losses(estimate, [[term] for term in doubts])[0])
        relief = {term: change * (1 - 1 / doubts[term]) for term, change in zip(doubts, own)}
        changes -= [sum(relief.get(term, 0) for term in terms) for terms in dropped]
    return [
        Move(estimate.model - terms, change, -rank, "pruned")
        for terms, change, rank in zip(dropped, changes.tolist(), ranks.tolist())
    ]


def _removable(estimate: Estimate) -> Iterator[TermSet]:
    model, hierarchy, forced = estimate.model, estimate.problem.hierarchy, estimate.problem.forced
    children: dict[Term, list[Term]] = {term: [] for term in model}
    for term in model:
        for parent in model.intersection(parents(term)):
            children[parent].append(term)
    for term in estimate.terms:
        if term in forced:
            continue
        gone = model - without(model, [term], hierarchy) if children[term] else frozenset([term])
        yield gone
        if len(term) == 1 and children[term] and hierarchy != "strong":
            yield model - without(model, [other for other in model if term[0] in other], hierarchy)
        free = [
            parent
            for parent in parents(term)
            if parent in model and parent not in forced and gone.issuperset(children[parent])
        ]
        yield gone.union(free)
        yield from (gone | {parent} for parent in free)
