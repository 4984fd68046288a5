"""What a pruned lasso path gets once it is traced: curves, and the test of evidence."""

from collections.abc import Sequence
from dataclasses import replace

from hiersel.search.criteria import Criteria
from hiersel.search.evidence import failures
from hiersel.search.problem import Problem, Step
from hiersel.search.pruning import prune, removals
from hiersel.search.refit import Estimate, refit, refitted_step
from hiersel.search.shapes import Shapes, with_shapes
from hiersel.terms.marginality import Term, TermSet


def revise(problem: Problem, criteria: Criteria, steps: Sequence[Step]) -> list[Step]:
    """Settle the best model, and give every step its shapes and its rejections, until the best stays."""
    revision, steps, seen = _Revision(problem, criteria), list(steps), set[object]()
    # A step's model before pruning is its terms, with those that it says were pruned.
    wholes = [
        frozenset(step.terms).union(t for t, why in step.reasons.items() if why == "pruned") for step in steps
    ]
    while eligible := [i for i, step in enumerate(steps) if step.eligible]:
        best = min(eligible, key=lambda i: steps[i].scores[problem.criterion])
        if (state := (steps[best].terms, revision.changes)) in seen:
            break
        seen.add(state)
        model = revision.settle(wholes[best], estimate := refit(problem, frozenset(steps[best].terms)))
        if revision.changes > state[1]:
            wholes[best:] = [whole | model for whole in wholes[best:]]
            steps = [
                revision.revised(step, (whole & model).union(step.terms))
                for step, whole in zip(steps, wholes)
            ]
        elif idle := revision.idle_main(estimate):
            leaner = revision.revised(steps[best], model - idle)
            steps[best] = min(steps[best], leaner, key=lambda step: step.scores[problem.criterion])
    return [replace(step, holds=frozenset(step.terms) in revision.tested) for step in steps]


class _Revision:
    """`shapes` has the square or curve that a variable gets wherever it is in the model."""

    def __init__(self, problem: Problem, criteria: Criteria) -> None:
        self.problem, self.criteria = problem, criteria
        self.shapes: dict[int, Term] = {}
        self.tested: set[TermSet] = set()
        self._last: Estimate | None = None
        self._tried: set[Term] = set()
        self._pruned: dict[TermSet, tuple[Estimate, Step]] = {}

    @property
    def changes(self) -> int:
        return len(self._tried) + len(self.problem.rejected)

    def settle(self, whole: TermSet, estimate: Estimate) -> TermSet:
        """Give a model curves and reject its terms until it stays. What `whole` has may come back."""
        problem = self.problem
        while not estimate.is_exact and estimate.model not in self.tested:
            if shape := self._bend(shapes := Shapes(estimate)):
                whole |= {shape[:1]}
                estimate = self._shaped(estimate.model | {shape[:1]})[0]
            elif problem.weighs_evidence and (failed := failures(shapes)):
                problem.rejected.update(failed)
                self._pruned.clear()
                estimate = self._shaped(whole)[0]
            else:
                self.tested |= {estimate.model} if problem.weighs_evidence else set()
                break
        return estimate.model

    def _bend(self, shapes: Shapes) -> Term | None:
        """Take up the change of shape that most improves the criterion, if any does."""
        estimate, problem, criteria = shapes.estimate, self.problem, self.criteria
        lowest, best = criteria.value(problem.criterion, estimate.model, 0, estimate.rank) - 1e-7, None
        for move in shapes.moves() if problem.curved.any() else ():
            new = move.model - estimate.model
            value = criteria.value(problem.criterion, move.model, move.change, estimate.rank + move.rank)
            if value < lowest and problem.fits(move.model) and (term := max(new, key=len)) not in self._tried:
                lowest, best = value, term
        if best:
            self.shapes[best[0]] = best
            self._tried.add(best)
        return best

    def idle_main(self, estimate: Estimate) -> TermSet:
        """The main effect without which the criterion is best, if it is better so. It came in on the way."""
        criterion, model = self.problem.criterion, estimate.model
        moves = [move for move in removals(estimate) if list(map(len, model - move.model)) == [1]]
        values = [
            self.criteria.value(criterion, move.model, move.change, estimate.rank + move.rank)
            for move in moves
        ]
        if not moves or min(values) > self.criteria.value(criterion, model, 0, estimate.rank):
            return frozenset()
        return model - moves[values.index(min(values))].model

    def _shaped(self, whole: TermSet) -> tuple[Estimate, Step]:
        return self._prune(with_shapes(self.problem, whole, self.shapes.values()))

    def _prune(self, whole: TermSet) -> tuple[Estimate, Step]:
        problem = self.problem
        model = problem.allowed(whole)
        if model not in self._pruned:
            estimate = prune(refit(problem, model, self._last), self.criteria.log_n)
            if (allowed := problem.allowed(estimate.model)) != estimate.model:
                estimate = refit(problem, allowed, estimate)
            self._last = estimate
            self._pruned[model] = estimate, refitted_step(estimate, self.criteria)
        return self._pruned[model]

    def revised(self, step: Step, model: TermSet) -> Step:
        """The step with another model, or with just its rejections if that one is too large."""
        new = self._shaped(model)[1]
        if step.eligible and not self.problem.fits(frozenset(new.terms)):
            new = self._prune(model := frozenset(step.terms))[1]
        reasons = {term: why for term, why in step.reasons.items() if why != "pruned"}
        reasons |= dict.fromkeys(
            model.union(step.terms, step.reasons).difference(new.terms), "pruned"
        ) | dict.fromkeys(set(new.terms).difference(step.terms, step.reasons), "curve")
        return replace(
            new,
            lam=step.lam,
            reasons=reasons,
            converged=step.converged and new.converged,
            eligible=self.problem.fits(frozenset(new.terms)),
        )
