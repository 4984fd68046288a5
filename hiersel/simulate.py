"""Data with a known answer: Turlach's example, and the quadratic model with any effects."""

import re
from collections.abc import Mapping
from itertools import pairwise
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

from hiersel.arrays import Floats
from hiersel.errors import HierselError, check_choice
from hiersel.formula.spelling import spell_term
from hiersel.terms.marginality import Term, in_order, with_ancestors

__all__ = ["Simulation", "quadratic", "turlach"]

MAX_CELLS = 2 * 10**9
MAX_MEAN_COUNT = 1e15

_NOTE = MappingProxyType(
    {"x1": 2, "x3": 2, "x5": 2, "x7": 2, "x9": 2, "x1:x3": 1.5, "x1:x7": 1.7, "x5:x7": 1.9, "x7:x9": 2.1}
)
_FACTOR = re.compile(r"x([1-9]\d*)|I\(x([1-9]\d*)(?:\^|\*\*)([23])\)")


class Simulation(NamedTuple):
    """Simulated `data`, and the `truth`: its terms with their parents, as `fit.terms` would list them."""

    data: pd.DataFrame
    truth: list[str]


def turlach(n: int = 1000, p: int = 10, *, c: float = 0.5, sigma: float = 0.1, seed: int = 0) -> Simulation:
    """Turlach's example: y = (x1 − c)² + x2 + x3 + x4 + x5 + noise, with predictors uniform on [0, 1].

    At c = 0.5 the response is uncorrelated with x1, so a method that first chooses main effects misses it.

    Parameters
    ----------
    n, p : int
        The numbers of rows and of predictors, of which the first five matter.
    c : float
        Where the parabola in x1 turns.
    sigma : float
        The standard deviation of the normal noise.
    seed : int
        The same seed gives the same data.

    Returns
    -------
    data : DataFrame
        The columns x1 to xp, and y.
    truth : list of str
        The true terms with their parents.

    Examples
    --------
    >>> data, truth = turlach(200)
    >>> data.shape, truth
    ((200, 11), ['x1', 'x2', 'x3', 'x4', 'x5', 'I(x1^2)'])
    """
    effects = {"I(x1^2)": 1, "x1": -2 * c, "x2": 1, "x3": 1, "x4": 1, "x5": 1}
    return quadratic(n, p, effects, predictors="uniform", sigma=sigma, intercept=c**2, seed=seed)


def quadratic(
    n: int,
    p: int,
    effects: Mapping[str, float] = _NOTE,
    *,
    predictors: str = "normal",
    rho: float = 0.0,
    sigma: float = 1.0,
    intercept: float = 0.0,
    family: str = "gaussian",
    seed: int = 0,
) -> Simulation:
    """A response whose linear predictor is a sum of main effects, products and squares of x1 to xp.

    Parameters
    ----------
    n, p : int
        The numbers of rows and of predictors.
    effects : dict
        The coefficient of each term, on the predictors' own scale, such as
        ``{"x1": 2, "x1:x3": 1.5, "I(x2^2)": 1}``. The default is Hao and Zhang's model,
        2(x1 + x3 + x5 + x7 + x9) + 1.5 x1 x3 + 1.7 x1 x7 + 1.9 x5 x7 + 2.1 x7 x9. ``{}`` gives pure noise.
    predictors : {"normal", "uniform", "lognormal", "genotype"}
        Standard normal; uniform on [0, 1]; the exponential of a standard normal; or 0, 1 or 2 copies of an
        allele whose frequency is drawn between 0.1 and 0.5.
    rho : float
        Normal predictors j and k have correlation rho^|j − k|. The other kinds are rising functions of
        such normals, and so a little less correlated.
    sigma : float
        The standard deviation of the noise, for the Gaussian family.
    intercept : float
        Added to the linear predictor.
    family : {"gaussian", "binomial", "poisson", "cox"}
        The link is the identity, the logit or the log. For "cox" the linear predictor is the log hazard of
        an exponential time, and an independent exponential time censors a quarter to a half of the rows.
    seed : int
        The same seed gives the same data.

    Returns
    -------
    data : DataFrame
        The columns x1 to xp, and y; for "cox", time and event in place of y.
    truth : list of str
        The terms with a coefficient other than zero, and their parents.

    Examples
    --------
    >>> data, truth = quadratic(100, 20, {"x1": 2, "x1:x3": 1.5, "I(x2^2)": 1}, rho=0.5)
    >>> truth
    ['x1', 'x2', 'x3', 'x1:x3', 'I(x2^2)']
    """
    check_choice("predictors", predictors, ("normal", "uniform", "lognormal", "genotype"))
    check_choice("family", family, ("gaussian", "binomial", "poisson", "cox"))
    if not all(isinstance(size, int | np.integer) and size > 0 for size in (n, p)):
        raise HierselError(f"n and p must be positive whole numbers, not {n!r} and {p!r}.")
    if int(n) * int(p) > MAX_CELLS:
        raise HierselError(f"n·p is {int(n) * int(p):,}, and the limit is {MAX_CELLS:,}. Simulate less.")
    if not (-1 < rho < 1 and sigma >= 0):
        raise HierselError(f"rho must lie between -1 and 1 and sigma be 0 or more, not {rho} and {sigma}.")
    coefficients = [(_read_term(name, p), size) for name, size in effects.items()]

    rng = np.random.default_rng(seed)
    outcome = ["time", "event"] if family == "cox" else ["y"]
    block = np.empty((p + len(outcome), n))  # a row for each column is how pandas stores a frame
    X = block[:p]
    _draw_predictors(X, predictors, rho, rng)
    eta = np.full(n, float(intercept))
    for term, size in coefficients:
        eta += size * X[list(term)].prod(axis=0)
    block[p:] = _draw_outcome(eta, family, sigma, rng)

    names = [f"x{j}" for j in range(1, p + 1)]
    truth = in_order(with_ancestors(term for term, size in coefficients if size))
    data = pd.DataFrame(block.T, columns=names + outcome, copy=False)
    return Simulation(data, [spell_term(term, names) for term in truth])


def _read_term(name: str, p: int) -> Term:
    term: list[int] = []
    for factor in str(name).replace(" ", "").split(":"):
        if not (match := _FACTOR.fullmatch(factor)):
            raise HierselError(f"The effect {name!r} is not a term. Write it as 'x1', 'x1:x3' or 'I(x2^2)'.")
        term += [int(match[1] or match[2]) - 1] * int(match[3] or 1)
    if max(term) >= p:
        raise HierselError(f"The effect {name!r} needs x{max(term) + 1}, but p is {p}. Raise p.")
    return tuple(sorted(term))


def _draw_predictors(X: Floats, kind: str, rho: float, rng: np.random.Generator) -> None:
    """Fill X, a predictor to a row, in place: a wide table must not be held twice."""
    rng.standard_normal(out=X)
    if rho:
        X[1:] *= np.sqrt(1 - rho**2)
        for before, row in pairwise(X):
            row += rho * before
    if kind == "uniform":
        ndtr(X, out=X)
    elif kind == "lognormal":
        np.exp(X, out=X)
    elif kind == "genotype":  # Hardy-Weinberg proportions
        frequency = rng.uniform(0.1, 0.5, (len(X), 1))
        one, two = ndtri((1 - frequency) ** 2), ndtri(1 - frequency**2)
        np.add(one < X, two < X, out=X, dtype=float)


def _draw_outcome(eta: Floats, family: str, sigma: float, rng: np.random.Generator) -> Floats:
    n = len(eta)
    if family == "gaussian":
        return eta + sigma * rng.standard_normal(n)
    if family == "binomial":
        return (rng.random(n) < expit(eta)).astype(float)
    if np.abs(eta).max() > 700 or (family == "poisson" and eta.max() > np.log(MAX_MEAN_COUNT)):
        raise HierselError(
            f"The linear predictor reaches {np.abs(eta).max():.0f}, too much for a log link. "
            "Use smaller effects."
        )
    if family == "poisson":
        return rng.poisson(np.exp(eta)).astype(float)
    time = rng.exponential(np.exp(-eta))
    censoring = rng.exponential(3 * np.median(time), n)
    return np.array([np.minimum(time, censoring), time <= censoring])
