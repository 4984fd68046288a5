"""Forward selection under marginality, with look-ahead and pruning (docs/methods.md)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from hiersel.search.evidence import failures, leaves, unsteady
from hiersel.search.forward.candidates import Candidates
from hiersel.search.forward.lookahead import LookAhead
from hiersel.search.moves import Move
from hiersel.search.problem import CUT_SHORT, Problem, Step, Trace
from hiersel.search.pruning import removals
from hiersel.search.refit import Estimate, refit, refitted_step
from hiersel.search.restart import restart
from hiersel.search.shapes import Shapes
from hiersel.terms.marginality import TermSet, in_order

TIE = 1e-7

Choice = tuple[float, Estimate | None, str]
"""The value of a move, its fit, and its kind."""
Proposer = Callable[[Estimate], list[Move]]


def forward_path(
    problem: Problem, *, lookahead: bool, all_pairs: bool, prune: bool, two_stage: bool
) -> Trace:
    """Every model that the search visits, in order.

    Without `all_pairs`, the look-ahead scans as many rows as the policy's budget allows.
    """
    restarts = problem.policy.restarts if prune and not two_stage else 0
    search = _Search(problem, prune, not prune and (two_stage or not lookahead), restarts)
    candidates = Candidates(problem, search.criteria.log_n)
    if two_stage:
        search.extend([candidates.mains])
        search.rewind()
        search.extend([candidates.products])
    elif not lookahead or not problem.graph.n_products:
        search.extend([candidates.mains, candidates.products])
    else:
        ahead = LookAhead(problem, all_pairs)
        if problem.hierarchy != "none":
            search.extend([candidates.mains, candidates.products], ahead)
        elif candidates.are_pooled(problem.forced):
            search.extend([candidates.mains, candidates.products])
        else:  # every pair is a candidate, so the look-ahead's shortlist serves at every step
            search.extend([candidates.mains, ahead.moves], ahead, fallback=False)
    notes = (CUT_SHORT,) * search.is_cut_short
    return Trace(
        [replace(step, holds=frozenset(step.terms) in search.tested) for step in search.steps], None, notes
    )


class _Search:
    """`is_greedy` is the published rule: take the move that fits best, and let the criterion only stop."""

    def __init__(self, problem: Problem, prune: bool, is_greedy: bool, restarts: int) -> None:
        self.problem, self.prune, self.is_greedy = problem, prune, is_greedy
        self.criteria = problem.criteria()
        self.steps: list[Step] = []
        self.visits: list[tuple[Estimate, str]] = []
        self.values: dict[TermSet, float] = {}
        self.restarts, self.is_cut_short = restarts, False
        self.curve_gain = math.inf
        self._shapes: Shapes | None = None
        self.tested: set[TermSet] = set()
        self.best = self.current = refit(problem, problem.forced)
        self._visit(self.current, "forced")

    def _visit(self, estimate: Estimate, kind: str) -> None:
        entered = in_order(estimate.model - self.current.model)
        reasons = dict.fromkeys(entered[:-1], "parent") if kind == "look-ahead" else {}
        self.steps.append(refitted_step(estimate, self.criteria, move=kind, reasons=reasons))
        self.values[estimate.model] = self.steps[-1].scores[self.problem.criterion]
        self.current = estimate
        self.visits.append((estimate, kind))
        if self.values[estimate.model] < self.values[self.best.model] - TIE:
            self.best = estimate
        self.problem.advance()

    def _value(self, model: TermSet, misfit: float, rank: int) -> float:
        criterion = "bic" if self.is_greedy else self.problem.criterion
        return self.criteria.value(criterion, model, misfit, rank)

    def _rank(self, start: Estimate, moves: Sequence[Move], below: float) -> list[tuple[float, Move]]:
        """The moves that are expected to come below a value, best first. Ties go by formula order."""
        # No move saves more than the whole penalty, and most removals lose far more.
        moves = [move for move in moves if start.misfit + move.change < below]
        valued = [(self._value(m.model, start.misfit + m.change, start.rank + m.rank), m) for m in moves]
        valued = sorted((each for each in valued if each[0] < below), key=lambda each: each[0])
        tied = sum(value < valued[0][0] + TIE for value, _ in valued)
        first = sorted(valued[:tied], key=lambda each: [(len(t), t) for t in in_order(each[1].model)])
        return first + valued[tied:]

    def _choose(self, moves: Sequence[Move], below: float = math.inf) -> Choice:
        """Refit the most promising of the new models, and return the best if it comes below a value."""
        problem, current = self.problem, self.current
        moves = [move for move in moves if move.model not in self.values and problem.fits(move.model)]
        moves = [move for move in moves if problem.allowed(move.model) == move.model]
        is_exact = problem.family.is_quadratic
        best: Choice = below, None, ""
        # Score and Wald statistics are only guides, so a move that just misses is refitted too.
        for expected, move in self._rank(current, moves, below if is_exact else below + 5)[
            : 1 if is_exact else 3
        ]:
            if best[1] is not None and expected > best[0] + 5 + abs(move.change):
                break
            estimate = refit(problem, move.model, current)
            value = self._value(move.model, estimate.misfit, estimate.rank)
            if value < best[0] - TIE:
                best = value, estimate, move.kind
        return best

    def extend(
        self, proposers: Sequence[Proposer], ahead: LookAhead | None = None, fallback: bool = True
    ) -> None:
        """Add and prune until the search stalls. With `fallback`, look ahead when no candidate helps."""
        problem, stalled = self.problem, 0
        n = max(problem.family.n, 3)
        cap = math.inf if self.prune else len(problem.forced) + max(n / math.log(n), 3)
        cap = cap if problem.max_terms is None else problem.max_terms
        while True:
            value, chosen, kind = math.inf, None, ""
            is_open = (
                stalled < problem.policy.patience * (1 + problem.thorough) and len(self.current.model) < cap
            )
            if is_open and not self.current.is_exact:
                value, chosen, kind = self._next(proposers, ahead if fallback else None, not stalled)
            if (
                chosen
                and self._is_wary
                and (failed := unsteady(chosen, leaves(chosen.model - self.current.model)))
            ):
                problem.rejected.update(failed)
                continue
            if value >= self.values[self.best.model] - TIE and self._reject():
                stalled = 0
                continue
            if chosen is None and not (chosen := self._restart()):
                break
            kind, before, steps = kind or "restart", self.best, len(self.steps)
            self._visit(chosen, kind)
            self._prune()
            stalled = stalled + len(self.steps) - steps if self.best is before else 0
            if ahead and not stalled:
                ahead.progressed = True
        self.is_cut_short = len(self.best.model) >= cap

    @property
    def _is_wary(self) -> bool:
        """A few wild rows can attract hundreds of terms. Once many have failed, such terms are kept out."""
        problem = self.problem
        is_wild = problem.family.is_unbounded or problem.has_uneven_noise
        return is_wild and len(problem.rejected) > problem.policy.patience

    def _next(self, proposers: Sequence[Proposer], ahead: LookAhead | None, is_fresh: bool) -> Choice:
        """The best move. Curves are dear, so they are tried only if the search `is_fresh` from progress."""
        current = self.current.with_tame_residuals() if self._is_wary else self.current
        here = self.values[current.model] - TIE
        best = self._choose([move for each in proposers for move in each(current)])
        is_product = best[1] is not None and any(len(term) > 1 for term in best[1].model - current.model)
        # What the best curve gained when they were last tried is about the most that one could gain now.
        if (
            is_fresh
            and self.problem.curved.any()
            and (best[0] >= here or (is_product and here - best[0] < self.curve_gain))
        ):
            curve = self._choose(self._shapes_of(current).moves(), here)
            self.curve_gain = here - curve[0]
            best = curve if curve[1] is not None and curve[0] < best[0] - TIE else best
        if ahead and best[0] >= here:
            further = self._choose(ahead.moves(current), best[0])
            best = best if further[1] is None else further
        return best

    def _restart(self) -> Estimate | None:
        """A better model than the best, from which the path then goes on, if one lies below a large model."""
        if not self.restarts or self.best.is_exact:
            return None
        self.restarts -= 1
        estimate = refit(self.problem, restart(self.best, self.criteria), self.best)
        if (
            not self._value(estimate.model, estimate.misfit, estimate.rank)
            < self.values[self.best.model] - TIE
        ):
            return None
        self.rewind()
        return estimate

    def _prune(self) -> None:
        while (
            self.prune and (move := self._choose(removals(self.current), self.values[self.current.model]))[1]
        ):
            self._visit(move[1], move[2])

    def _shapes_of(self, estimate: Estimate) -> Shapes:
        if self._shapes is None or self._shapes.estimate is not estimate:
            self._shapes = Shapes(estimate)
        return self._shapes

    def _reject(self) -> bool:
        """Test the best model. If some terms fail, strike them from the whole path, and return True."""
        problem = self.problem
        if not problem.weighs_evidence or self.best.model in self.tested:
            return False
        if not (failed := failures(self._shapes_of(self.best))):
            self.tested.add(self.best.model)
            return False
        problem.rejected.update(failed)
        self.rewind()
        visits, self.visits, self.steps, self.values = self.visits, [], [], {}
        self.best = self.current = visits[0][0]
        for estimate, kind in visits:
            if (model := problem.allowed(estimate.model)) not in self.values:
                self._visit(
                    estimate if model == estimate.model else refit(problem, model, self.current), kind
                )
        self._prune()
        return True

    def rewind(self) -> None:
        """Go back to the best model, and forget what came after it."""
        while frozenset(self.steps[-1].terms) != self.best.model:
            del self.values[frozenset(self.steps.pop().terms)]
            self.visits.pop()
        self.current = self.best
