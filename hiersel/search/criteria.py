"""The information criteria: what a model is charged for its size and for the search that found it."""

import math
from dataclasses import dataclass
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
    """The penalties for one problem. `n` counts rows, trials or events.

    With `by_subsets`, choosing m of p terms costs log C(p, m), as on a lasso path, and not m·log p.
    """

    n: float
    graph: TermGraph
    hierarchy: Hierarchy
    forced: TermSet
    policy: Policy
    by_subsets: bool = False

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

    def size(self, model: TermSet) -> Size:
        chosen = model - self.forced
        mains = [len(term) for term in chosen].count(1)
        products = len(chosen) - mains
        return Size(mains, products, self.graph.count_admitted(model, self.hierarchy) if products else 1)

    def penalty(self, criterion: str, size: Size, rank: int) -> float:
        """What is added to −2·log-likelihood. `rank` leaves out the intercept."""
        if rank >= self.n - 2:
            return math.inf if rank else 0.0
        if criterion != "ebic":
            return rank * self._per_column[criterion]
        search = self._choices(self.graph.counts[1], size.mains) + self._choices(size.allowed, size.products)
        if not self.by_subsets:  # each product that is found makes another more likely
            search -= math.lgamma(size.products + 1) / 2
        return (rank * self.log_n + 2 * self.gamma * search) * self.n / (self.n - rank - 2)

    def _choices(self, among: int, count: int) -> float:
        among = max(among, count, 1)
        if not self.by_subsets:
            return count * math.log(among)
        return math.lgamma(among + 1) - math.lgamma(count + 1) - math.lgamma(among - count + 1)

    def scores(self, misfit: float, model: TermSet, rank: int) -> dict[str, float]:
        """The model's value under each criterion. Lower is better."""
        size = self.size(model)
        return {name: misfit + self.penalty(name, size, rank) for name in INFORMATION_CRITERIA}
