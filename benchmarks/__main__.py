"""Every benchmark in turn, each in its own process at one thread.

Name modules to run only those. `--quick` is the ten-minute form: the main tables, with fewer draws.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import ONE_THREAD, PYTHON_PEERS, R_PEERS, has_peer

QUICK_FORM = ["products", "rivals", "recovery scenarios", "speed ramp glmnet convex tall small cold"]
NOT_BENCHMARKS = {"__main__", "demo", "peers"}


def modules() -> list[str]:
    scripts = [file for file in Path(__file__).parent.glob("*.py") if '"__main__"' in file.read_text("utf-8")]
    return sorted({file.stem for file in scripts} - NOT_BENCHMARKS)


def main(*arguments: str) -> None:
    is_quick, named = "--quick" in arguments, [each for each in arguments if each != "--quick"]
    environment = os.environ | ONE_THREAD | ({"HIERSEL_BENCH_QUICK": "1"} if is_quick else {})
    absent = [peer for peer in (*R_PEERS, *PYTHON_PEERS) if not has_peer(peer)]
    print(f"Peers that are not installed, and so are left out: {', '.join(absent) or 'none'}.", flush=True)
    failed = []
    for command in named or (QUICK_FORM if is_quick else modules()):
        start = time.perf_counter()
        if subprocess.run(
            [sys.executable, "-m", *f"benchmarks.{command}".split()], env=environment
        ).returncode:
            failed.append(command)
        print(f"\n({command} took {time.perf_counter() - start:.0f} s)", flush=True)
    sys.exit(f"These benchmarks failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
