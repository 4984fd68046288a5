"""Columns that are not widened, against the same numbers as float64."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hiersel
from benchmarks.genotypes import genotype_problem
from hiersel import HierselError
from hiersel.data import blocks
from hiersel.pipeline.tracing import prepare
from hiersel.selection import request


def named(X):
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])], copy=False)


def mapped(X, folder, order):
    np.save(folder / "X.npy", np.asarray(X, order=order))
    return named(np.load(folder / "X.npy", mmap_mode="r"))


def complete(X):
    return np.nan_to_num(X, nan=1)


LAYOUTS = {
    "int8": lambda X, _: named(complete(X).astype(np.int8) * np.int8(-127) // 2),
    "uint8": lambda X, _: named(complete(X).astype(np.uint8) * 120),
    "bool": lambda X, _: named(X > 0),
    "int64": lambda X, _: named(complete(X).astype(int)),
    "float64": lambda X, _: named(X),
    "float32": lambda X, _: named((X / 3 + 1000).astype(np.float32)),
    "float16": lambda X, _: named(X.astype(np.float16)),
    "Int8": lambda X, _: named(X).astype("Int8"),
    "Arrow": lambda X, _: named(X).astype("int8[pyarrow]"),
    "dosage": lambda X, _: named(X).astype("dosage"),
    "sparse": lambda X, _: named(X / 3).astype(pd.SparseDtype(float, 0)),
    "sparse gaps": lambda X, _: named(X).astype(pd.SparseDtype(float)),
    "mapped by column": lambda X, folder: mapped(X / 3, folder, "F"),
    "mapped by row": lambda X, folder: mapped((X / 3).astype(np.float32), folder, "C"),
}


def genotypes(n, p):
    rng = np.random.default_rng(0)
    return np.where(rng.random((n, p)) < 0.02, np.nan, rng.binomial(2, 0.2, (n, p)))


def columns_of(data, **options):
    return prepare(request("forward", "y ~ .^2", data, **options).sample).problem.design.columns


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("lost", [0, 7])
def test_every_layout_reads_as_float64_does(layout, lost, tmp_path, monkeypatch):
    rng, data = np.random.default_rng(1), LAYOUTS[layout](genotypes(90, 30), tmp_path)
    plain = named(np.column_stack([data[name].to_numpy(dtype=float, na_value=np.nan) for name in data]))
    y, age = rng.normal(size=(2, 90))
    y[:lost], age[20] = np.nan, np.nan
    others = {
        "y": y,
        "age": age,
        "site": rng.choice(list("abc"), 90),
        "last": data["x3"][::-1].to_numpy(float),
    }
    options = {"weights": rng.uniform(0.5, 2, 90), "counts": rng.integers(1, 3, 90)}
    wide = columns_of(plain.assign(**others), **options)
    monkeypatch.setattr(blocks, "NARROW_CELLS", 0)
    monkeypatch.setattr("hiersel.data.frames._SLAB_CELLS", 900)
    narrow = pickle.loads(pickle.dumps(own := columns_of(data.assign(**others), **options)))
    assert own.is_narrow
    assert len(own._values.wide) == 3 + (layout in ("uint8", "float32", "sparse") or "mapped" in layout)
    assert not wide.is_narrow
    g, some = rng.normal(size=(2, 90 - lost)), np.array([31, 2, 30, 17, 2])
    for measure in (
        lambda each: each.read(slice(None)),
        lambda each: each.read(some, slice(5, 60)),
        lambda each: each.read(4, slice(None, None, 3)),
        lambda each: each.gather(some, np.array([9, 3, 50])),
        lambda each: each.block(31),
        lambda each: each.times(g),
        lambda each: each.strengths(g, np.array([1, 31])),
        lambda each: each.basis(5).centre,
    ):
        for columns in (own, narrow):
            np.testing.assert_allclose(measure(columns), measure(wide), atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_selections_are_those_of_float64(seed, monkeypatch):
    method, data, options = genotype_problem(seed)
    with warnings.catch_warnings(action="ignore"):
        wide = method("y ~ .^2", data, **options)
        monkeypatch.setattr(blocks, "NARROW_CELLS", 0)
        monkeypatch.setattr("hiersel.search.lasso.optimality.COARSE_CELLS", 0 if seed < 4 else np.inf)
        narrow = method("y ~ .^2", data, **options)
    assert narrow.terms == wide.terms
    np.testing.assert_allclose(narrow.params, wide.params, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(("layout", "most"), [("int8", 2.5), ("Int8", 5), ("mapped by row", 2)])
def test_a_fit_takes_a_few_bytes_for_each_cell(layout, most, tmp_path):
    data = LAYOUTS[layout](genotypes(4000, 2500), tmp_path).assign(y=np.arange(4000) % 7.0)
    hiersel.forward("y ~ .", data, max_terms=1)  # what numba allocates is not the fit's
    tracemalloc.start()
    hiersel.forward("y ~ .", data, max_terms=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < most * data.size


def test_a_fit_does_not_change_with_the_callers_bytes(monkeypatch):
    monkeypatch.setattr(blocks, "NARROW_CELLS", 0)
    X = np.asfortranarray(complete(genotypes(200, 20)).astype(np.int8))
    fit = hiersel.forward("y ~ .^2", named(X).assign(y=X[:, 3] + np.random.default_rng(0).normal(size=200)))
    before = fit.missed()
    X[:] = 0
    pd.testing.assert_frame_equal(fit.missed(), before)


def test_an_infinite_float32_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(blocks, "NARROW_CELLS", 0)
    X = genotypes(50, 5).astype(np.float32)
    X[7, 3] = np.inf
    with pytest.raises(HierselError, match=r"'x3'.*row 7"):
        hiersel.forward("y ~ .", named(X).assign(y=np.arange(50)))


def test_polars_bytes_with_nulls_stay_one_byte():
    frame = pl.DataFrame({"x": pl.Series([0, None, 2], dtype=pl.Int8)})
    table = hiersel.data.table.Table.of(frame)
    assert table.slabs[0].values.itemsize == 1
    np.testing.assert_array_equal(table.column("x"), [0, np.nan, 2])
