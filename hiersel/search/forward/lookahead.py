"""The look-ahead: products whose parents are absent, each proposed together with those parents."""

import math
from collections.abc import Iterator

import numpy as np

from hiersel.arrays import Floats
from hiersel.columns.racing import strength_caught
from hiersel.families import Family
from hiersel.search.moves import Move, additions, affordable, strongest
from hiersel.search.policy import Policy
from hiersel.search.problem import Problem
from hiersel.search.refit import Estimate
from hiersel.terms.graph import TermGraph
from hiersel.terms.marginality import (
    Hierarchy,
    Term,
    TermSet,
    is_admitted,
    main_variables,
    parents,
    with_ancestors,
)

FEW_PRODUCTS = 120
MAX_COLUMNS = 400
MAX_ENTRIES = 500


def scan_is_affordable(graph: TermGraph, n: int, policy: Policy) -> bool:
    return n * len(graph.hubs) * len(graph.classes) <= policy.scan_budget


def affordable_rows(graph: TermGraph, n: int, policy: Policy) -> int:
    """On how many rows all pairs are scanned, unless more is asked for. It may be none."""
    rows, (fewest, least) = (
        policy.scan_budget / max(len(graph.hubs) * len(graph.classes), 1),
        policy.race_rows,
    )
    return int(min(n, max(rows, least))) if rows >= min(fewest, n) else 0


def _shortlist_length(n: int) -> int:
    return min(max(2**18 // n, 20), 500)


def extent(graph: TermGraph, family: Family, all_pairs: bool, policy: Policy) -> str:
    """A sentence on how much the look-ahead searches."""
    n = len(family.weights)
    rows = n if all_pairs else affordable_rows(graph, n, policy)
    if rows == n:
        return "The look-ahead searched all pairs."
    if not rows:
        return (
            "The look-ahead searched only squares and pairs with one variable in the model, since all pairs "
            "would take long. lookahead=True searches them all."
        )
    # The residuals may be shaped like the response, or be closer to normal.
    start = np.zeros((family.predictors, n) if family.predictors > 1 else n)
    shapes = [*np.atleast_2d(family.slopes(start)[0]), np.random.default_rng(0).standard_normal(n)]
    strength = max(strength_caught(g - g.mean(), graph.counts[2], _shortlist_length(n), rows) for g in shapes)
    caught = (
        f"Nine times in ten, that catches a pair that is {strength:.0f} standard errors strong."
        if strength < math.inf
        else "That may miss even the strongest pair."
    )
    return (
        f"The look-ahead raced all pairs on {rows:,} of the {n:,} rows, and scored the best on all. {caught} "
        "lookahead=True scans all rows."
    )


class LookAhead:
    """Keeps the shortlist of one scan for as long as the residuals stay much the same."""

    def __init__(self, problem: Problem, all_pairs: bool) -> None:
        self.problem, n = problem, problem.design.n
        self.rows = n if all_pairs else affordable_rows(problem.graph, n, problem.policy)
        self.scanned: Floats | None = None
        self.progressed = False
        self.shortlist: list[Term] = []
        self.partners: dict[int, list[Term]] = {}
        width = len(problem.design.columns) / max(len(problem.graph.classes), 1)
        self.is_exhaustive = problem.graph.n_products <= min(
            affordable(problem, FEW_PRODUCTS), MAX_COLUMNS / width**2
        )
        if self.is_exhaustive:
            self.shortlist = list(problem.graph.terms(2))

    def moves(self, estimate: Estimate) -> list[Move]:
        model, hierarchy, ranks = estimate.model, self.problem.hierarchy, self.problem.design.columns.ranks
        products = self.shortlist if self.is_exhaustive else self._promising(estimate)
        added = [
            entry
            for term in products
            if term not in model and (hierarchy == "none" or not is_admitted(term, model, hierarchy))
            for entry in _entries(term, model, hierarchy, self.problem.graph)
        ]
        if self.problem.design.columns.has_blocks and not self.is_exhaustive:
            columns = np.cumsum([math.prod(ranks[list(entry[-1])].tolist()) for entry in added])
            added = added[: np.searchsorted(columns, MAX_COLUMNS) + 1]
        return additions(estimate, added[:MAX_ENTRIES], "candidate" if hierarchy == "none" else "look-ahead")

    def _is_stale(self, g: Floats) -> bool:
        """Noise terms change the residuals too, but reveal nothing, so a stalled search rescans less."""
        if self.scanned is None:
            return True
        changed = 1 - np.vdot(g, self.scanned) ** 2 / (np.vdot(g, g) * np.vdot(self.scanned, self.scanned))
        return bool(changed > self.problem.policy.rescan[not self.progressed])

    def _promising(self, estimate: Estimate) -> list[Term]:
        """The best pairs, the best partner of each active variable and the best squares, best first."""
        problem, model, g = self.problem, estimate.model, estimate.gradient / np.abs(estimate.gradient).max()
        everything = np.arange(len(problem.graph.classes))
        if self._is_stale(g):
            self.scanned, self.progressed, self.partners = g, False, {}
            count = _shortlist_length(problem.design.n) + len(model)
            rows = self.rows if self.rows < problem.design.n else None
            self.shortlist = problem.scanner.all_pairs(g, count, rows=rows).terms if self.rows else []
            self.shortlist += problem.scanner.squares(everything, g, affordable(problem, 20)).terms
            if problem.graph.order > 2 and (problem.hierarchy == "none" or problem.graph.n_products < 5000):
                self.shortlist += strongest(estimate, list(problem.graph.terms(3)), count)
        active = main_variables(model)
        new = np.array([j for j in active.tolist() if j not in self.partners], dtype=np.intp)
        self.partners.update({j: [] for j in new.tolist()})
        for j, k in problem.scanner.pairs(
            new, everything, g, affordable(problem, 32) // 4, per_variable=True
        ).pairs.tolist():
            self.partners[j].append((min(j, k), max(j, k)))

        groups = [self.partners[j] for j in active.tolist()]
        terms = [
            term
            for term in dict.fromkeys([*self.shortlist, *(term for group in groups for term in group)])
            if term not in model
            and term not in problem.rejected
            and (problem.hierarchy == "none" or not is_admitted(term, model, problem.hierarchy))
        ]
        ranked = strongest(estimate, terms, len(terms))
        place = dict(zip(ranked, range(len(ranked))))
        kept = set(range(problem.policy.rescored)).union(
            [i for i, term in enumerate(ranked) if term[0] == term[-1]][:5],
            (min(place.get(term, len(ranked)) for term in group) for group in groups if group),
        )
        return [term for i, term in enumerate(ranked) if i in kept][: affordable(problem, len(kept))]


def _entries(term: Term, model: TermSet, hierarchy: Hierarchy, graph: TermGraph) -> Iterator[list[Term]]:
    """The least sets of terms with which a term can enter. The term itself is last."""
    if is_admitted(term, model, hierarchy):
        yield [term]
    elif hierarchy == "strong":
        yield sorted(with_ancestors([term]) - model, key=len)
    else:
        for parent in parents(term):
            if parent in graph:
                yield from ([*entry, term] for entry in _entries(parent, model, hierarchy, graph))
