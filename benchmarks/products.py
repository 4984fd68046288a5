"""How often a product is selected when the truth is additive but curved, and a planted one is found.

Name tables to run only those.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.datasets
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.preprocessing import SplineTransformer

import hiersel
from benchmarks.harness import QUICK, has_peer, show_tables, time_peer

DRAWS, PEER_DRAWS, PEER_SECONDS = 60, 6 if QUICK else 12, 10
PEERS = ("RAMP", "glinternet", "uniPairs")
PLANTED = 8
"""The standard errors of a planted product, counting only the part that additive splines cannot fit."""

Pairs = set[tuple[int, ...]]
Rows = Iterator[dict[str, Any]]


class Draw(NamedTuple):
    """`y` is additive in the columns of `X`. `planted` is that with the product of a `pair` added."""

    X: np.ndarray
    y: np.ndarray
    planted: np.ndarray
    pair: tuple[int, ...]


def _additive_fit(X: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Least squares on a cubic spline in each column, with a knot at each of its terciles."""
    blocks = [np.ones((len(X), 1))]
    for x in X.T:
        knots = np.unique(np.quantile(x, np.linspace(0, 1, 4)))[:, None]
        blocks.append(SplineTransformer(knots=knots).fit_transform(x[:, None]))
    basis = np.hstack(blocks)
    return basis @ np.linalg.lstsq(basis, values, rcond=1e-9)[0]


def _draw(X: np.ndarray, mean: np.ndarray, noise: np.ndarray, pair: Sequence[int]) -> Draw:
    product = (X - X.mean(axis=0))[:, pair].prod(axis=1)
    size = PLANTED * noise.std() / np.linalg.norm(product - _additive_fit(X, product))
    return Draw(X, mean + noise, mean + noise + size * product, tuple(sorted(map(int, pair))))


def _skewed(n: int, p: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Correlated lognormal predictors, and a centred sum of two logs, a tanh and a kink in the first four."""
    Z = rng.standard_normal((n, p))
    for j in range(1, p):
        Z[:, j] = 0.6 * Z[:, j - 1] + 0.8 * Z[:, j]
    X = np.exp(Z * rng.choice([0.6, 1]))
    eta = np.log(X[:, 0]) + np.tanh(2 * X[:, 1] - 2) + 0.8 * np.minimum(X[:, 2], 1.5) + np.log(X[:, 3]) / 2
    return X, eta - eta.mean()


def _simulated(n: int, seed: int) -> Draw:
    rng = np.random.default_rng([n, seed])
    return _draw(*_skewed(n, 8, rng), rng.standard_normal(n), rng.permutation(4)[:2].tolist())


@cache
def real_tables() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The predictors and a response of each. Of fair there are 2,000 rows."""
    cancer, wine = load_breast_cancer().data, load_wine().data
    star, votes, affairs = (
        getattr(statsmodels.datasets, name).load_pandas() for name in ("star98", "anes96", "fair")
    )
    some = np.random.default_rng(0).permutation(len(affairs.endog))[:2000]
    tables = [
        load_diabetes(return_X_y=True, scaled=False),
        (cancer[:, :10], cancer[:, 20]),
        (wine[:, 1:], wine[:, 0]),
        (star.exog.iloc[:, :12], star.endog.iloc[:, 0] / star.endog.sum(axis=1)),
        (votes.exog, votes.endog),
        (affairs.exog.iloc[some], affairs.endog.iloc[some]),
    ]
    names = "diabetes", "breast cancer", "wine", "star98", "anes96", "fair"
    return {name: (np.asarray(X, float), np.asarray(y, float)) for name, (X, y) in zip(names, tables)}


def _real(seed: int) -> Draw:
    """A table's additive fit, and its residuals with random signs: these keep their tails and unevenness."""
    (X, y), rng = list(real_tables().values())[seed % len(real_tables())], np.random.default_rng(seed)
    mean = _additive_fit(X, y)
    strongest = np.argsort(-np.abs(np.corrcoef(X.T, y)[-1, :-1]))[:5]
    return _draw(X, mean, (y - mean) * rng.choice([-1, 1], len(y)), rng.permutation(strongest)[:2].tolist())


def _ours(method: Callable[..., hiersel.Fit], X: np.ndarray, y: np.ndarray) -> Pairs:
    fit = method("y ~ .^2", pd.DataFrame(X).add_prefix("x").assign(y=y), progress=False)
    return {tuple(int(name[1:]) for name in term.split(":")) for term in fit.terms if ":" in term}


def _theirs(package: str, X: np.ndarray, y: np.ndarray) -> Pairs | None:
    """None if the package failed or ran out of time."""
    pairs = time_peer(f"{package}_pairs", X, y, PEER_SECONDS).get("pairs")
    return None if pairs is None else {(min(a, b) - 1, max(a, b) - 1) for a, b in pairs if a != b}


def _rates(draw: Callable[[int], Draw]) -> Rows:
    methods: dict[str, tuple[Callable[..., Pairs | None], int]] = {
        "forward": (partial(_ours, hiersel.forward), DRAWS),
        "lasso": (partial(_ours, hiersel.lasso), DRAWS),
    }
    methods |= {name: (partial(_theirs, name), PEER_DRAWS) for name in PEERS if has_peer(name)}
    for name, (select, draws) in methods.items():
        outcomes = []
        for X, y, planted, pair in map(draw, range(draws)):
            if (false := select(X, y)) is not None and (found := select(X, planted)) is not None:
                outcomes.append((bool(false), pair in found, found == {pair}))
        shares = pd.DataFrame(outcomes, columns=["false", "found", "found alone"], dtype=float).mean()
        yield {"method": name, "draws": len(outcomes), **shares}


def simulated() -> Rows:
    """Eight correlated lognormal predictors, 500 rows"""
    return _rates(partial(_simulated, 500))


def real() -> Rows:
    """The predictors of six real tables, in turn"""
    return _rates(_real)


if __name__ == "__main__":
    show_tables(simulated, real)
