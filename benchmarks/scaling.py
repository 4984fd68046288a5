"""Two workers against one thread, on resamples and on a scan of all pairs. It needs two idle cores.

The ways of running a job take turns, so that a passing load hits them alike, and each keeps its best time.
"First call" includes the start of joblib's processes, and for the scan the sending of the data to the
cluster. Later calls, like the later scans of one search, do without.
"""

import logging
import time
from collections.abc import Callable
from typing import Any

import dask
import joblib
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

import hiersel
from benchmarks.harness import show
from hiersel import selection
from hiersel.columns.scan import Scanner
from hiersel.pipeline.tracing import prepare

ROUNDS = 3
QUICK_WORKERS = {
    "distributed.worker.profile.enabled": False,
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}

Job = Callable[[int | None], Any]


def resamples() -> Job:
    data = hiersel.simulate.quadratic(200, 1000, rho=0.5, sigma=2).data
    return lambda n_jobs: hiersel.stability("y ~ .^2", data, n_jobs=n_jobs, progress=False).models


def scan() -> Job:
    data = hiersel.simulate.quadratic(500, 20_000, rho=0.5, sigma=2).data
    problem = prepare(selection.request("forward", "y ~ .^2", data).sample).problem
    scanners = {n_jobs: Scanner(problem.design, problem.graph, n_jobs) for n_jobs in (1, 2, None)}
    return lambda n_jobs: scanners[n_jobs].all_pairs(problem.family.y, 500).terms


def measure(jobs: dict[str, Job], way: str, n_jobs: int | None) -> list[dict[str, Any]]:
    rows = []
    for name, job in jobs.items():
        times = []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            answer = job(n_jobs)
            times.append(time.perf_counter() - start)
        rows.append(
            {"job": name, "run on": way, "first call": times[0], "best": min(times), "answer": answer}
        )
    return rows


def main() -> None:
    jobs = {"100 resamples, 200 × 1000": resamples(), "scan, 500 × 20000": scan()}
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with threadpool_limits(1):
        # Dask comes last: it changes this process's environment, which joblib's workers would inherit.
        rows = measure(jobs, "one thread", 1) + measure(jobs, "n_jobs=2", 2)
        with (
            dask.config.set(QUICK_WORKERS),
            LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
            Client(cluster),
            joblib.parallel_config(backend="dask"),
        ):
            rows += measure(jobs, "Dask, 2 workers", None)
    serial = {row["job"]: dict(row) for row in rows[: len(jobs)]}
    for row in rows:
        assert row.pop("answer") == serial[row["job"]]["answer"], "the answers differ"
        row["speed-up"] = serial[row["job"]]["best"] / row["best"]
    show("Seconds on one thread and on two workers", rows)


if __name__ == "__main__":
    main()
