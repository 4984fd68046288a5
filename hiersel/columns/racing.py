"""The heats of a long scan: which rows the 8-bit pass reads, and how many pairs go on to be scored exactly.

Scores are in standard errors here. Under noise alone they are about normal.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from hiersel.arrays import Floats

PAIRS_PER_FINALIST = 4000
"""One pair costs as much to score exactly as about 200 do in a heat."""
LEAST_FINALISTS, MOST_FINALISTS = 12, 2**18
"""For each winner, and in all."""
MARGIN = 4.0
"""The last winner leads the last finalist by so many standard deviations of a heat's error."""
ROUNDING, MOST_ERROR = 0.08, 0.3
"""That standard deviation from rounding alone, and its limit."""


class Heat(NamedTuple):
    """A stand-in for the gradient, which is zero on the rows that are not read."""

    g: Floats
    finalists: int


def plan_heat(g: Floats, pairs: int, winners: int, rows: int | None) -> Heat:
    """A heat that loses no winner, or else the best one on so many rows."""
    share = min((rows or len(g)) / len(g), 1)
    finalists = max(min(int(pairs * share / PAIRS_PER_FINALIST), MOST_FINALISTS), LEAST_FINALISTS * winners)
    lead = _score_of_rank(winners, pairs) - _score_of_rank(finalists, pairs)
    even = _thinned(g, max(min(lead / MARGIN, MOST_ERROR) ** 2 - ROUNDING**2, 0))
    return Heat(even if rows is None or np.count_nonzero(even) <= rows else _extremes(g, rows), finalists)


def strength_caught(g: Floats, pairs: int, winners: int, rows: int) -> float:
    """The t statistic on all rows of a pair that nine in ten heats on so many rows would pass on."""
    heat = plan_heat(g, pairs, winners, rows)
    kept = float(heat.g @ g / (np.linalg.norm(heat.g) * np.linalg.norm(g)))
    score = (_score_of_rank(heat.finalists, pairs) + ndtri(0.9)) / kept
    return score / math.sqrt(1 - score**2 / len(g)) if score**2 < len(g) else math.inf


def _score_of_rank(rank: int, pairs: int) -> float:
    return -float(ndtri(min(rank / pairs, 1) / 2))


def _thinned(g: Floats, variance: float) -> Floats:
    """g with each value below some size rounded at random to zero or to that size, without bias.

    The size is the largest that adds no more than this variance to a score.
    """
    sizes = np.sort(np.abs(g))
    squares = np.cumsum(sizes * sizes)
    added = sizes * np.cumsum(sizes) - squares  # Σ |g|·(size − |g|), over the smaller values
    size = sizes[max(int(np.sum(added <= variance * squares[-1])) - 1, 0)]
    is_raised = np.random.default_rng(1).random(len(g)) * size < np.abs(g)
    return np.where(np.abs(g) < size, np.sign(g) * size * is_raised, g)


def _extremes(g: Floats, rows: int) -> Floats:
    """g on the rows of its highest and lowest values, which say the most: a tenth hold 44% of a normal's.

    It is centred again, or every pair of correlated variables would score.
    """
    shuffled = np.random.default_rng(1).permutation(len(g))  # ties must not go by the order of the file
    order = shuffled[np.argsort(g[shuffled], kind="stable")]
    chosen, part = np.concatenate([order[: rows // 2], order[-(rows - rows // 2) :]]), np.zeros(len(g))
    part[chosen] = g[chosen] - g[chosen].mean()
    return part
