"""Do the intervals of `infer` cover, and do its tests keep their level? Beside it, the naive refit.

The predictors are independent standard normals, of which x1 to x4 matter. So any term with another variable
is noise: its coefficient is zero in every model. AIC selects many such terms. The population coefficients of
a selected model come from a fit to the true means of many further rows.
"""

import re
import sys
import warnings
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

import hiersel
from benchmarks.harness import show

DRAWS, P, POPULATION = 500, 8, 20_000
NAMES = [f"x{j}" for j in range(1, P + 1)]


class Scenario(NamedTuple):
    family: str
    n: int
    uneven: bool = False
    """The noise grows with x1, and the mean has a wave that no offered term can follow."""
    group_size: int = 1
    """Within a group, the noise and each predictor have correlation one half."""


SCENARIOS = {
    "Gaussian": Scenario("gaussian", 300),
    "logistic": Scenario("binomial", 600),
    "Gaussian, wrong model": Scenario("gaussian", 300, uneven=True),
    "Gaussian, 60 groups": Scenario("gaussian", 300, group_size=5),
}


def mean_of(X: np.ndarray, scenario: Scenario) -> np.ndarray:
    link = X[0] + 0.7 * X[1] + 0.5 * X[0] * X[1] + 0.3 * X[2] + 0.15 * X[2] * X[3]
    link += scenario.uneven * np.sin(3 * X[1])
    return expit(link) if scenario.family == "binomial" else link


def draw(scenario: Scenario, rng: np.random.Generator) -> pd.DataFrame:
    n, size = scenario.n, scenario.group_size
    shared = np.repeat(rng.standard_normal((P + 1, n // size)), size, axis=1)
    *X, noise = (shared + rng.standard_normal((P + 1, n))) / np.sqrt(2)
    mean = mean_of(np.array(X), scenario)
    if scenario.family == "binomial":
        y = (rng.random(n) < mean).astype(float)
    else:
        y = mean + noise * (0.3 + np.abs(X[0]) if scenario.uneven else 1)
    return pd.DataFrame(dict(zip(NAMES, X)) | {"y": y})


def variables_of(term: str) -> list[int]:
    return [int(number) - 1 for number in re.findall(r"x(\d+)", term)] * (2 if "^2" in term else 1)


def columns_of(terms: list[str], X: np.ndarray) -> np.ndarray:
    return np.array([np.ones(X.shape[1]), *(X[variables_of(term)].prod(axis=0) for term in terms)])


def population_coefficients(terms: list[str], X: np.ndarray, scenario: Scenario) -> np.ndarray:
    """Newton's method on the terms that are not noise."""
    is_real = np.array([max(variables_of(term)) < 4 for term in terms], dtype=bool)
    columns, target = columns_of(np.array(terms)[is_real].tolist(), X), mean_of(X, scenario)
    coefs, is_logistic = np.zeros(len(columns)), scenario.family == "binomial"
    for _ in range(7 if is_logistic else 1):
        mean = expit(coefs @ columns) if is_logistic else coefs @ columns
        weights = mean * (1 - mean) if is_logistic else 1
        coefs += np.linalg.solve(columns * weights @ columns.T, columns @ (target - mean))
    found = np.zeros(len(terms))
    found[is_real] = coefs[1:]
    return found


def naive(data: pd.DataFrame, scenario: Scenario) -> pd.DataFrame:
    """Select on all rows, refit on the same rows, and believe the refit."""
    terms = hiersel.forward("y ~ .^2", data, family=scenario.family, criterion="aic", curves=False).terms
    model = sm.Logit if scenario.family == "binomial" else sm.OLS
    fit = model(data["y"].to_numpy(), columns_of(terms, data[NAMES].to_numpy().T).T).fit(disp=False)
    values = np.column_stack([fit.conf_int(), fit.pvalues])[1:]
    return pd.DataFrame(values, terms, ["conf_low", "conf_high", "p_value"])


def measure(name: str, draws: int) -> list[dict[str, object]]:
    scenario, rng = SCENARIOS[name], np.random.default_rng(1)
    population, tables = rng.standard_normal((4, POPULATION)), defaultdict(list)
    groups = np.arange(scenario.n) // scenario.group_size if scenario.group_size > 1 else None
    for seed in range(draws):
        data = draw(scenario, rng)
        split = hiersel.infer(
            "y ~ .^2", data, family=scenario.family, criterion="aic", curves=False, groups=groups, seed=seed
        )
        for method, table in (("infer", split.table), ("naive refit", naive(data, scenario))):
            truth = population_coefficients(table.index.tolist(), population, scenario)
            tables[method].append(table.assign(truth=truth))
    rows = []
    for method, parts in tables.items():
        table = pd.concat(parts)
        covers, is_noise = table.truth.between(table.conf_low, table.conf_high), table.truth == 0
        rows.append(
            {
                "response": name,
                "rows": scenario.n,
                "method": method,
                "intervals": len(table),
                "cover %": 100 * covers.mean(),
                "of real terms %": 100 * covers[~is_noise].mean(),
                "noise terms": int(is_noise.sum()),
                "rejected %": 100 * (table.p_value[is_noise] < 0.05).mean(),
            }
        )
    return rows


def main(draws: int = DRAWS) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hiersel.HierselWarning)
        rows = [row for name in SCENARIOS for row in measure(name, draws)]
    show(f"95% intervals and 5% tests after forward selection by AIC, {draws} draws", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
