"""From the solutions along a penalised path to scored steps."""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from hiersel.search.penalised import Solution
from hiersel.search.problem import Problem, Step
from hiersel.search.pruning import prune
from hiersel.search.refit import Estimate, refit, refitted_step
from hiersel.terms.marginality import Term, TermSet, in_order

USUAL_STEPS = 199
"""By then λ has fallen to a ten-thousandth."""


class Solved(Protocol):
    """A solution, its terms, those that are in only as parents, and those that the penalty does not hold."""

    @property
    def solution(self) -> Solution: ...
    @property
    def model(self) -> TermSet: ...
    @property
    def added_parents(self) -> TermSet: ...
    @property
    def unpenalised(self) -> TermSet: ...


class Recorder:
    """Turns solutions into scored steps, and knows when the path has gone far enough.

    `whole` is the last solution's model refitted, and `estimate` is that after pruning.
    """

    def __init__(self, problem: Problem, refit: bool, prunes: bool, scores_refits: bool = True) -> None:
        self.problem, self.refit = problem, refit
        self.scores_refits = scores_refits and not problem.is_fold
        self.criteria = problem.criteria()
        self.prunes = refit and prunes
        self.best, self.steps_when_full = (math.inf, 0), 0
        self.whole: Estimate | None = None
        self.last: Step | None = None
        self._alone: dict[Term, bool] = {}
        self.estimate: Estimate | None = None

    def is_overgrown(self, model: TermSet) -> bool:
        """Whether a model is so much larger than the best one that no later step will win."""
        times, more = self.problem.policy.overgrowth
        return len(model) > times * self.best[1] + more and self.best[0] < math.inf

    def _separates(self, term: Term) -> bool:
        """Whether a main effect would have no finite estimate even alone. A large model proves nothing."""
        if term not in self._alone:
            self._alone[term] = len(term) == 1 and refit(self.problem, frozenset([term])).runaway is not None
        return self._alone[term]

    def record(self, working: Solved, lam: float) -> Step:
        problem, model = self.problem, working.model
        reasons = dict.fromkeys(working.added_parents, "parent") | dict.fromkeys(problem.forced, "forced")
        is_new = self.whole is None or self.whole.model != model
        # A refit for the scores alone is dear, and of no use in a fold or for a model too large to win.
        if not self.refit and (not self.scores_refits or self.is_overgrown(model)):
            kept = list(filter(model.__contains__, self.last.terms if self.last else ()))  # already in order
            step = working.solution.step(in_order([*kept, *model.difference(kept)]), self.criteria, None)
        else:
            self.whole = whole = (
                self.whole if self.whole and not is_new else refit(problem, model, self.whole)
            )
            if (
                not self.refit
                and whole.runaway is not None
                and refit(problem, working.unpenalised).runaway is not None
            ):
                step = refitted_step(whole, self.criteria)  # the penalised fit is infinite too
            elif not self.refit:
                step = working.solution.step(whole.terms, self.criteria, whole)
            elif is_new or self.last is None:
                self.estimate = prune(whole, self.criteria.log_n) if self.prunes else whole
                step = refitted_step(self.estimate, self.criteria)
            else:
                step = self.last
        if not step.refitted and not problem.is_fold and not problem.family.is_quadratic:
            separates = self._alone.get if self.is_overgrown(model) else self._separates
            step = replace(step, separated=tuple(filter(separates, step.terms)))
        self.last = step
        reasons |= dict.fromkeys(model.difference(step.terms), "pruned")
        eligible = problem.fits(frozenset(step.terms))
        if eligible:
            self.best = min(self.best, (step.scores[problem.criterion], len(step.terms)))
        converged = step.converged and working.solution.converged
        return replace(step, lam=lam, reasons=reasons, converged=converged, eligible=eligible)

    def _leaves_signal(self, lam: float) -> bool:
        """Whether λ is still above the noise, as it is when one effect dwarfs the others."""
        if self.whole is None or self.whole.is_exact:
            return False
        return lam > float(np.linalg.norm(self.whole.gradient)) / self.problem.family.total

    def is_enough(self, working: Solved, lam: float, steps: int) -> bool:
        problem, model, n = self.problem, working.model, self.problem.family.n
        if self.refit and self.whole and (self.whole.is_exact or self.whole.rank >= n - 2):
            return True
        # Folds reach the full model at other values of λ, so the path goes on a little beyond it.
        self.steps_when_full += len(model) >= problem.graph.size
        if self.refit and self.steps_when_full > 15:
            return True
        if steps >= USUAL_STEPS and not self._leaves_signal(lam):
            return True
        # Cross-validation favours larger models than a criterion does, above all with shrunken coefficients.
        least = 0 if not problem.thorough else min(n / 2, problem.policy.validated_terms[not self.refit])
        return self.is_overgrown(model) and len(model) > least
