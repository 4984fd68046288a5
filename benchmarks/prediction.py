"""`shrink` beside cv.glmnet on all pairs and EBM: error, time and the coverage of intervals.

    python -m benchmarks.prediction [tables | sizes] [CSV files]

Each file's first column is its response. Without files, it takes tables from scikit-learn and statsmodels.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hiersel
from benchmarks.harness import has_peer, in_fresh_process, show

FOLDS = 5
FORMULA = "response ~ .^2"

SIZE = """
import hiersel, numpy as np, pandas as pd
rng = np.random.default_rng(0)
X = rng.normal(size=({n} + 1000, {p}))
link = 2 * X[:, 0] + X[:, 1] + 1.5 * X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] * X[:, 4]
y = rng.normal(link) if {family!r} == "gaussian" else rng.logistic(link) > 0
data = pd.DataFrame(X, copy=False).add_prefix("x").assign(y=y)
for call in ("first call, s", "next call, s")[: 1 + ({n} < 10_000)]:
    start = time.process_time()
    fit = hiersel.shrink("y ~ .^2", data[1000:], family={family!r}, progress=False)
    result[call] = time.process_time() - start
result["RMSE of the link"] = np.sqrt(np.mean((fit.predict(data[:1000], "link") - link[:1000]) ** 2))
"""


def read_tables(files: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    for file in files:
        table = pd.read_csv(file)
        yield Path(file).stem, table.rename(columns={table.columns[0]: "response"})
    if not files:
        from sklearn.datasets import load_diabetes
        from statsmodels import datasets

        yield "diabetes", load_diabetes(as_frame=True).frame.rename(columns={"target": "response"})
        for name in ("anes96", "ccard", "modechoice", "star98"):
            found = getattr(datasets, name).load_pandas()
            response = (
                found.endog if found.endog.ndim == 1 else found.endog.iloc[:, 0] / found.endog.sum(axis=1)
            )
            yield name, found.exog.iloc[:, :12].assign(response=response)


def held_out(table: pd.DataFrame, predict: Callable[[pd.DataFrame, pd.DataFrame], Any]) -> Any:
    """Row i is in fold i mod 5."""
    fold = np.arange(len(table)) % FOLDS
    return pd.concat(predict(table[fold != k], table[fold == k]) for k in range(FOLDS)).loc[table.index]


def score(call: Callable[..., Any], table: pd.DataFrame, family: str) -> tuple[float, float]:
    """The RMSE or the log loss, and the median seconds of a fit."""
    times = []

    def predict(old: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
        start = time.perf_counter()
        fit = call(FORMULA, old, family=family)
        times.append(time.perf_counter() - start)
        return fit.predict(new, unseen="average")

    means, y = held_out(table, predict), table.response
    if family == "binomial":
        return -np.log(means.where(y == y.max(), 1 - means)).mean(), float(np.median(times))
    return np.sqrt(np.mean((means - y) ** 2)), float(np.median(times))


def coverage(call: Callable[..., Any], table: pd.DataFrame) -> float:
    found = held_out(table, lambda old, new: call(FORMULA, old).predict(new, interval=0.9, unseen="average"))
    return table.response.between(found.lower, found.upper).mean()


def ebm_seconds(table: pd.DataFrame) -> float:
    """One fit to four fifths of the rows, with 2 outer bags where its default has 14."""
    from interpret.glassbox import ExplainableBoostingRegressor

    rows = table[np.arange(len(table)) % FOLDS > 0]
    X = rows.drop(columns="response")
    X, start = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), object)), time.perf_counter()
    ExplainableBoostingRegressor(outer_bags=2, n_jobs=1).fit(X, rows.response)
    return time.perf_counter() - start


def tables(*files: str) -> None:
    rows = []
    for name, table in read_tables(list(files)):
        family = "binomial" if table.response.nunique() == 2 else "gaussian"
        loss, seconds = score(hiersel.shrink, table, family)
        row = {"table": name, "family": family, "loss": loss, "seconds": seconds}
        if has_peer("glmnet"):
            theirs, taken = score(hiersel.r.glmnet, table, family)
            row |= {"loss / glmnet's": loss / theirs, "glmnet's time / ours": taken / seconds}
        if family == "gaussian":
            row |= {
                f"{call.__name__} covers": coverage(call, table) for call in (hiersel.shrink, hiersel.forward)
            }
            row |= {"EBM's time / ours": ebm_seconds(table) / seconds} if find_spec("interpret") else {}
        rows.append(row)
    show("Five folds: RMSE or log loss, time, and the coverage of 90% intervals", rows)


def sizes(*_: str) -> None:
    rows = [
        {"n": n, "p": p, "family": family} | in_fresh_process(SIZE.format(n=n, p=p, family=family))
        for n, p in ((500, 5000), (200_000, 30))
        for family in ("gaussian", "binomial")
    ]
    show("Wide and tall data, each in a fresh process, in CPU seconds", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", hiersel.HierselWarning)
    for part in (tables, sizes):
        if len(sys.argv) == 1 or sys.argv[1] == part.__name__:
            part(*sys.argv[2:])
