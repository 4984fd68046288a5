"""The evidence for each product that a fit selected or came close to, with a verdict in words."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hiersel.data.sample import Sample
from hiersel.diagnostics.missed import most_promising
from hiersel.diagnostics.refitting import restored
from hiersel.diagnostics.verdicts import GistFrame
from hiersel.errors import listing, rows_named
from hiersel.formula.spelling import spell_term
from hiersel.model.fit import BaseFit
from hiersel.pipeline.tracing import prepare
from hiersel.search.evidence import Evidence, leaves, row_shares, weigh_alone, weigh_in
from hiersel.search.grouped import with_random_intercepts
from hiersel.search.refit import Estimate, refit
from hiersel.terms.marginality import Term, in_order, is_interaction, with_ancestors

RUNNERS_UP, CLOSE = 3, 0.01
"""So many further products are listed, if they are significant at this level without the background."""
COLUMNS = {"selected": bool, "df": int, "alone": float, "with_background": float, "inflation": float}
COLUMNS |= {"p_value": float, "holds": bool, "verdict": str}


class EvidenceTable(GistFrame):
    """Prints the gist, and under it the columns that are worth a look."""

    def _shown(self) -> pd.DataFrame:
        table = self.table.drop(columns=["holds", "df"], errors="ignore")
        if "verdict" in table and len(table):
            table["verdict"] = table["verdict"].str.ljust(table["verdict"].str.len().max())
        return table.rename_axis(None)


def evidence(fit: BaseFit, data: Any = None, **given: Any) -> EvidenceTable:
    """Whether each product that was selected, or came close, is real.

    Parameters
    ----------
    data, weights, counts, groups
        The training rows of a loaded fit, and any option of theirs that was a vector.

    Returns
    -------
    pandas.DataFrame
        Indexed by term. `alone` is its χ² on `df` columns beside just the straight lines and the other
        products. `with_background` is that beside a flexible additive model. `inflation` is its robust
        variance over the classical one, if that is above 1. `p_value` allows for both, and not for the
        selection. `verdict` says whether it `holds`, and if not why. A main effect, square or curve is listed
        only if it was rejected.

    Examples
    --------
    >>> import hiersel
    >>> data, truth = hiersel.simulate.quadratic(200, 20, {"x1": 2, "x2": 2, "x1:x2": 2})
    >>> hiersel.forward("y ~ .^2", data).evidence().loc["x1:x2", "verdict"]
    'holds'
    """
    fit = restored(fit, data, "evidence", **given)
    path, sample = fit.path, fit.path.rows("evidence()").sample
    problem = prepare(sample, criterion=fit.criterion if fit.record.holds else "ebic").problem
    selected = frozenset(fit.record.terms)
    # Only a term that a criterion chose has paid for the search. A large shrunken model cannot be refitted.
    paid = selected if fit.record.holds else frozenset(path.steps[path.best("ebic")].terms)
    base = with_ancestors(
        selected if fit.record.refitted or fit.record.rank < problem.family.n / 10 else paid
    )
    estimate = refit(problem, base)
    listed = in_order({*filter(is_interaction, selected), *path.metadata.rejected})
    close = [] if estimate.is_exact else most_promising(problem, estimate, False, CLOSE)
    close = [term for term in close if is_interaction(term) and term not in listed][:RUNNERS_UP]

    judge, rows = _Judge(fit, sample, estimate), dict[str, Any]()
    for term in [*sorted(listed, key=lambda term: term not in selected), *close]:
        row = judge.row(term, term in paid or term in path.metadata.rejected)
        if row and (term in listed or row[-1]):
            rows.setdefault(judge.name(term), (term in selected, *row[:-1]))
    table = pd.DataFrame(rows.values(), pd.Index(list(rows), str, name="term"), list(COLUMNS)).astype(COLUMNS)
    return EvidenceTable.of(table, _gist(table))


class _Judge:
    """Tests terms one at a time, each as a part of the same model."""

    def __init__(self, fit: BaseFit, sample: Sample, base: Estimate) -> None:
        self.fit, self.sample, self.base, self.problem = fit, sample, base, base.problem
        response, self.logged = sample.response, None
        if sample.family.is_quadratic and response.y.min() > 0 and not response.offset.any():
            family = type(sample.family)(replace(response, y=np.log(response.y)))
            self.logged = with_random_intercepts(replace(self.problem, family=family))

    def name(self, term: Term) -> str:
        return spell_term(term, self.sample.specification.labels)

    def row(self, term: Term, is_paid: bool) -> tuple[Any, ...] | None:
        """The columns after `selected`, and last whether the term came close."""
        problem = self.problem
        if not problem.design.basis(term).rank:
            return None
        estimate = refit(problem, self.base.model | with_ancestors([term]), self.base)
        straight = frozenset(t for t in estimate.model if len(t) == 1 or is_interaction(t) or t == term)
        alone, test = weigh_alone(refit(problem, straight, estimate), term), weigh_in(estimate, term)
        is_sure = (
            (estimate.is_exact or self.fit.record.holds)
            and term in leaves(self.base.model)
            and term not in self.fit.path.metadata.forced
        )
        holds = is_sure or (
            test.holds(problem) and (is_paid or test.p_value < 0.05 / problem.graph.n_products)
        )
        verdict = self._praise(term, estimate, test) if holds else self._blame(term, estimate, alone, test)
        if aliases := self.fit.path.metadata.aliases.get(self.name(term)):
            verdict += f"; it is aliased with {listing(aliases, len(aliases))}"
        return (
            alone.df,
            alone.statistic,
            test.statistic,
            test.inflation,
            test.p_value,
            holds,
            verdict,
            alone.p_value < CLOSE,
        )

    def _praise(self, term: Term, estimate: Estimate, test: Evidence) -> str:
        if self.logged and is_interaction(term):
            logged = weigh_in(refit(self.logged, estimate.model), term)
            is_lost = logged.statistic < self.problem.policy.retained * test.statistic
            if is_lost and not logged._replace(is_curved=True).holds(self.logged):
                return "holds, but vanishes on the log scale"
        return "holds" if term in self.fit.record.terms else "holds, but adds too little to be selected"

    def _blame(self, term: Term, estimate: Estimate, alone: Evidence, test: Evidence) -> str:
        problem = self.problem
        if estimate.runaway is not None:
            return "cannot be tested, since the outcome is perfectly separated"
        if not alone.df:
            return "is aliased with the other terms of the model"
        if test.holds(problem) or not alone.holds(problem):
            return "is no stronger than the best of so many products would be by chance"
        if test._replace(inflation=1).holds(problem):
            if problem.family.groups:
                return "does not hold once the differences between groups are allowed for"
            parts = row_shares(estimate, term)
            rows = [
                i
                for i in np.argsort(-parts)[: problem.policy.few_rows]
                if parts[i] > parts.sum() / (2 * problem.policy.few_rows)
            ]
            if parts[rows].sum() < parts.sum() / 2:
                return "does not hold once uneven noise is allowed for"
            return f"rests on {rows_named(self.sample.table.index[rows])}"
        return self._rival(term, test)

    def _rival(self, term: Term, test: Evidence) -> str:
        """The variable without whose shapes the product would be strongest."""
        sweep, rivals = test.sweep, dict[int, list[Term]]()
        for other in sweep.model:
            if not is_interaction(other) and (
                len(other) > 1 or other not in self.base.model | with_ancestors([term])
            ):
                rivals.setdefault(other[0], []).append(other)
        if not rivals:
            return "is too weak beside the other terms of the model"
        j = max(sorted(rivals), key=lambda j: sweep.copy().toggle(*rivals[j]).gains([[term]])[0][0])
        shape = "a curve in" if max(map(len, rivals[j])) > 1 else "the main effect of"
        return f"{shape} {self.name((j,))} explains it"


def _gist(table: pd.DataFrame) -> Iterator[str]:
    selected = table[table["selected"]]
    if selected.empty:
        yield "No product of two variables is selected."
    if len(sound := selected.index[selected["holds"]]):
        yield f"Selected, and sound beside curves and under uneven noise: {listing(list(sound), 10)}."
    if len(unsound := selected.index[~selected["holds"]]):
        yield f"Selected, but not to be reported as findings: {listing(list(unsound), 10)}."
