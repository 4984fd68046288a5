"""The convex method along a falling grid of λ."""

from collections.abc import Sequence

import numpy as np

from hiersel.errors import HierselError, counted, warn
from hiersel.solvers.convex.working_set import WorkingSet
from hiersel.solvers.lasso import _Recorder
from hiersel.solvers.problem import Problem, Step

DEFAULT_GRID = np.geomspace(1, 0.01, 20)
"""hierNet's, as shares of the least λ at which nothing is selected."""


def convex_path(
    problem: Problem, *, lambdas: Sequence[float] | None = None, refit: bool = False
) -> list[Step]:
    """A step for each value of λ: those given, in their order, or the default grid."""
    _check(problem)
    working, recorder = WorkingSet(problem), _Recorder(problem, refit, prune=False)
    default = working.largest_lambda * DEFAULT_GRID[: None if working.largest_lambda else 1]
    steps: dict[float, Step] = {}
    for lam in np.unique(default if lambdas is None else lambdas)[::-1].tolist():
        # The default path stops well short of the limit, so that its folds stay within it too.
        if lambdas is None and steps and len(problem.store) > working.most_columns / 2:
            warn(
                f"The convex path ends after {counted(len(steps), 'step')}, where it holds "
                f"{counted(len(problem.store), 'column')}. Pass `lambdas` to go further."
            )
            break
        working.solve(lam)
        problem.advance()
        step = recorder.record(working, lam)
        if lambdas is None and steps and not step.eligible:
            break
        steps[lam] = step
    return list(steps.values()) if lambdas is None else [steps[lam] for lam in lambdas]


def _check(problem: Problem) -> None:
    if problem.hierarchy == "none":
        raise HierselError(
            "The convex method needs hierarchy='strong' or 'weak'. Without a hierarchy, use hiersel.lasso."
        )
    if problem.graph.order > 2:
        raise HierselError(
            f"The convex method fits main effects and products of two, but the formula has terms of order "
            f"{problem.graph.order}. Leave those out, or use hiersel.forward or hiersel.lasso."
        )
