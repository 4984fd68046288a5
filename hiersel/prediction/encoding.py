"""What a shrunken model learns of its predictors alone: their scales, ranges, gaps and curves."""

from dataclasses import replace

import numpy as np
from scipy.linalg import helmert

from hiersel.arrays import Floats, Ints, pieces, starts_of
from hiersel.columns.basis import Basis, standardise
from hiersel.columns.curves import place_knots
from hiersel.data.blocks import MAX_CELLS, read_blocks
from hiersel.data.sample import Sample
from hiersel.data.variables import Variable
from hiersel.errors import HierselError
from hiersel.formula.dates import as_days
from hiersel.formula.syntax import columns_of
from hiersel.model.coding import QUANTILES
from hiersel.model.extent import MAX_COLUMNS, Extent
from hiersel.prediction.model import ShrunkenCoding, Standard, curve_columns, fill, is_seen, raw_columns
from hiersel.prediction.policy import Shrinkage
from hiersel.search.algebra import inverse_root
from hiersel.splines import natural_splines
from hiersel.terms.marginality import Term

GRID = 40
MAX_SIDE = 6000


def encode(sample: Sample, policy: Shrinkage) -> tuple[ShrunkenCoding, dict[int, Floats]]:
    """The coding of the variables that vary, as yet without curves, and their standardised columns."""
    specification, share = sample.specification, sample.family.weights / sample.family.total
    if (cells := len(sample) * len(specification.sources)) > MAX_CELLS:
        raise HierselError(
            f"shrink keeps every predictor, and these have {cells:,} values where its limit is "
            f"{MAX_CELLS:,}. Use hiersel.forward, or give fewer predictors."
        )
    learnt = read_blocks(sample).variables
    variables = {j: learnt.get(j) or Variable(source) for j, source in enumerate(specification.sources)}
    starts = starts_of([variable.width for variable in variables.values()])
    if min(n := len(sample), lines := starts[-1]) > MAX_SIDE:
        raise HierselError(
            f"shrink keeps every main effect, and these have {lines:,} columns on {n:,} rows. One or the "
            f"other must be at most {MAX_SIDE:,}. Use hiersel.forward, or give fewer predictors."
        )
    raw = raw_columns(variables, sample.table, specification.functions)
    means, factors = _moments(raw, share)
    bases: dict[Term, Basis] = {}
    for (j, variable), start, end in zip(variables.items(), starts, starts[1:]):
        if not factors[start:end].any():
            continue
        if variable.is_number:
            bases[j,] = Basis.scaling(means[start], factors[start])
        elif variable.levels is not None:
            bases[j,] = _exchangeable(means[start:end])
        else:
            block = np.nan_to_num(raw[start:end] - means[start:end, None]) * factors[start:end, None]
            root = inverse_root((block * share) @ block.T)
            bases[j,] = Basis(means[start:end], root * factors[start:end] / len(root) ** 0.5)
    if len(bases) < len(variables):
        raw = raw[np.repeat([(j,) in bases for j in variables], np.diff(starts))]
        variables = {j: variables[j] for (j,) in bases}
    coding = ShrunkenCoding(
        variables, bases, sample.offsets, specification.functions, {}, {}, strata=sample.strata
    )
    Z = coding.stacked(raw)
    ends = np.array([np.fmin.reduce(Z, axis=1), np.fmax.reduce(Z, axis=1)])
    places = zip(variables.items(), coding.starts, coding.starts[1:])
    coding = replace(
        coding,
        quantiles=_quantiles(sample, coding, Z, ends),
        ranges={j: ends[:, start:end] for (j, each), start, end in places if each.levels is None},
        margins=(policy.line_margin, policy.curve_margin),
        extent=_extent(Z, share, sample.family.rows) if 0 < len(Z) <= MAX_COLUMNS else None,
    )
    standard = coding.filled(Z)
    return replace(coding, flagged=frozenset(~j for j in standard if j < 0)), standard


def _moments(raw: Floats, share: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and one over its standard deviation, where it is observed. A constant has zero."""
    means, factors = np.zeros(len(raw)), np.zeros(len(raw))
    for piece in pieces(len(raw), len(share), 2**20):
        means[piece], factors[piece] = standardise(np.nan_to_num(raw[piece]), share)
        for i in piece.start + np.flatnonzero(np.isnan(raw[piece]).any(axis=1)):
            if (own := share[seen := ~np.isnan(raw[i])]).any():
                means[[i]], factors[[i]] = standardise(raw[i, seen][None], own / own.sum())
    return means, factors


def _exchangeable(shares: Floats) -> Basis:
    """For a factor, from the shares of its later levels: every level has the same prior, as a random effect.

    So the first level is not special, and a rare level is shrunk the most.
    """
    contrasts, every = helmert(len(shares) + 1), np.append(1 - shares.sum(), shares)
    return Basis(shares, (contrasts[:, 1:] - contrasts[:, :1]) / np.sqrt(1 - every @ every))


def _quantiles(sample: Sample, coding: ShrunkenCoding, Z: Floats, ends: Floats) -> dict[int, Floats]:
    """For plots, so a few thousand rows will do."""
    thinned = np.sort(Z[:, :: Z.shape[1] // 4000 + 1], axis=1)
    last = np.maximum(np.sum(~np.isnan(thinned), axis=1) - 1, 0)
    values = np.take_along_axis(thinned, np.round(np.outer(last, QUANTILES)).astype(int), axis=1)
    values[:, [0, -1]], found = ends.T, {}
    for (j, variable), own in zip(coding.variables.items(), np.nan_to_num(values[coding.starts[:-1]])):
        if variable.is_number:
            found[j] = own / coding.bases[j,].whitening.item() + coding.bases[j,].centre
        elif variable.levels is None and len(names := columns_of(variable.source)) == 1:
            column = as_days(sample.table.column(names[0]))
            if column.ndim == 1 and column.dtype.kind == "f":
                found[j] = np.nanquantile(column, QUANTILES)
    return found


def _extent(Z: Floats, share: Floats, rows: float) -> Extent:
    """From the columns' covariance, with a ridge against its noise. Gaps are filled by turns with it."""
    absent, extent = np.isnan(Z), None
    Z = Z.copy() if absent.any() else Z
    for _ in range(3 if absent.any() else 1):
        fill(Z, absent, extent)
        covariance = (Z * share) @ Z.T
        # A filled value varies less than the one that it stands for.
        unexplained = covariance.diagonal() / (~absent @ share)
        if extent is not None:
            unexplained = 1 / np.sum(extent.root**2, axis=0)
        ridge = (absent @ share) * unexplained + (len(Z) / rows / 4 + 1e-4) * covariance.diagonal() + 1e-9
        extent = Extent(inverse_root(covariance + np.diag(ridge), 1e-12))
    assert extent is not None
    return Extent(extent.root / extent.distances(Z).max())


def tally(sample: Sample, standard: Standard, j: int) -> tuple[Floats, Floats, Floats]:
    """A number's distinct values where it is observed, their rows, and their shares of the weight."""
    seen = is_seen(standard, j)
    distinct, codes = np.unique(standard[j][0, seen], return_inverse=True)
    weights = np.bincount(codes, sample.family.weights[seen])
    return distinct, np.bincount(codes, sample.response.repeats[seen]) * 1.0, weights / weights.sum()


def learn_curve(
    distinct: Floats, counts: Floats, share: Floats, df: int, policy: Shrinkage
) -> tuple[Floats, Basis, Ints, Floats]:
    """The knots; the basis of `curve_columns`; the fineness of each of its columns; and the bend.

    The finenesses are orthogonal on the rows to the line and to each other. The square is part of the first
    past 2, or the only one.
    """
    knots, room = place_knots(distinct, counts, df), policy.curve_margin * np.ptp(distinct)
    grid = np.linspace(distinct[0] - room, distinct[-1] + room, GRID)
    columns = curve_columns(np.concatenate([distinct, grid, knots]), knots)
    centre = columns[:, : len(share)] @ share
    on_rows, on_grid, on_knots = np.split(columns - centre[:, None], [len(share), len(share) + GRID], axis=1)
    covariance, evenly = (on_rows * share) @ on_rows.T, on_grid @ on_grid.T / GRID
    # A natural spline is fixed by its values at the knots, which gives the coarser in terms of the finest.
    from_values = np.linalg.pinv(np.vstack([on_knots[:-1], np.ones(df + 1)]))[:, :-1]
    done, parts = np.eye(1, df + 1) / covariance[0, 0] ** 0.5, {}
    for level in (2**k for k in range(1, df.bit_length())):
        new = np.eye(df + 1)[:-1]
        if level < df:
            new = natural_splines(knots, knots[:: df // level]).T @ from_values @ new
        new = np.vstack([new, np.eye(df + 1)[-1] / max(covariance[-1, -1], 1) ** 0.5]) if level == 4 else new
        new = new - new @ covariance @ done.T @ done
        if len(root := inverse_root(new @ covariance @ new.T, 1e-9)):
            done = np.vstack([done, new := root @ new])
            sizes, turn = np.linalg.eigh(new @ evenly @ new.T)
            sizes = len(new) * (1 + policy.even_share * (sizes - 1))
            parts[level] = turn.T @ new / np.sqrt(sizes)[:, None]
    levels = np.repeat(list(parts), [len(part) for part in parts.values()]).astype(np.intp)
    basis = Basis(centre, np.vstack([done[:0], *parts.values()]))
    return knots, basis, levels, _bend(distinct, share, knots)


def _bend(distinct: Floats, share: Floats, knots: Floats) -> Floats:
    """The values at the knots of a parabola in rank that is standardised, and orthogonal to the rank."""
    powers = np.linspace(-1, 1, len(knots)) ** np.arange(3)[:, None]
    on_rows = np.array([np.interp(distinct, knots, power) for power in powers])
    return inverse_root((on_rows * share) @ on_rows.T, 1e-14)[-1] @ powers
