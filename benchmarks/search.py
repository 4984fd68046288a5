"""How well forward selection searches small problems and experiments. Name tables to run only those."""

import itertools
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import hadamard

import hiersel
from benchmarks.harness import show
from hiersel import selection
from hiersel.pipeline.tracing import prepare
from hiersel.search.refit import refit
from hiersel.terms.marginality import TermSet, in_order, with_ancestors

PROBLEMS, DRAWS = 500, 20
KINDS = ("experiment", "dense", "sparse", "factors")
EXHAUSTIVE_TERMS = 10
"""Every hierarchical model is fitted if no more terms than this are on offer."""

Rows = Iterator[dict[str, Any]]


def two_level_design(runs: int) -> np.ndarray:
    """Regular if the runs are a power of two, or else Plackett and Burman's for a prime plus one."""
    if runs & (runs - 1) == 0:
        return hadamard(runs)[:, 1:].astype(float)
    squares = {i * i % (runs - 1) for i in range(runs - 1)}
    first = [1.0 if i in squares else -1.0 for i in range(runs - 1)]
    return np.array([*(np.roll(first, i) for i in range(runs - 1)), -np.ones(runs - 1)])


def _problem(kind: str, seed: int) -> pd.DataFrame:
    """3 to 12 variables, with effects of 2 to 12 standard errors and products among those that act."""
    rng = np.random.default_rng(seed)
    p = int(rng.integers(3, 13))
    if kind == "experiment":
        n = int(rng.choice([16, 20, 24, 32, 64]))
        X = two_level_design(n)[:, rng.permutation(n - 1)[:p]]
    else:
        n, shared = int(rng.choice([50, 100, 300])), rng.choice([0, 0.5, 1])
        X = (rng.standard_normal((n, p)) + shared * rng.standard_normal((n, 1))) / np.hypot(1, shared)
    data = pd.DataFrame(X).add_prefix("x")
    for j in range(p // 2 if kind == "factors" else 0):
        codes = rng.permutation(n) % (2 + j % 3)
        data[f"x{j}"], scores = np.array(list("abcd"))[codes], rng.permutation(4)[codes]
        X[:, j] = (scores - scores.mean()) / scores.std()
    count = p if kind == "dense" else int(rng.integers(1, min(p, 3 if kind == "sparse" else 6) + 1))
    mains = rng.permutation(p)[:count].tolist()
    pairs = list(itertools.combinations(mains, 2))
    pairs = [pairs[i] for i in rng.permutation(len(pairs))[: rng.integers(0, min(count, n // 6) + 1)]]
    columns = np.column_stack([X[:, mains], *(X[:, a] * X[:, b] for a, b in pairs)])
    sizes = rng.uniform(2, 12, columns.shape[1]) * rng.choice([-1, 1], columns.shape[1]) / np.sqrt(n)
    return data.assign(y=columns @ sizes + rng.standard_normal(n))


def _rivals(data: pd.DataFrame) -> dict[TermSet, float]:
    """The EBIC of each model on the other solvers' paths, and of every model if they are few."""
    fits = [
        hiersel.lasso("y ~ .^2", data, curves=False, progress=False),
        hiersel.convex("y ~ .^2", data, refit=True, criterion="ebic", progress=False),
    ]
    values = {frozenset(step.terms): step.scores["ebic"] for fit in fits for step in fit.path.steps}
    problem = prepare(selection.request("forward", "y ~ .^2", data).sample).problem
    if problem.graph.size <= EXHAUSTIVE_TERMS:
        terms, criteria = in_order(problem.graph.terms()), problem.criteria()
        subsets = (itertools.compress(terms, bits) for bits in itertools.product((0, 1), repeat=len(terms)))
        for model in set(map(with_ancestors, subsets)):
            estimate = refit(problem, model)
            values[model] = criteria.value("ebic", model, estimate.misfit, estimate.rank)
    return values


def optimum() -> Rows:
    """How often forward selection reaches the best EBIC that is known"""
    outcomes = []
    for seed, kind in zip(range(PROBLEMS), itertools.cycle(KINDS)):
        data = _problem(kind, seed)
        fit, rivals = hiersel.forward("y ~ .^2", data, curves=False, progress=False), _rivals(data)
        better = [model for model, value in rivals.items() if value < fit.record.scores["ebic"] - 1e-6]
        sound = [model for model in better if model.isdisjoint(fit.path.metadata.rejected)]
        outcomes.append((kind, not better, not sound))
    table = pd.DataFrame(outcomes, columns=["kind", "of all models", "of those with no rejected term"])
    for kind, part in [*table.groupby("kind", sort=False), ("all", table)]:
        yield {"kind": kind, "problems": len(part), **part.drop(columns="kind").mean()}


def _experiment(runs: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A design, and the columns of a truth that fills up to 60% of its degrees of freedom."""
    while True:
        size = int(rng.integers(2, int(0.6 * (runs - 1)) + 1))
        count = size - min(int(rng.integers(0, size // 3 + 1)), 8)
        p = int(rng.integers(count, min(runs - 1, count + max(4, count // 2)) + 1))
        X = two_level_design(runs)[:, rng.permutation(runs - 1)[:p]]
        mains = rng.permutation(p)[:count]
        pairs = rng.permutation(list(itertools.combinations(mains, 2)))[: size - count]
        truth = np.column_stack([X[:, mains], *(X[:, a] * X[:, b] for a, b in pairs)])
        if np.linalg.matrix_rank(truth) == size:
            return X, truth


def _fit(X: np.ndarray, y: np.ndarray) -> hiersel.Fit:
    return hiersel.forward("y ~ .^2", pd.DataFrame(X).add_prefix("x").assign(y=y), progress=False)


def designs() -> Rows:
    """Two-level designs: how often every effect of 10 to 30 standard errors, or an alias, is selected"""
    for runs in (12, 16, 20, 24, 32, 44, 64):
        covered, empty, draws = [], [], DRAWS if runs < 40 else DRAWS // 2
        for seed in range(draws):
            rng = np.random.default_rng([runs, seed])
            X, truth = _experiment(runs, rng)
            sizes = rng.uniform(10, 30, truth.shape[1]) * rng.choice([-1, 1], truth.shape[1]) / np.sqrt(runs)
            selected = _fit(X, truth @ sizes + rng.standard_normal(runs)).design().to_numpy()
            covered.append(np.abs(truth.T @ selected).max(axis=1).min() > runs - 1e-6)
            empty.append(not _fit(X, rng.standard_normal(runs)).terms)
        yield {"runs": runs, "draws": draws, "covered": np.mean(covered), "empty on noise": np.mean(empty)}


def main(*names: str) -> None:
    for table in (optimum, designs):
        if not names or table.__name__ in names:
            with warnings.catch_warnings(action="ignore"):
                show(str(table.__doc__), table())


if __name__ == "__main__":
    main(*sys.argv[1:])
