"""The best products that a model lacks, from one scan of its residuals."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from hiersel.columns.usable import usable_terms
from hiersel.diagnostics.refitting import restored, unpenalised
from hiersel.diagnostics.verdicts import VerdictFrame
from hiersel.errors import HierselError, check_choice, counted, listing
from hiersel.formula.spelling import spell_term
from hiersel.model.fit import BaseFit
from hiersel.pipeline.options import check_count, check_share
from hiersel.search.evidence import inflations, weigh_in
from hiersel.search.forward.lookahead import MAX_COLUMNS, scan_is_affordable
from hiersel.search.moves import affordable, gains, strongest
from hiersel.search.problem import Problem
from hiersel.search.refit import Estimate, refit
from hiersel.terms.graph import TermGraph
from hiersel.terms.marginality import Term, main_variables, parents, with_ancestors

MAX_COUNT = 200
SHORTLIST = 300
COLUMNS = {"term": str, "gain": float, "df": int, "threshold": float, "stands_out": bool}
COLUMNS |= {"missing_parents": str, "offered": bool}

_ALL_PAIRS = frozenset({((0, 1),), ((0, 1), (0, 1))})
_SQUARES = frozenset({((0, 2),)})


def missed(
    fit: BaseFit,
    data: Any = None,
    *,
    count: int = 10,
    alpha: float = 0.05,
    all_pairs: bool | str = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    **given: Any,
) -> VerdictFrame:
    """The best pairs and squares that are not in this model, whether or not the formula offers them.

    Parameters
    ----------
    data, weights, counts, groups
        The training rows of a loaded fit, and any option of theirs that was a vector.
    count
        How many to list.
    alpha
        The chance that any product stands out when none is missing.
    all_pairs
        False scans only squares, and pairs with a variable in the model. "auto" does so if n·p² is over
        10¹³.
    n_jobs, progress
        As in `hiersel.forward`.

    Returns
    -------
    pandas.DataFrame
        A row for each `term`, best first. `gain` is the fall in −2·log-likelihood that it brings beyond its
        parents, on `df` columns, marked down if it rests on a few rows. It `stands_out` if that passes
        `threshold`, which allows for the number scanned, still does beside the better ones that stand out,
        and passes the test of evidence. `missing_parents` would enter with it. `offered` says whether the
        formula has it.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.turlach()
    >>> hiersel.forward("y ~ .^2", data, two_stage=True).missed().term[0]
    'I(x1^2)'
    """
    alpha = check_share("alpha", alpha)
    check_choice("all_pairs", all_pairs, ("auto", True, False))
    if check_count("count", count, 1) > MAX_COUNT:
        raise HierselError(f"count is {count:,}, and the limit is {MAX_COUNT}. Ask for fewer.")
    fit = restored(fit, data, "missed", **given)
    estimate = unpenalised(fit, "missed", n_jobs=n_jobs, progress=progress)
    if estimate.is_exact:
        return VerdictFrame.of(_table([]), ["The model fits exactly, so nothing is left for a product."])

    wide = _widened(estimate.problem, fit.path.metadata.options["squares"])
    is_whole = all_pairs is True or (
        all_pairs == "auto" and scan_is_affordable(wide.graph, wide.design.n, wide.policy)
    )
    tests = wide.graph.n_products
    if not is_whole:
        tests = min(tests, (len(main_variables(estimate.model)) + 1) * len(wide.graph.classes))
    level = alpha / max(tests, 1)

    shortlist = most_promising(wide, estimate, is_whole, level)[: max(affordable(wide, 2 * count), count)]
    tested = sorted(((*_test(estimate, term, level), term) for term in shortlist), key=lambda t: t[2] - t[0])
    labels, rows, grown = fit.path.rows("missed()").sample.specification.labels, [], estimate
    for gain, df, bar, term in [each for each in tested if each[1]][:count]:
        # A product can pass merely by being correlated with a better one.
        stands_out = gain > bar and (grown is estimate or _test(grown, term, level)[0] > bar)
        if stands_out:
            larger = refit(estimate.problem, grown.model | with_ancestors([term]), grown)
            stands_out = term not in fit.path.metadata.rejected and weigh_in(larger, term).holds(wide)
            grown = larger if stands_out else grown
        absent = ", ".join(labels[j] for (j,) in parents(term) if (j,) not in fit.record.terms)
        rows.append((spell_term(term, labels), gain, df, bar, stands_out, absent, term in fit.path.graph))
    table = _table(rows)
    return VerdictFrame.of(table, _sentences(fit, table, tests, is_whole))


def _table(rows: list[Any]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def _widened(problem: Problem, squares: bool) -> Problem:
    """The problem with every pair of its variables that the data can support."""
    classes = np.zeros(len(problem.graph.classes), dtype=np.intp)
    graph = TermGraph(classes, _ALL_PAIRS | _SQUARES if squares else _ALL_PAIRS)
    return replace(problem, graph=usable_terms(problem.design, graph).graph)


def _scan(problem: Problem, estimate: Estimate, is_whole: bool) -> list[Term]:
    if problem.graph.n_products <= affordable(problem, SHORTLIST):
        return list(problem.graph.terms(2))
    scanner, g, everything = problem.scanner, estimate.gradient, np.arange(len(problem.graph.classes))
    count = SHORTLIST + len(estimate.model)
    # A pair with one parent in the model gets a list of its own, lest the many others crowd it out.
    terms = scanner.pairs(main_variables(estimate.model), everything, g, count).terms
    terms += scanner.all_pairs(g, count).terms if is_whole else []
    return list(dict.fromkeys(terms + scanner.squares(everything, g, count // 4).terms))


def most_promising(problem: Problem, estimate: Estimate, is_whole: bool, level: float) -> list[Term]:
    """The problem's other pairs and squares by their score statistics, given the model and their parents."""
    terms = [term for term in _scan(problem, estimate, is_whole) if term not in estimate.model]
    terms = strongest(estimate, terms, max(affordable(problem, SHORTLIST), MAX_COUNT // 4))
    margins: list[float] = []
    # Each batch has a Gram matrix of its own, so it is kept small.
    batches = np.cumsum([problem.design.basis(term).rank + 2 for term in terms]) // MAX_COLUMNS
    for batch in np.unique(batches):
        some = [terms[i] for i in np.flatnonzero(batches == batch)]
        absent = [[each for each in parents(term) if each not in estimate.model] for term in some]
        falls, ranks = gains(estimate, absent + [[*each, term] for each, term in zip(absent, some)])
        (before, after), (df_before, df_after) = (
            np.split(-estimate.misfit_change(-falls), 2),
            np.split(ranks, 2),
        )
        df = df_after - df_before
        margins += np.where(df > 0, after - before - chdtri(np.maximum(df, 1), level), -np.inf).tolist()
    return [terms[i] for i in np.argsort(np.negative(margins), kind="stable") if margins[i] > -np.inf]


def _test(estimate: Estimate, term: Term, level: float) -> tuple[float, int, float]:
    """A product's likelihood-ratio statistic given its parents, its degrees of freedom, and its threshold."""
    problem, n = estimate.problem, estimate.problem.family.n
    model = estimate.model.union(parents(term))
    before = estimate if model == estimate.model else refit(problem, model, estimate)
    after = refit(problem, model | {term}, before)
    df = after.rank - before.rank
    if df < 1 or after.rank >= n - 2:
        return 0.0, 0, 0.0
    # Bartlett's correction for least squares, which keeps a small experiment honest.
    correction = (n - after.rank - 2 + df / 2) / n
    inflation = inflations(after, [term]).get(term, 1)
    gain = max(before.misfit - after.misfit, 0) * correction / inflation
    return gain, df, float(chdtri(df, level))


def _sentences(fit: BaseFit, table: pd.DataFrame, tests: int, is_whole: bool) -> Iterator[str]:
    found, among = table[table["stands_out"]], f"among the {counted(tests, 'product')} scanned"
    if table.empty:
        yield "Nothing was missed: no other product of two variables can be added."
    elif found.empty:
        yield f"Nothing seems to be missed: no other pair or square stands out {among}."
    else:
        verb = "stands" if len(found) == 1 else "stand"
        yield f"The search missed {listing(list(found['term']))}, which {verb} out {among}."
        if proxies := list(table["term"][(table["gain"] > table["threshold"]) & ~table["stands_out"]]):
            yield f"These only stand in for a better product, a curve or a few rows: {listing(proxies)}."
        metadata = fit.path.metadata
        if not found["offered"].iloc[0]:
            yield f"The formula does not offer {found['term'].iloc[0]}. Add it, or cross all with ^2."
        elif (
            metadata.method != "forward" or metadata.options["two_stage"] or not metadata.options["lookahead"]
        ):
            yield "hiersel.forward looks for such products by default."
        else:
            yield "The criterion can pass over a product that does not pay for its parents. force= adds it."
    if not is_whole:
        yield "Only squares and pairs with a variable in the model were scanned. all_pairs=True scans all."
