"""Independent tasks through joblib, and the progress bar of a long job."""

import pickle
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self, TypeVar

import numpy as np

from hiersel.arrays import Ints

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

QUIET_SECONDS = 2.0


class _Line:
    """One line of a notebook's output, which each write replaces. A widget would stay in the saved file."""

    encoding = "utf-8"

    def __init__(self) -> None:
        from IPython.display import DisplayHandle

        self.handle = DisplayHandle()
        self.handle.display({"text/plain": ""}, raw=True)

    def write(self, text: str) -> None:
        if text:
            self.handle.update({"text/plain": text.strip()}, raw=True)

    def flush(self) -> None:
        """Each write is sent at once."""


class Progress:
    """A bar that appears at once (True), never (False), or when a job turns out to be long (None)."""

    def __init__(self, shown: bool | None, label: str, unit: str, total: int | None = None) -> None:
        self.due = time.monotonic() + {True: 0, None: QUIET_SECONDS, False: float("inf")}[shown]
        self.options: dict[str, Any] = {"desc": label, "unit": unit, "total": total}
        self.done = 0
        self.bar: Any = None

    def advance(self) -> None:
        self.done += 1
        if self.bar is not None:
            self.bar.update()
        elif time.monotonic() >= self.due:
            from tqdm import tqdm

            ipython = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
            line: dict[str, Any] = {"file": _Line(), "ncols": 90} if hasattr(ipython, "kernel") else {}
            self.bar = tqdm(initial=self.done, leave=False, **self.options, **line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()


def with_clock(job: Callable[[], Result], shown: bool | None, label: str) -> Result:
    """The result of a job that reports no progress of its own, under a bar that counts the seconds.

    The job runs in a thread. If the wait is interrupted, it is for the caller to stop the job.
    """
    pool = ThreadPoolExecutor(1)
    future = pool.submit(job)
    pool.shutdown(wait=False)
    with Progress(shown, label, "") as bar:
        bar.options["bar_format"] = "{desc}: running, {n} s"
        while not wait([future], timeout=1).done:
            bar.advance()
    return future.result()


def run_tasks(
    task: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Sequence[Item],
    n_jobs: int | None,
    progress: Progress,
    prefer: Literal["threads", "processes"] = "processes",
) -> list[Result]:
    """`task(shared, item)` for each item, in order, on joblib's current backend.

    A cluster keeps its copy of `shared` for as long as the object lives, so it must not change between calls.
    """
    results = []
    with progress:
        # No backend is chosen unless joblib is loaded, and loading it takes longer than a small fit.
        is_serial = len(items) < 2 or n_jobs == 1 or (n_jobs is None and "joblib" not in sys.modules)
        for result in (
            map(partial(task, shared), items)
            if is_serial
            else _on_backend(task, shared, items, n_jobs, prefer)
        ):
            results.append(result)
            progress.advance()
    return results


def _on_backend(
    task: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Sequence[Item],
    n_jobs: int | None,
    prefer: str,
) -> Iterator[Result]:
    import joblib
    from threadpoolctl import threadpool_limits

    workers = joblib.effective_n_jobs(n_jobs)
    if workers == 1:
        yield from map(partial(task, shared), items)
        return
    backend = joblib.parallel.get_active_backend(prefer)[0]
    if client := getattr(backend, "client", None):
        from hiersel.parallel.dask import ship

        shipment = ship(client, shared)
        call = partial(shipment.receipt.call, task)
    elif isinstance(backend, joblib.parallel.ThreadingBackend):
        call = partial(task, shared)
    else:
        content = pickle.dumps(joblib.wrap_non_picklable_objects(shared, keep_wrapper=False))
        call = partial(_Parcel(uuid.uuid4().int, np.frombuffer(content, np.uint8)).call, task)
    kind = "generator" if backend.supports_return_generator else "list"
    parallel = joblib.Parallel(workers, prefer=prefer, return_as=kind)
    # joblib limits BLAS in the processes that it starts, but threads share this process's.
    with threadpool_limits(1, "blas"):
        # An array passed as an argument would be scattered to one Dask worker, and be lost with it.
        yield from parallel(joblib.delayed(partial(call, item))() for item in items)


@dataclass(frozen=True, eq=False)
class _Parcel:
    """Shared data for local processes, each of which unpickles it once.

    joblib would pickle it with every batch, which for a frame of 1,000 separate columns takes as long as a
    search. As one array it goes through a memory map.
    """

    key: int
    content: Ints

    def call(self, task: Callable[[Any, Item], Result], item: Item) -> Result:
        # The map itself must not be kept: joblib would wait a second for its release.
        if self.key not in _unpacked:
            _unpacked.clear()
            _unpacked[self.key] = pickle.loads(self.content.data)
        return task(_unpacked[self.key], item)


_unpacked: dict[int, Any] = {}
