"""Timing hiersel and its peers at one thread, and printing the results."""

import json
import math
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
QUICK = bool(os.environ.get("HIERSEL_BENCH_QUICK"))
"""Whether this is the ten-minute form, with fewer draws and without the dearest rows."""
R_PEERS, PYTHON_PEERS = ("glmnet", "hierNet", "RAMP", "glinternet"), ("adelie", "uniPairs")
PEER_PYTHON = os.environ.get("HIERSEL_PEER_PYTHON", str(Path(__file__).parents[1] / ".peers/bin/python"))
"""adelie needs numpy 1, so the Python peers have an environment of their own."""
PEER_SECONDS = 60
PEER_BYTES = 12 * 2**30


def seconds(
    job: Callable[[], Any],
    repeats: int = 25,
    budget: float = 1.0 if QUICK else 3.0,
    least: int = 2,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The best of a few warm runs at one thread. A long job is repeated only while the budget lasts."""
    times: list[float] = []
    with threadpool_limits(1):
        while len(times) < least or (len(times) < repeats and sum(times) < budget):
            start = clock()
            job()
            times.append(clock() - start)
    return min(times)


cpu_seconds = partial(seconds, clock=time.process_time)
"""For a job that stays in this process. Other work on the machine disturbs it less."""


def show(title: str, rows: Iterable[Mapping[str, Any]]) -> None:
    table = pd.DataFrame(list(rows)).to_string(index=False, na_rep="-", float_format="{:.3g}".format)
    print(f"\n{title}\n{table}", flush=True)


def show_tables(*tables: Callable[[], Iterable[Mapping[str, Any]]]) -> None:
    """Print the tables that the command line names, or else all, each under its function's docstring."""
    by_name = {table.__name__: table for table in tables}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"There is no table {', '.join(sorted(unknown))}. Choose from {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        with warnings.catch_warnings(action="ignore"):
            show(str(by_name[name].__doc__), by_name[name]())


def in_fresh_process(code: str, **environment: str) -> dict[str, Any]:
    """Run code that fills the dict `result`, and add the process's peak memory as "peak MB"."""
    epilogue = (
        "\nstatus = dict(line.split(':', 1) for line in open('/proc/self/status'))"
        "\nprint(json.dumps(result | {'peak MB': int(status['VmHWM'].split()[0]) / 1024}))"
    )
    done = subprocess.run(
        [sys.executable, "-c", f"import json, time\nresult = {{}}\n{code}{epilogue}"],
        env=os.environ | ONE_THREAD | environment,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


@cache
def has_peer(package: str) -> bool:
    if package in PYTHON_PEERS:
        command = [PEER_PYTHON, "-c", f"import importlib.util as u; exit(not u.find_spec('{package}'))"]
    else:
        command = ["Rscript", "-e", f"quit(status = !requireNamespace('{package}', quietly = TRUE))"]
    return bool(shutil.which(command[0])) and not subprocess.run(command).returncode


def time_peer(
    function: str, X: np.ndarray, y: np.ndarray, limit: float = PEER_SECONDS, **options: Any
) -> dict[str, Any]:
    """Run a function of peers.R or peers.py, whose name starts with its package's, with capped resources.

    The result has "seconds", the CPU time of the package's own call, and what the function returns. If it ran
    out of time, "seconds" is the cap and "capped" is true. If it is not installed or fails, "seconds" is NaN.
    """
    if not has_peer(package := function.split("_")[0]):
        return {"seconds": np.nan}
    program, script = (PEER_PYTHON, "peers.py") if package in PYTHON_PEERS else ("Rscript", "peers.R")

    def cap() -> None:
        allowed = math.ceil(limit) + 5  # the interpreter's start is not counted
        resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (allowed, allowed + 5))

    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([X, y]).astype(float).T.tofile(Path(folder, "data"))
        call = {"f": function, "n": len(X), "p": X.shape[1], "options": options}
        Path(folder, "call").write_text(json.dumps(call, default=np.ndarray.tolist))
        status = subprocess.run(
            [program, Path(__file__).with_name(script), folder],
            env=os.environ | ONE_THREAD,
            preexec_fn=cap,
            stdout=subprocess.DEVNULL,
        ).returncode
        if status == -signal.SIGXCPU:
            return {"seconds": limit, "capped": True}
        return {"seconds": np.nan} if status else json.loads(Path(folder, "result").read_text())


def ratio(peer: Mapping[str, Any], ours: float) -> str:
    """How many times faster hiersel was."""
    return "-" if np.isnan(peer["seconds"]) else f"{'>' * peer.get('capped', 0)}{peer['seconds'] / ours:.1f}x"
