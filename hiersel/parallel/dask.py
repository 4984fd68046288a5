"""The data that tasks share, sent once to each worker of a Dask cluster.

It travels as worker plugins. The scheduler holds those, and hands them to any worker that joins or restarts.
Scattered data has no such home: Dask thins out its copies, and tasks fail when the last one's worker dies.
"""

import asyncio
import inspect
import pickle
import threading
import uuid
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import cloudpickle
from distributed import Client, WorkerPlugin, get_worker

PART_BYTES = 2**24
"""Small parts travel faster than large ones, and no message of Dask's can hold one of over 2 GB."""

_unpacking = threading.Lock()


class _Part(WorkerPlugin):
    """A piece of the pickled data. Once it is unpickled, the first piece holds the `value`."""

    value: Any = None

    def __init__(self, content: bytes) -> None:
        self.content = content


class Receipt(NamedTuple):
    """The names of a shipment's parts: all that a task needs to carry."""

    names: tuple[str, ...]

    def call(self, task: Callable[[Any, Any], Any], item: Any) -> Any:
        """On a worker, `task(shared, item)`."""
        parts: list[Any] = [get_worker().plugins[name] for name in self.names]
        first = parts[0]
        with _unpacking:
            if first.content:
                first.content = b"".join(part.content for part in parts)
                for part in parts[1:]:  # so that the worker never holds the data three times over
                    part.content = b""
                first.value, first.content = pickle.loads(first.content), b""
        return task(first.value, item)


class Shipment:
    """Data on a cluster's workers. They let it go when this object does."""

    def __init__(self, client: Client, shared: Any) -> None:
        content, key = cloudpickle.dumps(shared), uuid.uuid4().hex
        starts = range(0, len(content), PART_BYTES)
        self.client, self.receipt = client, Receipt(tuple(f"hiersel-{key}-{start}" for start in starts))
        weakref.finalize(self, _recall, client, self.receipt)
        for name, start in zip(self.receipt.names, starts):
            part = _Part(content[start : start + PART_BYTES])
            try:
                client.register_plugin(part, name)
            except OSError:  # a worker died as it was sent, and the others may not have it yet
                client.register_plugin(part, name)


_shipments: "weakref.WeakKeyDictionary[Any, Shipment]" = weakref.WeakKeyDictionary()


def ship(client: Client, shared: Any) -> Shipment:
    """A search scans many times, so a shipment lasts as long as `shared` does. A tuple's lasts one call."""
    if isinstance(shared, tuple):
        return Shipment(client, shared)
    if shared not in _shipments or _shipments[shared].client is not client:
        _shipments[shared] = Shipment(client, shared)
    return _shipments[shared]


def _recall(client: Client, receipt: Receipt) -> None:
    for name in receipt.names if client.status == "running" else ():
        with suppress(OSError, ValueError):  # a worker has died, or the part was never sent
            # The garbage collector may run in the client's own thread, where its calls return coroutines.
            if inspect.isawaitable(reply := client.unregister_worker_plugin(name)):
                asyncio.ensure_future(reply)  # noqa: RUF006
