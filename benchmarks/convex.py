"""The convex method beside hierNet and glinternet, and the three methods beside each other.

`python -m benchmarks.convex` runs every part. Name parts to run only those: peers, sizes, choosing.
"""

import sys
import time
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import linprog
from sklearn.datasets import load_diabetes

import hiersel
from benchmarks.harness import in_fresh_process, ratio, seconds, show, time_peer
from benchmarks.scenarios import EXAMPLE_1, NOTE, correlated

# Any criterion but cross-validation traces the path once, as the peers do.
path = partial(hiersel.convex, "y ~ .^2", criterion="bic", progress=False)


def standardised(n: int, p: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    data = correlated(n, p, EXAMPLE_1, 2).data
    X = data.drop(columns="y")
    X = (X - X.mean()) / X.std()
    return X.assign(y=data.y), X.to_numpy(), data.y.to_numpy()


def coefficients(fit: hiersel.Fit, p: int) -> tuple[np.ndarray, np.ndarray]:
    """Main effects, and an upper triangle of products and squares."""
    main, product = np.zeros(p), np.zeros((p, p))
    for name, value in fit.params.drop("Intercept").items():
        at = [int(part) - 1 for part in name.strip("I(x").removesuffix("^2)").split(":x")]
        if name.startswith("I(") or len(at) == 2:
            product[at[0], at[-1]] = value
        else:
            main[at[0]] = value
    return main, product


def objective(
    X: np.ndarray, y: np.ndarray, lam: float, hierarchy: str, main: np.ndarray, product: np.ndarray
) -> float:
    """hierNet's objective at any coefficients, with each product split between its parents at least cost."""
    residual = y - X @ main - np.einsum("ij,ij->i", X @ product, X)
    j, k = np.nonzero(np.triu(product, 1))
    sizes, p = np.abs(product[j, k]), len(main)
    demands = np.abs(np.diag(product)) + np.bincount(j, sizes, p) + np.bincount(k, sizes, p)
    moves = np.eye(p)[:, j] - np.eye(p)[:, k]  # of a product's load from one parent to the other
    limits = [(-size, size) if hierarchy == "weak" else (0, 0) for size in sizes]
    bounds = linprog(
        np.append(np.ones(p), np.zeros(len(j))),
        np.hstack([-np.eye(p), moves]),
        -demands,
        bounds=[(abs(value), None) for value in main] + limits,
    ).fun
    return len(y) * residual.var() / 2 + lam * (bounds + np.abs(product).sum())


def beside_hiernet(n: int, p: int, hierarchy: str) -> dict[str, object]:
    data, X, y = standardised(n, p)
    peer = time_peer("hierNet_path", X, y, strong=hierarchy == "strong")
    lambdas = np.divide(peer["lambdas"], n) if "lambdas" in peer else None
    job = partial(path, data, hierarchy=hierarchy, lambdas=lambdas)
    ours, fit, excess = seconds(job, repeats=30), job(), []
    for i, lam in enumerate(peer.get("lambdas", ())):
        theta = np.array(peer["product"])[:, :, i]
        theirs = np.array(peer["main"])[:, i], np.triu(theta + theta.T, 1) / 2 + np.diag(np.diag(theta))
        own, other = (objective(X, y, lam, hierarchy, *each) for each in (coefficients(fit.at(i), p), theirs))
        excess.append(own / other - 1)
    return {
        "job": f"{hierarchy} {n}x{p}",
        "hiersel s": ours,
        "hierNet s": peer["seconds"],
        "ratio": ratio(peer, ours),
        "objective over hierNet's: least": min(excess, default=np.nan),
        "most": max(excess, default=np.nan),
    }


def beside_glinternet(n: int, p: int) -> dict[str, object]:
    """The default grid, carried on if need be until the model has as many products as glinternet's last."""
    data, X, y = standardised(n, p)
    peer = time_peer("glinternet_path", X, y)
    first, second = path(data).path.table["lambda"][:2]
    for count in range(20, 41):
        job = partial(path, data, squares=False, lambdas=first * (second / first) ** np.arange(count))
        if (products := sum(":" in term for term in job().at(count - 1).terms)) >= peer.get(
            "interactions", 0
        ):
            break
    ours = seconds(job)
    return {
        "job": f"strong {n}x{p}",
        "hiersel s": ours,
        "glinternet s": peer["seconds"],
        "ratio": ratio(peer, ours),
        "steps": count,
        "products": products,
        "glinternet's": peer.get("interactions", np.nan),
    }


def peers() -> None:
    show("hierNet's 20 values of λ", [beside_hiernet(500, 100, "weak"), beside_hiernet(200, 30, "strong")])
    show(
        "Down to as many products as glinternet", [beside_glinternet(500, 200), beside_glinternet(200, 1000)]
    )


def sizes() -> None:
    def measure(n: int, p: int, **options: str) -> dict[str, object]:
        code = f"""
import hiersel
from benchmarks.scenarios import EXAMPLE_1, correlated
hiersel.convex("y ~ .^2", correlated(50, 10, EXAMPLE_1, 2).data, criterion="bic")
data = correlated({n}, {p}, EXAMPLE_1, 2).data
start = time.perf_counter()
fit = hiersel.convex("y ~ .^2", data, progress=False, **{options})
result.update(seconds=time.perf_counter() - start, steps=len(fit.path.table))"""
        return {"size": f"{n}x{p}", **options, **in_fresh_process(code)}

    rows = [measure(n, p, criterion="cv") for n, p in [(200, 30), (500, 100), (200, 1000), (20000, 100)]]
    rows += [measure(500, 5000, criterion=criterion) for criterion in ("bic", "cv")]
    show("Default strong fits: one path (bic), or eleven (cv)", rows)


def choosing(draws: int = 10) -> None:
    """Each method at its defaults: on simulated data with 2,000 further rows held out, then on real data."""
    methods = {"forward": hiersel.forward, "lasso": hiersel.lasso, "convex": hiersel.convex}
    many = {f"x{j}": 0.3 for j in range(1, 21)} | {f"x{j}:x{j + 2}": 0.25 for j in range(1, 19)}
    scenarios = {
        "few strong effects": (200, 200, NOTE, 2),
        "products without main effects": (300, 200, {"x1": 1, "x6": 1, "x11:x21": 1, "x31:x41": 1}, 1),
        "many weak effects": (300, 40, many, 2),
    }
    rows = []
    for name, (n, p, effects, sigma) in scenarios.items():
        for seed in range(draws):
            data, truth = correlated(n + 2000, p, effects, sigma, seed)
            for label, method in methods.items():
                start = time.perf_counter()
                fit = method("y ~ .^2", data[:n], progress=False)
                taken = time.perf_counter() - start
                error = np.sqrt(np.mean((data.y[n:] - fit.predict(data[n:])) ** 2)) / sigma
                rows.append({
                    "data": name, "method": label, "exact": set(fit.terms) == set(truth),
                    "found": len(set(fit.terms) & set(truth)) / len(truth), "terms": len(fit.terms),
                    "RMSE / σ": error, "seconds": taken,
                })  # fmt: skip
    means = pd.DataFrame(rows).groupby(["data", "method"], sort=False).mean().reset_index()
    show(f"Means of {draws} draws", means.to_dict("records"))

    data, rows = load_diabetes(as_frame=True).frame, []
    folds = np.arange(len(data)) % 5
    for label, method in methods.items():
        fits = [method("target ~ .^2", data[folds != k], progress=False) for k in range(5)]
        errors = data.target - pd.concat(fit.predict(data[folds == k]) for k, fit in enumerate(fits))
        terms = np.mean([len(fit.terms) for fit in fits])
        rows.append({"method": label, "RMSE": np.sqrt(np.mean(errors**2)), "terms": terms})
    show("Diabetes, five folds", rows)


def main(*parts: str) -> None:
    for part in (peers, sizes, choosing):
        if not parts or part.__name__ in parts:
            part()


if __name__ == "__main__":
    main(*sys.argv[1:])
