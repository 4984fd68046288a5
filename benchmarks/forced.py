"""Do the intervals of forced terms and of `effects` cover? And what do rare or many levels do to `infer`?

There are 400 rows of normal covariates with correlation 0.3 between neighbours. The treatment is forced.
The true effects are those of the model that made the data.

Usage: python -m benchmarks.forced [cover|rare|levels] [draws] [part of a scenario's name]
"""

import sys
import time
import warnings
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.signal import lfilter
from scipy.special import expit

import hiersel
from benchmarks.harness import show

N, DRAWS = 400, 500


class Scenario(NamedTuple):
    """`prognosis` and `confounding` are the covariates' coefficients in the response and in the treatment."""

    prognosis: tuple[float, ...]
    confounding: tuple[float, ...] = ()
    p: int = 10
    family: str = "gaussian"
    modifier: float = 0
    """The coefficient of treated × x1."""
    curve: float = 0
    """That of x3², in the response and, if it is confounded, in the treatment."""


SCENARIOS = {
    "randomised": Scenario((1, 0.5, 0.25), modifier=1.5),
    "randomised, no prognosis": Scenario(()),
    "confounded, curved": Scenario((1, 0.5, 0.25), (0.5, 0.5), modifier=1.5, curve=0.4),
    "8 weak confounders": Scenario((0.1,) * 8, (0.25,) * 8),
    "weak in the response, 200 covariates": Scenario((0.12, 0.12, 0.12, 1), (0.7, 0.7, 0.7), p=200),
    "confounded, logistic": Scenario((0.8, 0.3, 0.2), (0.5, 0.5, 0.5), family="binomial"),
    "confounded, Cox": Scenario((0.6, 0.15, 0.15), (0.5, 0.5, 0.5), family="cox"),
}


def draw(scenario: Scenario, rng: np.random.Generator, n: int = N) -> tuple[pd.DataFrame, np.ndarray]:
    """The data, and each row's link without the treatment."""
    X = lfilter([0.91**0.5], [1, -0.3], rng.standard_normal((scenario.p, n)), axis=0)
    link, lean = (np.dot(b, X[: len(b)]) + bool(b) * scenario.curve * (X[2] ** 2 - 1) for b in scenario[:2])
    treated = 1 * (rng.random(n) < expit(lean))
    whole = link + treated * (0.5 + scenario.modifier * X[0])
    data = pd.DataFrame({f"x{j + 1}": x for j, x in enumerate(X)} | {"treated": treated})
    if scenario.family == "cox":
        event, end = rng.exponential(np.exp(-whole)), rng.exponential(2, n)
        return data.assign(time=np.minimum(event, end), y=event < end), link
    y = rng.random(n) < expit(whole) if scenario.family == "binomial" else whole + rng.standard_normal(n)
    return data.assign(y=y), link


@cache
def risk_difference(scenario: Scenario) -> float:
    link = draw(scenario, np.random.default_rng(0), 400_000)[1]
    return float(np.mean(expit(link + 0.5) - expit(link)))


def covers(scenario: Scenario, seed: int) -> dict[str, float]:
    data = draw(scenario, np.random.default_rng([1, seed]))[0]
    formula = f"{'Surv(time, y)' if scenario.family == 'cox' else 'y'} ~ treated * (.)"
    result = hiersel.infer(formula, data, family=scenario.family, force="treated", seed=seed)
    rows = {"forced": (row := result.table.loc["treated"], 0.5)}
    if scenario.modifier:
        rows["effect at x1 = 1"] = result.effects("treated", at={"x1": 1}).iloc[0], 0.5 + scenario.modifier
        rows["slope of x1 if treated"] = (
            result.effects("x1", at={"treated": 1}).iloc[0],
            1 + scenario.modifier,
        )
    if scenario.family == "binomial":
        rows["risk difference"] = (
            result.effects("treated", scale="response").iloc[0],
            risk_difference(scenario),
        )
    found = {key: 100.0 * (own.conf_low <= truth <= own.conf_high) for key, (own, truth) in rows.items()}
    if scenario.family == "gaussian" and not scenario.confounding:
        plain = sm.OLS(data.y, sm.add_constant(data.treated)).fit(cov_type="HC2", use_t=True)
        found["width / unadjusted"] = (row.conf_high - row.conf_low) / np.ptp(plain.conf_int().iloc[1])
    return found


def cover(name: str, draws: int) -> dict[str, object]:
    return {"scenario": name} | pd.DataFrame(
        covers(SCENARIOS[name], seed) for seed in range(draws)
    ).mean().to_dict()


def rare(draws: int) -> list[dict[str, object]]:
    """A predictor with 3% ones, and a response that does not depend on it."""
    rows = []
    for name, shape in (("lognormal", np.exp), ("normal", np.asarray)):
        rng, rejected = np.random.default_rng(1), []
        for _ in range(draws):
            data = {"b": rng.random(N) < 0.03, "y": shape(rng.standard_normal(N))}
            rejected.append(hiersel.infer("y ~ b", data, force="b").table.p_value["b"] < 0.05)
        rows.append({"response": name, "rejected %": 100 * np.mean(rejected)})
    return rows


def levels(count: int, force: str | None) -> dict[str, object]:
    rng, n = np.random.default_rng(1), 20_000
    codes, x = rng.integers(0, count, n), rng.standard_normal(n)
    data = {
        "g": pd.Categorical(codes),
        "x": x,
        "y": x + rng.standard_normal(count)[codes] + rng.standard_normal(n),
    }

    def seconds(call: partial[object]) -> float:
        start = time.process_time()
        call()
        return time.process_time() - start

    calls = (
        partial(call, "y ~ g + x", data, force=force, progress=False)
        for call in (hiersel.forward, hiersel.infer)
    )
    fit, infer = (min(seconds(call) for _ in range(2)) for call in calls)
    return {
        "levels": count,
        "force": force or "-",
        "forward, s": fit,
        "infer, s": infer,
        "ratio": infer / fit,
    }


def main(part: str, draws: int, only: str) -> None:
    if part == "cover":
        show(
            f"95% intervals that cover, {draws} draws",
            [cover(name, draws) for name in SCENARIOS if only in name],
        )
    elif part == "rare":
        show(f"5% tests of a predictor with 3% ones, {4 * draws} draws", rare(4 * draws))
    else:
        rows = [levels(count, force) for force in (None, "g", "x") for count in (100, 200, 300)]
        show("A factor of many levels in 20,000 rows", rows)


if __name__ == "__main__":
    arguments = dict(enumerate(sys.argv[1:]))
    with warnings.catch_warnings(action="ignore", category=hiersel.HierselWarning):
        for part in [arguments[0]] if arguments else ("cover", "rare", "levels"):
            main(part, int(arguments.get(1, DRAWS)), arguments.get(2, ""))
