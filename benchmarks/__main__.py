"""Every benchmark in turn, each in its own process at one thread. Name modules to run only those."""

import os
import subprocess
import sys

from benchmarks.harness import ONE_THREAD, has_peer

MODULES = [
    "speed",
    "convex",
    "parsing",
    "bridge",
    "explorer",
    "diagnostics",
    "scaling",
    "recovery",
    "products",
    "search",
    "groups",
    "families",
    "inference",
]

absent = [peer for peer in ("glmnet", "hierNet", "RAMP", "glinternet") if not has_peer(peer)]
print(f"Peers that are not installed, and so are left out: {', '.join(absent) or 'none'}.", flush=True)
failed = [
    name
    for name in sys.argv[1:] or MODULES
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], env=os.environ | ONE_THREAD).returncode
]
sys.exit(f"These benchmarks failed: {', '.join(failed)}." if failed else 0)
