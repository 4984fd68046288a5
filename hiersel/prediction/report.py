"""The summary and the tables of a shrunken model."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hiersel.errors import counted, listing
from hiersel.model.printout import Section, Summary
from hiersel.prediction.model import KINDS, ShrunkenPath, kind_of

MOST_SHOWN = 12
_NOUNS = dict(zip(KINDS, ("main effect", "curve", "product")))


def _term_shares(path: ShrunkenPath) -> Any:
    return path.spreads**2 / (path.spreads @ path.spreads or 1)


def tidy(path: ShrunkenPath) -> pd.DataFrame:
    terms = path.steps[0].terms
    table = pd.DataFrame({"term": list(map(path.coding.label, terms)), "kind": list(map(kind_of, terms))})
    table = table.assign(sd=path.spreads, share=_term_shares(path), df=path.dfs)
    return table.sort_values("sd", ascending=False, kind="stable", ignore_index=True)


def importance(path: ShrunkenPath) -> pd.Series:
    shares = dict.fromkeys(path.coding.labels.values(), 0.0)
    for term, share in zip(path.steps[0].terms, _term_shares(path)):
        for j in set(term):
            shares[path.coding.labels[j]] += share / len(set(term))
    return pd.Series(shares, dtype=float, name="share").rename_axis("variable").sort_values(ascending=False)


def glance(path: ShrunkenPath) -> pd.DataFrame:
    metadata, record = path.metadata, path.steps[0]
    row: dict[str, Any] = {"method": metadata.method, "family": metadata.family, "nobs": metadata.nobs}
    row |= {"groups": metadata.groups, "correlation": record.correlation} if metadata.groups else {}
    row |= {"terms": len(record.terms), "df": path.dfs.sum(), **dict(zip(KINDS, path.shares))}
    row |= {"deviance": record.deviance, "null_deviance": metadata.null_deviance}
    row |= path.family.statistics(record.deviance, metadata.null_deviance, record.dispersion)[0]
    return pd.DataFrame([row])


def shares_in_words(path: ShrunkenPath) -> str:
    return ", ".join(f"{share:.0%} {kind}" for kind, share in zip(KINDS, path.shares))


def _facts(path: ShrunkenPath) -> Iterator[tuple[str, str]]:
    metadata, record = path.metadata, path.steps[0]
    yield "Formula", textwrap.shorten(metadata.formula[:1000], 160, placeholder=" ...")
    data = f"{counted(metadata.nobs, 'row')}, {metadata.family}"
    if metadata.classes:
        data += f"; {path.family.describe_classes(metadata.classes)}"
    data += path.family.describe_sample(metadata.n)
    yield "Data", data + ("; weighted" if metadata.options.get("weights") else "")
    if metadata.groups:
        yield "Groups", f"{metadata.groups:,}, with a correlation of {record.correlation:.2f} within them"
    if metadata.forced:
        yield "Unshrunk", listing([path.coding.label(term) for term in metadata.forced], 12)
    counts = Counter(map(kind_of, record.terms))
    kinds = ", ".join(counted(counts[kind], noun) for kind, noun in _NOUNS.items() if counts[kind])
    yield "Terms", f"{kinds or 'none'}, shrunk to {path.dfs.sum():.1f} degrees of freedom"
    yield "Variation", shares_in_words(path)
    fit = path.family.statistics(record.deviance, metadata.null_deviance, record.dispersion)[1]
    yield "Fit", f"{fit}, on the training rows"


def summarise(path: ShrunkenPath) -> Summary:
    table = tidy(path)
    shown = table.head(MOST_SHOWN)
    rows = [["term", "kind", "sd", "share", "df"]]
    for term, kind, sd, share, df in shown.itertuples(index=False):
        spread = np.format_float_positional(sd, 3, fractional=False, trim="-")
        rows.append([term, kind, spread, f"{share:.1%}", f"{df:.1f}"])
    scale = path.family.scale.format(path.metadata.response)
    notes = [f"sd is the standard deviation of a term's part of {scale}, and share is its share of variance."]
    if rest := len(table) - len(shown):
        notes.append(
            f"Not shown: {counted(rest, 'smaller term')}, with {table.share[len(shown) :].sum():.1%}."
        )
    notes.append("No term was selected or tested. For the interactions that are real, use hiersel.forward.")
    parts = (path.metadata.title, list(_facts(path)), rows, [*notes, *path.metadata.notes])
    return Summary.of(Section(*parts))
