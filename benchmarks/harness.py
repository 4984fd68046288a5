"""Timing hiersel and its peers at one thread, and printing the results."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
PEER_SECONDS = 120
PEER_BYTES = 12 * 2**30


def seconds(job: Callable[[], Any], repeats: int = 25, budget: float = 3.0, least: int = 2) -> float:
    """The best of a few warm runs at one thread. A long job is repeated only while the budget lasts."""
    times: list[float] = []
    with threadpool_limits(1):
        while len(times) < least or (len(times) < repeats and sum(times) < budget):
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    return min(times)


def show(title: str, rows: Iterable[Mapping[str, Any]]) -> None:
    table = pd.DataFrame(list(rows)).to_string(index=False, na_rep="-", float_format="{:.3g}".format)
    print(f"\n{title}\n{table}", flush=True)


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
    test = f"quit(status = !requireNamespace('{package}', quietly = TRUE))"
    return bool(shutil.which("Rscript")) and not subprocess.run(["Rscript", "-e", test]).returncode


def time_peer(
    function: str, X: np.ndarray, y: np.ndarray, limit: float = PEER_SECONDS, **options: Any
) -> dict[str, Any]:
    """Run a function of peers.R, whose name starts with its package's, under a cap on time and memory.

    The result has "seconds" for the package's own call, and what the function returns. If it ran out of
    time, "seconds" is the cap and "capped" is true. If it is not installed or fails, "seconds" is NaN.
    """
    if not has_peer(function.split("_")[0]):
        return {"seconds": np.nan}
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([X, y]).astype(float).T.tofile(Path(folder, "data"))
        call = {"f": function, "n": len(X), "p": X.shape[1], "options": options}
        Path(folder, "call").write_text(json.dumps(call, default=np.ndarray.tolist))
        try:
            subprocess.run(
                ["Rscript", Path(__file__).with_name("peers.R"), folder],
                env=os.environ | ONE_THREAD,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES)),
                stdout=subprocess.DEVNULL,
                timeout=limit + 5,  # R's start is not counted
                check=True,
            )
        except subprocess.TimeoutExpired:
            return {"seconds": limit, "capped": True}
        except subprocess.CalledProcessError:
            return {"seconds": np.nan}
        return json.loads(Path(folder, "result").read_text())


def ratio(peer: Mapping[str, Any], ours: float) -> str:
    """How many times faster hiersel was."""
    return "-" if np.isnan(peer["seconds"]) else f"{'>' * peer.get('capped', 0)}{peer['seconds'] / ours:.1f}x"
