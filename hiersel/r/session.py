"""Calling a function of an R script with plain values.

R runs under rpy2 in a child process, started on first use and kept. Ctrl-C can then stop compiled R code,
a crash in R spares the caller, and the caller may fork, use threads and load any C++ runtime. When R is
itself the caller, through reticulate, its own session does the work and rpy2 is never loaded.
"""

import atexit
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hiersel.errors import HierselError, warn
from hiersel.parallel.tasks import with_clock

PEERS = Path(__file__).with_name("peers.R")

calling_r: Callable[[str, str, dict[str, Any]], dict[str, Any]] | None = None
"""Set by the R package: takes a script's path, a function's name and its arguments."""

_INSTALL_R = (
    "Install R 4.5 or later, as with `conda install -c conda-forge r-base=4.5 r-glmnet`, and put it on PATH."
)


class _Worker:
    """The child process. One call runs at a time."""

    def __init__(self) -> None:
        if not find_spec("rpy2"):
            raise HierselError("rpy2 is not installed. Install it with `pip install rpy2`; it needs R 4.5.")
        if not shutil.which("R") and not os.environ.get("R_HOME"):
            raise HierselError(f"R was not found. {_INSTALL_R}")
        self.console = tempfile.TemporaryFile()  # noqa: SIM115  (closed with the process)
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.console,
            start_new_session=True,  # Ctrl-C at the prompt must not reach an idle R
        )
        atexit.register(self.stop)

    def ask(self, *request: Any) -> dict[str, Any]:
        assert self.process.stdin
        assert self.process.stdout
        try:
            pickle.dump(request, self.process.stdin, protocol=5)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.process.wait()
            self.console.seek(0)
            last = self.console.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise HierselError(
                f"R stopped with status {self.process.returncode}: {last[-300:] or 'no message'}. "
                f"If it never started, the version may be too old for rpy2. {_INSTALL_R}"
            ) from None

    def stop(self, at_once: bool = False) -> None:
        """With its input closed R leaves by itself, and removes its temporary folder."""
        atexit.unregister(self.stop)
        if at_once:
            self.process.kill()
        with suppress(OSError):
            self.process.communicate()
        self.console.close()


_lock = threading.Lock()
_workers: dict[int, _Worker] = {}  # by process: a forked child must not talk to its parent's R


def _ask_worker(
    script: str, function: str, arguments: dict[str, Any], progress: bool | None
) -> dict[str, Any]:
    with _lock:
        worker = _workers.pop(os.getpid(), None) or _Worker()
        try:
            answer = with_clock(partial(worker.ask, script, function, arguments), progress, "R")
        except BaseException:
            worker.stop(at_once=True)
            raise
        _workers[os.getpid()] = worker
        return answer


def call(script: Path, function: str, progress: bool | None = False, /, **arguments: Any) -> dict[str, Any]:
    """The named list that an R function returns, with numbers as arrays and text as lists.

    Arguments are numbers, text, arrays, None, or dicts of these. An element `error` of the list is raised
    and those of `warnings` are warned of.
    """
    answer = (calling_r or partial(_ask_worker, progress=progress))(str(script), function, arguments)
    for message in answer.pop("warnings", ()):
        warn(message)
    if "error" in answer:
        raise HierselError(answer["error"][0])
    return answer


def require(package: str) -> str:
    """Load an R package and return its version, or refuse and say what to install."""
    return call(PEERS, "load_peer", package=package)["version"][0]
