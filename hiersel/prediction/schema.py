"""A shrunken path as the plain values of the saved file, and back.

The file is that of an ordinary path whose one step has no terms. The key "shrink" has the rest.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from hiersel.arrays import Floats
from hiersel.columns.basis import Basis
from hiersel.formula.expansion import MAX_ORDER
from hiersel.model.extent import Extent
from hiersel.model.path import Path
from hiersel.model.schema import Json, require, write_path
from hiersel.prediction.model import KINDS, ShrunkenCoding, ShrunkenPath, parts_of
from hiersel.terms.marginality import Curve, Term, in_order


def write_shrunken(path: ShrunkenPath) -> Json:
    coding, [step] = path.coding, path.steps
    curves = [term for term in step.terms if isinstance(term, Curve)]
    products = [term for term in step.terms if len(term) > 1 and not isinstance(term, Curve)]
    bare = Path(
        [replace(step, terms=(), coefs=step.coefs[:0])],
        replace(coding, bases={(j,): coding.bases[j,] for j in coding.variables}, knots={}),
        path.graph,
        path.metadata,
        baselines={0: path.baseline(0)} if "survival" in path.family.predictions else {},
    )
    own = {
        "curves": [
            [t[0], coding.knots[t], coding.bends[t[0]], coding.bases[t].centre, coding.bases[t].whitening]
            for t in curves
        ],
        "products": [[term, term in coding.bent] for term in products],
        "ranges": list(coding.ranges.items()),
        "margins": coding.margins,
        "flagged": sorted(coding.flagged),
        "extent": coding.extent and coding.extent.root,
        "coefs": step.coefs,
        "spreads": path.spreads,
        "dfs": path.dfs,
        "shares": path.shares,
    }
    return write_path(bare, 0, "ebic") | {"shrink": own}


def numbers(values: Any, *shape: int) -> Floats:
    array = np.array(values, dtype=float).reshape(shape)
    require(np.isfinite(array).all(), "a number is not finite")
    return array


def read_shrunken(saved: Json, bare: Path) -> ShrunkenPath:
    variables, bases = bare.coding.variables, dict(bare.coding.bases)
    knots: dict[Term, Floats] = {}
    bends = {}
    for j, at, bend, centre, whitening in saved["curves"]:
        require(variables[j].is_number and len(at) > 2, "a curve is not one of a number")
        curve, size = Curve(j, len(at) - 1), len(at)
        knots[curve], bends[j] = numbers(at, size), numbers(bend, size)
        require(np.all(np.diff(knots[curve]) > 0), "a curve's knots are out of order")
        bases[curve] = Basis(numbers(centre, size), numbers(whitening, -1, size))
    products = {tuple(term): bool(is_bent) for term, is_bent in saved["products"]}
    for term, is_bent in products.items():
        require(1 < len(term) <= (2 if is_bent else 2 * MAX_ORDER), "a term has too high an order")
    width = sum(bases[j,].rank for j in variables)
    coding = ShrunkenCoding(
        **parts_of(replace(bare.coding, bases=bases, knots=knots)),
        ranges={j: numbers(ends, 2, bases[j,].rank) for j, ends in saved["ranges"]},
        margins=tuple(numbers(saved["margins"], 2)),
        bends=bends,
        bent=frozenset(filter(products.get, products)),
        flagged=frozenset(saved["flagged"]),
        extent=saved["extent"] and Extent(numbers(saved["extent"], -1, width)),
    )
    terms = in_order([*((j,) for j in variables), *knots, *products])
    [step] = bare.steps
    predictors = len(step.ancillary) if bare.family.has_parts else 1
    coefs = numbers(saved["coefs"], predictors * sum(sum(coding.widths(term)) for term in terms))
    return ShrunkenPath(
        **parts_of(replace(bare, coding=coding, steps=[replace(step, terms=terms, coefs=coefs)])),
        spreads=numbers(saved["spreads"], len(terms)),
        dfs=numbers(saved["dfs"], len(terms)),
        shares=numbers(saved["shares"], len(KINDS)),
    )
