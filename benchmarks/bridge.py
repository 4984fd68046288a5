"""What crossing between Python and R costs, in each direction."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hiersel
from benchmarks.harness import ONE_THREAD, has_peer, show
from hiersel.r import session

ROOT = Path(__file__).parents[1]

TIME_IN_R = """
library(hiersel)
data <- simulate_quadratic(500, 5000, rho = 0.5, sigma = 2, seed = 0)$data
x <- as.matrix(data[names(data) != "y"])
python <- reticulate::import("hiersel", convert = FALSE)
frame <- python$simulate$quadratic(500L, 5000L, rho = 0.5, sigma = 2)$data
calls <- expression(python$forward("y ~ .^2", frame), hiersel(y ~ .^2, data), hiersel(x, data$y))
seconds <- function(call) sum(system.time(eval(call))[c("user.self", "sys.self")])
cat(apply(replicate(12, sapply(calls, seconds)), 1, min))
"""

TIMED_PEERS = """
source("{peers}", local = TRUE)
timed <- function(run, ...) {{
  start <- Sys.time()
  answer <- get(run)(...)
  c(answer, seconds = as.numeric(Sys.time() - start, units = "secs"))
}}
"""


def bridge(package: str, folder: str, **options: object) -> dict[str, object]:
    """The whole call beside the part of that same call which the package took, as R's clock has it."""
    data = hiersel.simulate.quadratic(500, 100, rho=0.5, sigma=2).data
    script, call, inside = Path(folder, "timed.R"), session.call, []
    script.write_text(TIMED_PEERS.format(peers=session.PEERS))

    def timed(source: Path, function: str, *progress: bool | None, **arguments: object) -> dict:
        answer = call(script, "timed", *progress, run=function, **arguments)
        inside.append(answer["seconds"][0])
        return answer

    session.require(package)  # R's start is paid once in a session
    session.call = timed
    try:
        start = time.perf_counter()
        getattr(hiersel.r, package.lower())("y ~ .^2", data, **options)
        whole = time.perf_counter() - start
    finally:
        session.call = call
    own = inside[-1]
    return {
        "package": package,
        **options,
        "R's own s": own,
        "whole s": whole,
        "added": f"{whole / own - 1:.0%}",
    }


def r_package(folder: str) -> list[dict[str, object]]:
    """The CPU time of each call, in turns within one process."""
    subprocess.run(["R", "CMD", "INSTALL", "-l", folder, ROOT / "r"], capture_output=True, check=True)
    libraries = os.pathsep.join(filter(None, [folder, os.environ.get("R_LIBS")]))
    own = {"R_LIBS": libraries, "RETICULATE_PYTHON": sys.executable, "R_USER_CACHE_DIR": folder}
    output = subprocess.check_output(["Rscript", "-e", TIME_IN_R], env=os.environ | ONE_THREAD | own)
    times = dict(zip(("Python", "R, a formula", "R, x and y"), map(float, output.split())))
    return [{"call": call, "s": each, "ratio": each / times["Python"]} for call, each in times.items()]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        runs = [("glmnet", "cv"), ("glmnet", "bic"), ("hierNet", "bic")]
        rows = [
            bridge(package, folder, criterion=criterion) for package, criterion in runs if has_peer(package)
        ]
        show("The bridge at 500 × 100, with cross-validation and for the path alone", rows)
        if has_peer("reticulate"):
            show("A warm forward selection at 500 × 5000", r_package(folder))


if __name__ == "__main__":
    main()
