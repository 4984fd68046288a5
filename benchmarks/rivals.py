"""hiersel beside uniPairs, each at its defaults: time, recovery and prediction.

Name tables to run only those.
"""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import hiersel
from benchmarks.harness import QUICK, has_peer, show_tables, time_peer
from benchmarks.products import real_tables
from benchmarks.scenarios import EXAMPLE_1, NOTE, correlated

DRAWS, SPLITS = (3, 2) if QUICK else (10, 5)
Rows = Iterator[dict[str, Any]]


class Outcome(NamedTuple):
    seconds: float
    pairs: set[str] | None
    error: float
    """The mean squared error on the held-out rows."""


def _outcomes(X: np.ndarray, y: np.ndarray, train: int) -> Iterator[tuple[str, Outcome]]:
    """Each method's, from a fit to the first rows. `shrink` selects no pairs."""
    data = pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(X.shape[1])]).assign(y=y)
    for method in (hiersel.forward, hiersel.lasso, hiersel.shrink):
        start = time.process_time()
        fit = method("y ~ .^2", data[:train], progress=False)
        seconds = time.process_time() - start
        pairs = None if method is hiersel.shrink else {term for term in fit.terms if ":" in term}
        yield method.__name__, Outcome(seconds, pairs, np.mean((y[train:] - fit.predict(data[train:])) ** 2))
    if has_peer("uniPairs") and "pairs" in (peer := time_peer("uniPairs_pairs", X, y, train=train)):
        pairs = {f"x{min(pair)}:x{max(pair)}" for pair in peer["pairs"]}
        yield "uniPairs", Outcome(peer["seconds"], pairs, np.mean((y - peer["predicted"])[train:] ** 2))


def simulated() -> Rows:
    """Quadratic truths with σ = 2. The error is the RMSE on 2,000 new rows, over σ"""
    unheralded = {"x1": 2.0, "x6": 2.0, "x11:x21": 2.0, "x31:x41": 2.0}
    truths = {"4 products": (200, 50, NOTE), "10 products": (500, 100, EXAMPLE_1)}
    truths["2 products without main effects"] = (300, 50, unheralded)
    for name, (n, p, effects) in truths.items():
        true, rows = {term for term in effects if ":" in term}, []
        for seed in range(DRAWS):
            values = correlated(n + 2000, p, effects, 2, seed).data.to_numpy()
            for method, (seconds, pairs, error) in _outcomes(values[:, :-1], values[:, -1], n):
                rows.append({"method": method, "seconds": seconds, "error": error**0.5 / 2})
                if pairs is not None:
                    rows[-1] |= {"found": len(pairs & true) / len(true), "false": len(pairs - true)}
        for method, part in pd.DataFrame(rows).groupby("method", sort=False):
            means = {**part.mean(numeric_only=True), "seconds": part["seconds"].median()}
            yield {"truth": name, "n×p": f"{n}×{p}", "method": method, "draws": len(part), **means}


def real() -> Rows:
    """Six real tables: the mean squared error on a held-out third, over that of a linear model"""
    for name, (X, y) in real_tables().items():
        errors, train = [], 2 * len(y) // 3
        for seed in range(SPLITS):
            order = np.random.default_rng(seed).permutation(len(y))
            A, b = np.column_stack([np.ones(len(y)), X])[order], y[order]
            linear = np.mean((b - A @ np.linalg.lstsq(A[:train], b[:train])[0])[train:] ** 2)
            errors.append({"linear": linear} | {k: v.error for k, v in _outcomes(X[order], b, train)})
        means = pd.DataFrame(errors).mean(skipna=False)
        yield {"table": name, "splits": SPLITS, **(means.drop("linear") / means["linear"])}


if __name__ == "__main__":
    show_tables(simulated, real)
