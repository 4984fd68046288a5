"""What every fit pays before its solver starts: reading the formula, and reading the data.

python -m benchmarks.parsing
"""

import time
import timeit
from functools import partial

import numpy as np
import pandas as pd
from formulaic.parser import DefaultFormulaParser

from hiersel.diagnostics.graph import term_graph
from hiersel.formula.sample import draw_sample, read_blocks
from hiersel.formula.specification import specify
from hiersel.formula.table import Table
from hiersel.simulate import quadratic

NAMES = 20_000
SHAPES = [(442, 10), (500, 5000), (1000, 100_000), (1_000_000, 50)]
LAYOUTS = {
    "by columns": lambda d: d,
    "by rows": lambda d: pd.DataFrame(np.ascontiguousarray(d.to_numpy()), columns=d.columns, copy=False),
    "as read_csv": lambda d: pd.DataFrame(dict(zip(d.columns, d.to_numpy().T)), copy=False),
}


def milliseconds(job, repeat):
    """The least CPU time of several runs."""
    return 1000 * min(timeit.repeat(job, "import gc; gc.enable()", time.process_time, repeat, number=1))


def read(data):
    table = Table.of(data)
    return read_blocks(draw_sample(specify("y ~ .^2", table), table, "gaussian"))


def main():
    formula = f"y ~ ({' + '.join(f'x{j}' for j in range(NAMES))})^2"
    assert term_graph(formula).size == NAMES * (NAMES + 3) // 2
    ours = milliseconds(lambda: term_graph(formula).size, 5)
    theirs = milliseconds(lambda: DefaultFormulaParser().get_ast(formula), 5)
    print(f"{NAMES:,} names: term_graph {ours:.0f} ms, formulaic's parse alone {theirs:.0f} ms")

    print("\nFrom formula and frame to the solver's columns, in ms")
    print(f"{'n × p':>16}{'one copy':>13}" + "".join(f"{name:>13}" for name in LAYOUTS))
    for n, p in SHAPES:
        data, repeat = quadratic(n, p).data, 3 if n * p > 10**7 else 30
        times = [milliseconds(data.to_numpy().T.copy, repeat)]
        times += [milliseconds(partial(read, arrange(data)), repeat) for arrange in LAYOUTS.values()]
        print(f"{f'{n} × {p}':>16}" + "".join(f"{each:13.2f}" for each in times))


if __name__ == "__main__":
    main()
