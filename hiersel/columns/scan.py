"""The tiled scan of pairs: Zᵀ·diag(g)·Z scores every product of two variables without building one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from hiersel.arrays import Floats, Ints, pieces, size_of, starts_of, sum_by_block
from hiersel.columns.arithmetic import CLIP, ROWS, ByteArithmetic, FloatArithmetic
from hiersel.columns.design import LEAST_SPREAD, Design
from hiersel.columns.hits import (
    NO_HITS,
    Hits,
    best_in_tile,
    best_of,
    best_of_each,
    best_of_rows,
    hits_at,
    largest_of,
    unranked_best_of,
)
from hiersel.columns.racing import plan_heat
from hiersel.columns.spreads import Spreads, by_pair
from hiersel.columns.storage import Columns
from hiersel.parallel.tasks import Progress, run_tasks
from hiersel.terms.graph import TermGraph

PANEL, TILE, TILE_CELLS = 2048, 1024, 2**18
NARROW = 40
"""A strip of fewer columns than this is multiplied in float64, since converting would cost more."""
LONG = 1e9
"""The pairs times rows from which a scan is shared among workers."""
HEAT_WORK, HEAT_COLUMNS, HEAT_PAIRS = 5e9, 256, 3000
"""A heat in bytes pays from so many pairs times rows, left columns, and pairs for each winner."""

Score = Callable[[Floats, Ints, Ints, float], Floats]
"""From a tile of ‖(Zⱼ∘Zₖ)·g‖, which it may overwrite, to scores that are not negative. It is also given the
tile's left and right variables, and the unit that both the lengths and the scores are in."""


@dataclass(frozen=True, eq=False)
class _Panel:
    left: Ints
    right: Ints
    arithmetic: FloatArithmetic | ByteArithmetic
    count: int
    floor: float
    bounded: bool
    symmetric: bool
    per_variable: bool
    squares: bool
    score: Score | None
    unit: float


@dataclass(eq=False)
class Scanner:
    """Finds the offered products that a gradient g, which sums to zero, favours most."""

    design: Design
    graph: TermGraph
    n_jobs: int | None = None
    progress: bool | None = False

    @property
    def columns(self) -> Columns:
        return self.design.columns

    @cached_property
    def spreads(self) -> Spreads:
        return Spreads(self.design, self.graph)

    def pairs(
        self,
        left: Ints,
        right: Ints,
        g: Floats,
        count: int,
        *,
        floor: float = 0.0,
        bounded: bool = False,
        per_variable: bool = False,
        squares: bool = False,
        score: Score | None = None,
        rows: int | None = None,
    ) -> Hits:
        """The best `count` products above `floor` of one variable from each sorted list.

        A score is ‖(Zⱼ∘Zₖ)·g‖ over a divisor. If `bounded`, the divisor makes it the product's strength
        (`Design.strengths`), or for blocks a bound on it, to float32 accuracy. Otherwise it only allows for
        width, and outlying values are clipped so that they do not crowd out the rest. With `per_variable`,
        `count` holds for each variable of `left`. A `score` takes the place of the divisor. A variable
        that is in both lists is paired with itself only with `squares`. If g has several rows, a pair has
        its largest score under any of them.

        A long scan for plain scores is a race: a heat in 8-bit arithmetic passes on many more pairs than are
        wanted, and those are scored in float32. With `rows`, the heat reads no more than so many, and may
        then lose the weaker winners.
        """
        if g.ndim > 1:
            found = largest_of([
                self.pairs(left, right, row, count, floor=floor, bounded=bounded, per_variable=per_variable,
                           squares=squares, score=score, rows=rows)
                for row in g
            ])  # fmt: skip
            return (best_of_each if per_variable else best_of)([found], count)
        size = float(np.abs(g).max())
        if not (len(left) and len(right) and size):
            return NO_HITS
        symmetric = len(left) == len(right) and not per_variable and bool(np.all(left == right))
        g = g / size  # float32 then neither overflows nor underflows
        width, n = int(self.columns.widths[left].sum()), self.columns.n
        pairs = len(left) * len(right) // (1 + symmetric)
        arithmetic = FloatArithmetic(g, np.float64 if width < NARROW else np.float32, not bounded)
        whole = _Panel(left, right, arithmetic, count, floor / size, bounded, symmetric, per_variable,
                       squares, score, size)  # fmt: skip
        pays = pairs * n >= HEAT_WORK and width >= HEAT_COLUMNS and pairs >= HEAT_PAIRS * count
        if (pays or rows) and not (bounded or per_variable or score):
            best = self._race(whole, g, pairs, rows)
        else:
            panels = self._panels(whole, min(max(2**24 // n, 128), PANEL))
            hits = self._run(Scanner._scan_panel, panels, self.n_jobs if pairs * n > LONG else 1)
            best = (
                hits[0]
                if per_variable and len(hits) == 1
                else best_of(hits, count * len(left) ** per_variable)
            )
        return Hits(best.pairs, best.scores * size)

    def all_pairs(self, g: Floats, count: int, **options: Any) -> Hits:
        """As `pairs`, over every pair that the graph offers."""
        return self.pairs(*self.sides, g, count, **options)

    @property
    def sides(self) -> tuple[Ints, Ints]:
        """Two lists of variables that every offered pair has one from each of."""
        everything, hubs = np.arange(len(self.graph.classes)), self.graph.hubs
        return everything if 2 * len(hubs) > len(everything) else hubs, everything

    def squares(self, variables: Ints, g: Floats, count: int, *, floor: float = 0.0) -> Hits:
        """The strongest offered squares of the variables."""
        variables = variables[self.graph.squares[variables]]
        scores = np.zeros(len(variables))
        for piece in pieces(len(variables), self.columns.n, 2**16):
            some = variables[piece]
            squared = self.columns.read(self.columns.places(some)) ** 2
            if np.isnan(self.spreads.of_squares[some]).any():
                variance = (squared * squared) @ self.columns.share - 1
                self.spreads.of_squares[some] = np.sqrt(np.maximum(variance, LEAST_SPREAD**2))
            scores[piece] = size_of(g @ squared.T) / self.spreads.of_squares[some]
        above = scores > floor
        return best_of([Hits(np.repeat(variables[above, None], 2, axis=1), scores[above])], count)

    def _split(self, variables: Ints, width: int) -> list[Ints]:
        """Consecutive parts with about so many columns."""
        if not self.columns.has_blocks or not len(variables):
            return [variables[start : start + width] for start in range(0, len(variables), width)]
        part = starts_of(self.columns.widths[variables])[:-1] // width
        return np.split(variables, np.flatnonzero(np.diff(part)) + 1)

    def _panels(self, whole: _Panel, width: int) -> list[_Panel]:
        return [
            replace(whole, left=part, right=whole.right[whole.right >= part[0] * whole.symmetric])
            for part in self._split(whole.left, width)
        ]

    def _run(
        self, task: Callable[["Scanner", Any], Hits], items: list[Any], n_jobs: int | None
    ) -> list[Hits]:
        bar = Progress(self.progress and None, "scanning pairs", "panel", len(items))
        return run_tasks(task, self, items, n_jobs, bar, "threads")

    def _race(self, whole: _Panel, g: Floats, pairs: int, rows: int | None) -> Hits:
        heat, n_jobs = plan_heat(g, pairs, whole.count, rows), _threads(self.n_jobs)
        # The panels must not depend on the workers, or the finalists would.
        width = min(max(len(whole.left) // 2**14, 1) * 1024, PANEL, max(2**26 // len(g), 512))
        rough = replace(whole, arithmetic=ByteArithmetic(heat.g, len(self.columns)), floor=0.0)
        panels = [
            replace(each, count=2 * whole.count + heat.finalists * len(each.left) * len(each.right) // pairs)
            for each in self._panels(rough, width)
        ]
        finalists = unranked_best_of(self._run(Scanner._scan_panel, panels, n_jobs), heat.finalists).pairs
        finalists = finalists[(finalists[:, 1] // PANEL).astype(np.uint16).argsort(kind="stable")]  # by slab
        parts = [(finalists[piece], g.astype(np.float32)) for piece in pieces(len(finalists), len(g), 2**24)]
        best = best_of(self._run(Scanner._score_pairs, parts, n_jobs), whole.count)
        return Hits(best.pairs[best.scores > whole.floor], best.scores[best.scores > whole.floor])

    def _score_pairs(self, task: tuple[Ints, Floats]) -> Hits:
        """The plain scores of some pairs, one by one."""
        from hiersel.columns.integers import add_clipped_products

        (pairs, g), columns = task, self.columns
        a, b = columns.widths[pairs.T]
        starts = starts_of(a * b)
        owners = np.repeat(np.arange(len(pairs)), a * b)
        left, right = columns.starts[pairs.T[:, owners]] + divmod(
            np.arange(len(owners)) - starts[owners], b[owners]
        )
        sums = np.zeros(len(owners))
        for chunk in pieces(columns.n, 1, ROWS):
            for piece in pieces(len(owners), min(columns.n, ROWS), 2**18):
                first, second = (columns.gather(side[piece], chunk) for side in (left, right))
                add_clipped_products(first, second, CLIP, g[chunk], sums[piece])
        return Hits(pairs, np.sqrt(2 * sum_by_block(sums * sums, starts) / (a * b + 1)))

    def _scan_panel(self, panel: _Panel) -> Hits:
        floor, found = panel.floor, list[Hits]()
        for left, right, sums in self._tiles(panel):
            found.append(self._best_in(sums, left, right, panel, floor))
            held = 0 if panel.per_variable else sum(len(each.scores) for each in found)
            if held >= panel.count * (1.5 if floor else 1):
                found = [unranked_best_of(found, panel.count)]
                floor = max(floor, found[0].scores.min())
        return (best_of_each if panel.per_variable else unranked_best_of)(found, panel.count)

    def _best_in(self, sums: Floats, left: Ints, right: Ints, panel: _Panel, floor: float) -> Hits:
        if floor and isinstance(panel.arithmetic, ByteArithmetic) and sums.shape == (len(left), len(right)):
            from hiersel.columns.integers import cells_above

            self._keep_offered(sums, left, right, panel)
            return hits_at(cells_above(sums.ravel(), floor), sums.ravel(), left, right)
        scores = self._scores(sums, left, right, panel)
        if not (promising := scores.max(axis=1) > floor).any():
            return NO_HITS
        if not promising.all():
            left, scores = left[promising], scores[promising]
        self._keep_offered(scores, left, right, panel)
        if panel.per_variable:
            return best_of_rows(scores, left, right, panel.count)
        return best_in_tile(scores, left, right, floor, panel.count)

    def _tiles(self, panel: _Panel) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Variables on each side, and their columns' (Zⱼ∘Zₖ)·g in memory that the next tile reuses."""
        columns, ends = self.columns, self.columns.widths[panel.left].cumsum()
        arithmetic: Any = panel.arithmetic
        chunks, own = range(len(arithmetic.chunks)), columns.places(panel.left)
        width = max(min(TILE_CELLS // int(ends[-1]), 2**20 // min(columns.n, ROWS)), TILE)
        width //= 1 + isinstance(arithmetic, ByteArithmetic)
        # Wide tiles multiply faster, but half of what a tile has of the diagonal square is wasted.
        beyond = panel.right.searchsorted(panel.left[-1] + 1) if panel.symmetric else 0
        tiles = self._split(panel.right[beyond:], width) + self._split(panel.right[:beyond], width // 4)[::-1]
        weighted: Iterable[Any] = (arithmetic.weigh(columns, own, chunk) for chunk in chunks)
        if len(tiles) > 1:
            weighted = list(weighted)
        memory = np.empty(ends[-1] * max(columns.widths[right].sum() for right in tiles), arithmetic.dtype)
        for right in tiles:
            left = panel.left[: panel.left.searchsorted(right[-1] + 1)] if panel.symmetric else panel.left
            rows, height = columns.places(right), ends[len(left) - 1]
            for part, chunk in zip(weighted, chunks):
                values = arithmetic.load(columns, rows, chunk)
                sums = memory[: height * len(values)].reshape(height, -1)
                arithmetic.add(part, values, chunk, sums)
            yield left, right, sums

    def _scores(self, sums: Floats, left: Ints, right: Ints, panel: _Panel) -> Floats:
        """From a sum for each pair of columns to a score for each pair of variables."""
        if sums.shape == (len(left), len(right)):
            scores = np.abs(sums, out=sums)
        else:
            a, b = self.columns.widths[left], self.columns.widths[right]
            squares = by_pair(np.add, sums * sums, a, b)
            scores = np.sqrt(squares if panel.bounded else 2 * squares / (np.outer(a, b) + 1))
        if panel.score:
            return panel.score(scores, left, right, panel.unit)
        if panel.bounded:
            scores *= self.spreads.inverses(left, right)
        return scores

    def _keep_offered(self, scores: Floats, left: Ints, right: Ints, panel: _Panel) -> None:
        """Set to zero the pairs that the graph lacks, and of those that the panels meet twice, one."""
        if not self.graph.is_complete or (panel.squares and not self._has_all_squares):
            scores *= self.graph.offers_pairs(left, right)
        first, last = left.searchsorted((right[0], right[-1] + 1))
        if panel.symmetric:
            scores[first:last] *= left[first:last, None] < right + panel.squares
        elif not panel.squares:
            scores[first:last] *= left[first:last, None] != right

    @cached_property
    def _has_all_squares(self) -> bool:
        return bool(self.graph.squares.all())


def _threads(n_jobs: int | None) -> int | None:
    """A heat calls no BLAS, so where no workers are asked for it takes the threads that BLAS would have."""
    import joblib

    if n_jobs is not None or joblib.effective_n_jobs(None) > 1:
        return n_jobs
    return min((library["num_threads"] for library in _blas().info()), default=-1)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
