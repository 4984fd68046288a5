"""Simulated genotypes, for the benchmarks at genome scale and for the tests of one-byte storage."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import hiersel


def linked_markers(
    rng: np.random.Generator,
    n: int,
    p: int,
    frequencies: tuple[float, float] = (0.05, 0.5),
    link: float = 0.8,
) -> Iterator[np.ndarray]:
    """One marker after another. Each chromosome keeps the last marker's draw with the chance `link`."""
    draws = rng.random((2, n), np.float32)
    for frequency in rng.uniform(*frequencies, p):
        fresh = rng.random((2, n), np.float32)
        draws = np.where(fresh < link, draws, (fresh - link) / (1 - link))
        yield (draws < frequency).sum(axis=0, dtype=np.int8)


def genotypes(rng: np.random.Generator, n: int, p: int, **options: Any) -> pd.DataFrame:
    X = np.array(list(linked_markers(rng, n, p, **options))).T
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(p)], copy=False)


def pure_product(first: Any, second: Any, strength: float) -> np.ndarray:
    """A product without main effects, of so many standard errors under noise of variance one."""
    product = (first - np.mean(first)) * (second - np.mean(second))
    return np.asarray(strength * product / np.linalg.norm(product))


def genotype_problem(seed: int) -> tuple[Callable[..., hiersel.Fit], pd.DataFrame, dict[str, Any]]:
    """A random method, small table and options, with common or rare alleles, gaps, an age and a site."""
    rng = np.random.default_rng(seed)
    n, p = int(rng.integers(150, 400)), int(rng.integers(10, 120))
    data = genotypes(rng, n, p, frequencies=[(0.05, 0.5), (0.01, 0.15)][rng.integers(2)])
    age, site = rng.normal(size=n), rng.choice(list("abc"), n)
    eta = 0.6 * data.x1 + 0.4 * age + 0.5 * (site == "a") + pure_product(data.x3, data.x8, rng.uniform(3, 10))
    family = str(rng.choice(["gaussian", "gaussian", "binomial", "poisson"]))
    y = {
        "gaussian": eta + rng.normal(size=n),
        "binomial": rng.binomial(1, 1 / (1 + np.exp(0.5 - eta))),
        "poisson": rng.poisson(np.exp(np.clip(eta / 2, -3, 3))),
    }[family]
    if rng.random() < 0.5:
        data = data.mask(rng.random(data.shape) < 0.01).astype("dosage")
    options = {"family": family, "hierarchy": str(rng.choice(["strong", "weak"])), "progress": False}
    options["weights"] = rng.uniform(0.5, 2, n) if rng.random() < 0.3 else None
    options["max_terms"] = 12 if seed % 4 == 3 else None
    method = [hiersel.forward, hiersel.lasso, hiersel.forward, hiersel.convex][seed % 4]
    return method, data.assign(age=age, site=site, y=y), options
