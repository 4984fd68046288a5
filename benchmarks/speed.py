"""The three searches beside their peers, and on large data.

Name tables to run only those. Times are warm CPU seconds at one thread, from a formula and a frame to a Fit.
"""

import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hiersel
from benchmarks.harness import QUICK, cpu_seconds, in_fresh_process, ratio, show_tables, time_peer
from benchmarks.scenarios import EXAMPLE_1, EXAMPLE_3, correlated, example_2
from hiersel import simulate

Rows = Iterator[dict[str, Any]]
forward, lasso = (partial(call, progress=False) for call in (hiersel.forward, hiersel.lasso))


def example(n: int, p: int) -> pd.DataFrame:
    return correlated(n, p, EXAMPLE_1, 2).data


def arrays(data: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return data.drop(columns="y").to_numpy(), data["y"].to_numpy()


def peak_memory(n: int, p: int, call: str) -> float:
    code = f"import hiersel\nfrom benchmarks.speed import example\ndata = example({n}, {p})\nhiersel.{call}"
    return round(in_fresh_process(code)["peak MB"])


def ramp() -> Rows:
    """Against RAMP at its defaults. "Equal" is the lasso on as many values of λ, over as wide a range"""
    jobs = [(500, 100, "strong"), (200, 1000, "strong"), (500, 5000, "strong"), (500, 5000, "logistic")]
    jobs += [(500, 100, "weak"), (200, 1000, "weak"), (500, 5000, "weak"), (20000, 100, "strong")]
    for n, p, kind in jobs[: 5 if QUICK else None]:
        options: dict[str, Any] = {"hierarchy": "weak" if kind == "weak" else "strong"}
        data = correlated(n, p, EXAMPLE_3 if kind == "weak" else EXAMPLE_1, 2).data
        if kind == "logistic":
            options["family"] = "binomial"
            data = simulate.quadratic(n, p, example_2(2), family="binomial").data
        family, hier = options.get("family", "gaussian"), options["hierarchy"].title()
        peer = time_peer("RAMP_path", *arrays(data), family=family, hier=hier)
        row = {"n×p": f"{n}×{p}", "model": kind, "RAMP": peer["seconds"]}
        fit = lasso("y ~ .^2", data, **options)
        lambdas = fit.path.steps[0].lam * np.array(peer.get("shares", np.geomspace(1, 0.01, 100)))
        for name, call in (
            ("forward", forward),
            ("lasso", lasso),
            ("equal", partial(lasso, lambdas=lambdas)),
        ):
            row[name] = cpu_seconds(partial(call, "y ~ .^2", data, **options))
            row[f"{name} is"] = ratio(peer, row[name])
        mains = {term for term in fit.terms if term[1:].isdigit()}
        yield row | {"same mains": mains == set(peer["mains"]) if "mains" in peer else None}


def glmnet() -> Rows:
    """Against glmnet and adelie, on glmnet's values of λ.

    "Gap" is the largest difference in fitted values at the last λ, over y's spread.
    """
    jobs = [("pairs", 500, 200), ("pairs", 200, 1000), ("mains", 500, 5000), ("mains", 1000, 20000)]
    for kind, n, p in jobs:
        data = example(n, p)
        peer = time_peer(f"glmnet_{kind}", *arrays(data))
        if "lambdas" not in peer:
            continue
        formula = "y ~ .^2" if kind == "pairs" else "y ~ ."
        same = partial(lasso, formula, data, hierarchy="none", refit=False, lambdas=peer["lambdas"])
        fitted = same().at(-1).fittedvalues
        gap = np.abs(fitted - peer["fitted"]).max() / data["y"].std()
        row = {
            "n×p": f"{n}×{p}",
            "glmnet on": kind,
            "glmnet": peer["seconds"],
            "same λ": (ours := cpu_seconds(same)),
        }
        row |= {"is": ratio(peer, ours), "gap": gap}
        if kind == "mains":
            other = time_peer("adelie_mains", *arrays(data), lambdas=peer["lambdas"])
            row |= {"adelie": other["seconds"], "to adelie": ratio(other, ours)}
            if "fitted" in other:
                row["adelie's gap"] = np.abs(fitted - other["fitted"]).max() / data["y"].std()
        else:
            call = f"lasso('y ~ .^2', data, hierarchy='none', refit=False, lambdas={peer['lambdas']})"
            row |= {"glmnet MB": str(round(peer["peak MB"])), "MB": peak_memory(n, p, call)}
        yield row


def convex() -> Rows:
    """The convex method: one path, and the default of ten-fold cross-validation"""
    for n, p in ((500, 100), (500, 5000)):
        fit = partial(hiersel.convex, "y ~ .^2", example(n, p), progress=False)
        once = cpu_seconds(partial(fit, criterion="bic"))
        yield {"n×p": f"{n}×{p}", "one path": once, "cross-validated": cpu_seconds(fit, least=1)}


_WIDE = """
import hiersel
from benchmarks.scenarios import EXAMPLE_1, correlated
data = correlated(1000, 100_000, EXAMPLE_1 | {{"x777:x88888": 2.0}}, 2).data
hiersel.lasso("y ~ x1 * x2", data.iloc[:, [0, 1, -1]])
start = time.process_time()
fit = hiersel.{call}("y ~ .^2", data, progress=False, {options})
result["seconds"] = time.process_time() - start
result["planted pair"] = "x777:x88888" in fit.terms
"""


def wide() -> Rows:
    """1,000 × 100,000 (800 MB), with a planted pair that only a full scan can find"""
    for call, options in (("forward", ""), ("lasso", ""), ("forward", "lookahead=False")):
        result = in_fresh_process(_WIDE.format(call=call, options=options))
        yield {"call": f"{call}({options})", "memory / data": result.pop("peak MB") * 2**20 / 8e8} | result


def tall() -> Rows:
    """Ten times the rows, with 50 predictors"""
    for family, n in (("gaussian", 100_000), ("cox", 10_000))[: 1 if QUICK else None]:
        formula = "Surv(time, event) ~ .^2" if family == "cox" else "y ~ .^2"
        effects = {"x1": 0.5, "x2": 0.5, "x1:x2": 0.3} if family == "cox" else EXAMPLE_1
        frames = [
            simulate.quadratic(m, 50, effects, rho=0.5, sigma=2, family=family).data for m in (n, 10 * n)
        ]
        for name, call in (("forward", forward), ("lasso", lasso)):
            few, many = (cpu_seconds(partial(call, formula, data, family=family)) for data in frames)
            yield {"family": family, "call": name, "n": n, "at n": few, "at 10n": many, "growth": many / few}


def small() -> Rows:
    """The diabetes data, 442 × 10, against one statsmodels fit of the main effects"""
    from sklearn.datasets import load_diabetes
    from statsmodels.formula.api import ols

    data = load_diabetes(as_frame=True).frame
    base = cpu_seconds(lambda: ols("target ~ " + " + ".join(data.columns[:-1]), data).fit(), 30)
    for name, call in (("forward", forward), ("lasso", lasso)):
        ours = cpu_seconds(partial(call, "target ~ .^2", data), 30)
        yield {"call": name, "seconds": ours, "ols": base, "in ols fits": ours / base}


_COLD = """
start = time.process_time()
import hiersel
result["import"] = time.process_time() - start
data = hiersel.simulate.quadratic(200, 20).data
for name in ("first", "second"):
    start = time.process_time()
    hiersel.{call}("y ~ .^2", data, criterion="ebic", progress=False)
    result[name] = time.process_time() - start
"""


def cold() -> Rows:
    """A new process: with nothing compiled yet, and then with the compiled kernels on disk"""
    for call in ("forward", "lasso", "convex"):
        with tempfile.TemporaryDirectory() as cache:
            for state in ("new install", "later"):
                yield {"call": call, "process": state} | in_fresh_process(
                    _COLD.format(call=call), NUMBA_CACHE_DIR=cache
                )


def after() -> Rows:
    """What follows a fit at 500×5000"""
    data = example(500, 5000)
    for name, call in (("forward", forward), ("lasso", lasso)):
        fit = call("y ~ .^2", data)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.json")
            jobs = {
                "predict": partial(fit.predict, data),
                "summary": fit.summary,
                "save": partial(fit.save, file),
            }
            jobs |= {"load": partial(hiersel.load, file), "10-fold cv": partial(fit.select, "cv")}
            yield {"call": name} | {job: cpu_seconds(run) for job, run in jobs.items()}


def _mixed(n: int, p: int, kind: str, family: str) -> pd.DataFrame:
    effects = {"x1": 0.5, "x3": 0.5, "x5": 0.4, "x1:x3": 0.3}
    options: dict[str, Any] = {"rho": 0.9} if kind == "correlated" else {}
    options |= {"predictors": "genotype"} if kind == "genotypes" else {}
    data = simulate.quadratic(n, p, effects, family=family, seed=7, **options).data
    names = data.columns[: p if kind == "factors" else 0 : 2]
    return data.assign(**{name: pd.qcut(data[name], 3, labels=list("abc")) for name in names})


def grid() -> Rows:
    """Every solver, family and hierarchy by EBIC: the slowest of four kinds of column"""
    sizes = (60, 6), (150, 400), (10_000, 12)
    families = "gaussian", "binomial", "poisson", "cox"
    for call, family, hierarchy in itertools.product(
        hiersel.selection.CALLS, families, ("strong", "weak", "none")
    ):
        if (call, hierarchy) == ("convex", "none"):
            continue
        formula = "Surv(time, event) ~ .^2" if family == "cox" else "y ~ .^2"
        fit = partial(
            getattr(hiersel, call),
            formula,
            family=family,
            hierarchy=hierarchy,
            criterion="ebic",
            progress=False,
        )
        row = {"call": call, "family": family, "hierarchy": hierarchy}
        for n, p in sizes:
            kinds = "numbers", "factors", "genotypes", "correlated"
            slowest, kind = max(
                (cpu_seconds(partial(fit, _mixed(n, p, each, family)), 1, least=1), each) for each in kinds
            )
            row[f"{n}×{p}"] = f"{slowest:.2f} {kind}"
        yield row


if __name__ == "__main__":
    show_tables(ramp, glmnet, convex, wide, tall, small, cold, after, grid)
