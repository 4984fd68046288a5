"""The lasso path over a candidate set that grows under marginality (docs/methods.md)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hiersel.arrays import Floats
from hiersel.search.lasso.lookahead import Exemptions
from hiersel.search.lasso.revision import revise
from hiersel.search.lasso.working_set import WorkingSet
from hiersel.search.penalised import Solution
from hiersel.search.problem import CUT_SHORT, Problem, Step, Trace
from hiersel.search.recorder import USUAL_STEPS, Recorder
from hiersel.search.refit import refit
from hiersel.search.restart import below_all_mains
from hiersel.terms.marginality import TermSet

RATIO = 0.01 ** (1 / 99)
"""The default grid falls a hundredfold in 100 values, as glmnet's does on wide data."""
LONGEST_GRID = 496


def lasso_path(
    problem: Problem,
    *,
    lambdas: Sequence[float] | None = None,
    penalty: str = "lasso",
    refit: bool = True,
    prune: bool = True,
    two_stage: bool = False,
) -> Trace:
    """A step for each value of λ: those given, or the default grid until the models are clearly too large."""
    if not two_stage:
        recorder = Recorder(problem, refit, prune)
        looks_ahead = refit and prune and problem.hierarchy == "strong" and problem.graph.n_products
        exemptions = Exemptions(recorder.criteria) if looks_ahead else None
        steps = _trace(
            WorkingSet(problem, penalty, problem.forced, settles=refit and prune),
            lambdas,
            recorder,
            exemptions,
        )
        return _traced(problem, revise(problem, recorder.criteria, steps) if refit and prune else steps)
    # Scored by their shrunken fits, the first stage keeps more main effects, as a screen should.
    screening = Recorder(problem, refit=False, prunes=False, scores_refits=False)
    first = _trace(WorkingSet(problem, penalty, problem.forced, products=False), None, screening)
    mains = frozenset(min(first, key=lambda step: step.scores[problem.criterion]).terms)
    second = WorkingSet(problem, penalty, mains, mains=False)
    return _traced(problem, _trace(second, lambdas, Recorder(problem, refit, prune)))


def _traced(problem: Problem, steps: Sequence[Step]) -> Trace:
    best = min(steps, key=lambda step: (not step.eligible, step.scores[problem.criterion]))
    return Trace(steps, None, (CUT_SHORT,) * (len(best.terms) == problem.max_terms))


def _grid(largest: float, lambdas: Sequence[float] | None) -> Floats:
    """Candidates grow along the path, so wide gaps in a caller's values are filled from the default grid."""
    default = largest * RATIO ** np.arange(LONGEST_GRID if largest else 1)
    if lambdas is None:
        return default
    given = np.unique(lambdas)
    default = default[default > given[0]] if given[0] else default[:USUAL_STEPS]
    above = np.searchsorted(given, default)
    upper, lower = np.append(given, np.inf)[above], given[above - 1]
    needed = (lower < upper * RATIO / 1.001) & (default < upper / 1.001) & (default > lower * 1.001)
    return np.union1d(given, default[needed])[::-1]


def _trace(
    working: WorkingSet,
    lambdas: Sequence[float] | None,
    recorder: Recorder,
    exemptions: Exemptions | None = None,
) -> list[Step]:
    problem, wanted = working.problem, set(() if lambdas is None else lambdas)
    grid, steps = _grid(working.largest_lambda(), lambdas).tolist(), dict[float, Step]()
    may_be_dense = working.settles and lambdas is None
    for lam, following in zip(grid, [*grid[1:], grid[-1]]):
        before = working.model, working.solution
        working.solve(lam, following, exemptions.exempt() if exemptions else frozenset())
        problem.advance()
        exemptions = None if recorder.is_overgrown(working.model) else exemptions
        if lambdas is not None and lam not in wanted and not exemptions:
            continue
        step = recorder.record(working, lam)
        if exemptions and recorder.estimate:
            step = replace(step, reasons={**step.reasons, **dict.fromkeys(working.exempt, "look-ahead")})
            exemptions.see(recorder.estimate, step.scores[problem.criterion])
        if lambdas is None and not step.eligible:
            steps |= _fill(working, recorder, before, steps[min(steps)], lam)
            break
        steps[lam] = step
        if may_be_dense and recorder.is_overgrown(working.model):
            # On the way to a dense model the criterion rises for a long time before it falls.
            best = min(steps.values(), key=lambda step: step.scores[problem.criterion])
            dense = below_all_mains(refit(problem, frozenset(best.terms)), recorder.criteria)
            recorder.best, may_be_dense = min(recorder.best, dense), False
        if lambdas is None and recorder.is_enough(working, lam, len(steps)):
            break
    return list(steps.values()) if lambdas is None else [steps[lam] for lam in lambdas]


def _fill(
    working: WorkingSet, recorder: Recorder, start: tuple[TermSet, Solution], last: Step, low: float
) -> dict[float, Step]:
    """When several terms at once take the path past `max_terms`, bisect λ for the largest model within it."""
    high, found = last.lam or low, {}
    for _ in range(8):
        if len(last.terms) == working.problem.max_terms:
            break
        working.model, working.solution = start
        working.solve(middle := (high + low) / 2, middle, frozenset())
        step = recorder.record(working, middle)
        high, low = (middle, low) if step.eligible else (high, middle)
        if step.eligible and len(step.terms) > len(last.terms):
            last, found = step, {middle: step}
    return found
