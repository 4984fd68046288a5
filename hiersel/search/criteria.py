"""The information criteria: what a model is charged for its size and for the search that found it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from hiersel.search.policy import Policy
from hiersel.terms.graph import TermGraph
from hiersel.terms.marginality import Hierarchy, TermSet

INFORMATION_CRITERIA = ("ebic", "bic", "aic", "gic")
VALIDATION_CRITERIA = ("cv", "cv1se")


class Size(NamedTuple):
    """A model's unforced main effects and products, and the products that the hierarchy allows in it."""

    mains: int
    products: int
    allowed: int


@dataclass(frozen=True, eq=False)
class Criteria:
    """The penalties for one problem. `n` counts rows, trials or events."""

    n: float
    graph: TermGraph
    hierarchy: Hierarchy
    forced: TermSet
    policy: Policy
    _known: dict[tuple[str, Size, int], float] = field(default_factory=dict)

    @cached_property
    def log_n(self) -> float:
        return math.log(max(self.n, 2))

    @cached_property
    def gamma(self) -> float:
        return min(max(math.log(max(self.graph.size, 1)) / self.log_n - self.policy.easy_growth, 0), 1)

    @cached_property
    def _per_column(self) -> dict[str, float]:
        gic = math.log(max(self.log_n, 1.1)) * math.log(max(self.graph.size, 2))
        return {"bic": self.log_n, "aic": 2, "gic": gic}

    def per_column(self, criterion: str) -> float:
        """What a column costs, apart from the search for it."""
        return self._per_column.get(criterion, self.log_n)

    def size(self, model: TermSet) -> Size:
        chosen = model - self.forced
        mains = list(map(len, chosen)).count(1)
        products = len(chosen) - mains
        return Size(mains, products, self.graph.count_admitted(model, self.hierarchy) if products else 1)

    def penalty(self, criterion: str, size: Size, rank: int) -> float:
        """What is added to −2·log-likelihood. `rank` leaves out the intercept."""
        if rank >= self.n - 2:
            return math.inf if rank else 0.0
        if criterion != "ebic":
            return rank * self._per_column[criterion]
        mains, products = (self.graph.counts[1], size.mains), (size.allowed, size.products)
        search = _log_choices(*mains, self.policy.main_discount) + _log_choices(*products, 1)
        # With few rows to spare, the best of many models leaves residuals far smaller than the noise.
        luck = 2 * (_log_subsets(*mains) + _log_subsets(*products)) + self.policy.small_sample_margin
        return (
            rank * self.log_n + 2 * self.gamma * search + (rank > 0) * luck * (rank + 2) / (self.n - rank - 2)
        )

    def value(self, criterion: str, model: TermSet, misfit: float, rank: int) -> float:
        if (key := (criterion, self.size(model), rank)) not in self._known:
            self._known[key] = self.penalty(*key)
        return misfit + self._known[key]

    def scores(self, misfit: float, model: TermSet, rank: int) -> dict[str, float]:
        """The model's value under each criterion. Lower is better."""
        size = self.size(model)
        return {name: misfit + self.penalty(name, size, rank) for name in INFORMATION_CRITERIA}


def _log_choices(among: int, count: int, discount: float) -> float:
    """Each term that is found makes another more likely."""
    return count * math.log(max(among, count, 1)) - discount * math.lgamma(count + 1)


def _log_subsets(among: int, count: int) -> float:
    return (
        math.lgamma(max(among, count) + 1) - math.lgamma(count + 1) - math.lgamma(max(among - count, 0) + 1)
    )
