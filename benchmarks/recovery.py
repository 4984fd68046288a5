"""How often the selected terms are exactly the true ones. Name tables to run only those."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import hiersel
from benchmarks.harness import QUICK, show_tables
from benchmarks.scenarios import EXAMPLE_1, EXAMPLE_3, NOTE, correlated, example_2
from hiersel import simulate

DRAWS = 20 if QUICK else 100
Rows = Iterator[dict[str, Any]]


def selections(
    draw: Callable[..., Any], method: Callable[..., hiersel.Fit], **options: Any
) -> list[set[str]]:
    formula = "Surv(time, event) ~ .^2" if options.get("family") == "cox" else "y ~ .^2"
    frames = (draw(seed=seed) for seed in range(DRAWS))
    return [set(method(formula, frame[0], progress=False, **options).terms) for frame in frames]


def exact(
    draw: Callable[..., Any], method: Callable[..., hiersel.Fit] = hiersel.forward, **options: Any
) -> float:
    truth = set(draw(seed=0)[1])
    return float(np.mean([terms == truth for terms in selections(draw, method, **options)]))


def is_product(term: str) -> bool:
    return ":" in term or "^" in term


def coverage(found: list[set[str]], effects: dict[str, float]) -> dict[str, float]:
    """The four figures of Hao, Feng and Zhang's tables."""
    figures = {}
    for name, kind in (("mains", False), ("products", True)):
        truth = {term for term in effects if is_product(term) == kind}
        chosen = [{term for term in terms if is_product(term) == kind} for terms in found]
        figures[f"{name} covered"] = float(np.mean([truth <= terms for terms in chosen]))
        figures[f"{name} exact"] = float(np.mean([truth == terms for terms in chosen]))
    return figures


def scenarios() -> Rows:
    """Exact recovery by the default forward search"""
    draws = {
        "note": partial(correlated, 200, 1000, NOTE, 2),
        "ten": partial(correlated, 400, 1000, EXAMPLE_1, 3),
        "turlach": partial(simulate.turlach, 200, 1000, sigma=0.05),
        "weak": partial(correlated, 300, 500, dict.fromkeys(["x1", "x6", "x1:x21", "x6:x41"], 1.0), 1),
        "pure": partial(correlated, 300, 500, dict.fromkeys(["x1", "x6", "x11:x21", "x31:x41"], 1.0), 1),
        "additive": partial(correlated, 200, 500, dict.fromkeys(["x1", "x6", "x11"], 1.0), 1),
        "null": partial(correlated, 200, 500, {}, 1),
    }
    return ({"scenario": name, "exact": exact(draw)} for name, draw in draws.items())


def _noise(n: int, p: int, factors: int, seed: int) -> tuple[pd.DataFrame, list[str]]:
    data = simulate.quadratic(n, p, {}, seed=seed).data
    rng = np.random.default_rng(seed)
    return data.assign(**{f"x{j + 1}": rng.choice(list("abcd")[: 2 + j % 3], n) for j in range(factors)}), []


def noise() -> Rows:
    """Pure noise: how often the model is empty"""
    for n, p in ((12, 7), (20, 2), (30, 5), (50, 3), (100, 10), (50, 200), (500, 30), (2000, 50)):
        numbers, mixed = (exact(partial(_noise, n, p, factors)) for factors in (0, (p + 1) // 2))
        yield {"n": n, "p": p, "numbers": numbers, "half factors": mixed}


def _misleading(kind: str, seed: int) -> tuple[pd.DataFrame]:
    predictors = "lognormal" if kind == "heavy tails" else "normal"
    effects = {"x1": 1.0, "x6": 1.0, "x11": 1.0}
    data = simulate.quadratic(500, 30, effects, predictors=predictors, rho=0.5, sigma=0, seed=seed).data
    rng = np.random.default_rng([seed, 1])
    errors = rng.standard_t(3, 500) if kind == "heavy tails" else rng.standard_normal(500)
    if kind == "growing spread":
        errors *= np.exp(data["x1"] / 2)
    return (data.assign(y=data["y"] + errors + (kind == "a curve") * data["x1"] ** 2 / 2),)


def robustness() -> Rows:
    """An additive truth at 500×30: how often a product of two variables is selected"""
    for kind in ("growing spread", "heavy tails", "a curve"):
        row: dict[str, Any] = {"data": kind}
        for method in (hiersel.forward, hiersel.lasso):
            found = selections(partial(_misleading, kind), method)
            row[method.__name__] = np.mean([any(":" in term for term in terms) for terms in found])
        yield row


def example1() -> Rows:
    """Example 1 of Hao, Feng and Zhang, 400×5000"""
    methods: dict[str, tuple[Any, dict[str, Any]]] = {
        "lasso": (hiersel.lasso, {}),
        "lasso, unpruned": (hiersel.lasso, {"prune": False}),
        "two-stage lasso": (hiersel.lasso, {"prune": False, "two_stage": True}),
        "iFORM": (hiersel.forward, {"prune": False, "lookahead": False}),
        "two-stage forward": (hiersel.forward, {"prune": False, "two_stage": True}),
    }
    for sigma in (2, 3, 4):
        for name, (method, options) in methods.items():
            found = selections(partial(correlated, 400, 5000, EXAMPLE_1, sigma), method, **options)
            yield {"σ": sigma, "method": name, **coverage(found, EXAMPLE_1)}


def example2() -> Rows:
    """Example 2, logistic, 400×2000"""
    for first in (1, 2, 3):
        draw = partial(simulate.quadratic, 400, 2000, example_2(first), family="binomial")
        for method in (hiersel.lasso, hiersel.forward):
            found = selections(draw, method, family="binomial")
            yield {"β₁": first, "method": method.__name__, **coverage(found, example_2(first))}


def example3() -> Rows:
    """Example 3, weak heredity, 400×100 with σ = 2"""
    for prune in (True, False):
        found = selections(
            partial(correlated, 400, 100, EXAMPLE_3, 2), hiersel.lasso, hierarchy="weak", prune=prune
        )
        yield {"method": "lasso" if prune else "lasso, unpruned", **coverage(found, EXAMPLE_3)}


def families() -> Rows:
    """Forward selection at 500×200: x1 + a product whose parents have no effect alone, and pure noise"""
    for family, size in (("poisson", 0.3), ("cox", 0.7)):
        draw = partial(simulate.quadratic, 500, 200, family=family, intercept=float(family == "poisson"))
        signal, empty = (
            exact(partial(draw, effects=effects), family=family)
            for effects in ({"x1": size, "x11:x21": size}, {})
        )
        yield {"family": family, "exact": signal, "empty on noise": empty}


def _overdispersed(mean: float, seed: int) -> tuple[pd.DataFrame]:
    data, rng = simulate.quadratic(300, 10, {}, seed=seed).data, np.random.default_rng([seed, 1])
    return (data.assign(y=rng.poisson(mean * np.exp(data["x1"] / 2) * rng.gamma(0.7, 1 / 0.7, 300))),)


def overdispersion() -> Rows:
    """Negative binomial counts (θ = 0.7) under family='poisson': how often nine noise columns stay out"""
    for mean in (0.2, 1, 3, 10):
        row: dict[str, Any] = {"mean": mean}
        for method in (hiersel.forward, hiersel.lasso):
            found = selections(partial(_overdispersed, mean), method, family="poisson")
            row[method.__name__] = np.mean([terms <= {"x1", "I(x1^2)", "s(x1)"} for terms in found])
        yield row


if __name__ == "__main__":
    print(f"\nEach share is of {DRAWS} draws.")
    show_tables(scenarios, noise, robustness, example1, example2, example3, families, overdispersion)
