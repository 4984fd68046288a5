"""Hao and Zhang's conditions for choosing main effects first and their products afterwards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from hiersel.diagnostics.symmetry import MAX_PRODUCT_COLUMNS, asymmetries
from hiersel.diagnostics.verdicts import Finding, check_alpha, name_of
from hiersel.errors import HierselError, counted, listing
from hiersel.fitting import assemble, prepare
from hiersel.formula.spelling import spell_term
from hiersel.results.fit import Fit
from hiersel.selection import FamilyName, request
from hiersel.solvers.algebra import explained_by_subsets, inverse_root
from hiersel.solvers.forward import forward_path
from hiersel.solvers.problem import Problem
from hiersel.solvers.refit import refit
from hiersel.terms import Model, Term, in_order, main_variables

SHOWS = 0.01
"""The level at which a main effect counts as showing."""
COLUMNS = {"variable": str, "condition": str, "product": str, "statistic": float, "threshold": float}


@dataclass(frozen=True, eq=False, repr=False)
class TwoStageCheck(Finding):
    """The answer of `hiersel.check_two_stage`. It is true if `justified` is.

    Attributes
    ----------
    justified
        Whether both conditions hold.
    symmetric, asymmetric
        Whether main effects are uncorrelated with centred products, and the variables that are not.
    visible, hidden
        Whether every important variable shows in the main-effects fit, and those that do not.
    variables
        The variables that break either condition.
    overlooked
        The important variables that two-stage forward selection leaves out on these rows.
    fit
        The default `hiersel.forward` fit, which says what is important.
    table
        A row for each breach: the `variable`, the `condition`, a `product` that is involved, and a
        chi-squared `statistic`, which is over its `threshold` for symmetry and under it for visibility.
    verdict
        The printed words.
    """

    asymmetric: list[str]
    hidden: list[str]
    overlooked: list[str]
    fit: Fit

    @property
    def symmetric(self) -> bool:
        return not self.asymmetric

    @property
    def visible(self) -> bool:
        return not self.hidden

    @property
    def justified(self) -> bool:
        return self.symmetric and self.visible

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(self.hidden + self.asymmetric))

    def __bool__(self) -> bool:
        return self.justified


def check_two_stage(
    formula: str,
    data: Any,
    *,
    family: FamilyName = "gaussian",
    squares: bool = True,
    force: str | Sequence[str] | None = None,
    weights: Any = None,
    alpha: float = 0.01,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> TwoStageCheck:
    """Can a method that chooses main effects first, and then their products, be trusted on these data?

    It is justified under two conditions. *Symmetry*: main effects are uncorrelated with centred products.
    *Visibility*: every important variable shows in the main-effects fit. What is important is taken from the
    default `forward`, which does not work in stages.

    Parameters
    ----------
    alpha
        The chance that symmetric predictors fail any of the tests of symmetry.

    The other parameters are those of `forward`.

    Returns
    -------
    TwoStageCheck
        With the answer in `justified`, each condition in `symmetric` and `visible`, and the `variables` that
        break them.

    Examples
    --------
    >>> import hiersel
    >>> check = hiersel.check_two_stage("y ~ .^2", hiersel.simulate.turlach().data)
    >>> check.justified, check.symmetric, check.hidden
    (False, True, ['x1'])
    """
    alpha = check_alpha(alpha)
    options = {"family": family, "squares": squares, "force": force, "weights": weights}
    search = request("forward", formula, data, (), n_jobs=n_jobs, progress=progress, **options)
    specification = search.sample.specification
    if not specification.graph.n_products:
        raise HierselError(
            "The formula offers no products, so there is no second stage to check. Cross the predictors, "
            "as in 'y ~ .^2'."
        )
    prepared = prepare(search.sample, n_jobs=n_jobs, progress=progress)
    problem, graph = prepared.problem, prepared.problem.graph
    fit = Fit.chosen(assemble(search, prepared, search.solver(problem)), "ebic")
    model = frozenset(fit.record.terms)

    breaches, tests = asymmetries(
        problem.design, graph.mains, graph.squares, _products(problem, model), alpha
    )
    rows = [(b.variable, "symmetry", b.product, b.z**2, b.threshold**2) for b in breaches]
    overlooked = _overlooked(problem, model)
    for j in overlooked:
        # Under symmetry the other variables' products leave the main effect as it is, and take away noise.
        others = frozenset(term for term in model if j not in term and (len(term) == 1 or not breaches))
        statistic, df = _robust_score(problem, others, j)
        if statistic <= (bar := float(chdtri(max(df, 1), SHOWS))):
            product = next((term for term in in_order(model) if j in term and len(term) > 1), None)
            rows += [(j, "visibility", product, statistic, bar)] if product else []

    def name(j: int) -> str:
        return name_of(specification.sources[j])

    labels = specification.labels
    rows.sort(key=lambda row: row[1] == "symmetry")
    named = [(name(j), condition, spell_term(term, labels), *rest) for j, condition, term, *rest in rows]
    table = pd.DataFrame(named, columns=list(COLUMNS)).astype(COLUMNS)
    asymmetric = [name(breach.variable) for breach in breaches]
    hidden = [name(j) for j, condition, *_ in rows if condition == "visibility"]
    left_out = list(map(name, overlooked))
    verdict = "\n".join(_sentences(asymmetric, hidden, left_out, tests, family))
    return TwoStageCheck(verdict, table, asymmetric, hidden, left_out, fit)


def _products(problem: Problem, model: Model) -> list[Term]:
    """The pairs to test: the model's own, then those of its variables, and then the rest if they are few."""
    graph = problem.graph
    terms = [*in_order(model), *graph.admitted(model, "strong")]
    if graph.n_products <= MAX_PRODUCT_COLUMNS:
        terms += graph.terms(2)
    return [term for term in dict.fromkeys(terms) if len(term) == 2 and term in graph]


def _overlooked(problem: Problem, model: Model) -> list[int]:
    """The model's variables that two-stage forward selection does not find."""
    steps = forward_path(problem, lookahead=False, all_pairs=False, prune=True, two_stage=True)
    best = min((step for step in steps if step.eligible), key=lambda step: step.scores["ebic"])
    return np.setdiff1d(main_variables(model), main_variables(best.terms)).tolist()


def _robust_score(problem: Problem, model: Model, j: int) -> tuple[float, int]:
    """The score statistic for adding a main effect, and its degrees of freedom.

    The variable's products are in the residuals and make their variance uneven, so it is a sandwich.
    """
    estimate = refit(problem, model)
    d, inside = estimate.rank, estimate.whitening @ problem.store.values[estimate.slots]
    X = np.concatenate([inside, problem.design.block(j)])
    local = problem.family.quadratic(X, estimate.eta)
    information = local.information / local.h.sum()
    root = inverse_root(information[:d, :d])
    X -= local.centre[:, None]
    scores = (X[d:] - information[d:, :d] @ root.T @ root @ X[:d]) * local.g
    V = scores @ scores.T
    statistics, ranks = explained_by_subsets(V, scores.sum(axis=1), [range(len(V))], V.diagonal())
    return float(statistics[0]), int(ranks[0])


def _sentences(
    asymmetric: list[str], hidden: list[str], overlooked: list[str], tests: int, family: str
) -> Iterator[str]:
    if hidden:
        yield "A two-stage method cannot be trusted on these data."
    elif asymmetric:
        yield "A two-stage method has no guarantee on these data."
    elif overlooked:
        yield "The conditions for a two-stage method hold, but its first stage needs more rows than these."
    else:
        yield "The conditions for a two-stage method hold on these data."
    made = counted(tests, "test")
    if asymmetric:
        yield (
            f"Symmetry fails ({made}). Correlated with a centred product, which can hide a main effect or "
            f"invent one: {listing(asymmetric, 10)}."
        )
    else:
        yield f"Symmetry holds: no main effect is seen to be correlated with a centred product ({made})."
    if hidden:
        yield f"Visibility fails. Important, yet not seen in the main-effects fit: {listing(hidden, 10)}."
    else:
        yield "Visibility holds: every important variable shows in the main-effects fit."
    if faint := [name for name in overlooked if name not in hidden]:
        yield f"On these rows two-stage forward selection misses {listing(faint, 10)}."
    if family != "gaussian":
        yield f"The theory is for least squares, so for a {family} model symmetry is only a guide."
    if asymmetric or overlooked:
        yield "The default hiersel.forward needs neither condition."
