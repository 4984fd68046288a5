"""Does `modifiers` keep its level, and has it the power of Holm's rule over tests one at a time?

A trial of 400 rows has lognormal covariates, whose logarithms have correlation 0.3 between neighbours.
The prognosis is curved in three of them. A test one at a time is statsmodels' Wald test of the product
in y ~ treatment * x. Its ideal form is also told the true prognosis, which no analyst knows.

Usage: python -m benchmarks.modifiers [level|hard|power] [draws] [part of a scenario's name]
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.signal import lfilter
from scipy.special import expit
from statsmodels.stats.multitest import multipletests

import hiersel
from benchmarks.harness import show

DRAWS = {"level": 1000, "hard": 500, "power": 300}
SIZES = {"gaussian": 0.4, "binomial": 0.9, "cox": 0.5}
"""The modifier's coefficient."""


class Scenario(NamedTuple):
    family: str
    p: int
    n: int = 400
    treated: float = 0.5
    noise: str = "normal"
    is_confounded: bool = False
    group_size: int = 1


PLAIN = {f"{family}, {p} covariates": Scenario(family, p) for p in (10, 200) for family in SIZES}
HARD = {
    "noise grows with x1, and by arm; 1 in 4 treated": Scenario("gaussian", 10, treated=0.25, noise="uneven"),
    "lognormal noise": Scenario("gaussian", 10, noise="skewed"),
    "confounded": Scenario("gaussian", 10, is_confounded=True),
    "confounded, logistic": Scenario("binomial", 10, is_confounded=True),
    "40 groups of 10, treated whole": Scenario("gaussian", 10, group_size=10),
    "overdispersed counts": Scenario("poisson", 10),
}


def draw(scenario: Scenario, rng: np.random.Generator, size: float = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """The data, in which x5 modifies the effect by `size`, and the true prognosis."""
    n, p, k = scenario.n, scenario.p, scenario.group_size
    Z = lfilter([0.91**0.5], [1, -0.3], rng.standard_normal((p, n)), axis=0)
    noise = rng.standard_normal(n)
    if k > 1:
        Z = (Z + rng.standard_normal((p, n // k)).repeat(k, axis=1)) / 2**0.5
        noise = (noise + rng.standard_normal(n // k).repeat(k)) / 2**0.5
    X = np.exp(0.75 * Z)
    prognosis = 0.7 * Z[0] + 0.4 * (Z[1] ** 2 - 1) + 0.7 * np.sin(1.5 * Z[2])
    chance = expit(0.8 * Z[0] + 0.5 * Z[1]) if scenario.is_confounded else np.full(n, scenario.treated)
    treated = (rng.random(n // k).repeat(k) < chance) * 1
    link = prognosis + treated * 0.4 + size * (treated - 0.5) * (X[4] - 1.3)
    data = {f"x{j + 1}": x for j, x in enumerate(X)} | {"treated": treated}
    if scenario.family == "cox":
        time, end = rng.exponential(np.exp(-link)), rng.exponential(2, n)
        data |= {"time": np.minimum(time, end), "y": (time < end) * 1}
    elif scenario.family == "binomial":
        data["y"] = (rng.random(n) < expit(link - 0.5)) * 1
    elif scenario.family == "poisson":
        data["y"] = rng.poisson(np.exp(link / 2) * rng.gamma(2, 1, n))
    else:
        spread = (0.3 + X[0] / 2) * (1 + treated) if scenario.noise == "uneven" else 1
        data["y"] = link + (np.exp(noise) if scenario.noise == "skewed" else noise * spread)
    return pd.DataFrame(data), prognosis


def tests(scenario: Scenario, data: pd.DataFrame) -> pd.DataFrame:
    formula = "Surv(time, y) ~ ." if scenario.family == "cox" else "y ~ ."
    groups = np.arange(scenario.n) // scenario.group_size if scenario.group_size > 1 else None
    return hiersel.modifiers(formula, data, treatment="treated", family=scenario.family, groups=groups).table


def holm_finds(scenario: Scenario, data: pd.DataFrame, *known: np.ndarray) -> bool:
    def wald(j: int) -> float:
        X = np.column_stack([(x := data[f"x{j}"]) * data.treated, x, data.treated, *known])
        if scenario.family == "cox":
            return sm.PHReg(data.time.to_numpy(), X, data.y.to_numpy()).fit().pvalues[0]
        model = sm.Logit if scenario.family == "binomial" else sm.OLS
        return model(data.y.to_numpy(), sm.add_constant(X, prepend=False)).fit(disp=False).pvalues[0]

    if not 0.05 < (own := wald(5)) * scenario.p < 0.05 * scenario.p / (scenario.p - 5):
        return own * scenario.p <= 0.05  # the other tests matter only in between, unless five are rejected
    return multipletests([wald(j + 1) for j in range(scenario.p)], method="holm")[0][4]


def level(scenario: Scenario, seed: int) -> dict[str, float]:
    table = tests(scenario, draw(scenario, np.random.default_rng([1, seed]))[0])
    return {
        "any adjusted p < .05": table.adjusted_p_value.min() < 0.05,
        "each p < .05": np.mean(table.p_value < 0.05),
    }


def power(scenario: Scenario, seed: int) -> dict[str, float]:
    size = SIZES[scenario.family] * (1.25 if scenario.p > 10 else 1)
    data, prognosis = draw(scenario, np.random.default_rng([2, seed]), size)
    return {
        "modifiers": tests(scenario, data).adjusted_p_value["x5"] < 0.05,
        "Holm": holm_finds(scenario, data),
        "ideal Holm": holm_finds(scenario, data, prognosis),
    }


def main(part: str, draws: int, only: str) -> None:
    measure, rows = power if part == "power" else level, []
    for name, scenario in (HARD if part == "hard" else PLAIN).items():
        if only in name:
            with warnings.catch_warnings(action="ignore"):
                found = pd.DataFrame(measure(scenario, seed) for seed in range(draws))
            rows.append({"scenario": name} | (100 * found.mean()).to_dict())
    show(
        f"modifiers: {'power' if part == 'power' else 'rejections with no modifier'}, % of {draws} draws",
        rows,
    )


if __name__ == "__main__":
    arguments = dict(enumerate(sys.argv[1:]))
    for part in [arguments[0]] if arguments else DRAWS:
        main(part, int(arguments.get(1, DRAWS[part])), arguments.get(2, ""))
