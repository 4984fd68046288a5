"""The terms that the data can support: no constants, duplicates, or squares and rare cases of two values."""

from dataclasses import dataclass

import numpy as np

from hiersel.arrays import Bools, Ints, pieces
from hiersel.columns.design import Design
from hiersel.columns.storage import Columns
from hiersel.terms.graph import Pattern, TermGraph

_NUMBER, _NO_SQUARE, _ALONE, _UNUSABLE = range(4)


@dataclass(frozen=True, eq=False)
class Usable:
    """The graph that is searched, and the variables that lost terms or, if `rare`, columns of their products.

    `duplicates` maps each to its first.
    """

    graph: TermGraph
    constant: list[int]
    duplicates: dict[int, int]
    rare: list[int]


def usable_terms(design: Design, graph: TermGraph) -> Usable:
    columns = design.columns
    constant = np.flatnonzero(columns.ranks == 0).tolist()
    two_valued = _has_two_values(columns)
    rare = [j for j, levels in design.pooled.items() if levels.min() == levels.max()] + _with_rare_value(
        design, two_valued
    )
    kinds = np.where(columns.is_plain & ~two_valued, _NUMBER, _NO_SQUARE)
    kinds[rare] = _ALONE
    duplicates = _duplicates(design, graph)
    kinds[[*constant, *duplicates]] = _UNUSABLE
    crossed = {group for pattern in graph.patterns if len(pattern) > 1 for group, _ in pattern}
    rare = sorted(j for j in {*rare, *design.pooled} if graph.classes[j] in crossed and kinds[j] != _UNUSABLE)
    return Usable(graph.restricted(kinds, _allows) if kinds.any() else graph, constant, duplicates, rare)


def _allows(pattern: Pattern) -> bool:
    return all(
        kind == _NUMBER or (power == 1 and (kind == _NO_SQUARE or (kind == _ALONE and len(pattern) == 1)))
        for kind, power in pattern
    )


def _has_two_values(columns: Columns) -> Bools:
    """Most columns show a third value in their first rows, so few are read in full."""
    suspects: Ints = np.flatnonzero(columns.is_plain)
    for rows in (4, 32, columns.n):
        kept = [suspects[:0]]
        for piece in pieces(len(suspects), rows):
            values = columns.read(columns.starts[suspects[piece]], slice(rows)).T.copy()
            ends = (values == values.min(axis=0)) | (values == values.max(axis=0))
            kept.append(suspects[piece][ends.all(axis=0)])
        suspects = np.concatenate(kept)
    found = np.zeros(len(columns.ranks), dtype=bool)
    found[suspects] = True
    return found


def _with_rare_value(design: Design, two_valued: Bools) -> list[int]:
    """Two values are two levels, and a product needs both."""
    found, variables = [], np.flatnonzero(two_valued & (design.columns.ranks > 0))
    for piece in pieces(len(variables), design.n):
        high = (design.columns.read(design.columns.starts[variables[piece]]) > 0) @ design.repeats
        is_rare = design.is_rare(np.array([high, design.repeats.sum() - high])).any(axis=0)
        found += variables[piece][is_rare].tolist()
    return found


def _duplicates(design: Design, graph: TermGraph) -> dict[int, int]:
    """Variables that span the same columns as an earlier or a forced one, and add no term of their own.

    Equal spans project any vector to the same length, so sorting by that length puts them side by side.
    """
    columns = design.columns
    lengths = columns.strengths(columns.share * np.random.default_rng(0).standard_normal(columns.n))
    order = np.flatnonzero(columns.ranks > 0)
    order = order[np.argsort(lengths[order])]
    close = np.diff(lengths[order]) < 1e-11
    duplicates: dict[int, int] = {}
    if not close.any():
        return duplicates
    edges = np.flatnonzero(np.diff(close, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in edges.tolist():
        firsts: list[int] = []
        for j in sorted(order[start : stop + 1].tolist(), key=lambda j: ((j,) not in design.forced, j)):
            twin = next(
                (k for k in firsts if design.have_same_span((j,), (k,)) and _covers(graph, k, j)), None
            )
            if twin is None or (j,) in design.forced:
                firsts.append(j)
            else:
                duplicates[j] = twin
    return dict(sorted(duplicates.items()))


def _covers(graph: TermGraph, first: int, other: int) -> bool:
    """Whether the formula offers for `first` whatever it offers for `other`."""
    a, b = graph.classes[first], graph.classes[other]
    return a == b or all(
        tuple(sorted((a if group == b else group, power) for group, power in pattern)) in graph.patterns
        for pattern in graph.patterns
        if a not in dict(pattern)
    )
