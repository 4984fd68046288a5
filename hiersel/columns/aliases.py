"""Terms whose columns span the same space, as in a fractional factorial."""

from collections.abc import Collection

import numpy as np

from hiersel.columns.design import Design
from hiersel.terms.graph import TermGraph
from hiersel.terms.marginality import Term

MAX_CELLS = 2**20
"""Exact aliases come from designs, which are small. Larger problems are not searched for them."""


def find_aliases(design: Design, graph: TermGraph, terms: Collection[Term]) -> dict[Term, list[Term]]:
    """The offered aliases of those terms that have any. Equal spans project any vector to the same length."""
    if graph.size * design.n > MAX_CELLS:
        return {}
    offered, g = list(graph.terms()), design.share * np.random.default_rng(0).standard_normal(design.n)
    lengths = design.strengths(offered, g - design.share * g.sum())
    found = {}
    for term, length in zip(offered, lengths):
        if length and term in terms:
            alike = [
                offered[i] for i in np.flatnonzero(np.abs(lengths - length) < 1e-10) if offered[i] != term
            ]
            found[term] = [other for other in alike if design.have_same_span(term, other)]
    return {term: aliases for term, aliases in found.items() if aliases}
