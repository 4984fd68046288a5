"""What a solver is given, and the steps that it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hiersel.arrays import Bools, Floats
from hiersel.columns.design import Design
from hiersel.columns.scan import Scanner
from hiersel.errors import HierselError
from hiersel.families import Family
from hiersel.search.criteria import Criteria
from hiersel.search.policy import Policy
from hiersel.search.store import Store
from hiersel.terms.graph import TermGraph
from hiersel.terms.marginality import Hierarchy, Term, TermSet, parents, without

MAX_LISTED_TERMS = 500_000
CUT_SHORT = "The path ended at its limit of terms while it was still improving. Raise max_terms."


@dataclass(frozen=True, eq=False)
class Problem:
    """One search of `graph`.

    `curved` marks the variables whose curves are offered. If it `weighs_evidence`, a search puts the terms
    that fail in `rejected`. The criteria charge for a search of `offered`, if `graph` is only a part of that.

    `criterion` is the information criterion that guides it. When cross-validation will choose the step,
    `thorough` asks for a longer path, and `is_fold` says that only the coefficients will be read.
    `advance` is called once per step, for the progress bar.
    """

    design: Design
    family: Family
    graph: TermGraph
    hierarchy: Hierarchy
    forced: TermSet
    policy: Policy
    curved: Bools
    rejected: set[Term] = field(default_factory=set)
    weighs_evidence: bool = True
    offered: TermGraph | None = None
    criterion: str = "ebic"
    thorough: bool = False
    is_fold: bool = False
    max_terms: int | None = None
    n_jobs: int | None = None
    progress: bool | None = False
    advance: Callable[[], None] = lambda: None

    @cached_property
    def store(self) -> Store:
        return Store(self.design, self.family)

    @cached_property
    def shape_store(self) -> Store:
        """For the many curves that are tried, which would slow every other use of the store."""
        return Store(self.design, self.family)

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.design, self.graph, self.n_jobs, self.progress)

    @cached_property
    def start_deviance(self) -> float:
        """At the family's first guess."""
        family = self.family
        return family.deviance(family.linear(np.zeros(0), np.zeros((0, self.design.n))) + family.start())

    @property
    def room(self) -> float:
        """The rows, or the events if those are fewer."""
        return min(self.family.n, self.family.rows)

    @cached_property
    def is_table(self) -> bool:
        """Whether the rows are counts, one for each cell (or most cells) of some factors.

        Their residuals then hold the associations that a model lacks, and say little about noise.
        """
        design, cells = self.design, 1
        if self.family.least_dispersion is None:
            return False
        for j in np.flatnonzero(self.graph.mains).tolist():
            cells *= int(design.columns.ranks[j]) + 1
            if cells > 2 * self.family.rows or (
                j not in design.columns.codes and len(design.tally(j)[0]) > 2
            ):
                return False
        return cells >= self.family.rows

    @property
    def has_uneven_noise(self) -> bool:
        """Whether the residuals could show that an estimate varies more than the family says."""
        return bool(self.family.groups) or (self.family.is_unbounded and not self.is_table)

    def is_between_groups(self, term: Term) -> bool:
        """Whether the rows are grouped, and the term's variables all but constant within the groups."""
        if not (groups := self.family.groups):
            return False
        X, share = self.design.stack([(j,) for j in set(term)]).values, self.design.share
        return bool(np.sum(groups.sums(X, share) ** 2 / groups.sums(share)) > 0.99 * len(X))

    def criteria(self) -> Criteria:
        return Criteria(self.family.n, self.offered or self.graph, self.hierarchy, self.forced, self.policy)

    def admitting(self, model: TermSet) -> TermSet:
        """The terms of a model that decide which products it admits."""
        order = 0 if self.hierarchy == "none" else self.graph.order
        return frozenset([term for term in model if len(term) < order])

    def allowed(self, model: TermSet) -> TermSet:
        """The model without the rejected terms. A rejected main effect may stay as a parent."""
        if self.rejected.isdisjoint(model):
            return model
        model = without(model, [term for term in self.rejected if len(term) > 1], self.hierarchy)
        return model - (self.rejected - {parent for term in model for parent in parents(term)})

    def fits(self, model: TermSet) -> bool:
        """Whether the model keeps within `max_terms`."""
        return self.max_terms is None or len(model) <= self.max_terms


def check_listable(graph: TermGraph, hierarchy: Hierarchy) -> None:
    """Pairs are scanned, but higher terms are listed, and without a hierarchy that is all of them."""
    higher = graph.n_products - graph.counts[2]
    if hierarchy == "none" and higher > MAX_LISTED_TERMS:
        raise HierselError(
            f"With hierarchy='none' all {higher:,} terms of order three or more would be tried, and the "
            f"limit is {MAX_LISTED_TERMS:,}. Use hierarchy='strong', or a lower power."
        )


@dataclass(frozen=True, eq=False)
class Step:
    """One model of a path. `coefs` are on the terms' standardised columns, in the order of `terms`.

    `deviance` and `dispersion` are as R reports them, and `scores` has each information criterion. `move`
    says how the step was reached, and `reasons` why a term entered or left where that differs. `separated`
    are the terms whose estimates would be infinite, so that refitted `coefs` are Firth's. A step that is too
    large is not `eligible`. One whose terms have all passed the test of evidence `holds`.
    `ancillary` are the family's further parameters, and `correlation` is that of the residuals within groups.
    """

    terms: tuple[Term, ...]
    coefs: Floats
    intercept: float
    deviance: float
    log_likelihood: float
    rank: int
    scores: Mapping[str, float]
    lam: float | None = None
    move: str = "penalty"
    reasons: Mapping[Term, str] = field(default_factory=dict)
    dispersion: float = 1.0
    separated: tuple[Term, ...] = ()
    refitted: bool = True
    converged: bool = True
    eligible: bool = True
    holds: bool = False
    ancillary: tuple[float, ...] = ()
    correlation: float | None = None

    @classmethod
    def of(
        cls,
        family: Family,
        terms: Sequence[Term],
        coefs: Floats,
        intercept: float,
        deviance: float,
        **rest: Any,
    ) -> "Step":
        """From the intercept, deviance and dispersion as the solvers have them."""
        rest["dispersion"] *= family.unit if family.is_quadratic else 1
        likelihood = family.log_likelihood(deviance)
        return cls(
            tuple(terms), coefs, family.origin + intercept, family.as_given(deviance), likelihood, **rest
        )


@dataclass(frozen=True, eq=False)
class Validation:
    """The held-out loss of each step, and its standard error over the folds."""

    loss: Floats
    se: Floats
    folds: int


@dataclass(frozen=True, eq=False)
class Trace:
    """What a solver returns. Only a solver that runs its own folds has a `validation`."""

    steps: Sequence[Step]
    validation: Validation | None = None
    notes: tuple[str, ...] = ()
