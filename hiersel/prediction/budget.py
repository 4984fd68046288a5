"""Which curves and products a shrunken model keeps, when there is no room for them all.

To keep those that fit best would keep noise, and the marginal likelihood would then take it for signal. So
they are kept by the strength of their parents, after the few that a forward search can vouch for.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from hiersel.arrays import Floats
from hiersel.data.sample import Sample
from hiersel.prediction.model import ShrunkenCoding, Standard, is_seen
from hiersel.prediction.policy import Shrinkage
from hiersel.terms.marginality import Curve, Term, variables_in

MAX_LISTED = 12_000
NEWTON_PASSES = 6


@dataclass(frozen=True)
class Choice:
    """`curves` are variables, and `bent` some of the `products`. `left_out` counts products and curves."""

    curves: list[int]
    products: list[Term]
    bent: frozenset[Term]
    left_out: int


def room_for(sample: Sample, lines: int, policy: Shrinkage) -> int:
    """How many columns there may be besides the main effects'."""
    n, family = len(sample), sample.family
    passes = family.predictors * (1 if family.is_quadratic and family.groups is None else NEWTON_PASSES)
    tall = min(policy.most_columns, (policy.gram_work / passes / n) ** 0.5)
    wide = min(policy.factor_work / family.predictors / n**2, MAX_LISTED)
    return int(max(max(tall, wide) - lines, min(policy.least_columns, tall / 2)))


def choose(
    sample: Sample,
    coding: ShrunkenCoding,
    standard: Standard,
    curved: Collection[int],
    leads: Collection[Term],
    policy: Shrinkage,
) -> Choice:
    """Fill the room with the forced terms and the `leads`, and then with the strongest variables' terms.

    A number that is not `curved` may still have a square.
    """
    specification, graph = sample.specification, sample.specification.graph
    first = {t for t in (*specification.forced, *leads) if all(j in coding.variables for j in t)}
    strengths = _strengths(sample, coding, standard)
    strengths[variables_in(first)] += strengths.max(initial=0) + 1
    if 0 < len(graph.hubs) < len(coding.variables) / 2:  # the exposure of `exposure * (.)`
        strengths[graph.hubs] += strengths.max(initial=0) + 1
    ranks = np.argsort(np.argsort(-strengths, kind="stable"))
    among, listed = len(ranks), graph
    while listed.n_products > MAX_LISTED:
        among = int(among * max(0.9 * MAX_LISTED / listed.n_products, 0.01) ** (1 / graph.order))
        listed = graph.restricted((ranks >= among) * 1, lambda parts: not any(kind for kind, _ in parts))

    def is_usable(term: Term) -> bool:
        if len(term) == 2 and term[0] == term[1] and term[0] in curved:
            return False  # its curve has the square
        return all(j in coding.variables and (term.count(j) == 1 or j in powered) for j in term)

    powered = {j for j in variables_in(first) + np.flatnonzero(ranks < among).tolist() if j in coding.ranges}
    powered = {j for j in powered if coding.variables[j].is_number and has_three_values(coding, standard, j)}
    own = {term for term in first if len(term) > 1 and not isinstance(term, Curve)}
    products = set(filter(is_usable, listed.terms(2))) | {
        term for term in own if term in specification.forced or is_usable(term)
    }
    rank, width = ranks.tolist(), {j: coding.bases[j,].rank for j in coding.variables}
    # Each offer is its turn, its kind, its term and its columns.
    offers: list[tuple[float, str, Term, int]] = [
        (-1 if Curve(j) in first else rank[j] / 2, "curve", (j,), policy.finest_curve) for j in curved
    ]
    for term in products:
        weakest = max(rank[j] for j in term)
        turn = -1 if term in first else weakest * (len(term) - 1)
        offers.append((turn, "product", term, math.prod(width[j] for j in term)))
        if policy.bends and len(set(term)) == 2 == len(term):
            columns = sum(width[b] for a, b in (term, term[::-1]) if a in curved)
            offers += [(3 * weakest + 1, "with bends", term, columns)] * (columns > 0)
    room = room_for(sample, int(coding.starts[-1]), policy)
    kept: dict[str, set[Term]] = {"curve": set(), "product": set(), "with bends": set()}
    for turn, kind, term, columns in sorted(offers):
        is_forced = turn < 0 and (Curve(term[0]) if kind == "curve" else term) in specification.forced
        if (columns <= room or is_forced) and (kind != "with bends" or term in kept["product"]):
            kept[kind].add(term)
            room -= columns
    left_out = graph.n_products - listed.n_products + len(products) - len(kept["product"])
    return Choice(
        sorted(j for (j,) in kept["curve"]),
        sorted(kept["product"]),
        frozenset(kept["with bends"]),
        left_out + len(curved) - len(kept["curve"]),
    )


def has_three_values(coding: ShrunkenCoding, standard: Standard, j: int) -> bool:
    z, (low, high) = standard[j][0], coding.ranges[j][:, 0]
    return bool(np.any((z > low) & (z < high) & is_seen(standard, j)))


def _strengths(sample: Sample, coding: ShrunkenCoding, standard: Standard) -> Floats:
    """The size of each variable's score at the empty model."""
    family = sample.family
    eta = np.zeros((family.predictors, len(sample)))
    g = np.atleast_2d(family.slopes(eta if family.has_parts else eta[0] + family.start())[0])
    strengths = np.zeros(len(sample.specification.sources))
    for j in coding.variables:
        strengths[j] = np.linalg.norm(standard[j] @ g.T)
    return strengths
