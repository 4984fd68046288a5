"""Hao and Zhang's conditions for choosing main effects first and their products afterwards."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtri

from hiersel.diagnostics.symmetry import MAX_PRODUCT_COLUMNS, asymmetries
from hiersel.diagnostics.verdicts import Finding, name_of
from hiersel.errors import counted, listing
from hiersel.families import Family
from hiersel.formula.spelling import spell_term
from hiersel.model.fit import BaseFit
from hiersel.search.algebra import Subsets, inverse_root, unit_scale
from hiersel.search.forward.path import forward_path
from hiersel.search.problem import Problem
from hiersel.search.refit import refit
from hiersel.terms.marginality import Term, TermSet, in_order, main_variables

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
    fit: BaseFit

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


def examine(fit: BaseFit, problem: Problem, alpha: float) -> TwoStageCheck:
    """Check both conditions, given the default forward fit of a problem."""
    specification, graph = fit.path.rows("This").sample.specification, problem.graph
    model = frozenset(fit.record.terms)

    breaches, tests = asymmetries(
        problem.design, graph.mains, graph.squares, _products(problem, model), alpha, problem.family.groups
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
    verdict = "\n".join(_sentences(asymmetric, hidden, left_out, tests, problem.family))
    return TwoStageCheck(verdict, table, asymmetric, hidden, left_out, fit)


def _products(problem: Problem, model: TermSet) -> list[Term]:
    """The pairs to test: the model's own, then those of its variables, and then the rest if they are few."""
    graph = problem.graph
    terms = [*in_order(model), *graph.admitted(model, "strong")]
    if graph.n_products <= MAX_PRODUCT_COLUMNS:
        terms += graph.terms(2)
    return [term for term in dict.fromkeys(terms) if len(term) == 2 and term in graph]


def _overlooked(problem: Problem, model: TermSet) -> list[int]:
    """The model's variables that two-stage forward selection does not find."""
    published = replace(problem, curved=np.zeros_like(problem.curved), rejected=set(), weighs_evidence=False)
    steps = forward_path(published, lookahead=False, all_pairs=False, prune=True, two_stage=True).steps
    best = min((step for step in steps if step.eligible), key=lambda step: step.scores["ebic"])
    return np.setdiff1d(main_variables(model), main_variables(best.terms)).tolist()


def _robust_score(problem: Problem, model: TermSet, j: int) -> tuple[float, int]:
    """The score statistic for adding a main effect, and its degrees of freedom.

    The variable's products are in the residuals and make their variance uneven, so it is a sandwich.
    """
    estimate = refit(problem, model)
    family, d = problem.family, estimate.rank
    X = np.concatenate([estimate.whitened(), problem.design.columns.block(j)])
    local = family.quadratic(X, estimate.eta)
    information = local.information / local.h.sum()
    root = inverse_root(information[:d, :d])
    scores = family.by_row(X - local.centre[:, None] if family.has_intercept else X, estimate.eta)[0]
    scores = scores[d:] - information[d:, :d] @ root.T @ root @ scores[:d]
    scores = family.groups.sums(scores) if family.groups else scores
    V = scores @ scores.T
    statistics, ranks = Subsets([range(len(V))]).explained(V, scores.sum(axis=1), unit_scale(V.diagonal()))
    return float(statistics[0]), int(ranks[0])


def _sentences(
    asymmetric: list[str], hidden: list[str], overlooked: list[str], tests: int, family: Family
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
    if not family.is_quadratic:
        yield f"The theory is for least squares, so for a {family.name} model symmetry is only a guide."
    if asymmetric or overlooked:
        yield "The default hiersel.forward needs neither condition."
