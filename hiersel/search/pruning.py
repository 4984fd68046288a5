"""Backward elimination: which terms a fitted model can do without."""

from collections.abc import Callable, Iterator

import numpy as np

from hiersel.search.moves import Move
from hiersel.search.refit import Estimate, refit
from hiersel.search.sweep import Sweep
from hiersel.terms.marginality import Curve, Term, TermSet, in_order, parents, without


def eliminate(sweep: Sweep, may_go: Callable[[Term], bool]) -> Iterator[tuple[Term, float]]:
    """The term that gains least for each column, with that gain, again and again.

    A term is dropped from the sweep when the next is asked for. Its parents can go only after it.
    """
    problem = sweep.estimate.problem
    terms = [term for term in in_order(sweep.model - problem.forced) if may_go(term)]
    place, subsets = dict(zip(terms, range(len(terms)))), sweep.subsets([[term] for term in terms])

    def needs(term: Term) -> list[int]:
        is_free = problem.hierarchy == "none" and not isinstance(term, Curve)
        return [] if is_free else [place[parent] for parent in parents(term) if parent in place]

    # A term is held while it has children, and for good once it has gone.
    held = np.bincount([i for term in sweep.model for i in needs(term)], minlength=len(terms))
    while not held.all():
        rises, ranks = sweep.losses(subsets)
        gains = np.where(held, np.inf, sweep.misfit_change(rises) / np.maximum(ranks, 1))
        i = len(terms) - 1 - int(gains[::-1].round(8).argmin())  # of equals, the first in the formula stays
        yield terms[i], float(gains[i])
        sweep.toggle(terms[i])
        held[i], held[needs(terms[i])] = 1, held[needs(terms[i])] - 1


def prune(estimate: Estimate, per_column: float) -> Estimate:
    """Drop products while each gains less than so much for each column; after an exact fit, any such term.

    Where a refit shows that the expansion misled, terms go one at a time.
    """
    problem, kept = estimate.problem, set[Term]()
    lowest = 1 if estimate.is_exact and problem.family.is_quadratic else 2
    while True:
        weak = []
        for term, gain in eliminate(Sweep(estimate), lambda term: len(term) >= lowest and term not in kept):
            if not gain < per_column:
                break
            weak.append(term)
        if not weak:
            return estimate
        for count in dict.fromkeys((len(weak), 1)):
            smaller = refit(problem, estimate.model.difference(weak[:count]), estimate)
            if smaller.misfit - estimate.misfit < max(estimate.rank - smaller.rank, 1e-6) * per_column:
                if problem.family.is_quadratic and count == len(weak) and not kept:
                    return smaller
                estimate = smaller
                break
        else:
            kept.add(weak[0])


def removals(estimate: Estimate) -> list[Move]:
    """Drop a product, a product with parents that nothing else needs, or a variable with all its terms."""
    dropped = list(dict.fromkeys(_removable(estimate)))
    rises, ranks = (sweep := Sweep(estimate)).losses(sweep.subsets(dropped))
    return [
        Move(estimate.model - terms, change, -rank, "pruned")
        for terms, change, rank in zip(dropped, estimate.misfit_change(rises).tolist(), ranks.tolist())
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
