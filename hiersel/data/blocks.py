"""A sample's predictors as blocks of columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hiersel.arrays import Bools, Floats, Ints, pieces
from hiersel.columns.slabs import Slab
from hiersel.data import screening
from hiersel.data.sample import Sample
from hiersel.data.table import Table
from hiersel.data.variables import Variable, evaluate, learn
from hiersel.errors import HierselError
from hiersel.formula.specification import MAX_FORCED
from hiersel.formula.syntax import Source, label_of
from hiersel.formula.transforms import State

if TYPE_CHECKING:
    from hiersel.columns.narrow import NarrowValues

MAX_CELLS = 2 * 10**8
NARROW_CELLS = 2**22
"""Fewer cells than this are widened to float64, which is quicker and takes little memory."""


@dataclass(frozen=True, eq=False)
class Blocks:
    """Every variable's columns, as rows of `values`: variable j has `starts[j]` to `starts[j + 1]`.

    `codes` are the factors' level numbers. `variables` leaves out the plain numeric columns. The
    variables that are `filled` had gaps, which now hold their mean or their commonest level.
    """

    values: "Floats | NarrowValues"
    starts: Ints
    codes: dict[int, Ints]
    variables: dict[int, Variable]
    filled: Bools


def read_blocks(sample: Sample) -> Blocks:
    """Evaluate the predictors. Plain numeric columns, which may be very many, are read in bulk."""
    specification, table, n = sample.specification, sample.table, len(sample)
    columns = table.numeric_columns(specification.sources)
    plain_numbers, widths = np.flatnonzero(columns >= 0), (columns >= 0).astype(np.intp)

    variables, learnt = {}, {}
    is_unchecked = not sample.is_resample and sample.excluded is None  # a part was checked with the whole
    for j in np.flatnonzero(widths == 0).tolist():
        source = specification.sources[j]
        variables[j], learnt[j] = learn(
            source, table, specification.functions, is_unchecked, _state(sample, source)
        )
        widths[j] = variables[j].width
        if (source in specification.squared or j in specification.curved) and not variables[j].is_number:
            raise HierselError(
                f"{label_of(source)} is not one column of numbers, so it has no square or curve."
            )
    _check_room(sample, widths)

    starts = np.concatenate([[0], np.cumsum(widths)])
    values, filled = _storage(table, np.repeat(columns, widths)), np.zeros(len(widths), dtype=bool)
    is_narrow = np.zeros(len(widths), dtype=bool)
    if not isinstance(values, np.ndarray):
        is_narrow = values.owners[starts[:-1]] >= 0
        narrow, plain_numbers = np.flatnonzero(is_narrow), plain_numbers[~is_narrow[plain_numbers]]
        for piece in pieces(len(narrow), n, 2**16):
            tile = values[starts[some := narrow[piece]]]
            filled[some] = _check(tile, some, specification.sources, table, slice(None))
            if filled[some].any():
                values.fill(starts[some], _means(tile, sample.response.repeats))
    for piece, part, tile in table.tiles(columns[plain_numbers]):
        values[starts[plain_numbers[piece]], part] = tile
        filled[plain_numbers[piece]] |= _check(tile, plain_numbers[piece], specification.sources, table, part)
    codes = {j: learnt[j] for j, variable in variables.items() if variable.levels is not None}
    for j, variable in variables.items():
        filled[j] = np.any(codes[j] < 0 if j in codes else np.isnan(learnt[j]))
        if j in codes and filled[j]:
            codes[j] = np.where(
                codes[j] < 0, np.bincount(codes[j] + 1, sample.response.repeats, 2)[1:].argmax(), codes[j]
            )
        own: Any = variable.indicators(codes[j]) if j in codes else learnt[j]
        values[starts[j] : starts[j + 1]] = own
    gappy = np.flatnonzero(np.repeat(filled & ~is_narrow, widths))
    for piece in pieces(len(gappy), n):
        tile = values[gappy[piece]]
        values[gappy[piece]] = np.where(np.isnan(tile), _means(tile, sample.response.repeats)[:, None], tile)
    return Blocks(values, starts, codes, variables, filled)


def _storage(table: Table, columns: Ints) -> "Floats | NarrowValues":
    """Room for some columns. Those that are the table's own numbers stay narrow, if they are many."""
    n, slabs = len(table), list[Slab]()
    if len(columns) * n < NARROW_CELLS:
        return np.empty((len(columns), n))
    sources, places = table.locate(columns)
    owners = np.full(len(columns), -1)
    for source in np.unique(sources[columns >= 0]).tolist():
        at, slab = np.flatnonzero(sources == source), table.slabs[source]
        if not slab.is_narrow:
            fits, slab = slab.in_bytes(places[at])
            places[at := at[fits]] = np.arange(len(slab))
        owners[at] = len(slabs)
        slabs.append(slab)
    if 2 * np.count_nonzero(owners >= 0) * n < NARROW_CELLS:
        return np.empty((len(columns), n))
    from hiersel.columns.narrow import NarrowValues  # loads numba

    return NarrowValues([slab.by_column() for slab in slabs], owners, places, table.rows, n)


def _check(tile: Floats, variables: Ints, sources: Sequence[Source], table: Table, rows: slice) -> Bools:
    """Which of some variables have gaps in a tile. Values that are too large are refused."""
    if -screening.MAX_MAGNITUDE <= tile.min() <= tile.max() <= screening.MAX_MAGNITUDE:
        return np.zeros(len(tile), dtype=bool)
    for j in np.flatnonzero((np.abs(tile) > screening.MAX_MAGNITUDE).any(axis=1)).tolist():
        column = np.where(np.isnan(tile[j]), 0, tile[j])
        screening.check_finite(f"Column {sources[variables[j]]!r}", column, table.index[rows])
    return np.isnan(tile.max(axis=1))


def _means(columns: Floats, repeats: Floats) -> Floats:
    absent = np.isnan(columns)
    return np.where(absent, 0, columns) @ repeats / np.maximum(~absent @ repeats, 1)


def _state(sample: Sample, source: Source) -> dict[str, State]:
    """What a call learns, if that is from more rows than the sample's own, or from repeated ones."""
    state: dict[str, State] = {}
    if isinstance(source, str):
        return state
    table = sample.table if sample.learning is None else replace(sample.table, rows=sample.learning)
    if table is not sample.table or sample.response.counts is not None:
        evaluate(source, table, state, sample.specification.functions)
    if state and sample.response.counts is not None:
        evaluate(source, sample.table.take(sample.copies()), state := {}, sample.specification.functions)
    return state


def _check_room(sample: Sample, widths: Ints) -> None:
    """Refuse factors, bases and forced terms whose columns would not fit, before any is made."""
    specification, n = sample.specification, len(sample)
    limit = f"the limit is {MAX_CELLS * 8 / 1e9:.1f} GB"
    if (cells := int(widths.sum() - len(widths)) * n) > MAX_CELLS:
        raise HierselError(
            f"The factors and bases would take {cells * 8 / 1e9:.1f} GB as columns, and {limit}. "
            f"Merge levels, or leave out {label_of(specification.sources[int(widths.argmax())])}."
        )
    forced = sum(math.prod(widths[list(term)].tolist()) for term in specification.forced)
    if forced > (most := min(MAX_FORCED, MAX_CELLS // n)):
        raise HierselError(
            f"The forced terms have {forced:,} columns, and with {n:,} rows the limit is {most:,}. "
            "Force fewer terms, or merge levels."
        )
    if len(specification.forced) >= sample.family.rows and not sample.is_resample:
        raise HierselError(
            f"force names {len(specification.forced):,} terms with their parents, which {n:,} rows cannot "
            "determine. Force fewer."
        )
