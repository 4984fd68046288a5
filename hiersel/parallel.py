"""Independent tasks through joblib, and the progress bar of a long job."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, TypeVar

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

QUIET_SECONDS = 2.0


class Progress:
    """A bar that appears at once (True), never (False), or when a job turns out to be long (None)."""

    def __init__(self, shown: bool | None, label: str, unit: str, total: int | None = None) -> None:
        self.due = time.monotonic() + {True: 0, None: QUIET_SECONDS, False: float("inf")}[shown]
        self.options = {"desc": label, "unit": unit, "total": total}
        self.done = 0
        self.bar: Any = None

    def advance(self) -> None:
        self.done += 1
        if self.bar is not None:
            self.bar.update()
        elif time.monotonic() >= self.due:
            from tqdm.auto import tqdm  # in Jupyter this loads ipywidgets, so short jobs do without

            self.bar = tqdm(initial=self.done, leave=False, **self.options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()


def run_tasks(
    task: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Sequence[Item],
    n_jobs: int | None,
    progress: Progress,
    prefer: Literal["threads", "processes"] = "processes",
) -> list[Result]:
    """`task(shared, item)` for each item, in order, on joblib's current backend."""
    results = []
    with progress:
        if len(items) < 2 or n_jobs == 1:
            for item in items:
                results.append(task(shared, item))
                progress.advance()
            return results

        import joblib
        from threadpoolctl import threadpool_limits

        parallel = joblib.Parallel(n_jobs, prefer=prefer, return_as="generator")
        # joblib limits BLAS in the processes that it starts, but threads share this process's.
        with threadpool_limits(1 if joblib.effective_n_jobs(n_jobs) > 1 else None, "blas"):
            for result in parallel(joblib.delayed(task)(shared, item) for item in items):
                results.append(result)
                progress.advance()
    return results
