"""The convex method along a falling grid of λ."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hiersel.errors import HierselError, counted, warn
from hiersel.solvers.convex.working_set import WorkingSet
from hiersel.solvers.problem import Problem, Step
from hiersel.solvers.recorder import Recorder

DEFAULT_GRID = np.geomspace(1, 0.01, 20)
"""hierNet's, as shares of the least λ at which nothing is selected."""
LARGE_RANK, OVERGROWTH = 400, 3
"""The default path ends at a model of over this rank and so many times that of the best by AICc."""


def convex_path(
    problem: Problem, *, lambdas: Sequence[float] | None = None, refit: bool = False
) -> list[Step]:
    """A step for each value of λ: those given, in their order, or the default grid."""
    _check_order(problem)
    working, recorder = WorkingSet(problem), Recorder(problem, refit, prune=False)
    if lambdas is None:
        return list(_default_steps(working, recorder))
    steps = {lam: _step(working, recorder, lam) for lam in sorted(set(lambdas), reverse=True)}
    return [steps[lam] for lam in lambdas]


def _step(working: WorkingSet, recorder: Recorder, lam: float) -> Step:
    working.solve(lam)
    working.problem.advance()
    return recorder.record(working, lam)


def _default_steps(working: WorkingSet, recorder: Recorder) -> Iterator[Step]:
    """The default grid, without the dear last steps that cross-validation would plainly reject."""
    problem, n, best = working.problem, working.problem.family.n, (math.inf, 0)
    for i, lam in enumerate((working.largest_lambda * DEFAULT_GRID).tolist()):
        # It stops well short of the limit, so that its folds stay within it too.
        if i and len(problem.store) > working.most_columns / 2:
            warn(
                f"The convex path ends after {counted(i, 'step')}, where it holds "
                f"{counted(len(problem.store), 'column')}. Pass `lambdas` to go further."
            )
            return
        step = _step(working, recorder, lam)
        if i and not step.eligible:
            return
        yield step
        if (degrees := working.degrees) < n - 2:
            misfit = problem.family.misfit(working.solution.deviance, None)
            best = min(best, (misfit + 2 * degrees * n / (n - degrees - 2), step.rank))
        if not lam or step.rank > max(LARGE_RANK, OVERGROWTH * best[1]):
            return


def _check_order(problem: Problem) -> None:
    if problem.graph.order > 2:
        raise HierselError(
            f"The convex method fits main effects and products of two, but the formula has terms of order "
            f"{problem.graph.order}. Leave those out, or use hiersel.forward or hiersel.lasso."
        )
