"""The term graph: the terms that a formula offers, and those that a model admits.

The graph never lists its terms. Variables that the formula treats alike form a *class*, and the graph holds
*patterns* of classes, so `.^2` is one class and three patterns for any number of columns.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hiersel.arrays import Bools, Ints
from hiersel.terms.marginality import Hierarchy, Term, TermSet, in_order, is_admitted, main_variables

Pattern = tuple[tuple[int, int], ...]
"""The (class, power) of each distinct variable of a term, sorted."""


def _parent_patterns(pattern: Pattern) -> set[Pattern]:
    lowered = (
        (*pattern[:i], *([(group, power - 1)] if power > 1 else []), *pattern[i + 1 :])
        for i, (group, power) in enumerate(pattern)
    )
    return {tuple(sorted(parent)) for parent in lowered if parent}


def _order(pattern: Pattern) -> int:
    return sum(power for _, power in pattern)


@dataclass(frozen=True, eq=False)
class TermGraph:
    """The terms that a formula offers: `classes[j]` is the class of variable j."""

    classes: Ints
    patterns: frozenset[Pattern]

    @cached_property
    def _class_sizes(self) -> list[int]:
        return np.bincount(self.classes).tolist()

    @cached_property
    def _members(self) -> list[list[int]]:
        ordered = np.argsort(self.classes, kind="stable")
        return [part.tolist() for part in np.split(ordered, np.cumsum(self._class_sizes)[:-1])]

    def _count(self, pattern: Pattern) -> int:
        count, used = 1, Counter[int]()
        for (group, _), k in Counter(pattern).items():
            count *= math.comb(max(self._class_sizes[group] - used[group], 0), k)
            used[group] += k
        return count

    @cached_property
    def counts(self) -> Counter[int]:
        """How many terms there are of each order. A square is of order 2."""
        counts = Counter[int]()
        for pattern in self.patterns:
            counts[_order(pattern)] += self._count(pattern)
        return +counts

    @cached_property
    def size(self) -> int:
        return self.counts.total()

    @cached_property
    def n_products(self) -> int:
        return self.size - self.counts[1]

    @cached_property
    def order(self) -> int:
        return max(self.counts, default=0)

    def _variables_with(self, power: int) -> Bools:
        table = np.zeros(len(self._class_sizes), dtype=bool)
        table[
            [pattern[0][0] for pattern in self.patterns if pattern[0][1] == power and len(pattern) == 1]
        ] = 1
        return table[self.classes]

    @cached_property
    def mains(self) -> Bools:
        """Whether each variable's main effect is offered."""
        return self._variables_with(1)

    @cached_property
    def squares(self) -> Bools:
        """Whether each variable's square is offered."""
        return self._variables_with(2)

    def _pattern_of(self, term: Term) -> Pattern:
        return tuple(sorted((int(self.classes[j]), term.count(j)) for j in set(term)))

    def __contains__(self, term: Term) -> bool:
        return self._pattern_of(term) in self.patterns

    def terms(self, lowest_order: int = 1) -> Iterator[Term]:
        """Every term from an order upwards, lower orders first. Check `counts` before listing them."""
        for pattern in sorted(self.patterns, key=lambda pattern: (_order(pattern), pattern)):
            if _order(pattern) >= lowest_order:
                yield from self._instances(list(Counter(pattern).items()), ())

    def _instances(self, slots: list[tuple[tuple[int, int], int]], chosen: Term) -> Iterator[Term]:
        if not slots:
            yield tuple(sorted(chosen))
            return
        (group, power), k = slots[0]
        for more in itertools.combinations([j for j in self._members[group] if j not in chosen], k):
            yield from self._instances(slots[1:], chosen + more * power)

    # Pairs, many at a time

    @cached_property
    def _partners(self) -> dict[int, set[int]]:
        """For each class, the classes that it is crossed with."""
        partners: dict[int, set[int]] = {}
        for pattern in self.patterns:
            if len(pattern) == 2 == _order(pattern):
                (a, _), (b, _) = pattern
                partners.setdefault(a, set()).add(b)
                partners.setdefault(b, set()).add(a)
        return partners

    @cached_property
    def _pair_codes(self) -> Ints:
        width = len(self._class_sizes)
        return np.array(
            [a * width + b for a, others in self._partners.items() for b in others], dtype=np.intp
        )

    @cached_property
    def is_complete(self) -> bool:
        """Whether every two variables are crossed."""
        p = len(self.classes)
        return self.counts[2] - int(self.squares.sum()) == p * (p - 1) // 2

    def offers_pairs(self, left: Ints, right: Ints) -> Bools:
        """Whether each variable of `left` is crossed with each of `right`, or with itself as a square."""
        if self.is_complete:
            offered = np.ones((len(left), len(right)), dtype=bool)
        else:
            rows, row_of = np.unique(self.classes[left], return_inverse=True)
            columns, column_of = np.unique(self.classes[right], return_inverse=True)
            table = np.isin(rows[:, None] * len(self._class_sizes) + columns, self._pair_codes)
            offered = table[:, column_of][row_of]
        if len(right):  # `right` is sorted
            at = np.minimum(np.searchsorted(right, left), len(right) - 1)
            same = right[at] == left
            offered[same, at[same]] = self.squares[left[same]]
        return offered

    @cached_property
    def hubs(self) -> Ints:
        """Few variables among which every product of two has a parent: the exposure of `exposure * (.)`."""
        spokes: set[int] = set()
        for group in sorted(self._partners, key=lambda group: -self._class_sizes[group]):
            if group not in self._partners[group] and spokes.isdisjoint(self._partners[group]):
                spokes.add(group)
        return np.flatnonzero(np.isin(self.classes, list(self._partners.keys() - spokes)))

    # What a model admits

    def pairs_admitted(self, model: TermSet, hierarchy: Hierarchy) -> tuple[Ints, Ints]:
        """Sorted variables `left` and `right`, such that the model admits the offered pairs across them."""
        if hierarchy == "none":
            return np.union1d(self.hubs, np.flatnonzero(self.squares)), np.arange(len(self.classes))
        active = main_variables(model)
        return active, active if hierarchy == "strong" else np.arange(len(self.classes))

    def higher_admitted(self, model: TermSet, hierarchy: Hierarchy, among: Iterable[int] = ()) -> list[Term]:
        """The offered terms of order three or more that the model admits, if given with variables `among`."""
        if self.order < 3:
            return []
        if hierarchy == "none":
            return list(self.terms(3))
        inside = {j for term in model for j in term}
        variables = list(among) or (inside if hierarchy == "strong" else range(len(self.classes)))
        grown = {tuple(sorted((*term, j))) for term in model if 1 < len(term) < self.order for j in variables}
        return sorted(term for term in grown if is_admitted(term, model, hierarchy) and term in self)

    def admitted(self, model: TermSet, hierarchy: Hierarchy) -> list[Term]:
        """The offered products that the model admits, its own included. Check `count_admitted` first."""
        if hierarchy == "none":
            return list(in_order(self.terms(2)))
        left, right = self.pairs_admitted(model, hierarchy)
        rows, columns = np.nonzero(self.offers_pairs(left, right))
        ends = left[rows], right[columns]
        pairs = set(zip(np.minimum(*ends).tolist(), np.maximum(*ends).tolist()))
        return sorted(pairs) + self.higher_admitted(model, hierarchy)

    def count_admitted(self, model: TermSet, hierarchy: Hierarchy) -> int:
        """The length of `admitted`, without the list."""
        if hierarchy == "none" or not self.n_products:
            return self.n_products
        active = [self._class_list[term[0]] for term in model if len(term) == 1]
        count = self._count_pairs(tuple(sorted(active)), hierarchy)
        if self.order > 2 and len(active) < len(model):
            inside = {j for term in model for j in term}
            count += len(self.higher_admitted(model, hierarchy, inside))
            if hierarchy == "weak":  # a child with a variable from outside the model has one parent in it
                outside = Counter(dict(enumerate(self._class_sizes))) - Counter(self.classes[list(inside)])
                for pattern in (self._pattern_of(term) for term in model if len(term) > 1):
                    grown = {group: tuple(sorted((*pattern, (group, 1)))) for group in outside}
                    count += sum(outside[group] for group in outside if grown[group] in self.patterns)
        return count

    @cached_property
    def _class_list(self) -> list[int]:
        return self.classes.tolist()

    @cached_property
    def _pair_counts(self) -> dict[tuple[tuple[int, ...], Hierarchy], int]:
        return {}

    def _count_pairs(self, active: tuple[int, ...], hierarchy: Hierarchy) -> int:
        if (active, hierarchy) not in self._pair_counts:
            inside, ends, squares = Counter(active), 0, 0
            for group, k in inside.items():
                squares += k * (((group, 2),) in self.patterns)
                for other in self._partners.get(group, ()):
                    ends += k * (inside[other] - (other == group))
                    if hierarchy == "weak":
                        ends += 2 * k * (self._class_sizes[other] - inside[other])
            self._pair_counts[active, hierarchy] = ends // 2 + squares
        return self._pair_counts[active, hierarchy]

    def children(self, term: Term) -> list[Term]:
        """The offered terms one order higher."""
        grown = (tuple(sorted((*term, j))) for j in range(len(self.classes)))
        return list(in_order(child for child in grown if child in self))

    # Other graphs from this one

    def including(self, patterns: Iterable[Pattern]) -> "TermGraph":
        return TermGraph(self.classes, self.patterns.union(patterns))

    def closed(self, hierarchy: Hierarchy) -> "TermGraph":
        """This graph with the parents without which some of its terms could never enter."""
        patterns = set(self.patterns)
        for order in range(self.order, 1, -1) if hierarchy != "none" else ():
            needs = [_parent_patterns(pattern) for pattern in patterns if _order(pattern) == order]
            patterns.update(*[need for need in needs if hierarchy == "strong" or patterns.isdisjoint(need)])
        return self if patterns == self.patterns else TermGraph(self.classes, frozenset(patterns))

    def restricted(self, kinds: Ints, allows: Callable[[Pattern], bool]) -> "TermGraph":
        """The terms that `allows` accepts when told the (kind, power) of each of their variables."""
        width = int(kinds.max(initial=0)) + 1
        codes, classes = np.unique(self.classes * width + kinds, return_inverse=True)
        parts: dict[int, list[int]] = {}
        for part, code in enumerate(codes.tolist()):
            parts.setdefault(code // width, []).append(part)
        kind, sizes, patterns = (codes % width).tolist(), np.bincount(classes).tolist(), set()
        for pattern in self.patterns:
            choices = [
                itertools.combinations_with_replacement([(part, power) for part in parts[group]], k)
                for (group, power), k in Counter(pattern).items()
            ]
            for choice in itertools.product(*choices):
                finer = sorted(itertools.chain(*choice))
                exists = all(k <= sizes[part] for part, k in Counter(part for part, _ in finer).items())
                if exists and allows(tuple((kind[part], power) for part, power in finer)):
                    patterns.add(tuple(finer))
        return TermGraph(classes, frozenset(patterns))
