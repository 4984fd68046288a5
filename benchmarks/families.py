"""Amounts, classes and full Cox models: recovery, and speed beside logistic and glmnet."""

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import hiersel
from benchmarks.harness import ratio, seconds, show, time_peer

FAMILIES = ("gamma", "tweedie", "negbin", "ordinal", "multinomial")
TRUTH = ["x1", "x2", "x3", "x2:x3"]
DRAWS = 40

Rows = Iterator[dict[str, Any]]


def respond(family: str, main: np.ndarray, product: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A response with two effects. Of three unordered classes, each effect favours a different one."""
    if family == "multinomial":
        return (np.array([0 * main, 1.2 * main, 1.2 * product]) + rng.gumbel(size=(3, len(main)))).argmax(
            axis=0
        )
    if family in ("ordinal", "binomial"):
        return np.digitize(rng.logistic(main + product), [-1, 0, 1.5] if family == "ordinal" else [0])
    mean = np.exp(0.5 * (main + product))
    if family == "tweedie":
        return rng.gamma(rng.poisson(2 * mean**0.5), mean**0.5 / 2)
    return rng.gamma(2, mean / 2) if family == "gamma" else rng.poisson(rng.gamma(2, mean))


def draw(family: str, seed: int, size: float = 1, n: int = 500, p: int = 200) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(X := rng.normal(size=(n, p)), columns=[f"x{j + 1}" for j in range(p)])
    if family != "cox":
        return data.assign(y=respond(family, size * X[:, 0], size * X[:, 1] * X[:, 2], rng))
    start, stratum = rng.exponential(0.5, n), rng.integers(0, 4, n)
    wait = rng.exponential(np.exp(-0.7 * size * (X[:, 0] + X[:, 1] * X[:, 2]) - stratum / 2))
    end = rng.exponential(3, n)
    return data.assign(start=start, stop=start + 1e-3 + np.minimum(wait, end), event=wait < end, g=stratum)


def _fit(method: Any, data: pd.DataFrame, family: str, terms: str = ".^2", **options: Any) -> hiersel.Fit:
    formula = f"Surv(start, stop, event) ~ {terms} + strata(g)" if family == "cox" else f"y ~ {terms}"
    with warnings.catch_warnings(action="ignore"):
        return method(formula, data, family=family, progress=False, **options)


def recovery() -> Rows:
    """500 × 200: how often forward finds exactly x1 and x2:x3 with its parents, and nothing in noise"""
    for family in (*FAMILIES, "cox"):
        exact = [_fit(hiersel.forward, draw(family, seed), family).terms == TRUTH for seed in range(DRAWS)]
        empty = [not _fit(hiersel.forward, draw(family, seed, 0), family).terms for seed in range(DRAWS)]
        yield {"family": family, "exact": np.mean(exact), "empty": np.mean(empty)}


def speed() -> Rows:
    """The time over that of the logistic fit. A multinomial response has three classes"""
    for n, p in ((500, 200), (20_000, 20)):
        for method in (hiersel.forward, hiersel.lasso):
            times = {
                family: seconds(partial(_fit, method, draw(family, 0, n=n, p=p), family), 3, least=1)
                for family in ("binomial", *FAMILIES, "cox")
            }
            logistic = times.pop("binomial")
            relative = {family: time / logistic for family, time in times.items()}
            yield {"size": f"{n} × {p}", "method": method.__name__, "logistic s": logistic, **relative}


def glmnet() -> Rows:
    """The plain lasso on 500 × 200 main effects, on the same 100 λ"""
    for family in ("gamma", "negbin", "multinomial"):
        data = draw(family, 0)
        plain = partial(_fit, hiersel.lasso, data, family, ".", refit=False)
        lambdas = plain(max_terms=1).path.steps[0].lam * np.geomspace(1, 0.01, 100)
        ours = seconds(partial(plain, lambdas=lambdas), 3, least=1)
        X, y = data.drop(columns="y").to_numpy(), data.y.to_numpy()
        peer = time_peer("glmnet_family", X, y, family=family, lambdas=lambdas)
        yield {"family": family, "hiersel": ours, "glmnet": peer["seconds"], "ratio": ratio(peer, ours)}


def growth() -> Rows:
    """Start-stop Cox with four strata and three predictors"""
    for n in (10_000, 100_000, 1_000_000):
        time = seconds(partial(_fit, hiersel.forward, draw("cox", 0, n=n, p=3), "cox"), 1, least=1)
        yield {"rows": n, "seconds": time, "µs a row": 1e6 * time / n}


def main(*names: str) -> None:
    for table in (recovery, speed, glmnet, growth):
        if not names or table.__name__ in names:
            show(str(table.__doc__), table())


if __name__ == "__main__":
    main(*sys.argv[1:])
