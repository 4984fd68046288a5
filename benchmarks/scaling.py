"""Two workers against one thread, on resamples and on a scan of all pairs. It needs two idle cores.

The ways of running a job take turns, so that a passing load hits them alike, and each keeps its best time.
"First call" includes the start of joblib's processes, and for the scan the sending of the data to the
cluster. Later calls, like the later scans of one search, do without.
"""

import logging
import time
from collections.abc import Callable
from typing import Any

import joblib
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

import hiersel
from benchmarks.harness import show
from hiersel import selection
from hiersel.design import Scanner
from hiersel.fitting import prepare

ROUNDS = 3

Job = Callable[[int | None], Any]


def resamples() -> Job:
    data = hiersel.simulate.quadratic(200, 1000, rho=0.5, sigma=2).data
    return lambda n_jobs: hiersel.stability("y ~ .^2", data, n_jobs=n_jobs, progress=False).models


def scan() -> Job:
    data = hiersel.simulate.quadratic(500, 20_000, rho=0.5, sigma=2).data
    problem = prepare(selection.request("forward", "y ~ .^2", data).sample).problem
    scanners = {n_jobs: Scanner(problem.design, problem.graph, n_jobs) for n_jobs in (1, 2, None)}
    return lambda n_jobs: scanners[n_jobs].all_pairs(problem.family.y, 500).terms


def measure(name: str, job: Job) -> list[dict[str, Any]]:
    def on_dask() -> Any:
        with joblib.parallel_config(backend="dask"):
            return job(None)

    ways = {"one thread": lambda: job(1), "n_jobs=2": lambda: job(2), "Dask, 2 workers": on_dask}
    times: dict[str, list[float]] = {way: [] for way in ways}
    results = []
    for _ in range(ROUNDS):
        for way, run in ways.items():
            start = time.perf_counter()
            results.append(run())
            times[way].append(time.perf_counter() - start)
    assert all(result == results[0] for result in results), "the answers differ"
    one = min(times["one thread"])
    return [
        {"job": name, "run on": way, "first call": each[0], "best": min(each), "speed-up": one / min(each)}
        for way, each in times.items()
    ]


def main() -> None:
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster),
        threadpool_limits(1),
    ):
        rows = measure("100 resamples, 200 × 1000", resamples()) + measure("scan, 500 × 20000", scan())
    show("Seconds on one thread and on two workers", rows)


if __name__ == "__main__":
    main()
