"""Reading a frame's numbers, however pandas lays them out."""

import io

import numpy as np
import pandas as pd
import pytest

from hiersel.data.table import Table

LAYOUTS = {
    "columns first": lambda d: d,
    "rows first": lambda d: pd.DataFrame(np.ascontiguousarray(d.to_numpy()), columns=d.columns, copy=False),
    "read_csv": lambda d: pd.read_csv(io.StringIO(d.to_csv(index=False))),
    "mixed": lambda d: d.astype({"x1": "int8", "x2": "Int64", "x70": "float32", "x9": "double[pyarrow]"}),
    "sparse": lambda d: d.astype({"x1": pd.SparseDtype(float, 0), "x2": "uint16"}),
    "reordered": lambda d: d[d.columns[::-1]].assign(text="t"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("step", [None, 2])
def test_tiles_cover_the_columns_and_find_what_is_missing(layout, step):
    X = np.random.default_rng(0).integers(0, 100, (80, 4200)).astype(float)
    X[70, 4100] = X[9, 2] = np.nan
    names = [f"x{j}" for j in range(80)]
    table = Table.of(LAYOUTS[layout](pd.DataFrame(X.T, columns=names)))
    if step:
        table, X = table.take(np.arange(0, 4200, step)), X[:, ::step]
    read = np.zeros_like(X)
    for columns, rows, tile in table.tiles(table.numeric_columns(names)):
        read[columns, rows] = tile
    np.testing.assert_array_equal(read, X)
    assert list(table.missing(names)) == ["x9", "x70"]
    np.testing.assert_array_equal(table.complete(names), ~np.isnan(X).any(axis=0))
    np.testing.assert_array_equal(table.column("x70"), X[70])
