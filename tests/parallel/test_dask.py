"""The same results serially, on two local workers, and on a Dask cluster of processes on loopback."""

import logging
import os
import signal
from dataclasses import replace
from functools import partial

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import hiersel
from benchmarks.genotypes import genotypes
from hiersel import HierselError, selection
from hiersel.parallel import dask as cluster
from hiersel.parallel.tasks import Progress, run_tasks
from hiersel.pipeline.tracing import prepare

NARROW = hiersel.simulate.quadratic(120, 10, {"x1": 1, "x2": 0.5, "x1:x2": 0.5, "x3": 0.3}).data
WIDE = hiersel.simulate.quadratic(80, 6400, {"x1": 2, "x7:x3900": 3, "x1500:x2500": 2}).data


def scan(n_jobs=None):
    problem = prepare(selection.request("forward", "y ~ .^2", WIDE).sample).problem
    hits = replace(problem, n_jobs=n_jobs).scanner.all_pairs(problem.family.y, 50)
    return hits.pairs.tolist(), hits.scores.tolist()


JOBS = {
    "resamples": lambda **own: hiersel.stability("y ~ .^2", NARROW, resamples=24, seed=3, **own).models,
    "splits": lambda **own: hiersel.infer("y ~ .^2", NARROW, splits=6, seed=3, **own).table.to_dict(),
    "folds": lambda **own: hiersel.forward(
        "y ~ .^2", NARROW, criterion="cv", folds=4, **own
    ).path.table.to_dict(),
    "scan": scan,
    "search": lambda **own: hiersel.forward("y ~ .^2", WIDE, **own).params.to_dict(),
}


@pytest.fixture(scope="module")
def serial():
    return {name: job() for name, job in JOBS.items()}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local) as client:
        yield client


@pytest.fixture
def watched(client):
    """Gives each worker's count of tasks and the names of the data that it received."""

    class Watch(WorkerPlugin):
        def setup(self, worker):
            self.worker, self.tasks, self.parts = worker, 0, set()

        def transition(self, key, start, finish, **_):
            self.tasks += finish == "executing"
            self.parts |= {name for name in self.worker.plugins if name.startswith("hiersel")}

    def report(dask_worker):
        watch = dask_worker.plugins["watch"]
        return watch.tasks, watch.parts, [name for name in dask_worker.plugins if name.startswith("hiersel")]

    client.wait_for_workers(2, timeout=60)
    client.register_plugin(Watch(), "watch")
    yield lambda: list(client.run(report).values())
    client.unregister_worker_plugin("watch")


@pytest.mark.parametrize("name", JOBS)
def test_two_local_workers(name, serial):
    assert JOBS[name](n_jobs=2) == serial[name]


@pytest.mark.parametrize("name", JOBS)
def test_a_cluster_does_the_work_and_gets_the_data_once(name, serial, watched):
    with joblib.parallel_config(backend="dask"):
        assert JOBS[name]() == serial[name]
    reports = watched()
    assert len(reports) == 2
    for tasks, received, still_held in reports:
        assert tasks > 0
        assert len(received) == 1
        assert not still_held


def test_a_heat_in_bytes_is_the_same_anywhere_and_its_workers_get_one_byte_a_cell(client, monkeypatch):
    data = genotypes(rng := np.random.default_rng(0), 1100, 4000).assign(y=rng.normal(size=1100))
    problem, sent = prepare(selection.request("forward", "y ~ .^2", data).sample).problem, []
    monkeypatch.setattr(client, "register_plugin", partial(weighed, client.register_plugin, sent))

    def race(n_jobs):
        return replace(problem, n_jobs=n_jobs).scanner.all_pairs(problem.family.y, 50).by_term

    expected = race(1)
    assert race(2) == expected
    with joblib.parallel_config(backend="dask"):
        assert race(None) == expected
    assert data.size < sum(sent) < 1.2 * data.size


def weighed(register, sent, part, name):
    sent.append(len(part.content))
    return register(part, name)


def test_tasks_do_not_carry_the_data_which_may_come_in_many_parts(client, monkeypatch):
    class Counted:
        def __init__(self):
            self.values = np.arange(5000.0)

        def __getstate__(self):
            pickled.append(1)
            return self.__dict__

    def task(shared, item):
        return shared[0].values[item].sum()

    pickled, items = [], np.split(np.arange(5000), 10)
    monkeypatch.setattr(cluster, "PART_BYTES", 9000)
    with joblib.parallel_config(backend="dask"):
        sums = run_tasks(task, (Counted(),), items, None, Progress(False, "", ""))
    assert sums == [item.sum() for item in items]
    assert len(pickled) == 1


def test_a_refusal_on_a_worker_reaches_the_caller(client):
    with joblib.parallel_config(backend="dask"), pytest.raises(HierselError, match="max_terms"):
        hiersel.stability("y ~ .", NARROW, force="x1 + x2", max_terms=1, resamples=2)


def test_the_callers_own_functions_reach_the_workers(client):
    def cube(x):
        return x**3

    expected = hiersel.stability("y ~ cube(x1) * x2", NARROW, resamples=4).models
    with joblib.parallel_config(backend="dask"):
        assert hiersel.stability("y ~ cube(x1) * x2", NARROW, resamples=4).models == expected


@pytest.mark.parametrize(("name", "victims", "last_task"), [("scan", 1, 1), ("resamples", 2, 2)])
def test_losing_workers_in_mid_run_changes_nothing(name, victims, last_task, serial, client):
    class Fatal(WorkerPlugin):
        """Kills a worker, without warning, as it starts its last task."""

        def setup(self, worker):
            self.tasks = 0

        def transition(self, key, start, finish, **_):
            self.tasks += finish == "executing"
            if self.tasks == last_task and os.getpid() in doomed:
                os.kill(os.getpid(), signal.SIGKILL)

    client.wait_for_workers(2, timeout=60)
    doomed = set(list(client.run(os.getpid).values())[:victims])
    client.register_plugin(Fatal(), "fatal")
    with joblib.parallel_config(backend="dask"):
        assert JOBS[name]() == serial[name]
    assert doomed.isdisjoint(client.run(os.getpid).values())
