"""What every fit pays before its solver starts: reading the formula, and reading the data.

python -m benchmarks.parsing
"""

from functools import partial

import numpy as np
import pandas as pd
from formulaic.parser import DefaultFormulaParser

from benchmarks.harness import seconds, show
from hiersel.data.blocks import read_blocks
from hiersel.data.drawing import draw_sample
from hiersel.data.table import Table
from hiersel.diagnostics.graph import term_graph
from hiersel.families import FAMILIES
from hiersel.formula.specification import specify
from hiersel.simulate import quadratic

NAMES = 20_000
SHAPES = [(442, 10), (500, 5000), (1000, 100_000), (1_000_000, 50)]
LAYOUTS = {
    "by columns": lambda d: d,
    "by rows": lambda d: pd.DataFrame(np.ascontiguousarray(d.to_numpy()), columns=d.columns, copy=False),
    "as read_csv": lambda d: pd.DataFrame(dict(zip(d.columns, d.to_numpy().T)), copy=False),
}


def read(data):
    table = Table.of(data)
    return read_blocks(draw_sample(specify("y ~ .^2", table), table, FAMILIES["gaussian"], {}))


def main():
    formula = f"y ~ ({' + '.join(f'x{j}' for j in range(NAMES))})^2"
    assert term_graph(formula).size == NAMES * (NAMES + 3) // 2
    ours = seconds(lambda: term_graph(formula).size)
    theirs = seconds(lambda: DefaultFormulaParser().get_ast(formula))
    row = {"term_graph": ours, "formulaic's parse alone": theirs, "ratio": ours / theirs}
    show(f"Seconds for a formula of {NAMES:,} names", [row])

    rows = []
    for n, p in SHAPES:
        data, repeats = quadratic(n, p).data, 3 if n * p > 10**7 else 30
        row = {"n × p": f"{n} × {p}", "one copy": 1000 * seconds(data.to_numpy().T.copy, repeats)}
        for name, arrange in LAYOUTS.items():
            row[name] = 1000 * seconds(partial(read, arrange(data)), repeats)
        rows.append(row)
    show("Milliseconds from formula and frame to the solver's columns, by the frame's layout", rows)


if __name__ == "__main__":
    main()
