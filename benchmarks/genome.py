"""The scan in bytes against float32 and PLINK 1.9, and searches at genome scale.

Name parts to run only those. `large` runs only if it is named: it writes 250 MB, and takes some minutes.
Times are the processor's, at one thread, but for `threads`, which needs two idle cores.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import hiersel
from benchmarks.genotypes import genotype_problem, genotypes, linked_markers, pure_product
from benchmarks.harness import in_fresh_process, show
from hiersel.columns import integers, racing, scan
from hiersel.data import blocks
from hiersel.pipeline.tracing import prepare
from hiersel.selection import request

Rows = Iterator[dict[str, Any]]
WINNERS = {500: 500, 1000: 262, 2000: 131}
"""How many pairs the look-ahead asks for, at each number of rows."""


def timed(job: Callable[[], Any], repeats: int = 1, clock: Any = time.process_time) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start, result = clock(), job()
        times.append(clock() - start)
    return min(times), result


def as_float64() -> Any:
    return mock.patch.object(blocks, "NARROW_CELLS", np.inf)


def in_float32() -> Any:
    return mock.patch.object(scan, "HEAT_WORK", np.inf)


def planted(n: int, p: int, strength: float = 17, seed: int = 0, **options: Any) -> pd.DataFrame:
    data = genotypes(rng := np.random.default_rng(seed), n, p, **options)
    return data.assign(y=pure_product(data.x77, data[f"x{p - 77}"], strength) + rng.normal(size=n))


def scanner_of(data: pd.DataFrame) -> scan.Scanner:
    return prepare(request("forward", "y ~ .^2", data).sample).problem.scanner


def write_plink(stem: Path, markers: Iterable[np.ndarray], phenotypes: np.ndarray) -> None:
    """A marker of −1 is missing. The number of rows must be a multiple of four."""
    with open(f"{stem}.bed", "wb") as bed, open(f"{stem}.bim", "w") as bim:
        bed.write(b"\x6c\x1b\x01")
        for j, marker in enumerate(markers):
            bed.write(np.array([3, 2, 0, 1], np.uint8)[marker].reshape(-1, 4) @ np.uint8([1, 4, 16, 64]))
            bim.write(f"1\tx{j}\t0\t{j + 1}\tA\tG\n")
    Path(f"{stem}.fam").write_text("".join(f"f id{i} 0 0 1 {y}\n" for i, y in enumerate(phenotypes)))


def plink_seconds(data: pd.DataFrame, phenotypes: np.ndarray, test: str, p: int) -> float:
    """For each pair and row, from its time on the first p markers, less its time on ten."""
    if not shutil.which("plink1.9"):
        return np.nan
    times = []
    for count in (10, p):
        with tempfile.TemporaryDirectory() as folder:
            write_plink(stem := Path(folder, "data"), data.iloc[:, :count].to_numpy().T, phenotypes)
            call = ["plink1.9", "--bfile", stem, "--out", stem, test, "--threads", "1", "--memory", "1000"]
            job = partial(subprocess.run, call, check=True, capture_output=True)
            times.append(timed(job, 2, lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))[0])
    return (times[1] - times[0]) / (len(data) * p * (p - 1) / 2)


def speed() -> Rows:
    """One scan for the look-ahead's shortlist, and a whole forward search"""
    for n, p, repeats in ((500, 5000, 9), (2000, 20_000, 2)):
        data, count = planted(n, p), WINNERS[n]
        scanner, y = scanner_of(data), data.y.to_numpy()
        responses = {"normal": y, "case or control": 1 + (y > np.median(y))}
        with as_float64(), in_float32():
            floats = timed(partial(scanner_of(data).all_pairs, y - y.mean(), count), repeats // 2)[0]
        for name, response in responses.items():
            job = partial(scanner.all_pairs, response - response.mean(), count)
            own = timed(job, repeats)[0]
            row = {"n×p": f"{n}×{p}", "response": name, "float32": floats, "scan": own, "ratio": floats / own}
            if n == 2000:
                each = own / (n * p * (p - 1) / 2)
                row["--epistasis"] = plink_seconds(data, response, "--epistasis", 600) / each
                if name == "normal":
                    row["forward"], fit = timed(partial(hiersel.forward, "y ~ .^2", data, progress=False))
                    assert f"x77:x{p - 77}" in fit.terms
                    with mock.patch.object(integers, "multiplier", return_value=integers.onnx_multiplier()):
                        row["by ONNX Runtime"] = timed(job)[0]
                else:
                    row["--fast-epistasis"] = plink_seconds(data, response, "--fast-epistasis", 4000) / each
            yield row


def threads() -> Rows:
    """A scan on one thread and on two"""
    data = planted(2000, 20_000)
    scanner, g = scanner_of(data), data.y.to_numpy() - data.y.mean()
    jobs = [partial(replace(scanner, n_jobs=n_jobs).all_pairs, g, WINNERS[2000]) for n_jobs in (1, 2)]
    one, two = np.min([[timed(job, 1, time.perf_counter)[0] for job in jobs] for _ in range(3)], axis=0)
    yield {"one": one, "two": two, "ratio": one / two}


def agreement(seeds: range = range(200)) -> Rows:
    """Random problems whose selection in bytes, with every shortlist raced, is that in float64"""
    same = raced = 0
    for seed in seeds:
        method, data, options = genotype_problem(seed)
        with (
            warnings.catch_warnings(action="ignore"),
            mock.patch.object(scan, "plan_heat", wraps=racing.plan_heat) as heat,
        ):
            floats = data.astype(dict.fromkeys(data.columns.drop("site"), float))
            expected = method("y ~ .^2", floats, **options).terms
            with (
                mock.patch.object(blocks, "NARROW_CELLS", 0),
                mock.patch.multiple(scan, HEAT_WORK=0, HEAT_COLUMNS=scan.NARROW, HEAT_PAIRS=0),
            ):
                same += method("y ~ .^2", data, **options).terms == expected
        raced += heat.called
    yield {"problems": len(seeds), "with a heat": raced, "same": same}


def recovery() -> Rows:
    """A pair of 8 standard errors without main effects, at 1,000 × 3,300, in 10 draws"""
    for frequencies in ((0.05, 0.5), (0.01, 0.05)):
        row = dict.fromkeys(("found", "found in float32", "same model", "winners lost"), 0)
        for seed in range(10):
            data = planted(1000, 3300, 8, seed, frequencies=frequencies)
            scanner, g, fits, winners = scanner_of(data), data.y.to_numpy() - data.y.mean(), [], []
            for limit in (scan.HEAT_WORK, np.inf):
                with mock.patch.object(scan, "HEAT_WORK", limit), warnings.catch_warnings(action="ignore"):
                    fits.append(hiersel.forward("y ~ .^2", data, progress=False).terms)
                    winners.append(set(scanner.all_pairs(g, WINNERS[1000]).terms))
            row["found"] += "x77:x3223" in fits[0]
            row["found in float32"] += "x77:x3223" in fits[1]
            row["same model"] += fits[0] == fits[1]
            row["winners lost"] += len(winners[1] - winners[0])
        yield {"allele frequencies": frequencies, **row, "of": 10 * WINNERS[1000]}


_LARGE = """
import hiersel, pandas
from hiersel.data.plink import read_plink
start = time.process_time()
data = read_plink("{0}/data", pandas.read_csv("{0}/covariates.csv", index_col=0))
result["reading"] = time.process_time() - start
fit = hiersel.forward("y ~ .^2", data, progress=False)
result |= {{"in all": time.process_time() - start, "terms": fit.terms, "summary": str(fit.summary())}}
"""


def large(n: int = 10_000, p: int = 100_000) -> Rows:
    """From a .bed file with 1% missing and linked markers, with a pair of 12 standard errors"""
    rng, parents = np.random.default_rng(0), []

    def markers() -> Iterator[np.ndarray]:
        for j, marker in enumerate(linked_markers(rng, n, p)):
            parents.extend([marker.copy()] * (j in (777, p - 777)))
            marker[rng.integers(n, size=n // 100)] = -1
            yield marker

    with tempfile.TemporaryDirectory() as folder:
        write_plink(Path(folder, "data"), markers(), np.full(n, -9))
        age, site = rng.normal(50, 10, n), rng.choice(list("abc"), n)
        y = pure_product(*parents, 12) + 0.02 * age + 0.3 * (site == "a") + rng.normal(size=n)
        covariates = pd.DataFrame({"y": y, "age": age, "site": site}).rename(index="id{}".format)
        covariates.sample(frac=1, random_state=0).to_csv(Path(folder, "covariates.csv"))
        result = in_fresh_process(_LARGE.format(folder))
    print(result.pop("summary"))
    yield result


if __name__ == "__main__":
    with threadpool_limits(1):
        for name in sys.argv[1:] or ("speed", "threads", "agreement", "recovery"):
            show(globals()[name].__doc__, globals()[name]())
