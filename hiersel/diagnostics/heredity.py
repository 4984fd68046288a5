"""Whether the parents of each product have coefficients other than zero, in one coding."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from hiersel.diagnostics.recoding import Recoding, read_change
from hiersel.diagnostics.refitting import restored, unpenalised
from hiersel.diagnostics.verdicts import Finding
from hiersel.errors import HierselError, listing
from hiersel.model.fit import BaseFit
from hiersel.model.model import Model
from hiersel.pipeline.options import check_share
from hiersel.search.algebra import Subsets, unit_scale
from hiersel.search.clusters import cluster_covariance
from hiersel.search.sweep import Sweep
from hiersel.terms.marginality import Term, count_products, parents

COLUMNS = {
    "product": str,
    "parent": str,
    "estimate": float,
    "std_error": float,
    "statistic": float,
    "df": int,
    "nonzero": bool,
}


@dataclass(frozen=True, eq=False, repr=False)
class Heredity(Finding):
    """Whether each kind of heredity holds.

    Attributes
    ----------
    strong, weak
        Whether every parent of each product can be told from zero, and whether one can.
    table
        A row for each parent of each product: its `estimate` and `std_error` if it is one column, its Wald
        `statistic` and `df`, and whether it is `nonzero`.
    verdict
        The printed words.
    """

    strong: bool
    weak: bool


def heredity(
    fit: BaseFit, shift: Any = None, *, alpha: float = 0.01, data: Any = None, **given: Any
) -> Heredity:
    """Whether strong or weak heredity holds in one coding, up to sampling error.

    The terms and their parents are refitted without penalty. A term counts as zero unless a Wald test tells
    it from zero. The tests take the terms as given, and make no allowance for their selection.

    Parameters
    ----------
    shift
        The coding, as in `recode`. By default it is the data's own. Units do not matter.
    alpha
        The level of each test. The products of a shrunken fit share it among all that the model admits.
    data, weights, counts, groups
        The training rows of a loaded fit, and any option of theirs that was a vector.

    Examples
    --------
    >>> import hiersel
    >>> fit = hiersel.forward("y ~ .^2", hiersel.simulate.turlach().data)
    >>> fit.heredity().strong, fit.heredity(shift={"x1": 0.5}).strong
    (True, False)
    """
    alpha, change, coding = check_share("alpha", alpha), read_change(fit, shift, None), fit.path.coding
    tests: dict[Term, tuple[float, float, float, int, bool]] = {}
    if count_products(fit.record.terms):
        tests = _tests(restored(fit, data, "heredity", **given), change, alpha)
    products = [term for term in tests if len(term) > 1]
    present = [term for term in products if tests[term][-1]]
    lacking = {term: [each for each in parents(term) if not tests[each][-1]] for term in present}
    strong = not any(lacking.values())
    weak = all(len(lacking[term]) < len(parents(term)) for term in present)

    rows = [(coding.label(t), coding.label(each), *tests[each]) for t in present for each in parents(t)]
    table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
    described = change.describe(coding)
    where = f"with {described}" if described else "in the data's own coding"
    faint = [coding.label(term) for term in products if term not in lacking]
    sentences = [*_sentences(table, strong, weak, where, faint, alpha), *change.remarks(fit)]
    return Heredity("\n".join(sentences), table, strong, weak)


def _tests(fit: BaseFit, change: Recoding, alpha: float) -> dict[Term, tuple[float, float, float, int, bool]]:
    """The last five of `COLUMNS`, for every term."""
    estimate = unpenalised(fit, "heredity", is_plain=True)
    if estimate.runaway is not None:
        raise HierselError(
            "The outcome is perfectly separated, so the coefficients have no standard errors to judge "
            "heredity by. Take an earlier step with at(step), or leave the separating term out."
        )
    design, family = estimate.problem.design, estimate.problem.family
    coding = change.relevelled(replace(fit.path.coding, bases={t: design.basis(t) for t in estimate.terms}))
    if family.groups:
        covariance = cluster_covariance(estimate, family.groups)
    else:
        covariance = -Sweep(estimate).matrix * estimate.noise / family.total
    model = Model(type(family), coding, estimate.terms, estimate.coefs, 0, covariance).straightened()
    coefs, V, own = model.contrasts(change.shift) @ model.coefs, model.variances(change.shift), model.places
    statistics, ranks = Subsets(list(own.values())).explained(V, coefs, unit_scale(V.diagonal()))
    df = np.maximum(ranks, 1)
    if family.is_quadratic or family.groups:
        error_df = family.groups.count - 1 if family.groups else family.n - estimate.rank - 1
        chances = fdtrc(df, error_df, statistics / df)
    else:
        chances = chdtrc(df, statistics)
    # A penalty lets in the luckiest of the products that it admits, so for those the level is shared out.
    admitted = 1 if fit.record.refitted else max(fit.path.graph.count_admitted(estimate.model, "strong"), 1)
    tests = {}
    for (term, at), statistic, rank, chance in zip(own.items(), statistics, ranks, chances):
        level = alpha if len(term) == 1 else alpha / admitted
        value, error = (coefs[at[0]], V[at[0], at[0]] ** 0.5) if len(at) == 1 else (np.nan, np.nan)
        tests[term] = value, error, statistic, rank, bool(chance < level)
    return tests


def _sentences(
    table: pd.DataFrame, strong: bool, weak: bool, where: str, faint: list[str], alpha: float
) -> Iterator[str]:
    if table.empty:
        yield f"Heredity holds in every coding: the model has no product{' to speak of' * bool(faint)}."
    elif strong:
        yield f"Strong heredity holds {where}: no parent of a product has a zero coefficient."
    else:
        zero = table[~table["nonzero"]].groupby("parent", sort=False)["product"].agg(list)
        named = listing(
            [f"{parent} (a parent of {listing(products, 3)})" for parent, products in zero.items()]
        )
        head = "Weak heredity holds, but not strong," if weak else "Neither strong nor weak heredity holds"
        yield f"{head} {where}."
        yield f"Cannot be told from zero at level {alpha:g}: {named}."
    if faint:
        yield f"These products cannot be told from zero themselves, so they need no parent: {listing(faint)}."
    if not table.empty:
        yield "Heredity belongs to the coding: with another origin the same model may give another answer."
