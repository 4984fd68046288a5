"""Variables that read just the same columns, such as x and log(x). They are never crossed with each other."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hiersel.arrays import Ints
from hiersel.errors import HierselError
from hiersel.formula.expansion import MAX_CROSSINGS
from hiersel.terms.graph import Pattern, TermGraph


@dataclass(frozen=True, eq=False)
class Relatives:
    """`groups` of variables that some term would cross. `kinds[j]` numbers j's group from 1, or is 0."""

    groups: list[list[int]]
    kinds: Ints

    def apart(self, graph: TermGraph, forced: TermGraph) -> TermGraph:
        """The graph without the terms that have two variables of one group, unless they are forced."""
        if not self.groups:
            return graph
        kept = TermGraph(graph.classes, graph.patterns & forced.patterns)
        return graph.restricted(self.kinds, _are_unrelated).including(
            kept.restricted(self.kinds, lambda _: True).patterns
        )


def _are_unrelated(pattern: Pattern) -> bool:
    kinds = [kind for kind, _ in pattern if kind]
    return len(set(kinds)) == len(kinds)


def find_relatives(
    graph: TermGraph, forced: TermGraph, variables: Sequence[int], reads: Callable[[int], frozenset[str]]
) -> Relatives:
    """Group some of the variables by the columns that each `reads`."""
    by_columns: dict[frozenset[str], list[int]] = {}
    for j in variables:
        by_columns.setdefault(reads(j), []).append(j)
    groups = [group for columns, group in by_columns.items() if columns and len(group) > 1]
    products = [pattern for pattern in graph.patterns - forced.patterns if groups and len(pattern) > 1]

    def is_crossed(group: list[int]) -> bool:
        own = graph.classes[group].tolist()
        return any(sum(min(own.count(c), [g for g, _ in p].count(c)) for c in set(own)) > 1 for p in products)

    groups = list(filter(is_crossed, groups))
    kinds = np.zeros(len(graph.classes), dtype=np.intp)
    for kind, group in enumerate(groups, 1):
        kinds[group] = kind
    if (work := math.comb(len(groups), max(map(len, products), default=0))) > MAX_CROSSINGS:
        raise HierselError(
            f"The formula crosses {len(groups):,} variables with functions of themselves. Keeping them apart "
            f"takes {work:,} groups of terms, and the limit is {MAX_CROSSINGS:,}. Use a lower power."
        )
    return Relatives(groups, kinds)
