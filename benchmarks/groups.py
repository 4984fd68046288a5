"""Grouped rows: how often noise is selected, the power beside lme4's test, and the time."""

import itertools
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hiersel
from benchmarks.harness import has_peer, seconds, show

DRAWS = 60
ROW_VARIANCES = {"gaussian": 1, "binomial": 3.29, "poisson": 0.69, "cox": 1.645}
"""On the scale of the linear predictor, to which the correlation refers."""
LME4 = """
arguments <- commandArgs(TRUE)
for (d in split(all <- read.csv(arguments[1]), all$draw)) {
    fit <- function(f) if (arguments[2] == "gaussian") lme4::lmer(f, d, REML = FALSE) else
        lme4::glmer(f, d, arguments[2], nAGQ = 0)
    cat(2 * (logLik(fit(y ~ x1 * x2 + (1 | id))) - logLik(fit(y ~ x1 + x2 + (1 | id)))), "\\n")
}
"""

Rows = Iterator[dict[str, Any]]


def draw(
    family: str, count: int, seed: int, slopes: float = 0, product: float = 0, main: float = 0.5
) -> pd.DataFrame:
    """Groups of 2 to 18 rows, with three predictors that vary within them and ten of noise that do not."""
    rng, correlation = np.random.default_rng(seed), (0.1, 0.4, 0.7)[seed % 3]
    ids = np.repeat(np.arange(count), rng.integers(2, 19, count))
    data = pd.DataFrame(rng.normal(size=(len(ids), 3)), columns=["x1", "x2", "x3"])
    data = data.assign(**{f"z{k}": rng.normal(size=count)[ids] for k in range(10)}, id=ids)
    spread = (ROW_VARIANCES[family] * correlation / (1 - correlation)) ** 0.5
    eta = data.x1 * (main + slopes * rng.normal(size=count)[ids] + product * data.x2) + main * data.x2
    eta += spread * rng.normal(size=count)[ids]
    if family == "cox":
        time, end = rng.exponential(np.exp(-eta)), rng.exponential(3, len(ids))
        return data.assign(time=np.minimum(time, end), event=time < end)
    if family == "gaussian":
        return data.assign(y=rng.normal(eta))
    return data.assign(y=rng.poisson(np.exp(eta)) if family == "poisson" else rng.logistic(eta) > 0).astype(
        {"y": int}
    )


def _fit(data: pd.DataFrame, family: str, method: Any = hiersel.forward, **options: Any) -> hiersel.Fit:
    with warnings.catch_warnings(action="ignore"):
        formula = f"{'Surv(time, event)' if family == 'cox' else 'y'} ~ (. - id)^2"
        return method(formula, data, family=family, progress=False, **{"groups": "id"} | options)


def noise() -> Rows:
    """The share of draws with no noise term"""
    for family, count in itertools.product(ROW_VARIANCES, (30, 100, 500)):
        row, draws = {"family": family, "groups": count}, DRAWS if count < 500 else DRAWS // 4
        for name, slopes in (("intercepts", 0), ("slopes too", 0.5)):
            fits = [_fit(draw(family, count, seed, slopes), family) for seed in range(draws)]
            row[name] = np.mean(["z" not in fit.formula for fit in fits])
        yield row | {"draws": draws}


def power() -> Rows:
    """How often x1:x2 is found, and how often lme4's test of it passes what EBIC charges for it"""
    for family, count in itertools.product(("gaussian", "binomial"), (30, 100)):
        size = (1.15 if family == "gaussian" else 3.4) / count**0.5
        frames = [draw(family, count, seed, product=size, main=1) for seed in range(DRAWS)]
        found = np.mean(["x1:x2" in _fit(data, family).terms for data in frames])
        row = {"family": family, "groups": count, "forward": found}
        if has_peer("lme4"):
            with tempfile.TemporaryDirectory() as folder:
                pd.concat(frames, keys=range(DRAWS), names=["draw"]).to_csv(file := Path(folder, "draws.csv"))
                said = subprocess.check_output(
                    ["Rscript", "-e", LME4, file, family], stderr=subprocess.DEVNULL
                )
            row["lme4"] = np.mean(np.array(said.split(), float) > list(map(_charge, frames)))
        yield row


def _charge(data: pd.DataFrame) -> float:
    """EBIC's, for one of the three products of two main effects, with 104 terms on offer."""
    log_n = np.log(len(data))
    return log_n + 2 * max(np.log(104) / log_n - 0.5, 0) * np.log(3)


def speed() -> Rows:
    """Seconds with groups=, and without it on the same rows when they are independent"""
    sizes = [*itertools.product(ROW_VARIANCES, (100, 2000)), ("gaussian", 100_000), ("binomial", 100_000)]
    for family, count in sizes:
        data = draw(family, count, 1, product=0.3)
        apart = data.assign(**{f"z{k}": np.random.default_rng(k).normal(size=len(data)) for k in range(10)})
        grouped = seconds(lambda: _fit(data, family), 3, least=1)  # noqa: B023
        plain = seconds(lambda: _fit(apart, family, groups=None), 3, least=1)  # noqa: B023
        yield {
            "family": family,
            "rows": len(data),
            "grouped": grouped,
            "plain": plain,
            "ratio": grouped / plain,
        }


def main(*names: str) -> None:
    for table in (noise, power, speed):
        if not names or table.__name__ in names:
            show(str(table.__doc__), table())


if __name__ == "__main__":
    main(*sys.argv[1:])
