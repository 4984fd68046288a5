"""The columns of a shrunken model, from raw rows with gaps; and the model and the path that hold them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from itertools import compress
from typing import Any

import numpy as np

from hiersel.arrays import Bools, Floats, Ints, pieces, starts_of
from hiersel.columns.basis import multiply
from hiersel.columns.curves import curve_block
from hiersel.data import screening
from hiersel.data.table import Table
from hiersel.data.variables import Variable
from hiersel.formula.expressions import Functions
from hiersel.model.coding import Coding
from hiersel.model.extent import Extent
from hiersel.model.model import Model
from hiersel.model.path import Path
from hiersel.terms.marginality import Curve, Term

SWEEPS = 12
Standard = Mapping[int, Floats]
"""Variable j's standardised columns, with gaps filled. If it had any, key ~j has what they were filled
with, and NaN in the other rows. So a caller who replaces the variable's columns also closes its gaps."""


KINDS = ("linear", "curved", "interaction")


def kind_of(term: Term) -> str:
    return KINDS[0 if len(term) == 1 else 1 if len(set(term)) == 1 else 2]


def is_seen(standard: Standard, j: int, rows: slice = slice(None)) -> Bools:
    """The rows in which a variable's value is not a filled one."""
    return standard[j][0, rows] != (standard[~j][0, rows] if ~j in standard else np.nan)


def raw_columns(
    variables: Mapping[int, Variable],
    table: Table,
    functions: Functions,
    unseen: Mapping[int, Floats] | None = None,
) -> Floats:
    """The variables' own columns, one under another, with NaN for a gap. Plain numbers are read in bulk."""
    listed = list(variables.values())
    starts = starts_of([variable.width for variable in listed])
    places = table.numeric_columns([v.source if v.is_number and not v.timing else None for v in listed])
    values, plain = np.empty((starts[-1], len(table))), np.flatnonzero(places >= 0)
    is_read = places >= 0
    for piece, rows, tile in table.tiles(places[plain]) if len(table) else ():
        values[starts[plain[piece]], rows] = tile
        is_read[plain[piece]] &= ~(np.abs(tile) > screening.MAX_MAGNITUDE).any(axis=1)  # replay refuses it
    for (j, variable), start, done in zip(variables.items(), starts, is_read):
        if not done:
            block = variable.replay(table, functions, None if unseen is None else unseen[j], fills=False)
            values[start : start + variable.width] = block
    return values


def fill(Z: Floats, absent: Any, extent: Extent | None) -> None:
    """Put in each gap its regression on the row's other values, by Gauss and Seidel's sweeps; or the mean."""
    Z[absent] = 0
    if extent is None or not len(rows := np.flatnonzero(absent.any(axis=0))):
        return
    precision, part, lacking = extent.root.T @ extent.root, Z[:, rows], absent[:, rows]
    for j in np.tile(np.flatnonzero(lacking.any(axis=1)), SWEEPS):
        part[j] -= lacking[j] * (precision[j] @ part) / precision[j, j]
    Z[:, rows] = part


@dataclass(frozen=True, eq=False)
class ShrunkenCoding(Coding):
    """A coding whose `bases` scale each variable and curve to the prior, and which has none for products.

    `ranges` has the least and the greatest value of each standardised column that is not a factor's, and
    `margins` are the shares of that range for which a line and a curve go on. `bends` are the values, at the
    knots of its curve, of a variable's parabola in rank, which the `bent` products use. The main effect of a
    `flagged` variable ends with a column that marks its gaps. `extent` whitens all the variables' columns.
    """

    ranges: Mapping[int, Floats] = field(default_factory=dict)
    margins: tuple[float, float] = (0.0, 0.0)
    bends: Mapping[int, Floats] = field(default_factory=dict)
    bent: frozenset[Term] = frozenset()
    flagged: frozenset[int] = frozenset()
    extent: Extent | None = None

    @cached_property
    def starts(self) -> Ints:
        return starts_of([self.bases[j,].rank for j in self.variables])

    def stacked(self, raw: Floats) -> Floats:
        """The result of `raw_columns`, standardised in its own memory."""
        start = 0
        for (j, variable), at, end in zip(self.variables.items(), self.starts, self.starts[1:]):
            raw[at:end] = self.bases[j,].apply(raw[start : (start := start + variable.width)])
        return raw[: self.starts[-1]]

    def filled(self, Z: Floats) -> dict[int, Floats]:
        """From `stacked` columns to a `Standard`."""
        fill(Z, absent := np.isnan(Z), self.extent)
        standard = {j: Z[at:end] for j, at, end in zip(self.variables, self.starts, self.starts[1:])}
        gappy = compress(zip(self.variables, self.starts), np.any(absent, axis=1)[self.starts[:-1]])
        return standard | {~j: np.where(absent[[at]], Z[[at]], np.nan) for j, at in gappy}

    def standard(
        self, variables: Iterable[int], table: Table, lenient: bool = False, fills: bool = True
    ) -> dict[int, Floats]:
        """Every variable, whichever are asked for, since each helps to fill the others. It always fills."""
        unseen = {j: self.bases[j,].centre for j in self.variables} if lenient else None
        return self.filled(self.stacked(raw_columns(self.variables, table, self.functions, unseen)))

    def distances(self, standard: Standard, n: int) -> Floats:
        """How far out each row is, in one column or in all together. The farthest training row is at one."""
        found = np.zeros(n)
        for j, (low, high) in self.ranges.items():
            found = np.maximum(found, np.max(np.abs(2 * standard[j].T - low - high) / (high - low), axis=1))
        if self.extent is None:
            return found
        return np.maximum(found, self.extent.distances(np.vstack([standard[j] for j in self.variables])))

    def widths(self, term: Term) -> list[int]:
        """The width of a term's first columns, and of any that mark gaps or have a bend."""
        if isinstance(term, Curve):
            return [self.bases[term].rank]
        ranks = [self.bases[j,].rank for j in term]
        if len(term) == 1:
            return ranks + [1] * (term[0] in self.flagged)
        bent = [rank for j, rank in zip(term, ranks[::-1]) if term in self.bent and j in self.bends]
        return [math.prod(ranks), *bent]

    def split(self, terms: Sequence[Term], coefs: Any) -> dict[Term, Any]:
        starts = starts_of([sum(self.widths(term)) for term in terms])
        ends = (starts * (len(coefs) // max(starts[-1], 1))).tolist()
        return {term: coefs[start:stop] for term, start, stop in zip(terms, ends, ends[1:])}

    @cached_property
    def _knots(self) -> dict[int, Floats]:
        return {term[0]: self.bases[term[:1]].apply(knots[None])[0] for term, knots in self.knots.items()}

    def blocks(
        self, terms: Iterable[Term], standard: Standard, rows: slice = slice(None)
    ) -> Iterator[Floats]:
        """Each term's columns. A gap has no curve and no bend, which is their average."""

        @cache
        def held(j: int, margin: float) -> Floats:
            if j not in self.ranges:
                return standard[j][:, rows]
            low, high = self.ranges[j][:, :, None]
            room = margin * (high - low)
            return np.minimum(np.maximum(standard[j][:, rows], low - room), high + room)

        def known(j: int, block: Floats) -> Floats:
            return block * is_seen(standard, j, rows) if ~j in standard else block

        @cache
        def bend(j: int) -> Floats:
            return known(j, np.interp(standard[j][:, rows], self._knots[j], self.bends[j]))

        for term in terms:
            j = term[0]
            if isinstance(term, Curve):
                yield known(
                    j, self.bases[term].apply(curve_columns(held(j, self.margins[1])[0], self._knots[j]))
                )
            elif len(term) == 1:
                line = held(j, self.margins[0])
                yield np.vstack([line, ~is_seen(standard, j, rows)]) if j in self.flagged else line
            elif term in self.bent:
                bent = [bend(a) * held(b, 0) for a, b in (term, term[::-1]) if a in self.bends]
                yield np.concatenate([multiply([held(k, 0) for k in term]), *bent])
            else:
                yield multiply([held(k, 0) for k in term])

    def columns(self, term: Term, standard: Standard) -> Floats:
        return next(self.blocks([term], standard))


def curve_columns(z: Floats, knots: Floats) -> Floats:
    """The variable, its natural splines, and its square, which they cannot follow into the tails."""
    return np.vstack([curve_block(z, knots), z * z])


@dataclass(frozen=True, eq=False)
class ShrunkenModel(Model):
    """`spreads` has the standard deviation of each term's part of the link, over the training rows."""

    coding: ShrunkenCoding
    spreads: Mapping[Term, float] = field(default_factory=dict)

    def link(self, standard: Standard, n: int) -> Floats:
        shape = (len(self.ancillary),) * self.family.has_parts
        link = np.full((*shape, n), self.intercept)
        for rows in pieces(n, len(self.coding.variables), 2**21):
            for coefs, block in zip(self.by_term.values(), self.coding.blocks(self.terms, standard, rows)):
                link[..., rows] += coefs.reshape(-1, *shape).T @ block
        return link


def spreads_of(model: Model) -> Mapping[Term, float]:
    """The standard deviation of each term's part of any model's link."""
    if isinstance(model, ShrunkenModel):
        return model.spreads
    return {term: float(np.linalg.norm(coefs)) for term, coefs in model.by_term.items()}


@dataclass(frozen=True, eq=False)
class ShrunkenPath(Path):
    """A path of one step. `spreads` and `dfs` are by term, and `shares` by kind."""

    coding: ShrunkenCoding
    spreads: Floats = field(default_factory=lambda: np.zeros(0))
    dfs: Floats = field(default_factory=lambda: np.zeros(0))
    shares: Floats = field(default_factory=lambda: np.zeros(3))

    def model(self, step: int) -> ShrunkenModel:
        return self._model

    @cached_property
    def _model(self) -> ShrunkenModel:
        [step] = self.steps
        fitted, spreads = (
            (step.terms, step.coefs, step.intercept),
            dict(zip(step.terms, self.spreads.tolist())),
        )
        return ShrunkenModel(self.family, self.coding, *fitted, ancillary=step.ancillary, spreads=spreads)

    def links(self, steps: Sequence[int], standard: Standard, n: int) -> Floats:
        return np.array([self._model.link(standard, n)] * len(steps))

    def extent(self, step: int) -> None:
        """The coding has the extent, which is in the variables and not in their many terms."""


def parts_of(value: Any) -> dict[str, Any]:
    """A dataclass's fields, to make one of a subclass with."""
    return {each.name: getattr(value, each.name) for each in fields(value)}
