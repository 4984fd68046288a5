"""Forward selection under marginality, with look-ahead and pruning (docs/methods.md)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from hiersel.search.changes import doubts
from hiersel.search.forward.candidates import Candidates
from hiersel.search.forward.lookahead import LookAhead
from hiersel.search.moves import Move
from hiersel.search.problem import Problem, Step, Trace
from hiersel.search.pruning import removals
from hiersel.search.refit import Estimate, refit, refitted_step
from hiersel.terms.marginality import TermSet, in_order

TIE = 1e-7

Proposer = Callable[[Estimate], list[Move]]


def forward_path(
    problem: Problem, *, lookahead: bool, all_pairs: bool, prune: bool, two_stage: bool
) -> Trace:
    """Every model that the search visits, in order.

    Without `all_pairs`, the look-ahead keeps to squares and to pairs with a variable in the model.
    """
    search = _Search(problem, prune, is_greedy=not prune and (two_stage or not lookahead))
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
    if prune:
        search.doubt()
    return Trace(search.steps)


class _Search:
    """`is_greedy` is the published rule: take the move that fits best, and let the criterion only stop."""

    def __init__(self, problem: Problem, prune: bool, is_greedy: bool) -> None:
        self.problem, self.prune, self.is_greedy = problem, prune, is_greedy
        self.criteria = problem.criteria()
        self.steps: list[Step] = []
        self.values: dict[TermSet, float] = {}
        self.best = self.current = refit(problem, problem.forced)
        self._visit(self.current, "forced")

    def _visit(self, estimate: Estimate, kind: str) -> None:
        entered = in_order(estimate.model - self.current.model)
        reasons = dict.fromkeys(entered[:-1], "parent") if kind == "look-ahead" else {}
        self.steps.append(refitted_step(estimate, self.criteria, move=kind, reasons=reasons))
        self.values[estimate.model] = self.steps[-1].scores[self.problem.criterion]
        self.current = estimate
        if self.values[estimate.model] < self.values[self.best.model] - TIE:
            self.best = estimate
        self.problem.advance()

    def _value(self, model: TermSet, misfit: float, rank: int) -> float:
        criterion = "bic" if self.is_greedy else self.problem.criterion
        return misfit + self.criteria.penalty(criterion, self.criteria.size(model), rank)

    def _rank(self, start: Estimate, moves: Sequence[Move], below: float) -> list[tuple[float, Move]]:
        """The moves that are expected to come below a value, best first. Ties go by formula order."""
        valued = [(self._value(m.model, start.misfit + m.change, start.rank + m.rank), m) for m in moves]
        valued = sorted((each for each in valued if each[0] < below), key=lambda each: each[0])
        tied = sum(value < valued[0][0] + TIE for value, _ in valued)
        first = sorted(valued[:tied], key=lambda each: [(len(t), t) for t in in_order(each[1].model)])
        return first + valued[tied:]

    def _choose(self, moves: Sequence[Move], below: float = math.inf) -> tuple[float, Estimate | None, str]:
        """Refit the most promising of the new models, and return the best if it comes below a value."""
        problem, current = self.problem, self.current
        moves = [move for move in moves if move.model not in self.values and problem.fits(move.model)]
        is_exact = problem.family.is_quadratic
        best: tuple[float, Estimate | None, str] = below, None, ""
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
        cap = problem.max_terms or len(problem.forced) + max(n / math.log(n), 3)
        while stalled < problem.policy.patience * (1 + problem.thorough) and len(self.current.model) < cap:
            if self.current.is_exact:
                break
            value, chosen, kind = self._choose([move for each in proposers for move in each(self.current)])
            if ahead and fallback and value >= self.values[self.current.model] - TIE:
                _, further, further_kind = self._choose(ahead.moves(self.current), value)
                chosen, kind = (chosen, kind) if further is None else (further, further_kind)
            if chosen is None:
                break
            before = self.best
            while chosen is not None:
                self._visit(chosen, kind)
                moves = removals(chosen, {}) if self.prune else []
                _, chosen, kind = self._choose(moves, self.values[chosen.model])
            stalled = stalled + 1 if self.best is before else 0
            if ahead and not stalled:
                ahead.progressed = True

    def rewind(self) -> None:
        """Go back to the best model, and forget what came after it."""
        while frozenset(self.steps[-1].terms) != self.best.model:
            del self.values[frozenset(self.steps.pop().terms)]
        self.current = self.best

    def doubt(self) -> None:
        """Bar the best model while it has a product that rests on a few rows, and add it pruned of those."""
        while True:
            eligible = [i for i, step in enumerate(self.steps) if step.eligible]
            best = min(eligible, key=lambda i: self.steps[i].scores[self.problem.criterion])
            start = estimate = refit(self.problem, frozenset(self.steps[best].terms), self.best)
            while (ratios := doubts(estimate)) or estimate is not start:
                value = self._value(estimate.model, estimate.misfit, estimate.rank)
                if not (ranked := self._rank(estimate, removals(estimate, ratios), value - TIE)):
                    break
                estimate = refit(self.problem, ranked[0][1].model, estimate)
            if estimate is start:
                return
            self.steps[best] = replace(self.steps[best], eligible=False)
            if estimate.model not in self.values:
                self._visit(estimate, "doubt")
