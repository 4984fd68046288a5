"""The lasso path over a candidate set that grows under marginality (docs/methods.md)."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hiersel.arrays import Floats
from hiersel.solvers.problem import Problem, Step
from hiersel.solvers.pruning import Pruner
from hiersel.solvers.refit import Estimate, refit, refitted_step
from hiersel.solvers.working_set import WorkingSet
from hiersel.terms import Model, in_order

RATIO = 0.01 ** (1 / 99)
"""The default grid falls a hundredfold in 100 values, as glmnet's does on wide data."""
LONGEST_GRID = 199


def lasso_path(
    problem: Problem,
    *,
    lambdas: Sequence[float] | None = None,
    penalty: str = "lasso",
    refit: bool = True,
    prune: bool = True,
    two_stage: bool = False,
) -> list[Step]:
    """A step for each value of λ: those given, or the default grid until the models are clearly too large."""
    if not two_stage:
        return _trace(WorkingSet(problem, penalty, problem.forced), lambdas, _Recorder(problem, refit, prune))
    first = _trace(
        WorkingSet(problem, penalty, problem.forced, products=False), None, _Recorder(problem, True, False)
    )
    mains = frozenset(min(first, key=lambda step: step.scores[problem.criterion]).terms)
    return _trace(WorkingSet(problem, penalty, mains, mains=False), lambdas, _Recorder(problem, refit, prune))


def _grid(largest: float, lambdas: Sequence[float] | None) -> Floats:
    """Candidates grow along the path, so wide gaps in a caller's values are filled from the default grid."""
    default = largest * RATIO ** np.arange(LONGEST_GRID if largest else 1)
    if lambdas is None:
        return default
    given = np.unique(lambdas)
    default = default[default > given[0]]
    above = np.searchsorted(given, default)
    upper, lower = np.append(given, np.inf)[above], given[above - 1]
    needed = (lower < upper * RATIO / 1.001) & (default < upper / 1.001) & (default > lower * 1.001)
    return np.union1d(given, default[needed])[::-1]


def _trace(working: WorkingSet, lambdas: Sequence[float] | None, recorder: "_Recorder") -> list[Step]:
    problem, wanted = working.problem, set(() if lambdas is None else lambdas)
    grid, steps = _grid(working.largest_lambda(), lambdas).tolist(), {}
    for lam, following in zip(grid, [*grid[1:], grid[-1]]):
        working.solve(lam, following)
        problem.advance()
        if lambdas is not None and lam not in wanted:
            continue
        step = recorder.record(working, lam)
        if lambdas is None and not step.eligible:
            break
        steps[lam] = step
        if lambdas is None and recorder.is_enough(working, step):
            break
    return list(steps.values()) if lambdas is None else [steps[lam] for lam in lambdas]


class _Recorder:
    """Turns solutions into scored steps, and knows when the path has gone far enough."""

    def __init__(self, problem: Problem, refit: bool, prune: bool) -> None:
        self.problem, self.refit = problem, refit
        self.charges = problem.charges(by_subsets=True)
        self.pruner = Pruner(self.charges.log_n) if refit and prune else None
        self.best = math.inf, 0
        self.whole: Estimate | None = None
        self.last: Step | None = None

    def _is_overgrown(self, model: Model) -> bool:
        return len(model) > 2 * self.best[1] + 20 and self.best[0] < math.inf

    def record(self, working: WorkingSet, lam: float) -> Step:
        problem, model = self.problem, working.model
        reasons = dict.fromkeys(working.added_parents, "parent") | dict.fromkeys(problem.forced, "forced")
        is_new = self.whole is None or self.whole.model != model
        if not self.refit and self._is_overgrown(model):  # it cannot win, and its refit would be dear
            step = working.solution.step(in_order(model), self.charges, None)
        else:
            self.whole = whole = (
                self.whole if self.whole and not is_new else refit(problem, model, self.whole)
            )
            if not self.refit:
                step = working.solution.step(whole.terms, self.charges, whole)
            elif is_new or self.last is None:
                step = refitted_step(self.pruner.prune(whole) if self.pruner else whole, self.charges)
            else:
                step = self.last
        self.last = step
        reasons |= dict.fromkeys(model.difference(step.terms), "pruned")
        eligible = problem.fits(frozenset(step.terms))
        if eligible:
            self.best = min(self.best, (step.scores[problem.criterion], len(step.terms)))
        converged = step.converged and working.solution.converged
        return replace(step, lam=lam, reasons=reasons, converged=converged, eligible=eligible)

    def is_enough(self, working: WorkingSet, step: Step) -> bool:
        problem, model, n = self.problem, working.model, self.problem.family.n
        if self.refit and self.whole and (self.whole.is_exact or self.whole.rank >= n - 2):
            return True
        if self.refit and len(model) >= problem.graph.size:
            return True
        # Cross-validation favours larger models than a criterion does, above all with shrunken coefficients.
        least = 0 if not problem.thorough else min(n / 2, 50 if self.refit else 200)
        return self._is_overgrown(model) and len(model) > least
