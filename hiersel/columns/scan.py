"""The tiled scan of pairs: Zᵀ·diag(g)·Z scores every product of two variables without building one."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hiersel.arrays import Floats, Ints, pieces, size_of, starts_of
from hiersel.columns.design import LEAST_SPREAD, Design
from hiersel.columns.hits import NO_HITS, Hits, best_in_tile, best_of, best_of_each, best_of_rows, largest_of
from hiersel.columns.spreads import Spreads, by_pair
from hiersel.columns.storage import Columns
from hiersel.parallel.tasks import Progress, run_tasks
from hiersel.terms.graph import TermGraph

PANEL, TILE, ROWS, TILE_CELLS = 2048, 1024, 4096, 2**18
NARROW = 40
"""A strip of fewer columns than this is multiplied in float64, since converting would cost more."""
CLIP = 4.0

Score = Callable[[Floats, Ints, Ints, float], Floats]
"""From a tile of ‖(Zⱼ∘Zₖ)·g‖, which it may overwrite, to scores that are not negative. It is also given the
tile's left and right variables, and the unit that both the lengths and the scores are in."""


@dataclass(frozen=True, eq=False)
class _Panel:
    left: Ints
    right: Ints
    g: Floats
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
    ) -> Hits:
        """The best `count` products above `floor` of one variable from each sorted list.

        A score is ‖(Zⱼ∘Zₖ)·g‖ over a divisor. If `bounded`, the divisor makes it the product's strength
        (`Design.strengths`), or for blocks a bound on it, to float32 accuracy. Otherwise it only allows for
        width, and outlying values are clipped so that they do not crowd out the rest. With `per_variable`,
        `count` holds for each variable of `left`. A `score` takes the place of the divisor. A variable
        that is in both lists is paired with itself only with `squares`. If g has several rows, a pair has
        its largest score under any of them.
        """
        if g.ndim > 1:
            found = largest_of([
                self.pairs(left, right, row, count, floor=floor, bounded=bounded, per_variable=per_variable,
                           squares=squares, score=score)
                for row in g
            ])  # fmt: skip
            return (best_of_each if per_variable else best_of)([found], count)
        size = float(np.abs(g).max())
        if not (len(left) and len(right) and size):
            return NO_HITS
        symmetric = len(left) == len(right) and not per_variable and bool(np.all(left == right))
        g = g / size  # float32 then neither overflows nor underflows
        panels = [
            _Panel(part, right[right >= part[0]] if symmetric else right, g, count, floor / size, bounded,
                   symmetric, per_variable, squares, score, size)
            for part in self._split(left, min(max(2**24 // self.columns.n, 128), PANEL))
        ]  # fmt: skip
        bar = Progress(self.progress and None, "scanning pairs", "panel", len(panels))
        is_long = len(left) * len(right) * self.columns.n > 2e9
        hits = run_tasks(Scanner._scan_panel, self, panels, self.n_jobs if is_long else 1, bar, "threads")
        best = hits[0] if len(hits) == 1 else best_of(hits, count * len(left) if per_variable else count)
        return Hits(best.pairs, best.scores * size)

    def all_pairs(
        self, g: Floats, count: int, *, floor: float = 0.0, bounded: bool = False, score: Score | None = None
    ) -> Hits:
        """As `pairs`, over every pair that the graph offers."""
        everything, hubs = np.arange(len(self.graph.classes)), self.graph.hubs
        left = everything if 2 * len(hubs) > len(everything) else hubs
        return self.pairs(left, everything, g, count, floor=floor, bounded=bounded, score=score)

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

    def _scan_panel(self, panel: _Panel) -> Hits:
        floor, hits, found = panel.floor, NO_HITS, []
        for left, right, sums in self._tiles(panel):
            scores = self._scores(sums, left, right, panel)
            if not (promising := scores.max(axis=1) > floor).any():
                continue
            left, scores = left[promising], scores[promising]
            self._keep_offered(scores, left, right, panel)
            if panel.per_variable:
                found.append(best_of_rows(scores, left, right, panel.count))
                continue
            hits = best_of([hits, best_in_tile(scores, left, right, floor, panel.count)], panel.count)
            floor = max(floor, hits.scores[-1]) if len(hits.scores) == panel.count else floor
        return best_of_each(found, panel.count) if panel.per_variable else hits

    def _tiles(self, panel: _Panel) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Variables on each side, and their columns' (Zⱼ∘Zₖ)·g in memory that the next tile reuses."""
        columns, ends = self.columns, self.columns.widths[panel.left].cumsum()
        dtype: type[np.floating] = np.float64 if ends[-1] < NARROW else np.float32
        is_clipped = dtype is np.float32 and not panel.bounded

        def load(rows: Ints | slice, chunk: slice) -> Floats:
            values: Floats = columns.read(rows, chunk).astype(dtype, copy=False)
            return np.clip(values, -CLIP, CLIP, out=values) if is_clipped else values

        chunks, own = list(pieces(columns.n, 1, ROWS)), columns.places(panel.left)
        width = max(min(TILE_CELLS // int(ends[-1]), 2**20 // min(columns.n, ROWS)), TILE)
        # Wide tiles multiply faster, but half of what a tile has of the diagonal square is wasted.
        beyond = panel.right.searchsorted(panel.left[-1] + 1) if panel.symmetric else 0
        tiles = self._split(panel.right[:beyond], width // 4) + self._split(panel.right[beyond:], width)
        weighted: Iterable[Floats] = (load(own, chunk) * panel.g[chunk].astype(dtype) for chunk in chunks)
        if len(tiles) > 1:
            weighted = list(weighted)
        memory = np.empty(ends[-1] * max(columns.widths[right].sum() for right in tiles), dtype)
        for right in tiles:
            left = panel.left[: panel.left.searchsorted(right[-1] + 1)] if panel.symmetric else panel.left
            rows, height = columns.places(right), ends[len(left) - 1]
            for part, chunk in zip(weighted, chunks):
                values = load(rows, chunk)
                sums = memory[: height * len(values)].reshape(height, -1)
                if chunk.start:
                    sums += part[:height] @ values.T
                else:
                    np.matmul(part[:height], values.T, out=sums)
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
