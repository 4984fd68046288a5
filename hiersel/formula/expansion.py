"""A formula's tree to its term graph, without listing the terms.

Variables that stand in just the same leaves are interchangeable, so R's operators can work on classes of
them. A *shape* is the sorted classes of a term's variables: (0, 0) is any two members of class 0.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hiersel.errors import HierselError
from hiersel.formula.syntax import Atom, Crossing, Leaf, Node, Power, Source, Square, Sum, Syntax
from hiersel.terms.graph import Pattern, TermGraph

MAX_ORDER = 8
MAX_CROSSINGS = 250_000

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Expansion:
    """The variables that some term uses, the terms offered and forced, and the squares asked for by name.

    `automatic` are the squares that come with crossing. `offered` does not hold them.
    """

    sources: list[Source]
    offered: TermGraph
    forced: TermGraph
    squared: list[Source]
    automatic: TermGraph


def expand(formula: Syntax, force: Syntax, dot: Sequence[str], squares: bool) -> Expansion:
    """Expand a formula and its forced terms over one numbering of the variables."""
    algebra = _Algebra(formula.leaves + force.leaves, dot)
    written, forced = algebra.patterns(formula.tree), algebra.patterns(force.tree)
    offered, automatic = written | forced, set[Pattern]()
    if squares:
        crossed = {group for pattern in written if len(pattern) > 1 for group, _ in pattern}
        removed = {group for square, group in algebra.base.items() if (square,) in algebra.subtracted}
        automatic |= {((group, 2),) for group in crossed - removed}

    used = sorted({group for pattern in offered for group, _ in pattern})
    renumber = dict(zip(used, itertools.count()))
    sources = [atom for atom, group in algebra.class_of.items() if group in renumber]
    classes = np.array([renumber[algebra.class_of[atom]] for atom in sources], dtype=np.intp)

    def graph(patterns: set[Pattern]) -> TermGraph:
        return TermGraph(classes, frozenset(tuple((renumber[g], k) for g, k in each) for each in patterns))

    squared = [atom.of for atom in algebra.class_of if isinstance(atom, Square)]
    return Expansion(sources, graph(offered), graph(forced), squared, graph(automatic))  # type: ignore[arg-type]


class _Algebra:
    def __init__(self, leaves: list[Leaf], dot: Sequence[str]) -> None:
        members: dict[Leaf, list[Atom]] = {}
        places: dict[Atom, tuple[object, ...]] = {}
        for number, leaf in enumerate(leaves):
            members[leaf] = [each for atom in leaf.atoms for each in (dot if atom is None else (atom,))]
            here = (number,)
            for atom in dict.fromkeys(members[leaf]):
                if isinstance(atom, Square):  # a square and its variable are each a class of one
                    places[atom.of] = (*places.get(atom.of, ()), atom)
                    places[atom] = (atom, "square")
                else:
                    places[atom] = places.get(atom, ()) + here
        numbers = dict(zip(dict.fromkeys(places.values()), itertools.count()))
        self.class_of = {atom: numbers[place] for atom, place in places.items()}
        self.sizes = Counter(self.class_of.values())
        self.classes_in = {
            leaf: set(map(self.class_of.__getitem__, atoms)) for leaf, atoms in members.items()
        }
        self.base = {
            group: self.class_of[atom.of] for atom, group in self.class_of.items() if isinstance(atom, Square)
        }
        self.subtracted: set[Shape] = set()
        self.work = 0

    def patterns(self, node: Node) -> set[Pattern]:
        """The node's terms, with each `I(a^2)` counted as two more of `a`."""
        patterns = set()
        for shape in self._shapes(node):
            raised = Counter(self.base[group] for group in shape if group in self.base)
            plain = [(group, 1) for group in shape if group not in self.base and group not in raised]
            patterns.add(tuple(sorted(plain + [(group, 2 + (group in shape)) for group in raised])))
        return patterns

    def _shapes(self, node: Node) -> set[Shape]:
        match node:
            case Leaf():
                return {(group,) for group in self.classes_in[node]}
            case Sum(parts):
                shapes: set[Shape] = set()
                for added, part in parts:
                    more = self._shapes(part)
                    if added:
                        shapes |= more
                    else:
                        shapes -= more
                        self.subtracted |= more
                return shapes
            case Power(base, exponent):
                shapes = first = self._shapes(base)
                for _ in range(exponent - 1):
                    shapes, before = shapes | self._cross(shapes, first), shapes
                    if shapes == before:
                        break
                return shapes
            case Crossing(sign, left, right):
                a, b = self._shapes(left), self._shapes(right)
                if sign == "/":
                    return a | self._cross(self._all_of(a), b)
                if sign == "in":
                    return self._cross(a, self._all_of(b))
                return self._cross(a, b) | (a | b if sign == "*" else set())

    def _all_of(self, shapes: set[Shape]) -> set[Shape]:
        """The one term that has every variable of these."""
        groups = sorted({group for shape in shapes for group in shape})
        _check_order(sum(self.sizes[group] for group in groups))
        return {tuple(group for group in groups for _ in range(self.sizes[group]))}

    def _cross(self, left: set[Shape], right: set[Shape]) -> set[Shape]:
        self.work += len(left) * len(right)
        if self.work > MAX_CROSSINGS:
            raise HierselError(
                f"The formula crosses {self.work:,} groups of terms that it treats differently, and the "
                f"limit is {MAX_CROSSINGS:,}. Single out fewer terms by name."
            )
        shapes = set()
        for a, b in itertools.product(left, right):
            if set(a).isdisjoint(b):
                shapes.add(tuple(sorted(a + b)))
                continue
            # Two terms may share any number of the members that they take from one class.
            options = [
                [(g,) * k for k in range(max(i, j), min(i + j, self.sizes[g]) + 1)]
                for g, i, j in ((g, a.count(g), b.count(g)) for g in sorted({*a, *b}))
            ]
            shapes.update(sum(choice, ()) for choice in itertools.product(*options))
        _check_order(max(map(len, shapes), default=0))
        return shapes


def _check_order(order: int) -> None:
    if order > MAX_ORDER:
        raise HierselError(
            f"The formula has products of {order:,} variables or more, and the limit is {MAX_ORDER}. "
            "Use a lower power."
        )
