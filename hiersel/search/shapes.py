"""The additive shapes that a model could take on: omitted main effects, squares and curves."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from hiersel.arrays import Ints
from hiersel.search.moves import Move, affordable
from hiersel.search.problem import Problem
from hiersel.search.refit import Estimate, refit
from hiersel.search.sweep import Sweep
from hiersel.terms.marginality import Curve, Term, TermSet, is_interaction, variables_in, without


class Shapes:
    """The shapes of an estimate's own variables, and of those that could stand in for them."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate, self.problem = estimate, estimate.problem

    @cached_property
    def of(self) -> dict[int, list[Term]]:
        """Each variable's main effect, and if it is a number its square and ever finer curves."""
        problem, model = self.problem, self.estimate.model
        inside = variables_in(model)
        finest = {term[0]: term.df for term in model if isinstance(term, Curve)}
        shapes: dict[int, list[Term]] = {}
        for j in (*inside, *self._neighbours(inside).tolist()):
            shapes[j] = [(j,)]
            if problem.design.columns.is_plain[j] and len(problem.design.tally(j)[0]) > 2:
                shapes[j] += [(j, j), *curves_of(problem, j, finest.get(j, 0))]
        return shapes

    def _neighbours(self, inside: list[int]) -> Ints:
        """All the other variables if they are few, or else those most correlated with the model's."""
        problem, columns = self.problem, self.problem.design.columns
        others = np.setdiff1d(np.flatnonzero(problem.graph.mains), inside)
        most = affordable(problem, problem.policy.neighbours)
        if len(others) <= most or not inside:
            return others[: most * (len(others) <= most)]
        closeness = problem.design.closeness(inside)[others]
        by_chance = math.sqrt(
            2 * math.log(len(inside) * len(others)) * (columns.share**2 @ (1 / problem.family.repeats))
        )
        best = np.argsort(-closeness, kind="stable")[:most]
        return others[best[closeness[best] > by_chance]]

    @cached_property
    def sweep(self) -> Sweep:
        """The estimate with every shape beside it. Copy it before changing it."""
        return Sweep(
            self.estimate, [term for own in self.of.values() for term in own], self.problem.shape_store
        )

    @cached_property
    def is_curved(self) -> bool:
        """Whether the model has a square or a curve, or the squares together would improve it."""
        if any(len(term) > 1 and not is_interaction(term) for term in self.estimate.model):
            return True
        falls, (df,) = self.sweep.gains([[own[1] for own in self.of.values() if len(own) > 1]])
        return bool(
            df and chdtrc(df, -self.estimate.misfit_change(-falls)[0]) < self.problem.policy.curvature_level
        )

    def moves(self) -> list[Move]:
        """Give a variable a curve, or change its square or curve for another that is offered."""
        estimate, problem, model = self.estimate, self.problem, self.estimate.model
        entries: dict[TermSet, list[list[Term]]] = {}
        for j, (main, *shapes) in self.of.items():
            if problem.curved[j]:
                old, barred = _replaceable(problem, model, j), model | problem.rejected
                new = [
                    t
                    for t in shapes
                    if t not in barred and (isinstance(t, Curve) or (old and t in problem.graph))
                ]
                entries.setdefault(old, []).extend([term] if main in model else [main, term] for term in new)
        moves = []
        for old, added in entries.items():
            sweep = self.sweep.copy().toggle(*old) if old else self.sweep
            falls, ranks = sweep.gains(added)
            changes = estimate.misfit_change(sweep.deviance - estimate.deviance - falls)
            moves += [
                Move(sweep.model.union(terms), change, sweep.rank + rank - estimate.rank, "curve")
                for terms, change, rank in zip(added, changes.tolist(), ranks.tolist())
                if rank
            ]
        return moves


def curves_of(problem: Problem, j: int, df: int) -> list[Curve]:
    """A number's curves, as fine as its rows allow and not far finer than the one that it has."""
    policy = problem.policy
    most = min(problem.room / policy.rows_per_knot, len(problem.design.tally(j)[0]) - 1)
    return [
        Curve(j, each) for each in policy.curve_dfs if each <= min(most, max(4 * df, policy.first_curve_df))
    ]


def _replaceable(problem: Problem, model: TermSet, j: int) -> TermSet:
    """A variable's curve, and its square unless that is forced or a parent."""
    shapes = [term for term in model - problem.forced if len(term) == 2 and term[0] == term[1] == j]
    return frozenset(t for t in shapes if len(without(model, [t], problem.hierarchy)) == len(model) - 1)


def with_shapes(problem: Problem, model: TermSet, shapes: Iterable[Term]) -> TermSet:
    """The model in which each of these squares or curves takes its variable's, if the variable is there."""
    for term in shapes:
        if term[:1] in model and term not in problem.rejected:
            model = model - _replaceable(problem, model, term[0]) | {term}
    return model


def settle_forced_curves(problem: Problem, variables: Iterable[int]) -> Problem:
    """Force a curve in each variable, at the fineness that BIC prefers beside the other forced terms."""
    for j in variables:
        curves = curves_of(problem, j, problem.design.n) or [Curve(j, 2)]
        fits = [refit(problem, problem.forced | {curve}) for curve in curves]
        best = min(fits, key=lambda fit: problem.criteria().value("bic", fit.model, fit.misfit, fit.rank))
        problem = replace(problem, forced=best.model)
    return problem
