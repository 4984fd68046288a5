"""The convex method along a falling grid of λ."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hiersel.errors import counted, warn
from hiersel.search.convex.working_set import LinkSet, TooManyColumns
from hiersel.search.problem import Problem, Step, Trace
from hiersel.search.recorder import Recorder

USUAL_STEPS = 20
GRID = np.geomspace(1, 1e-4, 2 * USUAL_STEPS - 1)
"""Shares of the least λ at which nothing is selected. The usual steps are hierNet's, down to a hundredth."""


def convex_path(problem: Problem, *, lambdas: Sequence[float] | None = None, refit: bool = False) -> Trace:
    """A step for each value of λ: those given, in their order, or the default grid."""
    working, recorder = LinkSet(problem), Recorder(problem, refit, prunes=False)
    if lambdas is None:
        return Trace(list(_default_steps(working, recorder)))
    steps = {lam: _step(working, recorder, lam) for lam in sorted(set(lambdas), reverse=True)}
    return Trace([steps[lam] for lam in lambdas])


def _step(working: LinkSet, recorder: Recorder, lam: float) -> Step:
    working.solve(lam)
    working.problem.advance()
    return recorder.record(working, lam)


def _default_steps(working: LinkSet, recorder: Recorder) -> Iterator[Step]:
    """The grid, as far as cross-validation might want it."""
    problem, best = working.problem, (math.inf, 0)
    working.most_columns = working.most_columns * 2 // 3  # leaves its folds room to need more
    for i, lam in enumerate((working.largest_lambda * GRID).tolist()):
        try:
            step = _step(working, recorder, lam)
        except TooManyColumns:
            warn(
                f"The convex path ends after {counted(i, 'step')}: the next would hold over "
                f"{working.most_columns:,} columns. Offer fewer terms, or pass `lambdas`."
            )
            return
        if i and not step.eligible:
            return
        yield step
        score = _aicc(working)
        gain, best = best[0] - score, min(best, (score, step.rank))
        times, least = problem.policy.convex_overgrowth
        if not lam or step.rank > max(least, times * best[1]):
            return
        if i + 1 >= USUAL_STEPS and not gain > problem.policy.convex_gain * problem.family.n:
            return


def _aicc(working: LinkSet) -> float:
    """Of the shrunken fit, and so a cheap guess at how cross-validation will rank it."""
    family, degrees = working.problem.family, working.degrees
    if degrees >= family.n - 2:
        return math.inf
    return family.misfit(working.solution.deviance) + 2 * degrees * family.n / (family.n - degrees - 2)
