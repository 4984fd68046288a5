"""Ways past a barrier: in a dense model or a small experiment, no one term pays until the others are in."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from hiersel.search.criteria import Criteria
from hiersel.search.problem import Problem
from hiersel.search.pruning import eliminate
from hiersel.search.refit import Estimate, refit
from hiersel.search.sweep import Sweep
from hiersel.terms.marginality import (
    Curve,
    Term,
    TermSet,
    in_order,
    is_admitted,
    parents,
    with_ancestors,
    without,
)

MAX_TERMS, MAX_CELLS = 400, 2**23
MAX_EXPERIMENT_TERMS = 2100


def small_terms(problem: Problem, count: int, most: int = MAX_TERMS) -> list[Term]:
    """The first so many offered terms, main effects first, or none if their columns would be too many."""
    ranks = problem.design.columns.ranks.tolist()
    if count > most:
        return []
    terms = [term for term, _ in zip(problem.graph.terms(), range(count)) if term not in problem.rejected]
    width = sum(math.prod(ranks[j] for j in term) for term in terms)
    return terms if width <= most and width * problem.design.n <= MAX_CELLS else []


def restart(best: Estimate, criteria: Criteria) -> TermSet:
    """The best model on the way down from some large ones. It may be no better than `best`."""
    problem = best.problem
    descent = _Descent(best, criteria)
    for count in (problem.graph.size, problem.graph.counts[1]):
        if descent.from_all(small_terms(problem, count)):
            break
    if problem.room <= problem.policy.experiment_rows and problem.family.is_quadratic:
        descent.oscillate(small_terms(problem, problem.graph.size, MAX_EXPERIMENT_TERMS))
    return descent.model


def below_all_mains(best: Estimate, criteria: Criteria) -> tuple[float, int]:
    """The value and size of the best model on the way down from all the main effects."""
    descent = _Descent(best, criteria)
    descent.from_all(small_terms(best.problem, best.problem.graph.counts[1]))
    return descent.value, len(descent.model)


class _Descent:
    """Keeps the best `model` that it meets, and its `value`."""

    def __init__(self, best: Estimate, criteria: Criteria) -> None:
        self.start, self.problem, self.criteria = best, best.problem, criteria
        self.model, self.value = (
            best.model,
            criteria.value(self.problem.criterion, best.model, best.misfit, best.rank),
        )

    def _new(self, terms: Sequence[Term]) -> list[Term]:
        """Without the squares of variables that have curves."""
        bent = {tuple(term) for term in self.start.model if isinstance(term, Curve)}
        return [term for term in terms if term not in bent and self.problem.design.basis(term).rank]

    def _descend(self, sweep: Sweep) -> None:
        problem = self.problem
        for _ in eliminate(sweep, lambda term: True):
            value = self.criteria.value(
                problem.criterion, sweep.model, problem.family.misfit(sweep.deviance), sweep.rank
            )
            if (
                value < self.value - 1e-6
                and problem.fits(sweep.model)
                and problem.allowed(sweep.model) == sweep.model
            ):
                self.model, self.value = sweep.model, value

    def from_all(self, terms: Sequence[Term]) -> bool:
        """Descend from the model with all these terms, and return whether the rows allow one so large."""
        problem, start = self.problem, self.start
        model = without(start.model.union(self._new(terms)), (), problem.hierarchy)
        width = sum(problem.design.basis(term).rank for term in model) * problem.family.predictors
        if not terms or width > (
            problem.family.n - 2 if problem.family.is_quadratic else problem.family.n / 5
        ):
            return False
        large = refit(problem, model, start)
        if (
            chdtrc(max(large.rank - start.rank, 1), max(start.misfit - large.misfit, 0))
            < problem.policy.restart_level
            and large.runaway is None
        ):
            self._descend(Sweep(large))
        return True

    def oscillate(self, terms: Sequence[Term]) -> None:
        """Grow a model by fit alone and descend again; then the same without each of the best one's terms."""
        problem, terms, tried = self.problem, self._new(terms), set[tuple[TermSet, Term]]()
        sizes = {
            min(int(share * (problem.room - 3)), len(terms)) for share in problem.policy.experiment_sizes
        }
        while terms and len(tried) < problem.policy.experiment_rounds:
            model = self.model
            if not (
                untried := [
                    term
                    for term in [(), *in_order(model - problem.forced)[::-1]]
                    if (model, term) not in tried
                ]
            ):
                return
            tried.add((model, banned := untried[0]))
            start = Sweep(refit(problem, without(model, [banned], problem.hierarchy)), terms)
            for size in sorted(sizes):
                self._descend(self._grow(start, terms, size, banned).copy())

    def _grow(self, sweep: Sweep, terms: Sequence[Term], size: int, banned: Term) -> Sweep:
        """Add the term that gains most for each column, counting the parents that must come with it."""
        hierarchy, subsets = self.problem.hierarchy, sweep.subsets([[term] for term in terms])
        place = dict(zip(terms, range(len(terms))))
        above = np.array(
            [
                [place.get(parents(term)[k], -1) if len(parents(term)) > abs(k) else -1 for k in (0, -1)]
                for term in terms
            ]
        )
        is_out = np.array([*(term not in sweep.model for term in terms), False])
        is_open = np.array([banned not in with_ancestors([term]) for term in terms])
        while sweep.rank < size:
            falls, ranks = subsets.explained(sweep.matrix, sweep.vector, sweep.scale, sweep.least)
            lacking = {"strong": is_out[above].sum(axis=1), "weak": is_out[above].all(axis=1), "none": 0}[
                hierarchy
            ]
            gains = is_open * is_out[:-1] * falls / np.maximum(ranks + lacking, 1)
            if not gains.max() * sweep.total > 1e-9 * sweep.deviance:
                break
            term = terms[int((gains / gains.max()).round(8).argmax())]
            new = (
                [term]
                if is_admitted(term, sweep.model, hierarchy)
                else in_order(with_ancestors([term]) - sweep.model)
            )
            is_out[[place.get(each, -1) for each in new]] = False
            if all(each in sweep.places for each in new):
                sweep.toggle(*new)
        return sweep
